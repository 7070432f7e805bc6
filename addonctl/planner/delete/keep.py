"""Promise 6: what stays when an addon is disabled, or an object leaves its source."""

from addonctl.model import wellknown
from addonctl.model.apis import Resource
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
    terminating,
)
from addonctl.model.results import Reason
from addonctl.planner.diff import fields
from addonctl.planner.objects.desired import asks_to_stay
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
    Reason.IN_USE: "it has resources, or they cannot be listed",
    Reason.EXTERNAL: "crds: external leaves CRDs to others",
}


def lineage(obj: Obj) -> Obj:
    """All that the guards need of each item of a long list."""
    meta = obj["metadata"]
    return {"metadata": {key: meta[key] for key in ("uid", "ownerReferences", "finalizers") if key in meta}}


def reason(inputs: PlanInput, entry: Entry, live: Obj) -> Reason | None:
    """Why this object must not be deleted, if it must not."""
    ref = entry.ref
    if ref.group_kind == CRD:
        return Reason.EXTERNAL if inputs.addon.spec.crds == "external" else Reason.CRD
    if ref.group_kind == NAMESPACE:
        return Reason.NAMESPACE
    if ref.group_kind in (CLAIM, VOLUME):
        return Reason.VOLUME
    if entry.keep or asks_to_stay(annotations(live)):
        return Reason.KEEP_POLICY
    if ref.custom and entry.origin is Origin.ADOPTED:
        return Reason.ADOPTED
    if ref.group_kind == SECRET and entry.generated:
        return Reason.GENERATED
    if ref.group_kind == SECRET and inputs.observed.list(CLAIM, ref.namespace, reduce=lineage):
        return Reason.BESIDE_CLAIM
    return None


def reason_for_unused(inputs: PlanInput, entry: Entry, leaving: set[Ref]) -> Reason | None:
    """Why `cleanup: deleteUnused` must not delete this CRD, if it must not."""
    if entry.origin is not Origin.CREATED:
        return Reason.ADOPTED
    live = inputs.observed.get(entry.ref, full=True)
    if live is None or terminating(live):
        return None
    if entry.keep or _kept_by_another(live, inputs.owner_labels.manager):
        return Reason.KEEP_POLICY
    resource = Resource.of_crd(live)
    if resource.group_kind not in inputs.observed.apis.resources:
        return Reason.IN_USE
    return Reason.IN_USE if inputs.observed.list(resource.group_kind, reduce=lineage).keys() - leaving else None


def _kept_by_another(live: Obj, manager: str) -> bool:
    for key, value in wellknown.KEEP_ANNOTATIONS.items():
        path = ("metadata", "annotations", key)
        if any(word in (dig(live, *path) or "").lower() for word in value.lower().split(",")) and (
            fields.others_own(live, path, manager) or not fields.owns(fields.ours(live, manager), live, path)
        ):
            return True
    return False
