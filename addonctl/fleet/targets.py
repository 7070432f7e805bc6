"""Which revision a rollout works towards: the documents', or one that is rolled back to. Pure."""

from collections.abc import Mapping
from dataclasses import replace

from addonctl.fleet.record import Record, Rollback, StageState
from addonctl.model import revision as revisions
from addonctl.model.guard import guard
from addonctl.model.revision import Ending, HistoryEntry, Revision

# In a history, in place of a manager: for a rollback by `onFailure`, and for a revision that an earlier release left.
AUTOMATIC, UNKNOWN = "onFailure", "unknown"


@guard
def first_record(revision: Revision, reported: Mapping[str, str], last_good: str) -> Record:
    """`reported` are the clusters' revisions and `last_good` is the Fleet's status. Either may show a lost record."""
    name = revision.name
    if {*reported.values(), last_good} <= {"", name}:
        return Record(name, {}).with_revision(name, revision)
    reached = {cluster: each for cluster, each in reported.items() if each == name}
    return Record("", {}, reached, lost=name).with_revision(name, revision)


def with_latest(record: Record, revision: Revision, manager: str, now: float) -> Record:
    """`revision` is what the documents say now. A new one ends a rollback's hold."""
    name = record.name_of(revision)
    # Under an earlier release, every revision had the Fleet's present entry.
    record = replace(record, entries={each: record.entries.get(each, revision.entry) for each in record.specs})
    record = _with_pins_in_history(record.with_revision(name, revision), name)
    if name == record.latest:
        return record
    if not record.history and record.good not in ("", name):
        record = _with_entry(record, record.good, UNKNOWN, now)
        record = replace(record, history=revisions.ended(record.history, Ending.COMPLETE))
    return _retargeted(record, replace(record, latest=name, rollback=_without_hold(record)), manager, now)


def rolled_back(record: Record, name: str, manager: str, now: float, failed: tuple[str, ...] = ()) -> Record:
    """The record has that revision. If it is the documents' own, the hold ends and it is rolled out like any other."""
    rollback = _without_hold(record) if name == record.latest else Rollback(record.latest, name, failed)
    return _retargeted(record, replace(record, rollback=rollback), manager, now)


def _without_hold(record: Record) -> Rollback | None:
    return replace(record.rollback, of="") if record.rollback else None


def _retargeted(before: Record, after: Record, manager: str, now: float) -> Record:
    if after.target == before.target:
        return after
    return _with_entry(replace(after, stages=without_progress(after.stages)), after.target, manager, now)


@guard
def without_progress(stages: Mapping[str, StageState]) -> Mapping[str, StageState]:
    """An approval and a soak are for one rollout of one revision."""
    return {name: StageState(each.revision) for name, each in stages.items() if each.revision}


def _with_entry(record: Record, name: str, manager: str, now: float) -> Record:
    revision = record.revision(name)
    entry = HistoryEntry(0, name, int(now), manager, pins=revision.pins, snapshot=revision.snapshot)
    return replace(record, history=revisions.appended(record.history, replace(entry, rollback=record.is_held_back)))


def _with_pins_in_history(record: Record, name: str) -> Record:
    """For a revision that has got its pins only now."""
    if not (record.history and (last := record.history[-1]).revision == name and last.pins != record.pins[name]):
        return record
    revision = record.revision(name)
    return replace(
        record, history=(*record.history[:-1], replace(last, pins=revision.pins, snapshot=revision.snapshot))
    )
