"""What the management cluster's documents say of each cluster, itself included."""

from dataclasses import dataclass, replace

from addonctl.controller.informers.caches import Caches
from addonctl.controller.informers.resources import CachedReport
from addonctl.controller.reconciler.cluster import ClusterSpec
from addonctl.fleet import toggles
from addonctl.fleet.shards import Shard
from addonctl.fleet.toggles import MANAGEMENT, Membership, Selection, Toggle
from addonctl.kube.kubeconfig import Access
from addonctl.model.assignment import ReconcileRequests
from addonctl.model.inventory import OWN_DRIVER


@dataclass(frozen=True, slots=True)
class ClusterSpecs:
    caches: Caches
    shard: Shard
    # Of the management cluster.
    access: Access
    uid: str

    def of(self, cluster: str) -> ClusterSpec:
        if cluster == MANAGEMENT:
            own = Selection(OWN_DRIVER, {name: each.toggle for name, each in self.caches.addons.cache.items()})
            return ClusterSpec([own], self.access if self.shard.first else None, self.uid, self.access.address)
        memberships, report = list(self.caches.memberships(cluster).values()), self.caches.reports.cache.get(cluster)
        selections = [self._with_requests(each.selection, report) for each in memberships]
        return ClusterSpec(selections, self._access(cluster, memberships), report.status.id if report else "")

    def _with_requests(self, selection: Selection, report: CachedReport | None) -> Selection:
        """With what annotations on the Addons, the Fleet and the cluster's report ask for."""
        fleet = self.caches.fleets.cache.get(selection.fleet)
        asked = ReconcileRequests("", fleet.reconcile if fleet else "", report.reconcile if report else "")

        def asking(name: str, toggle: Toggle) -> Toggle:
            addon, regenerate = self.caches.addons.cache.get(name), report.regenerate.get(name, "") if report else ""
            reconcile = asked._replace(addon=addon.toggle.reconcile.addon if addon else "")
            return replace(toggle, regenerate=regenerate, reconcile=reconcile)

        return replace(selection, toggles={name: asking(name, each) for name, each in selection.toggles.items()})

    def _access(self, cluster: str, memberships: list[Membership]) -> Access | str | None:
        if not memberships or any(each.idle for each in memberships) or not self.shard.has(cluster):
            return None
        if problem := toggles.problem_of(memberships):
            return problem
        known = self.caches.kubeconfigs.get(cluster)
        return known.access if known and known.place == (memberships[0].secrets, memberships[0].keys) else None
