"""The order of removal between addons, and hooks that must not run again."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiohttp import web

from tests.support.api import eventually
from tests.support.controllers import USER, controller, put, reaches
from tests.support.shapes import hook, simulated


def test_an_instance_goes_before_its_operator_without_depends_on(w):
    addons = [w.addon(w.crd(), w.deployment(), name="operator"), w.addon(w.custom(), name="instance")]
    assert w.reconcile(*addons, states={"operator": True, "instance": True}).ok
    w.api.patch(w.custom(), {"metadata": {"finalizers": ["example.com/cleanup"]}})
    with ThreadPoolExecutor() as pool:
        removal = pool.submit(w.reconcile, *addons, states={"operator": False, "instance": False})
        eventually(lambda: not w.api.alive(w.custom()))
        time.sleep(0.7)
        operator_runs = w.api.alive(w.deployment())
        w.api.patch(w.custom(), {"metadata": {"finalizers": None}})
        assert [each.phase for each in removal.result()] == ["removed", "removed"]
    assert operator_runs


def test_a_base_whose_webhook_calls_its_dependent_goes_with_it(w):
    base = w.addon(w.webhook(resources=["nothing"]), w.account(), name="base")
    server = w.addon(w.service(), w.deployment(), name="istiod", dependsOn=["base"])
    assert w.reconcile(base, server, states={"base": True, "istiod": True}).ok
    w.writes()
    result = w.reconcile(base, server, states={"base": False, "istiod": False}, timeout=10)
    assert [each.phase for each in result] == ["removed", "removed"]
    order = [what for _, what, _ in w.object_writes()]
    assert order == ["validatingwebhookconfigurations", "deployments", "services", "serviceaccounts"]


def test_install_hooks_do_not_run_on_a_live_install_whose_inventory_is_lost(w):
    job = hook(w.job(), "pre-install", delete_policy="hook-succeeded")
    addon = w.addon(w.deployment(), job, hooks=["pre-install"])
    w.enable(addon)
    w.api.delete(w.inventory())
    w.writes()
    result = w.enable(addon)
    assert "jobs" not in [what for _, what, _ in w.writes()]
    assert "inventory was lost" in result.warnings[0]
    w.disable(addon)
    w.enable(addon)
    assert "jobs" in [what for _, what, _ in w.writes()]


def test_a_hook_that_always_fails_backs_off_and_shows_as_failed_throughout(home):
    w = home
    job = hook(simulated(w.job(), "fail"), "pre-install", delete_policy="hook-failed")
    with controller(w):
        addon = put(w, w.addon(w.config_map(), job, hooks=["pre-install"]), state="enabled")
        reaches(w, addon, "failed")
        phases, until = set(), time.monotonic() + 6
        while time.monotonic() < until:
            phases.add(w.api.get(addon)["status"]["phase"])
            time.sleep(0.05)
    assert phases == {"failed"}
    assert 2 <= sum(each[:2] == ("delete", "jobs") for each in w.writes(USER)) <= 5


@pytest.mark.long
def test_a_hook_that_fails_within_one_pass_backs_off_although_its_events_come_late(home, proxy):
    w, sent = home, []

    async def deletes_are_answered_before_they_happen(call):
        if call.write and call.method == "PATCH" and "/jobs/" in call.path:
            response = await call.forward()
            await asyncio.sleep(0.2)
            return response
        if call.method == "DELETE" and "/jobs/" in call.path:
            sent.append(time.monotonic())
            asyncio.get_running_loop().call_later(0.05, w.api.delete, w.job(), False)
            return web.json_response({"kind": "Status", "status": "Success"})
        return None

    proxy.rule = deletes_are_answered_before_they_happen
    job = hook(simulated(w.job(), "fail"), "pre-install", delete_policy="hook-failed")
    with controller(w, kubeconfig=proxy.kubeconfig):
        put(w, w.addon(w.config_map(), job, hooks=["pre-install"]), state="enabled")
        eventually(lambda: len(sent) >= 4)
    # The third back-off is at least 1.4 s.
    assert sent[3] - sent[2] > 1.3


@pytest.mark.long
def test_a_hook_that_fails_within_one_pass_shows_as_failed_while_it_runs_again(home, proxy):
    w, creates = home, []

    async def first_run_fails_at_once(call):
        if not (call.method == "PATCH" and call.write and "/jobs/" in call.path):
            return None
        creates.append(call.path)
        if len(creates) > 1:
            # The second run never ends.
            call.body = call.body.replace(b'"fail"', b'"hang"')
        response = await call.forward()
        await asyncio.sleep(1)
        return response

    proxy.rule = first_run_fails_at_once
    job = hook(simulated(w.job(), "fail"), "pre-install", delete_policy="hook-failed")
    with controller(w, kubeconfig=proxy.kubeconfig):
        addon = put(w, w.addon(w.config_map(), job, hooks=["pre-install"]), state="enabled")
        reaches(w, addon, "failed")
        eventually(lambda: len(creates) == 2)
        time.sleep(3)
        assert (len(creates), w.api.get(addon)["status"]["phase"]) == (2, "failed")
