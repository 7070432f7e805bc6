"""How a revision spreads over a fleet. Pure: a record and the clusters' statuses in, a record out."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from addonctl.fleet import stages, targets
from addonctl.fleet.record import Record, StageState
from addonctl.fleet.stages import Clusters, Gate, Turn, Wait, Walk
from addonctl.model import revision as revisions
from addonctl.model.guard import guard
from addonctl.model.policies import Rollout, count_of, seconds_of
from addonctl.model.results import Phase
from addonctl.model.revision import Ending

COMPLETE, PROGRESSING, HALTED = Ending.COMPLETE, Ending.PROGRESSING, Ending.HALTED
_BAD = (Phase.FAILED, Phase.BLOCKED)


@dataclass(frozen=True, slots=True)
class Progress:
    record: Record
    phase: str
    failed: tuple[str, ...] = ()
    # Clusters that got the revision and left before they were ready on it. Each still takes up a place.
    absent: tuple[str, ...] = ()
    # In the order of the stages.
    waits: Sequence[Wait] = ()


def failures(record: Record) -> tuple[str, ...]:
    return tuple(name for name in record.failed if record.reached.get(name) == record.target)


def is_halted(record: Record, policy: Rollout) -> bool:
    return record.lost == record.target or len(failures(record)) >= max(1, policy.max_failures)


def approved(record: Record, shown: Collection[str]) -> Record:
    """The rollout goes on past these failures. Any other halts it again."""
    agreed = set(record.failed).intersection(shown)
    return replace(
        record,
        lost="",
        failed=tuple(name for name in record.failed if name not in agreed),
        passed=tuple(sorted({*record.passed, *agreed})),
        waived=tuple(sorted({*record.waived, *agreed})),
    )


def next_change(progress: Progress, policy: Rollout) -> float | None:
    """When the time alone moves it on."""
    deadlines = (at + seconds_of(policy.progress_deadline) for at in progress.record.since.values())
    return min((*deadlines, *(each.until for each in progress.waits if each.until)), default=None)


def advance(
    record: Record, clusters: Clusters, policy: Rollout, now: float = 0, disabled: Collection[str] = ()
) -> Progress:
    """`clusters` are those on which the addon is enabled now. The record may name others than these and `disabled`."""
    progress = _advance(record, clusters, policy, now, disabled)
    if progress.phase == HALTED and policy.on_failure == "rollback" and has_a_way_back(record):
        record = replace(progress.record, history=revisions.ended(record.history, HALTED))
        record = targets.rolled_back(record, record.good, targets.AUTOMATIC, now, progress.failed)
        progress = _advance(record, clusters, policy, now, disabled)
    record = replace(progress.record, history=revisions.ended(progress.record.history, progress.phase))
    return replace(progress, record=record.without_unused())


@guard
def has_a_way_back(record: Record) -> bool:
    """A rollback that fails halts, and so does a rollout with no good revision before it."""
    return bool(record.good) and not record.is_held_back


def _advance(record: Record, clusters: Clusters, policy: Rollout, now: float, disabled: Collection[str]) -> Progress:
    if record.target == record.good:
        # Back to the last good revision: whoever had moved on returns at once.
        return _completed(replace(record, reached={}), clusters, policy, now)
    if policy.stages or record.is_held_back:
        record = stages.placed(record, clusters)
    record = with_deadlines(with_verdicts(record, clusters), policy, now)
    failed = failures(record)
    if is_halted(record, policy):
        states = {name: stages.interrupted(each) for name, each in record.stages.items()}
        return Progress(replace(record, stages=states), HALTED, failed)
    in_progress = _in_progress(record)
    if record.is_held_back:
        walk = _without_gates(record, clusters, policy)
    else:
        lost = stages.has_lost_clusters(record, clusters, disabled)
        walk = stages.walk(record, clusters, in_progress, policy, now, lost=lost)
    proven = any(stages.is_ready(record, *each) for each in clusters.items()) or not (clusters or failed)
    if walk.all_passed and proven and not (in_progress or stages.unreached(record, clusters)):
        return replace(_completed(record, clusters, policy, now), failed=failed)
    absent = tuple(sorted(name for name in in_progress if name not in clusters or clusters[name].away))
    record = replace(record, stages=walk.states if policy.stages or record.is_held_back else {})
    for turn in walk.turns:
        record = _admit(record, turn, clusters)
    return Progress(with_deadlines(record, policy, now), PROGRESSING, failed, absent, walk.waits)


def _in_progress(record: Record) -> set[str]:
    reached = {name for name, revision in record.reached.items() if revision == record.target}
    return reached.difference(record.failed, record.passed)


def _without_gates(record: Record, clusters: Clusters, policy: Rollout) -> Walk:
    """A rollback goes in the order of the stages, and waits only for the clusters that are in progress."""
    limit, order = count_of(policy.max_in_progress, len(clusters)), policy.all_stages
    turns = [Turn(stages.unreached(record, stages.members_of(each, clusters)), limit) for each in order]
    return Walk({each.name: StageState(record.target) for each in order}, turns, all_passed=True)


def _completed(record: Record, clusters: Clusters, policy: Rollout, now: float) -> Progress:
    """A cluster that was away at its turn gets the revision when it is back, and its window is open."""
    behind = {
        name: each for name, each in {**record.staying, **record.reached}.items() if each not in ("", record.target)
    }
    staying, waits = dict[str, str](), list[Wait]()
    for stage in (each for each in policy.stages if each.windows and behind and not record.is_held_back):
        late = {name: each for name, each in stages.members_of(stage, clusters).items() if name in behind}
        opens = stages.window_opens(stage, now)
        staying |= {name: behind[name] for name, e in late.items() if e.installed and (e.away or opens > now)}
        if any(name in staying and not each.away for name, each in late.items()):
            waits.append(Wait(stage.name, Gate.WINDOW, opens))
    kept = {name: getattr(record, name) for name in _OUTLAST_A_ROLLOUT}
    return Progress(Record(record.target, staying=staying, **kept), COMPLETE, waits=waits)


_OUTLAST_A_ROLLOUT = ("specs", "removals", "latest", "entries", "pins", "rollback", "history", "unknown")


@guard
def with_verdicts(record: Record, clusters: Clusters) -> Record:
    """Promise 16: only a cluster's own report changes its verdict. Being paused, unmanaged or deselected does not."""
    failed, passed, target = set(record.failed), set(record.passed), record.target
    for name, each in clusters.items():
        if record.reached.get(name) != target or name in record.waived:
            continue
        phase = each.phase if each.revision == target else ""
        if each.down or (phase in _BAD and name not in record.excused):
            failed.add(name)
            passed.discard(name)
        elif phase in (Phase.READY, *_BAD) and not (each.away and name in failed):
            failed.discard(name)
            passed.add(name)
        elif phase == Phase.PROGRESSING:
            passed.discard(name)
    recovered = {name for name, each in clusters.items() if each.phase == Phase.READY}
    excused = tuple(name for name in record.excused if name not in recovered)
    return replace(record, failed=tuple(sorted(failed)), passed=tuple(sorted(passed)), excused=excused)


@guard
def with_deadlines(record: Record, policy: Rollout, now: float) -> Record:
    """A cluster that has been in progress for `progressDeadline` has failed."""
    since = {name: record.since.get(name, int(now)) for name in _in_progress(record)}
    late = {name for name, at in since.items() if now - at > seconds_of(policy.progress_deadline)}
    on_time = {name: at for name, at in since.items() if name not in late}
    return replace(record, since=on_time, failed=tuple(sorted({*record.failed, *late})))


def _admit(record: Record, turn: Turn, clusters: Clusters) -> Record:
    moved, free = record.reached, max(0, turn.limit - len(_in_progress(record)))

    def rank(name: str) -> tuple[bool, bool, str]:
        """Those that an abandoned revision broke go first."""
        return name not in moved, not (name in moved and clusters[name].phase in _BAD), name

    admitted = dict.fromkeys(sorted(turn.clusters, key=rank)[:free], record.target)
    # Without a last good revision, clusters are blocked for that reason alone. And a rollback is meant to mend them.
    unmoved = (name for name in admitted if record.good and name not in moved and not record.is_held_back)
    ailing = (name for name in unmoved if clusters[name].phase in _BAD and clusters[name].revision in ("", record.good))
    return replace(
        record,
        reached={**moved, **admitted},
        staying={name: each for name, each in record.staying.items() if name not in admitted},
        excused=tuple(sorted({*record.excused, *ailing})),
        failed=tuple(name for name in record.failed if name not in admitted),
        passed=tuple(name for name in record.passed if name not in admitted),
        waived=tuple(name for name in record.waived if name not in admitted),
    )
