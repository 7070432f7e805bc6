"""Promise 16: on which of a Fleet's clusters an addon's removal may begin. Pure, and decided once for all shards."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from addonctl.model.guard import guard
from addonctl.model.policies import Removal, count_of, seconds_of

# An edit of a Fleet that removes an addon from this many clusters is held.
MANY = 5
_LARGE_FLEET = 10


class Need(Enum):
    """What is known of a cluster whose toggle is disabled."""

    # It has yet to get a pass with that toggle. LIKELY if the addon was enabled until then.
    UNKNOWN = auto()
    LIKELY = auto()
    # It gets no pass for now.
    AWAY = auto()
    # It has objects to delete, and the removal delay is running, or has passed.
    DELAYED = auto()
    ASKING = auto()
    # The pass is busy with, or held up by, something else.
    OTHER = auto()
    # Nothing is left there for this Fleet to remove.
    NONE = auto()


@dataclass(frozen=True, slots=True)
class Removals:
    """Stored in the rollout record, so its field names never change."""

    # The version of the Fleet that was last judged, and the clusters that it disables.
    fleet: str = ""
    disabled: tuple[str, ...] = ()
    # Those that an edit has disabled, while it is not known on how many of them the addon is installed.
    edited: tuple[str, ...] = ()
    held: tuple[str, ...] = ()
    allowed: tuple[str, ...] = ()
    # When each removal that still counts against the limit was allowed, in seconds since the epoch.
    counted: Mapping[str, int] = field(default_factory=dict)


def decide(
    before: Removals, version: str, needs: Mapping[str, Need], policy: Removal | None, size: int, now: float
) -> Removals:
    """`needs` has each cluster whose toggle is disabled, and `size` is the number of all the Fleet's clusters."""
    pending = {name for name, need in needs.items() if need is not Need.NONE}
    asking = {name for name, need in needs.items() if need is Need.ASKING}
    allowed, held = pending.intersection(before.allowed), pending.intersection(before.held)
    edited = needs.keys() & {*before.edited, *(needs.keys() - before.disabled if version != before.fleet else ())}
    held, edited = _with_mass_edit(held, edited, needs)
    counted = {name: at for name, at in before.counted.items() if policy and now - at < seconds_of(policy.per)}
    due = asking - allowed - held - edited
    coming = {name for name in pending if needs[name] in (Need.LIKELY, Need.DELAYED, Need.ASKING)} - allowed
    if due and policy and is_over_the_limit({*counted, *coming}, policy, size):
        held, due = held | (coming - edited), set()
    counted |= dict.fromkeys(due if policy else (), int(now))
    return Removals(version, _sorted(needs), _sorted(edited), _sorted(held), _sorted(allowed | due), counted)


def _with_mass_edit(held: set[str], edited: set[str], needs: Mapping[str, Need]) -> tuple[set[str], set[str]]:
    """The new `held` and `edited`. A mass edit is held once one of its clusters asks to remove the addon.

    A report of nothing to remove may be from before the addon was last enabled, so that cluster stays in `edited`.
    """
    losing = {name for name in edited if needs[name] is not Need.NONE}
    if not any(needs[name] is Need.ASKING for name in losing):
        return held, edited if is_mass_edit(held | edited) else set()
    if is_mass_edit(held | {name for name in losing if needs[name] not in (Need.UNKNOWN, Need.LIKELY)}):
        return held | losing, edited - losing
    return held, edited if is_mass_edit(held | losing) else set()


def _sorted(clusters: Collection[str]) -> tuple[str, ...]:
    return tuple(sorted(clusters))


@guard
def is_mass_edit(clusters: Collection[str]) -> bool:
    return len(clusters) >= MANY


@guard
def is_over_the_limit(clusters: Collection[str], policy: Removal, size: int) -> bool:
    return len(clusters) > count_of(policy.max, size)


def approved(removals: Removals, shown: Collection[str], now: float) -> Removals:
    """They count against the limit like any other."""
    agreed = set(removals.held).intersection(shown)
    return replace(
        removals,
        held=tuple(name for name in removals.held if name not in agreed),
        allowed=tuple(sorted({*removals.allowed, *agreed})),
        counted={**removals.counted, **dict.fromkeys(agreed, int(now))},
    )


def warnings(policy: Removal | None, size: int) -> list[str]:
    if policy or size < _LARGE_FLEET:
        return []
    return ['it has no removal limit, so wrong toggles could remove an addon everywhere. Add "removal: {max: 10%}".']
