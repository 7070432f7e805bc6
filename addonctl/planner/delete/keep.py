"""Promise 6: what stays when an addon is disabled, or an object leaves its source."""

from addonctl.model import wellknown
from addonctl.model.apis import Resource
from addonctl.model.guard import guard
from addonctl.model.inventory import Entry, Origin
from addonctl.model.objects import (
    CLAIM,
    CRD,
    NAMESPACE,
    SECRET,
    VOLUME,
    Obj,
    Ref,
    annotations,
    dig,
    labels,
    terminating,
)
from addonctl.model.results import Reason
from addonctl.model.state import State
from addonctl.planner.delete import relied_on
from addonctl.planner.delete.lineage import data_claims, lineage
from addonctl.planner.diff import fields
from addonctl.planner.objects.desired import asks_to_stay
from addonctl.planner.owners import handover
from addonctl.planner.plan import PlanInput

WHY = {
    Reason.CRD: "deleting a CRD destroys every resource of its kind",
    Reason.NAMESPACE: "deleting a Namespace destroys everything in it",
    Reason.VOLUME: "it holds data",
    Reason.ADOPTED: "it existed before addonctl adopted it",
    Reason.GENERATED: "it holds generated values, which cannot be made again",
    Reason.BESIDE_CLAIM: "it may hold the key to a PersistentVolumeClaim in its namespace",
    Reason.KEEP_POLICY: "it carries a keep annotation",
    Reason.LOOKUP: "the chart renders it while its lookup finds nothing",
    Reason.HOOK: "the source now has it as a hook that is not run",
    Reason.IN_USE: "it is in use, or that cannot be ruled out",
    Reason.VALUES: "values that were there at the last apply are absent or empty",
    Reason.OTHERS_KEYS: "it holds keys that someone else wrote",
    Reason.FINALIZER: "the operator behind its finalizer may destroy data with it",
    Reason.OWNS_DATA: "it owns a StatefulSet or a PersistentVolumeClaim",
    Reason.PRUNE_LIMIT: "the rollback would prune more than maxPrunePercent",
    Reason.EXTERNAL: "crds: external leaves CRDs to others",
}


def reason(inputs: PlanInput, entry: Entry, live: Obj) -> Reason | None:
    """Why this object must not be deleted, if it must not."""
    if is_crd(entry.ref):
        return Reason.EXTERNAL if inputs.addon.spec.crds == "external" else Reason.CRD
    if is_namespace(entry.ref):
        return Reason.NAMESPACE
    if is_volume(entry.ref):
        return Reason.VOLUME
    if is_kept_by_source(entry) or is_kept_by_live_annotation(live):
        return Reason.KEEP_POLICY
    if is_adopted_custom_resource(entry):
        return Reason.ADOPTED
    if is_generated_secret(entry):
        return Reason.GENERATED
    if is_secret_beside_claim(inputs, entry.ref):
        return Reason.BESIDE_CLAIM
    return None


def forbids_replacing(inputs: PlanInput, entry: Entry, live: Obj) -> bool:
    """For a delete that is followed by a create, as of a hook."""
    writers = [inputs.owner_labels.manager]
    return bool(reason(inputs, entry, live) or relied_on.reason(inputs, entry.ref, live, relied_on.Change(), writers))


@guard
def is_crd(ref: Ref) -> bool:
    return ref.group_kind == CRD


@guard
def is_namespace(ref: Ref) -> bool:
    return ref.group_kind == NAMESPACE


@guard
def is_volume(ref: Ref) -> bool:
    return ref.group_kind in (CLAIM, VOLUME)


@guard
def is_kept_by_source(entry: Entry) -> bool:
    return entry.keep


@guard
def is_kept_by_live_annotation(live: Obj) -> bool:
    return asks_to_stay(annotations(live))


@guard
def is_adopted_custom_resource(entry: Entry) -> bool:
    return entry.ref.custom and entry.origin is Origin.ADOPTED


@guard
def is_generated_secret(entry: Entry) -> bool:
    return entry.ref.group_kind == SECRET and entry.generated


@guard
def is_secret_beside_claim(inputs: PlanInput, ref: Ref) -> bool:
    return ref.group_kind == SECRET and bool(data_claims(inputs.observed, ref.namespace))


def reason_for_unused(inputs: PlanInput, entry: Entry, leaving: set[Ref]) -> Reason | None:
    """Why `cleanup: deleteUnused` must not delete this CRD, if it must not."""
    if is_preexisting_crd(entry):
        return Reason.ADOPTED
    live = inputs.observed.get(entry.ref, full=True)
    if live is None or terminating(live):
        return None
    if entry.keep or is_kept_by_another_manager(live, inputs.owner_labels.manager):
        return Reason.KEEP_POLICY
    needed = is_crd_of_another_addon(inputs, entry.ref) or is_crd_of_a_siblings_resource(inputs, live)
    return Reason.IN_USE if needed or is_crd_in_use(inputs, live, leaving) else None


@guard
def is_crd_of_a_siblings_resource(inputs: PlanInput, crd: Obj) -> bool:
    """It may list empty only because that sibling's pass has yet to create the resource."""
    kind = Resource.of_crd(crd).group_kind
    return any(ref.group_kind == kind for _, refs in handover.wanted(inputs) for ref in refs)


@guard
def is_crd_of_another_addon(inputs: PlanInput, ref: Ref) -> bool:
    """Of any installation, and whether or not that addon is among the documents."""
    return any(
        each is None or (each.state is State.ENABLED and ref.name in each.crds)
        for owner, each in inputs.observed.inventories().items()
        if owner != inputs.owner_labels
    )


@guard
def is_preexisting_crd(entry: Entry) -> bool:
    return entry.origin is not Origin.CREATED


@guard
def is_crd_in_use(inputs: PlanInput, crd: Obj, leaving: set[Ref]) -> bool:
    """Whether it has resources other than those that are `leaving`. A kind that cannot be listed may have some."""
    group_kind = Resource.of_crd(crd).group_kind
    if group_kind not in inputs.observed.apis.resources:
        return True
    return bool(inputs.observed.list(group_kind, reduce=lineage).keys() - leaving)


@guard
def is_kept_by_another_manager(live: Obj, manager: str) -> bool:
    """addonctl stamps keep annotations on CRDs itself, so only those that someone else set count."""
    options = annotations(live).get(wellknown.ARGO_OPTIONS, "").lower()
    if "=confirm" in options or labels(live).get(wellknown.FLUX_PRUNE, "").lower() == "disabled":
        # It never stamps these two.
        return True
    for key, value in wellknown.KEEP_ANNOTATIONS.items():
        path = ("metadata", "annotations", key)
        if any(word in (dig(live, *path) or "").lower() for word in value.lower().split(",")) and (
            fields.others_own(live, path, manager) or not fields.owns(fields.ours(live, manager), live, path)
        ):
            return True
    return False
