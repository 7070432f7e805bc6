"""What the loop is told about a cluster, and what it remembers of one."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from addonctl.controller.drift import Drift
from addonctl.controller.fights import Fights
from addonctl.engine.target import Target
from addonctl.engine.workshop import Product
from addonctl.model.addon import Addon
from addonctl.model.results import Phase
from addonctl.model.state import State
from addonctl.planner.observed import Sibling


@dataclass(frozen=True, slots=True)
class Order:
    """One addon on one cluster."""

    addon: Addon
    state: State
    driver: str
    overrides: Mapping[str, Any] = field(default_factory=dict, repr=False)
    # The result that it gets in place of a pass.
    refusal: tuple[Phase, str] | None = None
    # Comes back with each result, to tell which version of a document that speaks of.
    tag: Hashable = None

    @property
    def needs_the_cluster(self) -> bool:
        return self.refusal is None and self.state is not State.UNMANAGED


@dataclass(slots=True)
class Memory:
    """Of an addon's passes on one cluster."""

    phase: Phase | None = None
    failures: int = 0
    polls: int = 0
    rendered_at: float = 0
    # The hash of the last result that a host has taken.
    told: int | None = None
    fights: Fights = field(default_factory=Fights)


@dataclass(slots=True)
class Member:
    name: str
    # None for a cluster whose kubeconfig is missing or refused.
    target: Target | None
    drift: Drift | None
    # Whether to hold on to its renders between passes. A fleet has too many.
    keeps_renders: bool = False
    orders: dict[str, Order] = field(default_factory=dict)
    memories: dict[str, Memory] = field(default_factory=dict)
    products: dict[str, Product] = field(default_factory=dict)
    # Addons that a change in a sibling may set free.
    stalled: set[str] = field(default_factory=set)
    # The UID of its kube-system; empty if that cannot be read, and None until it has been tried.
    identity: str | None = None
    unreachable: bool = False
    _view: tuple[dict[str, Addon], dict[str, Sibling]] | None = None

    def put(self, name: str, order: Order | None) -> None:
        self._view = None
        self.products.pop(name, None)
        self.stalled.discard(name)
        if order is None:
            del self.orders[name], self.memories[name]
        else:
            self.orders[name], self.memories[name] = order, Memory()

    def view(self) -> tuple[Mapping[str, Addon], Mapping[str, Sibling]]:
        """The addons as one pass sees them, whatever changes while it runs."""
        if self._view is None:
            siblings = {
                name: Sibling(each.state, tuple(each.addon.spec.depends_on)) for name, each in self.orders.items()
            }
            self._view = {name: each.addon for name, each in self.orders.items()}, siblings
        return self._view
