"""The cluster that passes work on, and the addons that they work on together."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from addonctl.engine import values
from addonctl.engine.store import Store
from addonctl.engine.workshop import Product, Workshop
from addonctl.kube.client import Client
from addonctl.model.addon import Addon
from addonctl.model.errors import ClusterError, SourceError
from addonctl.model.inventory import COMMAND_DRIVER
from addonctl.planner.observed import Sibling


class Target:
    def __init__(self, client: Client, owner: str, inventory_namespace: str, workshop: Workshop) -> None:
        self.client = client
        self.owner = owner
        self.store = Store(client, inventory_namespace, owner)
        self.workshop = workshop
        # When the last discovery that succeeded began.
        self.discovered = float("-inf")
        self._failed = float("-inf"), ""
        self._discovering = asyncio.Lock()

    async def discover(self, since: float) -> None:
        """Make sure that the client's APIs are no older than `since`. Callers share one discovery."""
        asked = time.monotonic()
        async with self._discovering:
            if self.discovered >= since:
                return
            # They share its failure too, or each addon would wait out a dead cluster in turn.
            if self._failed[0] > asked:
                raise ClusterError(self._failed[1])
            began = time.monotonic()
            try:
                await self.client.discover()
            except ClusterError as error:
                self._failed = time.monotonic(), str(error)
                raise
            self.discovered = began


@dataclass(slots=True)
class Batch:
    """The addons of one command, call or controller. It renders each at most once for the same APIs."""

    target: Target
    addons: Mapping[str, Addon]
    siblings: Mapping[str, Sibling]
    # Where valuesFrom and secretRef are read.
    home: Client | None
    driver: str = COMMAND_DRIVER
    force: bool = False
    regenerate: frozenset[str] = frozenset()
    # For each addon, values by dotted path.
    overrides: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    # A pass that finds nothing unusual may rely on a discovery from this moment or later.
    trusted_since: float = field(default_factory=time.monotonic)
    products: dict[str, Product] = field(default_factory=dict)
    # Renders from earlier passes that are still good.
    lent: Mapping[str, Product] = field(default_factory=dict)
    _failures: dict[str, str] = field(default_factory=dict)
    _locks: defaultdict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))

    async def product(self, name: str, *, retry: bool = False, under_way: Callable[[], None] = lambda: None) -> Product:
        """Without `retry`, a source that has failed in this batch is not run again."""
        async with self._locks[name]:
            earlier = self.products.get(name) or self.lent.get(name)
            if earlier and earlier.apis is self.target.client.apis:
                self.products[name] = earlier
            elif name in self._failures and not retry:
                raise SourceError(self._failures[name])
            else:
                try:
                    self.products[name] = await self._make(self.addons[name], earlier, under_way)
                except SourceError as error:
                    self._failures[name] = str(error)
                    raise
                self._failures.pop(name, None)
            return self.products[name]

    async def _make(self, addon: Addon, earlier: Product | None, under_way: Callable[[], None]) -> Product:
        """An earlier render serves while the APIs that the source tests are the same: its generated values hold."""
        client, workshop, overrides = self.target.client, self.target.workshop, self.overrides.get(addon.name, {})
        apis = client.apis
        found = earlier.values if earlier else await values.resolve(addon, self.home, overrides)
        if earlier and earlier.renders_alike_on(apis):
            rendered = earlier.rendered
        else:
            rendered = await workshop.render(addon, found, client, under_way=under_way)
        if not apis.resources:
            await self.target.discover(self.trusted_since)
            apis = client.apis
        return await workshop.prepare(addon, rendered, found, apis, self.target.owner)

    async def offline(self, name: str) -> Product:
        """What a chart renders when `lookup` finds nothing."""
        addon, target, online = self.addons[name], self.target, await self.product(name)
        rendered = await target.workshop.render(addon, online.values, target.client, offline=True)
        return await target.workshop.prepare(addon, rendered, online.values, online.apis, target.owner)
