"""How a change to an Addon spreads over a fleet. Pure: a record and the clusters' statuses in, a record out."""

import gzip
import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cache
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from addonctl.fleet.removals import Removals
from addonctl.model import compressed
from addonctl.model.addon import Addon
from addonctl.model.fleet import Rollout, count_of, seconds_of
from addonctl.model.guard import guard
from addonctl.model.objects import Obj, digest
from addonctl.model.results import Phase

FORMAT = 1
COMPLETE, PROGRESSING, HALTED = "complete", "progressing", "halted"
_BAD = (Phase.FAILED, Phase.BLOCKED)


@dataclass(frozen=True, slots=True)
class Record:
    """Stored, so its field names never change."""

    # What every cluster gets that is not in `reached`. Empty if that was lost with an earlier record.
    good: str
    # The Addon's spec at each revision that is in use.
    specs: Mapping[str, Obj] = field(repr=False)
    reached: Mapping[str, str] = field(default_factory=dict)
    # Clusters that were failing before they were reached. That is not the new revision's fault.
    excused: tuple[str, ...] = ()
    # The verdicts on clusters in `reached`, for the revision that each has there. One with neither is in progress.
    failed: tuple[str, ...] = ()
    passed: tuple[str, ...] = ()
    # Failures that someone has approved.
    waived: tuple[str, ...] = ()
    # Since when each cluster has been in progress, in seconds since the epoch.
    since: Mapping[str, int] = field(default_factory=dict)
    # The Addon's revision when an earlier record was found to be lost. The rollout of that revision is halted.
    lost: str = ""
    removals: Removals = field(default_factory=Removals)
    # Fields that a later release has stored. They are written back as they are.
    unknown: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def revision_for(self, cluster: str) -> str:
        return self.reached.get(cluster, self.good)

    def encode(self) -> bytes:
        known = {name: getattr(self, name) for name in _STORED} | {"removals": asdict(self.removals)}
        return gzip.compress(json.dumps({"format": FORMAT, **known, **self.unknown}).encode(), mtime=0)

    @classmethod
    def decode(cls, data: bytes) -> "Record | None":
        """None if it is damaged or newer."""
        try:
            stored = compressed.read_json(data)
            if stored.pop("format") != FORMAT:
                return None
            known = {name: stored.pop(name) for name in _STORED if name in stored}
            record = _adapter().validate_python(known | {"unknown": stored})
        except (ValueError, KeyError):
            return None
        return record if {record.good, *record.reached.values()} - {""} <= record.specs.keys() else None


_STORED = [each.name for each in fields(Record) if each.name != "unknown"]


@cache
def _adapter() -> TypeAdapter[Record]:
    return TypeAdapter(Record)


class ClusterStatus(NamedTuple):
    """What an enabled cluster last reported."""

    revision: str
    phase: str
    # It gets no pass now, so a rollout passes it over.
    away: bool = False
    # Unreachable or unready. Once it has the new revision, that counts as the revision's failure.
    down: bool = False


@dataclass(frozen=True, slots=True)
class Progress:
    record: Record
    phase: str
    updated: int
    failed: tuple[str, ...] = ()
    # Clusters that got the revision and left before they were ready on it. Each still takes up a place.
    absent: tuple[str, ...] = ()


def spec_of(addon: Addon) -> Obj:
    return addon.spec.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude={"state"})


def revision_of(spec: Obj) -> str:
    return digest(spec)[:12]


@guard
def first_record(spec: Obj, reported: Mapping[str, str], last_good: str) -> Record:
    """`reported` are the clusters' revisions and `last_good` is the Fleet's status. Either may show a lost record."""
    target = revision_of(spec)
    if {*reported.values(), last_good} <= {"", target}:
        return Record(target, {target: spec})
    return Record("", {target: spec}, {name: each for name, each in reported.items() if each == target}, lost=target)


def failures(record: Record, target: str) -> tuple[str, ...]:
    return tuple(name for name in record.failed if record.reached.get(name) == target)


def is_halted(record: Record, target: str, policy: Rollout) -> bool:
    return record.lost == target or len(failures(record, target)) >= max(1, policy.max_failures)


def approved(record: Record, shown: Collection[str]) -> Record:
    """The rollout goes on past these failures. Any other halts it again."""
    agreed = set(record.failed).intersection(shown)
    return replace(
        record,
        lost="",
        failed=tuple(name for name in record.failed if name not in agreed),
        passed=tuple(sorted({*record.passed, *agreed})),
        waived=tuple(sorted({*record.waived, *agreed})),
    )


def next_deadline(record: Record, policy: Rollout) -> float | None:
    return min(record.since.values()) + seconds_of(policy.progress_deadline) if record.since else None


def advance(
    record: Record | None, spec: Obj, clusters: Mapping[str, ClusterStatus], policy: Rollout, now: float = 0
) -> Progress:
    """`clusters` are those on which the addon is enabled now. The record may name others."""
    target = revision_of(spec)
    record = record or Record(target, {target: spec})
    complete = Record(target, {target: spec}, removals=record.removals, unknown=record.unknown)
    updated = sum(
        record.revision_for(name) == each.revision == target and each.phase == Phase.READY and not each.away
        for name, each in clusters.items()
    )
    if target == record.good:
        # Back to the last good revision: whoever had moved on returns at once.
        return Progress(complete, COMPLETE, updated)

    record = with_deadlines(with_verdicts(record, target, clusters), target, policy, now)
    reached = {name for name, revision in record.reached.items() if revision == target}
    failed = failures(record, target)
    if is_halted(record, target, policy):
        return Progress(record, HALTED, updated, failed)
    in_progress = reached.difference(record.failed, record.passed)
    waiting = [name for name, each in clusters.items() if not each.away and name not in reached]
    if not (waiting or in_progress) and (updated or not (clusters or failed)):
        return Progress(complete, COMPLETE, updated, failed)
    free = max(0, count_of(policy.max_in_progress, len(clusters)) - len(in_progress))
    absent = tuple(sorted(name for name in in_progress if name not in clusters or clusters[name].away))
    record = with_deadlines(_admit(record, spec, waiting, clusters, free), target, policy, now)
    return Progress(record, PROGRESSING, updated, failed, absent)


@guard
def with_verdicts(record: Record, target: str, clusters: Mapping[str, ClusterStatus]) -> Record:
    """Promise 16: only a cluster's own report changes its verdict. Being paused, unmanaged or deselected does not."""
    failed, passed = set(record.failed), set(record.passed)
    for name, each in clusters.items():
        if record.reached.get(name) != target or name in record.waived:
            continue
        phase = each.phase if each.revision == target else ""
        if each.down or (phase in _BAD and name not in record.excused):
            failed.add(name)
            passed.discard(name)
        elif phase in (Phase.READY, *_BAD) and not (each.away and name in failed):
            failed.discard(name)
            passed.add(name)
        elif phase == Phase.PROGRESSING:
            passed.discard(name)
    return replace(record, failed=tuple(sorted(failed)), passed=tuple(sorted(passed)))


@guard
def with_deadlines(record: Record, target: str, policy: Rollout, now: float) -> Record:
    """A cluster that has been in progress for `progressDeadline` has failed."""
    judged = {*record.failed, *record.passed}
    in_progress = (name for name, revision in record.reached.items() if revision == target and name not in judged)
    since = {name: record.since.get(name, int(now)) for name in in_progress}
    late = {name for name, at in since.items() if now - at > seconds_of(policy.progress_deadline)}
    on_time = {name: at for name, at in since.items() if name not in late}
    return replace(record, since=on_time, failed=tuple(sorted({*record.failed, *late})))


def _admit(record: Record, spec: Obj, waiting: list[str], clusters: Mapping[str, ClusterStatus], free: int) -> Record:
    target, moved = revision_of(spec), record.reached
    # Those that an abandoned revision broke go first.
    waiting.sort(key=lambda name: (name not in moved, not (name in moved and clusters[name].phase in _BAD), name))
    admitted = set(waiting[:free])
    reached = {**moved, **dict.fromkeys(waiting[:free], target)}
    # Without a last good revision, clusters are blocked for that reason alone.
    ailing = (name for name in admitted if record.good and name not in moved and clusters[name].phase in _BAD)
    in_use = {record.good, *reached.values()}
    return replace(
        record,
        specs={revision: each for revision, each in {**record.specs, target: spec}.items() if revision in in_use},
        reached=reached,
        excused=tuple(sorted({*record.excused, *ailing})),
        failed=tuple(name for name in record.failed if name not in admitted),
        passed=tuple(name for name in record.passed if name not in admitted),
        waived=tuple(name for name in record.waived if name not in admitted),
    )
