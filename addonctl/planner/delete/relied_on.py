"""Promise 15: what stays because someone else relies on it. `allowDelete` lists the exceptions."""

from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass, field

from addonctl.model.guard import guard
from addonctl.model.objects import SECRET, STATEFUL_SET, Obj, Ref, dig, terminating, uid
from addonctl.model.results import Reason
from addonctl.planner.delete import classes
from addonctl.planner.delete.lineage import data_claims, dependents, lineage
from addonctl.planner.diff import fields
from addonctl.planner.objects.desired import has_gitops_keep_mark
from addonctl.planner.plan import PlanInput, listed

# The garbage collector's own, which stand for a propagation policy.
_BUILT_IN_FINALIZERS = {"orphan", "foregroundDeletion"}
# It fills a ServiceAccount's token in, and can do so again.
_TOKEN_CONTROLLER = "kube-controller-manager"


@dataclass(frozen=True, slots=True)
class Change:
    """What else the plan does."""

    going: Collection[Ref] = ()
    rewritten: Mapping[Ref, Obj] = field(default_factory=dict)
    pruning: bool = False


def reason(
    inputs: PlanInput, ref: Ref, live: Obj, change: Change, writers: Collection[str]
) -> tuple[Reason, str] | None:
    """Why it stays, with the end of a sentence. `writers` are the field managers whose object it is."""
    if terminating(live) or is_allowed(inputs, ref, live):
        return None
    if is_kept_for_gitops(live):
        return Reason.KEEP_POLICY, "it carries Argo CD's or Flux's keep annotation"
    if keys := others_keys(ref, live, writers):
        return Reason.OTHERS_KEYS, f"someone else wrote {listed(keys)} in it"
    if users := class_users(inputs, ref, change):
        return Reason.IN_USE, f"it is needed for {listed(users)}"
    if change.pruning and ref.custom:
        if finalizers := others_finalizers(live):
            return Reason.FINALIZER, f"the operator behind its finalizer {listed(finalizers)} may destroy data with it"
        if owned := owned_data(inputs, ref, live):
            return Reason.OWNS_DATA, f"the garbage collector could go on to {listed(owned)}"
    return None


def is_allowed(inputs: PlanInput, ref: Ref, live: Obj) -> bool:
    return any(rule.matches(ref, live) for rule in inputs.addon.spec.allow_delete)


@guard
def is_kept_for_gitops(live: Obj) -> bool:
    return has_gitops_keep_mark(live)


@guard
def others_keys(ref: Ref, live: Obj, writers: Collection[str]) -> set[str]:
    if ref.group_kind != SECRET:
        return set()
    own, theirs = set[str](), set[str]()
    for entry in fields.entries(live):
        keys = (key for part in ("f:data", "f:stringData") for key in dig(entry, "fieldsV1", part) or () if key != ".")
        is_own = entry.get("manager") in (*writers, _TOKEN_CONTROLLER)
        (own if is_own else theirs).update(key.removeprefix("f:") for key in keys)
    return theirs - own


@guard
def class_users(inputs: PlanInput, ref: Ref, change: Change) -> Set[Ref | str]:
    return classes.users_of(inputs.observed, ref, change.going, change.rewritten)


@guard
def others_finalizers(live: Obj) -> set[str]:
    return set(dig(live, "metadata", "finalizers") or ()) - _BUILT_IN_FINALIZERS


@guard
def owned_data(inputs: PlanInput, ref: Ref, live: Obj) -> Set[Ref | str]:
    observed = inputs.observed
    if (stateful_sets := observed.list_if_allowed(STATEFUL_SET, ref.namespace, reduce=lineage)) is None:
        return {"any StatefulSet, which addonctl may not list"}
    holders = {**stateful_sets, **data_claims(observed, ref.namespace)}
    return dependents(observed, holders, {uid(live): ref}, through_pods=True).get(ref, set())
