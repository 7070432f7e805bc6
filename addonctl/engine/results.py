"""Folding a reconcile's events into the result that a user sees."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from addonctl.engine.events import (
    Applied,
    Done,
    Ended,
    Event,
    Failed,
    Outcome,
    PlanAgain,
    Planned,
    Recorded,
    Rejected,
    Wait,
    Warned,
    Written,
)
from addonctl.model.guard import guard
from addonctl.model.inventory import Inventory
from addonctl.model.objects import Ref
from addonctl.model.redaction import Redactor
from addonctl.model.results import (
    WRITES,
    Action,
    AddonResult,
    FieldChange,
    Phase,
    Reason,
    ResourceResult,
    ref_of,
)
from addonctl.model.state import State
from addonctl.model.text import counted
from addonctl.planner import health
from addonctl.planner.plan import Plan, Stage, Step, listed

# They end up in metrics, and a cluster may store anything.
_LONGEST_NAME = 128


class ResultBuilder:
    """For one addon, over any number of reconciles."""

    def __init__(self, name: str, state: State) -> None:
        self.result = AddonResult(name, state, Phase.PROGRESSING)
        self.writes = 0
        # None until the inventory has been read.
        self.installed: bool | None = None
        # Of the reconcile that is running.
        self._planned: Planned | None = None
        self._written: dict[tuple[Ref, Stage], Step] = {}
        self._rejected: dict[Ref, str] = {}

    def add(self, event: Event) -> None:
        match event:
            case Recorded(inventory):
                self.installed = bool(inventory and inventory.installed)
                self.result = _with_revision(self.result, inventory)
            case Planned(plan):
                self._planned = replace(event, plan=replace(plan, steps=without_quoted(event.secrets, *plan.steps)))
            case Written(step):
                secrets = self._planned.secrets if self._planned else ()
                (self._written[step.ref, step.stage],) = without_quoted(secrets, step)
                self.writes += 1
            case Rejected(ref, message):
                self._rejected[ref] = message
            case Warned(message):
                self.result = replace(self.result, warnings=(*self.result.warnings, message))
            case Applied(notes):
                self.result = replace(self.result, notes=notes)
            case Ended(outcome):
                self.result = _merged(self.result, self._result_of(outcome))
                self._planned, self._written, self._rejected = None, {}, {}

    def _result_of(self, outcome: Outcome) -> AddonResult:
        name, planned = self.result.name, self._planned
        if planned is None:
            result = AddonResult(name, self.result.state, Phase.PROGRESSING)
        elif planned.plan.blocked:
            return _of_blocked(name, planned.state, planned.plan)
        elif planned.diffs is not None:
            result = replace(_of_plan(name, planned.state, planned.plan, planned.diffs), driver=planned.driver)
        else:
            rows = [self._row(step) for step in planned.plan.steps]
            result = _concluded(name, planned.state, rows, planned.plan, self._refusals(planned.plan), _waits(outcome))
        match outcome:
            case Failed(message, phase, timed_out):
                return replace(result, phase=phase, message=message or result.message, timed_out=timed_out)
            case Done(phase, message) if phase and result.phase is not Phase.FAILED:
                return replace(result, phase=phase, message=message or result.message)
        return result

    def _row(self, step: Step) -> ResourceResult:
        if written := self._written.get((step.ref, step.stage)):
            return _row(written)
        if step.ref in self._rejected and step.writes:
            return ResourceResult(*step.ref, Action.SKIP, Reason.REJECTED, self._rejected[step.ref])
        if step.action not in WRITES:
            return _row(step)
        message = f"waits for {step.waits}." if step.waits and not step.writes else "is not reached yet."
        origin = _row(step).origin if step.live else ""
        reason = step.reason if step.reason in (Reason.DELAY, Reason.APPROVAL) else Reason.WAITING
        return ResourceResult(*step.ref, Action.SKIP, reason, message, origin=origin)

    def _refusals(self, plan: Plan) -> str:
        rejections = list(self._rejected.values())
        more = [f"The server refused {counted(len(rejections) - 3, 'more object')}."] if len(rejections) > 3 else []
        return " ".join([*rejections[:3], *more]) or _sentences(_row(step) for step in plan.steps if step.failed)


@guard
def without_quoted(secrets: Collection[str], *steps: Step) -> tuple[Step, ...]:
    """Promise 12: why an object is not healthy is in the words of its controller, which may quote a value."""

    def is_unhealthy(step: Step) -> bool:
        return step.failed or step.health in (health.FAILED, health.PROGRESSING)

    if not (secrets and any(map(is_unhealthy, steps))):
        return steps
    redactor = Redactor(secrets)
    return tuple(replace(each, message=redactor.scrub(each.message)) if is_unhealthy(each) else each for each in steps)


def _with_revision(result: AddonResult, inventory: Inventory | None) -> AddonResult:
    if not (inventory and inventory.history and inventory.state is State.ENABLED):
        return replace(result, version="", revision="")
    last = inventory.history[-1]
    return replace(result, version=last.version[:_LONGEST_NAME], revision=last.revision[:_LONGEST_NAME])


def _waits(outcome: Outcome) -> str:
    match outcome:
        case Wait(what) | PlanAgain(what, conflict=False):
            return what
        case PlanAgain():
            return "another look"
    return ""


def with_drift(result: AddonResult) -> AddonResult:
    """A status that has no other message names what has drifted."""
    return replace(
        result, message=result.message or _sentences(e for e in result.resources if e.reason is Reason.DRIFT)
    )


def _row(step: Step, diff: tuple[FieldChange, ...] = ()) -> ResourceResult:
    owned = step.entry is not None and step.action is not Action.SKIP
    origin = step.entry.origin.value if step.entry and owned else ""
    return ResourceResult(
        *step.ref,
        step.action,
        step.reason,
        step.message,
        step.blocking,
        origin,
        step.health,
        step.frozen,
        diff,
    )


def _sentences(rows: Iterable[ResourceResult]) -> str:
    """Every object with its message; those that share one are named together."""
    by_message = defaultdict[str, list[str]](list)
    for each in rows:
        by_message[each.message].append(str(each))
    return " ".join(
        f"{first} {message.rstrip('.')}." + (f" The same holds for {', '.join(rest)}." if rest else "")
        for message, (first, *rest) in by_message.items()
    )


def _of_blocked(name: str, state: State, plan: Plan) -> AddonResult:
    rows = tuple(_row(step) for step in plan.steps if step.action not in WRITES)
    message = plan.refusal or _sentences(each for each in rows if each.blocking)
    return AddonResult(name, state, Phase.BLOCKED, message, rows, plan.warnings)


def _of_plan(name: str, state: State, plan: Plan, diffs: Mapping[Ref, tuple[FieldChange, ...]]) -> AddonResult:
    """For a plan that is shown and not carried out."""
    rows = [_row(step, diffs.get(step.ref, ())) for step in plan.steps]
    waits = plan.waits or listed(
        {step.waits for step in plan.steps if step.waits and not step.writes and not step.reason}
    )
    failure = _sentences(_row(step) for step in plan.steps if step.failed)
    result = _concluded(name, state, rows, plan, failure, waits)
    return replace(result, phase=Phase.PROGRESSING) if result.changed and result.phase is not Phase.FAILED else result


def _concluded(
    name: str, state: State, rows: list[ResourceResult], plan: Plan, failure: str, waits: str
) -> AddonResult:
    sick = [each for each in rows if each.health == health.FAILED]
    unready = [each for each in rows if each.health == health.PROGRESSING and each.message]
    if failure or (sick and not waits):
        phase, message = Phase.FAILED, failure or _sentences(sick)
    elif waits:
        phase, message = Phase.PROGRESSING, f"waiting for {waits}."
    elif unready:
        more = f" It also waits for {counted(len(unready) - 3, 'more object')}." if len(unready) > 3 else ""
        phase, message = Phase.PROGRESSING, _sentences(unready[:3]) + more
    else:
        phase, message = (Phase.REMOVED if state is State.DISABLED else Phase.READY), ""
    return AddonResult(name, state, phase, message, tuple(rows), plan.warnings)


def _merged(earlier: AddonResult, later: AddonResult) -> AddonResult:
    """The later result, with the writes that were made before it. An object has one row."""
    rows = {ref_of(each): each for each in earlier.resources if each.action in WRITES}
    for each in later.resources:
        before = rows.get(ref_of(each))
        if before is None or each.blocking or each.reason is Reason.REJECTED:
            rows[ref_of(each)] = each
        elif before.action is Action.DELETE and each.action is Action.CREATE:
            rows[ref_of(each)] = replace(each, message=before.message or each.message)
        elif each.action is Action.DELETE and before.reason is not Reason.HOOK:
            rows[ref_of(each)] = each
        elif each.action is Action.UNCHANGED and each.reason is not Reason.HOOK:
            rows[ref_of(each)] = replace(before, health=each.health, message=each.message, origin=each.origin)
        elif before.reason is Reason.HOOK and each.action in WRITES:
            rows[ref_of(each)] = replace(
                before, health="", origin=each.origin if each.action is not Action.DELETE else ""
            )
    warnings = dict.fromkeys((*earlier.warnings, *later.warnings))
    later = replace(later, notes=earlier.notes, version=earlier.version, revision=earlier.revision)
    return replace(later, resources=tuple(rows.values()), warnings=tuple(warnings))
