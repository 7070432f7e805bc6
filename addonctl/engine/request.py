"""What the engine is asked to do. Nothing in it changes while it is worked on."""

import difflib
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from addonctl.model.addon import Addon
from addonctl.model.assignment import Assignment
from addonctl.model.errors import InvalidInput
from addonctl.model.objects import Ref
from addonctl.model.state import State
from addonctl.planner.owners.predecessor import Predecessor

States = Mapping[str, State | str | bool | None]


@dataclass(frozen=True, slots=True)
class Apply:
    """Bring an addon to its state."""

    # Objects to renew, as "Kind/namespace/name" or "Kind/name" in lower case.
    regenerate: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class Adopt:
    """Label the existing objects that an addon renders."""

    predecessor: Predecessor = field(default_factory=Predecessor)
    # What a user was shown and has agreed to. Nothing else is written then.
    agreed: frozenset[Ref] | None = None


@dataclass(frozen=True, slots=True)
class Release:
    """Remove an addon's labels and inventory."""

    # Also mark its objects as those of its Helm release, and show Helm that release's records again.
    to_helm: bool = False


@dataclass(frozen=True, slots=True)
class Status:
    """Tell how an addon stands, from the cluster alone."""


Operation = Apply | Adopt | Release | Status


@dataclass(frozen=True, slots=True)
class Request:
    # Every addon of the command, call or controller on this cluster. Each is a sibling of the others.
    assignments: Mapping[str, Assignment]
    operation: Operation = Apply()
    # Plan, and write nothing.
    preview: bool = False
    # Also act on an addon that a controller applied last.
    force: bool = False
    # How old a discovery from before the request may be, for a plan in which nothing hangs on it.
    discovery_max_age: float = 0
    # For a controller: those of the addon's deletes that have been due for the removal delay.
    overdue: frozenset[Ref] | None = None
    made: float = field(default_factory=time.monotonic)

    @property
    def age(self) -> float:
        return time.monotonic() - self.made


def check_names(addons: Mapping[str, Addon], by_addon: object, what: str = "states") -> None:
    if not isinstance(by_addon, Mapping):
        raise InvalidInput(f"{what} must be a mapping by addon's name.")
    for name in by_addon.keys() - addons.keys():
        nearest = difflib.get_close_matches(str(name), addons, n=1)
        hint = f'Did you mean "{nearest[0]}"?' if nearest else f"The addons are: {', '.join(addons)}."
        given = "a state is" if what == "states" else f"{what} are"
        raise InvalidInput(f'{given} given for "{name}", but no Addon has that name. {hint}')


def assignments_of(addons: Mapping[str, Addon], states: States) -> dict[str, Assignment]:
    """For a command or a call. A state in `states`, None included, overrides the document's."""
    check_names(addons, states)
    return {
        name: Assignment(addon, State.from_toggle(states.get(name, addon.spec.state))) for name, addon in addons.items()
    }
