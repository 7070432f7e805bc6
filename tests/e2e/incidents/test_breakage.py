"""Relatives of public reports in which a tool left a cluster broken, or was stopped by one that was."""

import itertools
import json
from contextlib import contextmanager

import pytest

from tests.support import controllers
from tests.support.api import eventually
from tests.support.controllers import controller, put
from tests.support.fleets import join, over_secrets, reported
from tests.support.interrupts import crash, reconciling
from tests.support.shapes import version, with_meta
from tests.support.templates import SECRET
from tests.support.world import World, row

HELD = {"metadata": {"finalizers": ["example.com/cleanup"]}}
FREED = {"metadata": {"finalizers": None}}


@contextmanager
def converting(w, service="server"):
    """A CRD with a resource that only a webhook behind this Service could show in its newest version."""
    client = {"service": {"namespace": w.name, "name": service}}
    conversion = {"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client}}
    w.api.create(w.crd(), w.custom())
    versions = [version(), version("v2", storage=False)]
    crd = w.api.patch(w.crd(), {"spec": {"versions": versions, "conversion": conversion}})
    eventually(lambda: w.api.call("GET", f"/apis/{w.group}")["preferredVersion"]["version"] == "v2")
    try:
        yield crd
    finally:
        # Or the garbage collector would stall on it, for every test.
        w.api.patch(crd, {"spec": {"conversion": {"strategy": "None", "webhook": None}}})


# Like helm#6361.


def test_an_unrelated_dead_conversion_webhook_stops_nothing(w):
    w.api.create(w.namespace())
    with converting(w, "theirs"):
        addon = w.chart(w.service(), w.cluster_role(), w.secret())
        w.enable(addon)
        w.disable(addon)


def test_an_unrelated_dead_api_service_stops_no_command(w):
    w.api.create(w.namespace(), w.config_map())
    dead = w.api.create(w.api_service("theirs"))
    eventually(lambda: w.api.get(dead)["status"].get("conditions"))
    addon = w.addon(w.config_map(), conflictsWith=[{"kind": "Deployment", "labels": {"rival": w.name}}])
    assert w.call(lambda cluster: cluster.adopt(addon)).ok
    assert w.enable(addon).phase == w.status().phase == "ready"
    assert w.call(lambda cluster: cluster.release("app")).ok
    w.api.delete(dead)


# Like k0s#8353.


@pytest.mark.parametrize("committed", [False, True], ids=["before", "after"])
def test_a_crash_while_releasing_leaves_nothing_that_a_second_release_misses(w, proxy, committed):
    for number in itertools.count(1):
        here = World(w.sandbox, w.folder)
        objects = [here.namespace(), here.config_map(), here.account()]
        here.enable(here.addon(*objects))
        if not crash(here, proxy, number, committed, lambda cluster: cluster.release("app")):
            break
        assert here.call(lambda cluster: cluster.release("app")).ok
        assert not any(here.marks.keys() & here.api.get(each)["metadata"].get("labels", {}).keys() for each in objects)
        assert here.api.get(here.inventory()) is None
    assert number > 4


def test_a_key_whose_reply_was_lost_in_a_crash_is_kept_as_generated(w, proxy):
    w.enable(w.chart(w.account()))
    addon = w.chart(w.account(), SECRET)
    assert crash(w, proxy, 2, True, reconciling([addon], True))
    key = w.data(w.secret("keys"))
    assert row(w.disable(addon), w.secret("keys")) == "keep generated"
    w.enable(addon)
    assert w.data(w.secret("keys")) == key


# Like VictoriaMetrics/helm-charts#2726.


def test_an_operator_stays_for_the_resource_of_an_addon_that_depends_on_it(w):
    needed = [w.deployment(), w.account(), w.secret(), w.cluster_role()]
    addons = [w.addon(w.crd(), *needed), w.addon(w.custom(), name="user", dependsOn=["app"])]
    assert w.reconcile(*addons, states={"app": True, "user": True}).ok
    w.api.patch(w.custom(), HELD)
    assert w.reconcile(*addons, states={"app": False, "user": False}, timeout=0.3)["app"].timed_out
    assert all(map(w.api.alive, needed))
    w.api.patch(w.custom(), FREED)
    assert w.reconcile(*addons, states={"app": False, "user": False}).ok


def test_an_operator_stays_for_a_resource_that_someone_else_began_to_delete(w):
    addon = w.addon(w.crd(), w.custom(), w.deployment(), cleanup="deleteUnused")
    w.enable(addon)
    w.api.patch(w.custom(), HELD)
    w.api.delete(w.custom(), wait=False)
    w.writes()
    assert "example.com/cleanup" in w.attempt(addon, "disabled", timeout=0).message
    assert w.object_writes() == []
    w.api.patch(w.custom(), FREED)
    assert row(w.disable(addon), w.deployment()) == "delete"


# Like kyverno#1726.


@pytest.mark.parametrize("way", ["mutating", "by address", "by long address", "second entry", "with our labels"])
def test_any_webhook_that_calls_the_addons_service_blocks(w, way):
    addon = w.addon(w.service())
    w.enable(addon)
    made = w.webhook()
    if way == "mutating":
        made["kind"] = "MutatingWebhookConfiguration"
    elif way == "second entry":
        made["webhooks"] = w.webhook("first", service="another")["webhooks"] + made["webhooks"]
    elif way == "with our labels":
        made = with_meta(made, labels=w.marks)
    else:
        # Its rules match no resource, so the API server never resolves this name.
        host = f"server.{w.name}.svc" + ".cluster.local" * (way == "by long address")
        made["webhooks"][0]["clientConfig"] = {"url": f"https://{host}:443/validate"}
    w.api.create(made)
    assert row(w.attempt(addon, "disabled"), made) == "skip needs-service"
    assert w.api.alive(w.service())


# Like osm#4466.


@pytest.mark.parametrize("made", ["at run time", "externally"])
@pytest.mark.parametrize("state", ["disabled", "enabled"])
def test_any_crd_that_converts_through_the_addons_service_blocks(w, made, state):
    rest, spec = ([w.crd(), w.account()], {"crds": "external"}) if made == "externally" else ([w.account()], {})
    w.enable(w.addon(w.service(), *rest, **spec))
    with converting(w) as crd:
        result = w.attempt(w.addon(*rest, **spec), state)
    assert (result.phase, row(result, crd)) == ("blocked", "skip needs-service")
    assert w.api.alive(w.service())


# Like kopf#847.


def test_an_exec_plugin_is_asked_again_when_its_token_is_refused(w):
    issued = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential"}
    for name, token in (("now", "expired"), ("next", w.sandbox.access("addonctl").user["token"])):
        w.save(issued | {"status": {"token": token}}, name=name)
    script = f"cd {w.folder}; cat now; cp next now; echo >> calls"
    config = json.loads(w.kubeconfig.read_text())
    config["users"][0]["user"] = {"exec": {"apiVersion": issued["apiVersion"], "command": "sh", "args": ["-c", script]}}
    w.enable(w.addon(w.config_map()), via=config)
    assert (w.folder / "calls").read_text() == "\n\n"


def test_a_fleets_cluster_is_watched_again_once_its_secret_holds_a_good_token(home):
    w = home
    config = json.loads(w.kubeconfig.read_text())
    put(w, w.addon(w.config_map()))
    put(w, over_secrets(w))
    with controller(w):
        for token, phase in ((controllers.new_token(w.api), "ready"), ("revoked", "unreachable")):
            config["users"][0]["user"] = {"token": token}
            reported(w, join(w, "one", config, app="enabled"), phase)
        reported(w, join(w, "one", w.kubeconfig, app="enabled"), "ready")
        w.api.delete(w.config_map())
        eventually(lambda: w.api.get(w.config_map()), 10)
