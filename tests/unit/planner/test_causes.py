"""planner/causes.py."""

import pytest

from addonctl.model.objects import Ref
from addonctl.planner import causes
from tests.support.scenes import Scene, s, step_for
from tests.support.shapes import conditions, with_meta

SERVER = s.deployment()


def pod(**status):
    return with_meta(s.make("v1", "Pod", "pod", status=status), labels={"app": "server"})


def container(kind="containerStatuses", last=None, **state):
    return pod(**{kind: [{"name": "main", "state": state, "lastState": {"terminated": last}}]})


def cause(obj, *pods):
    return Scene(*pods).ask(lambda at: causes.of_workload(at.observed, Ref.of(obj), obj))


CRASHING = container(waiting={"reason": "CrashLoopBackOff", "message": "output"}, last={"exitCode": 2})


@pytest.mark.parametrize(
    ("live", "why"),
    [
        (pod(**conditions("PodScheduled", "False", message="taints", reason="R")), "no node fits (taints)"),
        (pod(**conditions("PodScheduled", "False", reason="Gated")), "no node fits (Gated)"),
        (pod(**conditions("PodScheduled", "True")), ""),
        (container(waiting={"reason": "ErrImagePull", "message": "absent"}), "waits with ErrImagePull (absent)"),
        (CRASHING, "waits with CrashLoopBackOff (Error, exit code 2)"),
        (container("initContainerStatuses", waiting={"reason": "Odd"}), "waits with Odd"),
        (container(waiting={"reason": "ContainerCreating"}), ""),
        (container(terminated={"exitCode": 137, "reason": "OOMKilled"}), "has stopped (OOMKilled, exit code 137)"),
        (container(terminated={"exitCode": 0}), ""),
        (with_meta(CRASHING, deletionTimestamp="now"), ""),
    ],
)
def test_what_a_pod_says_and_none_of_a_containers_output(live, why):
    for found in (cause(live), cause(SERVER, live)):
        assert found.endswith(why) and bool(found) is bool(why)
    assert cause(SERVER, live).startswith(": in Pod/ns/pod, ") is bool(why)


def test_a_refused_pod_comes_first_and_a_workload_with_no_selector_has_no_pods():
    assert cause(SERVER | {"status": conditions("ReplicaFailure", "True", message="quota.")}, CRASHING) == ": quota"
    assert cause(s.job(), CRASHING) == ""


@pytest.mark.parametrize(
    ("kind", "policy", "made_from", "wanted", "advised"),
    [
        ("StatefulSet", None, "old", "new", True),
        ("StatefulSet", "Parallel", "old", "new", False),
        ("StatefulSet", None, "new", "new", False),
        ("StatefulSet", None, "", "new", False),
        ("DaemonSet", None, "old", "new", False),
    ],
)
def test_a_stateful_set_that_waits_for_a_broken_old_pod_says_so(kind, policy, made_from, wanted, advised):
    workload = s.deployment(kind=kind, podManagementPolicy=policy) | {"status": {"updateRevision": wanted}}
    live = with_meta(CRASHING, labels={"app": "server", "controller-revision-hash": made_from})
    assert ("Delete that pod" in cause(workload, live)) is advised


READY = dict.fromkeys(("observedGeneration", "updatedReplicas", "readyReplicas", "availableReplicas"), 1)


@pytest.mark.parametrize(
    ("obj", "told"),
    [
        (SERVER, True),
        (SERVER | {"status": READY}, False),
        (with_meta(SERVER, deletionTimestamp="now"), False),
        (s.custom(**SERVER["spec"]) | {"status": conditions("Ready", "False")}, False),
    ],
)
def test_only_a_workload_that_is_not_ready_gets_a_cause(obj, told):
    assert ("Pod/ns/pod" in Scene(CRASHING).ask(lambda at: causes.health_of(at.observed, Ref.of(obj), obj)).why) is told


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (conditions("NamesAccepted", "False", message="taken.", reason="R"), "cannot be established: taken."),
        (conditions("NamesAccepted", "False", reason="Conflict"), "cannot be established: Conflict."),
        (conditions("NamesAccepted", "True", message="fine"), ""),
    ],
)
def test_a_crd_whose_names_are_refused_fails_and_another_is_awaited(status, message):
    scene = Scene().have(s.crd())
    scene.unserved.add(scene.put(scene.get(s.crd()) | {"status": status})["metadata"]["name"])
    step = step_for(scene.enable(s.crd()), s.crd())
    assert (step.message, step.failed, bool(step.waits)) == (message, bool(message), not message)
