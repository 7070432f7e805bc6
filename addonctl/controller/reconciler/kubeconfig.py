"""For each of this shard's clusters: reading its kubeconfig from its Secret."""

from collections.abc import Callable
from dataclasses import dataclass

from addonctl import crashes
from addonctl.controller.informers.caches import CachedKubeconfig, Caches
from addonctl.controller.informers.references import References
from addonctl.fleet.kubeconfigs import access_to
from addonctl.fleet.shards import Shard
from addonctl.kube.client import Client
from addonctl.model.errors import ClusterError


@dataclass(frozen=True, slots=True)
class KubeconfigReconciler:
    client: Client
    caches: Caches
    secrets: References[str]
    shard: Shard
    # Enqueues the cluster.
    changed: Callable[[str], None]

    async def reconcile(self, cluster: str) -> None:
        memberships = list(self.caches.memberships(cluster).values()) if self.shard.has(cluster) else []
        wanted = memberships[0] if memberships and all(each.secrets for each in memberships) else None
        self.secrets.use(cluster, wanted.secrets if wanted else ())
        if wanted is None:
            self.caches.kubeconfigs.pop(cluster, None)
            return
        place, known = (wanted.secrets, wanted.keys), self.caches.kubeconfigs.get(cluster)
        try:
            self._store(cluster, CachedKubeconfig(place, await access_to(self.client, wanted)))
        except ClusterError as error:
            # What was read before stays in use while the platform's API is away.
            if known is None or known.place != place:
                self._store(cluster, CachedKubeconfig(place, str(error)))
            raise
        except Exception as error:
            self._store(cluster, CachedKubeconfig(place, crashes.explain(error, cluster=cluster)))

    def _store(self, cluster: str, found: CachedKubeconfig) -> None:
        if self.caches.kubeconfigs.get(cluster) != found:
            self.caches.kubeconfigs[cluster] = found
            self.changed(cluster)
