"""Which clusters may get a revision now: stage by stage, past each one's approval, window and soak. Pure."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

from addonctl.fleet.record import Record, StageState
from addonctl.model.guard import guard
from addonctl.model.objects import digest
from addonctl.model.policies import Rollout, Stage, count_of, seconds_of
from addonctl.model.results import Phase


class ClusterStatus(NamedTuple):
    """What an enabled cluster last reported."""

    revision: str
    phase: str
    # It gets no pass now, so a rollout passes it over.
    away: bool = False
    # Unreachable or unready. Once it has the new revision, that counts as the revision's failure.
    down: bool = False
    stage: str = ""
    # False only if it is known that no first install has completed.
    installed: bool = True


Clusters = Mapping[str, ClusterStatus]


class Gate(StrEnum):
    SOAK = "soak"
    APPROVAL = "approval"
    WINDOW = "window"
    # None of the stage's clusters is ready, and none is on its way.
    CLUSTERS = "clusters"


class Wait(NamedTuple):
    stage: str
    gate: Gate
    # Seconds since the epoch, for a soak or a window.
    until: float | None = None


class Turn(NamedTuple):
    """Clusters that may be upgraded, of which so many may be in progress at a time."""

    clusters: list[str]
    limit: int


@dataclass(slots=True)
class Walk:
    """What is found by going through the stages, up to the first that has not passed."""

    states: dict[str, StageState]
    turns: list[Turn] = field(default_factory=list)
    waits: list[Wait] = field(default_factory=list)
    all_passed: bool = False


@guard
def is_ready(record: Record, name: str, cluster: ClusterStatus) -> bool:
    """Health on an earlier revision says nothing of this one."""
    on_target = record.revision_for(name, cluster.stage) == cluster.revision == record.target
    return on_target and cluster.phase == Phase.READY and not cluster.away


def unreached(record: Record, clusters: Clusters) -> list[str]:
    return [name for name, each in clusters.items() if not each.away and record.reached.get(name) != record.target]


def members_of(stage: Stage, clusters: Clusters) -> Clusters:
    return {name: each for name, each in clusters.items() if each.stage == stage.name}


@guard
def placed(record: Record, clusters: Clusters) -> Record:
    """Each cluster's revision is written down, so that neither its labels nor its stage's moving on can change it."""
    reached, staying = dict(record.reached), dict(record.staying)
    for name, each in clusters.items():
        revision = record.revision_for(name, each.stage)
        # One that is away and has had no revision is still new when it comes back.
        is_new = each.away and (revision != record.good or not each.revision)
        if name not in reached and name not in staying and not is_new:
            (staying if revision == record.good else reached)[name] = revision
    return replace(record, reached=reached, staying=staying)


@guard
def has_lost_clusters(record: Record, clusters: Clusters, disabled: Collection[str]) -> bool:
    """Whether some that were waiting for their turn have dropped out, as by a typo in a selector. They may be back."""
    return bool(record.staying.keys() - clusters.keys() - set(disabled))


def walk(
    record: Record, clusters: Clusters, in_progress: Collection[str], policy: Rollout, now: float, *, lost: bool
) -> Walk:
    """`lost` is what `has_lost_clusters` says. A stage has a state from when it has had a cluster in this rollout."""
    stages, in_use = policy.all_stages, {each.stage for each in clusters.values()}
    found = Walk({each.name: StageState() for each in stages if each.name in in_use} | dict(record.stages))
    for index, stage in enumerate(stages):
        members, later = members_of(stage, clusters), {each.name for each in stages[index + 1 :]}
        before = found.states.get(stage.name)
        # An empty stage is left out, unless its clusters have left in the middle of it.
        abandoned = before and before.since and any(each.stage in later for each in clusters.values())
        if not (members or abandoned or (before and lost)):
            continue
        state = _take_turn(found, record, stage, members, policy, now)
        busy = any(name in members or (name not in clusters and not state.passed) for name in in_progress)
        if not state.passed:
            state = _soaked(found, record, stage, state, members, now, busy=busy or bool(unreached(record, members)))
        found.states[stage.name] = state
        if busy or not state.passed:
            found.states |= {name: interrupted(each) for name, each in found.states.items() if name in later}
            return found
    found.all_passed = True
    return found


def interrupted(state: StageState) -> StageState:
    """Its soak starts again, and it asks for no approval until its turn comes again."""
    return replace(state, asked=False, ready="")


def _take_turn(found: Walk, record: Record, stage: Stage, members: Clusters, policy: Rollout, now: float) -> StageState:
    state, waiting = found.states.get(stage.name, StageState()), unreached(record, members)
    if asked := bool(waiting) and needs_approval(stage, state):
        found.waits.append(Wait(stage.name, Gate.APPROVAL))
    elif waiting:
        if (opens := window_opens(stage, now)) > now:
            waiting = [name for name in waiting if not members[name].installed]
            found.waits += [] if waiting else [Wait(stage.name, Gate.WINDOW, opens)]
        found.turns.append(Turn(waiting, count_of(stage.max_in_progress or policy.max_in_progress, len(members))))
    return replace(state, asked=asked)


def _soaked(
    found: Walk, record: Record, stage: Stage, state: StageState, members: Clusters, now: float, *, busy: bool
) -> StageState:
    """`since` is also set while it is busy, as the sign that it has begun."""
    # The API server's clock gives whole seconds, so it may be up to one behind.
    start, soak = math.ceil(now + 1), seconds_of(stage.soak)
    ready = sorted(name for name, each in members.items() if is_ready(record, name, each))
    waived = any(name in record.waived and record.reached.get(name) == record.target for name in members)
    if busy or proves_nothing(ready, waived=waived):
        found.waits += [] if busy else [Wait(stage.name, Gate.CLUSTERS)]
        return replace(state, since=state.since or start, ready="")
    if soak_starts_again(state, digest(ready)):
        state = replace(state, revision=record.target, since=start, ready=digest(ready))
    if soak and now < state.since + soak:
        found.waits.append(Wait(stage.name, Gate.SOAK, state.since + soak))
        return state
    return replace(state, passed=True)


@guard
def needs_approval(stage: Stage, state: StageState) -> bool:
    return stage.approval and not state.approved


@guard
def window_opens(stage: Stage, now: float) -> float:
    return stage.opens_at(now)


@guard
def proves_nothing(ready: Collection[str], *, waived: bool) -> bool:
    """A stage whose clusters are all away does not pass, unless someone has approved their failure."""
    return not (ready or waived)


@guard
def soak_starts_again(state: StageState, ready: str) -> bool:
    return state.ready != ready
