"""Promise 15: the objects of built-in kinds that a delete would cascade to."""

from collections.abc import Mapping

from addonctl.model.guard import guard
from addonctl.model.objects import (
    CONFIG_MAP,
    DAEMON_SET,
    DEPLOYMENT,
    SECRET,
    SERVICE,
    STATEFUL_SET,
    GroupKind,
    Obj,
    Ref,
    annotations,
    dig,
    uid,
)
from addonctl.planner.delete import classes, keep, relied_on
from addonctl.planner.delete.lineage import owners
from addonctl.planner.diff import fields
from addonctl.planner.objects.desired import asks_to_stay
from addonctl.planner.observed import Observed
from addonctl.planner.plan import PlanInput

# Listing every kind would cost hundreds of requests. These hold data, or serve it.
_WORTH_KEEPING = (SECRET, CONFIG_MAP, SERVICE, STATEFUL_SET, DEPLOYMENT, DAEMON_SET)


@guard
def kept_if_deleted_directly(inputs: PlanInput, doomed: Mapping[str, Ref]) -> dict[Ref, Obj]:
    """Those that addonctl itself would not delete. `doomed` is by UID."""
    change = relied_on.Change(set(doomed.values()))
    return {
        ref: obj
        for ref, obj in candidates(inputs.observed, doomed).items()
        if asks_to_stay(annotations(obj))
        or keep.is_secret_beside_claim(inputs, ref)
        or relied_on.reason(inputs, ref, obj, change, _makers(obj))
    }


def candidates(observed: Observed, doomed: Mapping[str, Ref]) -> dict[Ref, Obj]:
    """What has an owner, wherever the doomed objects could be that owner."""
    places = {(kind, ref.namespace) for ref in doomed.values() for kind in _kinds_owned_by(ref)}
    found = (each for place in places for each in (observed.list_if_allowed(*place, reduce=_if_owned) or {}).items())
    return {ref: obj for ref, obj in found if uid(obj) not in doomed}


@guard
def unlistable(observed: Observed, ref: Ref) -> set[str]:
    """The kinds that `candidates` leaves out for this owner, for want of a permission."""
    kinds = _kinds_owned_by(ref)
    return {kind[1] for kind in kinds if observed.list_if_allowed(kind, ref.namespace, reduce=_if_owned) is None}


def _kinds_owned_by(ref: Ref) -> tuple[GroupKind, ...]:
    """A cluster-scoped object can own those of every namespace, and classes too."""
    return _WORTH_KEEPING if ref.namespace else (*_WORTH_KEEPING, *classes.KINDS)


def _if_owned(obj: Obj) -> Obj | None:
    return obj if owners(obj) else None


def _makers(obj: Obj) -> list[str]:
    """The field managers that gave it its owners. Their keys are the Secret's own."""
    return [
        each.get("manager", "")
        for each in fields.entries(obj)
        if dig(each, "fieldsV1", "f:metadata", "f:ownerReferences")
    ]
