"""Carrying out a plan: intent first, then stage by stage, as far as it goes without waiting."""

import asyncio
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from itertools import groupby

from addonctl.concurrency import together
from addonctl.engine.store import Stored
from addonctl.engine.target import Batch
from addonctl.kube.errors import ApiError, Unreachable
from addonctl.model.apis import Resource
from addonctl.model.errors import ClusterError
from addonctl.model.inventory import Entry, Inventory
from addonctl.model.objects import CRD, SECRET, Obj, Ref, dig, uid
from addonctl.model.state import State
from addonctl.planner import health, record
from addonctl.planner.apply.writes import with_token
from addonctl.planner.diff import fields
from addonctl.planner.plan import Plan, PlanInput, Stage, Step, listed

# CRDs are established within moments, which is not worth another round.
_ESTABLISH_SECONDS = 5
# The server establishes them one by one, and takes longer over a crowd.
_CRDS_AT_ONCE = 2


@dataclass(slots=True)
class Outcome:
    written: list[Step] = field(default_factory=list)
    rejected: dict[Ref, str] = field(default_factory=dict)
    # Why the cluster must be read again at once: something changed under us, or a refusal taught us.
    again: str = ""
    # What the remaining writes wait for.
    waits: str = ""
    failure: str = ""


class Execution:
    def __init__(self, batch: Batch, at: PlanInput, plan: Plan, stored: Stored, tell: Callable[[str], None]) -> None:
        self._batch, self._at, self._plan, self._stored, self._tell = batch, at, plan, stored, tell
        self._client, self._store = batch.target.client, batch.target.store
        self._inventory = replace(plan.inventory or Inventory(at.owner_labels.addon), driver=batch.driver)
        self._outcome = Outcome()
        self._crds_written = self._unreachable = False
        self._known_dead = frozenset(at.observed.feedback.dead_webhooks)
        self._intents: list[Entry] = []

    async def run(self) -> Outcome:
        outcome = self._outcome
        try:
            await self._run()
        except ApiError as error:
            # From the inventory's own writes, or from discovery.
            if error.raced or error.status == 404:
                outcome.again = str(error)
            elif not self._learns_of_a_dead_webhook(error):
                outcome.failure = str(error)
        except ClusterError as error:
            outcome.failure = str(error)
        return outcome

    async def _run(self) -> None:
        steps = [step for step in self._plan.steps if step.writes or step.waits or step.failed]
        horizon = min((step.stage for step in steps if step.waits or step.failed), default=max(Stage))
        due = sorted((step for step in steps if step.stage <= horizon), key=lambda step: step.stage)
        self._store.check_size(self._plan)
        # A dead webhook may refuse the inventory's write too, so its delete goes before that.
        if any(step.writes for step in due) and horizon is not Stage.UNBLOCK:
            due = [self._intend(step) if step.entry and (step.body or step.patch) else step for step in due]
            self._inventory = self._inventory.with_entries(self._intents)
            if self._plan.inventory:
                self._stored = await self._store.save(self._inventory, self._stored)

        stopped_at: Stage | None = None
        for stage, group in groupby(due, key=lambda step: step.stage):
            if not await self._stage(list(group)):
                stopped_at = stage
                break
        if self._plan.revision is not None and (stopped_at is None or stopped_at > Stage.POST_HOOKS):
            self._inventory = replace(self._inventory, installed=True, revision=self._plan.revision, hooks={})
        if self._plan.inventory is None or self._unreachable or horizon is Stage.UNBLOCK:
            return
        if self._inventory.state is State.DISABLED and not self._inventory.entries:
            await self._store.delete(self._at.owner_labels.addon, self._stored)
        else:
            await self._store.save(self._inventory, self._stored)

    def _intend(self, step: Step) -> Step:
        assert step.entry
        intent = record.intent(step, self._at.entries.get(step.ref), secrets.token_hex(8))
        self._intents.append(intent)
        if step.live is None and step.body:
            return replace(
                step, body=with_token(step.body, intent.token), entry=replace(step.entry, token=intent.token)
            )
        return step

    async def _stage(self, steps: Sequence[Step]) -> bool:
        """Whether the next stage may begin."""
        outcome = self._outcome
        before = len(outcome.written)
        slots = asyncio.Semaphore(_CRDS_AT_ONCE)

        async def write(step: Step) -> None:
            async with slots if step.ref.group_kind == CRD else nullcontext():
                await self._step(step)

        await together(write(step) for step in steps if step.writes)
        written = outcome.written[before:]
        self._inventory = self._inventory.with_entries(step.entry for step in written if step.entry and step.body)
        outcome.waits = outcome.waits or listed({step.waits for step in steps if step.waits})
        if outcome.again or outcome.rejected or outcome.failure or outcome.waits or any(step.failed for step in steps):
            return False
        if crds := [Resource.of_crd(step.body) for step in written if step.body and step.ref.group_kind == CRD]:
            self._crds_written = True
            await self._await_established(crds)
        return not (outcome.again or outcome.waits)

    async def _await_established(self, crds: Sequence[Resource]) -> None:
        self._tell("waiting for CRDs to be established")
        began = time.monotonic()
        while True:
            late = (waited := time.monotonic() - began) > _ESTABLISH_SECONDS
            # The one that was written last is likely to be the last to be served.
            if late or not crds[-1].versions or await self._client.announces(crds[-1]):
                await self._batch.target.discover(time.monotonic())
                apis = self._client.apis
                if all(apis.serves(crd.group_kind, version) for crd in crds for version in crd.versions):
                    break
            if late:
                self._outcome.waits = "its CRDs to be established"
                return
            await asyncio.sleep(0.02 + waited / 50)
        if not self._batch.products[self._at.owner_labels.addon].renders_alike_on(apis):
            self._outcome.again = "the source renders differently now that its CRDs exist"

    async def _step(self, step: Step) -> None:
        if self._unreachable:
            return
        live, manager, checks = step.live, self._at.owner_labels.manager, self._at.addon.spec.health_checks
        try:
            if step.patch and live:
                live = await self._client.patch(step.ref, live, step.patch)
            if step.body:
                whole = health.needs_body(step.ref, checks)
                live = await self._client.apply(step.body, live, manager, metadata_only=not whole)
            if step.propagation and live:
                await self._client.delete(step.ref, live, step.propagation)
        except ApiError as error:
            await self._refused(step, error)
            return
        except ClusterError as error:
            self._unreachable = isinstance(error, Unreachable)
            self._outcome.failure = str(error)
            return
        if step.body and live and step.entry:
            entry = replace(step.entry, uid=uid(live), fingerprint=fields.fingerprint(live, manager))
            state = health.of(step.ref, live, checks)
            step = replace(step, live=live, entry=entry, health=state.status, message=step.message or state.why)
        self._outcome.written.append(step)
        self._tell(f"{step.action.value} {step.ref}")

    async def _refused(self, step: Step, error: ApiError) -> None:
        outcome, said = self._outcome, self._said(step, error)
        if error.raced or error.status == 404 or "being terminated" in error.said:
            outcome.again = said
        elif step.ref.custom and self._crds_written and error.status in (422, 500) and error.dead_webhook is None:
            outcome.waits = "its CRDs' new schemas to take effect"
        elif step.body and error.dead_webhook is not None and self._is_own_webhook(step.ref, error.dead_webhook):
            outcome.waits = f"its own webhook to answer for {step.ref}"
        elif self._learns_of_a_dead_webhook(error):
            pass
        elif step.recreatable and error.status == 422 and step.live and await self._could_be_created(step):
            self._at.observed.feedback.immutable.add(uid(step.live))
            outcome.again = said
        else:
            immutable = error.status == 422 and step.live and ("immutable" in error.said or "Forbidden" in error.said)
            outcome.rejected[step.ref] = said + (
                " To replace the object, list it in recreate." if immutable and not step.recreatable else ""
            )

    def _said(self, step: Step, error: ApiError) -> str:
        """Promise 12: the server quotes what it refuses."""
        if step.body and step.ref.group_kind == SECRET and not error.lacks_permission and error.dead_webhook is None:
            at = f" for {listed(set(error.fields))}" if error.fields else ""
            return error.explain(f"the server refused it{at}; its text is withheld, since it may quote the Secret")
        product = self._batch.products.get(self._at.owner_labels.addon)
        # The server quotes a whole pod template when it refuses to change one.
        said = product.redactor.scrub(error.said) if product and not error.lacks_permission else error.said
        return error.explain(said if len(said) < 700 else f"{said[:400]} … {said[-200:]}")

    def _learns_of_a_dead_webhook(self, error: ApiError) -> bool:
        """The next plan deletes it first, if it is the addon's own and on its way out."""
        if not error.dead_webhook or not any(step.propagation for step in self._plan.steps):
            return False
        if error.dead_webhook in self._known_dead:
            return False
        self._at.observed.feedback.dead_webhooks.add(error.dead_webhook)
        self._outcome.again = str(error)
        return True

    def _is_own_webhook(self, ref: Ref, name: str) -> bool:
        wanted = self._batch.products[self._at.owner_labels.addon].desired.objects.values()
        if not name:
            return any(
                each.ref.group_kind == CRD and Resource.of_crd(each.body).group_kind == ref.group_kind
                for each in wanted
            )
        return any(dig(hook, "name") == name for each in wanted for hook in each.body.get("webhooks") or ())

    async def _could_be_created(self, step: Step) -> bool:
        """Whether only the old object is in the way. Deleting it would not mend an invalid one."""
        body: Obj = self._batch.products[self._at.owner_labels.addon].desired.objects[step.ref].body
        with suppress(Unreachable):
            try:
                await self._client.create(body, dry_run=True)
            except ApiError as error:
                return error.status == 409
        return False
