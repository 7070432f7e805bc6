"""The informer and the reconcilers that roll revisions out, for the controller and for a host alike."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from addonctl.controller.handlers import Handlers, Queues
from addonctl.controller.informers.informer import Informer
from addonctl.controller.informers.references import References
from addonctl.controller.reconciler.addon import AddonReconciler, Options
from addonctl.controller.reconciler.fleet import FleetReconciler
from addonctl.controller.reconciler.revision import RevisionReconciler
from addonctl.controller.reconciler.values import ValueWatches
from addonctl.controller.runtime.worker import Runtime
from addonctl.engine.connection import ClusterConnection
from addonctl.fleet import records
from addonctl.fleet.records import StoredRollout
from addonctl.kube.client import Client
from addonctl.model.objects import SECRET, Obj, Ref
from addonctl.sources.fetch.fetcher import Fetcher

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class FleetWiring:
    # Of the management cluster.
    client: Client
    options: Options
    runtime: Runtime
    queues: Queues
    on: Handlers

    def rollout_informer(self, base: Path) -> Informer[tuple[str, str], StoredRollout]:
        """Relative paths in the stored revisions start at `base`."""
        installation = self.options.installation
        return Informer(
            self.client,
            SECRET,
            self._rollout_key,
            lambda ref, live, old: StoredRollout.of(ref, live, base, old),
            self.on.rollout_changed,
            namespace=installation.inventory_namespace,
            selector=records.selector(installation),
            window=self.options.watch_window,
        )

    def _rollout_key(self, ref: Ref) -> tuple[str, str] | None:
        if (key := records.key_of(self.options.installation, ref)) is None:
            log.warning("%s has a rollout record's labels and not its name, so it is ignored.", ref)
        return key

    def start_value_watches(self, addons: AddonReconciler) -> Callable[[str], None]:
        """Gives the function to call once a cluster has been assigned."""

        def changed(addon: str) -> None:
            addons.enqueue_everywhere(addon)
            self.on.values_changed(addon)

        def assigned(cluster: str) -> None:
            watches.cluster_assigned(cluster)
            self.on.report(cluster)

        watching = self.client, self.runtime.tasks, self.options.watch_window
        watches = ValueWatches(
            self.on.caches,
            addons.clusters,
            References(*watching, changed, by_namespace=True),
            References(*watching, addons.queue.add, by_namespace=False),
        )
        self.queues.references.start(watches.reconcile_addon)
        return assigned

    def start_rollouts(self, fetcher: Fetcher, write_status: Callable[[Obj, Obj], Awaitable[Obj | None]]) -> None:
        caches, queues, options = self.on.caches, self.queues, self.options
        management = ClusterConnection(self.client, options.installation, self.client)
        revisions = RevisionReconciler(
            management, caches, fetcher, options.resync, self.on.fleet, queues.revisions.queue.add
        )
        fleets = FleetReconciler(management, caches, write_status, self.runtime.metrics, queues.fleets.queue.add)
        queues.revisions.start(revisions.reconcile)
        queues.fleets.start(fleets.reconcile)
