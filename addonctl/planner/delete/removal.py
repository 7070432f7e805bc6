"""What happens to the entries that an addon no longer wants: on disabling, and in a prune."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from addonctl.model.inventory import Entry
from addonctl.model.objects import NAMESPACE, Obj, Ref, dig, terminating, uid
from addonctl.model.results import Action, Reason
from addonctl.planner.delete import cascade, keep, services
from addonctl.planner.owners import handover
from addonctl.planner.owners.ownership import Ownership, carries_token, holder, ownership_of, proves
from addonctl.planner.plan import WORKLOADS, PlanInput, Step, blocker, listed, removal_stage_of

_SMALL_PRUNE = 4
UNPROVEN = (
    "carries the addon's label, but is not the object in the inventory, as after a restore. "
    "Enable the addon to adopt it."
)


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
        stage=removal_stage_of(ref),
        live=live,
        propagation="" if terminating(live) else propagation,
        entry=entry,
        waits=f"{ref} to go" + (f", which the finalizer {listed(held)} holds" if held else ""),
    )


def plan(
    inputs: PlanInput, leaving: Iterable[Entry], *, rewritten: Mapping[Ref, Obj] | None = None, lookups: bool = False
) -> Removal:
    """`rewritten` is given for a prune: the objects that the addon still renders, by a chart with `lookups` or not."""
    removal, proven = Removal(), dict[Ref, tuple[Entry, Obj]]()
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

    reasons = {ref: keep.reason(inputs, *found) for ref, found in proven.items()}
    if rewritten is None and inputs.addon.spec.cleanup == "deleteUnused":
        going = {ref for ref, reason in reasons.items() if reason is None}
        for ref in (ref for ref, reason in reasons.items() if reason is Reason.CRD):
            reasons[ref] = keep.reason_for_unused(inputs, proven[ref][0], going)
    if lookups and None in reasons.values():
        # Pruned, such an object would be rendered and created again, on every other pass.
        reasons |= {
            ref: reasons[ref] or Reason.LOOKUP
            for ref in inputs.observed.offline(inputs.owner_labels.addon) & reasons.keys()
        }
    takers, broken = handover.takers(inputs) if None in reasons.values() else ({}, [])

    deletes, staying = list[Step](), dict[Ref, Obj]()
    for ref, (entry, live) in proven.items():
        if reason := reasons[ref]:
            message = f"stays, since {keep.WHY[reason]}."
        elif ref in takers:
            reason, message = Reason.HANDOVER, f'stays for the addon "{takers[ref]}", which renders it now.'
        elif broken and rewritten is not None and not terminating(live):
            reason = Reason.HANDOVER
            message = f"stays until {listed(broken)} renders again, since it may have moved there."
        else:
            # Run-time webhooks come back as long as a pod runs, so then the pods are awaited too.
            thorough = inputs.addon.spec.also_remove and ref.group_kind in WORKLOADS
            deletes.append(delete(ref, live, entry, "Foreground" if thorough else "Background"))
            continue
        staying[ref] = live
        removal.steps.append(Step(ref, Action.KEEP, reason, message, entry=replace(entry, kept=reason)))

    if rewritten is not None and (excess := _over_the_limit(inputs, deletes)):
        removal.steps += excess
        return removal
    guarded = cascade.guard(inputs, deletes, staying)
    steps = [*guarded.steps, *services.guard(inputs, deletes, rewritten or {})]
    removal.steps += [services.hurried(inputs, step) for step in steps]
    removal.warnings += guarded.warnings
    return removal


def _replaced(inputs: PlanInput, entry: Entry, live: Obj) -> bool:
    """Whether the entry's object did exist, and this is another."""
    return bool(entry.uid or carries_token(entry, live)) and not proves(entry, live, inputs.owner_labels)


def _over_the_limit(inputs: PlanInput, deletes: list[Step]) -> list[Step]:
    """Promise 8: a source that has lost most of its objects is more likely broken than meant."""
    pruned = [step for step in deletes if step.entry and not step.entry.hook]
    counted = (entry for entry in inputs.entries.values() if not (entry.kept or entry.hook))
    total = max(len(pruned), sum(entry.ref.group_kind != NAMESPACE for entry in counted))
    limit = inputs.addon.spec.max_prune_percent
    if len(pruned) <= _SMALL_PRUNE or len(pruned) * 100 <= total * limit:
        return []
    message = (
        f"left the source, as {len(pruned)} of the addon's {total} objects did, which is over "
        f"maxPrunePercent ({limit}). Check the source, or raise maxPrunePercent."
    )
    return [blocker(step.ref, Reason.PRUNE_LIMIT, message) for step in pruned]
