"""The record of what one addon has on one cluster, and its stored form.

Field names are the stored format: a later release may add fields with defaults, and nothing else,
without a new `FORMAT` and a migration. Fields that this release does not know are written back as they are.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cache
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from addonctl.model import compressed
from addonctl.model.addon import HealthCheck
from addonctl.model.objects import Obj, Ref
from addonctl.model.results import Reason
from addonctl.model.revision import History
from addonctl.model.state import State

FORMAT = 1
# The drivers: a command, an Addon's own state, and a host's provider. A Fleet is "fleet/NAME".
COMMAND_DRIVER, OWN_DRIVER, EMBEDDED_DRIVER = "cli", "controller", "embedded"
# Stored only when they hold something, so that an inventory from before them is written back as it was.
_OPTIONAL = ("controller", "values", "input", "generated", "regenerated", "number", "release", "history")


class ControllerId(NamedTuple):
    """One controller, and the name under which it knows a cluster."""

    # The UID of its management cluster's kube-system, or what an embedding host calls itself.
    identity: str
    cluster: str


class InputDigests(NamedTuple):
    """The parts of a render's input. Some can still be compared while the others cannot be read."""

    spec: str
    content: str
    values: str


class GeneratedValue(NamedTuple):
    """Promise 15: it is stored so that it outlives its field and its object."""

    ref: Ref
    # Keys, indexes, and list items by their name.
    path: tuple[str | int | tuple[str], ...]
    value: Any
    # It is new, and replaces what the object holds.
    renewing: bool = False


class Origin(StrEnum):
    CREATED = "created"
    ADOPTED = "adopted"


@dataclass(frozen=True, slots=True)
class Entry:
    ref: Ref
    origin: Origin
    # Empty between the intent to create and the server's reply. The token proves the object meanwhile.
    uid: str = ""
    token: str = ""
    # Of what was last applied. Empty while a write is intended, so that a crash cannot hide one.
    digest: str = ""
    # Of our managedFields entry after that write. Empty if we never wrote the object.
    fingerprint: str = ""
    replicas: int | None = None
    # Whether some of its fields are left to others, whose writes then move the fingerprint.
    shared: bool = False
    # What the source said, for a removal that has no source.
    keep: bool = False
    generated: bool = False
    sensitive: bool = False
    hook: bool = False
    # Only an install renders it, so it is neither repaired nor made again.
    once: bool = False
    # How a Job with a TTL has failed. That outlasts the Job.
    failure: str = ""
    # The pod template's generated annotations, and the revision that they were written for.
    checksums: tuple[str, ...] = ()
    revision: str = ""
    # For a CRD that a rollback has left as it was: the digest of the source's older copy, which is never applied.
    passed_over: str = ""
    # Why it stays although it left the source or the addon is disabled.
    kept: Reason | None = None
    unknown: Mapping[str, Any] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, slots=True)
class Inventory:
    addon: str
    state: State = State.ENABLED
    driver: str = COMMAND_DRIVER
    # The controller that applied it last. Beside COMMAND_DRIVER: the one that `adopt` has handed it to.
    controller: ControllerId | None = None
    # A first apply completed, and no removal has begun since.
    installed: bool = False
    # The last input that was applied whole, hooks included.
    revision: str = ""
    entries: Mapping[Ref, Entry] = field(default_factory=dict)
    # Every CRD that the addon renders or rendered, foreign and external too.
    crds: tuple[str, ...] = ()
    skipped: tuple[tuple[Ref, Reason], ...] = ()
    # How far the hooks of an unfinished revision are: started, done or failed, by revision, event and object.
    hooks: Mapping[str, str] = field(default_factory=dict)
    health_checks: tuple[HealthCheck, ...] = ()
    # The names of the outside sources that supplied values for the last apply.
    values: tuple[str, ...] = ()
    generated: tuple[GeneratedValue, ...] = field(default=(), repr=False)
    # The last request for new generated values that came by an annotation. Each is carried out once.
    regenerated: str = ""
    # What `.Release.Revision` is for `revision`. Zero stands for the first.
    number: int = 0
    history: History = ()
    # These are saved along with other changes, and never cause a write by themselves.
    # A chart's release: its namespace and name.
    release: tuple[str, str] | None = field(default=None, compare=False)
    # Of `revision`.
    input: InputDigests | None = field(default=None, compare=False, repr=False)
    checkpoint: Any = field(default=None, compare=False, repr=False)
    unknown: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def with_entries(self, entries: Iterable[Entry], without: Iterable[Ref] = ()) -> "Inventory":
        merged = {**self.entries, **{entry.ref: entry for entry in entries}}
        for ref in without:
            merged.pop(ref, None)
        return replace(self, entries=merged)


class NewerInventory(ValueError):
    """A later release has stored something whose meaning this one cannot know."""


@cache
def _adapters() -> tuple[TypeAdapter[Inventory], TypeAdapter[list[Entry]]]:
    return TypeAdapter(Inventory), TypeAdapter(list[Entry])


def as_obj(inventory: Inventory) -> Obj:
    """The stored form, without the checkpoint."""
    head, entries = _adapters()
    ordered = sorted(inventory.entries.values(), key=lambda entry: entry.ref)
    left_out = {"entries", "checkpoint", *(name for name in _OPTIONAL if not getattr(inventory, name))}
    stored = head.dump_python(inventory, mode="json", by_alias=True, exclude=left_out)
    rows = entries.dump_python(ordered, mode="json", exclude_defaults=True)
    return {"format": FORMAT, **_flattened(stored), "entries": list(map(_flattened, rows))}


def encode(inventory: Inventory) -> bytes:
    stored = as_obj(inventory) | ({"checkpoint": inventory.checkpoint} if inventory.checkpoint else {})
    return compressed.write_json(stored)


def decode(data: bytes) -> Inventory:
    """Raises NewerInventory, or ValueError for one that is damaged."""
    head, entries = _adapters()
    stored = compressed.read_json(data)
    try:
        if (found := stored.pop("format")) != FORMAT:
            raise NewerInventory if found > FORMAT else ValueError
        rows = entries.validate_python([_with_unknown(Entry, row) for row in stored["entries"]])
        return head.validate_python(_with_unknown(Inventory, stored | {"entries": {}})).with_entries(rows)
    except ValidationError as invalid:
        raise (NewerInventory if all(map(_is_new_word, invalid.errors())) else ValueError) from None
    except (KeyError, TypeError, AttributeError):
        raise ValueError from None


def _is_new_word(error: ErrorDetails) -> bool:
    """A reason, an origin or a health check's key that is unknown here may be what keeps an object."""
    return error["type"] == "extra_forbidden" or (error["type"] == "enum" and isinstance(error["input"], str))


def _with_unknown(kind: type[Entry | Inventory], stored: Obj) -> Obj:
    unknown = stored.keys() - (kind.__dataclass_fields__.keys() - {"unknown"})
    return stored | {"unknown": {key: stored[key] for key in sorted(unknown)}}


def _flattened(dumped: Obj) -> Obj:
    unknown: Obj = dumped.pop("unknown", {})
    return dumped | unknown
