"""The controller's queues, and which event enqueues which key."""

from collections.abc import Callable, Iterator
from typing import Any

from addonctl.controller.informers.caches import Caches
from addonctl.controller.informers.resources import CachedAddon, CachedFleet, CachedReport
from addonctl.controller.runtime.worker import Runtime, Worker
from addonctl.fleet.record import Record
from addonctl.fleet.records import StoredRollout
from addonctl.fleet.shards import Shard
from addonctl.fleet.toggles import MANAGEMENT, Membership
from addonctl.model.addon import Addon

# An install goes through several results in its first moments, and a fleet's reports arrive in bursts.
_REPORT_SECONDS, _TOTALS_SECONDS = 0.1, 0.2
# A Fleet's reconcile reads each addon's entry in each report. So a larger Fleet gathers reports for longer, or its cost
# would grow with the square of its size.
_ENTRIES_PER_SECOND, _LONGEST_TOTALS_SECONDS = 2500, 30
# The management cluster can have thousands of addons, which are assigned together.
_OWN_SECONDS = 0.02


class Queues:
    def __init__(self, runtime: Runtime) -> None:
        # By Fleet.
        self.members = Worker[str]("clusters", runtime, longest_pause=30)
        self.fleets = Worker[str]("records", runtime, delay=_TOTALS_SECONDS)
        # By Fleet and addon.
        self.revisions = Worker[tuple[str, str]]("records", runtime)
        # By cluster.
        self.kubeconfigs = Worker[str]("clusters", runtime)
        self.clusters = Worker[str]("clusters", runtime)
        self.management = Worker[str]("clusters", runtime, delay=_OWN_SECONDS)
        self.reports = Worker[str]("records", runtime, delay=_REPORT_SECONDS)
        # By Addon.
        self.references = Worker[str]("clusters", runtime)
        self.holds = Worker[str]("records", runtime)
        self.statuses = Worker[str]("records", runtime)
        self.events = Worker[str]("records", runtime)

    def __iter__(self) -> Iterator[Worker[Any]]:
        return iter(vars(self).values())

    def cluster(self, name: str) -> None:
        (self.management if name == MANAGEMENT else self.clusters).add(name)


class Handlers:
    """The informers call these, so the rest is given once they exist."""

    caches: Caches
    # Enqueues a pass over an addon on a cluster.
    enqueue_pass: Callable[[tuple[str, str]], None]
    # Makes the next pass resolve an addon's version range or branch anew.
    expire: Callable[[Addon], None]

    def __init__(self, queues: Queues, shard: Shard) -> None:
        self._queues, self._shard = queues, shard

    def addon_changed(self, name: str, old: CachedAddon | None, new: CachedAddon | None) -> None:
        if old and new and (old.version, old.toggle) == (new.version, new.toggle):
            if old.warnings != new.warnings:
                self.enqueue_pass((MANAGEMENT, name))
            return
        if old and new:
            self.expire(new.addon)
        self._queues.references.add(name)
        self._own_addon(name)
        if new is None:
            self._queues.statuses.add(name)
        for fleet in self.caches.fleets_with(name):
            self._revision(fleet, name)
            self._members(fleet)

    def values_changed(self, name: str) -> None:
        """Credentials and keys are among them."""
        for fleet in self.caches.fleets_with(name):
            self._revision(fleet, name)

    def fleet_changed(self, name: str, old: CachedFleet | None, new: CachedFleet | None) -> None:
        if old and new and (old.version, old.reconcile) == (new.version, new.reconcile):
            return
        if old and new and old.version == new.version:
            self._members(name)
        else:
            self._queues.members.add(name)
        for addon in {entry.name for each in (old, new) if each and each.fleet for entry in each.fleet.spec.addons}:
            self._queues.references.add(addon)
            self._revision(name, addon)

    def member_changed(self, fleet: str, cluster: str, old: Membership | None, new: Membership | None) -> None:
        if old != new:
            self._queues.kubeconfigs.add(cluster)
            self.fleet(fleet)
        # An expression of any revision may read any of its fields.
        self._queues.clusters.add(cluster)

    def members_reconciled(self, fleet: str) -> None:
        self.fleet(fleet)
        # A report outlives its cluster for as long as any Fleet is not listed.
        for cluster in self.caches.reports.cache:
            if not self.caches.memberships(cluster):
                self.report(cluster)

    def report_changed(self, cluster: str, old: CachedReport | None, new: CachedReport | None) -> None:
        self.report(cluster)
        # Another shard's report tells which of the names here stand for the same cluster.
        before, after = (each and (each.status.id, each.regenerate, each.reconcile) for each in (old, new))
        if cluster != MANAGEMENT and before != after:
            self._queues.clusters.add(cluster)
        for fleet in self.caches.memberships(cluster):
            self._fleet_later(fleet)

    def rollout_changed(self, key: tuple[str, str], old: StoredRollout | None, new: StoredRollout | None) -> None:
        (fleet, addon), before, after = key, old.readable if old else None, new.readable if new else None
        if fleet and before and after and _for_all_clusters(before) == _for_all_clusters(after):
            self._queues.clusters.add(*_moved(before, after))
            self._fleet_later(fleet)
            return
        self._queues.references.add(addon)
        if fleet:
            self._members(fleet)
        else:
            self._own_addon(addon)

    def fleet(self, name: str, delay: float = 0) -> None:
        if self._shard.first:
            self._queues.fleets.add(name, delay=delay)

    def _fleet_later(self, name: str) -> None:
        members, cached = self.caches.members.get(name), self.caches.fleets.cache.get(name)
        entries = len(members.clusters) * len(cached.fleet.spec.addons) if members and cached and cached.fleet else 0
        self.fleet(name, min(entries / _ENTRIES_PER_SECOND, _LONGEST_TOTALS_SECONDS))

    def report(self, cluster: str) -> None:
        if cluster != MANAGEMENT and self._shard.has(cluster):
            self._queues.reports.add(cluster)

    def _own_addon(self, name: str) -> None:
        self._queues.cluster(MANAGEMENT)
        if self._shard.first and ("", name) in self.caches.rollouts.cache:
            self._queues.holds.add(name)

    def _revision(self, fleet: str, addon: str) -> None:
        if self._shard.first:
            self._queues.revisions.add((fleet, addon))

    def _members(self, fleet: str) -> None:
        if members := self.caches.members.get(fleet):
            self._queues.clusters.add(*members.clusters)
        self.fleet(fleet)


def _for_all_clusters(record: Record) -> object:
    """The parts of a record that any cluster's assignment may depend on."""
    stages = {name: each.revision for name, each in record.stages.items() if each.revision}
    return record.good, record.latest, record.rollback, record.entries, record.pins, stages


def _moved(before: Record, after: Record) -> set[str]:
    pairs = (before.reached.items() ^ after.reached.items()) | (before.staying.items() ^ after.staying.items())
    held = set(before.removals.held) ^ set(after.removals.held)
    return {cluster for cluster, _ in pairs} | held | (set(before.removals.allowed) ^ set(after.removals.allowed))
