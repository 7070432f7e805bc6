"""How a reconcile ends, and what it tells on the way. Results, progress, logs and metrics are made from these."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from addonctl.model.inventory import Inventory
from addonctl.model.objects import Ref
from addonctl.model.results import FieldChange, Phase
from addonctl.model.state import State
from addonctl.planner.observed import ApplyFeedback
from addonctl.planner.plan import Plan, Step


@dataclass(frozen=True, slots=True)
class Done:
    """No write remains. The addon's objects may still be on their way to being healthy."""

    # Given where the objects' health does not decide it.
    phase: Phase | None = None
    message: str = ""


@dataclass(frozen=True, slots=True)
class PlanAgain:
    """The cluster is no longer as the plan saw it, and the next plan can be made at once."""

    why: str
    # False when our own writes are the only reason.
    conflict: bool = True
    feedback: ApplyFeedback = field(default_factory=ApplyFeedback)


@dataclass(frozen=True, slots=True)
class Wait:
    """Writes remain, and the caller has to come back for them."""

    what: str
    # The addons that can bring it.
    awaited: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class Failed:
    # Empty when the objects' own messages say it.
    message: str = ""
    # BLOCKED if addonctl itself refuses.
    phase: Phase = Phase.FAILED
    timed_out: bool = False
    # The kind of the exception behind it, if there was one.
    error: type[Exception] | None = None


Outcome = Done | PlanAgain | Wait | Failed


@dataclass(frozen=True, slots=True)
class Rendering:
    pass


@dataclass(frozen=True, slots=True)
class Recorded:
    """The inventory as it has been read or written or, for a plan that is shown, as it would be written."""

    inventory: Inventory | None


@dataclass(frozen=True, slots=True)
class Planned:
    plan: Plan
    state: State
    # Given for a plan that is shown and not carried out.
    diffs: Mapping[Ref, tuple[FieldChange, ...]] | None = None
    # Given for a status: who applied the addon last.
    driver: str = ""
    # Values from Secrets, which an object's status may quote.
    secrets: Collection[str] = field(default=(), repr=False)


@dataclass(frozen=True, slots=True)
class Written:
    step: Step


@dataclass(frozen=True, slots=True)
class Rejected:
    ref: Ref
    message: str


@dataclass(frozen=True, slots=True)
class Warned:
    """By the API server, of a write."""

    message: str


@dataclass(frozen=True, slots=True)
class Applied:
    """A new revision is applied whole."""

    notes: str


@dataclass(frozen=True, slots=True)
class AwaitingCrds:
    pass


@dataclass(frozen=True, slots=True)
class Ended:
    """The last event of each reconcile."""

    outcome: Outcome


@dataclass(frozen=True, slots=True)
class Polling:
    """A command pauses before its next pass."""

    message: str


@dataclass(frozen=True, slots=True)
class Finished:
    """A command has made its last pass over the addon."""

    phase: Phase


Event = (
    Recorded | Rendering | Planned | Written | Rejected | Warned | Applied | AwaitingCrds | Ended | Polling | Finished
)
Emit = Callable[[Event], None]


def describe(event: Event) -> str:
    """A line of progress, or nothing."""
    match event:
        case Rendering():
            return "rendering"
        case Written(step):
            return f"{step.action.value} {step.ref}"
        case AwaitingCrds():
            return "waiting for CRDs to be established"
        case Polling(message):
            return message
        case Finished(phase):
            return phase.value
    return ""
