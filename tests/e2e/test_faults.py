"""Faults between addonctl and a real API server."""

import asyncio
import itertools
import json
import os
import socket
import time

import psutil
import pytest
from aiohttp import web

from addonctl.concurrency import cancel_all
from addonctl.kube.watch import Watch
from addonctl.model.objects import CONFIG_MAP, NAMESPACE, SECRET
from tests.support import planes
from tests.support.api import eventually
from tests.support.controllers import controller, put, reaches
from tests.support.fleets import join, over_secrets, reported
from tests.support.interrupts import reconciling, removal, upgrade
from tests.support.shapes import fields, version


async def lose_reply(call):
    await call.forward()
    return call.cut()


async def fail_after_commit(call):
    await call.forward()
    return call.refuse(504)


def refusing(status, **headers):
    async def rule(call):
        return call.refuse(status, **headers)

    return rule


async def reset(call):
    return call.cut()


FAULTS = {
    "429": refusing(429),
    "500": refusing(500),
    "502": refusing(502),
    "503": refusing(503),
    "reset": reset,
    "lost reply": lose_reply,
    "504 after the commit": fail_after_commit,
}


@pytest.mark.parametrize("setup", [upgrade, removal])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_on_the_first_try_of_every_request_is_ridden_out(w, proxy, fault, setup):
    scenario, hit = setup(w), set()

    async def once(call):
        if (call.method, call.path) not in hit:
            hit.add((call.method, call.path))
            return await FAULTS[fault](call)
        return None

    proxy.rule = once
    result = w.call(scenario.act, proxy.kubeconfig)
    assert result.ok, result
    assert all(map(w.api.alive, (*scenario.precious, *scenario.steady)))
    w.writes()
    w.call(scenario.act)
    assert w.writes() == []
    assert w.call(reconciling(scenario.addons, False)).ok
    assert w.api.get(w.config_map()) is None


def test_addons_wait_out_a_dead_cluster_together(w, proxy):
    calls = []

    async def dead(call):
        return calls.append(call) or call.refuse(503)

    proxy.rule = dead
    result = w.reconcile(*(w.addon(w.account(), name=f"a{n}", state=True) for n in range(9)), via=proxy.kubeconfig)
    assert ({each.phase for each in result}, len(calls)) == ({"failed"}, 5)


def test_retry_after_is_obeyed(w, proxy):
    times = []

    async def busy(call):
        if call.path == "/version" and len(times.append(time.monotonic()) or times) == 1:
            return call.refuse(429, **{"Retry-After": "1"})
        return None

    proxy.rule = busy
    w.enable(w.addon(w.config_map()), via=proxy.kubeconfig)
    assert times[1] - times[0] >= 1


@pytest.mark.parametrize(("status", "tries"), [(403, 1), (422, 1), (503, 5)])
def test_only_what_can_succeed_is_retried(w, proxy, status, tries):
    calls = []

    async def refuse(call):
        return calls.append(call) or call.refuse(status) if call.write and "configmaps" in call.path else None

    proxy.rule = refuse
    assert w.attempt(w.addon(w.config_map()), via=proxy.kubeconfig).phase == "failed"
    assert len(calls) == tries


@pytest.mark.parametrize(
    "what", ["configmaps", "secrets", "persistentvolumeclaims", "validatingwebhookconfigurations", "/apis"]
)
@pytest.mark.parametrize("fault", ["stall", "403", "404", "not JSON"])
def test_a_read_that_fails_never_leads_to_a_write(w, proxy, what, fault):
    addon = w.addon(w.config_map(), w.service())
    w.enable(addon)

    async def unreadable(call):
        if call.path != what and what not in call.path.split("/"):
            return None
        if fault == "stall":
            await call.stall()
        return call.refuse(int(fault)) if fault.isdecimal() else web.Response(text="<html>Sign in</html>")

    proxy.rule = unreadable
    w.writes()
    result = w.call(reconciling([addon], False), proxy.kubeconfig, request_timeout=0.3)
    assert (result["app"].phase, w.writes()) == ("failed", [])


def test_a_write_that_arrives_after_its_sender_gave_up_is_still_proven_ours(w, proxy):
    addon, late = w.addon(w.config_map()), []
    w.api.create(w.namespace())

    async def hold(call):
        if call.write and "configmaps" in call.path:
            late.append(call)
            await call.stall()

    proxy.rule = hold
    assert not w.call(reconciling([addon], True), proxy.kubeconfig, request_timeout=0.3).ok
    planes.in_background(late[0].forward())
    w.disable(addon)
    assert w.api.get(w.config_map()) is None


def test_an_expired_list_token_starts_the_list_again(w, proxy):
    w.enable(w.addon(w.crd("Backup", version(spec=fields(a="string")))))
    w.api.create(*(w.custom("Backup", f"a{number}") for number in range(110)), w.custom("Backup", "z", a="x"))
    tokens = itertools.count()

    async def expire(call):
        return call.refuse(410) if "continue" in call.request.query and next(tokens) == 0 else None

    proxy.rule = expire
    assert "/z" in w.attempt(w.addon(w.crd("Backup", version(spec=fields(b="string")))), via=proxy.kubeconfig).message
    assert next(tokens) == 2


def test_a_lookup_that_is_slow_only_in_the_render_as_an_upgrade_is_waited_for(w, proxy):
    looked_up = '{{ if .Release.IsUpgrade }}{{ len (lookup "v1" "Secret" .Release.Namespace "slow") }}{{ end }}'
    answered = []

    async def delay(call):
        if call.path.endswith("/secrets/slow"):
            await asyncio.sleep(2)
            answered.append(call.path)

    proxy.rule = delay
    w.enable(
        w.chart(f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: c}}\ndata: {{a: '{looked_up}'}}"),
        via=proxy.kubeconfig,
    )
    assert answered


def test_a_watch_forgets_what_went_before_its_list_started_again(w, proxy):
    w.api.create(w.namespace(), *(w.config_map(f"c{number:03}") for number in range(501)))
    tokens = itertools.count()

    async def expire(call):
        if "continue" in call.request.query and next(tokens) == 0:
            w.api.delete(w.config_map("c000"))
            return call.refuse(410)
        return None

    async def listed(cluster):
        client, synced = cluster._connection.client, asyncio.Event()
        await client.discovery()
        watch = Watch(client, client.resource(CONFIG_MAP), lambda *_: None, namespace=w.name, status_changed=synced.set)
        watching = asyncio.create_task(watch.run())
        await synced.wait()
        await cancel_all([watching])
        return {ref.name for ref in watch.known}

    proxy.rule = expire
    known = w.call(listed, proxy.kubeconfig)
    assert "c500" in known and "c000" not in known


@pytest.mark.parametrize("fault", ["cut", "silent", "410"])
def test_the_controller_recovers_from_a_broken_watch(home, proxy, fault):
    w, broken = home, []

    async def watches(call):
        if not call.watch:
            return None
        if fault == "410" and broken and call.path not in broken:
            broken.append(call.path)
            return web.Response(
                text=json.dumps({"type": "ERROR", "object": {"code": 410, "message": "too old"}}) + "\n"
            )
        opened_before = not broken
        return await call.forward(deliver=lambda: not (opened_before and broken))

    proxy.rule = watches
    flags = ["--watch-timeout=1"] if fault != "cut" else []
    with controller(w, *flags, kubeconfig=proxy.kubeconfig):
        addon = put(w, w.addon(w.config_map(), w.account()), state="enabled")
        reaches(w, addon, "ready")
        time.sleep(0.3)
        broken.append("now")
        w.api.delete(w.config_map())
        if fault != "silent":
            planes.in_background(proxy.cut_watches())
        eventually(lambda: w.api.get(w.config_map()), 10)
        w.api.patch(addon, {"spec": {"state": "disabled"}})
        reaches(w, addon, "removed", 10)


@pytest.mark.parametrize(
    "nonsense", ["{}", '{"kind": "APIGroupDiscoveryList", "items": [7], "type": "ADDED", "object": []}']
)
def test_a_cluster_that_answers_nonsense_does_not_end_the_controller(home, proxy, nonsense):
    w = home

    async def babble(call):
        return web.Response(text=f"{nonsense}\n")

    put(w, w.addon(w.config_map()))
    put(w, over_secrets(w))
    with controller(w, "--resync=0.5") as running:
        cluster = join(w, "one", proxy.kubeconfig, app="enabled")
        reported(w, cluster, "ready")
        proxy.rule = babble
        planes.in_background(proxy.cut_watches())
        reported(w, join(w, "two", proxy.kubeconfig, app="enabled"), "unreachable")
        reported(w, cluster, "failed", "app")
        assert running.get("/healthz").status == 200


def test_a_leader_that_is_cut_off_from_its_lease_stops_writing_before_the_next_starts(home, proxy):
    w, writes, cut = home, [], []
    flags = ("--leader-elect", "--lease-duration=3")

    async def rule(call):
        if "leases" in call.path and cut:
            await call.stall()
        if call.write and "leases" not in call.path:
            writes.append(time.time())

    proxy.rule = rule
    objects = [w.config_map(f"c{number}") for number in range(20)]
    with controller(w, *flags, kubeconfig=proxy.kubeconfig) as first:
        reaches(w, put(w, w.addon(*objects), state="enabled"), "ready")
        with controller(w, *flags) as second:
            cut.append(time.time())
            # There is always something to write, for whoever thinks that it leads.
            for each in itertools.cycle(objects):
                w.api.patch(each, {"data": {"key": "edited"}})
                time.sleep(0.05)
                if '"leading"' in second.log.read_text() or time.time() - cut[0] > 20:
                    break
            took_over = time.time()
            eventually(lambda: all(w.api.get(each)["data"] == {"key": "value"} for each in objects))
            assert [each.metric("leader_election_master_status") for each in (first, second)] == [0, 1]
            eventually(lambda: "no longer leading" in first.log.read_text())
    assert cut[0] < max(writes) < took_over - 0.5


def test_a_watch_asks_the_kernel_to_notice_a_peer_that_has_gone(w):
    async def keepalive(cluster):
        client = cluster._connection.client
        await client.discovery()
        watching = asyncio.create_task(Watch(client, client.resource(NAMESPACE), lambda *_: None).run())
        await asyncio.sleep(1)
        found = set()
        for each in psutil.Process().net_connections():
            with socket.socket(fileno=os.dup(each.fd)) as connection:
                if connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE):
                    found.add(connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE))
        await cancel_all([watching])
        return found

    assert 30 in w.call(keepalive)


def test_a_resync_repairs_what_a_silent_watch_misses_long_before_its_renewal(home, proxy):
    w, windows = home, []

    async def silent(call):
        if not (call.watch and call.path == "/api/v1/configmaps"):
            return None
        windows.append(int(call.request.query["timeoutSeconds"]))
        return await call.forward(deliver=lambda: False)

    proxy.rule = silent
    with controller(w, "--resync=1", kubeconfig=proxy.kubeconfig):
        reaches(w, put(w, w.addon(w.config_map()), state="enabled"), "ready")
        eventually(lambda: windows)
        w.api.delete(w.config_map())
        eventually(lambda: w.api.get(w.config_map()), 10)
    assert len(windows) == 1 and 18 * 60 <= windows[0] <= 30 * 60


def test_a_watch_that_was_past_a_limit_does_not_wait_out_a_long_window_to_recover(w, monkeypatch):
    monkeypatch.setattr("addonctl.model.limits.WATCHED_OBJECTS", 1)
    monkeypatch.setattr("addonctl.kube.watch.WINDOW_SECONDS", 1)
    for each in (w.namespace(), w.secret("one"), w.secret("two")):
        w.api.create(each)

    async def recover(cluster):
        client = cluster._connection.client
        await client.discovery()
        watch = Watch(client, client.resource(SECRET), lambda *_: None, namespace=w.name, window=1800)
        watching = asyncio.create_task(watch.run())
        try:
            problem = await asyncio.to_thread(eventually, lambda: watch.past_limit)
            w.api.delete(w.secret("two"))
            await asyncio.to_thread(eventually, lambda: not watch.past_limit, 15)
        finally:
            await cancel_all([watching])
        return problem

    assert "more than the limit of 1" in w.call(recover)
