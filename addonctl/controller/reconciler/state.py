"""What the controller holds for one cluster between passes."""

import random
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from addonctl.controller.informers.drift import DriftInformer
from addonctl.controller.reconciler.requeue import RequeueState
from addonctl.engine.connection import ClusterConnection
from addonctl.kube.kubeconfig import Access
from addonctl.model.assignment import Assignment
from addonctl.model.results import AddonResult
from addonctl.model.state import State


@dataclass(slots=True)
class ClusterState:
    name: str
    # None for a cluster whose kubeconfig is missing or refused.
    connection: ClusterConnection | None = None
    drift: DriftInformer | None = None
    # Replaced and never edited, so a pass sees one set of siblings whatever changes while it runs.
    assignments: Mapping[str, Assignment] = field(default_factory=dict)
    requeues: dict[str, RequeueState] = field(default_factory=dict)
    # Addons that a change in a sibling may set free.
    stalled: set[str] = field(default_factory=set)
    # How many passes have changed something. A pass that stalls tells from it whether one did while it ran.
    changes: int = 0
    # The UID of its kube-system; empty if that may not be read, and None until it has been asked for.
    uid: str | None = None
    # Whether the assignments were made knowing that UID, and so know the rivals that have it too.
    identified: bool = False
    unreachable: bool = False
    # By addon: the chart's version and the revision that its inventory last showed.
    releases: dict[str, tuple[str, str]] = field(default_factory=dict)
    # Where in each resync period this cluster's turn falls, as a fraction of the period.
    _resync_offset: float = field(default_factory=random.random)

    def until_resync(self, period: float) -> float:
        """The seconds until the cluster's next turn. Its addons share that, and so a connection and a discovery."""
        soonest = period / 5
        return soonest + (self._resync_offset * period - time.monotonic() - soonest) % period

    def with_release(self, result: AddonResult, *, read: bool) -> AddonResult:
        """A pass that has not `read` the inventory has changed nothing, so the cluster still runs what it did."""
        if read or result.state is State.UNMANAGED:
            self.releases[result.name] = result.version, result.revision
        version, revision = self.releases.get(result.name, ("", ""))
        return replace(result, version=version, revision=revision)

    @property
    def access(self) -> Access | None:
        return self.connection.client.access if self.connection else None
