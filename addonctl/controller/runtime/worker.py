"""A work queue with a reconcile function, for work that only has to be tried until it succeeds."""

import logging
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

from addonctl import crashes
from addonctl.controller.runtime.queue import Queue, Turn, backoff
from addonctl.controller.runtime.tasks import Tasks
from addonctl.kube.errors import ApiError
from addonctl.metrics.controller import ControllerMetrics
from addonctl.model.text import printable

log = logging.getLogger(__name__)

K = TypeVar("K", bound=Hashable)
_WORKERS = 8


@dataclass(frozen=True, slots=True)
class Runtime:
    """What the parts of one controller share."""

    tasks: Tasks
    metrics: ControllerMetrics


class Worker(Generic[K]):
    """A reconcile that raises is tried again, later each time. Keys wait until `start` gives the function."""

    def __init__(self, name: str, runtime: Runtime, *, delay: float = 0, longest_pause: float = 10) -> None:
        """With `delay`, the adds that follow one another within it count as one."""
        self.queue = Queue[K](name, self._work, _WORKERS, runtime.tasks, runtime.metrics)
        self._delay, self._longest_pause = delay, longest_pause
        self._reconcile: Callable[[K], Awaitable[None]] | None = None
        self._early: dict[K, None] = {}
        self._failures: dict[K, int] = {}

    def start(self, reconcile: Callable[[K], Awaitable[None]]) -> None:
        self._reconcile = reconcile
        self.add(*self._early)
        self._early.clear()

    def add(self, *keys: K, delay: float = 0) -> None:
        for key in keys:
            if self._reconcile:
                self.queue.add(key, max(delay, self._delay))
            else:
                self._early[key] = None

    async def _work(self, key: K, turn: Turn) -> None:
        assert self._reconcile
        try:
            async with turn():
                await self._reconcile(key)
            self._failures.pop(key, None)
        except Exception as error:
            failures = self._failures[key] = self._failures.get(key, -1) + 1
            raced = isinstance(error, ApiError) and (error.raced or error.status == 404)
            level = logging.DEBUG if raced or failures else logging.WARNING
            log.log(level, "The controller will try again: %s", printable(crashes.explain(error, key=key)))
            self.queue.retry(key, backoff(failures, 0.05, self._longest_pause))
