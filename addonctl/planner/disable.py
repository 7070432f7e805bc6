"""The plan for a disabled addon. It needs the inventory and nothing else."""

from collections.abc import Iterator
from dataclasses import replace

from addonctl.model.results import Action, Reason
from addonctl.model.state import State
from addonctl.planner import dependencies
from addonctl.planner.delete import order, removal, services
from addonctl.planner.objects.desired import Desired
from addonctl.planner.owners import handover
from addonctl.planner.owners.ownership import Ownership, holder, ownership_of
from addonctl.planner.plan import Plan, PlanInput, Step, listed
from addonctl.planner.record import recorded


def plan(inputs: PlanInput, desired: Desired | None) -> Plan:
    """`desired` serves only to report what is left alone."""
    removed = removal.plan(inputs, inputs.entries.values())
    steps = (*removed.steps, *(_left_alone(inputs, desired) if desired else ()))
    if inputs.inventory is None:
        return Plan(steps)
    # What is skipped is not stored: it depends on whether the source renders, and that must cause no write.
    inventory = recorded(inputs.inventory, steps, removed.forgotten)
    inventory = replace(inventory, state=State.DISABLED, installed=False, revision="", number=0, hooks={}, skipped=())
    first = dependencies.unremoved(inputs) if any(step.writes for step in steps) else []
    if first and (early := services.calling_dependents(inputs, steps, first)):
        return Plan(order.first_of_all(steps, early), inventory, warnings=tuple(removed.warnings))
    return Plan(
        steps,
        inventory,
        waits=listed(f'the addon "{name}" to be removed' for name in first),
        awaited=frozenset(first),
        warnings=tuple(removed.warnings),
    )


def _left_alone(inputs: PlanInput, desired: Desired) -> Iterator[Step]:
    for ref in (*desired.objects, *desired.external_crds):
        if ref in inputs.entries or ref.group in inputs.observed.apis.stale:
            continue
        live = inputs.observed.get(ref)
        if live is None or handover.taken(inputs, live):
            continue
        if ownership_of(live, None, inputs.owner_labels) is Ownership.FOREIGN:
            yield Step(ref, Action.SKIP, Reason.FOREIGN, f"{holder(live, inputs.owner_labels)}, and is left alone.")
        else:
            yield Step(ref, Action.SKIP, Reason.UNPROVEN, removal.UNPROVEN)
