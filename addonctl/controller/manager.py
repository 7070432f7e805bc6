"""One term as leader: the informers and reconcilers for a management cluster."""

import asyncio
import logging
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NoReturn

from addonctl.controller.handlers import Handlers, Queues
from addonctl.controller.informers import resources
from addonctl.controller.informers.caches import Caches
from addonctl.controller.informers.informer import Informer
from addonctl.controller.informers.references import References
from addonctl.controller.reconciler.addon import AddonReconciler, Options, PassResult
from addonctl.controller.reconciler.cluster import ClusterReconciler
from addonctl.controller.reconciler.fleet import FleetReconciler
from addonctl.controller.reconciler.hold import HoldReconciler
from addonctl.controller.reconciler.kubeconfig import KubeconfigReconciler
from addonctl.controller.reconciler.members import MembersReconciler
from addonctl.controller.reconciler.revision import RevisionReconciler
from addonctl.controller.reconciler.specs import ClusterSpecs
from addonctl.controller.reconciler.values import ValueWatches
from addonctl.controller.runtime.tasks import Tasks
from addonctl.controller.runtime.worker import Runtime
from addonctl.controller.status.addon import AddonStatusReconciler
from addonctl.controller.status.report import ReportReconciler
from addonctl.controller.status.writer import StatusWriter
from addonctl.engine.connection import ClusterConnection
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


@dataclass(frozen=True, slots=True)
class Setup:
    options: Options
    shard: Shard
    source_root: Path | None
    metrics: ControllerMetrics


class Manager:
    def __init__(self, client: Client, setup: Setup) -> None:
        """The client has discovered addonctl's CRDs."""
        self._client, self._setup, self._started = client, setup, False
        self._runtime = Runtime(Tasks(), setup.metrics)
        self._queues = queues = Queues(self._runtime)
        self._on = Handlers(queues, setup.shard)
        self._caches = self._on.caches = self._informers()
        self._writer = StatusWriter(client, partial(queues.events.add, "events"))
        cache = RenderCache(confinement=Confinement(setup.source_root), resync=setup.options.resync)
        self._addons = AddonReconciler(setup.options, self._runtime, cache, client, self._passed, queues.cluster)
        self._fetcher = cache.fetcher
        self._on.expire = cache.fetcher.expire
        self._on.enqueue_pass = self._addons.queue.add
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
            Informer(client, ADDON, name, partial(resources.addon, base), self._on.addon_changed, window=window),
            Informer(client, FLEET, name, resources.fleet, self._on.fleet_changed, window=window),
            Informer(client, REPORT, name, resources.report, self._on.report_changed, selector=owned, window=window),
            Informer(
                client,
                SECRET,
                self._rollout_key,
                lambda ref, live, old: StoredRollout.of(ref, live, base, old),
                self._on.rollout_changed,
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
            client, caches, tasks, window, self._on.member_changed, queues.members.add, self._on.members_reconciled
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
        watching, watches = (client, self._runtime.tasks, setup.options.watch_window), self._value_watches()

        def assigned(cluster: str) -> None:
            watches.cluster_assigned(cluster)
            self._on.report(cluster)

        specs = ClusterSpecs(caches, setup.shard, client.access, uid)
        documents = Documents(caches.addons.cache, uid, setup.options.installation.owner, caches.rollouts.cache)
        clusters = ClusterReconciler(specs.of, documents, self._addons, queues.cluster, assigned)
        clusters.index([MANAGEMENT, *(name for each in caches.members.values() for name in each.clusters)])
        secrets = References(*watching, queues.kubeconfigs.add, by_namespace=False)
        queues.references.start(watches.reconcile_addon)
        queues.kubeconfigs.start(KubeconfigReconciler(client, caches, secrets, setup.shard, queues.cluster).reconcile)
        queues.management.start(clusters.reconcile)
        queues.clusters.start(clusters.reconcile)
        queues.reports.start(self._reports.reconcile)
        queues.statuses.start(self._statuses.reconcile)
        queues.events.start(self._writer.write_events)
        self._start_rollouts()

    def _value_watches(self) -> ValueWatches:
        def changed(addon: str) -> None:
            self._addons.enqueue_everywhere(addon)
            self._on.values_changed(addon)

        watching = self._client, self._runtime.tasks, self._setup.options.watch_window
        return ValueWatches(
            self._caches,
            self._addons.clusters,
            References(*watching, changed, by_namespace=True),
            References(*watching, self._addons.queue.add, by_namespace=False),
        )

    def _start_rollouts(self) -> None:
        caches, queues, options = self._caches, self._queues, self._setup.options
        management = ClusterConnection(self._client, options.installation, self._client)
        revisions = RevisionReconciler(
            management, caches, self._fetcher, options.resync, self._on.fleet, queues.revisions.queue.add
        )
        fleets = FleetReconciler(management, caches, self._writer, self._setup.metrics, queues.fleets.queue.add)
        queues.revisions.start(revisions.reconcile)
        queues.fleets.start(fleets.reconcile)
        queues.holds.start(HoldReconciler(self._client, caches).reconcile)

    async def _passed(self, passed: PassResult) -> None:
        if passed.cluster == MANAGEMENT:
            self._statuses.note(passed)
            self._queues.statuses.add(passed.result.name)
        else:
            self._reports.note(passed)
            self._on.report(passed.cluster)
