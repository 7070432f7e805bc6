"""What the management cluster's documents say of each cluster, itself included."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from addonctl.controller.informers.caches import Caches
from addonctl.controller.reconciler.cluster import ClusterSpec
from addonctl.fleet import toggles
from addonctl.fleet.shards import Shard
from addonctl.fleet.toggles import MANAGEMENT, OWN_DRIVER, Membership, Selection
from addonctl.kube.kubeconfig import Access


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
        selections = [_regenerating(each.selection, report.regenerate if report else {}) for each in memberships]
        return ClusterSpec(selections, self._access(cluster, memberships), report.status.id if report else "")

    def _access(self, cluster: str, memberships: list[Membership]) -> Access | str | None:
        if not memberships or any(each.idle for each in memberships) or not self.shard.has(cluster):
            return None
        if problem := toggles.problem_of(memberships):
            return problem
        known = self.caches.kubeconfigs.get(cluster)
        return known.access if known and known.place == (memberships[0].secrets, memberships[0].keys) else None


def _regenerating(selection: Selection, asked: Mapping[str, str]) -> Selection:
    changed = {name: replace(each, regenerate=asked[name]) for name, each in selection.toggles.items() if name in asked}
    return replace(selection, toggles={**selection.toggles, **changed}) if changed else selection
