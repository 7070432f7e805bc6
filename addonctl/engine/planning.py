"""From a request to a plan for one addon: render, observe, plan. A new operation is a branch of `Planning.plan`."""

import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from addonctl.concurrency import together
from addonctl.engine.connection import ClusterConnection
from addonctl.engine.events import Emit, Rendering
from addonctl.engine.observe import Observer
from addonctl.engine.render_cache import RenderCache
from addonctl.engine.rendering import RenderedAddon, Renders
from addonctl.engine.request import Adopt, Apply, Release, Request, Status
from addonctl.engine.store import Stored
from addonctl.model.checkpoint import Checkpoint
from addonctl.model.errors import AddonctlError, SourceError
from addonctl.model.guard import guard
from addonctl.model.inventory import COMMAND_DRIVER
from addonctl.model.results import Action
from addonctl.model.state import State
from addonctl.model.wellknown import OwnerLabels
from addonctl.planner import dependencies, disable, enable, health, status, takeover, unchanged
from addonctl.planner.observed import ApplyFeedback, Observed, Read, Supply
from addonctl.planner.plan import Plan, PlanInput, listed

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Decision:
    """A plan, and what it was made from."""

    plan: Plan
    inputs: PlanInput
    stored: Stored
    rendered: RenderedAddon | None = None
    # A checkpoint has confirmed that there is nothing to do. Such a plan is never executed.
    confirmed: bool = False


@guard
def yields_to_controller(request: Request, name: str, stored: Stored) -> str:
    """Promise 5: why a command may not act, if a controller drove the addon last."""
    driver = stored.inventory.driver if stored.inventory else COMMAND_DRIVER
    if request.assignments[name].driver == COMMAND_DRIVER != driver and not request.force:
        return f"a controller ({driver}) drove it last, and would undo this. Change it there, or give --force."
    return ""


@dataclass(frozen=True, slots=True)
class Planning:
    connection: ClusterConnection
    cache: RenderCache
    renders: Renders
    request: Request
    name: str
    feedback: ApplyFeedback
    emit: Emit

    async def decide(self, max_age: float) -> Decision:
        """A discovery from before this call is good enough only for a plan in which nothing hangs on it."""
        began = time.monotonic()
        work: list[Coroutine[Any, Any, object]] = [self.connection.discovery(max_age), self._fetch()]
        await together(work)
        decision = await self.plan()
        if not (isinstance(self.request.operation, Apply) and _hangs_on_discovery(decision)):
            return decision
        apis = await self.connection.discovery(time.monotonic() - began)
        return decision if apis is decision.inputs.observed.apis else await self.plan()

    async def _fetch(self) -> None:
        """The source is fetched while the cluster is discovered, unless a dependency may have to bring it first."""
        assignment = self.request.assignments[self.name]
        if (
            isinstance(self.request.operation, Apply)
            and assignment.state is State.ENABLED
            and not assignment.depends_on
        ):
            # Planning asks again, and reports what is wrong.
            with suppress(SourceError):
                await self.renders.input(self.name)

    async def plan(self) -> Decision:
        stored, operation = await self.connection.store.load(self.name), self.request.operation
        if isinstance(operation, Status):
            return await self._settle(stored, _status)
        if refusal := yields_to_controller(self.request, self.name, stored):
            return Decision(Plan(refusal=refusal), self._inputs(stored), stored)
        match operation:
            case Release():
                return await self._settle(stored, takeover.release)
            case Adopt():
                desired = (await self.renders.get(self.name)).desired
                decision = await self._settle(
                    stored, lambda inputs: takeover.adopt(inputs, desired, operation.helm_release)
                )
                return _as_agreed(decision, operation)
            case Apply() if self.request.assignments[self.name].state is State.DISABLED:
                optional = await self.renders.optional(self.name)
                return await self._settle(stored, lambda inputs: disable.plan(inputs, optional))
        return await self._enable(stored)

    async def _enable(self, stored: Stored) -> Decision:
        inputs = self._inputs(stored)
        health.compile_checks(inputs.addon.spec.health_checks)
        if inputs.addon.spec.depends_on:
            # A chart may refuse to render until its dependencies' APIs exist.
            if not inputs.installed:
                if not self.request.preview and (awaited := await self._observe(inputs, dependencies.unready)):
                    return Decision(Plan(waits=listed(awaited), awaited=frozenset(awaited.values())), inputs, stored)
                await self.connection.discovery()
            self.renders.try_again(self.name)
        if not self.renders.at_hand(await self.renders.input(self.name)):
            if confirmed := await self._confirm(stored):
                return confirmed
            self.emit(Rendering())
        rendered = await self.renders.get(self.name)
        # With new reads: those that were made before a render may be too old to justify a write.
        decision = await self._settle(
            stored, lambda inputs: enable.plan(inputs, rendered.desired, rendered.from_secrets)
        )
        return replace(decision, rendered=rendered)

    async def _confirm(self, stored: Stored) -> Decision | None:
        inputs = self._inputs(stored)
        same_driver = stored.inventory and stored.inventory.driver == self.request.assignments[self.name].driver
        if inputs.regenerate or not same_driver or (checkpoint := await self._checkpoint(inputs, stored)) is None:
            return None
        observer = Observer(self.connection, self._supply_by_checkpoint, self.renders.offline)
        plan = await observer.settle(inputs.observed, lambda: unchanged.plan(inputs, checkpoint))
        return Decision(plan, inputs, stored, confirmed=True) if plan else None

    async def _checkpoint(self, inputs: PlanInput, stored: Stored) -> Checkpoint | None:
        if not (stored.inventory and stored.inventory.installed):
            return None
        given = await self.renders.input(inputs.addon.name)
        key = unchanged.checkpoint_key(unchanged.input_key(inputs, given.digest), stored.inventory)
        return await self.cache.checkpoints.find(self.connection, inputs.addon.name, stored, key)

    async def _supply_by_checkpoint(self, sibling: str) -> Supply | None:
        """So that two addons which render one Namespace or CRD need no render to confirm each other."""
        try:
            stored = await self.connection.store.load(sibling)
            inputs = self._inputs(stored, sibling)
            checkpoint = await self._checkpoint(inputs, stored)
        except AddonctlError:
            checkpoint = None
        if checkpoint and unchanged.serves_alike(inputs, checkpoint):
            return unchanged.supply(checkpoint, inputs.addon.namespace)
        return await self.renders.supply(sibling)

    def _inputs(self, stored: Stored, name: str | None = None) -> PlanInput:
        request, name = self.request, name or self.name
        return PlanInput(
            request.assignments[name].addon,
            OwnerLabels(name, self.connection.installation.owner),
            Observed(self.connection.client.apis, request.assignments, self.feedback, time.time()),
            stored.inventory,
            request.operation.regenerate if isinstance(request.operation, Apply) else frozenset(),
        )

    async def _observe(self, inputs: PlanInput, planner: Callable[[PlanInput], T]) -> T:
        observer = Observer(self.connection, self.renders.supply, self.renders.offline)
        return await observer.settle(inputs.observed, lambda: planner(inputs))

    async def _settle(self, stored: Stored, planner: Callable[[PlanInput], Plan]) -> Decision:
        inputs = self._inputs(stored)
        return Decision(await self._observe(inputs, planner), inputs, stored)


def _status(inputs: PlanInput) -> Plan:
    return status.plan(inputs.observed, inputs.inventory, inputs.owner_labels) if inputs.inventory else Plan()


def _as_agreed(decision: Decision, adopt: Adopt) -> Decision:
    if adopt.agreed is not None and {step.ref for step in decision.plan.steps if step.writes} - adopt.agreed:
        refusal = "more objects have appeared since they were shown. Run the command again."
        return replace(decision, plan=Plan(refusal=refusal))
    return decision


def _hangs_on_discovery(decision: Decision) -> bool:
    plan, observed = decision.plan, decision.inputs.observed
    kinds = (each.ref.group_kind for each in observed.answers if isinstance(each, Read))
    return (
        plan.blocked
        or bool(plan.waits)
        or any(step.waits or step.action is Action.DELETE for step in plan.steps)
        or any(kind not in observed.apis.resources for kind in kinds)
    )
