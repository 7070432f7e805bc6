"""Promise 15: no update scales a StatefulSet down where that deletes claims."""

from addonctl.model.guard import guard
from addonctl.model.objects import CLAIM, Obj, Ref, dig
from addonctl.planner.delete import relied_on
from addonctl.planner.delete.lineage import ordinal_of
from addonctl.planner.diff import fields, others
from addonctl.planner.plan import PlanInput

_POLICY = ("spec", "persistentVolumeClaimRetentionPolicy", "whenScaled")


def first_ordinal(stateful_set: Obj) -> int:
    start = dig(stateful_set, "spec", "ordinals", "start")
    return start if isinstance(start, int) else 0


@guard
def claims_lost(inputs: PlanInput, ref: Ref, body: Obj, live: Obj) -> set[Ref]:
    """The claims that the StatefulSet's controller would delete once `body` is applied."""
    if (dig(body, *_POLICY) or dig(live, *_POLICY)) != "Delete":
        return set()
    now, wanted = dig(live, "spec", "replicas") or 0, dig(body, "spec", "replicas")
    if not isinstance(wanted, int):
        # A field that only we have set falls back to its default once we leave it out.
        wanted = now if fields.others_own(live, others.REPLICAS, inputs.owner_labels.manager) else 1
    staying = range(first_ordinal(body), first_ordinal(body) + wanted)
    condemned = range(first_ordinal(live), first_ordinal(live) + now)
    if relied_on.is_allowed(inputs, ref, live) or (condemned.start >= staying.start and condemned.stop <= staying.stop):
        return set()
    return {
        claim
        for claim, obj in inputs.observed.list(CLAIM, ref.namespace).items()
        if (ordinal := ordinal_of(claim, ref, live)) is not None and ordinal in condemned and ordinal not in staying
        if not relied_on.is_allowed(inputs, claim, obj)
    }
