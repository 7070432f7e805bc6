"""What one addon on one cluster should be."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from addonctl.model.addon import Addon
from addonctl.model.inventory import COMMAND_DRIVER, ControllerId
from addonctl.model.results import Phase
from addonctl.model.revision import Pin
from addonctl.model.source import ValuesFrom
from addonctl.model.state import State


class Refusal(NamedTuple):
    """The result that an addon gets in place of a pass."""

    phase: Phase
    message: str


@dataclass(frozen=True, slots=True)
class EntryValues:
    """What a Fleet's entry gives one cluster, other than by `valuesFromCluster`."""

    values: Mapping[str, Any] = field(default_factory=dict, repr=False)
    # By a name that stays the same when an expression leads to another object.
    values_from: Mapping[str, ValuesFrom] = field(default_factory=dict)


class ReconcileRequests(NamedTuple):
    """The texts of the annotations that ask for a pass now."""

    addon: str = ""
    fleet: str = ""
    report: str = ""


@dataclass(frozen=True, slots=True)
class Assignment:
    addon: Addon
    state: State
    # Who asks for it, as the inventory records that.
    driver: str = COMMAND_DRIVER
    # This cluster's own values, by dotted path. They win over the document's.
    overrides: Mapping[str, Any] = field(default_factory=dict, repr=False)
    refusal: Refusal | None = None
    # The name of the revision that `addon` is. Empty where a pass has to work that out.
    revision: str = ""
    # What a rollout will bring to this cluster later. A pass that works to `addon` is not affected by it.
    pending: "Assignment | None" = field(default=None, compare=False)
    # None for a command.
    controller: ControllerId | None = None
    # For each place that `overrides` are taken from: whether it has a value now.
    supplied: Mapping[str, bool] = field(default_factory=dict)
    # The addons that are named for this cluster, and of which it cannot be told what they render.
    unknown_siblings: tuple[str, ...] = ()
    # For a disabled addon: why its removal may not begin. It is blocked if a person has to approve it.
    unapproved: Refusal | None = None
    # The text of the annotation that asks for new generated values.
    regenerate: str = ""
    reconcile: ReconcileRequests = field(default_factory=ReconcileRequests)
    entry: EntryValues = field(default_factory=EntryValues)
    # The only content that may be rendered, and the name of the Secret that may hold it. None: whatever the source has.
    pin: Pin | None = None
    snapshot: str = ""
    # The revision has been rolled back to.
    rollback: bool = False
    # Who made the change that it stands for, for the history.
    manager: str = field(default=COMMAND_DRIVER, compare=False)
    # The Fleet, or the host's, whose rollouts it takes part in.
    fleet: str = ""
    # Tells the edits of an Addon apart, for its own status.
    generation: str = ""

    @property
    def depends_on(self) -> tuple[str, ...]:
        return tuple(self.addon.spec.depends_on)

    @property
    def needs_the_cluster(self) -> bool:
        return self.refusal is None and self.state is not State.UNMANAGED


def after_rollouts(assignments: Mapping[str, Assignment]) -> dict[str, Assignment]:
    return {name: each.pending or each for name, each in assignments.items()}
