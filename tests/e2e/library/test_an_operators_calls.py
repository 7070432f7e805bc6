"""`Controller` as an operator's handlers call it, and with tenants' input that is wrong."""

import asyncio
import base64
import datetime
import json
import logging
from dataclasses import replace

import pytest
import yaml
from prometheus_client import CollectorRegistry, Gauge

import addonctl
from addonctl import ManagedCluster
from addonctl.controller.embedded import clusters as hosted
from tests.support.hosts import running
from tests.support.shapes import simulated, with_meta
from tests.support.virtual import virtual_fleet

VALUED = {"key": "{{ .Values.key | default 0 }}"}


async def test_whatever_is_wrong_with_one_cluster_is_its_result_and_quotes_no_kubeconfig(w, caplog):
    good, ran = w.kubeconfig.read_bytes(), w.folder / "ran"
    config = json.loads(good)
    token = config["users"][0]["user"]["token"]
    with_plugin = config | {"users": [{"name": "target", "user": {"exec": {"command": "touch", "args": [str(ran)]}}}]}
    wrong = {
        "text": {"kubeconfig": good.decode()},
        "base64": {"kubeconfig": base64.b64encode(good).decode()},
        "base64 as bytes": {"kubeconfig": base64.b64encode(good)},
        "context": {"kubeconfig": config | {"current-context": token}},
        "plugin": {"kubeconfig": json.dumps(with_plugin).encode()},
        "a cycle": {"kubeconfig": yaml.safe_load("&a {x: *a}")},
        "none": {"kubeconfig": None},
        "integer key": {"values": {"app": {"ports": {80: "http"}}}},
        "a date": {"values": {"app": {"day": datetime.date.today()}}},
        "no mapping": {"values": {"app": ["a"]}},
        "no mapping at all": {"values": "a"},
        "misspelt": {"values": {"apps": {"key": 1}}},
        "states": {"states": None},
        "labels": {"labels": {"a": 1}},
        "generation": {"generation": "7"},
        7: {},
    }
    caplog.set_level(logging.DEBUG, "addonctl")
    async with running(w, w.chart(w.config_map())) as controller:
        for name, parts in wrong.items():
            controller.set_cluster(ManagedCluster(name, **{"kubeconfig": good, "states": {"app": True}} | parts))
        controller.set_cluster({"name": "keys", "kubconfig": good})
        results = {name: (await controller.wait(str(name)))["app"] for name in (*wrong, "keys")}
    assert {each.phase for each in results.values()} == {"failed"}
    assert "of the type int" in results["integer key"].message and 'mean "app"' in results["misspelt"].message
    told = " ".join(each.message for each in results.values()) + caplog.text
    assert token not in told and base64.b64encode(good)[40:80].decode() not in told
    assert "internal error" not in told and "--" not in told
    assert not ran.exists() and w.writes() == []


async def test_a_result_has_the_generation_that_caused_it_and_the_addons_can_change(w, caplog):
    results, registry = [], CollectorRegistry()
    Gauge("workqueue_depth", "The host's own.", registry=registry)
    addon, values = w.chart(w.config_map(**VALUED)), {"app": {"key": "one"}}
    caplog.set_level(logging.INFO, "addonctl")

    def cluster(generation):
        return ManagedCluster("one", w.kubeconfig, states={"app": True}, values=values, generation=generation)

    async with running(w, addon, registry=registry, on_result=lambda _, each: results.append(each)) as controller:
        await asyncio.to_thread(controller.set_cluster, cluster(1))
        values["app"]["key"] = "changed by the host afterwards"
        first = await controller.wait("one")
        assert controller.ready and w.api.get(w.config_map())["data"] == {"key": "one"}
        assert [(e["type"], e["status"], e["observedGeneration"]) for e in first.conditions()] == [("Ready", "True", 1)]

        values["app"]["key"] = "one"
        controller.set_cluster(cluster(2))
        while results[-1].generation != 2:
            await asyncio.sleep(0.02)

        controller.set_addons(
            [addon | {"spec": addon["spec"] | {"hooks": ["pre-install"]}}, w.addon(w.account(), name="b")]
        )
        assert [each.phase for each in await controller.wait("one")] == ["ready", "unmanaged"]
        with pytest.raises(addonctl.InvalidInput):
            controller.set_addons([{"kind": "Addon"}])
        w.writes()
        controller.set_addons([w.addon(w.account(), name="b")])
        assert [(each.name, each.phase) for each in await controller.wait("one")] == [("b", "unmanaged")]
        assert registry.get_sample_value("addonctl_workqueue_depth", {"name": "addons"}) == 0
    assert not controller.ready and w.writes() == []
    record = next(each for each in caplog.records if getattr(each, "phase", "") == "ready")
    assert (record.getMessage(), record.cluster) == ("The addon app is ready on one (2 created).", "one")


async def test_a_finalizer_awaits_the_removal_also_after_a_restart(w):
    addons = [w.addon(with_meta(w.config_map(), finalizers=["example.com/hold"])), w.addon(w.account(), name="theirs")]
    both = ManagedCluster("one", w.kubeconfig, states={"app": True, "theirs": True})
    async with running(w, *addons) as controller:
        controller.set_cluster(both)
        assert (await controller.wait("one")).ok
    registry, cluster = CollectorRegistry(), ManagedCluster("one", w.kubeconfig, states={"app": True})
    async with running(w, *addons, registry=registry) as controller:
        assert not (await controller.remove(ManagedCluster("one", w.kubeconfig, True, {"app": True}))).ok
        assert not (await controller.remove(ManagedCluster("one", None, states={"app": True}))).ok
        removal = asyncio.create_task(controller.remove(cluster))
        while w.api.alive(w.config_map()):
            # As a timer's handler would, with the tenant's unchanged spec.
            controller.set_cluster(cluster)
            await asyncio.sleep(0.1)
        assert not removal.done()
        w.api.patch(w.config_map(), {"metadata": {"finalizers": None}})
        assert [each.phase for each in await removal] == ["removed", "unmanaged"]
        controller.set_cluster(cluster)
        await asyncio.sleep(0.5)
        assert not any("cluster" in each.labels for family in registry.collect() for each in family.samples)
        assert w.api.alive(w.account()) and not w.api.get(w.config_map())
        controller.set_cluster(replace(cluster, generation=1))
        assert (await controller.wait("one"))["app"].phase == "ready"


async def test_a_tenant_that_names_anothers_address_does_not_block_it(w):
    forged = json.loads(w.kubeconfig.read_text())
    forged["users"][0]["user"] = {"token": "wrong"}
    async with running(w, w.addon(w.config_map())) as controller, asyncio.timeout(20):
        controller.set_cluster(ManagedCluster("forged", forged, states={"app": False}))
        controller.set_cluster(ManagedCluster("real", w.kubeconfig, states={"app": True}))
        while not (await controller.wait("real")).ok:
            await asyncio.sleep(0.1)
        assert "401" in (await controller.wait("forged"))["app"].message


async def test_whoever_waits_learns_that_the_controller_has_stopped(w):
    async with running(w, w.addon(simulated(w.deployment(), "hang"))) as controller:
        controller.set_cluster(ManagedCluster("one", w.kubeconfig, states={"app": True}))
        waiting = asyncio.create_task(controller.wait("one"))
        await asyncio.sleep(0.3)
    with pytest.raises(addonctl.AddonctlError, match="stopped"):
        await waiting
    with pytest.raises(addonctl.AddonctlError, match="stopped"):
        await controller.wait("one")


class Tenants:
    """Three clusters: c0 in staging, and two in production."""

    STAGES = ({"name": "staging", "selector": {"matchLabels": {"env": "staging"}}}, {"name": "prod", "approval": True})

    def __init__(self, w, clusters):
        self.w, self.clusters, self.states = w, clusters, [True] * 3

    def addon(self, value, bad=False):
        failing = [simulated(self.w.job(), "fail")] * bad
        settings = self.w.config_map(key="{{ .Values.key }}{{ .Values.suffix }}")
        return self.w.chart(settings, *failing, values={"key": value})

    def host(self, addon, **fleet):
        special = {"selector": {"matchLabels": {"customer": "acme"}}, "values": {"suffix": "+"}}
        fleet = {"addons": [{"name": "app", "overrides": [special]}], "rollout": {"stages": self.STAGES}} | fleet
        return running(self.w, addon, kubeconfig=self.w.kubeconfig, fleet=fleet)

    def give(self, controller, *numbers):
        labels = [{"env": "staging"}, {}, {"customer": "acme"}]
        for each in numbers or range(3):
            states, kubeconfig = {"app": self.states[each]}, self.clusters[each].kubeconfig.read_bytes()
            controller.set_cluster(ManagedCluster(f"c/{each}", kubeconfig, states=states, labels=labels[each]))

    async def until(self, check, *values):
        """Also that the clusters then have these values."""
        async with asyncio.timeout(60):
            while not await check():
                await asyncio.sleep(0.1)
        assert tuple(each.value() for each in self.clusters) == values


@pytest.fixture
def tenants(w):
    with virtual_fleet(w, 3) as clusters:
        yield Tenants(w, clusters)


def has(controller, **wanted):
    async def check():
        return any(each.items() >= wanted.items() for each in controller.fleet_status.get("addons", ()))

    return check


async def test_a_host_has_a_fleets_stages_overrides_approvals_halts_and_rollbacks(tenants):
    async with tenants.host(tenants.addon("1")) as controller:
        tenants.give(controller)
        await tenants.until(has(controller, updated=3), "1", "1", "1+")
        controller.set_addons([tenants.addon("2")])
        await tenants.until(has(controller, reasons=["stage-approval"]), "2", "1", "1+")
        assert "Controller.approve" in controller.fleet_status["message"]
        stale = await controller.waiting("app")

        controller.set_addons([tenants.addon("3")])
        assert not await controller.approve(stale)
        while (shown := await controller.waiting("app")).revision == stale.revision or not shown.due:
            await asyncio.sleep(0.1)
        assert shown.stage == "prod" and await controller.approve(shown)
        await tenants.until(has(controller, updated=3, rollout="complete"), "3", "3", "3+")

        controller.set_addons([bad := tenants.addon("4", bad=True)])
        await tenants.until(has(controller, rollout="halted"), "4", "3", "3+")
    async with tenants.host(bad) as controller:
        tenants.give(controller)
        await tenants.until(has(controller, rollout="halted"), "4", "3", "3+")
        assert await controller.rollback("app") == shown.revision
        await tenants.until(has(controller, updated=3, rollout="complete"), "3", "3", "3+")
        assert [each.rollback for each in await controller.history("app")] == [False] * 4 + [True]


@pytest.mark.long
async def test_a_host_that_restarts_with_a_new_revision_waits_for_the_clusters_that_it_had(tenants, monkeypatch):
    rollout = {"stages": [Tenants.STAGES[0]], "maxInProgress": 3}
    async with tenants.host(tenants.addon("1"), rollout=rollout) as controller:
        tenants.give(controller)
        await tenants.until(has(controller, updated=3), "1", "1", "1+")
    monkeypatch.setattr("addonctl.controller.embedded.rollouts.RETURN_SECONDS", 4)
    access_to = hosted.access_to

    async def slowly(cluster):
        await asyncio.sleep(0.3)
        return await access_to(cluster)

    monkeypatch.setattr(hosted, "access_to", slowly)
    async with tenants.host(tenants.addon("2"), rollout=rollout) as controller:
        tenants.give(controller, 1, 2)
        await asyncio.sleep(3)
        assert [each.value() for each in tenants.clusters] == ["1", "1", "1+"]
        # Staging has not come back in time. It counts as paused, so its stage still does not pass.
        await tenants.until(has(controller, rollout="progressing", phases={"paused": 1, "ready": 2}), "1", "1", "1+")
        tenants.give(controller, 0)
        await tenants.until(has(controller, updated=3), "2", "2", "2+")


@pytest.mark.long
async def test_a_hosts_removals_past_the_budget_wait_for_an_approval(tenants):
    async with tenants.host(tenants.addon("1"), removal={"max": 1}) as controller:
        tenants.give(controller)
        await tenants.until(has(controller, updated=3), "1", "1", "1+")
        tenants.states = [True, False, False]
        tenants.give(controller)
        await tenants.until(has(controller, held=2), "1", "1", "1+")
        assert (await controller.wait("c/1"))["app"].phase == "blocked"
        assert await controller.approve(await controller.waiting("app"))
        await tenants.until(has(controller, phases={"ready": 1, "removed": 2}), "1", None, None)
        controller.drop_cluster("c/1")
        await tenants.until(has(controller, phases={"ready": 1, "removed": 1}), "1", None, None)
        await asyncio.sleep(0.5)
    selector = f"addonctl.dev/report,addonctl.dev/owner={tenants.w.name}"
    assert len(tenants.w.api.list("v1", "Secret", "addonctl-system", selector)) == 2
