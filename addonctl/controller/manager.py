"""One term as leader: the informers and reconcilers for a management cluster."""

import asyncio
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NoReturn

from addonctl.controller.fleets import FleetWiring
from addonctl.controller.handlers import Handlers, Queues
from addonctl.controller.informers import resources
from addonctl.controller.informers.caches import Caches
from addonctl.controller.informers.informer import Informer
from addonctl.controller.informers.references import References
from addonctl.controller.reconciler.addon import AddonReconciler, Options, PassResult
from addonctl.controller.reconciler.cluster import ClusterReconciler
from addonctl.controller.reconciler.hold import HoldReconciler
from addonctl.controller.reconciler.kubeconfig import KubeconfigReconciler
from addonctl.controller.reconciler.members import MembersReconciler
from addonctl.controller.reconciler.specs import ClusterSpecs
from addonctl.controller.runtime.tasks import Tasks
from addonctl.controller.runtime.worker import Runtime
from addonctl.controller.status.addon import AddonStatusReconciler
from addonctl.controller.status.report import ReportReconciler
from addonctl.controller.status.writer import StatusWriter
from addonctl.engine.render_cache import RenderCache
from addonctl.fleet.assign import Documents
from addonctl.fleet.shards import Shard
from addonctl.fleet.toggles import MANAGEMENT
from addonctl.kube.client import Client
from addonctl.kube.identity import read_uid
from addonctl.metrics.controller import ControllerMetrics
from addonctl.model import wellknown
from addonctl.model.errors import ClusterError
from addonctl.model.objects import Ref
from addonctl.model.schemas import ADDON, FLEET, REPORT
from addonctl.sources.fetch.local import Confinement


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
        self._wiring = FleetWiring(client, setup.options, self._runtime, queues, self._on)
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
            self._wiring.rollout_informer(base),
        )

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
        watching = client, self._runtime.tasks, setup.options.watch_window
        assigned = self._wiring.start_value_watches(self._addons)
        specs = ClusterSpecs(caches, setup.shard, client.access, uid)
        documents = Documents(caches.addons.cache, uid, setup.options.installation.owner, caches.rollouts.cache)
        clusters = ClusterReconciler(specs.of, documents, self._addons, queues.cluster, assigned)
        clusters.index([MANAGEMENT, *(name for each in caches.members.values() for name in each.clusters)])
        secrets = References(*watching, queues.kubeconfigs.add, by_namespace=False)
        queues.kubeconfigs.start(KubeconfigReconciler(client, caches, secrets, setup.shard, queues.cluster).reconcile)
        queues.management.start(clusters.reconcile)
        queues.clusters.start(clusters.reconcile)
        queues.reports.start(self._reports.reconcile)
        queues.statuses.start(self._statuses.reconcile)
        queues.events.start(self._writer.write_events)
        queues.holds.start(HoldReconciler(client, caches).reconcile)
        self._wiring.start_rollouts(self._fetcher, self._writer.write)

    async def _passed(self, passed: PassResult) -> None:
        if passed.cluster == MANAGEMENT:
            self._statuses.note(passed)
            self._queues.statuses.add(passed.result.name)
        else:
            self._reports.note(passed)
            self._on.report(passed.cluster)
