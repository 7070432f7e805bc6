"""The cluster that passes work on, and the addons that they work on together."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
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

    async def product(self, name: str, *, for_sibling: bool = False) -> Product:
        """A sibling's question does not retry a source that has already failed in this batch."""
        async with self._locks[name]:
            earlier, target = self.products.get(name) or self.lent.get(name), self.target
            if earlier and earlier.apis is target.client.apis:
                self.products[name] = earlier
                return earlier
            if for_sibling and name in self._failures:
                raise SourceError(self._failures[name])
            addon = self.addons[name]
            try:
                found = (
                    earlier.values if earlier else await values.resolve(addon, self.home, self.overrides.get(name, {}))
                )
                self.products[name] = await target.workshop.make(
                    addon, found, target.client, target.owner, earlier, partial(target.discover, self.trusted_since)
                )
            except SourceError as error:
                self._failures[name] = str(error)
                raise
            return self.products[name]
