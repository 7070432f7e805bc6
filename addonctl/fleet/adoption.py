"""`adopt` across a Fleet. Only where the toggle is enabled: elsewhere it would write to an unmanaged cluster."""

from collections.abc import Mapping
from dataclasses import replace

from addonctl.engine.adopted import with_audit
from addonctl.engine.driver import run_once
from addonctl.engine.request import Adopt, Request
from addonctl.fleet.survey import ReconcilerFor, Survey
from addonctl.model.assignment import Assignment, after_rollouts
from addonctl.model.errors import InvalidInput
from addonctl.model.fleet import Fleet
from addonctl.model.inventory import COMMAND_DRIVER
from addonctl.model.results import AddonResult, Phase, ref_of
from addonctl.model.state import State


class FleetAdoption:
    """`preview` and `take` are jobs for a `Survey`. The second writes only what the first has shown."""

    def __init__(self, survey: Survey, fleet: Fleet, only: str | None, adopt: Adopt) -> None:
        if only not in (None, *(each.name for each in fleet.spec.addons)):
            raise InvalidInput(f'the Fleet "{fleet.name}" does not list the addon "{only}".')
        if adopt.predecessor.helm and not only and len(fleet.spec.addons) > 1:
            raise InvalidInput("--from-helm is for one addon. Name it.")
        self._survey, self._fleet, self._only, self._adopt = survey, fleet.name, only, adopt
        self._shown: dict[tuple[str, str], AddonResult] = {}

    async def preview(
        self, cluster: str, reconciler_for: ReconcilerFor, assignments: Mapping[str, Assignment], due: list[str]
    ) -> list[AddonResult]:
        for name in due:
            if assignments[name].state is State.ENABLED and self._only in (None, name):
                result = await _adopt(reconciler_for, assignments, name, Adopt(), preview=True)
                # A cluster that never had the addon has no release to retire either.
                if self._adopt.predecessor and any(e.origin == "adopted" or e.blocking for e in result.resources):
                    result = await _adopt(reconciler_for, assignments, name, self._adopt, preview=True)
                self._shown[cluster, name] = result
        return [self._shown.get((cluster, name)) or _left_out(assignments[name]) for name in due]

    async def take(
        self, cluster: str, reconciler_for: ReconcilerFor, assignments: Mapping[str, Assignment], due: list[str]
    ) -> list[AddonResult]:
        results = []
        for name in due:
            result = self._shown.get((cluster, name)) if assignments[name].state is State.ENABLED else None
            if result and result.changed:
                agreed = replace(self._adopt, agreed=frozenset(map(ref_of, result.resources)))
                result = await _adopt(reconciler_for, assignments, name, agreed, preview=False)
                connection = reconciler_for(Request(assignments)).connection
                result = await with_audit(connection, result, self._survey.members[self._fleet][cluster].kkp_cluster)
            results.append(result or _left_out(assignments[name]))
        return results


async def _adopt(
    reconciler_for: ReconcilerFor, assignments: Mapping[str, Assignment], name: str, adopt: Adopt, *, preview: bool
) -> AddonResult:
    # It is a command that drives the addon then, until the controller's first pass.
    by_command = {key: replace(each, driver=COMMAND_DRIVER) for key, each in after_rollouts(assignments).items()}
    return await run_once(reconciler_for(Request(by_command, adopt, preview, force=True)), name)


def _left_out(assignment: Assignment) -> AddonResult:
    return AddonResult(assignment.addon.name, assignment.state, Phase.UNMANAGED, "it is left out of this adoption.")
