"""Telling a repair from contention with another writer."""

import time
from dataclasses import dataclass, field

from addonctl.model.objects import Ref
from addonctl.model.results import WRITES, AddonResult, Reason, ref_of

MOST_REPAIRS = 10
_WINDOW = 60.0
_LONGEST_PAUSE = 600.0


@dataclass(slots=True)
class Contention:
    """For one addon on one cluster."""

    _repairs: dict[Ref, list[float]] = field(default_factory=dict)
    # Until when an object's changes bring no pass, and how long that pause is.
    _pauses: dict[Ref, tuple[float, float]] = field(default_factory=dict)

    def note(self, result: AddonResult) -> int:
        """Returns for how many objects this pass began or prolonged a pause."""
        now = time.monotonic()
        repaired = {ref_of(each) for each in result.resources if each.reason is Reason.DRIFT and each.action in WRITES}
        recent = {ref: [at for at in times if now - at < _WINDOW] for ref, times in self._repairs.items()}
        self._repairs = {ref: times for ref, times in recent.items() if times}
        contended = 0
        for ref in repaired:
            self._repairs.setdefault(ref, []).append(now)
            until, length = self._pauses.get(ref, (0, 0))
            if now >= until and (length or len(self._repairs[ref]) > MOST_REPAIRS):
                length = min(length * 2 or _WINDOW, _LONGEST_PAUSE)
                self._pauses[ref] = now + length, length
                contended += 1
        # A pause that ends with nothing to repair ends the contention.
        self._pauses = {ref: pause for ref, pause in self._pauses.items() if now < pause[0]}
        return contended

    def pause(self, ref: Ref | None = None) -> float:
        """The seconds left for one object, or for the first that ends."""
        ends = [until for each, (until, _) in self._pauses.items() if ref in (None, each)]
        return max(0.01, min(ends) - time.monotonic() + 0.01) if ends else 0

    def warnings(self) -> tuple[str, ...]:
        return tuple(
            f"another writer keeps changing {ref}, so it is repaired less and less often. "
            "Stop that writer, or list the field in ignoreFields."
            for ref in sorted(self._pauses)
        )
