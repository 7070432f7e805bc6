"""A Fleet's status."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from addonctl.controller.status import summaries
from addonctl.fleet import rollout
from addonctl.fleet.toggles import IDLE, UNREACHABLE
from addonctl.model.objects import Obj
from addonctl.model.results import Phase, Reason
from addonctl.model.statuses import FleetAddonStatus, FleetStatus
from addonctl.planner.plan import listed

_COUNTED_AS = {UNREACHABLE: "failed", "unmanaged": "ready", "": "progressing", **dict.fromkeys(IDLE, "paused")}
_COUNTS = ("ready", "progressing", "blocked", "failed", "paused")


@dataclass(slots=True)
class Findings:
    fleet: str
    addons: list[FleetAddonStatus] = field(default_factory=list)
    # Why the whole Fleet does nothing, or no rollout.
    invalid: str = ""
    # What fails the Fleet, what waits for a person, and what explains a rollout that is in progress.
    problems: list[str] = field(default_factory=list)
    halts: list[str] = field(default_factory=list)
    holds: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # The last request for a pass now that has been acted on.
    handled: str | None = None


def fleet_status(live: Obj, phases: Mapping[str, str], found: Findings) -> FleetStatus:
    """`phases` are those of its clusters' reports."""
    by_phase: dict[str, list[str]] = {}
    for cluster, phase in phases.items():
        by_phase.setdefault(_COUNTED_AS.get(phase, phase), []).append(cluster)
    phase, sentences = _verdict(by_phase, found)
    message, generation = summaries.cut(" ".join(sentences)), live["metadata"]["generation"]
    return FleetStatus.model_validate(
        {
            "observedGeneration": generation,
            "conditions": summaries.conditions(phase, message, generation, live["status"].get("conditions", ())),
            "phase": phase,
            "message": message,
            "reason": Reason.INVALID if found.invalid else None,
            "warnings": found.warnings or None,
            "clusters": len(phases),
            "versions": summaries.versions((each.name, each.version, each.revision) for each in found.addons),
            "lastHandledReconcile": found.handled,
            "addons": found.addons,
        }
        | {phase: len(by_phase.get(phase, ())) for phase in _COUNTS}
    )


def _verdict(by_phase: Mapping[str, list[str]], found: Findings) -> tuple[str, list[str]]:
    def clusters(phase: str) -> list[str]:
        return [f"{phase}: {listed(by_phase[phase])}."] if phase in by_phase else []

    rolling = [f"{each.name} is rolling out." for each in found.addons if each.rollout == rollout.PROGRESSING]
    failed = [] if found.halts else clusters(Phase.FAILED)
    worst_first = {
        Phase.FAILED.value: [*filter(None, [found.invalid]), *found.problems, *failed],
        rollout.HALTED: found.halts and found.halts + found.holds,
        Phase.BLOCKED.value: found.holds or clusters(Phase.BLOCKED),
        Phase.PROGRESSING.value: rolling + found.notes + clusters(Phase.PROGRESSING),
    }
    return next(((phase, told) for phase, told in worst_first.items() if told), (Phase.READY.value, []))
