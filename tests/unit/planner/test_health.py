"""planner/health.py."""

import pytest

from addonctl.model.addon import HealthCheck
from addonctl.model.objects import Ref
from addonctl.planner import health
from tests.support.scenes import s
from tests.support.shapes import with_meta

UP = {"observedGeneration": 2, "replicas": 2, "updatedReplicas": 2, "readyReplicas": 2, "availableReplicas": 2}
NODES = {
    "observedGeneration": 2,
    "desiredNumberScheduled": 2,
    "updatedNumberScheduled": 2,
    "numberReady": 2,
    "numberAvailable": 2,
}
SERVER, SET, DAEMON = (s.deployment(kind=kind, replicas=2) for kind in ("Deployment", "StatefulSet", "DaemonSet"))


def says(kind, status="True", **more):
    return {"conditions": [{"type": kind, "status": status, **more}]}


def strategy(obj, **given):
    return obj | {"spec": obj["spec"] | {"updateStrategy": given}}


@pytest.mark.parametrize(
    ("obj", "status", "expected"),
    [
        (SERVER, UP, "ready"),
        (SERVER, {}, "progressing"),
        (with_meta(SERVER, deletionTimestamp="now"), UP, "progressing"),
        *((SERVER, UP | {key: 1}, "progressing") for key in UP if key != "replicas"),
        (SERVER, UP | {"replicas": 3}, "progressing"),
        (SERVER, UP | says("Progressing", "False", reason="ProgressDeadlineExceeded"), "failed"),
        (s.deployment(replicas=0), {"observedGeneration": 2}, "ready"),
        (s.deployment(replicas=0), {}, "progressing"),
        (DAEMON, {"observedGeneration": 2}, "ready"),
        (SET, {"observedGeneration": 2, "readyReplicas": 2}, "progressing"),
        (SET, UP, "ready"),
        (SET, UP | {"readyReplicas": 1}, "progressing"),
        (SET, UP | {"updatedReplicas": 1}, "progressing"),
        (strategy(SET, rollingUpdate={"partition": 1}), UP | {"updatedReplicas": 1}, "ready"),
        (strategy(SET, type="OnDelete"), UP | {"updatedReplicas": 0}, "ready"),
        (DAEMON, NODES, "ready"),
        *((DAEMON, NODES | {key: 1}, "progressing") for key in NODES if key != "desiredNumberScheduled"),
        (strategy(DAEMON, type="OnDelete"), NODES | {"updatedNumberScheduled": 0}, "ready"),
        (s.job(), {}, "progressing"),
        (s.job(suspend=True), {}, "ready"),
        (s.job(), says("Complete"), "ready"),
        (s.job(), says("Failed"), "failed"),
        (s.make("v1", "Pod", "p"), {"phase": "Running"}, "progressing"),
        (s.make("v1", "Pod", "p"), says("Ready"), "ready"),
        (s.make("v1", "Pod", "p"), {"phase": "Succeeded"}, "ready"),
        (s.make("v1", "Pod", "p"), {"phase": "Failed"}, "failed"),
        (s.claim(), {"phase": "Pending"}, "progressing"),
        (s.claim(), {"phase": "Bound"}, "ready"),
        (s.service(type="LoadBalancer"), {}, "progressing"),
        (s.service(type="LoadBalancer", clusterIP="127.0.0.2"), {}, "ready"),
        (s.service(), {}, "ready"),
        (s.custom(), {}, "ready"),
        (s.custom(), {"conditions": "odd", "observedGeneration": "odd"}, "ready"),
        (s.custom(), "odd", "ready"),
        (s.custom(), says("Ready", "False"), "progressing"),
        (s.custom(), says("Reconciling"), "progressing"),
        (s.custom(), says("Stalled"), "failed"),
    ],
)
def test_kstatus_rules(obj, status, expected):
    found = health.of(Ref.of(obj), with_meta(obj, generation=2) | {"status": status}, ())
    assert (found.status, bool(found.why)) == (expected, expected != "ready")


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        ({"ready": "status.up"}, "ready"),
        ({"ready": "!status.up"}, "progressing"),
        ({"ready": "status.absent"}, "progressing"),
        ({"ready": "metadata.name"}, "progressing"),
        ({"ready": "true", "failed": "self.status.up"}, "failed"),
        ({"ready": "true", "failed": "status.absent"}, "ready"),
        ({"ready": "false", "group": "another"}, "ready"),
        ({"ready": "false", "kind": "Another"}, "ready"),
    ],
)
def test_checks_in_cel(check, expected):
    checks = [HealthCheck.model_validate({"kind": "Backup"} | check)]
    assert health.of(Ref.of(s.custom()), s.custom() | {"status": {"up": True}}, checks).status == expected


def test_a_body_is_read_for_a_kind_with_rules_conditions_or_a_check():
    checks = [HealthCheck(kind="Secret", ready="true")]
    read = [health.needs_body(Ref.of(each), checks) for each in (SERVER, s.custom(), s.secret(), s.config_map())]
    assert read == [True, True, True, False]
