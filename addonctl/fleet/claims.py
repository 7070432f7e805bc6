"""Promise 5: two claims on one addon on one cluster block each other, judged from the live documents."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from addonctl.fleet.toggles import Membership
from addonctl.model.state import State


class Claim(NamedTuple):
    # Empty for an Addon's own state.
    fleet: str
    cluster: str
    state: State

    def __str__(self) -> str:
        return f'the Fleet "{self.fleet}" (as {self.cluster})' if self.fleet else "the Addon's own state"


def claims_in(cluster: str, memberships: Mapping[str, Membership], addon: str) -> Iterator[Claim]:
    for fleet, membership in memberships.items():
        toggle = membership.toggles.get(addon)
        if toggle and toggle.state is not State.UNMANAGED:
            yield Claim(fleet, cluster, toggle.state)


def clash(claims: Iterable[Claim]) -> str:
    """One Fleet may list a cluster twice, as long as it says the same of it."""
    distinct = {(claim.fleet, claim.state): claim for claim in sorted(claims, reverse=True)}
    if len(distinct) < 2:
        return ""
    named = " and by ".join(map(str, sorted(distinct.values())))
    return f"it is claimed by {named}, so nothing is done. Leave it to one of them."


class Claims:
    """All live claims. Several names may stand for one cluster, which signs tell: its address, or its UID.

    Each change returns the clusters on which a clash has begun, ended or changed.
    """

    def __init__(self) -> None:
        self._signs: dict[str, frozenset[str]] = {}
        self._made: dict[str, dict[str, frozenset[Claim]]] = {}
        # By sign and addon, the names that make each distinct claim.
        self._index: dict[tuple[str, str], dict[tuple[str, State], set[str]]] = {}

    def identify(self, cluster: str, signs: Iterable[str]) -> set[str]:
        new, made = frozenset(filter(None, signs)), dict(self._made.get(cluster, {}))
        if new == self._signs.get(cluster, frozenset()):
            return set()
        affected = {each for addon in made for each in self.claim(cluster, addon, ())}
        self._signs[cluster] = new
        if not new:
            del self._signs[cluster]
        return affected.union(*(self.claim(cluster, addon, claims) for addon, claims in made.items()))

    def claim_all(self, cluster: str, memberships: Mapping[str, Membership]) -> set[str]:
        addons = {*self._made.get(cluster, ()), *(name for each in memberships.values() for name in each.toggles)}
        return {each for addon in addons for each in self.claim(cluster, addon, claims_in(cluster, memberships, addon))}

    def claim(self, cluster: str, addon: str, claims: Iterable[Claim]) -> set[str]:
        made = self._made.setdefault(cluster, {})
        old, new, affected = made.pop(addon, frozenset()), frozenset(claims), set[str]()
        if new:
            made[addon] = new
        if not made:
            del self._made[cluster]
        for sign in (cluster, *self._signs.get(cluster, ())) if new != old else ():
            distinct = self._index.setdefault((sign, addon), {})
            before = set(distinct)
            for each in new - old:
                distinct.setdefault((each.fleet, each.state), set()).add(cluster)
            for each in old - new:
                distinct[each.fleet, each.state].discard(cluster)
                if not distinct[each.fleet, each.state]:
                    del distinct[each.fleet, each.state]
            if max(len(before), len(distinct)) > 1:
                affected |= {cluster}.union(*distinct.values()) if before != distinct.keys() else {cluster}
            if not distinct:
                del self._index[sign, addon]
        return affected

    def clash(self, cluster: str, addon: str) -> str:
        found = (self._index.get((sign, addon), {}) for sign in (cluster, *self._signs.get(cluster, ())))
        rivals = (distinct for distinct in found if len(distinct) > 1)
        return clash(Claim(fleet, min(names), state) for each in rivals for (fleet, state), names in each.items())
