"""The work behind `status`, `adopt` and `release`."""

import re
from collections.abc import Callable
from dataclasses import replace

from addonctl.engine import report
from addonctl.engine.execute import Execution
from addonctl.engine.observe import settle
from addonctl.engine.passes import refusal, situation
from addonctl.engine.target import Batch
from addonctl.model.errors import AddonctlError, InvalidInput
from addonctl.model.results import AddonResult, Phase, Reason, ref_of
from addonctl.model.schema import SUBDOMAIN_PATTERN
from addonctl.model.state import State
from addonctl.model.wellknown import OwnerLabels
from addonctl.planner import status as status_planner
from addonctl.planner import takeover
from addonctl.planner.observed import ApplyFeedback, Observed
from addonctl.planner.plan import Plan, PlanInput

_ATTEMPTS = 5
_NOTHING = "addonctl has no inventory of it on this cluster."


async def status(batch: Batch, name: str) -> AddonResult:
    try:
        inventory = (await batch.target.store.load(name)).inventory
        if inventory is None:
            return AddonResult(name, State.UNMANAGED, Phase.UNMANAGED, _NOTHING)
        observed, owner_labels = Observed(batch.target.client.apis), OwnerLabels(name, batch.target.owner)
        plan = await settle(batch, observed, lambda: status_planner.plan(observed, inventory, owner_labels))
    except AddonctlError as error:
        return AddonResult(name, State.UNMANAGED, Phase.FAILED, str(error))
    result = report.of_plan(name, inventory.state, plan, {})
    drifted = report.sentences(each for each in result.resources if each.reason is Reason.DRIFT)
    return replace(result, message=result.message or drifted)


def check_release(name: str | None) -> None:
    if name is not None and not re.fullmatch(SUBDOMAIN_PATTERN, name):
        raise InvalidInput(f'"{name}" is not the name of a Helm release. See "helm list -A".')


async def adopt(
    batch: Batch, name: str, release: str | None, *, preview: bool, shown: AddonResult | None = None
) -> AddonResult:
    """With `shown`, it refuses to write anything but what a user has agreed to."""
    agreed = set(map(ref_of, shown.resources)) if shown else None

    def planner(at: PlanInput) -> Plan:
        plan = takeover.adopt(at, batch.products[name].desired, release)
        if agreed is not None and {step.ref for step in plan.steps if step.writes} - agreed:
            return Plan(refusal="more objects have appeared since they were shown. Run the command again.")
        return plan

    return await _carry_out(batch, name, planner, preview=preview, renders=True)


async def release(batch: Batch, name: str, *, preview: bool) -> AddonResult:
    return await _carry_out(batch, name, takeover.release, preview=preview, renders=False)


async def _carry_out(
    batch: Batch, name: str, planner: Callable[[PlanInput], Plan], *, preview: bool, renders: bool
) -> AddonResult:
    state, result, store = batch.siblings[name].state, None, batch.target.store
    try:
        await batch.target.discover(batch.trusted_since)
        if renders:
            await batch.product(name)
        for _ in range(_ATTEMPTS):
            stored = await store.load(name)
            if stored.inventory is None and not renders:
                return AddonResult(name, state, Phase.UNMANAGED, _NOTHING)
            at = situation(batch, name, stored, ApplyFeedback())
            plan = await settle(batch, at.observed, lambda: planner(at))  # noqa: B023
            if refused := refusal(batch, stored):
                plan = Plan(refusal=refused)
            if plan.blocked:
                return report.merged(result, report.of_blocked(name, state, plan))
            if preview or (renders and not any(step.writes for step in plan.steps)):
                return report.merged(result, report.of_plan(name, state, plan, {}))
            outcome = await Execution(batch, at, plan, stored, lambda _: None).run()
            result = report.merged(result, report.of_outcome(name, state, plan, outcome))
            if result.phase is Phase.FAILED:
                return result
            if not outcome.again:
                if not renders:
                    await store.delete(name, stored)
                return replace(result, phase=Phase.READY if renders else Phase.UNMANAGED)
        message = "another writer keeps changing its objects. Try again."
    except AddonctlError as error:
        message = str(error)
    return report.merged(result, AddonResult(name, state, Phase.FAILED, message))
