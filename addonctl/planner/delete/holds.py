"""Promise 14: a delete waits for the whole picture."""

from collections.abc import Sequence
from dataclasses import replace

from addonctl.model.assignment import Refusal
from addonctl.model.guard import guard
from addonctl.model.objects import Ref
from addonctl.model.results import Action, Phase, Reason
from addonctl.model.state import State
from addonctl.planner.owners import handover
from addonctl.planner.plan import Plan, PlanInput, Stage, Step, blocker, listed

# Stands in `Plan.due` for marking the inventory as disabled, after which install hooks would run again.
DISABLING = Ref("", "", "", "")
_DELAY = "the removal delay to pass"


def held(inputs: PlanInput, deletes: Sequence[Step], *, pruning: bool) -> list[Step]:
    """The steps that take the place of all these deletes, if they must wait for someone. A prune holds up no write."""
    unsent = [step for step in deletes if step.propagation]
    if not unsent or (found := _cause(inputs, pruning=pruning)) is None:
        return []
    reason, message = found
    if not pruning:
        return [blocker(step.ref, reason, message) for step in unsent]
    kept = (replace(step.entry, kept=reason) for step in unsent if step.entry)
    return [Step(entry.ref, Action.KEEP, reason, message, entry=entry) for entry in kept]


def _cause(inputs: PlanInput, *, pruning: bool) -> tuple[Reason, str] | None:
    if pruning and (lost := lost_values(inputs)):
        return Reason.VALUES, (
            f"stays, since the values from {listed(lost)} were there at the last apply and are absent or empty now. "
            "Restore them, or stop taking values from there."
        )
    if unknown := handover.unknown_siblings(inputs):
        return Reason.HANDOVER, (
            f"stays until {listed(unknown)} renders again, since it may have moved there. "
            "Mend or create that addon, or set it to unmanaged."
        )
    return None


@guard
def lost_values(inputs: PlanInput) -> list[str]:
    """What such values switched on has left the render, and their absence is no order to delete it."""
    before = inputs.inventory.values if inputs.inventory else ()
    return [name for name in before if inputs.circumstances.supplied.get(name) is False]


def values_to_record(inputs: PlanInput, pruned: Sequence[Step]) -> tuple[str, ...]:
    """Lost values are remembered for as long as they hold a prune."""
    holding = lost_values(inputs) if any(step.reason is Reason.VALUES for step in pruned) else ()
    return tuple(sorted({*holding, *(name for name, there in inputs.circumstances.supplied.items() if there)}))


def warnings(held_steps: Sequence[Step]) -> list[str]:
    """A prune that is held leaves the addon ready, so it needs a warning to be seen."""
    kept = [step for step in held_steps if not step.blocking]
    return [f"a prune is held: {listed(step.ref for step in kept)} {kept[0].message}"] if kept else []


def delayed(inputs: PlanInput, plan: Plan) -> Plan:
    """The plan without its deletes, until all of them have been due for the removal delay and a Fleet allows them."""
    removals = {step.ref for step in plan.steps if _removes(step)}
    disabling = plan.inventory is not None and plan.inventory.state is State.DISABLED
    begins = disabling and inputs.inventory is not None and inputs.inventory.state is State.ENABLED
    plan = replace(plan, due=frozenset(removals | ({DISABLING} if begins else set())))
    # Once a removal has begun it goes on, since half an addon serves nobody.
    refusal = unapproved(inputs) if begins and removals else None
    if plan.blocked:
        return plan
    if refusal and refusal.phase is Phase.BLOCKED:
        steps = (blocker(step.ref, Reason.APPROVAL, refusal.message) if _removes(step) else step for step in plan.steps)
        return replace(plan, steps=tuple(steps))
    if is_too_soon(plan.due, inputs.circumstances.overdue):
        return replace(_postponed(plan, Reason.DELAY, _DELAY), waits=_DELAY if disabling else plan.waits)
    return replace(_postponed(plan, Reason.APPROVAL, refusal.message), waits=refusal.message) if refusal else plan


def _postponed(plan: Plan, reason: Reason, waits: str) -> Plan:
    steps = (
        replace(step, reason=reason, propagation="", waits=waits) if _removes(step) else step for step in plan.steps
    )
    return replace(plan, steps=tuple(steps))


@guard
def unapproved(inputs: PlanInput) -> Refusal | None:
    return inputs.circumstances.unapproved


@guard
def is_too_soon(due: frozenset[Ref], overdue: frozenset[Ref] | None) -> bool:
    return overdue is not None and not due <= overdue


def _removes(step: Step) -> bool:
    """A hook or a recreated object is deleted in order to be made again."""
    return bool(step.propagation) and (step.stage is Stage.UNBLOCK or step.stage > Stage.POST_HOOKS)
