"""What the controller writes about addons, clusters and fleets."""

from typing import Literal

from pydantic import ConfigDict, Field, ValidationError

from addonctl.model.objects import Obj
from addonctl.model.schema import Model

_HANDLED = "The last value of the annotation `addonctl.dev/reconcile` that has been acted on."


class Output(Model):
    # A status may have been written by a later release.
    model_config = ConfigDict(extra="ignore")

    def as_obj(self) -> Obj:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class Condition(Output):
    """As kstatus reads it."""

    type: str = Field(description="`Ready` always; `Reconciling` or `Stalled` only while true.")
    status: Literal["True", "False", "Unknown"] = Field(description="Whether it holds.")
    reason: str = Field(description="The phase, capitalised.")
    message: str = Field(default="", description="What happened, and what to do.")
    last_transition_time: str = Field(description="When `status` last changed.")
    observed_generation: int = Field(default=-1, description="The generation that it speaks of.")


class Listed(Output):
    """An object that is skipped, kept or blocking."""

    object: str = Field(description="As `Kind/namespace/name`.")
    reason: str = Field(description="The same word as in the CLI and the metrics.")
    message: str = Field(default="", description="Why.")


class Counts(Output):
    """An addon's objects. Each counts once."""

    created: int = Field(default=0, description="Ours, and made by addonctl.")
    adopted: int = Field(default=0, description="Ours, and made by someone else.")
    skipped: int = Field(default=0, description="Rendered, and not written.")
    kept: int = Field(default=0, description="No longer wanted, and not deleted.")


class Summary(Output):
    """How one addon stands on one cluster."""

    state: str = Field(default="", description="The state that the last pass worked to.")
    phase: str = Field(default="", description="`ready`, `progressing`, `blocked`, `failed`, `removed` or `unmanaged`.")
    message: str = Field(default="", description="What happened, and what to do.")
    version: str | None = Field(default=None, description="The version of the chart that the cluster last received.")
    counts: Counts = Field(default_factory=Counts, description="Complete, whereas the lists are cut short.")
    blocking: list[Listed] | None = Field(default=None, description="The first objects that block it.")
    skipped: list[Listed] | None = Field(default=None, description="The first skipped objects.")
    kept: list[Listed] | None = Field(default=None, description="The first kept objects.")
    warnings: list[str] | None = Field(default=None, description="What does not stop a pass, and still needs a look.")


class AddonStatus(Summary):
    """The addon on the controller's own cluster."""

    revision: str | None = Field(default=None, description="The revision that the cluster last received.")
    last_handled_reconcile: str | None = Field(default=None, description=_HANDLED)
    observed_generation: int = Field(default=-1, description="The generation that this status speaks of.")
    conditions: list[Condition] = Field(default_factory=list, description="For `kubectl wait` and kstatus.")


class ReportedAddon(Summary):
    """One addon on a fleet's cluster."""

    name: str = Field(description="The addon.")
    fleet: str = Field(default="", description="The fleet that toggles it.")
    revision: str = Field(default="", description="The revision that `phase` speaks of.")
    running: str | None = Field(
        default=None, description="The revision that the cluster last received. `version` is of this one."
    )
    stage: str | None = Field(default=None, description="The cluster's stage in that fleet.")
    installed: bool | None = Field(default=None, description="Whether a first apply has completed, if that is known.")


class ReportStatus(Output):
    """One cluster of a fleet."""

    cluster: str = Field(default="", description="The platform's object.")
    id: str = Field(
        default="", description="The UID of its `kube-system`, which tells whether two objects are one cluster."
    )
    fleets: list[str] = Field(default_factory=list, description="The fleets that select it.")
    phase: str = Field(
        default="", description="The worst of its addons' phases, or `paused`, `unready`, `deleting` or `unreachable`."
    )
    message: str = Field(default="", description="Why it is not ready.")
    ready: str = Field(
        default="", description="How many of its enabled and disabled addons have reached their state, of how many."
    )
    versions: str | None = Field(default=None, description="Each enabled addon's version and revision, in one line.")
    last_handled_reconcile: str | None = Field(default=None, description=_HANDLED)
    addons: list[ReportedAddon] = Field(default_factory=list, description="Its addons.")

    @classmethod
    def of(cls, report: Obj) -> "ReportStatus":
        """An empty one, if what is stored cannot be read."""
        try:
            return cls.model_validate(report.get("status") or {})
        except ValidationError:
            return cls()


class StageStatus(Output):
    """One stage of one addon's rollout."""

    name: str = Field(description="The stage. Empty for the clusters that are in none.")
    clusters: int = Field(default=0, description="Its enabled clusters.")
    updated: int = Field(default=0, description="Those that are ready on the rollout's revision.")
    passed: bool = Field(default=False, description="Whether the rollout has moved on from it.")


class WaitStatus(Output):
    """What a rollout waits for."""

    stage: str = Field(default="", description="The stage.")
    reason: str = Field(description="`soak`, `approval`, `window`, or `clusters` if none of the stage's is ready.")
    until: str | None = Field(default=None, description="When the soak ends or the window opens.")
    message: str = Field(default="", description="The same as a sentence.")


class FleetAddonStatus(Output):
    """One addon across a fleet."""

    name: str = Field(description="The addon.")
    phases: dict[str, int] = Field(default_factory=dict, description="The number of clusters in each phase.")
    rollout: str = Field(default="", description="`complete`, `progressing` or `halted`.")
    revision: str = Field(default="", description="The revision that is being rolled out, or that was last.")
    version: str | None = Field(default=None, description="Its chart's version, overrides aside.")
    versions: dict[str, int] | None = Field(default=None, description="The number of clusters on each chart version.")
    stages: list[StageStatus] | None = Field(default=None, description="For a Fleet that has stages.")
    waiting: WaitStatus | None = Field(default=None, description="Unless it only waits for clusters in progress.")
    rolled_back_from: str | None = Field(
        default=None, description="The documents' revision, while a rollback holds it off."
    )
    last_good_revision: str = Field(
        default="",
        description="What clusters get that the rollout has not reached. `lost` if the rollout record was lost.",
    )
    updated: int = Field(default=0, description="Enabled clusters that are ready on `revision`.")
    failed: list[str] | None = Field(default=None, description="The first clusters that fail on `revision`.")
    held: int | None = Field(default=None, description="The number of clusters whose removal waits for `approve`.")
    reasons: list[str] | None = Field(
        default=None,
        description="Why it needs a person: `halted`, `approval`, `stage-approval`, `rolled-back`, `invalid`.",
    )


class FleetStatus(Output):
    """Totals over a fleet's `ClusterReport`s."""

    observed_generation: int = Field(default=-1, description="The generation that this status speaks of.")
    conditions: list[Condition] = Field(default_factory=list, description="For `kubectl wait` and kstatus.")
    phase: str = Field(default="", description="The worst of its clusters' phases, or `halted`.")
    message: str = Field(default="", description="Why it is not ready.")
    reason: str | None = Field(default=None, description="`invalid` if it cannot be read, or its clusters cannot.")
    warnings: list[str] | None = Field(default=None, description="What stops nothing, and still needs a look.")
    clusters: int = Field(default=0, description="The clusters that it selects.")
    ready: int = Field(default=0, description="Clusters whose addons have all reached their state.")
    progressing: int = Field(default=0, description="Clusters that are on their way.")
    blocked: int = Field(default=0, description="Clusters with a blocked addon.")
    failed: int = Field(default=0, description="Clusters with a failed addon, or that cannot be reached.")
    paused: int = Field(default=0, description="Clusters that get no pass: paused, unready or deleting.")
    versions: str | None = Field(default=None, description="Each addon's version and revision, in one line.")
    last_handled_reconcile: str | None = Field(default=None, description=_HANDLED)
    addons: list[FleetAddonStatus] = Field(default_factory=list, description="Its addons.")
