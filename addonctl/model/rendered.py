"""What a source hands to the planner."""

from dataclasses import dataclass, field

from addonctl.model.objects import Obj


@dataclass(frozen=True, slots=True, eq=False, weakref_slot=True)
class Rendered:
    """The objects may be shared between clusters, so nothing changes them in place."""

    objects: tuple[Obj, ...] = field(repr=False)
    # A digest of the input: the source's content, values and patches.
    revision: str
    # A second render of the same input, if it came out differently.
    twin: tuple[Obj, ...] | None = field(default=None, repr=False)
    warnings: tuple[str, ...] = ()
    # Whether the source reads objects from the cluster.
    lookups: bool = False
    # The APIs whose presence the source tests. None: it may test any.
    probes: frozenset[str] | None = frozenset()
