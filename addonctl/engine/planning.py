"""From a request to a plan for one addon: render, observe, plan. A new operation is a branch of `Planning.plan`."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from addonctl.engine.connection import ClusterConnection
from addonctl.engine.events import Emit, Recorded, Rendering, Warned
from addonctl.engine.observe import Observer
from addonctl.engine.render_cache import RenderCache
from addonctl.engine.rendering import RenderedAddon, Renders, without_ignored_files
from addonctl.engine.request import Adopt, Apply, Release, Request, Status
from addonctl.engine.siblings import Siblings
from addonctl.engine.store import Stored
from addonctl.model.assignment import Assignment
from addonctl.model.checkpoint import Checkpoint
from addonctl.model.errors import AddonctlError
from addonctl.model.inventory import COMMAND_DRIVER, OWN_DRIVER, Inventory
from addonctl.model.results import Action, Reason
from addonctl.model.revision import HistoryEntry
from addonctl.model.state import State
from addonctl.model.wellknown import OwnerLabels
from addonctl.planner import dependencies, disable, enable, health, history, status, takeover, unchanged
from addonctl.planner.delete import holds
from addonctl.planner.objects import frozen
from addonctl.planner.objects.recording import with_generated_values
from addonctl.planner.observed import ApplyFeedback, Observed, Read, Supply
from addonctl.planner.owners import drivers, helm_release
from addonctl.planner.plan import Circumstances, Plan, PlanInput, Step, blocker, listed
from addonctl.sources.errors import EmptyRender

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Decision:
    """A plan, and what it was made from."""

    plan: Plan
    inputs: PlanInput
    stored: Stored
    rendered: RenderedAddon | None = None
    # There is nothing to do, as a checkpoint or an empty render has shown. Such a plan is never executed.
    confirmed: bool = False


@dataclass(frozen=True, slots=True)
class Planning:
    connection: ClusterConnection
    cache: RenderCache
    renders: Renders
    siblings: Siblings
    request: Request
    name: str
    feedback: ApplyFeedback
    emit: Emit

    async def decide(self, max_age: float) -> Decision:
        """A discovery from before this call is good enough only for a plan in which nothing hangs on it."""
        began = time.monotonic()
        await self.connection.discovery(max_age)
        decision = await self.plan()
        if not (isinstance(self.request.operation, Apply) and _hangs_on_discovery(decision)):
            return decision
        apis = await self.connection.discovery(time.monotonic() - began)
        return decision if apis is decision.inputs.observed.apis else await self.plan()

    async def plan(self) -> Decision:
        stored, operation = await self.connection.store.load(self.name), self.request.operation
        self.emit(Recorded(stored.inventory))
        if isinstance(operation, Status):
            return await self._settle(stored, _status)
        assignment = self.request.assignments[self.name]
        if refusal := drivers.yields_to_controller(assignment, stored.inventory, force=self.request.force):
            return Decision(Plan(refusal=refusal), self._inputs(stored), stored)
        self.renders.continues(self.name, stored.inventory)
        match operation:
            case Release(to_helm):
                return await self._settle(stored, takeover.release_to_helm if to_helm else takeover.release)
            case Adopt():
                return _as_agreed(await self._adopt(stored, operation), operation)
        if refusal := drivers.refusal(assignment, stored.inventory):
            return await self._yield(stored, refusal)
        decision = await (self._disable(stored) if assignment.state is State.DISABLED else self._enable(stored))
        return replace(decision, plan=holds.delayed(decision.inputs, decision.plan))

    async def _adopt(self, stored: Stored, adopt: Adopt) -> Decision:
        given = self._inputs(stored)
        predecessor = await self._observe(
            given, lambda inputs: helm_release.with_release_of_flux(inputs, adopt.predecessor)
        )
        if predecessor.helm:
            number = await self._observe(given, lambda inputs: helm_release.number(inputs, predecessor))
            self.renders.continues(self.name, Inventory(self.name, number=number))
        desired = (await self.renders.get(self.name)).desired
        decision = await self._settle(stored, lambda inputs: takeover.adopt(inputs, desired, predecessor))
        if not (
            stored.inventory and drivers.changes_hands(stored.inventory, self.request.assignments[self.name].controller)
        ):
            return decision
        message = f"records the driver {drivers.describe(stored.inventory)}, which gives the addon up."
        step = Step(self.connection.store.ref(self.name), Action.ADOPT, Reason.DRIVER, message)
        return replace(decision, plan=replace(decision.plan, steps=(*decision.plan.steps, step)))

    async def _yield(self, stored: Stored, refusal: str) -> Decision:
        """To another driver. If that has removed the addon already, a disabled one is where it should be."""
        states = stored.inventory and stored.inventory.state, self.request.assignments[self.name].state
        if states == (State.DISABLED, State.DISABLED):
            decision = await self._disable(stored)
            if not any(step.action is Action.DELETE for step in decision.plan.steps):
                return replace(decision, plan=replace(decision.plan, inventory=None))
        plan = Plan((blocker(self.connection.store.ref(self.name), Reason.DRIVER, refusal),))
        return Decision(plan, self._inputs(stored), stored)

    async def _disable(self, stored: Stored) -> Decision:
        optional = await self.renders.optional(self.name)
        decision = await self._settle(
            stored, lambda inputs: with_generated_values(inputs, optional, disable.plan(inputs, optional))
        )
        return replace(decision, plan=history.after_removal(decision.plan))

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
        self.renders.renew(self.name, frozen.named_in(stored.inventory, inputs.regenerate))
        try:
            return await self._from_its_source(stored)
        except EmptyRender:
            return Decision(enable.skipped(inputs), inputs, stored, confirmed=True)

    async def _from_its_source(self, stored: Stored) -> Decision:
        artifact = (await self.renders.input(self.name)).artifact
        for warning in artifact.warnings:
            self.emit(Warned(warning))
        if not await self.renders.at_hand(self.name):
            if history.has_seen(stored.inventory, artifact.tag) and (confirmed := await self._confirm(stored)):
                return confirmed
            self.emit(Rendering())
        rendered = await self.renders.get(self.name)
        # With new reads: those that were made before a render may be too old to justify a write.
        own = self.request.assignments[self.name]
        decision = await self._settle(stored, lambda inputs: _enabled(inputs, rendered, own.regenerate))
        entry = _history_entry(decision.inputs, own, rendered)
        recorded = partial(history.with_entry, plan=decision.plan, entry=entry, named=bool(own.revision))
        return replace(decision, plan=await self._observe(decision.inputs, recorded), rendered=rendered)

    async def _confirm(self, stored: Stored) -> Decision | None:
        inputs, inventory, own = self._inputs(stored), stored.inventory, self.request.assignments[self.name]
        asked = own.driver, own.controller, own.regenerate
        as_recorded = inventory and (inventory.driver, inventory.controller, inventory.regenerated) == asked
        last = inventory.history[-1].revision if inventory and inventory.history else None
        as_recorded = as_recorded and last is not None and own.revision in ("", last)
        if inputs.regenerate or not as_recorded or (checkpoint := await self._checkpoint(inputs, stored)) is None:
            return None
        observer = Observer(self.connection, self._supply_by_checkpoint, self.renders.offline, self.siblings.wanted_by)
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
            await self.renders.input(sibling)
            inputs = self._inputs(stored, sibling)
            checkpoint = await self._checkpoint(inputs, stored)
        except AddonctlError:
            checkpoint = None
        if checkpoint and unchanged.serves_alike(inputs, checkpoint):
            return unchanged.supply(checkpoint, inputs.addon.namespace)
        return await self.renders.supply(sibling)

    def _inputs(self, stored: Stored, name: str | None = None) -> PlanInput:
        request, name = self.request, name or self.name
        own, supplied = request.assignments[name], self.renders.supplied(name)
        rolling_back = own.rollback and history.is_rolling_back(stored.inventory, own.revision)
        return PlanInput(
            own.addon,
            OwnerLabels(name, self.connection.installation.owner),
            Observed(
                self.connection.client.apis,
                request.assignments,
                self.feedback,
                self.connection.client.http.server_time(),
            ),
            stored.inventory,
            _to_regenerate(request, name, stored.inventory),
            Circumstances(
                own.unknown_siblings,
                own.unapproved,
                supplied,
                request.overdue,
                request.force,
                own.rollback,
                rolling_back,
            ),
        )

    async def _observe(self, inputs: PlanInput, planner: Callable[[PlanInput], T]) -> T:
        observer = Observer(self.connection, self.renders.supply, self.renders.offline, self.siblings.wanted_by)
        return await observer.settle(inputs.observed, lambda: planner(inputs))

    async def _settle(self, stored: Stored, planner: Callable[[PlanInput], Plan]) -> Decision:
        inputs = self._inputs(stored)
        return Decision(await self._observe(inputs, planner), inputs, stored)


def _enabled(inputs: PlanInput, rendered: RenderedAddon, regenerate: str) -> Plan:
    inputs = replace(inputs, inventory=without_ignored_files(inputs.inventory, rendered.given))
    plan = with_generated_values(inputs, rendered.desired, enable.plan(inputs, rendered.desired, rendered.from_secrets))
    assert plan.inventory
    release = (inputs.addon.namespace, name) if (name := rendered.given.release_name) else None
    holders = (step.ref for step in plan.steps if step.entry and step.entry.generated)
    known = {each for ref in holders for each in frozen.names_of(ref)}
    plan = replace(plan, inventory=replace(plan.inventory, regenerated=regenerate, release=release))
    if not (unknown := frozen.names_in(regenerate) - known):
        return plan
    warning = f"the regenerate annotation names {listed(unknown)}, and no such object has generated values."
    return replace(plan, warnings=(*plan.warnings, warning), source_warnings=(*plan.source_warnings, warning))


def _history_entry(inputs: PlanInput, own: Assignment, rendered: RenderedAddon) -> HistoryEntry:
    """Only a cluster that is given the documents anyway gets a snapshot of them. A tenant's cluster is not."""
    revision = rendered.snapshot.revision
    return HistoryEntry(
        0,
        own.revision or revision.name,
        int(inputs.observed.now),
        own.manager,
        pins=revision.pins,
        snapshot=revision.snapshot if own.driver in (COMMAND_DRIVER, OWN_DRIVER) else "",
        rollback=inputs.circumstances.rolling_back,
    )


def _to_regenerate(request: Request, name: str, inventory: Inventory | None) -> frozenset[str]:
    """An annotation counts once, and only for an addon that this controller has installed before it came."""
    own, operation = request.assignments[name], request.operation
    driven = (
        inventory and inventory.installed and (inventory.driver, inventory.controller) == (own.driver, own.controller)
    )
    if inventory and driven and own.regenerate not in ("", inventory.regenerated):
        return frozen.names_in(own.regenerate)
    return operation.regenerate if isinstance(operation, Apply) else frozenset()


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
