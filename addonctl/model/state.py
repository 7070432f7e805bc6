"""The three states of an addon."""

import reprlib
from enum import StrEnum

from addonctl.model.errors import InvalidInput
from addonctl.model.guard import guard


class State(StrEnum):
    """What a pass does with an addon: install it, remove it, or leave it alone."""

    ENABLED = "enabled"
    DISABLED = "disabled"
    UNMANAGED = "unmanaged"

    @classmethod
    def from_toggle(cls, toggle: object) -> "State":
        """Read a platform's toggle. `None` is unmanaged: absence is never an order to delete."""
        if toggle is None:
            return _state_without_toggle()
        if isinstance(toggle, bool | str):
            word = str(toggle).lower()
            word = {"true": "enabled", "false": "disabled"}.get(word, word)
            if word in tuple(cls):
                return cls(word)
        raise InvalidInput(f"{reprlib.repr(toggle)} is not a state. Use enabled, disabled, unmanaged, true or false.")


@guard
def _state_without_toggle() -> State:
    """A platform that has lost or never had the toggle must not remove the addon."""
    return State.UNMANAGED
