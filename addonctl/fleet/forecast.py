"""What a Fleet's plan comes to across its clusters."""

from collections.abc import Iterator, Sequence

from addonctl.fleet import removals
from addonctl.fleet.survey import ClusterResult
from addonctl.model.fleet import Fleet
from addonctl.model.results import Action
from addonctl.model.state import State


def warnings(fleet: Fleet, clusters: Sequence[ClusterResult]) -> Iterator[str]:
    own = [each for each in clusters if each.fleet == fleet.name]
    for name in (each.name for each in fleet.spec.addons):
        if losing := [each.name for each in own if _loses(each, name)]:
            hold = _hold(fleet, losing, len(own))
            yield f"Fleet {fleet.name} would remove {name} from {len(losing)} of {len(own)} clusters.{hold}"
    yield from (f"Fleet {fleet.name}: {each}" for each in removals.warnings(fleet.spec.removal, len(own)))


def _loses(cluster: ClusterResult, name: str) -> bool:
    disabled = (each for each in cluster.result if each.name == name and each.state is State.DISABLED)
    return any(row.action is Action.DELETE for each in disabled for row in each.resources)


def _hold(fleet: Fleet, losing: Sequence[str], size: int) -> str:
    if fleet.spec.removal and removals.is_over_the_limit(losing, fleet.spec.removal, size):
        return ' That is over its removal limit, so it is held until "addonctl approve".'
    return ' If an edit of the Fleet causes that, it is held until "addonctl approve".' * removals.is_mass_edit(losing)
