"""A phase as the conditions that kstatus reads."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from addonctl.model.objects import Obj, timestamp

_GOOD = ("ready", "removed", "unmanaged")
# Kubernetes' own type for a condition refuses a longer message.
_LONGEST_MESSAGE = 32_768


def of(phase: str, message: str, generation: int | None, before: Iterable[Mapping[str, Any]]) -> list[Obj]:
    """`Ready` always, and `Reconciling` or `Stalled` while true. One that has not changed keeps its time."""
    wanted = {"Ready": phase in _GOOD}
    if phase not in _GOOD:
        wanted["Reconciling" if phase == "progressing" else "Stalled"] = True
    since = {(each.get("type"), each.get("status")): each.get("lastTransitionTime") for each in before}
    return [
        {
            "type": name,
            "status": str(holds),
            "reason": phase.capitalize(),
            "message": message[:_LONGEST_MESSAGE],
            "lastTransitionTime": since.get((name, str(holds))) or timestamp(datetime.now(UTC).timestamp()),
        }
        | ({} if generation is None else {"observedGeneration": generation})
        for name, holds in wanted.items()
    ]
