"""The plans of `adopt` and `release`. They change marks, and never an object's content."""

from collections.abc import Iterator, Mapping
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
    records = {ref: live for home in sorted(homes) for ref, live in _records(inputs, home, release).items()}
    if not records:
        return Plan(refusal=f'there is no Helm release "{release}" in {listed(homes)}. See "helm list -A".')
    if not any(step.entry for step in steps):
        return Plan(
            refusal=f'the addon renders no object of the Helm release "{release}". Check releaseName and namespace.'
        )
    inventory = replace(inventory, number=helm_number(inputs, release), release=(min(homes), release))
    # As installed at this revision, so that the chart's install hooks do not run again.
    return Plan((*steps, *_retire(records)), inventory, desired.revision)


def _records(inputs: PlanInput, namespace: str, release: str) -> Mapping[Ref, Obj]:
    return inputs.observed.list(SECRET, namespace, selector=f"name={release},owner in (helm,{RETIRED})")


def helm_number(inputs: PlanInput, release: str) -> int:
    """The `.Release.Revision` of what Helm has deployed last."""
    found = map(labels, _records(inputs, inputs.addon.namespace, release).values())
    numbered = [(each.get("status") == "deployed", each.get("version", "")) for each in found]
    return max(((deployed, int(text)) for deployed, text in numbered if text.isdecimal()), default=(True, 1))[1]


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
    patch = _with_source_marks(adoption.take(live, wanted.body, inputs.owner_labels), live, wanted)
    note = " It will be upgraded, and never deleted." if ref.group_kind == CRD else ""
    return Step(
        ref, Action.ADOPT, None, f"{holder(live, inputs.owner_labels)}.{note}", live=live, patch=patch, entry=entry
    )


def _with_source_marks(patch: Obj, live: Obj, wanted: Wanted) -> Obj:
    """Also a CRD's keep annotations, and not the label that Helm adds, so that the first pass has nothing to change."""
    meta, own = patch["metadata"], annotations(wanted.body)
    if wanted.ref.group_kind == CRD:
        held = annotations(live)
        stamps = {key: own[key] for key in wellknown.KEEP_ANNOTATIONS if key in own and held.get(key) != own[key]}
        meta = adoption.with_annotations(meta, stamps)
    if labels(live).get(wellknown.HELM_MANAGED_BY) == "Helm" and wellknown.HELM_MANAGED_BY not in labels(wanted.body):
        meta = meta | {"labels": meta["labels"] | {wellknown.HELM_MANAGED_BY: None}}
    return {"metadata": meta}


def _retire(records: dict[Ref, Obj]) -> Iterator[Step]:
    """Last, so that an interrupted take-over still finds the release. The records themselves stay."""
    for ref, live in records.items():
        if labels(live).get("owner") == "helm":
            patch = {"metadata": {"labels": {"owner": RETIRED}}}
            message = "is Helm's record of the release, and is hidden from Helm."
            yield Step(ref, Action.UPDATE, None, message, stage=Stage.POST_HOOKS, live=live, patch=patch)


def release(inputs: PlanInput) -> Plan:
    patches = {ref: (live, adoption.give_back(live, inputs.owner_labels)) for ref, live in _labelled(inputs)}
    return Plan(tuple(_released(ref, *each) for ref, each in patches.items()))


def release_to_helm(inputs: PlanInput) -> Plan:
    """Helm's records come back first, so that an interrupted release can be run again."""
    if inputs.inventory is None:
        return Plan()
    if (found := inputs.inventory.release or _retired_release(inputs)) is None:
        return Plan(
            refusal="its inventory names no Helm release. Apply a change to its chart first, or omit --to-helm."
        )
    message, patch = "is Helm's record of the release, and is shown to Helm again.", {"labels": {"owner": "helm"}}
    steps = [
        Step(ref, Action.UPDATE, None, message, stage=Stage.UNBLOCK, live=live, patch={"metadata": patch})
        for ref, live in _records(inputs, *found).items()
        if labels(live)["owner"] == RETIRED
    ]
    for ref, live in _labelled(inputs):
        steps.append(_released(ref, live, adoption.give_to_helm(live, inputs.owner_labels, *found)))
    unknown = f'Helm has no record of "{found[1]}", so the next command is "helm upgrade --install".'
    return Plan(tuple(steps), warnings=() if _records(inputs, *found) else (unknown,))


def _retired_release(inputs: PlanInput) -> tuple[str, str] | None:
    """For an inventory that names none: one of the addon's name that was retired where the addon has objects."""
    name, namespaces = inputs.owner_labels.addon, sorted({ref.namespace for ref in inputs.entries} - {""})
    return next(((namespace, name) for namespace in namespaces if _records(inputs, namespace, name)), None)


def _labelled(inputs: PlanInput) -> Iterator[tuple[Ref, Obj]]:
    own = inputs.owner_labels
    for ref in inputs.entries:
        live = inputs.observed.get(ref)
        if live and labels(live).get(wellknown.ADDON_LABEL) == own.addon and not labelled_by_another(live, own):
            yield ref, live


def _released(ref: Ref, live: Obj, patch: Obj) -> Step:
    return Step(ref, Action.UPDATE, Reason.RELEASED, live=live, patch=patch)
