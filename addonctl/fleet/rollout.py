"""How a change to an Addon spreads over a fleet. Pure: a record and the clusters' statuses in, a record out."""

import gzip
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from addonctl.model import compressed
from addonctl.model.addon import Addon
from addonctl.model.fleet import Rollout
from addonctl.model.guard import guard
from addonctl.model.objects import Obj, digest
from addonctl.model.results import Phase

FORMAT = 1
COMPLETE, PROGRESSING, HALTED = "complete", "progressing", "halted"
_BAD = (Phase.FAILED, Phase.BLOCKED)


@dataclass(frozen=True, slots=True)
class Record:
    """Stored, so its field names never change."""

    # What every cluster gets that is not in `reached`.
    good: str
    # The Addon's spec at each revision that is in use.
    specs: Mapping[str, Obj] = field(repr=False)
    reached: Mapping[str, str] = field(default_factory=dict)
    # Clusters that were failing before they were reached. That is not the new revision's fault.
    excused: tuple[str, ...] = ()
    # The verdicts on clusters in `reached`, for the revision that each has there. One with neither is in progress.
    failed: tuple[str, ...] = ()
    passed: tuple[str, ...] = ()
    # Fields that a later release has stored. They are written back as they are.
    unknown: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def revision_for(self, cluster: str) -> str:
        return self.reached.get(cluster, self.good)

    def encode(self) -> bytes:
        known = {name: getattr(self, name) for name in _STORED}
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
        return record if {record.good, *record.reached.values()} <= record.specs.keys() else None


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


def advance(record: Record | None, spec: Obj, clusters: Mapping[str, ClusterStatus], policy: Rollout) -> Progress:
    """`clusters` are those on which the addon is enabled now. The record may name others."""
    target = revision_of(spec)
    record = record or Record(target, {target: spec})
    complete = Record(target, {target: spec}, unknown=record.unknown)
    updated = sum(
        record.revision_for(name) == each.revision == target and each.phase == Phase.READY and not each.away
        for name, each in clusters.items()
    )
    if target == record.good:
        # Back to the last good revision: whoever had moved on returns at once.
        return Progress(complete, COMPLETE, updated)

    record = with_verdicts(record, target, clusters)
    reached = {name for name, revision in record.reached.items() if revision == target}
    failed = tuple(sorted(reached.intersection(record.failed)))
    if len(failed) >= max(1, policy.max_failures):
        return Progress(record, HALTED, updated, failed)
    in_progress = reached.difference(record.failed, record.passed)
    waiting = [name for name, each in clusters.items() if not each.away and name not in reached]
    if not (waiting or in_progress) and (updated or not (clusters or failed)):
        return Progress(complete, COMPLETE, updated, failed)
    free = max(0, _limit(policy, len(clusters)) - len(in_progress))
    absent = tuple(sorted(name for name in in_progress if name not in clusters or clusters[name].away))
    return Progress(_admit(record, spec, waiting, clusters, free), PROGRESSING, updated, failed, absent)


@guard
def with_verdicts(record: Record, target: str, clusters: Mapping[str, ClusterStatus]) -> Record:
    """Promise 16: only a cluster's own report changes its verdict. Being paused, unmanaged or deselected does not."""
    failed, passed = set(record.failed), set(record.passed)
    for name, each in clusters.items():
        if record.reached.get(name) != target:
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


def _admit(record: Record, spec: Obj, waiting: list[str], clusters: Mapping[str, ClusterStatus], free: int) -> Record:
    target, moved = revision_of(spec), record.reached
    # Those that an abandoned revision broke go first.
    waiting.sort(key=lambda name: (name not in moved, not (name in moved and clusters[name].phase in _BAD), name))
    admitted = set(waiting[:free])
    reached = {**moved, **dict.fromkeys(waiting[:free], target)}
    ailing = (name for name in admitted if name not in moved and clusters[name].phase in _BAD)
    in_use = {record.good, *reached.values()}
    return replace(
        record,
        specs={revision: each for revision, each in {**record.specs, target: spec}.items() if revision in in_use},
        reached=reached,
        excused=tuple(sorted({*record.excused, *ailing})),
        failed=tuple(name for name in record.failed if name not in admitted),
        passed=tuple(name for name in record.passed if name not in admitted),
    )


def _limit(policy: Rollout, total: int) -> int:
    limit = policy.max_in_progress
    return limit if isinstance(limit, int) else math.ceil(total * int(limit.removesuffix("%")) / 100)
