"""What a full pass found, in enough detail for a later pass to confirm it without rendering."""

from dataclasses import dataclass
from functools import cache

from pydantic import TypeAdapter, ValidationError

from addonctl.model.objects import Obj, Ref
from addonctl.model.rendered import Capabilities
from addonctl.model.results import Reason


@dataclass(frozen=True, slots=True)
class OwnedObject:
    """A rendered object that is ours. Its inventory entry has the rest."""

    ref: Ref
    version: str
    # What the source insists on.
    replicas: int | None = None
    frozen: tuple[str, ...] = ()
    # It is not made again: a Job that its TTL may clean up, or what only an install renders.
    expires: bool = False
    # The resourceVersion at which its body was compared, for an object whose fingerprint cannot vouch for it.
    compared_at: str = ""


@dataclass(frozen=True, slots=True)
class SkippedObject:
    """A rendered object that is not written."""

    ref: Ref
    reason: Reason
    message: str
    # A digest of what the verdict on the live object rests on. Empty for a hook, whose verdict needs none.
    evidence: str
    # Whether the addon would take it over from a sibling that gives it up.
    takes_over: bool = False


@dataclass(frozen=True, slots=True)
class Checkpoint:
    # A digest of the input and of the inventory. It says nothing about any other.
    key: str
    objects: tuple[OwnedObject | SkippedObject, ...]
    # The hooks of the events that the addon lists.
    hooks: tuple[Ref, ...] = ()
    # The group, kind and version of each API that must be served.
    apis: tuple[tuple[str, str, str], ...] = ()
    capabilities: Capabilities | None = None
    lookups: bool = False
    warnings: tuple[str, ...] = ()

    def as_obj(self) -> Obj:
        stored: Obj = _adapter().dump_python(self, mode="json", exclude_defaults=True)
        return stored

    @classmethod
    def from_obj(cls, stored: object) -> "Checkpoint | None":
        """None for one that this release cannot read. That only costs a render."""
        try:
            return _adapter().validate_python(stored)
        except ValidationError:
            return None


@cache
def _adapter() -> TypeAdapter[Checkpoint]:
    return TypeAdapter(Checkpoint)
