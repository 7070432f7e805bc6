"""Reading a history: what each revision changed, and which one a rollback goes to."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from addonctl.concurrency import together
from addonctl.engine.snapshots import Snapshot, Snapshots
from addonctl.model.errors import InvalidInput, RollbackRefused
from addonctl.model.guard import guard
from addonctl.model.objects import timestamp
from addonctl.model.revision import OWN, History, HistoryEntry


@dataclass(frozen=True, slots=True)
class HistoryItem:
    """One entry of a history, as users see it."""

    number: int
    revision: str
    version: str
    time: str
    manager: str
    outcome: str
    rollback: bool
    # Places in the documents, and never their values.
    changes: tuple[str, ...]

    @classmethod
    def of(cls, e: HistoryEntry, changes: Iterable[str]) -> "HistoryItem":
        return cls(e.number, e.revision, e.version, timestamp(e.time), e.manager, e.ending, e.rollback, tuple(changes))


async def described(history: History, snapshots: Snapshots) -> list[HistoryItem]:
    pairs = list(zip(history, await together(map(snapshots.load, history)), strict=True))
    return [
        HistoryItem.of(now[0], _changes(before, now) if before else ["first revision"] * (now[0].number == 1))
        for before, now in zip([None, *pairs], pairs, strict=False)
    ]


def _changes(before: tuple[HistoryEntry, Snapshot | None], now: tuple[HistoryEntry, Snapshot | None]) -> Iterator[str]:
    (old, old_snapshot), (new, new_snapshot) = before, now
    if new.rollback:
        yield "rollback"
    for key in (key for key in new.pins if key in old.pins and old.pins[key].content != new.pins[key].content):
        was, becomes, whose = old.pins[key].version, new.pins[key].version, f" of the override {key}" * (key != OWN)
        commit = f" (commit {new.pins[key].commit[:12]})" * bool(new.pins[key].commit)
        yield (f"content{whose}" if was == becomes else f"version{whose} {was} -> {becomes}") + commit
    if old_snapshot and new_snapshot:
        places = _places(old_snapshot.revision.spec, new_snapshot.revision.spec, "")
        yield from (each for each in places if each != "source.helm.version" or old.version == new.version)
        yield from _places(old_snapshot.revision.entry, new_snapshot.revision.entry, "fleet")


def _places(old: Any, new: Any, path: str) -> Iterator[str]:
    if old == new:
        return
    if not (isinstance(old or {}, dict) and isinstance(new or {}, dict) and (old or new)):
        yield path
        return
    for key in sorted({*(old or ()), *(new or ())}):
        yield from _places((old or {}).get(key), (new or {}).get(key), f"{path}.{key}".lstrip("."))


def named(history: History, to: str) -> HistoryEntry:
    """By its number, or by its revision."""
    if found := next((each for each in reversed(history) if to in (str(each.number), each.revision)), None):
        return found
    known = ", ".join(str(each.number) for each in history) or "none"
    raise InvalidInput(f'the history has no revision "{to}". It has: {known}.')


def previous(history: History) -> HistoryEntry:
    """The way back. After a rollback that is the same one, so a command that is repeated goes no further."""
    if history and history[-1].rollback:
        return history[-1]
    if found := last_good_before(history):
        return found
    cause = "no earlier revision was applied whole" if len(history) > 1 else "it has had no earlier revision"
    raise RollbackRefused(f"{cause}, and a rollback never undoes a first install. To remove the addon, disable it.")


@guard
def last_good_before(history: History) -> HistoryEntry | None:
    earlier = (each for each in reversed(history) if each.revision != history[-1].revision)
    return next((each for each in earlier if each.was_applied_whole), None)


async def snapshot_of(entry: HistoryEntry, snapshots: Snapshots) -> Snapshot:
    if found := await snapshots.load(entry):
        return found
    place = f"{snapshots.ref(entry.snapshot)} is missing or damaged" if entry.snapshot else "this cluster has no copy"
    raise RollbackRefused(f"the documents of revision {entry.revision} cannot be had: {place}. Apply them yourself.")
