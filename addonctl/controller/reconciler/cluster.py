"""For each cluster: turning what the documents say of it into assignments."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from addonctl.controller.reconciler.addon import AddonReconciler
from addonctl.controller.reconciler.state import ClusterState
from addonctl.fleet.assign import Documents, assign
from addonctl.fleet.drivers import DriverIndex
from addonctl.fleet.toggles import Selection
from addonctl.kube.kubeconfig import Access
from addonctl.model.guard import guard


@dataclass(frozen=True, slots=True)
class ClusterSpec:
    """What the documents, or a host, say of one cluster."""

    selections: Sequence[Selection] = ()
    # How to reach it, or why that is not known. None if it gets no pass from this replica for now.
    access: Access | str | None = None
    # The UID of its kube-system and its address, as far as they are known without asking it.
    uid: str = ""
    address: str = ""


@guard
def is_unproven(state: ClusterState) -> bool:
    """Anyone can put another cluster's address in a kubeconfig. Without credentials for it, that makes no rival."""
    return state.unreachable and state.uid is None


class ClusterReconciler:
    def __init__(
        self,
        spec_of: Callable[[str], ClusterSpec],
        documents: Documents,
        addons: AddonReconciler,
        enqueue: Callable[[str], None],
        assigned: Callable[[str], None],
    ) -> None:
        """`enqueue` brings a cluster back here. `assigned` enqueues it for what follows."""
        self._spec_of, self._documents, self._addons = spec_of, documents, addons
        self._enqueue, self._assigned = enqueue, assigned
        self._drivers = DriverIndex()

    def index(self, clusters: Iterable[str]) -> None:
        """Before the first of several clusters is assigned, so that it already meets its rivals among the others."""
        for cluster in clusters:
            self._index(cluster, self._spec_of(cluster))

    async def reconcile(self, cluster: str) -> None:
        """It reads only caches, and never waits."""
        spec = self._spec_of(cluster)
        self._index(cluster, spec)
        if spec.access is None:
            self._addons.remove(cluster)
        else:
            access, problem = (None, spec.access) if isinstance(spec.access, str) else (spec.access, "")
            conflict = partial(self._drivers.conflict, cluster)
            self._addons.assign(cluster, access, assign(cluster, spec.selections, self._documents, conflict, problem))
        self._assigned(cluster)

    def _index(self, cluster: str, spec: ClusterSpec) -> None:
        state = self._addons.clusters.get(cluster)
        asked = state.uid if state and state.access == spec.access else None
        address = spec.access.address if isinstance(spec.access, Access) else spec.address
        if state and state.access == spec.access and is_unproven(state):
            address = ""
        for other in self._drivers.update(cluster, [spec.uid if asked is None else asked, address], spec.selections):
            if other != cluster:
                self._enqueue(other)
