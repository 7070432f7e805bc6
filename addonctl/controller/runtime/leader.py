"""Leader election on a Lease.

No clock is compared across machines. A candidate waits a whole lease duration, by its own clock, from the
last change that it saw. The leader stops writing a third of that earlier, counted from when it *sent* its
last successful renewal, so the two cannot overlap however late an answer comes.
"""

import asyncio
import logging
import math
import secrets
import socket
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NoReturn

from addonctl import crashes
from addonctl.controller.runtime.tasks import Tasks
from addonctl.kube.client import Client
from addonctl.kube.errors import ApiError
from addonctl.model.errors import ClusterError
from addonctl.model.guard import guard
from addonctl.model.objects import Obj, Ref, dig

log = logging.getLogger(__name__)

_RELEASE_SECONDS = 3


@guard
def writing_time(lease_duration: float) -> float:
    """How long after sending a renewal the leader may write. The rest is the margin before the next one starts."""
    return lease_duration * 2 / 3


class Leader:
    def __init__(self, client: Client, namespace: str, name: str, duration: float) -> None:
        self.ref = Ref("coordination.k8s.io", "Lease", namespace, name)
        # Whether the last attempt got an answer.
        self.in_touch = False
        self._client, self._duration = client, duration
        self._identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
        self._until = -math.inf
        self._seen: tuple[str, float] = ("", 0)

    def leading(self) -> bool:
        """Asked before each write, since a process that was suspended runs on before its timers do."""
        return time.monotonic() < self._until

    async def run(self, lead: Callable[[], Coroutine[Any, Any, Any]]) -> NoReturn:
        """Runs `lead` whenever this replica leads. When cancelled, it gives the Lease up after `lead` has ended."""
        try:
            while True:
                while not await self._try():
                    await asyncio.sleep(self._duration / 8)
                log.info("leading", extra={"lease": self.ref.name})
                async with Tasks() as tasks:
                    work = tasks.spawn(lead())
                    await asyncio.wait([work, tasks.spawn(self._renew())], return_when=asyncio.FIRST_COMPLETED)
                    if work.done():
                        work.result()
                    self._until = -math.inf
                log.warning("no longer leading", extra={"lease": self.ref.name})
        finally:
            await self._release()

    async def _renew(self) -> None:
        """Returns when the lead is lost."""
        while self.leading():
            await asyncio.sleep(min(self._duration / 6, self._until - time.monotonic()))
            if self.leading():
                await self._try()

    async def _try(self) -> bool:
        patience = min(self._duration / 3, self._until - time.monotonic()) if self.leading() else self._duration
        try:
            async with asyncio.timeout(patience):
                await self._acquire()
            self.in_touch = True
        except Exception as error:
            raced = isinstance(error, ApiError) and error.raced
            if not raced:
                log.log(
                    logging.WARNING if self.in_touch or not self._seen[0] else logging.DEBUG,
                    "cannot reach the Lease: %s",
                    "timed out" if isinstance(error, TimeoutError) else crashes.explain(error, lease=self.ref.name),
                )
            self.in_touch = raced
        return self.leading()

    async def _acquire(self) -> None:
        if not self._client.apis.resources:
            await self._client.discovery()
        live = await self._client.get(self.ref)
        spec, version = dig(live, "spec") or {}, dig(live, "metadata", "resourceVersion") or "absent"
        if self._seen[0] != version:
            # A Lease that was deleted may still have a leader, who must be given time to notice.
            self._seen = version, time.monotonic() if live or self._seen[0] else -math.inf
        holder = spec.get("holderIdentity") if live else None if self.leading() else "unknown"
        if holder and holder != self._identity:
            self._until = -math.inf
            if time.monotonic() - self._seen[1] < (spec.get("leaseDurationSeconds") or self._duration):
                return
        sent, now = time.monotonic(), datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        renewed: Obj = {
            "holderIdentity": self._identity,
            "leaseDurationSeconds": math.ceil(self._duration),
            "renewTime": now,
        }
        if holder != self._identity:
            renewed |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        if live:
            await self._client.patch(self.ref, live, {"spec": renewed})
        else:
            meta = {"name": self.ref.name, "namespace": self.ref.namespace}
            await self._client.create(
                {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": meta, "spec": renewed}
            )
        self._until = sent + writing_time(self._duration)

    async def _release(self) -> None:
        led, self._until = self.leading(), -math.inf
        with suppress(ClusterError, TimeoutError):
            async with asyncio.timeout(_RELEASE_SECONDS):
                live = await self._client.get(self.ref) if led else None
                if live and dig(live, "spec", "holderIdentity") == self._identity:
                    await self._client.patch(self.ref, live, {"spec": {"holderIdentity": ""}})
