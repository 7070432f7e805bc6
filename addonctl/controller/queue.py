"""A keyed work queue: one worker for a key at a time, and any number of adds meanwhile count as one."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from addonctl.concurrency import slot
from addonctl.controller.tasks import Tasks
from addonctl.metrics.controller import ControllerMetrics

K = TypeVar("K", bound=Hashable)
Turn = Callable[[], AbstractAsyncContextManager[None]]

_PATIENCE = 0.25
_OVERDRAFT = 8


def backoff(failures: int, first: float, longest: float) -> float:
    return float(min(first * 2 ** min(failures, 20), longest) * random.uniform(0.7, 1))


class _Lane:
    """Workers exist to bound our CPU. Work that only waits for a slow peer gives its worker up, within a limit."""

    def __init__(self, workers: int) -> None:
        self._workers = asyncio.Semaphore(workers)
        self._most = asyncio.Semaphore(workers * _OVERDRAFT)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        used = time.process_time()

        def busy() -> bool:
            nonlocal used
            before, used = used, time.process_time()
            return used - before >= _PATIENCE / 4

        async with self._most, slot(self._workers, _PATIENCE, busy):
            used = time.process_time()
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
    ) -> None:
        self._name, self._work, self._tasks, self._metrics = name, work, tasks, metrics
        self._lanes = {urgent: _Lane(workers) for urgent in (False, True)}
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
        elif active.started or active.task.cancelling():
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

    def working(self) -> list["asyncio.Task[Any]"]:
        return [active.task for active in self._active.values()]

    def _stop_timer(self, key: K) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()

    def _ended(self, key: K) -> None:
        if (again := self._active.pop(key).again) is not None:
            self.add(key, urgent=again)

    async def _run(self, key: K) -> None:
        await self._work(key, partial(self._turn, self._active[key]))

    @asynccontextmanager
    async def _turn(self, active: _Active) -> AsyncIterator[None]:
        depth, began = self._metrics.depth.labels(self._name), time.monotonic()
        depth.inc()
        try:
            async with self._lanes[active.urgent].turn():
                active.started = True
                depth.dec()
                self._metrics.waited.labels(self._name).observe(time.monotonic() - began)
                with self._metrics.worked.labels(self._name).time():
                    yield
        finally:
            if not active.started:
                depth.dec()
