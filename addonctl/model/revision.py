"""A revision: all that decides a render, pinned. And the history of the revisions that were applied."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from addonctl.model.addon import Addon
from addonctl.model.objects import Obj, digest

# The key of the pin for an Addon's own source. An override's pin is under the version that it asks for.
OWN = ""
HISTORY_LENGTH = 10


class Pin(NamedTuple):
    """What a source held when it was resolved."""

    version: str
    digest: str
    # Where it was found in Git, and for a tag, what tells that from all others. They are no part of a revision's name.
    commit: str = ""
    tag: str = ""

    @property
    def content(self) -> tuple[str, str]:
        return self.version, self.digest


def _own_version(pins: Mapping[str, Pin]) -> str:
    return pins[OWN].version if OWN in pins else ""


@dataclass(frozen=True)
class Revision:
    spec: Obj = field(repr=False)
    # A Fleet's entry for the addon, without its toggle.
    entry: Obj = field(default_factory=dict, repr=False)
    # A source has none if the spec itself fixes its content, or if it could not be fetched.
    pins: Mapping[str, Pin] = field(default_factory=dict)

    @cached_property
    def name(self) -> str:
        """For one that is new. A Fleet's record may know it under the name that it got before it had its pins."""
        contents = {key: pin.content for key, pin in self.pins.items()}
        return digest([self.spec, self.entry, contents] if self.entry or contents else self.spec)[:12]

    @cached_property
    def snapshot(self) -> str:
        """The key of the Secret that holds its documents and local files."""
        return digest([self.spec, self.entry, self.pins[OWN].content if OWN in self.pins else None])[:12]

    @property
    def version(self) -> str:
        return _own_version(self.pins)

    def agrees_with(self, other: "Revision") -> bool:
        """Whether they are the same, as far as both are pinned."""
        same_pins = all(pin.content == other.pins.get(key, pin).content for key, pin in self.pins.items())
        return same_pins and (self.spec, self.entry) == (other.spec, other.entry)


def spec_of(addon: Addon) -> Obj:
    return addon.spec.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude={"state"})


def needs_a_pin(addon: Addon) -> bool:
    """Inline objects and a URL with its checksum need none."""
    source = addon.spec.source
    return source is not None and (source.manifests is None or source.manifests.path is not None)


def is_from_files(addon: Addon) -> bool:
    """On disk or in Git."""
    return addon.spec.source is not None and addon.spec.source.path is not None


def tags_in(pins: Iterable[Mapping[str, Pin]]) -> dict[str, str]:
    """The commit at which each Git tag was found."""
    return {each[OWN].tag: each[OWN].commit for each in pins if OWN in each and each[OWN].tag}


def with_version(addon: Addon, version: str) -> Addon:
    source = addon.spec.source
    assert source and source.helm
    return with_source(addon, helm=source.helm.model_copy(update={"version": version}))


def with_source(addon: Addon, **changes: object) -> Addon:
    source = addon.spec.source and addon.spec.source.model_copy(update=changes)
    return addon.model_copy(update={"spec": addon.spec.model_copy(update={"source": source})})


class Ending(StrEnum):
    """How a revision stands, or how it stood when the next one came."""

    PROGRESSING = "progressing"
    FAILED = "failed"
    SUPERSEDED = "superseded"
    ROLLED_BACK = "rolled-back"
    # On one cluster.
    APPLIED = "applied"
    READY = "ready"
    UNREADY = "unready"
    # In a Fleet.
    HALTED = "halted"
    COMPLETE = "complete"


@dataclass(frozen=True, slots=True)
class HistoryEntry:
    """Stored in inventories and rollout records, so its field names never change. It holds no value."""

    number: int
    revision: str
    # Seconds since the epoch, by the API server's clock.
    time: int
    manager: str
    # An `Ending`, or a word of a later release.
    ending: str = Ending.PROGRESSING
    pins: Mapping[str, Pin] = field(default_factory=dict)
    # Empty where none is stored: on the clusters of a Fleet or of an embedding host.
    snapshot: str = ""
    rollback: bool = False

    @property
    def version(self) -> str:
        return _own_version(self.pins)

    @property
    def was_applied_whole(self) -> bool:
        return self.ending in (Ending.APPLIED, Ending.READY, Ending.UNREADY, Ending.COMPLETE)


History = tuple[HistoryEntry, ...]


def appended(history: History, entry: HistoryEntry) -> History:
    """The entry gets the next number."""
    if history and entry.rollback and history[-1].ending not in (Ending.FAILED, Ending.HALTED):
        history = ended(history, Ending.ROLLED_BACK)
    elif history and history[-1].ending == Ending.PROGRESSING:
        history = ended(history, Ending.SUPERSEDED)
    return (*history, replace(entry, number=history[-1].number + 1 if history else 1))[-HISTORY_LENGTH:]


def ended(history: History, ending: str) -> History:
    return (*history[:-1], replace(history[-1], ending=ending)) if history else ()


def snapshots_of(history: Sequence[HistoryEntry]) -> set[str]:
    return {each.snapshot for each in history} - {""}
