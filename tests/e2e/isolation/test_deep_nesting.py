"""Promise 17: data that is nested too deep fails the addon or cluster that it belongs to, and no other."""

import asyncio
import sys
from contextlib import contextmanager

import pytest
from aiohttp import web

import addonctl
from tests.support.bystanders import arrives, fails, over_tenants, repairs, tenant
from tests.support.controllers import controller, put, reaches
from tests.support.fleets import join, over_secrets, reported
from tests.support.marks import long

TOO_DEEP = "nested deeper than the limit"
DEEP_JSON = '{"a":' * 1000 + "1" + "}" * 1000


def nested(levels=1000, of="maps"):
    """Maps also make the object's managedFields deep, and with those its metadata. Lists do not."""
    value = 1
    for _ in range(levels - 1):
        value = {"a": value} if of == "maps" else [value]
    return {"a": value}


@contextmanager
def room(w, *objects):
    """Lets this process handle such JSON, so the library must not run in here. The objects go at the end."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(10_000)
    try:
        yield
    finally:
        try:
            for each in objects:
                w.api.delete(each)
        finally:
            sys.setrecursionlimit(limit)


@pytest.mark.parametrize("where", ["values", "values, just over", "objects", "targetPath"])
def test_a_deep_document_is_refused_in_words(w, where):
    w.api.create(w.namespace(), w.config_map("given"))
    given = {"configMap": {"namespace": w.name, "name": "given", "key": "key"}, "targetPath": ".".join("a" * 150)}
    addon = {
        "values": w.chart(w.config_map(), values=nested()),
        "values, just over": w.chart(w.config_map(), values=nested(110, "lists")),
        "objects": w.addon(w.crd(), w.custom(**nested())),
        "targetPath": w.chart(w.config_map(), valuesFrom=[given]),
    }[where]
    try:
        message = w.attempt(addon).message
    except addonctl.InvalidInput as error:
        message = str(error)
    assert TOO_DEEP in message
    assert w.writes() == []


def test_nesting_within_the_limit_is_applied(w):
    addon = w.addon(w.crd(), w.custom(**nested(80)))
    w.enable(addon)
    assert w.api.get(w.custom())["spec"] == nested(80)
    w.settles(addon)


@pytest.mark.parametrize("of", ["maps", *long("lists")])
def test_an_addon_with_deep_values_fails_alone_also_after_a_restart(home, of):
    w = home
    deep = w.chart(w.config_map("deep"), name="deep", state="enabled", values=nested(of=of))
    with room(w, deep):
        with controller(w):
            reaches(w, put(w, w.addon(w.config_map(), state="enabled")), "ready")
            w.api.create(deep)
            assert TOO_DEEP in reaches(w, deep, "failed")["message"]
            repairs(w, w.config_map())
        with controller(w):
            put(w, w.addon(w.config_map(key="new"), state="enabled"))
            arrives(w, w.config_map(key="new"))
            assert TOO_DEEP in reaches(w, deep, "failed")["message"]
            w.api.patch(deep, {"spec": {"values": None}})
            reaches(w, deep, "ready")


def test_a_resource_that_a_user_made_deep_fails_its_addon_alone(w):
    addon = w.addon(w.crd(), w.custom(), state="enabled")
    w.enable(addon)
    with room(w, w.custom()):
        w.api.patch(w.custom(), {"spec": nested()})
        done = w.cli("apply", "-f", w.save(addon, w.addon(w.config_map(), name="other", state="enabled")))
        assert "Traceback" not in done.stderr
        assert (done.returncode, TOO_DEEP in done.stdout) == (1, True)
        assert w.api.alive(w.custom()) and w.api.alive(w.config_map())


@pytest.mark.long
@pytest.mark.xdist_group("far")
@pytest.mark.parametrize("of", ["maps", "lists"])
def test_a_resource_that_a_user_made_deep_fails_on_that_cluster_alone(home, far, of):
    w = home
    put(w, w.addon(w.crd(), w.custom(), w.account()))
    put(w, w.addon(w.config_map(), name="other"))
    put(w, over_secrets(w, "app", "other"))
    clusters = [join(w, f"c{n}", each.kubeconfig, app="enabled", other="enabled") for n, each in enumerate(far)]
    with controller(w, "--resync=2"):
        for cluster in clusters:
            reported(w, cluster, "ready")
        with room(far[0], w.custom()):
            far[0].api.patch(w.custom(), {"spec": nested(of=of)})
            assert TOO_DEEP in reported(w, clusters[0], "failed", "app")["message"]
            repairs(far[0], w.config_map())
            repairs(far[1], w.account())
            reported(w, clusters[0], "ready", "other")
            reported(w, clusters[1], "ready")
        reported(w, clusters[0], "ready", seconds=60)


@pytest.mark.parametrize(("what", "status"), [("configmaps", 200), ("configmaps", 403), ("apis", 200)])
def test_a_deep_answer_is_a_result_and_leads_to_no_write(w, proxy, what, status):
    async def deep(call):
        if call.path == f"/{what}" or f"/{w.name}/{what}" in call.path:
            return web.Response(status=status, text=DEEP_JSON, content_type="application/json")
        return None

    proxy.rule = deep
    result = w.attempt(w.addon(w.config_map()), via=proxy.kubeconfig)
    assert (result.phase, w.writes()) == ("failed", [])
    assert TOO_DEEP in result.message or str(status) in result.message


@pytest.mark.long
@pytest.mark.xdist_group("far")
def test_a_cluster_whose_answers_and_events_are_deep_fails_alone(home, far, proxy):
    w = home

    async def deep(call):
        return web.Response(text=f"{DEEP_JSON}\n", content_type="application/json")

    async def deep_events(call):
        if not call.watch:
            return None
        proxy.rule = deep
        return await deep(call)

    proxy.rule = deep_events
    put(w, w.addon(w.config_map()))
    put(w, over_secrets(w))
    with controller(w, "--resync=2"):
        fails(w, join(w, "deep", proxy.kubeconfig, app="enabled"), TOO_DEEP)
        reported(w, join(w, "good", far[0].kubeconfig, app="enabled"), "ready")


@pytest.mark.long
@pytest.mark.xdist_group("far")
@pytest.mark.parametrize(("of", "levels"), [("maps", 1000), ("lists", 300)])
def test_a_deep_cluster_object_fails_that_cluster_alone(home, far, of, levels):
    w = home
    deep, good = tenant(w, "deep", far[0], on=True, more=nested(levels, of)), tenant(w, "good", far[1], on=True)
    w.api.create(w.crd("Tenant"), good)
    put(w, w.addon(w.config_map()))
    put(w, over_tenants(w, {"name": "app", "stateFrom": {"expression": "cluster.spec.on"}}))
    with room(w, deep):
        w.api.create(deep)
        with controller(w):
            reported(w, good, "ready")
            fails(w, deep, TOO_DEEP)
            assert far[0].writes() == []
            w.api.patch(deep, {"spec": {"more": None}})
            reported(w, deep, "ready")


@pytest.mark.xdist_group("far")
@pytest.mark.parametrize("of", ["maps", "lists"])
async def test_deep_values_from_a_host_fail_that_cluster_alone(w, far, of):
    results = {}

    class Host:
        async def watch(self):
            yield [
                addonctl.ManagedCluster("deep", far[0].kubeconfig, states={"app": True}, values={"app": nested(of=of)}),
                addonctl.ManagedCluster("good", far[1].kubeconfig, states={"app": True}),
            ]

    embedded = addonctl.Controller(
        [w.chart(w.config_map())], clusters=Host(), on_result=results.__setitem__, owner=w.name
    )
    running = asyncio.create_task(embedded.run())
    try:
        async with asyncio.timeout(30):
            while not running.done() and sum(each.phase != "progressing" for each in results.values()) < 2:
                await asyncio.sleep(0.02)
        assert not running.done(), repr(running.exception())
    finally:
        running.cancel()
        await asyncio.wait([running])
    assert {name: each.phase for name, each in results.items()} == {"deep": "failed", "good": "ready"}
    assert TOO_DEEP in results["deep"].message
    assert far[0].writes() == []
