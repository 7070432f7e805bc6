"""Promise 17: a cluster cannot use up the controller's workers, memory or open files."""

import gzip
import itertools
import re
import time

import pytest
from aiohttp import web

from addonctl.model.limits import MIB
from tests.support import controllers
from tests.support.api import eventually
from tests.support.bystanders import FAILING, fails, repairs, reports, stand_ins
from tests.support.controllers import controller, put
from tests.support.fleets import join, over_secrets, reported, toggle
from tests.support.marks import long
from tests.support.virtual import virtual_fleet
from tests.support.world import ADDONCTL

DISCOVERY = re.compile(r"/(version|api(/v1)?|apis(/[^/]+){0,2})/?")
JSON = {"Content-Type": "application/json"}


async def without_end(call, status=200):
    """Four times the limit, and then silence: a client with no limit fails the test, and not the machine."""
    stream = web.StreamResponse(status=status, headers=JSON)
    await stream.prepare(call.request)
    await stream.write(b'{"more": "')
    for _ in range(128):
        await stream.write(b"x" * MIB)
    await call.stall()


def endless(what):
    """A rule under which ConfigMaps' answers, watch lines or pages never end."""
    tokens = itertools.count()

    async def rule(call):
        if call.method != "GET" or "configmaps" not in call.path or call.watch != (what == "watch line"):
            return None
        if what != "pages":
            return await without_end(call)
        if call.path.endswith("/configmaps"):
            return web.json_response(
                {"metadata": {"resourceVersion": "2", "continue": f"t{next(tokens)}"}, "items": []}
            )
        return None

    return rule


@pytest.mark.parametrize("on", ["reads", *long("writes")])
def test_clusters_that_hang_do_not_delay_one_that_joins(home, on):
    w, hanging = home, []
    states = {f"a{number}": "enabled" for number in range(7)}

    async def hang(call):
        if call.write if on == "writes" else not DISCOVERY.fullmatch(call.path):
            hanging.append(call)
            await call.stall()

    for name in states:
        put(w, w.addon(w.config_map(name), name=name))
    put(w, over_secrets(w, *states))
    with stand_ins(w, 20, hang) as kubeconfigs:
        for number, kubeconfig in enumerate(kubeconfigs):
            join(w, f"hangs{number}", kubeconfig, **states)
        with controller(w):
            eventually(lambda: len(hanging) >= 8)
            time.sleep(1)
            reported(w, join(w, "healthy", w.kubeconfig, **states), "ready", seconds=10)
            repairs(w, w.config_map("a0"), 10)


@pytest.mark.long
@pytest.mark.xdist_group("far")
@pytest.mark.parametrize("what", ["answer", "watch line", "pages"])
def test_a_cluster_that_never_stops_talking_fails_alone(home, far, proxy, what):
    w = home
    proxy.rule = endless(what)
    put(w, w.addon(w.config_map()))
    put(w, over_secrets(w))
    with controller(w):
        talker, good = (
            join(w, "talker", proxy.kubeconfig, app="enabled"),
            join(w, "good", far[0].kubeconfig, app="enabled"),
        )
        reported(w, good, "ready")
        fails(w, talker, "limit", seconds=90)
        repairs(far[0], w.config_map())


@pytest.mark.parametrize("answer", ["plain", "compressed", "a refusal"])
def test_an_answer_past_the_limit_fails_the_addon_that_asked(w, proxy, answer):
    async def rule(call):
        if "configmaps" not in call.path:
            return None
        if answer == "compressed":
            body = gzip.compress(b'{"more": "' + b"x" * (40 * MIB) + b'"}', 1)
            return web.Response(body=body, headers=JSON | {"Content-Encoding": "gzip"})
        return await without_end(call, 200 if answer == "plain" else 403)

    proxy.rule = rule
    addons = [w.addon(w.config_map(), state="enabled"), w.addon(w.account(), name="other", state="enabled")]
    result = w.call(lambda cluster: cluster.reconcile(addons), proxy.kubeconfig, request_timeout=5)
    assert [each.phase for each in result] == ["failed", "ready"]
    assert "limit" in result["app"].message or (answer == "a refusal" and "403" in result["app"].message)


@pytest.mark.long
def test_clusters_past_the_limit_on_open_files_fail_and_name_it(home, monkeypatch):
    w, count = home, 60
    limited = w.folder / "limited"
    limited.write_text(f'#!/bin/sh\nulimit -n 200\nexec {ADDONCTL} "$@"\n')
    limited.chmod(0o755)
    monkeypatch.setattr(controllers, "ADDONCTL", str(limited))
    # Each kind takes a watch, and so a socket, on each cluster.
    put(w, w.addon(w.config_map(), w.account(), w.service(), w.secret(), w.cluster_role(), w.deployment()))
    put(w, over_secrets(w))

    def settled():
        assert running.process.poll() is None, "the controller died"
        found = [each for each in reports(w).values() if each["phase"] in ("ready", *FAILING)]
        failing = [each["message"] for each in found if each["phase"] != "ready"]
        return len(found) == count and len(failing) < count and failing

    with virtual_fleet(w, count) as (first, *others), controller(w) as running:
        toggle(w, first.member, "enabled")
        reported(w, first.member, "ready")
        for each in others:
            toggle(w, each.member, "enabled")
        messages = eventually(settled, 90, "each cluster is ready or failing, and there are some of both")
        assert [each for each in messages if "200 open files" not in each] == []
        eventually(lambda: running.get("/healthz").status == 200)
