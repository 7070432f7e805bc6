"""The plans of `adopt` and `release`. They change marks, and never an object's content."""

from collections.abc import Iterator
from dataclasses import replace

from addonctl.model import wellknown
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
from addonctl.planner.objects import generated
from addonctl.planner.objects.desired import Desired, Wanted
from addonctl.planner.owners import adoption
from addonctl.planner.owners.ownership import Ownership, holder, labelled_by_another, ownership_of, proves, shareable
from addonctl.planner.plan import Plan, PlanInput, Stage, Step, blocker, listed

# Helm finds a release by the label owner=helm.
RETIRED = "addonctl-retired"


def adopt(inputs: PlanInput, desired: Desired, release: str | None) -> Plan:
    candidates = [each for each in (*desired.objects.values(), *desired.hooks.values()) if not each.implicit]
    steps = [step for each in candidates if (step := _adopt(inputs, desired, each, release))]
    base = inputs.inventory or Inventory(inputs.owner_labels.addon)
    inventory = replace(base, crds=tuple(sorted({*base.crds, *(each.ref.name for each in desired.crds)})))
    if release is None:
        releases = {annotations(step.live).get(wellknown.HELM_RELEASE) for step in steps if step.live} - {None}
        warning = f'"helm uninstall {listed(releases)}" would still delete these objects. --from-helm prevents that.'
        return Plan(tuple(steps), inventory, warnings=(warning,) if releases else ())
    return _from_helm(inputs, desired, release, steps, inventory)


def _from_helm(inputs: PlanInput, desired: Desired, release: str, steps: list[Step], inventory: Inventory) -> Plan:
    """The adoption's steps, followed by those that hide the release from Helm."""
    homes = {
        annotations(step.live).get(wellknown.HELM_NAMESPACE, inputs.addon.namespace)
        for step in steps
        if step.live and annotations(step.live).get(wellknown.HELM_RELEASE) == release
    } or {inputs.addon.namespace}
    records = {
        ref: live
        for home in sorted(homes)
        for ref, live in inputs.observed.list(
            SECRET, home, selector=f"name={release},owner in (helm,{RETIRED})"
        ).items()
    }
    if not records:
        return Plan(refusal=f'there is no Helm release "{release}" in {listed(homes)}. See "helm list -A".')
    if not any(step.entry for step in steps):
        return Plan(
            refusal=f'the addon renders no object of the Helm release "{release}". Check releaseName and namespace.'
        )
    # As installed at this revision, so that the chart's install hooks do not run again.
    return Plan((*steps, *_retire(records)), inventory, desired.revision)


def _adopt(inputs: PlanInput, desired: Desired, wanted: Wanted, release: str | None) -> Step | None:
    ref = wanted.ref
    live, old = inputs.observed.get(ref), inputs.entries.get(ref)
    if live is None or terminating(live) or (ref.group_kind == SERVICE_ACCOUNT and ref.name == "default"):
        return None
    if ownership_of(live, old, inputs.owner_labels) is Ownership.OURS:
        return Step(ref, Action.UNCHANGED, entry=old)
    found = annotations(live).get(wellknown.HELM_RELEASE)
    if labelled_by_another(live, inputs.owner_labels) or (release and found not in (None, release)):
        if shareable(ref):
            return Step(ref, Action.SKIP, Reason.FOREIGN, f"{holder(live, inputs.owner_labels)}, and is used as it is.")
        return blocker(ref, Reason.FOREIGN, f"{holder(live, inputs.owner_labels)}. Release it there first.")
    entry = replace(
        old if old and proves(old, live, inputs.owner_labels) else Entry(ref, Origin.ADOPTED),
        uid=uid(live),
        digest="",
        keep=wanted.keep,
        generated=(ref.group_kind == SECRET and desired.lookups)
        or not all(map(generated.is_checksum, wanted.generated)),
        hook=bool(wanted.hook_events),
    )
    patch = adoption.take(live, wanted.body, inputs.owner_labels)
    note = " It will be upgraded, and never deleted." if ref.group_kind == CRD else ""
    return Step(
        ref, Action.ADOPT, None, f"{holder(live, inputs.owner_labels)}.{note}", live=live, patch=patch, entry=entry
    )


def _retire(records: dict[Ref, Obj]) -> Iterator[Step]:
    """Last, so that an interrupted take-over still finds the release. The records themselves stay."""
    for ref, live in records.items():
        if labels(live).get("owner") == "helm":
            patch = {"metadata": {"labels": {"owner": RETIRED}}}
            message = "is Helm's record of the release, and is hidden from Helm."
            yield Step(ref, Action.UPDATE, None, message, stage=Stage.POST_HOOKS, live=live, patch=patch)


def release(inputs: PlanInput) -> Plan:
    steps = []
    for ref in inputs.entries:
        live = inputs.observed.get(ref)
        if (
            live
            and labels(live).get(wellknown.ADDON_LABEL) == inputs.owner_labels.addon
            and not labelled_by_another(live, inputs.owner_labels)
        ):
            steps.append(
                Step(
                    ref, Action.UPDATE, Reason.RELEASED, live=live, patch=adoption.give_back(live, inputs.owner_labels)
                )
            )
    return Plan(tuple(steps))
