"""One pass over one addon: resolve state, render, observe, plan, execute, report.

A pass never waits long. Where a later write has to wait, it ends and says so, and its caller comes back.
"""

import asyncio
import random
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from addonctl.engine import report
from addonctl.engine.execute import Execution, Outcome
from addonctl.engine.observe import settle
from addonctl.engine.start import Early, start
from addonctl.engine.store import Stored
from addonctl.engine.target import Batch
from addonctl.engine.workshop import Product
from addonctl.model.errors import AddonctlError
from addonctl.model.inventory import COMMAND_DRIVER
from addonctl.model.objects import Obj, Ref
from addonctl.model.results import Action, AddonResult, Phase, Reason
from addonctl.model.state import State
from addonctl.model.wellknown import OwnerLabels
from addonctl.planner import dependencies, disable, enable, health
from addonctl.planner.diff import compare
from addonctl.planner.observed import ApplyFeedback, Observed, Read
from addonctl.planner.owners.ownership import shareable
from addonctl.planner.plan import Plan, PlanInput, listed

# A disabled addon renders only to say what it leaves alone, which must not hold up its removal.
_OPTIONAL_RENDER_SECONDS = 10
_MOST_CONFLICTS = 10
_MOST_ROUNDS = 500

Tell = Callable[[str], None]


@dataclass(frozen=True, slots=True)
class Passed:
    result: AddonResult
    # Whether writes remain, and the addons that they wait for.
    pending: bool = False
    awaited: frozenset[str] = frozenset()
    # The objects that are worth watching, as the pass last saw them. None if it did not get that far.
    seen: Mapping[Ref, Obj | None] | None = None


@dataclass(frozen=True, slots=True)
class Planned:
    at: PlanInput
    plan: Plan
    stored: Stored


def refusal(batch: Batch, stored: Stored) -> str:
    """Promise 5: a command yields to a controller."""
    driver = stored.inventory.driver if stored.inventory else COMMAND_DRIVER
    if batch.driver == COMMAND_DRIVER != driver and not batch.force:
        return f"a controller ({driver}) drove it last, and would undo this. Change it there, or give --force."
    return ""


def situation(batch: Batch, name: str, stored: Stored, feedback: ApplyFeedback) -> PlanInput:
    observed = Observed(batch.target.client.apis, batch.siblings, feedback, time.time())
    return PlanInput(
        batch.addons[name], OwnerLabels(name, batch.target.owner), observed, stored.inventory, batch.regenerate
    )


def _seen(plan: Plan, outcome: Outcome) -> dict[Ref, Obj | None] | None:
    if not plan.steps and plan.waits:
        return None
    # A foreign object shows in a watch once it gets our labels.
    foreign = (step.ref for step in plan.steps if step.reason is Reason.FOREIGN and not shareable(step.ref))
    seen: dict[Ref, Obj | None] = dict.fromkeys(foreign if plan.revision else ())
    return seen | {step.ref: step.live for step in (*plan.steps, *outcome.written) if step.entry and step.live}


class Pass:
    def __init__(self, batch: Batch, name: str, tell: Tell = lambda _: None) -> None:
        self._batch, self._name, self._tell = batch, name, tell
        self._state = batch.siblings[name].state
        self._lessons = ApplyFeedback()
        self._renders = True

    async def preview(self) -> AddonResult:
        if early := self._without_the_cluster():
            return early
        try:
            planned = await self._plan(self._batch.trusted_since, previewing=True)
            self._batch.target.store.check_size(planned.plan)
        except AddonctlError as error:
            return AddonResult(self._name, self._state, Phase.FAILED, str(error))
        if planned.plan.blocked:
            return report.of_blocked(self._name, self._state, planned.plan)
        diffs = {}
        for step in (step for step in planned.plan.steps if step.body and step.live):
            old, redactor = planned.at.entries.get(step.ref), self._batch.products[self._name].redactor
            diffs[step.ref] = compare.diff(
                step, planned.at.owner_labels.manager, redactor, was_sensitive=bool(old and old.sensitive)
            )
        return report.of_plan(self._name, self._state, planned.plan, diffs)

    async def run(self) -> Passed:
        if early := self._without_the_cluster():
            return Passed(early)
        result: AddonResult | None = None
        since, conflicts = self._batch.trusted_since, 0
        for _ in range(_MOST_ROUNDS):
            try:
                planned = await self._plan(since)
                plan = planned.plan
                if plan.blocked:
                    return Passed(report.merged(result, report.of_blocked(self._name, self._state, plan)))
                outcome = Outcome(waits=plan.waits)
                if not plan.waits:
                    outcome = await Execution(self._batch, planned.at, plan, planned.stored, self._tell).run()
            except AddonctlError as error:
                return Passed(report.merged(result, AddonResult(self._name, self._state, Phase.FAILED, str(error))))
            conflicts += bool(outcome.again)
            if conflicts > _MOST_CONFLICTS:
                outcome.failure = f"another writer keeps changing its objects: {outcome.again} Try again."
            result = report.merged(result, report.of_outcome(self._name, self._state, plan, outcome))
            if outcome.failure or outcome.rejected or any(step.failed for step in plan.steps):
                return Passed(result, seen=_seen(plan, outcome))
            if not (outcome.again or (outcome.waits and outcome.written)):
                return Passed(result, bool(outcome.waits), plan.awaited, _seen(plan, outcome))
            if outcome.again:
                await asyncio.sleep(random.uniform(0, 0.02 * conflicts**2))
                since = time.monotonic()
        assert result
        return Passed(result, pending=True)

    def _without_the_cluster(self) -> AddonResult | None:
        if self._state is State.UNMANAGED:
            return AddonResult(self._name, self._state, Phase.UNMANAGED)
        if refused := dependencies.refusal(self._name, self._batch.siblings):
            return AddonResult(self._name, self._state, Phase.BLOCKED, refused)
        return None

    async def _plan(self, since: float, *, previewing: bool = False) -> Planned:
        """An older discovery is good enough only for a plan in which nothing hangs on it."""
        target, began = self._batch.target, time.monotonic()
        early = await start(self._batch, self._name, since, self._tell)
        fresh = target.discovered >= began
        planned = await self._plan_once(previewing, early)
        if early and not early.suffices_for(planned.plan):
            planned = await self._plan_once(previewing)
        plan, observed = planned.plan, planned.at.observed
        unknown = any(isinstance(q, Read) and q.ref.group_kind not in observed.apis.resources for q in observed.answers)
        if not fresh and (
            unknown or plan.blocked or plan.waits or any(s.waits or s.action is Action.DELETE for s in plan.steps)
        ):
            await target.discover(began)
            if target.client.apis is not observed.apis:
                return await self._plan_once(previewing)
        return planned

    async def _plan_once(self, previewing: bool, early: Early | None = None) -> Planned:
        batch, name = self._batch, self._name
        stored = early.stored if early else await batch.target.store.load(name)
        at = situation(batch, name, stored, self._lessons)
        if refused := refusal(batch, stored):
            return Planned(at, Plan(refusal=refused), stored)
        if self._state is State.DISABLED:
            optional = await self._optional_product()
            desired = optional.desired if optional else None
            return Planned(at, await settle(batch, at.observed, lambda: disable.plan(at, desired)), stored)

        health.compile_checks(at.addon.spec.health_checks)
        # A chart may refuse to render until its dependencies' APIs exist.
        if at.addon.spec.depends_on and not at.installed:
            if not previewing and (awaited := await settle(batch, at.observed, lambda: dependencies.unready(at))):
                return Planned(at, Plan(waits=listed(awaited), awaited=frozenset(awaited.values())), stored)
            await batch.target.discover(time.monotonic())
        if name not in batch.products:
            self._tell("rendering")
        product = await batch.product(name, retry=bool(at.addon.spec.depends_on))
        # The APIs may have been read again meanwhile.
        at = situation(batch, name, stored, self._lessons)
        at.observed.answers.update(early.answers if early else {})
        plan = await settle(batch, at.observed, lambda: enable.plan(at, product.desired, product.from_secrets))
        return Planned(at, plan, stored)

    async def _optional_product(self) -> Product | None:
        if self._renders and self._batch.addons[self._name].spec.source:
            with suppress(AddonctlError, TimeoutError):
                async with asyncio.timeout(_OPTIONAL_RENDER_SECONDS):
                    return await self._batch.product(self._name)
        self._renders = False
        return None
