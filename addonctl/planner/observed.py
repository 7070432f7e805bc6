"""What the planner knows of a cluster.

The planner cannot read, so it asks. A question without an answer is noted and answered "nothing" for
the moment; the engine then throws that plan away, reads what was asked, and plans again. Only a plan
that asked nothing new is used, so unread never counts as absent.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from addonctl.model.apis import Apis
from addonctl.model.inventory import ControllerId, Inventory
from addonctl.model.objects import GroupKind, Obj, Ref
from addonctl.model.state import State
from addonctl.model.wellknown import OwnerLabels


@dataclass(frozen=True, slots=True)
class Read:
    ref: Ref
    full: bool
    version: str | None = None


@dataclass(frozen=True, slots=True)
class Listing:
    group_kind: GroupKind
    namespace: str = ""
    full: bool = False
    version: str | None = None
    selector: str = ""
    # Applied to each item as its page arrives. Only what it returns is held, and only if that is true.
    reduce: Callable[[Obj], Any] | None = None
    # A role that may not list it gets the answer None, where it would otherwise fail the pass.
    optional: bool = False


@dataclass(frozen=True, slots=True)
class Renders:
    """Asks what another addon renders. The answer is a `Supply`, or None if it does not render."""

    addon: str


@dataclass(frozen=True, slots=True)
class RendersOffline:
    """Asks which objects an addon's chart renders when `lookup` finds nothing."""

    addon: str


@dataclass(frozen=True, slots=True)
class Wants:
    """Asks which objects another addon wants, now or once a rollout has reached it. None if that cannot be told."""

    addon: str


@dataclass(frozen=True, slots=True)
class Records:
    """Asks for another addon's inventory."""

    addon: str


@dataclass(frozen=True, slots=True)
class AllRecords:
    """Asks for the inventories of every installation, by their owners. None stands for one that cannot be read."""


@dataclass(frozen=True, slots=True)
class Supply:
    revision: str = ""
    refs: frozenset[Ref] = frozenset()
    # Its own namespace, and the API versions and kinds of its CRDs.
    namespace: str = ""
    kinds: frozenset[tuple[GroupKind, str]] = frozenset()
    # It renders nothing, and `whenEmpty` takes that as "not for this cluster".
    skipped: bool = False


class Sibling(Protocol):
    """An addon of the same command, call or controller."""

    @property
    def state(self) -> State: ...

    @property
    def depends_on(self) -> tuple[str, ...]: ...

    @property
    def driver(self) -> str: ...

    @property
    def controller(self) -> ControllerId | None: ...

    @property
    def pending(self) -> object: ...


Question = Read | Listing | Renders | RendersOffline | Wants | Records | AllRecords


@dataclass(frozen=True, slots=True)
class ApplyFeedback:
    """What only a refused write can tell. It goes from one plan of a pass to the next."""

    dead_webhooks: frozenset[str] = frozenset()
    # The UIDs of objects whose update was refused although the new object is valid.
    immutable: frozenset[str] = frozenset()


@dataclass(slots=True)
class Observed:
    apis: Apis
    siblings: Mapping[str, Sibling] = field(default_factory=dict)
    feedback: ApplyFeedback = field(default_factory=ApplyFeedback)
    # Seconds since the epoch, by the API server's clock.
    now: float = 0
    answers: dict[Hashable, Any] = field(default_factory=dict)
    unanswered: set[Question] = field(default_factory=set)

    def _ask(self, question: Question, meanwhile: Any) -> Any:
        if question not in self.answers:
            self.unanswered.add(question)
        return self.answers.get(question, meanwhile)

    def get(self, ref: Ref, *, full: bool = False, version: str | None = None) -> Obj | None:
        """The object, or only its metadata; None if it is absent."""
        live: Obj | None = self._ask(Read(ref, full, version if full else None), None)
        return live

    def list(self, group_kind: GroupKind, namespace: str = "", **options: Any) -> Mapping[Ref, Any]:
        found: Mapping[Ref, Any] = self._ask(Listing(group_kind, namespace, **options), {})
        return found

    def list_if_allowed(self, group_kind: GroupKind, namespace: str = "", **options: Any) -> Mapping[Ref, Any] | None:
        found: Mapping[Ref, Any] | None = self._ask(Listing(group_kind, namespace, optional=True, **options), {})
        return found

    def supply(self, addon: str) -> Supply | None:
        supply: Supply | None = self._ask(Renders(addon), Supply())
        return supply

    def wanted_by(self, addon: str) -> frozenset[Ref] | None:
        refs: frozenset[Ref] | None = self._ask(Wants(addon), frozenset())
        return refs

    def offline(self, addon: str) -> frozenset[Ref]:
        refs: frozenset[Ref] = self._ask(RendersOffline(addon), frozenset())
        return refs

    def inventory(self, addon: str) -> Inventory | None:
        inventory: Inventory | None = self._ask(Records(addon), None)
        return inventory

    def inventories(self) -> Mapping[OwnerLabels, Inventory | None]:
        found: Mapping[OwnerLabels, Inventory | None] = self._ask(AllRecords(), {})
        return found
