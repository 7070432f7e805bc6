"""The removal delay: a rename may arrive in two parts, and a toggle may flap."""

import time
from dataclasses import dataclass, field

from addonctl.model.objects import Ref


@dataclass(slots=True)
class RemovalDelay:
    """For one assignment. A restart forgets it, which only makes a delete wait longer."""

    seconds: float
    # Since when each delete has been in every plan.
    _since: dict[Ref, float] = field(default_factory=dict)

    def note(self, due: frozenset[Ref]) -> None:
        now = time.monotonic()
        self._since = {ref: self._since.get(ref, now) for ref in due}

    def overdue(self) -> frozenset[Ref] | None:
        """None where there is no delay."""
        now = time.monotonic()
        passed = frozenset(ref for ref, since in self._since.items() if now - since >= self.seconds)
        return passed if self.seconds > 0 else None

    def remaining(self) -> float:
        """Until all that is due may be done."""
        return max(self._since.values(), default=-self.seconds) + self.seconds - time.monotonic()
