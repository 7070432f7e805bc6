"""The cluster that the controller talks to: following its objects, and writing to it with retries."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from typing import Any

from addonctl.controller import events
from addonctl.controller.queue import Queue, Turn, backoff
from addonctl.controller.tasks import Tasks
from addonctl.kube.client import Client
from addonctl.kube.errors import ApiError
from addonctl.kube.watch import Watch
from addonctl.metrics.controller import ControllerMetrics
from addonctl.model.errors import ClusterError
from addonctl.model.objects import GroupKind, Obj, Ref, dig

log = logging.getLogger(__name__)

_WRITERS = 8
# Beyond this many unwritten Events, the oldest are dropped.
_MOST_EVENTS = 10_000


class Home:
    def __init__(self, client: Client, tasks: Tasks, metrics: ControllerMetrics, window: float) -> None:
        self.client, self.tasks, self._window = client, tasks, window
        self._jobs: dict[Hashable, Callable[[], Awaitable[None]]] = {}
        self._failures: dict[Hashable, int] = {}
        self._events = deque[Obj](maxlen=_MOST_EVENTS)
        self._queue = Queue[Hashable]("records", self._work, _WRITERS, tasks, metrics)

    def watch(self, kind: GroupKind, changed: Callable[[Ref, Obj | None], None], **options: Any) -> Watch:
        return Watch(self.client, self.client.resource(kind), changed, window=self._window, **options)

    def later(self, key: Hashable, job: Callable[[], Awaitable[None]], delay: float = 0) -> None:
        """Run the newest job for this key, again and again until the cluster takes it."""
        self._jobs[key] = job
        self._queue.add(key, delay)

    async def flush(self) -> None:
        while working := self._queue.working():
            await asyncio.wait(working)

    def close(self) -> None:
        self._queue.close()

    async def _work(self, key: Hashable, turn: Turn) -> None:
        async with turn():
            if (job := self._jobs.pop(key, None)) is None:
                return
            try:
                await job()
                self._failures.pop(key, None)
            except ClusterError as error:
                failures = self._failures[key] = self._failures.get(key, -1) + 1
                raced = isinstance(error, ApiError) and (error.raced or error.status == 404)
                log.log(logging.DEBUG if raced or failures else logging.WARNING, "will try again: %s", error)
                self._jobs.setdefault(key, job)
                self._queue.retry(key, backoff(failures, 0.05, 10))

    async def write_status(self, live: Obj, status: Obj) -> Obj:
        """Writes it if it differs, with the Events that the difference calls for. Returns the object."""
        before = dig(live, "status") or {}
        if status == before:
            return live
        replacing = dict.fromkeys(before) | status
        written = await self.client.patch(Ref.of(live), live, {"status": replacing}, "status")
        self.tell(live, *events.of_status(before, status))
        return written

    def tell(self, about: Obj, *told: events.Told) -> None:
        """Events are written one at a time, so that in a burst they hold up neither passes nor statuses."""
        if told:
            self._events.extend(events.body(about, each) for each in told)
            self.later("events", self._write_events)

    async def _write_events(self) -> None:
        while self._events:
            with suppress(ClusterError):
                await self.client.create(self._events.popleft())
