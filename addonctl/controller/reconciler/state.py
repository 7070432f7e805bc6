"""What the controller holds for one cluster between passes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from addonctl.controller.informers.drift import DriftInformer
from addonctl.controller.reconciler.requeue import RequeueState
from addonctl.engine.connection import ClusterConnection
from addonctl.kube.kubeconfig import Access
from addonctl.model.assignment import Assignment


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
    # The UID of its kube-system; empty if that may not be read, and None until it has been asked for.
    uid: str | None = None
    # Whether the assignments were made knowing that UID, and so know the rivals that have it too.
    identified: bool = False
    unreachable: bool = False

    @property
    def access(self) -> Access | None:
        return self.connection.client.access if self.connection else None
