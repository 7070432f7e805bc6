"""An addon's condition from the cluster alone: its inventory and the live objects."""

from addonctl.model.inventory import Entry, Inventory
from addonctl.model.objects import JOB, Obj, dig, terminating
from addonctl.model.results import Action, Reason
from addonctl.model.state import State
from addonctl.model.wellknown import OwnerLabels
from addonctl.planner import causes, health
from addonctl.planner.apply import writes
from addonctl.planner.delete import keep, removal
from addonctl.planner.diff import fields, others
from addonctl.planner.observed import Observed
from addonctl.planner.owners.ownership import Ownership, holder, ownership_of
from addonctl.planner.plan import Plan, Step

_SKIPPED = {
    Reason.FOREIGN: "is someone else's, and is not written.",
    Reason.OUTDATED: "is someone else's, and older than the source's copy.",
    Reason.EXTERNAL: "is left to others by crds: external.",
    Reason.HOOK: "is a hook that is not run.",
    Reason.CONFLICT: "matches conflictsWith.",
}


def read_for_health(observed: Observed, inventory: Inventory) -> list[tuple[Entry, Obj | None]]:
    """The live objects whose health is in their bodies."""
    checks = inventory.health_checks
    return [
        (entry, observed.get(entry.ref, full=True))
        for entry in inventory.entries.values()
        if not (entry.kept or entry.hook) and health.needs_body(entry.ref, checks)
    ]


def healthy(observed: Observed, inventory: Inventory) -> bool:
    checks = inventory.health_checks
    return all(
        health.of(entry.ref, live, checks).status == health.READY if live else _may_be_absent(entry)
        for entry, live in read_for_health(observed, inventory)
    )


def _may_be_absent(entry: Entry) -> bool:
    return (entry.once or entry.ref.group_kind == JOB) and not entry.failure


def plan(observed: Observed, inventory: Inventory, owner_labels: OwnerLabels) -> Plan:
    """Its steps describe what a pass would find. None of them writes."""
    steps = [step for entry in inventory.entries.values() if (step := _step(observed, inventory, entry, owner_labels))]
    known = {step.ref for step in steps}
    steps += [Step(ref, Action.SKIP, why, _SKIPPED.get(why, "")) for ref, why in inventory.skipped if ref not in known]
    unfinished = inventory.state is State.ENABLED and (inventory.hooks or not inventory.installed)
    return Plan(tuple(steps), inventory, waits="a pass to finish" if unfinished else "")


def _step(observed: Observed, inventory: Inventory, entry: Entry, owner_labels: OwnerLabels) -> Step | None:
    ref, checks, removing = entry.ref, inventory.health_checks, inventory.state is State.DISABLED
    live = observed.get(ref, full=health.needs_body(ref, checks))
    if live is None:
        if removing or entry.kept or entry.hook or _may_be_absent(entry):
            return None
        if entry.failure:
            return writes.not_made_again(entry)
        return Step(
            ref,
            Action.CREATE,
            Reason.DRIFT if entry.uid else None,
            "is missing.",
            entry=entry,
            waits=f"{ref} to be created",
        )
    found = ownership_of(live, entry, owner_labels)
    if found is Ownership.FOREIGN:
        return Step(ref, Action.SKIP, Reason.FOREIGN, f"{holder(live, owner_labels)}.")
    if found is Ownership.LABELLED:
        return Step(ref, Action.SKIP, Reason.UNPROVEN, removal.UNPROVEN)
    if entry.kept:
        why = keep.WHY.get(entry.kept, "another addon may render it")
        return Step(ref, Action.KEEP, entry.kept, f"stays, since {why}.", entry=entry)
    if removing or terminating(live):
        return Step(ref, Action.DELETE, entry=entry, waits=removal.delete(ref, live, entry).waits)
    if entry.passed_over:
        return Step(ref, Action.KEEP, Reason.NEWER, "is newer than the revision that was rolled back to.", entry=entry)
    state = causes.health_of(observed, ref, live, checks)
    edited = (
        bool(entry.fingerprint)
        and not (entry.shared or entry.once)
        and fields.fingerprint(live, owner_labels.manager) != entry.fingerprint
    )
    scaled = entry.replicas is not None and dig(live, "spec", "replicas") not in (entry.replicas, None)
    if edited or (scaled and not others.autoscaled(ref, observed, ())):
        return Step(ref, Action.UPDATE, Reason.DRIFT, "was changed by someone else.", entry=entry, health=state.status)
    return Step(ref, Action.UNCHANGED, message=state.why, entry=entry, health=state.status)
