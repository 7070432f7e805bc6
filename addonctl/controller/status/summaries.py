"""Results as statuses. They hold nothing that depends on the pass, so a cluster at rest causes no write."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence

from addonctl.model import conditions as kstatus
from addonctl.model.objects import Obj, timestamp
from addonctl.model.results import Action, AddonResult, Reason, ResourceResult, release_name, status_of
from addonctl.model.statuses import Condition, Counts, Listed, Summary

_LONGEST_MESSAGE = 1000
# The first shard reads from a report whether a removal is due, so those rows must not be cut off.
_RANKS: dict[str, int] = {Reason.APPROVAL: 0, Reason.DELAY: 0, Reason.HOOK: 2}


def cut(text: str, longest: int = _LONGEST_MESSAGE) -> str:
    return text if len(text) <= longest else f"{text[: longest - 3]}..."


def now() -> str:
    return timestamp(time.time())


def versions(addons: Iterable[tuple[str, str | None, str | None]]) -> str | None:
    """From each addon's name, version and revision."""
    return cut(", ".join(f"{name} {release_name(*rest)}" for name, *rest in addons if any(rest))) or None


def summary(result: AddonResult, most: int) -> Summary:
    """With at most `most` objects in each list."""

    def first(rows: Iterable[ResourceResult]) -> list[Listed] | None:
        ordered = sorted(rows, key=lambda each: (_RANKS.get(each.reason or "", 1), str(each)))[:most]
        return [
            Listed(object=str(each), reason=each.reason or "", message=cut(each.message, 300)) for each in ordered
        ] or None

    rows = [each for each in result.resources if each.reason is not Reason.WAITING]
    return Summary(
        state=result.state,
        phase=result.phase,
        message=cut(result.message),
        version=result.version or None,
        counts=Counts(**Counter(found[0] for each in rows if (found := status_of(each)))),
        blocking=first(each for each in rows if each.blocking),
        skipped=first(each for each in rows if each.action is Action.SKIP and not each.blocking),
        kept=first(each for each in rows if each.action is Action.KEEP),
        warnings=[cut(each) for each in result.warnings[:most]] or None,
    )


def conditions(phase: str, message: str, generation: int, before: Sequence[Obj]) -> list[Condition]:
    return list(map(Condition.model_validate, kstatus.of(phase, message, generation, before)))
