"""`history`, `rollback` and `onFailure` for a Fleet."""

import json

import pytest

from tests.support.api import eventually
from tests.support.bystanders import repairs
from tests.support.controllers import controller, put, reaches
from tests.support.fleets import in_stages, over_secrets, reconcile_now, rollout_is, run, stage, stay
from tests.support.shapes import fields, hook, simulated, version
from tests.support.virtual import virtual_fleet

pytestmark = pytest.mark.long
HOOKS = ["pre-upgrade"]


def history(w):
    found = json.loads(w.cli("history", "app", "--fleet=fleet", "-ojson").stdout)["history"]
    return [(each["outcome"], each["rollback"]) for each in found], found


def rollback(w, *flags, code=0):
    done = w.cli("rollback", "app", "--fleet=fleet", "--yes", *flags)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def publish(w, value, *more):
    """Its CRD has a field for each value so far."""
    crd = w.crd("Backup", version(spec=fields(**{f"f{each}": "string" for each in range(int(value))})))
    folder = w.chart_folder(w.config_map(key=value), crd, hook(w.job("hook"), "pre-upgrade"), *more, folder="app")
    rotating = [{"secret": {"namespace": w.name, "name": "rotating"}, "optional": True}]
    return put(
        w, w.document({"helm": {"chart": str(folder)}}, hooks=HOOKS, values={"number": value}, valuesFrom=rotating)
    )


def fields_of(cluster):
    schema = cluster.api.get(cluster.crd())["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    return len(schema["properties"]["spec"]["properties"])


def hooks_run(w):
    return [each for each in w.requests() if each.write and each.name == "hook" and each.verb != "delete"]


def test_a_fleet_goes_back_after_its_rollout_is_complete(home):
    w = home
    with virtual_fleet(w, 3, app="enabled") as clusters:
        publish(w, "1")
        document = put(w, over_secrets(w, rollout={"maxInProgress": 2}))
        with controller(w):
            rollout_is(w, document, updated=3)
            assert "never undoes a first install" in rollback(w, code=3)
            addon = publish(w, "2")
            run(clusters, "2", "2", "2")
            rollout_is(w, document, rollout="complete", updated=3)
            w.requests()
            assert "3 clusters: " in rollback(w)
            run(clusters, "1", "1", "1")
            assert "already" in rollback(w)
            rollout_is(w, document, rollout="complete", updated=3)
            assert "That holds until" in reaches(w, document, "ready")["warnings"][0]
        with controller(w):
            w.api.apply(w.secret("rotating", **{"values.yaml": "password: rotated"}))
            reconcile_now(w, document)
            repairs(clusters[0], clusters[0].config_map())
            stay(clusters, "1", "1", "1")
            assert (list(map(fields_of, clusters)), hooks_run(w)) == ([2, 2, 2], [])
            assert w.api.get(addon)["metadata"]["generation"] == addon["metadata"]["generation"]
            assert history(w)[0] == [("complete", False), ("rolled-back", False), ("complete", True)]
            assert history(w)[1][1]["changes"] == ["content", "values.number"]
            rollback(w, "--to=2")
            run(clusters, "2", "2", "2")
            assert "warnings" not in reaches(w, document, "ready")


def test_on_failure_rollback_takes_every_stage_back_and_holds(home):
    w = home
    with virtual_fleet(w, 3, app="enabled") as clusters, controller(w) as running:
        in_stages(w, clusters, "prod", "prod", "staging")
        publish(w, "1")
        document = put(w, over_secrets(w, rollout={"onFailure": "rollback", "stages": [stage("staging")]}))
        good = rollout_is(w, document, updated=3)["revision"]
        publish(w, "2", simulated(w.job(), "fail"))
        assert f"which failed on {w.name}.c2" in reaches(w, document, "halted")["message"]
        rollout_is(w, document, revision=good, updated=3)
        stay(clusters, "1", "1", "1")
        assert (list(map(fields_of, clusters)), len(hooks_run(w))) == ([1, 1, 2], 1)
        assert running.metric("addonctl_fleet_stalled", reason="rolled-back") == 1
        assert [(each["outcome"], each["manager"]) for each in history(w)[1]][2] == ("complete", "onFailure")
        mine = [
            e for e in w.api.list("v1", "Event", "default") if e["involvedObject"]["uid"] == document["metadata"]["uid"]
        ]
        assert {"RolloutStarted", "RolledBack", "RolloutComplete"} <= {each["reason"] for each in mine}
        publish(w, "3")
        run(clusters, "3", "3", "3")
        assert list(map(fields_of, clusters)) == [3, 3, 3]
        reaches(w, document, "ready")


def test_a_rollback_that_fails_halts(home):
    w = home
    with virtual_fleet(w, 2, app="enabled") as clusters, controller(w):
        put(w, w.addon(w.config_map(key="1"), simulated(w.job(), "fail")))
        document = put(w, over_secrets(w, rollout={"maxInProgress": 1, "onFailure": "rollback"}))
        reaches(w, document, "failed")
        stay(clusters, "1", "1")
        put(w, w.addon(w.config_map(key="2")))
        rollout_is(w, document, rollout="complete", updated=2)
        rollback(w, "--to=1")
        rollout_is(w, document, rollout="halted", seconds=15)
        stay(clusters, "1", "2")


def test_a_fleet_whose_crds_have_moved_on_is_not_rolled_back(home):
    w = home
    with virtual_fleet(w, 1, app="enabled") as (there,), controller(w):
        put(w, w.addon(w.config_map(key="1"), w.crd()))
        document = put(w, over_secrets(w))
        rollout_is(w, document, updated=1)
        put(w, w.addon(w.config_map(key="2"), w.crd("Backup", version(storage=False, served=False), version("v2"))))
        run([there], "2")
        eventually(lambda: history(w)[0] == [("complete", False)] * 2)
        assert "no longer has v1" in rollback(w, code=3)
        stay([there], "2")
        alone = there.cli("rollback", "app", "--yes")
        assert (alone.returncode, "rollback --fleet fleet app" in alone.stderr) == (3, True)
