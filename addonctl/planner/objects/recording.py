"""Promise 15: which generated values a plan stores in the inventory."""

from dataclasses import replace

from addonctl.model.inventory import GeneratedValue
from addonctl.model.state import State
from addonctl.planner.diff import paths
from addonctl.planner.objects import stored
from addonctl.planner.objects.desired import Desired
from addonctl.planner.objects.frozen import Frozen, freeze
from addonctl.planner.plan import Plan, PlanInput


def with_generated_values(inputs: PlanInput, desired: Desired | None, plan: Plan) -> Plan:
    """The plan, with the generated values of the addon's own objects in its inventory."""
    if plan.inventory is None or desired is None:
        return plan
    enabled = plan.inventory.state is State.ENABLED
    ours = {step.ref for step in plan.steps if step.entry} | desired.hooks.keys()
    frozen = freeze(inputs, desired)
    # A removal writes no new value, so it stores only those that are in use.
    values = (each for each in frozen.values if each.ref in ours and (enabled or _is_in_use(each, frozen)))
    earlier = (
        *stored.refreshed(inputs, ours if desired.lookups or not enabled else ()),
        *stored.dropped_keys(inputs, plan.steps),
    )
    return replace(plan, inventory=stored.with_values(plan.inventory, (*earlier, *values)))


def _is_in_use(value: GeneratedValue, frozen: Frozen) -> bool:
    return any(paths.get(frozen.bodies[value.ref], path) == value.value for path in frozen.fields[value.ref])
