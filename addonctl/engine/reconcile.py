"""The one reconcile: a plan for one addon on one cluster, carried out as far as it goes without waiting."""

from dataclasses import replace

from addonctl import crashes
from addonctl.engine import dry_run
from addonctl.engine.connection import ClusterConnection
from addonctl.engine.events import Done, Emit, Ended, Failed, Outcome, PlanAgain, Planned, Recorded, Wait
from addonctl.engine.execute import Execution, ExecutionInput
from addonctl.engine.planning import Decision, Planning
from addonctl.engine.render_cache import RenderCache
from addonctl.engine.rendering import Renders
from addonctl.engine.request import Adopt, Apply, Release, Request, Status
from addonctl.engine.siblings import Siblings, input_digests
from addonctl.engine.store import Stored
from addonctl.model.checkpoint import Checkpoint
from addonctl.model.objects import Ref
from addonctl.model.results import Action, FieldChange, Phase, Reason
from addonctl.model.revision import snapshots_of
from addonctl.model.state import State
from addonctl.planner import dependencies, unchanged
from addonctl.planner.diff import compare
from addonctl.planner.observed import ApplyFeedback
from addonctl.planner.owners import drivers

_NO_INVENTORY = Done(Phase.UNMANAGED, "addonctl has no inventory of it on this cluster.")


def without_the_cluster(request: Request, name: str) -> Outcome | None:
    """The outcome, if the documents alone decide it."""
    assignment = request.assignments[name]
    if assignment.refusal:
        return Failed(assignment.refusal.message, assignment.refusal.phase)
    if not isinstance(request.operation, Apply):
        return None
    if assignment.state is State.UNMANAGED:
        return Done(Phase.UNMANAGED)
    refusal = dependencies.refusal(name, request.assignments)
    return Failed(refusal, Phase.BLOCKED) if refusal else None


class Reconciler:
    """For one request on one cluster."""

    def __init__(self, connection: ClusterConnection, cache: RenderCache, request: Request) -> None:
        self.request = request
        self.connection = connection
        self.renders = Renders(cache, connection, request)
        self._cache, self._siblings = cache, Siblings(cache, connection, request, self.renders)

    async def reconcile(self, name: str, emit: Emit, previous: PlanAgain | None = None) -> Outcome:
        """Promise 17: whatever goes wrong is this addon's outcome. Only a cancellation is raised."""
        try:
            outcome = without_the_cluster(self.request, name) or await self._reconcile(name, emit, previous)
        except Exception as error:
            message = crashes.explain(error, cluster=self.connection.client.access.host, addon=name)
            outcome = Failed(message, error=type(error))
        if isinstance(outcome, Done):
            self._cache.release(self.connection, name)
        else:
            self._cache.hold(self.connection, name, not isinstance(outcome, Failed))
        emit(Ended(outcome))
        return outcome

    async def _reconcile(self, name: str, emit: Emit, previous: PlanAgain | None) -> Outcome:
        request, feedback = self.request, previous.feedback if previous else ApplyFeedback()
        max_age = 0 if previous and previous.conflict else request.discovery_max_age + request.age
        planning = Planning(self.connection, self._cache, self.renders, self._siblings, request, name, feedback, emit)
        decision = await planning.decide(max_age)
        plan, inventory, operation = decision.plan, decision.stored.inventory, request.operation
        if inventory is None and isinstance(operation, Status | Release):
            return _NO_INVENTORY
        self.connection.store.check_size(plan)
        first_install = inventory is None or inventory.state is State.DISABLED
        if not plan.blocked and (request.preview or (first_install and not plan.waits)):
            checked = await dry_run.checked(self.connection.client, decision, preview=request.preview)
            if not request.preview and any(step.reason is Reason.REJECTED for step in checked.steps):
                emit(Planned(checked, request.assignments[name].state))
                return Failed()
            decision = replace(decision, plan=checked)
        state = inventory.state if inventory and isinstance(operation, Status) else request.assignments[name].state
        shown_only = self._is_shown_only(decision)
        driver = drivers.describe(inventory) if inventory and isinstance(operation, Status) else ""
        diffs = _diffs(decision) if shown_only else None
        emit(Planned(decision.plan, state, diffs, driver, self.renders.secrets(name)))
        if plan.blocked:
            return Failed(plan.refusal, Phase.BLOCKED)
        if shown_only:
            emit(Recorded(plan.inventory))
            if inventory and plan.inventory == inventory and not any(step.writes for step in plan.steps):
                await self._keep_checkpoint(decision, _draft(decision), decision.stored)
            return Done()
        if plan.waits:
            return Wait(plan.waits, plan.awaited)
        return Done() if decision.confirmed else await self._execute(decision, emit)

    def _is_shown_only(self, decision: Decision) -> bool:
        operation = self.request.operation
        acts = any(step.writes or step.action is Action.ADOPT for step in decision.plan.steps)
        idle = isinstance(operation, Adopt) and not acts
        return self.request.preview or idle or isinstance(operation, Status)

    async def _execute(self, decision: Decision, emit: Emit) -> Outcome:
        name, draft = decision.inputs.addon.name, _draft(decision)
        assignment, rendered = self.request.assignments[name], decision.rendered
        given = ExecutionInput(
            decision.plan,
            decision.stored,
            decision.inputs.owner_labels,
            assignment.driver,
            assignment.controller,
            decision.inputs.addon.spec.health_checks,
            decision.inputs.observed.feedback,
            rendered,
            input_digests(assignment, rendered.given) if rendered else None,
            draft,
        )
        outcome, stored = await Execution(self.connection, given, emit).run()
        emit(Recorded(stored.inventory))
        if not isinstance(outcome, Done):
            return outcome
        match self.request.operation:
            case Release():
                if stored.inventory and snapshots_of(stored.inventory.history):
                    await self.connection.snapshots(name).delete_all_but(())
                await self.connection.store.delete(name, stored)
                emit(Recorded(None))
                return replace(outcome, phase=Phase.UNMANAGED)
            case Adopt():
                return replace(outcome, phase=Phase.READY)
        await self._keep_checkpoint(decision, draft, stored)
        return outcome

    async def _keep_checkpoint(self, decision: Decision, draft: Checkpoint | None, stored: Stored) -> None:
        inventory = stored.inventory
        if draft and decision.rendered and inventory and inventory.revision == decision.plan.revision:
            sealed, reads = unchanged.seal(draft, inventory), decision.rendered.render.reads
            await self._cache.checkpoints.keep(self.connection, inventory.addon, stored, sealed, reads)


def _draft(decision: Decision) -> Checkpoint | None:
    if (rendered := decision.rendered) is None:
        return None
    key, capabilities = (
        unchanged.input_key(decision.inputs, rendered.given.digest),
        rendered.render.rendered.capabilities,
    )
    return unchanged.draft(decision.inputs, rendered.desired, decision.plan, key, capabilities)


def _diffs(decision: Decision) -> dict[Ref, tuple[FieldChange, ...]]:
    inputs, rendered, diffs = decision.inputs, decision.rendered, {}
    updates = [step for step in decision.plan.steps if step.body and step.live]
    if rendered and updates:
        redactor, manager = rendered.redactor(inputs.inventory, decision.plan.inventory), inputs.owner_labels.manager
        for step in updates:
            old = inputs.entries.get(step.ref)
            # What a sibling has written may come from Secrets that this addon does not know.
            sensitive = old.sensitive if old else step.reason is Reason.HANDOVER
            diffs[step.ref] = compare.diff(step, manager, redactor, was_sensitive=sensitive)
    return diffs
