"""The rollout record of one addon in one Fleet: which revision each cluster has, and how the rollout stands.

Field names are the stored format. A later release may add fields with defaults.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from addonctl.fleet.removals import Removals
from addonctl.model import compressed
from addonctl.model.objects import Obj
from addonctl.model.revision import History, Pin, Revision, snapshots_of

FORMAT = 1


@dataclass(frozen=True, slots=True)
class StageState:
    # Its present revision: the last that all of its clusters were ready on. Empty for the record's `good`.
    revision: str = ""
    # The rest is about the revision that is being rolled out.
    asked: bool = False
    approved: bool = False
    passed: bool = False
    # When its soak began, and a digest of the clusters that have been ready since.
    since: int = 0
    ready: str = ""


@dataclass(frozen=True, slots=True)
class Rollback:
    # The documents' revision that it holds off. Empty once they have changed.
    of: str
    to: str
    # The clusters whose failure caused it, unless a person has.
    failed: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Record:
    # What every cluster gets that nothing below gives another. Empty if that was lost with an earlier record.
    good: str
    # The Addon's spec at each revision that is in use.
    specs: Mapping[str, Obj] = field(repr=False)
    reached: Mapping[str, str] = field(default_factory=dict)
    # Clusters that were failing before they were reached, and have not been ready since. That is no revision's fault.
    excused: tuple[str, ...] = ()
    # The verdicts on clusters in `reached`, for the revision that each has there. One with neither is in progress.
    failed: tuple[str, ...] = ()
    passed: tuple[str, ...] = ()
    # Failures that someone has approved.
    waived: tuple[str, ...] = ()
    # Since when each cluster has been in progress, in seconds since the epoch.
    since: Mapping[str, int] = field(default_factory=dict)
    # The documents' revision when an earlier record was found to be lost. The rollout of that revision is halted.
    lost: str = ""
    removals: Removals = field(default_factory=Removals)
    # The documents' revision, and the rest of each revision in `specs`. An earlier release stored none of them.
    latest: str = ""
    entries: Mapping[str, Obj] = field(default_factory=dict, repr=False)
    pins: Mapping[str, Mapping[str, Pin]] = field(default_factory=dict)
    # Clusters that keep this revision until they are reached, whatever their stage or the Fleet has moved on to.
    staying: Mapping[str, str] = field(default_factory=dict)
    stages: Mapping[str, StageState] = field(default_factory=dict)
    rollback: Rollback | None = None
    history: History = ()
    # Fields that a later release has stored. They are written back as they are.
    unknown: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @property
    def is_held_back(self) -> bool:
        return bool(self.rollback and self.rollback.of)

    @property
    def target(self) -> str:
        """The revision that every cluster is to get."""
        return self.rollback.to if self.rollback and self.rollback.of else self.latest

    def revision_for(self, cluster: str, stage: str) -> str:
        if cluster in self.reached:
            return self.reached[cluster]
        return self.staying.get(cluster, self.stages.get(stage, StageState()).revision or self.good)

    def revision(self, name: str, entry: Obj | None = None) -> Revision:
        """`entry` stands in where none is stored."""
        return Revision(self.specs[name], self.entries.get(name, entry or {}), self.pins.get(name, {}))

    def name_of(self, revision: Revision) -> str:
        """A revision keeps its name when it gets pins that it lacked."""
        known = (name for name in dict.fromkeys((self.latest, *self.specs)) if name in self.specs)
        found = (name for name in known if self.revision(name, revision.entry).agrees_with(revision))
        return next(found, "") or revision.name

    def with_revision(self, name: str, revision: Revision) -> "Record":
        return replace(
            self,
            specs={**self.specs, name: revision.spec},
            entries={**self.entries, name: revision.entry},
            pins={**self.pins, name: {**revision.pins, **self.pins.get(name, {})}},
        )

    def in_use(self) -> set[str]:
        of_stages = (each.revision for each in self.stages.values())
        return {self.good, self.latest, self.target, *self.reached.values(), *self.staying.values(), *of_stages} - {""}

    def without_unused(self) -> "Record":
        used = self.in_use()
        return replace(
            self,
            specs={name: each for name, each in self.specs.items() if name in used},
            entries={name: each for name, each in self.entries.items() if name in used},
            pins={name: each for name, each in self.pins.items() if name in used},
            rollback=self.rollback if self.rollback and self.rollback.to in used else None,
        )

    def snapshots(self) -> set[str]:
        return snapshots_of(self.history) | {self.revision(name).snapshot for name in self.specs}

    def encode(self) -> bytes:
        known = _adapter().dump_python(self, mode="json", exclude={"unknown"})
        return compressed.write_json({"format": FORMAT, **known, **self.unknown})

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
        return record if record.in_use() <= record.specs.keys() else None


_STORED = [each.name for each in fields(Record) if each.name != "unknown"]


@cache
def _adapter() -> TypeAdapter[Record]:
    return TypeAdapter(Record)
