"""One term as leader: the informers and reconcilers for a management cluster, and which event enqueues which key."""

import asyncio
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NoReturn

from addonctl.controller.informers import resources
from addonctl.controller.informers.caches import Caches
from addonctl.controller.informers.informer import Informer
from addonctl.controller.informers.references import References
from addonctl.controller.informers.resources import CachedAddon, CachedFleet, CachedReport
from addonctl.controller.reconciler.addon import AddonReconciler, Options, PassResult
from addonctl.controller.reconciler.cluster import ClusterReconciler
from addonctl.controller.reconciler.fleet import FleetReconciler
from addonctl.controller.reconciler.kubeconfig import KubeconfigReconciler
from addonctl.controller.reconciler.members import MembersReconciler
from addonctl.controller.reconciler.specs import ClusterSpecs
from addonctl.controller.runtime.tasks import Tasks
from addonctl.controller.runtime.worker import Runtime, Worker
from addonctl.controller.status.addon import AddonStatusReconciler
from addonctl.controller.status.report import ReportReconciler
from addonctl.controller.status.writer import StatusWriter
from addonctl.engine import values
from addonctl.engine.render_cache import RenderCache
from addonctl.fleet import records
from addonctl.fleet.assign import Documents
from addonctl.fleet.records import StoredRollout
from addonctl.fleet.shards import Shard
from addonctl.fleet.toggles import MANAGEMENT
from addonctl.kube.client import Client
from addonctl.kube.identity import read_uid
from addonctl.metrics.controller import ControllerMetrics
from addonctl.model import wellknown
from addonctl.model.errors import ClusterError
from addonctl.model.objects import SECRET, Ref
from addonctl.model.schemas import ADDON, FLEET, REPORT
from addonctl.sources.fetch.local import Confinement

log = logging.getLogger(__name__)

# An install goes through several results in its first moments, and a fleet's reports arrive in bursts.
_REPORT_SECONDS, _TOTALS_SECONDS = 0.1, 0.2
# The management cluster can have thousands of addons, which are assigned together.
_OWN_SECONDS = 0.02


@dataclass(frozen=True, slots=True)
class Setup:
    options: Options
    shard: Shard
    source_root: Path | None
    metrics: ControllerMetrics


class Queues:
    def __init__(self, runtime: Runtime) -> None:
        # By Fleet.
        self.members = Worker[str]("clusters", runtime, longest_pause=30)
        self.fleets = Worker[str]("records", runtime, delay=_TOTALS_SECONDS)
        # By cluster.
        self.kubeconfigs = Worker[str]("clusters", runtime)
        self.clusters = Worker[str]("clusters", runtime)
        self.management = Worker[str]("clusters", runtime, delay=_OWN_SECONDS)
        self.reports = Worker[str]("records", runtime, delay=_REPORT_SECONDS)
        # By Addon.
        self.references = Worker[str]("clusters", runtime)
        self.statuses = Worker[str]("records", runtime)
        self.events = Worker[str]("records", runtime)

    def __iter__(self) -> Iterator[Worker[str]]:
        return iter(vars(self).values())

    def cluster(self, name: str) -> None:
        (self.management if name == MANAGEMENT else self.clusters).add(name)


class Manager:
    def __init__(self, client: Client, setup: Setup) -> None:
        """The client has discovered addonctl's CRDs."""
        self._client, self._setup, self._started = client, setup, False
        self._runtime = Runtime(Tasks(), setup.metrics)
        self._queues = queues = Queues(self._runtime)
        self._caches = self._informers()
        self._writer = StatusWriter(client, partial(queues.events.add, "events"))
        cache = RenderCache(confinement=Confinement(setup.source_root))
        self._addons = AddonReconciler(setup.options, self._runtime, cache, client, self._passed, queues.cluster)
        self._statuses = AddonStatusReconciler(self._caches, self._writer)
        self._reports = ReportReconciler(client, setup.options.installation, self._caches, self._addons.clusters)

    def unready(self) -> str:
        errors = (watch.error for watch in self._caches.watches if watch.error)
        return next(errors, "" if self._started else "it is reading its documents")

    async def run(self) -> NoReturn:
        tasks = self._runtime.tasks
        try:
            async with tasks:
                try:
                    for watch in self._caches.watches:
                        tasks.spawn(watch.run())
                    tasks.spawn(self._start())
                    await tasks.until_one_fails()
                finally:
                    self._addons.queue.close()
                    for worker in self._queues:
                        worker.queue.close()
        finally:
            for name in self._caches.fleets.cache:
                self._setup.metrics.fleet(name, None)
            await self._addons.aclose()

    async def drain(self) -> None:
        """Start no more passes, let those that have started end, and write what they have to say."""
        if started := self._addons.queue.close():
            await asyncio.wait(started)
        for worker in (self._queues.statuses, self._queues.reports, self._queues.events):
            await worker.queue.flush()

    def _informers(self) -> Caches:
        client, options, base = self._client, self._setup.options, self._setup.source_root or Path()
        installation, window = options.installation, options.watch_window

        def name(ref: Ref) -> str:
            return ref.name

        owned = f"{wellknown.OWNER_LABEL}={installation.owner}"
        return Caches(
            Informer(client, ADDON, name, partial(resources.addon, base), self._addon_changed, window=window),
            Informer(client, FLEET, name, resources.fleet, self._fleet_changed, window=window),
            Informer(client, REPORT, name, resources.report, self._report_changed, selector=owned, window=window),
            Informer(
                client,
                SECRET,
                self._rollout_key,
                lambda ref, live, old: StoredRollout.of(ref, live, base, old),
                self._rollout_changed,
                namespace=installation.inventory_namespace,
                selector=records.selector(installation),
                window=window,
            ),
        )

    def _rollout_key(self, ref: Ref) -> tuple[str, str] | None:
        if (key := records.key_of(self._setup.options.installation, ref)) is None:
            log.warning("%s has a rollout record's labels and not its name, so it is ignored", ref)
        return key

    async def _start(self) -> None:
        """Nothing is done on half of the documents: a sibling or a rival driver could be in the other half."""
        client, caches, queues, tasks = self._client, self._caches, self._queues, self._runtime.tasks
        window = self._setup.options.watch_window
        members = MembersReconciler(
            client, caches, tasks, window, self._member_changed, queues.members.add, self._members_reconciled
        )
        queues.members.start(members.reconcile)
        uid = None
        while uid is None or not caches.synced:
            await asyncio.sleep(0.02)
            try:
                uid = await read_uid(client) if uid is None else uid
            except ClusterError:
                await asyncio.sleep(1)
        self._start_reconcilers(uid)
        self._started = True

    def _start_reconcilers(self, uid: str) -> None:
        client, caches, queues, setup = self._client, self._caches, self._queues, self._setup
        references = partial(References, client, self._runtime.tasks, setup.options.watch_window)
        specs = ClusterSpecs(caches, setup.shard, client.access, uid)
        documents = Documents(caches.addons.cache, uid, caches.rollouts.cache)
        clusters = ClusterReconciler(specs.of, documents, self._addons, queues.cluster, self._enqueue_report)
        clusters.index([MANAGEMENT, *(name for each in caches.members.values() for name in each.clusters)])
        secrets = references(queues.kubeconfigs.add, by_namespace=False)
        sources = references(self._addons.enqueue_everywhere, by_namespace=True)

        async def watch_values(name: str) -> None:
            cached = caches.addons.cache.get(name)
            sources.use(name, values.reads(cached.addon) if cached else ())

        queues.references.start(watch_values)
        queues.kubeconfigs.start(KubeconfigReconciler(client, caches, secrets, setup.shard, queues.cluster).reconcile)
        queues.management.start(clusters.reconcile)
        queues.clusters.start(clusters.reconcile)
        queues.reports.start(self._reports.reconcile)
        queues.statuses.start(self._statuses.reconcile)
        queues.events.start(self._writer.write_events)
        fleets = FleetReconciler(
            client, setup.options.installation, caches, self._writer, setup.metrics, queues.fleets.queue.add
        )
        queues.fleets.start(fleets.reconcile)

    # The event handlers. Each maps a change to keys.

    def _addon_changed(self, name: str, old: CachedAddon | None, new: CachedAddon | None) -> None:
        if old and new and (old.version, old.toggle) == (new.version, new.toggle):
            if old.warnings != new.warnings:
                self._addons.queue.add((MANAGEMENT, name))
            return
        self._queues.references.add(name)
        self._queues.cluster(MANAGEMENT)
        if new is None:
            self._queues.statuses.add(name)
        for fleet, cached in self._caches.fleets.cache.items():
            if cached.fleet and any(each.name == name for each in cached.fleet.spec.addons):
                self._enqueue_members(fleet)

    def _fleet_changed(self, name: str, old: CachedFleet | None, new: CachedFleet | None) -> None:
        if not (old and new and old.version == new.version):
            self._queues.members.add(name)

    def _member_changed(self, fleet: str, cluster: str) -> None:
        self._queues.kubeconfigs.add(cluster)
        self._queues.clusters.add(cluster)
        self._enqueue_fleet(fleet)

    def _members_reconciled(self, fleet: str) -> None:
        self._enqueue_fleet(fleet)
        # A report outlives its cluster for as long as any Fleet is not listed.
        for cluster in self._caches.reports.cache:
            if not self._caches.memberships(cluster):
                self._enqueue_report(cluster)

    def _report_changed(self, cluster: str, old: CachedReport | None, new: CachedReport | None) -> None:
        self._enqueue_report(cluster)
        # Another shard's report tells which of the names here stand for the same cluster.
        if cluster != MANAGEMENT and (old and (old.status.id, old.regenerate)) != (
            new and (new.status.id, new.regenerate)
        ):
            self._queues.clusters.add(cluster)
        for fleet in self._caches.memberships(cluster):
            self._enqueue_fleet(fleet)

    def _rollout_changed(self, key: tuple[str, str], old: StoredRollout | None, new: StoredRollout | None) -> None:
        before, after = old.readable if old else None, new.readable if new else None
        if before and after and before.good == after.good:
            self._queues.clusters.add(*{cluster for cluster, _ in before.reached.items() ^ after.reached.items()})
            self._queues.clusters.add(*set(before.removals.held).symmetric_difference(after.removals.held))
            self._queues.clusters.add(*set(before.removals.allowed).symmetric_difference(after.removals.allowed))
            self._enqueue_fleet(key[0])
        else:
            self._enqueue_members(key[0])

    async def _passed(self, passed: PassResult) -> None:
        if passed.cluster == MANAGEMENT:
            self._statuses.note(passed)
            self._queues.statuses.add(passed.result.name)
        else:
            self._reports.note(passed)
            self._enqueue_report(passed.cluster)

    def _enqueue_members(self, fleet: str) -> None:
        if members := self._caches.members.get(fleet):
            self._queues.clusters.add(*members.clusters)
        self._enqueue_fleet(fleet)

    def _enqueue_fleet(self, fleet: str) -> None:
        if self._setup.shard.first:
            self._queues.fleets.add(fleet)

    def _enqueue_report(self, cluster: str) -> None:
        if cluster != MANAGEMENT and self._setup.shard.has(cluster):
            self._queues.reports.add(cluster)
