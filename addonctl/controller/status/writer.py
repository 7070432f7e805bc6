"""Writing statuses and Events to the management cluster."""

from collections import deque
from collections.abc import Callable, Collection
from contextlib import suppress

from addonctl.controller.status import events
from addonctl.kube.client import Client
from addonctl.model.errors import ClusterError
from addonctl.model.objects import Obj, Ref

# Beyond this many unwritten Events, the oldest are dropped.
_MOST_EVENTS = 10_000


class StatusWriter:
    def __init__(self, client: Client, enqueue_events: Callable[[], None]) -> None:
        self._client, self._enqueue_events = client, enqueue_events
        self._events = deque[Obj](maxlen=_MOST_EVENTS)

    async def write(self, live: Obj, status: Obj, contention: Collection[str] = ()) -> Obj | None:
        """Writes it if it differs, with the Events that the difference calls for. Returns the object if it did."""
        before = live["status"]
        if status == before:
            return None
        written = await self._client.patch(Ref.of(live), live, {"status": dict.fromkeys(before) | status}, "status")
        self.record(live, *events.of_status(before, status, contention))
        return written

    def record(self, about: Obj, *notices: events.Notice) -> None:
        if notices:
            self._events.extend(events.body(about, each) for each in notices)
            self._enqueue_events()

    async def write_events(self, _: str) -> None:
        """One at a time, so that in a burst they hold up neither passes nor statuses."""
        while self._events:
            with suppress(ClusterError):
                await self._client.create(self._events.popleft())
