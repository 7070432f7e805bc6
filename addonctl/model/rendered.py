"""What a source hands to the planner."""

import sys
from dataclasses import dataclass, field

from addonctl.model.apis import Apis
from addonctl.model.objects import Obj, digest


@dataclass(frozen=True, slots=True)
class Capabilities:
    """What a chart can have learnt from discovery: the server's version, and whether some APIs are served."""

    # The APIs whose presence it tests. None: it may test any.
    probes: tuple[str, ...] | None
    answers: str

    @classmethod
    def of(cls, apis: Apis, probes: frozenset[str] | None) -> "Capabilities":
        answers = digest([apis.server_version, sorted(apis.answers(probes))])
        return cls(None if probes is None else tuple(sorted(probes)), answers)

    def hold_on(self, apis: Apis) -> bool:
        return self == self.of(apis, None if self.probes is None else frozenset(self.probes))


@dataclass(frozen=True, slots=True, eq=False)
class Rendered:
    """The objects may be shared between clusters, so nothing changes them in place."""

    objects: tuple[Obj, ...] = field(repr=False)
    # A digest of the input: the source's content, values and patches.
    revision: str
    # A second render of the same input, if it came out differently.
    twin: tuple[Obj, ...] | None = field(default=None, repr=False)
    warnings: tuple[str, ...] = ()
    # Whether the source looked for objects in the cluster.
    lookups: bool = False
    # None for a source that cannot ask.
    capabilities: Capabilities | None = None
    # The values of `.Release.Revision` that it stands for. The first is an install, and each later one an upgrade.
    numbers: range = range(1, sys.maxsize)
    # For an install: the same input rendered as an upgrade, if the chart can tell the two apart.
    as_upgrade: tuple[Obj, ...] | None = field(default=None, repr=False)
    # A chart's notes, from each of the two renders.
    notes: tuple[str, str] = field(default=("", ""), repr=False)
    # The given values that a chart is likely to make salted hashes of.
    passwords: tuple[str, ...] = field(default=(), repr=False)

    def holds_on(self, apis: Apis) -> bool:
        return self.capabilities is None or self.capabilities.hold_on(apis)
