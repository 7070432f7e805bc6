"""What a Fleet's clusters have reported of one addon, in the terms of rollouts and removals."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from addonctl.controller.informers.caches import Caches
from addonctl.fleet.removals import Need
from addonctl.fleet.stages import ClusterStatus
from addonctl.fleet.toggles import UNREACHABLE, UNREADY, Membership, Toggle
from addonctl.model.results import Phase, Reason
from addonctl.model.state import State
from addonctl.model.statuses import ReportedAddon, ReportStatus

UNREPORTED = ReportStatus(phase=Phase.PROGRESSING)


@dataclass(slots=True)
class Reported:
    # How many clusters are in each phase.
    phases: Counter[str] = field(default_factory=Counter)
    # By cluster, for those whose toggle has that state.
    enabled: dict[str, ClusterStatus] = field(default_factory=dict)
    disabled: dict[str, Need] = field(default_factory=dict)
    # How many enabled clusters run each version of the chart.
    versions: Counter[str] = field(default_factory=Counter)
    # By cluster: the revision that it last got from this Fleet.
    revisions: dict[str, str] = field(default_factory=dict)


def of_addon(caches: Caches, fleet: str, name: str, members: Mapping[str, Membership]) -> Reported:
    found = Reported()
    for cluster, membership in members.items():
        report, toggle = caches.report(cluster) or UNREPORTED, membership.selection.toggles.get(name, Toggle())
        entry = next((each for each in report.addons if each.name == name), None) or ReportedAddon(name=name)
        down = report.phase == UNREACHABLE or membership.idle == UNREADY
        away = down or bool(membership.idle or membership.problem or toggle.problem)
        revision = entry.revision if entry.state == State.ENABLED else ""
        # How a removal went says nothing of any revision.
        phase = Phase.PROGRESSING if entry.state == State.DISABLED else entry.phase
        found.phases[membership.idle or entry.phase or Phase.PROGRESSING] += 1
        if entry.fleet == fleet:
            found.revisions[cluster] = revision
        # A toggle that cannot be read may mean enabled, so its cluster keeps its stage from being empty.
        if toggle.state is State.ENABLED or toggle.problem:
            found.enabled[cluster] = ClusterStatus(
                revision, phase, away, down, membership.selection.stage, entry.installed is not False
            )
            found.versions.update(filter(None, [entry.version]))
        elif toggle.state is State.DISABLED:
            found.disabled[cluster] = _need(entry, away=away)
    return found


def _need(entry: ReportedAddon, *, away: bool) -> Need:
    # An entry that has no fleet stands in for a first pass.
    judged = entry.state == State.DISABLED and bool(entry.fleet)
    reasons = {each.reason for each in (*(entry.blocking or ()), *(entry.skipped or ()))}
    if judged and (entry.phase == Phase.REMOVED or Reason.DRIVER in reasons):
        return Need.NONE
    if away:
        return Need.AWAY
    if not judged:
        return Need.LIKELY if entry.state == State.ENABLED else Need.UNKNOWN
    if Reason.APPROVAL in reasons:
        return Need.ASKING
    return Need.DELAYED if Reason.DELAY in reasons else Need.OTHER
