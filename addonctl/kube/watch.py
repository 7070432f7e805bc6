"""A watch that outlives cut connections, expired versions and servers that fall silent."""

import asyncio
import json
import logging
import random
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing

from addonctl.kube.client import Client, accept_metadata, url
from addonctl.kube.errors import ApiError, understood
from addonctl.model.apis import Resource
from addonctl.model.errors import ClusterError
from addonctl.model.objects import Obj, Ref

log = logging.getLogger(__name__)

# The server is asked to end each watch after about this long. One that runs on has fallen silent.
WINDOW_SECONDS = 60.0
_LONGEST_PAUSE = 10.0


class Watch:
    """Calls `changed(ref, object)` for each object and each change, with None for one that left.

    On a watch with a selector, losing the label looks like a deletion: only a read tells them apart.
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
        listed: Callable[[], None] = lambda: None,
        broken: Callable[[ClusterError], None] = lambda _: None,
    ) -> None:
        self.synced = asyncio.Event()
        self.error: ClusterError | None = None
        self.known: set[Ref] = set()
        self._client = client
        self.resource = resource
        self._changed = changed
        self._namespace = namespace
        self._selector = selector
        self._metadata_only = metadata_only
        self._version = version
        self._window = window
        self._listed = listed
        self._broken = broken

    async def run(self) -> None:
        """Runs until it is cancelled."""
        version, pause = "", 0.1
        while True:
            began = time.monotonic()
            try:
                with understood(f"watching {self.resource.plural}"):
                    version = version or await self._list()
                    version = await self._follow(version)
            except ClusterError as error:
                # After any break, list again: a server that came back may have been restored.
                version = ""
                if not (isinstance(error, ApiError) and error.status == 410):
                    log.log(logging.DEBUG if self.error else logging.WARNING, "watch interrupted: %s", error)
                    self.error = error
                    self._broken(error)
            if time.monotonic() - began > 1 and self.error is None:
                pause = 0.1
            else:
                await asyncio.sleep(pause * random.uniform(0.5, 1))
                pause = min(pause * 2, _LONGEST_PAUSE)

    async def _list(self) -> str:
        seen: set[Ref] = set()
        version = ""
        async for page in self._client.pages(
            self.resource,
            self._namespace,
            version=self._version,
            selector=self._selector,
            metadata_only=self._metadata_only,
        ):
            version = page["metadata"]["resourceVersion"]
            # The items of a list of built-in objects do not say what they are.
            kind = {"apiVersion": self.resource.api_version(self._version), "kind": self.resource.kind}
            seen.update(self._tell(kind | item, present=True) for item in page["items"])
        for ref in self.known - seen:
            self.known.discard(ref)
            self._changed(ref, None)
        self.error = None
        self.synced.set()
        self._listed()
        return version

    def _tell(self, obj: Obj, *, present: bool) -> Ref:
        ref = Ref.of(obj, self.resource.group_kind)
        (self.known.add if present else self.known.discard)(ref)
        self._changed(ref, obj if present else None)
        return ref

    async def _follow(self, version: str) -> str:
        seconds = max(1, round(self._window * random.uniform(0.75, 1)))
        subject = f"watching {self.resource.plural}"
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": version,
            "timeoutSeconds": str(seconds),
            "labelSelector": self._selector,
        }
        headers = accept_metadata() if self._metadata_only else None
        path, patience = (
            url(self.resource, self._namespace, version=self._version),
            seconds + min(5.0, self._window),
        )
        async with (
            self._client.http.open("GET", path, subject, query, headers, seconds=patience) as response,
            aclosing(_lines(response.content.iter_any())) as lines,
        ):
            async for line in lines:
                event = json.loads(line.decode(errors="replace"))
                if event["type"] == "ERROR":
                    raise ApiError(event["object"].get("code", 500), json.dumps(event["object"]).encode(), subject)
                version = event["object"]["metadata"]["resourceVersion"]
                if event["type"] != "BOOKMARK":
                    self._tell(event["object"], present=event["type"] != "DELETED")
        return version


async def _lines(chunks: AsyncIterator[bytes]) -> AsyncGenerator[bytes, None]:
    """aiohttp's own line reader stops at 4 MiB, and a legal ConfigMap can give 6."""
    rest = b""
    async for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        for line in filter(None, lines):
            yield line
