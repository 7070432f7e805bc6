"""A watch that outlives cut connections, expired versions and servers that fall silent."""

import asyncio
import logging
import random
import socket
import time
from collections.abc import Callable
from contextlib import aclosing
from typing import TYPE_CHECKING

from addonctl import crashes
from addonctl.kube import answers
from addonctl.kube.client import Client, accept_metadata, url
from addonctl.kube.errors import AnswerTooLarge, ApiError, understood
from addonctl.model import limits
from addonctl.model.apis import Resource
from addonctl.model.objects import Obj, Ref
from addonctl.model.text import printable
from addonctl.model.yamlio import to_json

if TYPE_CHECKING:
    import aiohttp

log = logging.getLogger(__name__)

# The server is asked to end each watch within this time. One that runs on has fallen silent.
WINDOW_SECONDS = 60.0
_LONGEST_PAUSE = 10.0
# As in client-go, a peer that has gone without a word is noticed within about a minute, however long the window is.
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}


def _probe_the_peer(response: "aiohttp.ClientResponse") -> None:
    transport = response.connection and response.connection.transport
    if transport and (connection := transport.get_extra_info("socket")):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name in _KEEPALIVE.keys() & vars(socket).keys():
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), _KEEPALIVE[name])


class Watch:
    """Calls `changed(ref, object)` for each object and each change, with None for one that left.

    On a watch with a selector, losing the label looks like a deletion: only a read tells them apart.
    An object past the limit on nesting arrives truncated. The callbacks may only fill a cache and enqueue keys.
    """

    def __init__(
        self,
        client: Client,
        resource: Resource,
        changed: Callable[[Ref, Obj | None], None],
        *,
        namespace: str = "",
        selector: str = "",
        metadata_only: bool = False,
        version: str | None = None,
        window: float = WINDOW_SECONDS,
        status_changed: Callable[[], None] = lambda: None,
    ) -> None:
        """`status_changed` is called after each list and each break."""
        self.synced = False
        # Why it is broken, while it is.
        self.error = ""
        # The limit that it last ran into, until it has run a whole window without.
        self.past_limit = ""
        self._subject = f"watching {resource.plural}"
        self.known: set[Ref] = set()
        self._client = client
        self.resource = resource
        self._changed = changed
        self._namespace = namespace
        self._selector = selector
        self._metadata_only = metadata_only
        self._version = version
        self._window = window
        self._status_changed = status_changed

    async def run(self) -> None:
        """Runs until it is cancelled."""
        version, pause = "", 0.1
        while True:
            began = time.monotonic()
            try:
                version = await self._follow(version or await self._list())
                if self.past_limit:
                    self.past_limit = ""
                    self._status_changed()
            except Exception as error:
                # After any break, list again: a server that came back may have been restored.
                version = ""
                if not (isinstance(error, ApiError) and error.status == 410):
                    self._interrupted(error)
            if time.monotonic() - began > 1 and not self.error:
                pause = 0.1
            else:
                await asyncio.sleep(pause * random.uniform(0.5, 1))
                pause = min(pause * 2, _LONGEST_PAUSE)

    def _interrupted(self, error: Exception) -> None:
        message = crashes.explain(error, watch=self.resource.plural)
        log.log(logging.DEBUG if self.error else logging.WARNING, "A watch is interrupted: %s", printable(message))
        self.error = message
        if isinstance(error, AnswerTooLarge):
            self.past_limit = message
        self._status_changed()

    async def _list(self) -> str:
        seen: set[Ref] = set()
        version = ""
        async for page in self._client.pages(
            self.resource,
            self._namespace,
            version=self._version,
            selector=self._selector,
            metadata_only=self._metadata_only,
            truncate=True,
        ):
            # The items of a list of built-in objects do not say what they are.
            kind = {"apiVersion": self.resource.api_version(self._version), "kind": self.resource.kind}
            with understood(self._subject):
                at, items = page["metadata"]["resourceVersion"], [kind | item for item in page["items"]]
            if at != version:
                # The list has started again, and what its earlier pages had may be gone.
                version, seen = at, set()
            seen.update(self._tell(item, present=True) for item in items)
        for ref in self.known - seen:
            self.known.discard(ref)
            self._changed(ref, None)
        self.error = ""
        self.synced = True
        self._status_changed()
        return version

    def _tell(self, obj: Obj, *, present: bool) -> Ref:
        with understood(self._subject):
            ref = Ref.of(obj, self.resource.group_kind)
            if not (obj["metadata"]["uid"] and obj["metadata"]["resourceVersion"]):
                raise ValueError
            (self.known.add if present else self.known.discard)(ref)
        if len(self.known) > limits.WATCHED_OBJECTS:
            self.known.discard(ref)
            raise AnswerTooLarge(f"{self._subject}: there are more than the limit of {limits.WATCHED_OBJECTS:,}.")
        self._changed(ref, obj if present else None)
        return ref

    async def _follow(self, version: str) -> str:
        # A limit is reported until a window ends well, which must not take long.
        window = min(self._window, WINDOW_SECONDS) if self.past_limit else self._window
        seconds = max(1, round(window * random.uniform(0.6, 1)))
        subject = self._subject
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": version,
            "timeoutSeconds": str(seconds),
            "labelSelector": self._selector,
        }
        headers = accept_metadata() if self._metadata_only else None
        # With time to spare for a process that is behind with its reading: a new connection would add to its work.
        path, patience = url(self.resource, self._namespace, version=self._version), seconds + 1 + window / 10
        async with (
            self._client.http.open("GET", path, subject, query, headers, seconds=patience) as response,
            aclosing(answers.lines(response.content.iter_any(), subject)) as lines,
        ):
            _probe_the_peer(response)
            async for line in lines:
                with understood(subject):
                    event = answers.decode(line, subject, truncate=True)
                    kind, obj = event["type"], event["object"]
                    if kind == "ERROR":
                        raise ApiError(int(obj.get("code", 500)), to_json(obj), subject)
                    version = obj["metadata"]["resourceVersion"]
                if kind != "BOOKMARK":
                    self._tell(obj, present=kind != "DELETED")
        return version
