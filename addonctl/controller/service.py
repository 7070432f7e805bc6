"""`addonctl run`: the manager, with leader election and an orderly end."""

import asyncio
import itertools
import logging
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial
from typing import NoReturn

from addonctl.controller.manager import Manager, Setup
from addonctl.controller.runtime.leader import Leader
from addonctl.controller.runtime.queue import backoff
from addonctl.controller.runtime.tasks import Tasks
from addonctl.engine.store import make_namespace
from addonctl.kube.client import Client
from addonctl.kube.kubeconfig import Access
from addonctl.model.errors import ClusterError
from addonctl.model.schemas import ADDON, FLEET, REPORT

log = logging.getLogger(__name__)

# Within a pod's usual 30 seconds of grace.
_DRAIN_SECONDS = 15


class Service:
    def __init__(self, access: Access, setup: Setup, lease_duration: float | None) -> None:
        self._access, self._setup, self._lease_duration = access, setup, lease_duration
        self._manager: Manager | None = None
        self._leader: Leader | None = None
        self._trouble = "it is starting"

    def unready(self) -> str:
        """A replica that stands by is ready, or a rolling update could never replace the leader."""
        if self._manager:
            return self._manager.unready()
        return self._trouble or ("" if self._leader and self._leader.in_touch else "it cannot reach its Lease")

    async def run(self) -> NoReturn:
        """When cancelled, it lets running passes end, writes their statuses, and then gives up its Lease."""
        options = self._setup.options
        # The Lease has a connection of its own, so that a busy controller still renews it.
        async with aclosing(self._client(lambda: True)) as client, Tasks() as tasks:
            await self._await_crds(client)
            if self._lease_duration:
                name = f"addonctl-{options.installation.owner}-{self._setup.shard.index}"
                self._leader = Leader(client, options.installation.inventory_namespace, name, self._lease_duration)
                self._setup = replace(self._setup, options=replace(options, may_write=self._leader.leading))
            gauge = self._setup.metrics.leader.labels(self._leader.ref.name if self._leader else "")
            gauge.set_function(lambda: self._manager is not None and self._setup.options.may_write())
            tasks.spawn(self._leader.run(self._lead) if self._leader else self._lead())
            try:
                await tasks.until_one_fails()
            except asyncio.CancelledError:
                log.info("draining")
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._manager.drain() if self._manager else asyncio.sleep(0), _DRAIN_SECONDS)
                raise

    def _client(self, may_write: Callable[[], bool]) -> Client:
        count = partial(self._setup.metrics.request, self._access.host)
        return Client(self._access, self._setup.options.request_timeout, count, may_write)

    async def _await_crds(self, client: Client) -> None:
        for failures in itertools.count():
            try:
                if (await client.discovery()).resources.keys() >= {ADDON, FLEET, REPORT}:
                    if self._lease_duration:
                        await make_namespace(client, self._setup.options.installation.inventory_namespace)
                    self._trouble = ""
                    return
                trouble = 'addonctl\'s CRDs are missing. Install them with "addonctl crds | kubectl apply -f -".'
            except ClusterError as error:
                trouble = str(error)
            if trouble != self._trouble:
                log.warning("waiting: %s", trouble)
            self._trouble = trouble
            await asyncio.sleep(backoff(failures, 0.2, 5))

    async def _lead(self) -> None:
        async with aclosing(self._client(self._setup.options.may_write)) as client:
            await self._await_crds(client)
            self._manager = Manager(client, self._setup)
            try:
                await self._manager.run()
            finally:
                self._manager = None
