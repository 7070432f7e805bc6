"""The plans of `adopt` and `release`. They change marks, and never an object's content."""

from collections.abc import Iterator
from dataclasses import replace

from addonctl.model import marks
from addonctl.model.inventory import Entry, Inventory, Origin
from addonctl.model.objects import (
    CRD,
    SECRET,
    SERVICE_ACCOUNT,
    Obj,
    Ref,
    annotations,
    labels,
    terminating,
    uid,
)
from addonctl.model.results import Action, Reason
from addonctl.planner import adoption, generated
from addonctl.planner.desired import Desired, Wanted
from addonctl.planner.ownership import Standing, claimed_elsewhere, holder, proves, shareable, standing
from addonctl.planner.plan import Plan, Situation, Stage, Step, blocker, listed

# Helm finds a release by the label owner=helm.
RETIRED = "addonctl-retired"


def adopt(at: Situation, desired: Desired, release: str | None) -> Plan:
    candidates = [each for each in (*desired.objects.values(), *desired.hooks.values()) if not each.implicit]
    steps = [step for each in candidates if (step := _adopt(at, desired, each, release))]
    base = at.inventory or Inventory(at.marks.addon)
    inventory = replace(base, crds=tuple(sorted({*base.crds, *(each.ref.name for each in desired.crds)})))
    if release is None:
        releases = {annotations(step.live).get(marks.HELM_RELEASE) for step in steps if step.live} - {None}
        warning = f'"helm uninstall {listed(releases)}" would still delete these objects. --from-helm prevents that.'
        return Plan(tuple(steps), inventory, warnings=(warning,) if releases else ())

    homes = {
        annotations(step.live).get(marks.HELM_NAMESPACE, at.addon.namespace)
        for step in steps
        if step.live and annotations(step.live).get(marks.HELM_RELEASE) == release
    } or {at.addon.namespace}
    records = {
        ref: live
        for home in sorted(homes)
        for ref, live in at.observed.list(SECRET, home, selector=f"name={release},owner in (helm,{RETIRED})").items()
    }
    if not records:
        return Plan(refusal=f'there is no Helm release "{release}" in {listed(homes)}. See "helm list -A".')
    if not any(step.entry for step in steps):
        return Plan(
            refusal=f'the addon renders no object of the Helm release "{release}". Check releaseName and namespace.'
        )
    # As installed at this revision, so that the chart's install hooks do not run again.
    return Plan((*steps, *_retire(records)), inventory, desired.revision)


def _adopt(at: Situation, desired: Desired, wanted: Wanted, release: str | None) -> Step | None:
    ref = wanted.ref
    live, old = at.observed.get(ref), at.entries.get(ref)
    if live is None or terminating(live) or (ref.group_kind == SERVICE_ACCOUNT and ref.name == "default"):
        return None
    if standing(live, old, at.marks) is Standing.OURS:
        return Step(ref, Action.UNCHANGED, entry=old)
    found = annotations(live).get(marks.HELM_RELEASE)
    if claimed_elsewhere(live, at.marks) or (release and found not in (None, release)):
        if shareable(ref):
            return Step(ref, Action.SKIP, Reason.FOREIGN, f"{holder(live, at.marks)}, and is used as it is.")
        return blocker(ref, Reason.FOREIGN, f"{holder(live, at.marks)}. Release it there first.")
    entry = replace(
        old if old and proves(old, live, at.marks) else Entry(ref, Origin.ADOPTED),
        uid=uid(live),
        digest="",
        keep=wanted.keep,
        generated=(ref.group_kind == SECRET and desired.lookups)
        or not all(map(generated.is_checksum, wanted.generated)),
        hook=bool(wanted.hook_events),
    )
    patch = adoption.claim(live, wanted.body, at.marks)
    note = " It will be upgraded, and never deleted." if ref.group_kind == CRD else ""
    return Step(ref, Action.ADOPT, None, f"{holder(live, at.marks)}.{note}", live=live, patch=patch, entry=entry)


def _retire(records: dict[Ref, Obj]) -> Iterator[Step]:
    """Last, so that an interrupted take-over still finds the release. The records themselves stay."""
    for ref, live in records.items():
        if labels(live).get("owner") == "helm":
            patch = {"metadata": {"labels": {"owner": RETIRED}}}
            message = "is Helm's record of the release, and is hidden from Helm."
            yield Step(ref, Action.UPDATE, None, message, stage=Stage.POST_HOOKS, live=live, patch=patch)


def release(at: Situation) -> Plan:
    steps = []
    for ref in at.entries:
        live = at.observed.get(ref)
        if live and labels(live).get(marks.ADDON_LABEL) == at.marks.addon and not claimed_elsewhere(live, at.marks):
            steps.append(Step(ref, Action.UPDATE, Reason.RELEASED, live=live, patch=adoption.disclaim(live, at.marks)))
    return Plan(tuple(steps))
