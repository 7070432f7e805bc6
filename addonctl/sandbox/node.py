"""The simulated node. No container runs: it only writes the status that a healthy cluster would."""

import asyncio
from contextlib import aclosing, suppress
from datetime import UTC, datetime

from addonctl.kube.client import Client
from addonctl.kube.kubeconfig import Access
from addonctl.kube.watch import Watch
from addonctl.model import objects
from addonctl.model.errors import ClusterError
from addonctl.model.objects import Obj, Ref, annotations, dig, terminating

# On an object: "hang" leaves its status alone, and "fail" fails a Job.
OUTCOME = "sandbox.addonctl.dev/simulate"
_KINDS = (
    objects.DEPLOYMENT,
    objects.STATEFUL_SET,
    objects.DAEMON_SET,
    objects.JOB,
    objects.CLAIM,
    objects.SERVICE,
)


async def simulate(access: Access) -> None:
    queue: asyncio.Queue[tuple[Ref, Obj | None]] = asyncio.Queue()
    async with aclosing(Client(access)) as client, asyncio.TaskGroup() as tasks:
        await client.discovery()
        for kind in _KINDS:
            tasks.create_task(Watch(client, client.resource(kind), lambda *change: queue.put_nowait(change)).run())
        while True:
            ref, obj = await queue.get()
            if obj and not terminating(obj) and (status := _status(ref, obj)):
                # A conflict means a newer version, which is already on its way here.
                with suppress(ClusterError):
                    await client.patch(ref, obj, {"status": status}, "status")


def _status(ref: Ref, obj: Obj) -> Obj | None:
    """The status to write, or None if there is nothing to do."""
    outcome, status = annotations(obj).get(OUTCOME), obj.get("status", {})
    if outcome == "hang":
        return None
    if ref.group_kind == objects.JOB:
        waiting = status.get("conditions") or obj["spec"].get("suspend")
        return None if waiting else _finished_job(failed=outcome == "fail")
    if ref.group_kind == objects.CLAIM:
        return {"phase": "Bound"} if status.get("phase") == "Pending" else None
    if ref.group_kind == objects.SERVICE:
        pending = obj["spec"].get("type") == "LoadBalancer" and not dig(status, "loadBalancer", "ingress")
        return {"loadBalancer": {"ingress": [{"hostname": "localhost"}]}} if pending else None
    generation = obj["metadata"]["generation"]
    if status.get("observedGeneration") == generation:
        return None
    if ref.group_kind == objects.DAEMON_SET:
        scheduled = ("desiredNumberScheduled", "currentNumberScheduled", "updatedNumberScheduled")
        counts = dict.fromkeys((*scheduled, "numberReady", "numberAvailable"), 1)
        return {"observedGeneration": generation, **counts}
    names = ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas")
    ready: Obj = {"observedGeneration": generation, **dict.fromkeys(names, obj["spec"]["replicas"])}
    if ref.group_kind == objects.STATEFUL_SET:
        return ready | {"currentReplicas": obj["spec"]["replicas"]}
    return ready | {"conditions": [_true("Available"), _true("Progressing") | {"reason": "NewReplicaSetAvailable"}]}


def _true(condition: str) -> Obj:
    return {
        "type": condition,
        "status": "True",
        "reason": "Simulated",
        "message": "set by the simulated node",
    }


def _finished_job(*, failed: bool) -> Obj:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    names = ("FailureTarget", "Failed") if failed else ("SuccessCriteriaMet", "Complete")
    conditions = [_true(name) | {"lastTransitionTime": now} for name in names]
    ending = {"failed": 1} if failed else {"succeeded": 1, "completionTime": now}
    return {"startTime": now, "conditions": conditions, **ending}
