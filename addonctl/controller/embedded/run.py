"""One call of `Controller.run`. What the host says fills caches and enqueues clusters, as a watch does."""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass
from typing import NoReturn

from addonctl.controller.embedded import clusters
from addonctl.controller.embedded.clusters import ClusterProvider, HostedCluster
from addonctl.controller.embedded.documents import HostedDocuments
from addonctl.controller.embedded.inputs import Inputs, Said
from addonctl.controller.embedded.results import Results
from addonctl.controller.embedded.rollouts import HostedRollouts
from addonctl.controller.fleets import FleetWiring
from addonctl.controller.handlers import Handlers, Queues
from addonctl.controller.informers.informer import Cache
from addonctl.controller.informers.resources import CachedAddon
from addonctl.controller.reconciler.addon import AddonReconciler, Options, PassResult
from addonctl.controller.reconciler.cluster import ClusterReconciler, ClusterSpec
from addonctl.controller.runtime.queue import backoff
from addonctl.controller.runtime.worker import Runtime
from addonctl.engine.render_cache import RenderCache
from addonctl.fleet.assign import Documents
from addonctl.fleet.shards import Shard
from addonctl.fleet.toggles import Toggle
from addonctl.kube.client import Client
from addonctl.kube.kubeconfig import Access
from addonctl.model.objects import digest


@dataclass(frozen=True, slots=True)
class Host:
    inputs: Inputs
    provider: ClusterProvider | None
    identity: str
    results: Results


class Run:
    def __init__(self, host: Host, options: Options, runtime: Runtime, management: Client | None) -> None:
        self._host, self._runtime, self._options, self._queues = host, runtime, options, Queues(runtime)
        self._cache, self._addons = RenderCache(resync=options.resync), Cache[str, CachedAddon]()
        self._passes = AddonReconciler(options, runtime, self._cache, management, self._passed, self._queues.cluster)
        self._on, self.rollouts = Handlers(self._queues, Shard()), None
        self._on.expire, self._on.enqueue_pass = self._cache.fetcher.expire, self._passes.queue.add
        if management and (fleet := host.inputs.documents.fleet):
            wiring = FleetWiring(management, options, runtime, self._queues, self._on)
            self.rollouts = HostedRollouts(wiring, fleet.name, self._addons, self._passes, host.identity)
        # What was last taken from the host, and what that has come to.
        self._said = Said(HostedDocuments({}), {}, frozenset(), False)
        self._specs, self._accesses = dict[str, ClusterSpec](), dict[str, Access | str]()
        self._changed, self._started = asyncio.Event(), False

    @property
    def ready(self) -> bool:
        watches = self.rollouts.caches.watches if self.rollouts else ()
        return self._started and not self._awaits_a_snapshot and not any(each.error for each in watches)

    @property
    def _awaits_a_snapshot(self) -> bool:
        return self._host.provider is not None and not self._said.complete

    async def run(self) -> NoReturn:
        inputs, tasks, loop = self._host.inputs, self._runtime.tasks, asyncio.get_running_loop()
        async with aclosing(self._passes), tasks:
            try:
                inputs.changed = lambda: loop.call_soon_threadsafe(self._changed.set)
                tasks.spawn(self._follow())
                if self._host.provider:
                    tasks.spawn(self._read(self._host.provider))
                await tasks.until_one_fails()
            finally:
                inputs.changed = lambda: None
                for queue in (self._passes.queue, *(each.queue for each in self._queues)):
                    queue.close()
                if fleet := inputs.documents.fleet:
                    self._runtime.metrics.fleet(fleet.name, None)

    async def _read(self, provider: ClusterProvider) -> None:
        snapshots = provider.watch()
        try:
            async for snapshot in snapshots:
                self._host.inputs.set_all(map(clusters.read, snapshot))
        finally:
            if close := getattr(snapshots, "aclose", None):
                await close()

    async def _follow(self) -> NoReturn:
        rollouts, owner = self.rollouts, self._options.installation.owner
        assigned = await rollouts.start(self._cache.fetcher, self._changed.set) if rollouts else lambda _: None
        known = Documents(
            self._addons.cache, self._host.identity, owner, rollouts.caches.rollouts.cache if rollouts else {}
        )
        reconciler = ClusterReconciler(
            lambda name: self._specs.get(name, ClusterSpec()), known, self._passes, self._queues.cluster, assigned
        )
        self._queues.clusters.start(reconciler.reconcile)
        self._queues.management.start(reconciler.reconcile)
        while True:
            self._changed.clear()
            said = self._host.inputs.take()
            accesses = {name: await self._access(each) for name, each in said.clusters.items()}
            # Nothing is awaited from here on, so no reconciler sees half of a change.
            changed = self._store(said, accesses)
            reconciler.index(changed)
            self._queues.clusters.add(*changed)
            self._started = True
            await self._changed.wait()

    async def _access(self, cluster: HostedCluster) -> Access | str:
        """A file is read again whenever its cluster is given again."""
        before = self._said.clusters.get(cluster.name)
        same_content = (
            before and isinstance(cluster.kubeconfig, bytes | dict) and before.kubeconfig == cluster.kubeconfig
        )
        return self._accesses[cluster.name] if cluster is before or same_content else await clusters.access_to(cluster)

    def _store(self, said: Said, accesses: dict[str, Access | str]) -> set[str]:
        """Returns the clusters to assign again."""
        before, self._said, self._accesses = self._said, said, accesses
        everything, changed = said.documents is not before.documents, before.clusters.keys() - said.clusters.keys()
        if everything:
            self._store_documents(said.documents)
        given = {name: e for name, e in said.clusters.items() if everything or e is not before.clusters.get(name)}
        selections = {name: said.documents.selection(each) for name, each in given.items()}
        for name in changed:
            del self._specs[name]
        self._host.results.forget(*changed, *(name for name, each in given.items() if each.paused))
        for name, each in given.items():
            spec = ClusterSpec() if each.paused else ClusterSpec([selections[name]], accesses[name])
            relabelled = name in before.clusters and before.clusters[name].labels != each.labels
            if everything or relabelled or self._specs.get(name) != spec:
                changed.add(name)
            self._specs[name] = spec
        if self.rollouts:
            self.rollouts.set_members(said, selections, awaits_a_snapshot=self._awaits_a_snapshot)
        return changed

    def _store_documents(self, documents: HostedDocuments) -> None:
        cache, manager = self._addons.cache, self._host.identity
        if self.rollouts and documents.fleet:
            self.rollouts.set_fleet(documents.fleet)
        for name in {*cache, *documents.addons}:
            old, new = cache.pop(name, None), None
            if addon := documents.addons.get(name):
                new = cache[name] = CachedAddon(addon, "", digest(addon.to_dict()), manager, toggle=Toggle(), live={})
            if self.rollouts:
                self._on.addon_changed(name, old, new)

    async def _passed(self, passed: PassResult) -> None:
        if self.rollouts:
            self.rollouts.passed(passed)
        if not await self._host.results.publish(passed):
            self._passes.queue.retry((passed.cluster, passed.result.name), backoff(0, 5, 5))
