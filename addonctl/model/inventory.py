"""The record of what one addon has on one cluster, and its stored form.

Field names are the stored format: a later release may add fields with defaults, and nothing else,
without a new `FORMAT` and a migration.
"""

import gzip
import json
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from addonctl.model import limits
from addonctl.model.addon import HealthCheck
from addonctl.model.objects import Ref
from addonctl.model.results import Reason
from addonctl.model.state import State

FORMAT = 1
COMMAND_DRIVER = "cli"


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
    # The pod template's generated annotations, and the revision that they were written for.
    checksums: tuple[str, ...] = ()
    revision: str = ""
    # Why it stays although it left the source or the addon is disabled.
    kept: Reason | None = None


@dataclass(frozen=True, slots=True)
class Inventory:
    addon: str
    state: State = State.ENABLED
    driver: str = COMMAND_DRIVER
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

    def with_entries(self, entries: Iterable[Entry], without: Iterable[Ref] = ()) -> "Inventory":
        merged = {**self.entries, **{entry.ref: entry for entry in entries}}
        for ref in without:
            merged.pop(ref, None)
        return replace(self, entries=merged)


@cache
def _adapters() -> tuple[TypeAdapter[Inventory], TypeAdapter[list[Entry]]]:
    return TypeAdapter(Inventory), TypeAdapter(list[Entry])


def encode(inventory: Inventory) -> bytes:
    head, entries = _adapters()
    stored: dict[str, Any] = {
        "format": FORMAT,
        **head.dump_python(replace(inventory, entries={}), mode="json", by_alias=True),
        "entries": entries.dump_python(
            sorted(inventory.entries.values(), key=lambda entry: entry.ref),
            mode="json",
            exclude_defaults=True,
        ),
    }
    return gzip.compress(json.dumps(stored, separators=(",", ":")).encode(), compresslevel=6, mtime=0)


def decode(data: bytes) -> Inventory:
    """Raises ValueError, whose text says whether the inventory is damaged or newer."""
    head, entries = _adapters()
    try:
        unzip = zlib.decompressobj(wbits=31)
        stored = json.loads(unzip.decompress(data, limits.SOURCE_BYTES))
        if not unzip.eof:
            raise EOFError
        if stored["format"] == FORMAT:
            known = {each.name: stored[each.name] for each in fields(Inventory) if each.name in stored}
            inventory = head.validate_python(known | {"entries": {}})
            return inventory.with_entries(entries.validate_python(stored["entries"]))
        newer = stored["format"] > FORMAT
    except (ValueError, KeyError, TypeError, EOFError, zlib.error):
        newer = False
    raise ValueError("was written by a newer addonctl. Upgrade addonctl" if newer else "is damaged")
