"""The management cluster, as the reconcilers read it."""

from dataclasses import dataclass, field

from addonctl.controller.informers.informer import Cache, Informer
from addonctl.controller.informers.resources import CachedAddon, CachedFleet, CachedReport
from addonctl.fleet.pinning import Resolved
from addonctl.fleet.records import StoredRollout
from addonctl.fleet.toggles import Membership
from addonctl.kube.kubeconfig import Access
from addonctl.kube.watch import Watch
from addonctl.model.assignment import ReconcileRequests
from addonctl.model.objects import Ref
from addonctl.model.statuses import ReportStatus


@dataclass(slots=True)
class FleetMembers:
    """The clusters that one Fleet selects."""

    # Of the Fleet.
    version: str = ""
    running: bool = False
    # Until `running`, it is the one for the Fleet's version before.
    informer: Informer[str, Membership] | None = None
    # Why they cannot be listed.
    problem: str = ""

    @property
    def clusters(self) -> dict[str, Membership]:
        return self.informer.cache if self.informer else {}

    @property
    def listed(self) -> bool:
        return self.running and self.informer is not None and self.informer.watch.synced


@dataclass(frozen=True, slots=True)
class CachedKubeconfig:
    # The Secrets and keys that it was looked for in.
    place: tuple[tuple[Ref, ...], tuple[str, ...]]
    # How to reach the cluster, or why that is not known.
    access: Access | str


@dataclass(frozen=True, slots=True)
class CachedRevision:
    resolved: Resolved
    # The requests for a pass now that it was resolved after.
    reconcile: ReconcileRequests


@dataclass(frozen=True, slots=True)
class Caches:
    addons: Cache[str, CachedAddon]
    fleets: Cache[str, CachedFleet]
    reports: Cache[str, CachedReport]
    rollouts: Informer[tuple[str, str], StoredRollout]
    # By Fleet.
    members: dict[str, FleetMembers] = field(default_factory=dict)
    # By cluster, for this shard.
    kubeconfigs: dict[str, CachedKubeconfig] = field(default_factory=dict)
    # By Fleet and addon, on the first shard, for sources that need a pin.
    revisions: dict[tuple[str, str], CachedRevision] = field(default_factory=dict)

    @property
    def watches(self) -> list[Watch]:
        return [watch for each in (self.addons, self.fleets, self.reports, self.rollouts) for watch in each.watches]

    @property
    def synced(self) -> bool:
        """Until then a sibling or a rival driver may be unknown."""
        return all(each.synced for each in self.watches) and all(map(self.is_listed, self.fleets.cache))

    def is_listed(self, fleet: str) -> bool:
        """Whether the clusters of the Fleet as it is now have been listed, or it is known why they cannot be."""
        members = self.members.get(fleet, FleetMembers())
        return members.version == self.fleets.cache[fleet].version and bool(members.problem or members.listed)

    def memberships(self, cluster: str) -> dict[str, Membership]:
        """By Fleet."""
        found = ((name, self.members[name].clusters.get(cluster)) for name in sorted(self.members))
        return {name: each for name, each in found if each}

    def fleets_with(self, addon: str) -> list[str]:
        return [name for name, cached in self.fleets.cache.items() if cached.fleet and cached.fleet.entry(addon)]

    def report(self, cluster: str) -> ReportStatus | None:
        return cached.status if (cached := self.reports.cache.get(cluster)) else None
