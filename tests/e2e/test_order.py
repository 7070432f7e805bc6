"""Health, dependencies, and objects that change hands."""

import threading

import pytest

from tests.support.api import eventually
from tests.support.shapes import simulated
from tests.support.world import row


def release(w, workload):
    """Let the simulated node finish a workload that hangs, once it exists."""

    def later():
        eventually(lambda: w.api.get(workload))
        w.api.patch(workload, simulated({"metadata": {}}, "run"))

    thread = threading.Timer(0.5, later)
    thread.start()
    return thread


def test_wait_adds_the_final_health(w):
    addon = w.addon(simulated(w.deployment(), "hang"))
    result = w.attempt(addon)
    assert (result.phase, result.timed_out) == ("progressing", False)
    result = w.attempt(addon, wait=True, timeout=0.2)
    assert result.timed_out
    assert f"Deployment/{w.name}/server" in result.message
    assert w.status().phase == "progressing"
    kinds = [
        w.deployment(),
        w.deployment("set", kind="StatefulSet", serviceName="x"),
        w.deployment("daemon", kind="DaemonSet"),
        w.job(),
        w.claim(),
    ]
    assert w.attempt(w.addon(*kinds), wait=True).phase == w.status().phase == "ready"


def test_a_failed_job_fails_the_wait_at_once(w):
    result = w.attempt(w.addon(simulated(w.job(), "fail")), wait=True)
    assert (result.phase, result.timed_out) == ("failed", False)


def test_health_checks_in_cel_also_serve_status(w):
    checks = [{"kind": "Backup", "ready": 'status.phase == "Done"', "failed": 'self.status.phase == "Broken"'}]
    addon = w.addon(w.crd(), w.custom(), healthChecks=checks)
    assert w.attempt(addon).phase == "progressing"
    for phase, expected in (("Running", "progressing"), ("Broken", "failed"), ("Done", "ready")):
        w.api.patch(w.custom(), {"status": {"phase": phase}})
        assert w.attempt(addon).phase == w.status().phase == expected


def test_a_dependent_waits_for_health_an_independent_does_not_and_removal_is_reversed(w):
    base = simulated(w.deployment("base"), "hang")
    ignore = [{"kind": "Deployment", "paths": ["/metadata/annotations/sandbox.addonctl.dev~1simulate"]}]
    addons = [
        w.addon(w.custom(), name="top", dependsOn=["base"]),
        w.addon(w.crd(), base, name="base", ignoreFields=ignore),
        w.addon(w.config_map(), name="free"),
    ]
    on, off = (dict.fromkeys(["top", "base", "free"], state) for state in (True, False))
    result = w.call(lambda cluster: cluster.plan(addons, on))
    assert result.ok
    assert row(result["top"], w.custom()) == "create"
    result = w.reconcile(*addons, states=on, timeout=1)
    assert (result["top"].timed_out, result["free"].phase) == (True, "ready")
    assert 'the addon "base"' in result["top"].message
    assert w.api.get(w.custom()) is None
    thread = release(w, base)
    assert w.reconcile(*addons, states=on)["top"].phase == "ready"
    thread.join()
    w.writes()
    assert w.reconcile(*addons, states=on | {"base": False})["base"].phase == "blocked"
    assert w.writes() == []
    assert w.reconcile(*addons, states=off).ok
    deleted = [name for verb, _, name in w.object_writes() if verb == "delete" and name != "settings"]
    assert deleted == ["nightly", "base"]


@pytest.mark.parametrize(
    ("base", "phase"),
    [("unmanaged", "ready"), ("disabled", "blocked"), ("unknown", "blocked"), ("broken", "blocked")],
)
def test_what_a_dependency_counts_as(w, base, phase):
    others = {
        "unknown": [],
        "broken": [w.document({"manifests": {"path": "/gone"}}, "base", state="enabled")],
    }.get(base, [w.addon(w.account(), name="base", state=base)])
    result = w.reconcile(w.addon(w.config_map(), state="enabled", dependsOn=["base"]), *others)
    assert (result["app"].phase, result["app"].timed_out) == (phase, False)
    assert bool(w.writes()) is (phase == "ready")


@pytest.mark.parametrize("giver_first", [True, False])
@pytest.mark.parametrize("giver", ["enabled", "disabled"])
def test_an_object_moves_between_addons_with_its_uid(w, giver_first, giver):
    moving = w.config_map("moving", a="1", b="2")
    w.enable(w.addon(w.account("a"), moving, w.claim(), name="a"))
    before = [w.api.get(moving), w.api.get(w.claim())]
    addons = [
        w.addon(w.account("a"), name="a", state=giver),
        w.addon(w.config_map("moving", a="1"), w.claim(), name="b", state="enabled"),
    ]
    addons = addons if giver_first else addons[::-1]
    result = w.reconcile(*addons)
    assert result.ok
    assert row(result["b"], moving) == "adopt handover"
    assert all(map(w.api.alive, before))
    assert w.api.get(moving)["data"] == {"a": "1"}
    w.writes()
    assert [each.origin for each in w.reconcile(*addons)["b"].resources if each.kind == "ConfigMap"] == ["created"]
    assert w.writes() == []
    w.disable(w.addon(w.account("a"), name="a"))
    assert w.api.alive(before[0])


def test_nothing_is_taken_from_a_sibling_that_still_wants_it_or_is_unmanaged(w):
    owner = w.addon(w.config_map(), name="a")
    w.enable(owner)
    w.writes()
    for state in ("enabled", "unmanaged"):
        result = w.reconcile(owner, w.addon(w.config_map(), name="b"), states={"a": state, "b": "enabled"})
        assert result["b"].phase == "blocked"
    assert w.writes() == []


def test_a_prune_waits_for_a_sibling_that_does_not_render(w):
    w.enable(w.addon(w.account(), w.config_map(), name="a"))
    broken = w.document({"manifests": {"path": "/gone"}}, "b", state="enabled")
    rest = w.addon(w.account(), name="a", state="enabled")
    assert row(w.reconcile(rest, broken)["a"], w.config_map()) == "keep handover"
    assert row(w.reconcile(rest, broken, states={"b": None})["a"], w.config_map()) == "delete"
