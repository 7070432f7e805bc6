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


class Identities:
    """Which names stand for one and the same cluster."""

    def __init__(self) -> None:
        self._of: dict[str, frozenset[str]] = {}
        self._named: dict[str, set[str]] = {}

    def update(self, cluster: str, signs: Iterable[str]) -> set[str]:
        """Returns the other names that it was or is now the same as, if anything changed."""
        new, old = frozenset(filter(None, signs)), self._of.get(cluster, frozenset())
        if new == old:
            return set()
        affected = self.same_as(cluster)
        for sign in self._of.pop(cluster, ()):
            self._named[sign].discard(cluster)
            if not self._named[sign]:
                del self._named[sign]
        for sign in new:
            self._of[cluster] = new
            self._named.setdefault(sign, set()).add(cluster)
        return affected ^ self.same_as(cluster)

    def same_as(self, cluster: str) -> set[str]:
        return {cluster}.union(*(self._named[sign] for sign in self._of.get(cluster, ())))
