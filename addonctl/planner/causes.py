"""Why a workload or a CRD does not come up, from its conditions and its pods."""

from collections.abc import Iterator, Sequence

from addonctl.model.addon import HealthCheck
from addonctl.model.objects import POD, STATEFUL_SET, Obj, Ref, condition, dig, labels, terminating
from addonctl.model.selectors import matching_all
from addonctl.planner import health
from addonctl.planner.health import Health
from addonctl.planner.observed import Observed
from addonctl.planner.plan import WORKLOADS

_STARTING = ("ContainerCreating", "PodInitializing")
# The kubelet words these itself. Other messages may quote a container's output or arguments.
_QUOTED = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "CreateContainerConfigError")


def health_of(observed: Observed, ref: Ref, live: Obj, checks: Sequence[HealthCheck] = ()) -> Health:
    """`health.of`, with the cause where there is one."""
    state = health.of(ref, live, checks)
    if state.status == health.READY or ref.group_kind not in WORKLOADS or terminating(live):
        return state
    return state._replace(why=state.why + of_workload(observed, ref, live))


def of_workload(observed: Observed, ref: Ref, live: Obj) -> str:
    """As the end of a sentence about it, or nothing."""
    cause = _of_pod(live) if ref.group_kind == POD else _of_its_pods(observed, ref, live)
    return f": {cause.rstrip('.')}" if cause else ""


def of_crd(live: Obj) -> str:
    """Why it will not be established."""
    names = condition(live, "NamesAccepted")
    return str(names.get("message") or names.get("reason")) if names.get("status") == "False" else ""


def _of_its_pods(observed: Observed, ref: Ref, live: Obj) -> str:
    if (refused := condition(live, "ReplicaFailure")).get("status") == "True":
        return str(refused.get("message", ""))
    selector = matching_all(dig(live, "spec", "selector", "matchLabels") or {})
    pods = selector and observed.list_if_allowed(POD, ref.namespace, full=True, selector=selector, reduce=_in_trouble)
    if not pods:
        return ""
    pod, (cause, revision) = min(pods.items())
    if _waits_for_an_old_pod(ref, live, revision):
        return f"in {pod}, {cause}. Delete that pod: it is from another revision, and is not replaced until it is ready"
    return f"in {pod}, {cause}"


def _in_trouble(pod: Obj) -> tuple[str, str] | None:
    """The cause, and the revision of its StatefulSet that it was made from."""
    return (cause, labels(pod).get("controller-revision-hash", "")) if (cause := _of_pod(pod)) else None


def _waits_for_an_old_pod(ref: Ref, live: Obj, revision: str) -> bool:
    """Kubernetes calls this a forced rollback. The pod is not the addon's object, so addonctl may not delete it."""
    ordered = ref.group_kind == STATEFUL_SET and dig(live, "spec", "podManagementPolicy") != "Parallel"
    return ordered and bool(revision) and dig(live, "status", "updateRevision") not in (None, revision)


def _of_pod(pod: Obj) -> str:
    return "" if terminating(pod) else next(_troubles(pod), "")


def _troubles(pod: Obj) -> Iterator[str]:
    if (scheduled := condition(pod, "PodScheduled")).get("status") == "False":
        yield f"no node fits ({scheduled.get('message') or scheduled.get('reason')})"
    for kind in ("initContainerStatuses", "containerStatuses"):
        for status in dig(pod, "status", kind) or ():
            name, waiting = f'the container "{status["name"]}"', dig(status, "state", "waiting") or {}
            if (reason := waiting.get("reason")) and reason not in _STARTING:
                detail = (
                    waiting.get("message") if reason in _QUOTED else _ending(dig(status, "lastState", "terminated"))
                )
                yield f"{name} waits with {reason}" + (f" ({detail})" if detail else "")
            elif ending := _ending(dig(status, "state", "terminated")):
                yield f"{name} has stopped ({ending})"


def _ending(terminated: Obj | None) -> str:
    code = dig(terminated, "exitCode")
    return f"{dig(terminated, 'reason') or 'Error'}, exit code {code}" if code else ""
