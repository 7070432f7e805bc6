"""The controller's own pods, from config/default. They are last, since a token takes ten minutes to expire."""

import json
import time
from datetime import datetime

from tests.cluster.throwaway import CONTROLLER, SYSTEM, TOKEN_SECONDS
from tests.support.api import eventually
from tests.support.controllers import put, reaches

# How long the API server accepts a token that has expired, and a little more.
LEEWAY = 70


def leader(w):
    (lease,) = w.api.list("coordination.k8s.io/v1", "Lease", SYSTEM)
    name = lease["spec"]["holderIdentity"].partition("_")[0]
    return name and w.api.get(w.make("v1", "Pod", name, SYSTEM))


def repairs(w):
    w.api.delete(w.config_map(), wait=False)
    return eventually(lambda: w.api.get(w.config_map()), 60)


def test_the_other_replica_takes_over_and_outlives_its_first_token(w):
    reaches(w, put(w, w.addon(w.config_map(), name=w.name), state="enabled"), "ready")
    pods = {each["metadata"]["name"] for each in w.api.list("v1", "Pod", SYSTEM, CONTROLLER)}
    first = leader(w)
    # With no new pod to replace it, only the replica that stood by can win.
    w.cluster.kubectl("cordon", "--selector=kubernetes.io/os")
    try:
        w.api.delete(first)
        assert repairs(w)
        second = leader(w)
    finally:
        w.cluster.kubectl("uncordon", "--selector=kubernetes.io/os")
    assert {first["metadata"]["name"], second["metadata"]["name"]} == pods

    started = datetime.fromisoformat(second["status"]["startTime"]).timestamp()
    time.sleep(max(0, started + TOKEN_SECONDS + LEEWAY - time.time()))
    assert repairs(w) and leader(w)["metadata"]["uid"] == second["metadata"]["uid"]
    assert w.api.get(second)["status"]["containerStatuses"][0]["restartCount"] == 0
    lines = w.cluster.kubectl("logs", "-n", SYSTEM, second["metadata"]["name"]).splitlines()
    assert lines and [each for each in lines if json.loads(each)["level"] == "error" or "Unauthorized" in each] == []
