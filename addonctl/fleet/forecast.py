"""What a Fleet's plan comes to across its clusters."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from addonctl.fleet import removals
from addonctl.fleet.survey import ClusterResult
from addonctl.model.fleet import Fleet
from addonctl.model.results import Action, AddonResult, FieldChange
from addonctl.model.state import State
from addonctl.model.text import counted


def warnings(fleet: Fleet, clusters: Sequence[ClusterResult]) -> Iterator[str]:
    own = [each for each in clusters if each.fleet == fleet.name]
    for name in (each.name for each in fleet.spec.addons):
        if losing := [each.name for each in own if _loses(each, name)]:
            hold = _hold(fleet, losing, len(own))
            yield f"Fleet {fleet.name} would remove {name} from {len(losing)} of {counted(len(own), 'cluster')}.{hold}"
    yield from (f"Fleet {fleet.name}: {each}" for each in removals.warnings(fleet.spec.removal, len(own)))


def alike(clusters: Sequence[ClusterResult]) -> list[list[ClusterResult]]:
    """Those on which the same is done to the same fields of the same objects. The largest group comes first."""
    groups: dict[Hashable, list[ClusterResult]] = {}
    for each in clusters:
        groups.setdefault((each.fleet, each.idle, *map(_without_values, each.result)), []).append(each)
    return sorted(groups.values(), key=len, reverse=True)


def differ_in_values(group: Sequence[ClusterResult]) -> bool:
    return len({frozenset(row.diff for addon in each.result for row in addon.resources) for each in group}) > 1


def _without_values(addon: AddonResult) -> Hashable:
    rows = (
        replace(row, diff=tuple(FieldChange(each.path, None, None) for each in row.diff)) for row in addon.resources
    )
    return replace(addon, resources=()), frozenset(rows)


def _loses(cluster: ClusterResult, name: str) -> bool:
    disabled = (each for each in cluster.result if each.name == name and each.state is State.DISABLED)
    return any(row.action is Action.DELETE for each in disabled for row in each.resources)


def _hold(fleet: Fleet, losing: Sequence[str], size: int) -> str:
    if fleet.spec.removal and removals.is_over_the_limit(losing, fleet.spec.removal, size):
        return ' That is over its removal limit, so it is held until "addonctl approve".'
    return ' If an edit of the Fleet causes that, it is held until "addonctl approve".' * removals.is_mass_edit(losing)
