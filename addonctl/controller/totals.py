"""A Fleet's status, and the next step of each of its rollouts."""

from collections import Counter
from collections.abc import Mapping

from addonctl.controller import summaries
from addonctl.controller.addons import Known
from addonctl.controller.reports import UNREACHABLE
from addonctl.controller.rollouts import Rollouts
from addonctl.controller.roster import Followed
from addonctl.fleet import rollout
from addonctl.fleet.toggles import IDLE, UNREADY
from addonctl.model.errors import InvalidInput
from addonctl.model.fleet import Fleet
from addonctl.model.results import Phase
from addonctl.model.state import State
from addonctl.model.statuses import FleetAddonStatus, FleetStatus, ReportedAddon, ReportStatus
from addonctl.planner.plan import listed

_MOST_LISTED = 20
_COUNTED_AS = {UNREACHABLE: "failed", "unmanaged": "ready", **dict.fromkeys(IDLE, "paused")}
_UNKNOWN = ReportStatus(phase=Phase.PROGRESSING)


async def advance(
    followed: Followed, addons: Mapping[str, Known], reports: Mapping[str, ReportStatus], rollouts: Rollouts
) -> FleetStatus:
    problems, statuses = [followed.problem] if followed.problem else [], []
    if (fleet := followed.fleet) and not followed.problem:
        for name in (each.name for each in fleet.spec.addons):
            try:
                statuses.append(await _addon(fleet, followed, name, addons.get(name), reports, rollouts))
            except InvalidInput as error:
                problems.append(str(error))

    by_phase: dict[str, list[str]] = {}
    for cluster in followed.members:
        phase = reports.get(cluster, _UNKNOWN).phase or Phase.PROGRESSING
        by_phase.setdefault(_COUNTED_AS.get(phase, phase), []).append(cluster)
    halted = [
        f"the rollout of {each.name} halted on {listed(each.failed or ())}."
        for each in statuses
        if each.rollout == rollout.HALTED
    ]
    rolling = [f"{each.name} is rolling out." for each in statuses if each.rollout == rollout.PROGRESSING]
    told = {
        "failed": problems,
        rollout.HALTED: [*halted, "Change the Addon to go on."] if halted else [],
    }
    for phase in ("failed", "blocked", "progressing"):
        told.setdefault(phase, [])
        if not halted:
            told[phase] = told[phase] + ([f"{phase}: {listed(by_phase[phase])}."] if phase in by_phase else [])
    told["progressing"] = rolling + told["progressing"]
    phase, sentences = next(((phase, found) for phase, found in told.items() if found), ("ready", []))
    message, generation = summaries.cut(" ".join(sentences)), followed.live["metadata"]["generation"]
    return FleetStatus.model_validate(
        {
            "observedGeneration": generation,
            "conditions": summaries.conditions(
                phase, message, generation, followed.live["status"].get("conditions", ())
            ),
            "phase": phase,
            "message": message,
            "clusters": len(followed.members),
            "addons": statuses,
        }
        | {phase: len(clusters) for phase, clusters in by_phase.items()}
    )


async def _addon(
    fleet: Fleet,
    followed: Followed,
    name: str,
    known: Known | None,
    reports: Mapping[str, ReportStatus],
    rollouts: Rollouts,
) -> FleetAddonStatus:
    if known is None:
        raise InvalidInput(f'there is no Addon "{name}", so it is unmanaged on every cluster.')
    if known.problem:
        raise InvalidInput(f'the Addon "{name}" is invalid, so clusters stay on their revision. See its status.')
    phases, standings = Counter[str](), dict[str, rollout.ClusterStatus]()
    for cluster, membership in followed.members.items():
        report = reports.get(cluster, _UNKNOWN)
        entry = next((each for each in report.addons if each.name == name), ReportedAddon(name=name))
        phases[membership.idle or entry.phase or Phase.PROGRESSING] += 1
        if (toggle := membership.toggles.get(name)) and toggle.state is State.ENABLED:
            away = bool(membership.idle or membership.problem or toggle.problem) or report.phase == UNREACHABLE
            down = report.phase == UNREACHABLE or membership.idle == UNREADY
            standings[cluster] = rollout.ClusterStatus(
                entry.revision if entry.state == State.ENABLED else "", entry.phase, away, down
            )
    spec = rollout.spec_of(known.addon)
    progress = rollout.advance(rollouts.record(fleet.name, name), spec, standings, fleet.spec.rollout)
    await rollouts.save(fleet.name, name, progress.record)
    return FleetAddonStatus(
        name=name,
        phases=dict(sorted(phases.items())),
        rollout=progress.phase,
        revision=rollout.revision_of(spec),
        last_good_revision=progress.record.good,
        updated=progress.updated,
        failed=list(progress.failed[:_MOST_LISTED]) or None,
    )
