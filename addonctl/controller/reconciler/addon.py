"""For each addon on each cluster: keeping it as it is assigned."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from addonctl import crashes
from addonctl.controller.informers.drift import DRIFT_WINDOW_SECONDS, DriftInformer, WatchBudget
from addonctl.controller.reconciler import passes
from addonctl.controller.reconciler.delay import RemovalDelay
from addonctl.controller.reconciler.requeue import RequeueState, is_offered, is_stalled
from addonctl.controller.reconciler.state import ClusterState
from addonctl.controller.runtime.queue import Queue, Turn, backoff
from addonctl.controller.runtime.worker import Runtime
from addonctl.engine.connection import ClusterConnection, Installation
from addonctl.engine.events import Failed, Outcome
from addonctl.engine.render_cache import RenderCache
from addonctl.fleet.rollback import held_back_warning
from addonctl.kube.client import CONNECTIONS, Client
from addonctl.kube.kubeconfig import Access
from addonctl.kube.watch import WINDOW_SECONDS
from addonctl.model.assignment import Assignment
from addonctl.model.inventory import OWN_DRIVER
from addonctl.model.objects import SECRET, Obj, Ref
from addonctl.model.results import AddonResult, Phase, ref_of, written
from addonctl.model.state import State
from addonctl.model.text import printable
from addonctl.planner import health
from addonctl.sources.fetch.fetcher import GIT_SECONDS

log = logging.getLogger(__name__)

# A cluster and an addon.
Key = tuple[str, str]
REMOVAL_DELAY = 5.0
# Documents that change together arrive apart, and one pass after the last of them is enough.
_AFTER_AN_EDIT, _AFTER_A_SIBLING = 0.25, 0.25
_HEALTH_AT_REST, _HEALTH_WHILE_WAITING = 2.0, 0.1


@dataclass(frozen=True, slots=True)
class Options:
    installation: Installation
    workers: int = 8
    resync: float = 600
    request_timeout: float = 30
    watch_window: float = WINDOW_SECONDS
    drift_window: float = DRIFT_WINDOW_SECONDS
    may_write: Callable[[], bool] = lambda: True
    removal_delay: float = REMOVAL_DELAY


@dataclass(frozen=True, slots=True)
class PassResult:
    cluster: str
    assignment: Assignment
    result: AddonResult
    # Those of its warnings that tell of another writer.
    contention: tuple[str, ...] = ()
    # None if the pass did not read the inventory.
    installed: bool | None = None


class AddonReconciler:
    def __init__(
        self,
        options: Options,
        runtime: Runtime,
        cache: RenderCache,
        management: Client | None,
        publish: Callable[[PassResult], Awaitable[None]],
        identified: Callable[[str], None],
    ) -> None:
        """`identified` enqueues a cluster whose UID has been read. Its passes wait until it is assigned again."""
        self.clusters: dict[str, ClusterState] = {}
        self._options, self._tasks, self._metrics, self._cache = options, runtime.tasks, runtime.metrics, cache
        self._management, self._publish, self._identified = management, publish, identified
        self.queue = Queue[Key](
            "addons",
            self._work,
            options.workers,
            runtime.tasks,
            runtime.metrics,
            group=lambda key: key[0],
            busy=lambda: cache.busy,
        )
        self._clients: set[Client] = set()
        self._budget = WatchBudget()

    async def aclose(self) -> None:
        """After its tasks have ended."""
        for state in self.clusters.values():
            for name in state.assignments:
                self._metrics.forget(state.name, name)
        for client in self._clients:
            await client.aclose()
        # A request that was cancelled on its way still says TLS's goodbye.
        await asyncio.sleep(0.1)

    def assign(self, cluster: str, access: Access | None, assignments: Mapping[str, Assignment]) -> None:
        """Without `access`, each assignment that is not unmanaged carries its refusal."""
        known = self.clusters.get(cluster)
        state = known if known and known.access == access else self._connect(cluster, access, known)
        before, state.assignments = state.assignments, assignments
        for name in before.keys() | assignments.keys():
            if before.get(name) != assignments.get(name):
                self._reassigned(state, name, before.get(name), urgent=known is not None)
        if state.uid is not None and not state.identified:
            state.identified = True
            for name in (name for name, each in assignments.items() if each.needs_the_cluster):
                self.queue.add((cluster, name))

    def remove(self, cluster: str) -> None:
        """The cluster is unmanaged from now on. Its tasks, sockets and series go."""
        if state := self.clusters.pop(cluster, None):
            self._disconnect(state)
            for name in state.assignments:
                self._metrics.forget(cluster, name)

    def enqueue_everywhere(self, name: str) -> None:
        for state in (state for state in self.clusters.values() if name in state.assignments):
            self.queue.add((state.name, name))

    def _connect(self, cluster: str, access: Access | None, old: ClusterState | None) -> ClusterState:
        state, options = ClusterState(cluster), self._options
        self.clusters[cluster] = state
        if old:
            self._disconnect(old)
            state.assignments, state.requeues = old.assignments, old.requeues
            for name in old.assignments:
                self.queue.add((cluster, name))
        if access:
            # A fleet's clusters are worked on side by side, so one connection to each is enough.
            is_own = self._management and access is self._management.access
            host, connections = (access.host, CONNECTIONS) if is_own else ("fleet", 1)
            count = partial(self._metrics.request, host)
            client = Client(access, options.request_timeout, count, options.may_write, connections)
            self._clients.add(client)
            state.connection = ClusterConnection(client, options.installation, self._management)
            drifted = partial(self._drifted, state)
            state.drift = DriftInformer(
                client, options.installation, self._tasks, drifted, options.drift_window, self._budget
            )
        return state

    def _disconnect(self, state: ClusterState) -> None:
        running = (self.queue.abort((state.name, name)) for name in state.assignments)
        ending = [*filter(None, running), *(state.drift.close() if state.drift else ())]

        async def close(client: Client) -> None:
            if ending:
                await asyncio.wait(ending)
            await client.aclose()
            self._clients.discard(client)

        if state.connection:
            self._tasks.spawn(close(state.connection.client))

    def _reassigned(self, state: ClusterState, name: str, old: Assignment | None, *, urgent: bool) -> None:
        new, key = state.assignments.get(name), (state.name, name)
        toggled = old is not None and (new is None or (old.state, old.refusal) != (new.state, new.refusal))
        if toggled:
            # A pass can be stopped anywhere, and the one that is running now works to the wrong end.
            self.queue.abort(key)
        state.stalled.discard(name)
        if new is None:
            self._forget(state, name)
        else:
            # Neither an approval nor a request for a pass starts the removal delay again.
            same_order = old is not None and replace(old, unapproved=new.unapproved, reconcile=new.reconcile) == new
            delay = state.requeues[name].delay if same_order else RemovalDelay(self._options.removal_delay)
            state.requeues[name] = RequeueState(delay)
            if old and new.state is not State.UNMANAGED and len(state.assignments) > 1:
                self.queue.add(key, _AFTER_AN_EDIT if old.addon != new.addon and not toggled else 0, urgent=toggled)
            else:
                self.queue.add(key, urgent=urgent and (toggled or old is None) and new.driver != OWN_DRIVER)
        related = {*state.stalled, *(old.depends_on if old else ())}
        if toggled:
            related |= {other for other, each in state.assignments.items() if name in each.depends_on}
        for other in (other for other in related if other != name and other in state.assignments):
            self.queue.add((state.name, other), _AFTER_A_SIBLING)

    def _forget(self, state: ClusterState, name: str) -> None:
        del state.requeues[name]
        state.releases.pop(name, None)
        self._metrics.forget(state.name, name)
        if state.connection and state.drift:
            state.drift.track(name, {})
            self._cache.release(state.connection, name)
            self._cache.checkpoints.forget(state.connection, name)

    def _drifted(self, state: ClusterState, name: str, ref: Ref, edited: bool) -> None:
        if name not in state.assignments:
            return
        requeue, key = state.requeues[name], (state.name, name)
        if pause := requeue.contention.pause(ref):
            self.queue.add(key, pause)
        elif edited or ref.group_kind == SECRET:
            self.queue.add(key, urgent=True)
        elif health.needs_body(ref, state.assignments[name].addon.spec.health_checks):
            waiting = requeue.phase is Phase.PROGRESSING or requeue.failed_hook
            self.queue.add(key, _HEALTH_WHILE_WAITING if waiting else _HEALTH_AT_REST)

    async def _work(self, key: Key, turn: Turn) -> None:
        if (state := self.clusters.get(key[0])) is None or key[1] not in state.assignments:
            return
        try:
            await self._reconcile(state, key[1], turn)
        except Exception as error:
            crashes.explain(error, cluster=key[0], addon=key[1])
            self.queue.retry(key, backoff(0, 30, 30))

    async def _reconcile(self, state: ClusterState, name: str, turn: Turn) -> None:
        failure, was_away = None, state.unreachable
        if state.assignments[name].needs_the_cluster:
            # Outside the turn, so that a cluster that is dead holds no worker.
            failure = await passes.reach(state)
            if not (failure or state.identified):
                self._identified(state.name)
                return
        async with turn():
            assignment, requeue, began = state.assignments[name], state.requeues[name], time.monotonic()
            changes = state.changes
            outcome, result, installed = await passes.run(state, name, self._cache, failure)
        contended = requeue.contention.note(result)
        self._schedule(state, assignment, requeue, outcome, result)
        warnings, result = requeue.contention.warnings(), requeue.as_shown(outcome, result)
        result = replace(result, warnings=(*result.warnings, *_held_back(assignment), *warnings))
        result = state.with_release(result, read=installed is not None)
        self._metrics.passed(state.name, result, time.monotonic() - began, contended)
        if name in state.stalled and state.changes != changes:
            self.queue.add((state.name, name), _HEALTH_WHILE_WAITING)
        if result.changed or result.phase is not requeue.phase or contended:
            _log(state.name, result)
            state.changes += 1
            for other in state.stalled - {name}:
                self.queue.add((state.name, other), _HEALTH_WHILE_WAITING)
        if was_away and assignment.needs_the_cluster and not isinstance(outcome, Failed):
            # The others would go on showing the outage until their own back-off ends.
            for other in state.assignments.keys() - {name}:
                self.queue.add((state.name, other))
        requeue.phase = result.phase
        self._wake_takers(state, requeue, result)
        await self._publish(PassResult(state.name, assignment, result, warnings, installed))
        if assignment.refusal and assignment.refusal.phase is Phase.BLOCKED and state.uid is None:
            await self._check_identity(state, name)

    def _wake_takers(self, state: ClusterState, requeue: RequeueState, result: AddonResult) -> None:
        """No event tells a sibling of an object that has moved between two local sources, or is free at last."""
        offered = frozenset(ref_of(each) for each in result.resources if is_offered(each))
        if offered - requeue.offered:
            for other, each in state.assignments.items():
                if other != result.name and each.state is State.ENABLED:
                    self.queue.add((state.name, other), _AFTER_A_SIBLING)
        requeue.offered = offered

    def _schedule(
        self, state: ClusterState, assignment: Assignment, requeue: RequeueState, outcome: Outcome, result: AddonResult
    ) -> None:
        active, name = assignment.needs_the_cluster, result.name
        (state.stalled.add if active and is_stalled(outcome, result) else state.stalled.discard)(name)
        if active:
            resync = state.until_resync(self._options.resync)
            delay, failed = requeue.next_pass(outcome, result, resync, unreachable=state.unreachable)
            source = assignment.addon.spec.source
            if source and source.git and not assignment.pin:
                delay = min(delay, GIT_SECONDS, self._options.resync)
            (self.queue.retry if failed else self.queue.add)((state.name, name), delay)

    async def _check_identity(self, state: ClusterState, name: str) -> None:
        """The UID that makes it another's rival is from an old report, and its kubeconfig may lead elsewhere now."""
        if await passes.reach(state):
            self.queue.retry((state.name, name), backoff(0, 30, 30))
        self._identified(state.name)


def _held_back(assignment: Assignment) -> list[str]:
    """A Fleet says this once, in its own status."""
    held = assignment.rollback and assignment.driver == OWN_DRIVER
    return [held_back_warning(assignment.revision)] * held


def _log(cluster: str, result: AddonResult) -> None:
    bad = result.phase in (Phase.FAILED, Phase.BLOCKED)
    fields = {"cluster": cluster, "addon": result.name, "state": result.state, "phase": result.phase}
    told: Obj = {"version": result.version, "revision": result.revision, "written": written(result)}
    told |= {"detail": result.message, "warnings": result.warnings}
    wrote = f" ({told['written']})" * bool(told["written"])
    said = " ".join(filter(None, (result.message, *(f"Warning: {each}" for each in result.warnings))))
    sentence = f"The addon {result.name} is {result.phase} on {cluster}{wrote}" + (f": {said}" if said else ".")
    extra = {"event": "pass"} | fields | {key: value for key, value in told.items() if value}
    log.log(logging.WARNING if bad else logging.INFO, "%s", printable(sentence), extra=extra)
