"""What happens to the entries that an addon no longer wants: on disabling, and in a prune."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace

from addonctl.model.guard import guard
from addonctl.model.inventory import Entry
from addonctl.model.objects import NAMESPACE, Obj, Ref, dig, terminating, uid
from addonctl.model.results import Action, Reason
from addonctl.planner.delete import cascade, classes, holds, keep, notices, order, relied_on, services
from addonctl.planner.owners import handover
from addonctl.planner.owners.ownership import Ownership, carries_token, holder, ownership_of, proves
from addonctl.planner.plan import WORKLOADS, PlanInput, Stage, Step, blocker, listed, removal_stage_of

_SMALL_PRUNE = 4
_STILL_RUNNING = (Reason.FINALIZER, Reason.OWNS_DATA)
UNPROVEN = (
    "carries the addon's label, but is not the object in the inventory, as after a restore. "
    "Enable the addon to adopt it."
)

# The objects that have the three proofs, each with its entry.
_Proven = dict[Ref, tuple[Entry, Obj]]


@dataclass(slots=True)
class Removal:
    steps: list[Step] = field(default_factory=list)
    # Entries whose objects are confirmed gone, or no longer ours.
    forgotten: list[Ref] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def delete(ref: Ref, live: Obj, entry: Entry, propagation: str = "Background") -> Step:
    """The caller has the three proofs. The step waits, since only a read confirms that an object is gone."""
    held = dig(live, "metadata", "finalizers") if terminating(live) else None
    return Step(
        ref,
        Action.DELETE,
        stage=removal_stage_of(ref, live),
        live=live,
        propagation="" if terminating(live) else propagation,
        entry=entry,
        waits=f"{ref} to go" + (f", which the finalizer {listed(held)} holds" if held else ""),
    )


def plan(
    inputs: PlanInput,
    leaving: Iterable[Entry],
    *,
    rewritten: Mapping[Ref, Obj] | None = None,
    lookups: bool = False,
    hooks: Container[Ref] = (),
) -> Removal:
    """A prune gives the bodies that it applies first as `rewritten`, and the `hooks` that are not run."""
    removal, proven = _prove(inputs, leaving)
    pruning = rewritten is not None
    kept = _now_hooks(proven, hooks) | _kept(inputs, proven, lookups=lookups)
    kept |= _relied_on(inputs, proven, relied_on.Change(proven.keys() - kept.keys(), rewritten or {}, pruning))
    if not pruning and inputs.addon.spec.cleanup == "deleteUnused":
        kept = _without_unused_crds(inputs, proven, kept)
    removal.steps += kept.values()
    removal.warnings += [*notices.left_behind(inputs, proven, kept, rewritten or {}), *_unpruned(kept.values())]
    deletes = [
        delete(ref, live, entry, _propagation(inputs, ref)) for ref, (entry, live) in proven.items() if ref not in kept
    ]
    if held := holds.held(inputs, deletes, pruning=pruning):
        removal.steps += held
        removal.warnings += holds.warnings(held)
        return removal
    if pruning and (excess := _over_the_prune_limit(inputs, deletes)):
        if inputs.circumstances.rolled_back:
            # A stored revision's limit cannot be raised, and the workloads must still go back.
            why = (
                f"stays, since {keep.WHY[Reason.PRUNE_LIMIT]}. Delete it yourself, or raise that in the next revision."
            )
            excess = [_keep(proven[step.ref][0], Reason.PRUNE_LIMIT, why) for step in excess]
            removal.warnings += holds.warnings(excess)
        removal.steps += excess
        return removal
    callers = list(services.check_callers(inputs, deletes, rewritten or {}))
    leftovers = [step for step in callers if step.stage is Stage.REMOVE_LEFTOVERS]
    safe = cascade.spare_dependents(inputs, [*deletes, *leftovers], {ref: proven[ref][1] for ref in kept})
    steps = [*safe.steps, *(step for step in callers if step.stage is not Stage.REMOVE_LEFTOVERS)]
    removal.steps += [services.hurried(inputs, step) for step in steps]
    removal.steps += () if pruning else order.instances_first(inputs, deletes)
    removal.warnings += [*safe.warnings, *notices.lost_addresses(inputs, safe.steps)]
    return removal


def _prove(inputs: PlanInput, leaving: Iterable[Entry]) -> tuple[Removal, _Proven]:
    """Promise 4: what becomes of the entries whose objects are gone or not provably ours, and the rest."""
    removal, proven = Removal(), _Proven()
    for entry in leaving:
        live = inputs.observed.get(entry.ref)
        if live is None:
            removal.forgotten.append(entry.ref)
        elif (found := ownership_of(live, entry, inputs.owner_labels)) is Ownership.OURS:
            proven[entry.ref] = replace(entry, uid=uid(live), kept=None), live
        elif found is Ownership.LABELLED and _replaced(inputs, entry, live):
            unproven = replace(entry, kept=Reason.UNPROVEN)
            removal.steps.append(Step(entry.ref, Action.SKIP, Reason.UNPROVEN, UNPROVEN, entry=unproven))
        else:
            removal.forgotten.append(entry.ref)
            if not handover.taken(inputs, live):
                message = f"{holder(live, inputs.owner_labels)}, and is left alone."
                removal.steps.append(Step(entry.ref, Action.SKIP, Reason.FOREIGN, message))
    return removal, proven


def _kept(inputs: PlanInput, proven: _Proven, *, lookups: bool) -> dict[Ref, Step]:
    """A step for each object that is ours and stays all the same."""
    reasons = _reasons_to_keep(inputs, proven, lookups=lookups)
    takers = handover.takers(inputs) if None in reasons.values() else {}
    kept = dict[Ref, Step]()
    for ref, (entry, _) in proven.items():
        if reason := reasons[ref]:
            kept[ref] = _stays(entry, reason)
        elif _moves_to_sibling(ref, takers):
            kept[ref] = _hand_over(entry, takers[ref])
    return kept


@guard
def _now_hooks(proven: _Proven, hooks: Container[Ref]) -> dict[Ref, Step]:
    """The source still has these objects, and has only made hooks of them."""
    entries = (entry for ref, (entry, _) in proven.items() if ref in hooks and not entry.hook)
    return {entry.ref: _stays(entry, Reason.HOOK) for entry in entries}


def _relied_on(inputs: PlanInput, proven: _Proven, change: relied_on.Change) -> dict[Ref, Step]:
    """Classes are judged last, since an object that stays keeps the class that it uses."""
    kept = dict[Ref, Step]()
    for ref in sorted(change.going, key=lambda ref: (ref.group_kind in classes.KINDS, ref)):
        (entry, live), rest = proven[ref], change
        if ref.group_kind in classes.KINDS:
            rest = replace(change, going=set(change.going) - kept.keys())
        if found := relied_on.reason(inputs, ref, live, rest, [inputs.owner_labels.manager]):
            kept[ref] = _keep(entry, found[0], f"stays, since {found[1]}. To delete it, list it in allowDelete.")
    return kept


def _without_unused_crds(inputs: PlanInput, proven: _Proven, kept: Mapping[Ref, Step]) -> dict[Ref, Step]:
    going, staying = proven.keys() - kept.keys(), dict(kept)
    for ref in (ref for ref, step in kept.items() if step.reason is Reason.CRD):
        entry = proven[ref][0]
        if reason := keep.reason_for_unused(inputs, entry, going):
            staying[ref] = _stays(entry, reason)
        elif _moves_to_sibling(ref, takers := handover.takers(inputs)):
            staying[ref] = _hand_over(entry, takers[ref])
        else:
            del staying[ref]
    return staying


def _unpruned(kept: Iterable[Step]) -> list[str]:
    """Such a resource goes on running beside its successor, so it needs a warning to be seen."""
    return [f"{step.ref} left the source and {step.message}" for step in kept if step.reason in _STILL_RUNNING]


def _stays(entry: Entry, reason: Reason) -> Step:
    return _keep(entry, reason, f"stays, since {keep.WHY[reason]}.")


def _hand_over(entry: Entry, taker: str) -> Step:
    return _keep(entry, Reason.HANDOVER, f'stays for the addon "{taker}", which renders it.')


def _keep(entry: Entry, reason: Reason, message: str) -> Step:
    return Step(entry.ref, Action.KEEP, reason, message, entry=replace(entry, kept=reason))


def _reasons_to_keep(inputs: PlanInput, proven: _Proven, *, lookups: bool) -> dict[Ref, Reason | None]:
    reasons = {ref: keep.reason(inputs, *found) for ref, found in proven.items()}
    if lookups and None in reasons.values():
        for ref in _rendered_while_absent(inputs) & reasons.keys():
            reasons[ref] = reasons[ref] or Reason.LOOKUP
    return reasons


@guard
def _rendered_while_absent(inputs: PlanInput) -> frozenset[Ref]:
    """What the chart renders when `lookup` finds nothing. If pruned, it would be created again by the next pass."""
    return inputs.observed.offline(inputs.owner_labels.addon)


@guard
def _moves_to_sibling(ref: Ref, takers: Mapping[Ref, str]) -> bool:
    return ref in takers


def _propagation(inputs: PlanInput, ref: Ref) -> str:
    """The webhooks that `alsoRemove` lists come back as long as a pod runs, so then the pods are awaited too."""
    return "Foreground" if inputs.addon.spec.also_remove and ref.group_kind in WORKLOADS else "Background"


def _replaced(inputs: PlanInput, entry: Entry, live: Obj) -> bool:
    """Whether the entry's object did exist, and this is another."""
    return bool(entry.uid or carries_token(entry, live)) and not proves(entry, live, inputs.owner_labels)


@guard
def _over_the_prune_limit(inputs: PlanInput, deletes: list[Step]) -> list[Step]:
    """Promise 8: a source that has lost most of its objects is more likely broken than meant."""
    pruned = [step for step in deletes if step.entry and not step.entry.hook]
    counted = (ref for ref, entry in inputs.entries.items() if not (entry.kept or entry.hook))
    # The objects of a prune that was held are recorded as kept.
    total = len({step.ref for step in pruned}.union(ref for ref in counted if ref.group_kind != NAMESPACE))
    limit = inputs.addon.spec.max_prune_percent
    if len(pruned) <= _SMALL_PRUNE or len(pruned) * 100 <= total * limit:
        return []
    message = (
        f"left the source, as {len(pruned)} of the addon's {total} objects did, which is over "
        f"maxPrunePercent ({limit}). Check the source, or raise maxPrunePercent."
    )
    return [blocker(step.ref, Reason.PRUNE_LIMIT, message) for step in pruned]
