"""What the controller writes about addons, clusters and fleets."""

from typing import Literal

from pydantic import ConfigDict, Field

from addonctl.model.objects import Obj
from addonctl.model.schema import Model


class Output(Model):
    # A status may have been written by a later release.
    model_config = ConfigDict(extra="ignore", validate_by_name=True)

    def as_obj(self) -> Obj:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class Condition(Output):
    """As kstatus reads it."""

    type: str
    """`Ready` always; `Reconciling` or `Stalled` only while true."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: str
    """The phase, capitalised."""
    message: str = ""
    """What happened, and what to do."""
    last_transition_time: str
    """When `status` last changed."""
    observed_generation: int = -1
    """The generation that it speaks of."""


class Listed(Output):
    """An object that is skipped, kept or blocking."""

    object: str
    """As `Kind/namespace/name`."""
    reason: str
    """The same word as in the CLI and the metrics."""
    message: str = ""
    """Why."""


class Counts(Output):
    """An addon's objects. Each counts once."""

    created: int = 0
    """Ours, and made by addonctl."""
    adopted: int = 0
    """Ours, and made by someone else."""
    skipped: int = 0
    """Rendered, and not written."""
    kept: int = 0
    """No longer wanted, and not deleted."""


class Summary(Output):
    """How one addon stands on one cluster."""

    state: str = ""
    """The state that the last pass worked to."""
    phase: str = ""
    """`ready`, `progressing`, `blocked`, `failed`, `removed` or `unmanaged`."""
    message: str = ""
    """What happened, and what to do."""
    counts: Counts = Field(default_factory=Counts)
    """Complete, whereas the lists are cut short."""
    blocking: list[Listed] | None = None
    """The first objects that block it."""
    skipped: list[Listed] | None = None
    """The first skipped objects."""
    kept: list[Listed] | None = None
    """The first kept objects."""
    warnings: list[str] | None = None
    """What does not stop a pass, and still needs a look."""


class AddonStatus(Summary):
    """The addon on the controller's own cluster."""

    observed_generation: int = -1
    """The generation that this status speaks of."""
    conditions: list[Condition] = Field(default_factory=list)
    """For `kubectl wait` and kstatus."""


class ReportedAddon(Summary):
    """One addon on a fleet's cluster."""

    name: str
    """The addon."""
    fleet: str = ""
    """The fleet that toggles it."""
    revision: str = ""
    """The revision of the `Addon` that this speaks of."""


class ReportStatus(Output):
    """One cluster of a fleet."""

    cluster: str = ""
    """The platform's object."""
    id: str = ""
    """The UID of its `kube-system`, which tells whether two objects are one cluster."""
    fleets: list[str] = Field(default_factory=list)
    """The fleets that select it."""
    phase: str = ""
    """The worst of its addons' phases, or `paused`, `unready`, `deleting` or `unreachable`."""
    message: str = ""
    """Why it is not ready."""
    ready: str = ""
    """How many of its enabled and disabled addons have reached their state, of how many."""
    addons: list[ReportedAddon] = Field(default_factory=list)
    """Its addons."""


class FleetAddonStatus(Output):
    """One addon across a fleet."""

    name: str
    """The addon."""
    phases: dict[str, int] = Field(default_factory=dict)
    """The number of clusters in each phase."""
    rollout: str = ""
    """`complete`, `progressing` or `halted`."""
    revision: str = ""
    """The `Addon` as it is now."""
    last_good_revision: str = ""
    """What clusters get that the rollout has not reached."""
    updated: int = 0
    """Enabled clusters that are ready on `revision`."""
    failed: list[str] | None = None
    """The first clusters that fail on `revision`."""


class FleetStatus(Output):
    """Totals over a fleet's `ClusterReport`s."""

    observed_generation: int = -1
    """The generation that this status speaks of."""
    conditions: list[Condition] = Field(default_factory=list)
    """For `kubectl wait` and kstatus."""
    phase: str = ""
    """The worst of its clusters' phases, or `halted`."""
    message: str = ""
    """Why it is not ready."""
    clusters: int = 0
    """The clusters that it selects."""
    ready: int = 0
    """Clusters whose addons have all reached their state."""
    progressing: int = 0
    """Clusters that are on their way."""
    blocked: int = 0
    """Clusters with a blocked addon."""
    failed: int = 0
    """Clusters with a failed addon, or that cannot be reached."""
    paused: int = 0
    """Clusters that get no pass: paused, unready or deleting."""
    addons: list[FleetAddonStatus] = Field(default_factory=list)
    """Its addons."""
