"""How a change to an Addon spreads over a fleet. Pure: a record and the clusters' standing in, a record out."""

import gzip
import json
import math
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple

from addonctl.model.addon import Addon
from addonctl.model.fleet import Rollout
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

    def revision_for(self, cluster: str) -> str:
        return self.reached.get(cluster, self.good)

    def encode(self) -> bytes:
        return gzip.compress(json.dumps({"format": FORMAT, **asdict(self)}).encode(), mtime=0)

    @classmethod
    def decode(cls, data: bytes) -> "Record | None":
        """None if it is damaged or newer."""
        try:
            stored = json.loads(gzip.decompress(data))
            record = cls(stored["good"], stored["specs"], stored["reached"], tuple(stored["excused"]))
            whole = stored["format"] == FORMAT and {record.good, *record.reached.values()} <= record.specs.keys()
        except (ValueError, KeyError, TypeError, AttributeError, OSError, EOFError, zlib.error):
            return None
        return record if whole else None


class Standing(NamedTuple):
    """What an enabled cluster last reported."""

    revision: str
    phase: str
    # Paused or unreachable: it neither holds a rollout up nor counts for it.
    away: bool = False


@dataclass(frozen=True, slots=True)
class Progress:
    record: Record
    phase: str
    updated: int
    failed: tuple[str, ...] = ()


def spec_of(addon: Addon) -> Obj:
    return addon.spec.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude={"state"})


def revision_of(spec: Obj) -> str:
    return digest(spec)[:12]


def advance(record: Record | None, spec: Obj, clusters: Mapping[str, Standing], policy: Rollout) -> Progress:
    target = revision_of(spec)
    record = record or Record(target, {target: spec})
    present = {name: each for name, each in clusters.items() if not each.away}
    reached = {name: each for name, each in present.items() if record.revision_for(name) == target}
    reported = {name: each.phase for name, each in reached.items() if each.revision == target}
    updated = sum(phase == Phase.READY for phase in reported.values())
    if target == record.good:
        # Back to the last good revision: whoever had moved on returns at once.
        return Progress(Record(target, {target: spec}), COMPLETE, updated)

    failed = tuple(sorted(name for name, phase in reported.items() if phase in _BAD and name not in record.excused))
    if len(failed) >= max(1, policy.max_failures):
        return Progress(record, HALTED, updated, failed)
    in_progress = sum(reported.get(name) not in (Phase.READY, *_BAD) for name in reached)
    waiting = [name for name in present if name not in reached]
    if not (waiting or in_progress) and (updated or not clusters):
        return Progress(Record(target, {target: spec}), COMPLETE, updated, failed)

    # Those that an abandoned revision broke go first.
    moved = record.reached
    waiting.sort(key=lambda name: (name not in moved, not (name in moved and present[name].phase in _BAD), name))
    admitted = waiting[: max(0, _limit(policy, len(clusters)) - in_progress)]
    assigned = {**record.reached, **dict.fromkeys(admitted, target)}
    ailing = (name for name in admitted if name not in record.reached and present[name].phase in _BAD)
    specs = {
        revision: each
        for revision, each in {**record.specs, target: spec}.items()
        if revision in (record.good, *set(assigned.values()))
    }
    record = replace(record, specs=specs, reached=assigned, excused=tuple(sorted({*record.excused, *ailing})))
    return Progress(record, PROGRESSING, updated, failed)


def _limit(policy: Rollout, total: int) -> int:
    limit = policy.max_in_progress
    return limit if isinstance(limit, int) else math.ceil(total * int(limit.removesuffix("%")) / 100)
