"""For each Fleet and addon: resolving its source to content. Only the first shard does this."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from addonctl.controller.informers.caches import CachedRevision, Caches
from addonctl.engine.connection import ClusterConnection
from addonctl.fleet import pinning, tailoring
from addonctl.model.addon import Addon
from addonctl.model.errors import InvalidInput
from addonctl.model.fleet import FleetAddon
from addonctl.model.revision import OWN, needs_a_pin
from addonctl.sources.fetch.fetcher import GIT_SECONDS, RANGE_SECONDS, Fetcher

Key = tuple[str, str]
_AFTER_A_FAILURE = 10


@dataclass(frozen=True, slots=True)
class RevisionReconciler:
    management: ClusterConnection
    caches: Caches
    fetcher: Fetcher
    resync: float
    # These enqueue the Fleet, and the key after some seconds.
    resolved: Callable[[str], None]
    enqueue: Callable[[Key, float], None]

    async def reconcile(self, key: Key) -> None:
        if (documents := self._documents(*key)) is None:
            self.caches.revisions.pop(key, None)
            return
        before, stored = self.caches.revisions.get(key), self.caches.rollouts.cache.get(key)
        request = self.caches.addons.cache[key[1]].toggle.reconcile._replace(
            fleet=self.caches.fleets.cache[key[0]].reconcile
        )
        if before and before.reconcile != request:
            pinning.expire(self.fetcher, *documents)
        found = await pinning.resolve(
            self.fetcher, self.management.client, *documents, stored.readable if stored else None
        )
        self.caches.revisions[key] = CachedRevision(found, request)
        self.resolved(key[0])
        pin = found.snapshot.revision.pins.get(OWN)
        usual = GIT_SECONDS if pin and pin.commit else RANGE_SECONDS
        self.enqueue(key, min(self.resync, _AFTER_A_FAILURE if found.problems else usual))
        if pin and pin.commit and before and before.resolved.snapshot.revision.name != found.snapshot.revision.name:
            # One commit may have moved an object from this addon to another.
            for other in self.caches.revisions.keys() - {key}:
                self.enqueue(other, 0)
        if stored and stored.readable and found.snapshot.revision.snapshot in stored.readable.snapshots():
            # It may have been deleted, and its files are at hand now.
            await self.management.snapshots(key[1], key[0]).ensure(found.snapshot)

    def _documents(self, fleet: str, name: str) -> tuple[Addon, FleetAddon] | None:
        """If they are valid, and have a source to resolve."""
        cached, document = self.caches.fleets.cache.get(fleet), self.caches.addons.cache.get(name)
        entry = cached.fleet.entry(name) if cached and cached.fleet and name not in cached.fleet._invalid else None
        if entry and document and needs_a_pin(document.addon):
            with suppress(InvalidInput):
                tailoring.check(document.addon, entry)
                return document.addon, entry
        return None
