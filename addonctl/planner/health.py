"""Whether an object is ready: kstatus' rules, and the addon's own checks."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from addonctl.model import expressions, objects
from addonctl.model.addon import HealthCheck
from addonctl.model.objects import GroupKind, Obj, Ref, condition, dig, terminating
from addonctl.model.text import counted

READY, PROGRESSING, FAILED = "ready", "progressing", "failed"
_VARIABLES = ("self", "metadata", "spec", "status")


class Health(NamedTuple):
    status: str = READY
    why: str = ""


def needs_body(ref: Ref, checks: Sequence[HealthCheck]) -> bool:
    """For all other kinds, metadata is enough."""
    return ref.custom or ref.group_kind in _RULES or any(_checks_for(ref, checks))


def compile_checks(checks: Sequence[HealthCheck]) -> None:
    """Raises InvalidInput for an expression that could never work."""
    for check in checks:
        for expression in filter(None, (check.ready, check.failed)):
            expressions.compiled(expression, _VARIABLES)


def of(ref: Ref, live: Obj, checks: Sequence[HealthCheck]) -> Health:
    if terminating(live):
        return Health(PROGRESSING, "is being deleted")
    seen = dig(live, "status", "observedGeneration")
    if isinstance(seen, int) and seen < live["metadata"].get("generation", 0):
        return Health(PROGRESSING, "has a change that its controller has not seen yet")
    results = [_custom(check, live) for check in _checks_for(ref, checks)]
    results.append(_RULES.get(ref.group_kind, _generic)(live))
    return min(results, key=lambda each: (FAILED, PROGRESSING, READY).index(each.status))


def _checks_for(ref: Ref, checks: Sequence[HealthCheck]) -> Iterator[HealthCheck]:
    return (check for check in checks if check.kind == ref.kind and check.group in (None, ref.group))


def _custom(check: HealthCheck, live: Obj) -> Health:
    data = {"self": live} | {name: live.get(name) or {} for name in _VARIABLES[1:]}

    def holds(expression: str) -> bool:
        try:
            return expressions.evaluate(expression, data) is True
        except expressions.EvaluationError:
            return False

    if check.failed and holds(check.failed):
        return Health(FAILED, f'meets the failure check "{check.failed}"')
    return Health() if holds(check.ready) else Health(PROGRESSING, f'does not pass the check "{check.ready}"')


def _says(found: Obj, fallback: str) -> str:
    return f"{fallback}: {found['message']}".rstrip(".") if found.get("message") else fallback


def _generic(live: Obj) -> Health:
    if (stalled := condition(live, "Stalled")).get("status") == "True":
        return Health(FAILED, _says(stalled, "is stalled"))
    if (reconciling := condition(live, "Reconciling")).get("status") == "True":
        return Health(PROGRESSING, _says(reconciling, "is reconciling"))
    if (ready := condition(live, "Ready")).get("status") in ("False", "Unknown"):
        return Health(PROGRESSING, _says(ready, "is not ready"))
    return Health()


def _counts(live: Obj, wanted: int, **names: str) -> Health:
    """The first of the named status counts that is short of `wanted`."""
    if dig(live, "status", "observedGeneration") is None:
        return Health(PROGRESSING, "has not been seen by its controller yet")
    for word, name in names.items():
        if (count := dig(live, "status", name) or 0) < wanted:
            return Health(PROGRESSING, f"has {count} of {counted(wanted, 'pod')} {word}")
    if (dig(live, "status", "replicas") or 0) > wanted:
        return Health(PROGRESSING, "has old pods that are still stopping")
    return Health()


def _replicated(live: Obj) -> Health:
    return _counts(live, live["spec"].get("replicas", 1), ready="readyReplicas", available="availableReplicas")


def _deployment(live: Obj) -> Health:
    if (progress := condition(live, "Progressing")).get("reason") == "ProgressDeadlineExceeded":
        return Health(FAILED, _says(progress, "is past its progress deadline"))
    updated = _counts(live, live["spec"].get("replicas", 1), updated="updatedReplicas")
    return _replicated(live) if updated.status == READY else updated


def _stateful_set(live: Obj) -> Health:
    wanted = live["spec"].get("replicas", 1)
    ready = _counts(live, wanted, ready="readyReplicas")
    if ready.status != READY or dig(live, "spec", "updateStrategy", "type") == "OnDelete":
        return ready
    rolled = wanted - (dig(live, "spec", "updateStrategy", "rollingUpdate", "partition") or 0)
    if (updated := dig(live, "status", "updatedReplicas") or 0) < rolled:
        return Health(PROGRESSING, f"has {updated} of {counted(rolled, 'pod')} updated")
    return ready


def _daemon_set(live: Obj) -> Health:
    rolls = dig(live, "spec", "updateStrategy", "type") != "OnDelete"
    names = {"updated": "updatedNumberScheduled"} if rolls else {}
    wanted = dig(live, "status", "desiredNumberScheduled") or 0
    return _counts(live, wanted, **names, ready="numberReady", available="numberAvailable")


def job(live: Obj) -> Health:
    if (failed := condition(live, "Failed")).get("status") == "True":
        return Health(FAILED, _says(failed, "failed"))
    done = condition(live, "Complete").get("status") == "True" or dig(live, "spec", "suspend")
    return Health() if done else Health(PROGRESSING, "has not finished")


def is_finished(live: Obj) -> bool:
    return any(condition(live, name).get("status") == "True" for name in ("Complete", "Failed"))


def _pod(live: Obj) -> Health:
    phase = dig(live, "status", "phase")
    if phase == "Failed":
        return Health(FAILED, "failed")
    ready = phase == "Succeeded" or condition(live, "Ready").get("status") == "True"
    return Health() if ready else Health(PROGRESSING, "is not ready")


def _claim(live: Obj) -> Health:
    return Health() if dig(live, "status", "phase") == "Bound" else Health(PROGRESSING, "is not bound")


def _service(live: Obj) -> Health:
    waiting = dig(live, "spec", "type") == "LoadBalancer" and not dig(live, "spec", "clusterIP")
    return Health(PROGRESSING, "has no address yet") if waiting else Health()


_RULES: dict[GroupKind, Callable[[Obj], Health]] = {
    objects.DEPLOYMENT: _deployment,
    objects.STATEFUL_SET: _stateful_set,
    objects.DAEMON_SET: _daemon_set,
    objects.REPLICA_SET: _replicated,
    objects.JOB: job,
    objects.POD: _pod,
    objects.CLAIM: _claim,
    objects.SERVICE: _service,
}
