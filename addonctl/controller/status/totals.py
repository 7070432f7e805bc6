"""A Fleet's status."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from addonctl.controller.status import summaries
from addonctl.controller.status.report import UNREACHABLE
from addonctl.fleet import rollout
from addonctl.fleet.toggles import IDLE
from addonctl.model.objects import Obj
from addonctl.model.results import Phase
from addonctl.model.statuses import FleetAddonStatus, FleetStatus
from addonctl.planner.plan import listed

_COUNTED_AS = {UNREACHABLE: "failed", "unmanaged": "ready", "": "progressing", **dict.fromkeys(IDLE, "paused")}
_COUNTS = ("ready", "progressing", "blocked", "failed", "paused")


@dataclass(slots=True)
class Findings:
    addons: list[FleetAddonStatus] = field(default_factory=list)
    # What fails the Fleet, and what explains a rollout that is in progress.
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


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
            "clusters": len(phases),
            "addons": found.addons,
        }
        | {phase: len(by_phase.get(phase, ())) for phase in _COUNTS}
    )


def _verdict(by_phase: Mapping[str, list[str]], found: Findings) -> tuple[str, list[str]]:
    def clusters(phase: str) -> list[str]:
        return [f"{phase}: {listed(by_phase[phase])}."] if phase in by_phase else []

    halted = [
        f"the rollout of {each.name} halted on {listed(each.failed or ())}."
        for each in found.addons
        if each.rollout == rollout.HALTED
    ]
    rolling = [f"{each.name} is rolling out." for each in found.addons if each.rollout == rollout.PROGRESSING]
    worst_first = {
        Phase.FAILED.value: found.problems + ([] if halted else clusters(Phase.FAILED)),
        rollout.HALTED: [*halted, "Change the Addon to go on."] if halted else [],
        Phase.BLOCKED.value: clusters(Phase.BLOCKED),
        Phase.PROGRESSING.value: rolling + found.notes + clusters(Phase.PROGRESSING),
    }
    return next(((phase, told) for phase, told in worst_first.items() if told), (Phase.READY.value, []))
