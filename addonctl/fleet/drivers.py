"""Promise 5: who drives each addon on each cluster, judged from the live documents."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from addonctl.fleet.toggles import Selection
from addonctl.model.inventory import EMBEDDED_DRIVER, OWN_DRIVER
from addonctl.model.state import State


class Driver(NamedTuple):
    # As an inventory records it.
    name: str
    # The name under which it knows the cluster.
    cluster: str
    state: State

    def __str__(self) -> str:
        if self.name == OWN_DRIVER:
            return "the Addon's own state"
        who = "the provider" if self.name == EMBEDDED_DRIVER else f'the Fleet "{self.name.partition("/")[2]}"'
        return f"{who} (as {self.cluster})"


class DriverIndex:
    """Several names may stand for one cluster, which they show by sharing an identifier: its address, or its UID.

    One driver may list a cluster twice, as long as it says the same of it. Each change returns the clusters on which
    a conflict has begun, ended or changed.
    """

    def __init__(self) -> None:
        self._identifiers: dict[str, frozenset[str]] = {}
        self._drivers: dict[str, dict[str, frozenset[Driver]]] = {}
        # By identifier and addon, then by driver and state: the names of the clusters.
        self._index: dict[tuple[str, str], dict[tuple[str, State], set[str]]] = {}

    def update(self, cluster: str, identifiers: Iterable[str], selections: Sequence[Selection]) -> set[str]:
        wanted: dict[str, frozenset[Driver]] = {}
        for selection in selections:
            for addon, toggle in selection.toggles.items():
                if toggle.state is not State.UNMANAGED:
                    wanted[addon] = wanted.get(addon, frozenset()) | {Driver(selection.driver, cluster, toggle.state)}
        old_names, old = self._identifiers.pop(cluster, frozenset()), self._drivers.pop(cluster, {})
        names = frozenset({f"name {cluster}", *filter(None, identifiers)})
        if wanted:
            self._identifiers[cluster], self._drivers[cluster] = names, wanted
        affected, nobody = set[str](), frozenset[Driver]()
        for name in old_names | names:
            for addon in old.keys() | wanted.keys():
                before = old.get(addon, nobody) if name in old_names else nobody
                after = wanted.get(addon, nobody) if name in names else nobody
                if before != after:
                    affected |= self._replace((name, addon), before, after)
        return affected

    def _replace(self, key: tuple[str, str], old: frozenset[Driver], new: frozenset[Driver]) -> set[str]:
        distinct = self._index.setdefault(key, {})
        before = {each: min(clusters) for each, clusters in distinct.items()} if len(distinct) > 1 else {}
        for each in old - new:
            distinct[each.name, each.state].discard(each.cluster)
            if not distinct[each.name, each.state]:
                del distinct[each.name, each.state]
        for each in new - old:
            distinct.setdefault((each.name, each.state), set()).add(each.cluster)
        if not distinct:
            del self._index[key]
        after = {each: min(clusters) for each, clusters in distinct.items()} if len(distinct) > 1 else {}
        return set[str]().union(*distinct.values()) if before != after else set()

    def conflict(self, cluster: str, addon: str) -> str:
        """The message for an addon with rival drivers. Else empty."""
        found = (self._index.get((name, addon), {}) for name in self._identifiers.get(cluster, ()))
        rivals = (Driver(key[0], min(names), key[1]) for each in found if len(each) > 1 for key, names in each.items())
        distinct = {(each.name, each.state): each for each in sorted(rivals, reverse=True)}
        if not distinct:
            return ""
        named = " and by ".join(map(str, sorted(distinct.values())))
        return f"it is claimed by {named}, so nothing is done. Leave it to one of them."
