"""From plans and what became of them to the result that a user sees."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from addonctl.engine.execute import Outcome
from addonctl.model.objects import Ref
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
from addonctl.planner import health
from addonctl.planner.plan import Plan, Step, listed


def row(step: Step, diff: tuple[FieldChange, ...] = ()) -> ResourceResult:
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


def sentences(rows: Iterable[ResourceResult]) -> str:
    """Every object with its message; those that share one are named together."""
    by_message = defaultdict[str, list[str]](list)
    for each in rows:
        by_message[each.message].append(str(each))
    return " ".join(
        f"{first} {message.rstrip('.')}." + (f" The same holds for {', '.join(rest)}." if rest else "")
        for message, (first, *rest) in by_message.items()
    )


def of_blocked(name: str, state: State, plan: Plan) -> AddonResult:
    rows = tuple(row(step) for step in plan.steps if step.action not in WRITES)
    message = plan.refusal or sentences(each for each in rows if each.blocking)
    return AddonResult(name, state, Phase.BLOCKED, message, rows, plan.warnings)


def of_plan(name: str, state: State, plan: Plan, diffs: Mapping[Ref, tuple[FieldChange, ...]]) -> AddonResult:
    """For a plan that is shown and not carried out."""
    rows = [row(step, diffs.get(step.ref, ())) for step in plan.steps]
    waits = plan.waits or listed(
        {step.waits for step in plan.steps if step.waits and not step.writes and not step.reason}
    )
    failure = sentences(row(step) for step in plan.steps if step.failed)
    result = _concluded(name, state, rows, plan, failure, waits)
    return replace(result, phase=Phase.PROGRESSING) if result.changed and result.phase is not Phase.FAILED else result


def of_outcome(name: str, state: State, plan: Plan, outcome: Outcome) -> AddonResult:
    written = {(step.ref, step.stage): step for step in outcome.written}
    rows = []
    for step in plan.steps:
        if (step.ref, step.stage) in written:
            rows.append(row(written[step.ref, step.stage]))
        elif step.ref in outcome.rejected and step.writes:
            rows.append(ResourceResult(*step.ref, Action.SKIP, Reason.REJECTED, outcome.rejected[step.ref]))
        elif step.action in WRITES:
            message = f"waits for {step.waits}." if step.waits and not step.writes else "is not reached yet."
            origin = row(step).origin if step.live else ""
            rows.append(ResourceResult(*step.ref, Action.SKIP, Reason.WAITING, message, origin=origin))
        else:
            rows.append(row(step))
    rejections = list(outcome.rejected.values())
    more = [f"{len(rejections) - 3} more objects were refused."] if len(rejections) > 3 else []
    failed = sentences(row(step) for step in plan.steps if step.failed)
    failure = outcome.failure or " ".join([*rejections[:3], *more]) or failed
    return _concluded(name, state, rows, plan, failure, outcome.waits or (outcome.again and "another look"))


def _concluded(
    name: str, state: State, rows: list[ResourceResult], plan: Plan, failure: str, waits: str
) -> AddonResult:
    sick = [each for each in rows if each.health == health.FAILED]
    unready = [each for each in rows if each.health == health.PROGRESSING and each.message]
    if failure or (sick and not waits):
        phase, message = Phase.FAILED, failure or sentences(sick)
    elif waits:
        phase, message = Phase.PROGRESSING, f"waiting for {waits}."
    elif unready:
        more = f" {len(unready) - 3} more are not ready." if len(unready) > 3 else ""
        phase, message = Phase.PROGRESSING, sentences(unready[:3]) + more
    else:
        phase, message = (Phase.REMOVED if state is State.DISABLED else Phase.READY), ""
    return AddonResult(name, state, phase, message, tuple(rows), plan.warnings)


def merged(earlier: AddonResult | None, later: AddonResult) -> AddonResult:
    """The later result, with the writes that were made before it. An object has one row."""
    rows = {ref_of(each): each for each in earlier.resources if each.action in WRITES} if earlier else {}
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
    warnings = dict.fromkeys((*(earlier.warnings if earlier else ()), *later.warnings))
    return replace(later, resources=tuple(rows.values()), warnings=tuple(warnings))
