"""The reconcile loop: keeps each addon on each cluster as it is ordered, for as long as it runs."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial

from addonctl.controller import schedule, visit
from addonctl.controller.drift import Drift
from addonctl.controller.member import Member, Memory, Order
from addonctl.controller.queue import Queue, Turn, backoff
from addonctl.controller.tasks import Tasks
from addonctl.engine.passes import Passed
from addonctl.engine.target import Target
from addonctl.engine.workshop import Workshop
from addonctl.kube.client import Client
from addonctl.kube.kubeconfig import Access
from addonctl.kube.watch import WINDOW_SECONDS
from addonctl.metrics.controller import ControllerMetrics
from addonctl.model.objects import SECRET, Ref
from addonctl.model.results import AddonResult, Phase, written
from addonctl.model.state import State
from addonctl.planner import health

log = logging.getLogger(__name__)

Key = tuple[str, str]
# Documents that change together arrive apart. An object that moves between two must not be pruned meanwhile.
_AFTER_AN_EDIT, _BEFORE_A_REMOVAL = 1.0, 0.25
_HEALTH_AT_REST, _HEALTH_WHILE_WAITING = 2.0, 0.1


@dataclass(frozen=True, slots=True)
class Options:
    owner: str
    inventory_namespace: str
    workers: int = 8
    resync: float = 600
    request_timeout: float = 30
    watch_window: float = WINDOW_SECONDS


@dataclass(frozen=True, slots=True)
class Hooks:
    result: Callable[[Member, Order, AddonResult], Awaitable[None]]
    # Called before a cluster's first pass, which sees what it orders.
    identified: Callable[[Member], None] = lambda _: None
    may_write: Callable[[], bool] = lambda: True


class Loop:
    def __init__(
        self,
        options: Options,
        hooks: Hooks,
        workshop: Workshop,
        home: Client | None,
        metrics: ControllerMetrics,
    ) -> None:
        self.members: dict[str, Member] = {}
        self.tasks = Tasks()
        self._options, self._hooks, self._workshop = options, hooks, workshop
        self._home, self._metrics = home, metrics
        self._queue = Queue[Key]("addons", self._work, options.workers, self.tasks, metrics)
        self._clients: set[Client] = set()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            async with self.tasks:
                try:
                    yield
                finally:
                    self._queue.close()
        finally:
            for member in self.members.values():
                for name in member.orders:
                    self._metrics.forget(member.name, name)
            for client in self._clients:
                await client.aclose()
            # A request that was cancelled on its way still says TLS's goodbye.
            await asyncio.sleep(0.1)

    async def drain(self) -> None:
        """Start no more passes, and let those that have started end."""
        if started := self._queue.close():
            await asyncio.wait(started)

    def assign(self, cluster: str, access: Access | None, orders: Mapping[str, Order], *, own: bool = False) -> None:
        """Without `access`, each order that is not unmanaged must carry its refusal."""
        member, known = self.members.get(cluster), cluster in self.members
        if member and (member.target.client.access if member.target else None) != access:
            self._disconnect(member)
            member.target = member.drift = member.identity = None
            for name in member.orders:
                self._queue.add((cluster, name))
        member = self.members.setdefault(cluster, Member(cluster, None, None, keeps_renders=own))
        if access and not member.target:
            options, host = self._options, access.host if own else "fleet"
            client = Client(
                access, options.request_timeout, partial(self._metrics.request, host), self._hooks.may_write
            )
            self._clients.add(client)
            member.target = Target(client, options.owner, options.inventory_namespace, self._workshop)
            member.drift = Drift(
                client, options.owner, self.tasks, partial(self._drifted, member), options.watch_window
            )
        for name in member.orders.keys() | orders.keys():
            self.order(cluster, name, orders.get(name), urgent=known)

    def order(self, cluster: str, name: str, order: Order | None, *, urgent: bool = False) -> None:
        member, key = self.members[cluster], (cluster, name)
        old = member.orders.get(name)
        if old == order:
            return
        member.put(name, order)
        toggled = old is not None and (order is None or (old.state, old.refusal) != (order.state, order.refusal))
        if toggled:
            # A pass can be stopped anywhere, and the one that is running now works to the wrong end.
            self._queue.abort(key)
        if order is None:
            self._metrics.forget(cluster, name)
            if member.drift:
                member.drift.track(name, {})
        elif old and order.state is not State.UNMANAGED and len(member.orders) > 1:
            pause = _BEFORE_A_REMOVAL if order.state is State.DISABLED else 0
            edited = not toggled and old.addon != order.addon
            self._queue.add(key, _AFTER_AN_EDIT if edited else pause, urgent=toggled)
        else:
            self._queue.add(key, urgent=urgent and (toggled or old is None))
        related = {*member.stalled, *(old.addon.spec.depends_on if old else ())}
        if toggled:
            related |= {other for other, each in member.orders.items() if name in each.addon.spec.depends_on}
        for other in related & member.orders.keys() - {name}:
            self._queue.add((cluster, other), _BEFORE_A_REMOVAL)

    def remove(self, cluster: str) -> None:
        """The cluster is unmanaged from now on. Its tasks, sockets and series go."""
        if member := self.members.pop(cluster, None):
            self._disconnect(member)
            for name in member.orders:
                self._metrics.forget(cluster, name)

    def refresh(self, name: str) -> None:
        """What the addon takes its values from has changed."""
        for member in (member for member in self.members.values() if name in member.orders):
            member.products.pop(name, None)
            member.memories[name].rendered_at = 0
            self._queue.add((member.name, name))

    def retry(self, cluster: str, name: str) -> None:
        self._queue.retry((cluster, name), backoff(0, 5, 5))

    def _disconnect(self, member: Member) -> None:
        passes = (self._queue.abort((member.name, name)) for name in member.orders)
        ending = [*filter(None, passes), *(member.drift.close() if member.drift else ())]

        async def close(client: Client) -> None:
            if ending:
                await asyncio.wait(ending)
            await client.aclose()
            self._clients.discard(client)

        if member.target:
            self.tasks.spawn(close(member.target.client))

    def _drifted(self, member: Member, name: str, ref: Ref, edited: bool) -> None:
        memory, key = member.memories[name], (member.name, name)
        if truce := memory.fights.truce(ref):
            self._queue.add(key, truce)
        elif edited or ref.group_kind == SECRET:
            self._queue.add(key, urgent=True)
        elif health.needs_body(ref, member.orders[name].addon.spec.health_checks):
            self._queue.add(key, _HEALTH_WHILE_WAITING if memory.phase is Phase.PROGRESSING else _HEALTH_AT_REST)

    async def _work(self, key: Key, turn: Turn) -> None:
        member, name = self.members[key[0]], key[1]
        needed = member.orders[name].needs_the_cluster
        # Outside the turn, so that a cluster that is dead or hangs holds no worker.
        trouble = await visit.reach(member, self._hooks.identified) if needed else ""
        async with turn():
            order, memory, drift, began = member.orders[name], member.memories[name], member.drift, time.monotonic()
            if drift:
                drift.hold(name)
            try:
                passed = await visit.run(member, name, trouble, self._home, self._options.resync)
            except asyncio.CancelledError:
                if drift and drift is member.drift and member.name in self.members:
                    drift.track(name, None)
                raise
            if drift:
                drift.track(name, passed.seen if order.needs_the_cluster else {})
        fights = memory.fights.note(passed.result)
        result = replace(passed.result, warnings=(*passed.result.warnings, *memory.fights.warnings()))
        self._metrics.passed(member.name, result, time.monotonic() - began, fights)
        if result.changed or result.phase is not memory.phase or fights:
            _log(member, result)
            for other in member.stalled - {name}:
                self._queue.add((member.name, other), _HEALTH_WHILE_WAITING)
        memory.phase = result.phase
        self._schedule(member, order, memory, passed)
        await self._hooks.result(member, order, result)

    def _schedule(self, member: Member, order: Order, memory: Memory, passed: Passed) -> None:
        name, active = passed.result.name, order.needs_the_cluster
        (member.stalled.add if active and schedule.stalled(passed) else member.stalled.discard)(name)
        if active:
            delay, failed = schedule.next_pass(memory, passed, self._options.resync, unreachable=member.unreachable)
            (self._queue.retry if failed else self._queue.add)((member.name, name), delay)


def _log(member: Member, result: AddonResult) -> None:
    bad = result.phase in (Phase.FAILED, Phase.BLOCKED)
    fields = {"cluster": member.name, "addon": result.name, "state": result.state, "phase": result.phase}
    told = {"written": written(result), "detail": result.message, "warnings": result.warnings}
    log.log(logging.WARNING if bad else logging.INFO, "pass", extra=fields | {k: v for k, v in told.items() if v})
