"""A keyed work queue: one worker for a key at a time, and any number of adds meanwhile count as one."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from addonctl.concurrency import Limiter, cpu_is_busy
from addonctl.controller.runtime.tasks import Tasks
from addonctl.metrics.controller import ControllerMetrics

K = TypeVar("K", bound=Hashable)
Turn = Callable[[], AbstractAsyncContextManager[None]]

_PATIENCE = 0.05
_WAITING_FOR_EACH_WORKER = 8


def backoff(failures: int, first: float, longest: float) -> float:
    return float(min(first * 2 ** min(failures, 20), longest) * random.uniform(0.7, 1))


class _Workers:
    """Workers bound our CPU. While that is idle, work that waits for a slow peer gives its worker up.

    How much work may wait so is bounded for each group, so that the groups which hang leave room for any other.
    """

    def __init__(self, count: int, busy: Callable[[], bool]) -> None:
        self._limiter = Limiter(count, patience=_PATIENCE, busy=lambda: cpu_is_busy() or busy())
        self._group_size = count * _WAITING_FOR_EACH_WORKER
        self._groups: WeakValueDictionary[Hashable, Limiter] = WeakValueDictionary()

    @asynccontextmanager
    async def turn(self, group: Hashable) -> AsyncIterator[None]:
        own = self._groups.get(group) or self._groups.setdefault(group, Limiter(self._group_size))
        async with own.slot(), self._limiter.slot():
            yield


@dataclass(slots=True)
class _Active:
    task: "asyncio.Task[Any]"
    urgent: bool
    started: bool = False
    # Added again since it started, and whether urgently.
    again: bool | None = None


class Queue(Generic[K]):
    """`work(key, turn)` enters `turn()` for its bounded part. Urgent keys have workers of their own."""

    def __init__(
        self,
        name: str,
        work: Callable[[K, Turn], Awaitable[None]],
        workers: int,
        tasks: Tasks,
        metrics: ControllerMetrics,
        *,
        group: Callable[[K], Hashable] = lambda _: None,
        busy: Callable[[], bool] = lambda: False,
    ) -> None:
        """`group` gives the peer that a key's work talks to. `busy` tells of CPU that other processes use for us."""
        self._group = group
        self._name, self._work, self._tasks, self._metrics = name, work, tasks, metrics
        self._workers = {urgent: _Workers(workers, busy) for urgent in (False, True)}
        self._active: dict[K, _Active] = {}
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._open = True
        metrics.retries.labels(name)

    def add(self, key: K, delay: float = 0, *, urgent: bool = False) -> None:
        """Of several delays, the shortest counts."""
        if not self._open:
            return
        if delay > 0:
            loop, timer = asyncio.get_running_loop(), self._timers.get(key)
            if timer is None or timer.when() > loop.time() + delay:
                self._stop_timer(key)
                self._timers[key] = loop.call_later(delay, partial(self.add, key, urgent=urgent))
            return
        self._stop_timer(key)
        self._metrics.adds.labels(self._name).inc()
        active = self._active.get(key)
        if active is None:
            active = self._active[key] = _Active(self._tasks.spawn(self._run(key)), urgent)
            active.task.add_done_callback(lambda _: self._ended(key))
        elif active.started or active.task.cancelling() or active.task.done():
            active.again = urgent or bool(active.again)
        elif urgent and not active.urgent:
            active.again = True
            active.task.cancel()

    def retry(self, key: K, delay: float) -> None:
        self._metrics.retries.labels(self._name).inc()
        self.add(key, delay)

    def abort(self, key: K) -> "asyncio.Task[Any] | None":
        """Forget the key, and stop its work wherever that is."""
        self._stop_timer(key)
        if active := self._active.get(key):
            active.again = None
            active.task.cancel()
        return active.task if active else None

    def close(self) -> list["asyncio.Task[Any]"]:
        """Take no more keys. Returns the work that has started."""
        self._open = False
        for key in [*self._timers, *(key for key, active in self._active.items() if not active.started)]:
            self._stop_timer(key)
            if key in self._active and not self._active[key].started:
                self._active[key].task.cancel()
        return [active.task for active in self._active.values()]

    async def flush(self) -> None:
        """Work on every key now, however long it was to wait, and return once none is being worked on."""
        for key in list(self._timers):
            self.add(key)
        while self._active:
            await asyncio.wait([active.task for active in self._active.values()])

    def _stop_timer(self, key: K) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()

    def _ended(self, key: K) -> None:
        if (again := self._active.pop(key).again) is not None:
            self.add(key, urgent=again)

    async def _run(self, key: K) -> None:
        await self._work(key, partial(self._turn, key, self._active[key]))

    @asynccontextmanager
    async def _turn(self, key: K, active: _Active) -> AsyncIterator[None]:
        depth, began = self._metrics.depth.labels(self._name), time.monotonic()
        depth.inc()
        try:
            async with self._workers[active.urgent].turn(self._group(key)):
                active.started = True
                depth.dec()
                self._metrics.waited.labels(self._name).observe(time.monotonic() - began)
                with self._metrics.worked.labels(self._name).time():
                    yield
        finally:
            if not active.started:
                depth.dec()
