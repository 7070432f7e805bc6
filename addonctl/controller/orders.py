"""From the documents to what the loop is to do on one cluster."""

from dataclasses import dataclass, replace

from addonctl.controller.addons import Addons
from addonctl.controller.member import Order
from addonctl.controller.rollouts import Rollouts
from addonctl.controller.roster import Roster
from addonctl.fleet import rollout
from addonctl.fleet.claims import Claims
from addonctl.model.errors import InvalidInput
from addonctl.model.results import Phase
from addonctl.model.state import State

# The controller's own cluster, in metrics and logs.
OWN = "in-cluster"


@dataclass(frozen=True, slots=True)
class Orders:
    addons: Addons
    roster: Roster
    rollouts: Rollouts
    claims: Claims

    def own(self, name: str) -> Order | None:
        if (known := self.addons.known.get(name)) is None:
            return None
        refusal = (Phase.FAILED, known.problem) if known.problem else self._clash(OWN, name, known.state)
        return Order(known.addon, known.state, "controller", refusal=refusal, tag=known.version)

    def of_cluster(self, cluster: str, trouble: str) -> dict[str, Order]:
        """`trouble` is why the cluster cannot be reached, if that is known already."""
        orders: dict[str, Order] = {}
        for fleet, membership in self.roster.memberships(cluster).items():
            for name, toggle in membership.toggles.items():
                known, silent = (
                    self.addons.known.get(name),
                    toggle.state is State.UNMANAGED and not toggle.problem,
                )
                if known is None or (name in orders and silent):
                    continue
                order = Order(known.addon, toggle.state, f"fleet/{fleet}", toggle.values)
                problem = toggle.problem or ("" if silent else trouble)
                try:
                    assigned = self.rollouts.addon_for(fleet, name, cluster)
                    if assigned is None and known.problem:
                        raise InvalidInput(known.problem)
                    revision, addon = assigned or (
                        rollout.revision_of(rollout.spec_of(known.addon)),
                        known.addon,
                    )
                    order = replace(order, addon=addon, tag=revision if toggle.state is State.ENABLED else None)
                except InvalidInput as error:
                    problem = problem or ("" if silent else str(error))
                refusal = (Phase.FAILED, problem) if problem else self._clash(cluster, name, toggle.state)
                if name not in orders or not orders[name].refusal:
                    orders[name] = replace(order, refusal=refusal)
        return orders

    def _clash(self, cluster: str, name: str, state: State) -> tuple[Phase, str] | None:
        message = "" if state is State.UNMANAGED else self.claims.clash(cluster, name)
        return (Phase.BLOCKED, message) if message else None
