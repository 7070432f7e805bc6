"""One addon's rollout, in a Fleet's status."""

from collections.abc import Iterator

from addonctl.controller.reconciler.reports import Reported
from addonctl.controller.status.totals import Findings
from addonctl.fleet import rollout, stages
from addonctl.fleet.record import Record
from addonctl.fleet.rollout import Progress
from addonctl.fleet.stages import Clusters, Gate, Wait
from addonctl.model.objects import timestamp
from addonctl.model.policies import Rollout
from addonctl.model.results import Reason, release_name
from addonctl.model.statuses import FleetAddonStatus, StageStatus, WaitStatus
from addonctl.model.text import fleet_command
from addonctl.planner.plan import listed

_MOST_LISTED = 20


def add(found: Findings, name: str, progress: Progress, reported: Reported, policy: Rollout) -> None:
    record, approve = progress.record, fleet_command("approve", found.fleet, name)
    waits = [_wait(each, approve) for each in progress.waits]
    found.notes += [f"{name} {each.message}" for each in waits]
    if progress.absent:
        found.notes.append(f"{name} waits for {listed(progress.absent)}, which left before it was ready on it.")
    status = FleetAddonStatus(
        name=name,
        phases=dict(sorted(reported.phases.items())),
        rollout=progress.phase,
        revision=record.target,
        version=record.revision(record.target).version or None,
        versions=dict(sorted(reported.versions.most_common(_MOST_LISTED))) or None,
        stages=list(_stages(progress, reported.enabled, policy)) or None,
        waiting=waits[-1] if waits else None,
        rolled_back_from=record.latest if record.is_held_back else None,
        # Never empty, or a second loss of the record would look like a new Fleet.
        last_good_revision=record.good or "lost",
        updated=_updated(record, reported.enabled),
        failed=list(progress.failed[:_MOST_LISTED]) or None,
        held=len(record.removals.held) or None,
        reasons=list(_needs_a_person(found, name, progress, approve)) or None,
    )
    found.addons.append(status)


def _needs_a_person(found: Findings, name: str, progress: Progress, approve: str) -> Iterator[str]:
    """The reasons. Their sentences are added to `found`."""
    record = progress.record
    if progress.phase == rollout.HALTED:
        cause = "since its record was lost" if record.lost == record.target else f"on {listed(progress.failed)}"
        back = f", or {fleet_command('rollback', found.fleet, name)}" * rollout.has_a_way_back(record)
        found.halts.append(f"the rollout of {name} halted {cause}. Change the Addon to go on, or run {approve}{back}.")
        yield Reason.HALTED
    if held := record.removals.held:
        found.holds.append(f"the removal of {name} from {listed(held)} is held. Undo the change, or run {approve}.")
        yield Reason.APPROVAL
    if any(each.gate is Gate.APPROVAL for each in progress.waits):
        yield Reason.STAGE_APPROVAL
    if record.rollback and record.is_held_back:
        bad, good = (release_name(record.revision(each).version, each) for each in (record.latest, record.target))
        failed = record.rollback.failed
        cause = f", which failed on {listed(failed)}," * bool(failed)
        sentence = f"{name} is rolled back from {bad}{cause} to {good}. That holds until there is a new revision."
        (found.halts if failed else found.warnings).append(sentence)
        yield from [Reason.ROLLED_BACK] * bool(failed)


def _updated(record: Record, clusters: Clusters) -> int:
    return sum(stages.is_ready(record, *each) for each in clusters.items())


def _stages(progress: Progress, clusters: Clusters, policy: Rollout) -> Iterator[StageStatus]:
    for stage in policy.all_stages if policy.stages else ():
        members, state = stages.members_of(stage, clusters), progress.record.stages.get(stage.name)
        passed = progress.phase == rollout.COMPLETE or bool(state and state.passed)
        if stage.name or members:
            updated = _updated(progress.record, members)
            yield StageStatus(name=stage.name, clusters=len(members), updated=updated, passed=passed)


def _wait(wait: Wait, approve: str) -> WaitStatus:
    until = timestamp(wait.until) if wait.until else None
    stage = f"the stage {wait.stage}" if wait.stage else "the last stage"
    message = {
        Gate.SOAK: f"soaks in {stage} until {until}.",
        Gate.APPROVAL: f"waits for an approval of {stage}. Run {approve}.",
        Gate.WINDOW: f"waits for the window of {stage}, which opens at {until}.",
        Gate.CLUSTERS: f"waits for a cluster of {stage} to be ready on it. Bring one back, or change the stages.",
    }
    return WaitStatus(stage=wait.stage, reason=wait.gate, until=until, message=message[wait.gate])
