"""The plan for a disabled addon. It needs the inventory and nothing else."""

from collections.abc import Iterator
from dataclasses import replace

from addonctl.model.results import Action, Reason
from addonctl.model.state import State
from addonctl.planner import dependencies, handover, removal
from addonctl.planner.desired import Desired
from addonctl.planner.ownership import Standing, holder, standing
from addonctl.planner.plan import Plan, Situation, Step, listed
from addonctl.planner.record import recorded


def plan(at: Situation, desired: Desired | None) -> Plan:
    """`desired` serves only to report what is left alone."""
    removed = removal.plan(at, at.entries.values())
    steps = (*removed.steps, *(_left_alone(at, desired) if desired else ()))
    if at.inventory is None:
        return Plan(steps)
    # What is skipped is not stored: it depends on whether the source renders, and that must cause no write.
    inventory = recorded(at.inventory, steps, removed.forgotten)
    inventory = replace(inventory, state=State.DISABLED, installed=False, revision="", hooks={}, skipped=())
    first = dependencies.unremoved(at) if any(step.writes for step in steps) else []
    return Plan(
        steps,
        inventory,
        waits=listed(f'the addon "{name}" to be removed' for name in first),
        awaited=frozenset(first),
        warnings=tuple(removed.warnings),
    )


def _left_alone(at: Situation, desired: Desired) -> Iterator[Step]:
    for ref in (*desired.objects, *desired.external_crds):
        if ref in at.entries or ref.group in at.observed.apis.stale:
            continue
        live = at.observed.get(ref)
        if live is None or handover.taken(at, live):
            continue
        if standing(live, None, at.marks) is Standing.FOREIGN:
            yield Step(ref, Action.SKIP, Reason.FOREIGN, f"{holder(live, at.marks)}, and is left alone.")
        else:
            yield Step(ref, Action.SKIP, Reason.UNPROVEN, removal.UNPROVEN)
