"""Promise 16: one mistake does not reach a fleet."""

import json
import time

import pytest

from addonctl.fleet.shards import Shard
from tests.support import planes
from tests.support.api import eventually
from tests.support.bystanders import repairs
from tests.support.controllers import controller, put, reaches
from tests.support.fleets import fleet, join, over_secrets, reported, toggle
from tests.support.marks import long
from tests.support.platforms import capi_cluster
from tests.support.shapes import simulated, with_meta
from tests.support.virtual import VirtualCluster, virtual_fleet

ONE_BY_ONE = {"maxInProgress": 1, "maxFailures": 1}
NOWHERE = {"name": "app", "stateFrom": {"expression": "false"}}
READY = {
    "observedGeneration": 1,
    **dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), 1),
    "conditions": [
        {"type": "Available", "status": "True"},
        {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
    ],
}


def values(clusters):
    return [each.value() for each in clusters]


def all_ready(w, document, clusters):
    ready = {"ready": len(clusters)}
    eventually(lambda: reaches(w, document, "ready")["addons"][0]["phases"] == ready and all(values(clusters)))


def held(w, document):
    return w.api.get(document)["status"]["addons"][0].get("held", 0)


def approve(w, *flags):
    return w.cli("approve", "--fleet", "fleet", "app", *flags)


def bad(w, **spec):
    return put(w, w.addon(w.config_map(key="bad"), simulated(w.job(), "fail"), **spec))


@pytest.mark.long
def test_an_edit_that_disables_an_addon_everywhere_is_held_until_it_is_approved(home):
    w = home
    put(w, w.addon(w.config_map()))
    document = put(w, over_secrets(w))
    with virtual_fleet(w, 5, app="enabled") as clusters:
        with controller(w) as running:
            all_ready(w, document, clusters)
            planned = w.cli("plan", "-f", w.save(over_secrets(w, NOWHERE)))
            assert "would remove app from 5 of 5 clusters" in planned.stdout
            put(w, over_secrets(w, NOWHERE))
            eventually(lambda: held(w, document) == 5)
            assert "addonctl approve --fleet fleet app" in reaches(w, document, "blocked")["message"]
            assert running.metric("addonctl_removals_held", fleet="fleet", addon="app") == 5
        with controller(w):
            unasked, other = approve(w), approve(w, "--yes", "--revision", "other")
            assert (unasked.returncode, other.returncode) == (2, 3)
            assert f"{w.name}.c4" in unasked.stdout
            time.sleep(1)
            assert values(clusters) == ["value"] * 5
            assert approve(w, "--yes").returncode == 0
            eventually(lambda: not any(values(clusters)))

            # The approval is spent.
            put(w, over_secrets(w))
            all_ready(w, document, clusters)
            put(w, over_secrets(w, NOWHERE))
            eventually(lambda: held(w, document) == 5)
            put(w, over_secrets(w))
            all_ready(w, document, clusters)
            assert "Nothing of app waits" in approve(w, "--yes").stdout


@pytest.mark.long
def test_removals_past_the_limit_are_all_held_and_counted_across_shards(home):
    w = home
    put(w, w.addon(w.config_map()))
    document = put(w, over_secrets(w, removal={"max": 1, "per": "1h"}))
    count = next(n for n in range(4, 99) if len({Shard(0, 2).has(f"{w.name}.c{each}") for each in range(n)}) == 2)
    with (
        virtual_fleet(w, count, app="enabled") as clusters,
        controller(w, "--shard=0/2"),
        controller(w, "--shard=1/2"),
    ):
        all_ready(w, document, clusters)
        toggle(w, clusters[0].member, "disabled")
        reported(w, clusters[0].member, "removed", "app")
        for each in clusters[1:]:
            toggle(w, each.member, "disabled")
        eventually(lambda: held(w, document) == count - 1)
        assert reported(w, clusters[-1].member, "blocked", "app")["blocking"][0]["reason"] == "approval"
        assert values(clusters) == [None, *["value"] * (count - 1)]
        assert len(json.loads(approve(w, "--yes", "-o", "json").stdout)["removals"]) == count - 1
        eventually(lambda: not any(values(clusters)))


@pytest.mark.long
def test_an_approval_covers_only_what_was_shown(home):
    w = home
    put(w, w.addon(w.config_map()))
    document = put(w, over_secrets(w, removal={"max": 1}))
    with virtual_fleet(w, 4, app="enabled") as clusters, controller(w):
        all_ready(w, document, clusters)
        for number, each in enumerate(clusters[:2]):
            toggle(w, each.member, "disabled")
            reported(w, each.member, ("removed", "blocked")[number], "app")
        with w.asking("approve", "--fleet", "fleet", "app") as answer:
            toggle(w, clusters[2].member, "disabled")
            eventually(lambda: held(w, document) == 2)
            assert answer("y") == 0
        eventually(lambda: held(w, document) < 2)
        time.sleep(1)
        eventually(lambda: values(clusters) == [None, None, "value", "value"], 5)


def test_a_halt_ends_with_an_approval_and_the_next_failure_halts_again(home):
    w = home
    put(w, w.addon(w.config_map(key="good")))
    document = put(w, over_secrets(w, rollout=ONE_BY_ONE))
    with virtual_fleet(w, 3, app="enabled") as clusters, controller(w):
        all_ready(w, document, clusters)
        bad(w)
        revision = reaches(w, document, "halted")["addons"][0]["revision"]
        assert f"{w.name}.c0" in approve(w, "--yes", "--revision", revision).stdout
        eventually(lambda: reaches(w, document, "halted")["addons"][0]["failed"] == [f"{w.name}.c1"])
        assert values(clusters) == ["bad", "bad", "good"]


def test_a_cluster_that_passes_the_progress_deadline_halts_the_rollout(home):
    w = home
    put(w, w.addon(w.config_map(key="good")))
    document = put(w, over_secrets(w, rollout=ONE_BY_ONE | {"progressDeadline": "2s"}))
    with virtual_fleet(w, 2, app="enabled") as clusters, controller(w):
        all_ready(w, document, clusters)
        put(w, w.addon(w.config_map(key="slow"), simulated(w.deployment(), "hang")))
        assert reaches(w, document, "halted", 15)["addons"][0]["failed"] == [f"{w.name}.c0"]
        assert values(clusters) == ["slow", "good"]
        clusters[0].api.patch(clusters[0].deployment(), {"status": READY}, "status")
        eventually(lambda: values(clusters) == ["slow", "slow"])


@pytest.mark.parametrize("when", ["running", *long("stopped", "twice")])
def test_a_halt_outlasts_the_loss_of_its_record(home, when):
    w = home
    put(w, w.addon(w.config_map(key="good")))
    document = put(w, over_secrets(w, rollout=ONE_BY_ONE))
    record = w.rollout_record()

    def stays_halted():
        eventually(
            lambda: "record was lost" in w.api.get(document)["status"]["message"] or values(clusters)[2] != "good"
        )
        time.sleep(1)
        assert values(clusters) == ["bad", "good", "good"]
        put(w, w.addon(w.config_map(key="mended")))
        eventually(lambda: values(clusters) == ["mended"] * 3)

    with virtual_fleet(w, 3, app="enabled") as clusters:
        with controller(w):
            all_ready(w, document, clusters)
            bad(w)
            reaches(w, document, "halted")
            if when == "twice":
                # After one loss no report has the good revision, since the clusters that run it are blocked.
                w.api.delete(record)
                for each in clusters[1:]:
                    reported(w, each.member, "blocked", "app")
            if when != "stopped":
                w.api.delete(record)
                stays_halted()
                return
        w.api.delete(record)
        with controller(w):
            stays_halted()


def test_a_bad_entry_stops_its_addon_alone(home):
    w = home
    for name in "ab":
        put(w, w.addon(w.config_map(name), name=name))
    put(w, over_secrets(w, "a", "b"))
    with virtual_fleet(w, 1, a="enabled", b="enabled") as (there,), controller(w) as running:
        reported(w, there.member, "ready")
        document = put(w, over_secrets(w, "a", {"name": "b", "stateFrom": {"expression": "cluster.x === 1"}}))
        assert 'entry for "b" is invalid' in reported(w, there.member, "failed", "b")["message"]
        reaches(w, document, "failed")
        assert running.metric("addonctl_fleet_stalled", fleet="fleet", addon="b", reason="invalid") == 1
        repairs(there, there.config_map("a"))
        assert there.value("b")


def test_during_a_halt_a_removal_takes_the_safer_of_two_revisions_settings(home):
    w = home
    marked = with_meta(w.config_map(), annotations={"kustomize.toolkit.fluxcd.io/prune": "disabled"})
    put(w, w.addon(marked, allowDelete=[{"kind": "ConfigMap"}]))
    document = put(w, over_secrets(w, rollout=ONE_BY_ONE))
    with virtual_fleet(w, 2, app="enabled") as clusters, controller(w):
        all_ready(w, document, clusters)
        put(w, w.addon(marked, simulated(w.job(), "fail")))
        reaches(w, document, "halted")
        toggle(w, clusters[1].member, "disabled")
        reported(w, clusters[1].member, "removed", "app")
        assert w.api.alive(clusters[1].config_map())


@pytest.mark.long
def test_a_large_fleet_without_a_removal_limit_is_warned(home):
    w = home
    put(w, w.addon(w.config_map()))
    document = put(w, over_secrets(w))
    with virtual_fleet(w, 10), controller(w):
        assert "no removal limit" in eventually(lambda: w.api.get(document)["status"].get("warnings"))[0]
        planned = w.cli("plan", "-f", w.save(over_secrets(w)))
        assert "no removal limit" in planned.stdout and "--state" not in planned.stderr
        put(w, over_secrets(w, removal={"max": "10%"}))
        eventually(lambda: "warnings" not in w.api.get(document)["status"])


@pytest.mark.long
def test_one_server_address_behind_two_proxies_is_two_clusters(home):
    w = home
    put(w, w.addon(w.config_map()))
    put(w, over_secrets(w))
    with virtual_fleet(w, 2) as clusters, controller(w):
        for number, each in enumerate(clusters):
            config = json.loads(each.kubeconfig.read_text())
            cluster = config["clusters"][0]["cluster"]
            cluster |= {"proxy-url": cluster["server"], "server": f"http://127.0.0.1:{clusters[0].proxy.port}"}
            join(w, f"c{number}", config, app=("enabled", "disabled")[number])
        reported(w, clusters[0].member, "ready", "app")
        reported(w, clusters[1].member, "removed", "app")
        assert values(clusters) == ["value", None]


@pytest.mark.long
def test_a_cluster_api_cluster_without_a_control_plane_ref_becomes_ready(home, corpus):
    w = home
    there = VirtualCluster(w)
    with planes.entered(there.proxy.running()), controller(w):
        cluster, _, _ = capi_cluster(w, corpus, there)
        put(w, w.addon(w.config_map()))
        put(w, fleet(clusters={"provider": "cluster-api", "namespace": w.name}))
        toggle(w, cluster, "enabled")
        reported(w, cluster, "unready")
        condition = {"type": "ControlPlaneInitialized", "status": "True", "reason": "Initialized", "message": ""}
        conditions = [condition | {"lastTransitionTime": "2026-01-01T00:00:00Z"}]
        w.api.patch(cluster, {"status": {"conditions": conditions}}, "status")
        reported(w, cluster, "ready")


def test_a_plan_says_that_a_state_on_the_command_line_does_not_reach_a_fleet(home):
    w = home
    planned = w.cli("plan", "-f", w.save(w.addon(w.config_map()), over_secrets(w)), "--state", "app=disabled")
    assert "--state does not reach a Fleet's clusters" in planned.stderr
