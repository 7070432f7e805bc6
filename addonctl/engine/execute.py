"""Carrying out a plan: intent first, then stage by stage, as far as it goes without waiting."""

import asyncio
import secrets
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import groupby

from addonctl.concurrency import Limiter, together
from addonctl.engine import refusals
from addonctl.engine.connection import ClusterConnection
from addonctl.engine.events import (
    Applied,
    AwaitingCrds,
    Done,
    Emit,
    Failed,
    Outcome,
    PlanAgain,
    Rejected,
    Wait,
    Warned,
    Written,
)
from addonctl.engine.rendering import RenderedAddon
from addonctl.engine.store import Stored
from addonctl.kube.errors import ApiError, Unreachable
from addonctl.model.addon import HealthCheck
from addonctl.model.apis import Resource
from addonctl.model.checkpoint import Checkpoint
from addonctl.model.errors import ClusterError
from addonctl.model.guard import guard
from addonctl.model.inventory import ControllerId, Entry, InputDigests, Inventory
from addonctl.model.objects import CRD, Obj, uid
from addonctl.model.results import Reason
from addonctl.model.revision import Ending, snapshots_of
from addonctl.model.state import State
from addonctl.model.wellknown import OwnerLabels
from addonctl.planner import health, history, record, unchanged
from addonctl.planner.apply.writes import with_token
from addonctl.planner.diff import fields
from addonctl.planner.objects import revisions, stored
from addonctl.planner.observed import ApplyFeedback
from addonctl.planner.owners import adoption
from addonctl.planner.plan import Plan, Stage, Step, listed

# CRDs are established within moments, which is not worth another pass.
_ESTABLISH_SECONDS = 5
# The server establishes them one by one, and takes longer over a crowd.
_CRDS_AT_ONCE = 2


@dataclass(frozen=True, slots=True)
class ExecutionInput:
    plan: Plan
    stored: Stored
    owner_labels: OwnerLabels
    driver: str
    controller: ControllerId | None
    health_checks: Sequence[HealthCheck]
    feedback: ApplyFeedback
    # Given for a plan that applies bodies.
    rendered: RenderedAddon | None
    input: InputDigests | None
    # Not sealed yet. It is stored with the inventory if the whole plan is carried out.
    checkpoint: Checkpoint | None


@guard
def with_intents(inventory: Inventory, intents: Sequence[Entry]) -> Inventory:
    """Promise 10: an object whose reply is lost can still be proved ours."""
    return inventory.with_entries(intents)


@guard
def stops_the_plan(rejections: int) -> bool:
    """Promise 8: later stages, and so prunes, follow a wholly successful apply only."""
    return rejections > 0


class Execution:
    def __init__(self, connection: ClusterConnection, given: ExecutionInput, emit: Emit) -> None:
        self._client, self._store, self._given, self._emit = connection.client, connection.store, given, emit
        self._plan, self._stored, self._feedback = given.plan, given.stored, given.feedback
        inventory = given.plan.inventory or Inventory(given.owner_labels.addon)
        self._inventory = replace(inventory, driver=given.driver, controller=given.controller, checkpoint=None)
        self._snapshots = connection.snapshots(given.owner_labels.addon)
        self._intents: list[Entry] = []
        self._written: list[Step] = []
        self._rejections = 0
        # Why the cluster must be read again, what the remaining writes wait for, and what has gone wrong.
        self._conflict = self._waits = self._failure = ""
        self._crds_written = self._unreachable = False

    async def run(self) -> tuple[Outcome, Stored]:
        """With the inventory as it is stored now."""
        try:
            await self._run()
        except ApiError as error:
            # From the inventory's own writes, or from discovery.
            if error.raced or error.status == 404:
                self._conflict = str(error)
            elif not self._learns_of_a_dead_webhook(error):
                self._failure = str(error)
        except ClusterError as error:
            self._failure = str(error)
        return self._outcome(), self._stored

    def _outcome(self) -> Outcome:
        if self._failure or self._rejections or any(step.failed for step in self._plan.steps):
            return Failed(self._failure)
        if self._conflict:
            return PlanAgain(self._conflict, feedback=self._feedback)
        if self._waits and self._written:
            return PlanAgain(self._waits, conflict=False, feedback=self._feedback)
        awaited = self._plan.awaited.union(step.awaited for step in self._plan.steps if step.awaited)
        return Wait(self._waits, awaited) if self._waits else Done()

    async def _run(self) -> None:
        steps = [step for step in self._plan.steps if step.writes or step.waits or step.failed]
        horizon = min((step.stage for step in steps if step.waits or step.failed), default=max(Stage))
        due = sorted((step for step in steps if step.stage <= horizon), key=lambda step: step.stage)
        # A dead webhook may refuse the inventory's write too, so its delete goes before that.
        recording = self._plan.inventory is not None and horizon is not Stage.UNBLOCK
        if recording and any(step.writes for step in due):
            due = [self._intend(step) if step.entry and (step.body or step.patch) else step for step in due]
            self._inventory = with_intents(self._inventory, self._intents)
            self._stored = await self._store.save(self._inventory, self._stored)
        stopped_at = await self._stages_and_snapshot(due) if recording else await self._stages(due)
        if self._plan.revision is not None and (stopped_at is None or stopped_at > Stage.POST_HOOKS):
            self._complete(self._plan.revision)
        if recording and not self._unreachable:
            await self._record()
            # The inventory's own write is all that a change of driver takes.
            for step in (step for step in self._plan.steps if step.reason is Reason.DRIVER):
                self._emit(Written(step))

    def _complete(self, revision: str) -> None:
        before, rendered = self._inventory, self._given.rendered
        if rendered and before.revision != revision:
            self._emit(Applied(rendered.notes(before)))
        number = revisions.number_for(before, revision)
        applied = replace(stored.settled(before), installed=True, revision=revision, input=self._given.input, hooks={})
        self._inventory = history.concluded(replace(applied, number=number if number > 1 else 0), Ending.APPLIED)

    async def _stages_and_snapshot(self, due: Sequence[Step]) -> Stage | None:
        """Packing a large chart takes a while, so it is done meanwhile."""
        rendered, entries, before = self._given.rendered, self._inventory.history, self._given.stored.inventory
        if not (rendered and entries and entries[-1].snapshot == rendered.snapshot.revision.snapshot):
            return await self._stages(due)
        if before and before.history == entries and entries[-1].was_applied_whole:
            return await self._stages(due)
        stopped_at, _ = await together([self._stages(due), self._snapshots.ensure(rendered.snapshot)])
        return stopped_at

    async def _stages(self, due: Sequence[Step]) -> Stage | None:
        """The stage at which it had to stop, if any."""
        for stage, group in groupby(due, key=lambda step: step.stage):
            if not await self._stage(list(group)):
                return Stage(stage)
        return None

    async def _record(self) -> None:
        inventory, checkpoint, before = self._inventory, self._given.checkpoint, self._given.stored.inventory
        if isinstance(self._outcome(), Failed):
            inventory = history.concluded(inventory, Ending.FAILED)
        if before and snapshots_of(before.history) - snapshots_of(inventory.history):
            await self._snapshots.delete_all_but(snapshots_of(inventory.history))
        if inventory.state is State.DISABLED and not (inventory.entries or inventory.generated):
            self._stored = await self._store.delete(inventory.addon, self._stored)
            return
        if checkpoint and not checkpoint.lookups and isinstance(self._outcome(), Done):
            inventory = replace(inventory, checkpoint=unchanged.seal(checkpoint, inventory).as_obj())
        self._stored = await self._store.save(inventory, self._stored)

    def _intend(self, step: Step) -> Step:
        assert step.entry
        before = self._given.stored.inventory
        intent = record.intent(step, before.entries.get(step.ref) if before else None, secrets.token_hex(8))
        self._intents.append(intent)
        if step.live is None and step.body:
            return replace(
                step, body=with_token(step.body, intent.token), entry=replace(step.entry, token=intent.token)
            )
        return step

    async def _stage(self, steps: Sequence[Step]) -> bool:
        """Whether the next stage may begin."""
        before, crds = len(self._written), Limiter(_CRDS_AT_ONCE)

        async def write(step: Step) -> None:
            async with crds.slot() if step.ref.group_kind == CRD else nullcontext():
                await self._step(step)

        await together(write(step) for step in steps if step.writes)
        applied = [step for step in self._written[before:] if step.body]
        self._inventory = self._inventory.with_entries(step.entry for step in applied if step.entry)
        self._waits = self._waits or listed({step.waits for step in steps if step.waits})
        failed = self._failure or stops_the_plan(self._rejections) or any(step.failed for step in steps)
        if failed or self._conflict or self._waits:
            return False
        if kinds := [Resource.of_crd(step.body) for step in applied if step.body and step.ref.group_kind == CRD]:
            self._crds_written = True
            await self._await_established(kinds)
        return not (self._conflict or self._waits)

    async def _await_established(self, crds: Sequence[Resource]) -> None:
        self._emit(AwaitingCrds())
        began = time.monotonic()
        while True:
            late = (waited := time.monotonic() - began) > _ESTABLISH_SECONDS
            # The one that was written last is likely to be the last to be served.
            if late or not crds[-1].versions or await self._client.announces(crds[-1]):
                apis = await self._client.discovery()
                if all(apis.serves(crd.group_kind, version) for crd in crds for version in crd.versions):
                    break
            if late:
                self._waits = "its CRDs to be established"
                return
            await asyncio.sleep(0.02 + waited / 50)
        if self._given.rendered and not self._given.rendered.render.rendered.holds_on(apis):
            self._conflict = "the source renders differently now that its CRDs exist"

    async def _step(self, step: Step) -> None:
        if self._unreachable:
            return
        live, manager, checks = step.live, self._given.owner_labels.manager, self._given.health_checks
        try:
            if step.patch and live:
                live = await self._client.patch(step.ref, live, step.patch)
            if step.body:
                live = await self._apply(step, step.body, live)
            if step.propagation and live:
                await self._client.delete(step.ref, live, step.propagation)
        except ApiError as error:
            await self._refused(step, error)
            return
        except ClusterError as error:
            self._unreachable = self._unreachable or isinstance(error, Unreachable)
            self._failure = str(error)
            return
        if step.body and live and step.entry:
            entry = replace(step.entry, uid=uid(live), fingerprint=fields.fingerprint(live, manager))
            state = health.of(step.ref, live, checks)
            step = replace(step, live=live, entry=entry, health=state.status, message=step.message or state.why)
        self._written.append(step)
        self._emit(Written(step))

    async def _apply(self, step: Step, body: Obj, live: Obj | None) -> Obj:
        client, said = self._client, list[str]()
        whole, manager = health.needs_body(step.ref, self._given.health_checks), self._given.owner_labels.manager

        async def apply(onto: Obj | None) -> Obj:
            if onto and (cleanup := adoption.without_our_patches(onto)):
                onto = await client.patch(step.ref, onto, cleanup)
            return await client.apply(body, onto, manager, metadata_only=not whole, warnings=said)

        try:
            applied = await apply(live)
        except ApiError as error:
            if not (live and (patch := refusals.resolving_patch(live, body, error))):
                raise
            applied = await apply(await client.patch(step.ref, live, patch))
        if said and self._given.rendered:
            for warning in refusals.warnings(step, said, self._given.rendered.redactor(self._inventory)):
                self._emit(Warned(warning))
        return applied

    async def _refused(self, step: Step, error: ApiError) -> None:
        rendered = self._given.rendered
        said = refusals.explain(step, error, rendered.redactor(self._inventory) if rendered else None)
        if error.raced or error.status == 404 or error.namespace_is_terminating:
            self._conflict = said
        elif step.ref.custom and self._crds_written and error.status in (422, 500) and error.dead_webhook is None:
            self._waits = "its CRDs' new schemas to take effect"
        elif step.body and rendered and refusals.is_by_own_webhook(step, error, rendered.desired):
            self._waits = f"its own webhook to answer for {step.ref}"
        elif self._learns_of_a_dead_webhook(error):
            pass
        elif step.live and rendered and await refusals.needs_recreating(self._client, step, error, rendered.desired):
            self._feedback = replace(self._feedback, immutable=self._feedback.immutable | {uid(step.live)})
            self._conflict = said
        else:
            self._rejections += 1
            self._emit(Rejected(step.ref, said + refusals.advice(step, error)))

    def _learns_of_a_dead_webhook(self, error: ApiError) -> bool:
        """The next plan deletes it first, if it is the addon's own and on its way out."""
        name = error.dead_webhook
        if not name or name in self._given.feedback.dead_webhooks:
            return False
        if not any(step.propagation for step in self._plan.steps):
            return False
        self._feedback = replace(self._feedback, dead_webhooks=self._feedback.dead_webhooks | {name})
        self._conflict = str(error)
        return True
