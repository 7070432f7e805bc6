"""Stages, with soak, approval and windows."""

import json
import time
from contextlib import ExitStack
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from addonctl.fleet.shards import Shard
from tests.support.api import eventually
from tests.support.bystanders import repairs
from tests.support.controllers import controller, put
from tests.support.fleets import in_stages, over_secrets, reported, rollout_is, run, stage, stay, toggle
from tests.support.shapes import simulated
from tests.support.virtual import virtual_fleet

pytestmark = pytest.mark.long


def staged(w, *stages, **rollout):
    document = over_secrets(w, rollout={"stages": list(stages)} | rollout)
    document["spec"]["clusters"]["paused"] = '"paused" in cluster.metadata.labels'
    return put(w, document)


def publish(w, value):
    put(w, w.addon(w.config_map(key=value), w.deployment()))


def window(*, is_open):
    """By the local time of a zone that is far from UTC."""
    hour = (datetime.now(ZoneInfo("Pacific/Auckland")).hour + (0 if is_open else 3)) % 24
    return [{"cron": f"0 {hour} * * *", "duration": "2h", "timeZone": "Pacific/Auckland"}]


def approve(w, *flags):
    return w.cli("approve", "--fleet=fleet", "app", "--yes", *flags)


def until(status):
    return datetime.fromisoformat(status["waiting"]["until"]).timestamp()


def test_a_soak_starts_again_when_a_cluster_stops_being_ready_and_survives_a_restart(home):
    w = home
    with virtual_fleet(w, 3, app="enabled") as clusters:
        in_stages(w, clusters, "prod", "staging", "staging")
        publish(w, "old")
        document = staged(w, stage("staging", soak="20s"))
        with controller(w):
            rollout_is(w, document, updated=3)
            publish(w, "new")
            first = until(rollout_is(w, document, waiting="staging soak"))
            stay(clusters, "old", "new", "new")
            clusters[2].die()
            w.api.patch(document, {"metadata": {"annotations": {"addonctl.dev/reconcile": "now"}}})
            rollout_is(w, document, rollout="halted")
            clusters[2].dead = False
            second = until(rollout_is(w, document, waiting="staging soak"))
            assert second > first and second >= time.time() + 18
        with controller(w):
            assert until(rollout_is(w, document, waiting="staging soak")) == second
            run(clusters, "new", "new", "new", seconds=40)
            assert second <= time.time()
            assert rollout_is(w, document, rollout="complete")["stages"][1] == {
                "name": "",
                "clusters": 1,
                "updated": 1,
                "passed": True,
            }


def test_a_stage_whose_clusters_are_all_away_does_not_pass(home):
    w = home
    with virtual_fleet(w, 2, app="enabled") as clusters, controller(w):
        in_stages(w, clusters, "prod", "staging")
        publish(w, "old")
        document = staged(w, stage("staging"))
        rollout_is(w, document, updated=2)
        w.api.label(clusters[1].member, {"paused": ""})
        reported(w, clusters[1].member, "paused")
        publish(w, "new")
        rollout_is(w, document, waiting="staging clusters", seconds=10)
        assert "Nothing" in approve(w).stdout
        stay(clusters, "old", "old")
        w.api.label(clusters[1].member, {"paused": None})
        run(clusters, "new", "new")


def test_a_new_revision_voids_an_approval(home):
    w = home
    with virtual_fleet(w, 2, app="enabled") as clusters, controller(w) as running:
        in_stages(w, clusters, "prod", "staging")
        publish(w, "old")
        document = staged(w, stage("staging"), stage("prod", approval=True, windows=window(is_open=False)))
        rollout_is(w, document, updated=2)
        publish(w, "approved")
        shown = rollout_is(w, document, waiting="prod approval", seconds=10)["revision"]
        assert running.metric("addonctl_fleet_stalled", reason="stage-approval") == 1
        assert json.loads(approve(w, "-ojson", f"--revision={shown}").stdout)["stage"] == "prod"
        rollout_is(w, document, waiting="prod window")
        publish(w, "unapproved")
        assert approve(w, f"--revision={shown}").returncode == 3
        staged(w, stage("staging"), stage("prod", approval=True))
        rollout_is(w, document, waiting="prod approval", seconds=10)
        stay(clusters, "old", "unapproved")
        with w.asking("approve", "--fleet=fleet", "app") as answer:
            publish(w, "unseen")
            run(clusters, "old", "unseen")
            assert answer("y") == 3
        stay(clusters, "old", "unseen")


def test_a_window_gates_only_the_start_of_an_upgrade(home):
    w = home
    with virtual_fleet(w, 3, app="enabled") as clusters, controller(w):
        toggle(w, clusters[2].member, None)
        publish(w, "old")
        document = staged(w, {"name": "all", "windows": window(is_open=False)})
        rollout_is(w, document, updated=2)
        publish(w, "new")
        assert (
            2 * 3600 - 60 <= until(rollout_is(w, document, waiting="all window", seconds=10)) - time.time() <= 4 * 3600
        )
        repairs(clusters[0], clusters[0].config_map())
        toggle(w, clusters[1].member, "disabled")
        toggle(w, clusters[2].member, "enabled")
        stay(clusters, "old", None, "old")
        staged(w, {"name": "all", "windows": window(is_open=True)})
        rollout_is(w, document, rollout="complete", updated=2)
        staged(w, {"name": "all", "windows": window(is_open=False)})
        assert w.cli("rollback", "app", "--fleet=fleet", "--yes").returncode == 0
        run(clusters, "old", None, "old")


def test_a_window_opens_by_the_clock_alone(home):
    w = home
    with virtual_fleet(w, 1, app="enabled") as clusters, controller(w):
        publish(w, "old")
        rollout_is(w, staged(w, {"name": "all"}), updated=1)
        opens = (int(time.time() + 8) // 60 + 1) * 60
        document = staged(w, {"name": "all", "windows": [{"cron": f"{opens // 60 % 60} * * * *", "duration": "1m"}]})
        rollout_is(w, document, updated=1)
        publish(w, "new")
        assert until(rollout_is(w, document, waiting="all window")) == opens
        run(clusters, "new", seconds=90)
        assert time.time() >= opens


def by_shard(w, clusters):
    """The clusters of the first of two shards, and those of the second."""
    on_second = [Shard(1, 2).has(f"{w.name}.c{number}") for number in range(len(clusters))]
    return ([e for e, found in zip(clusters, on_second, strict=True) if found is which] for which in (False, True))


def test_a_new_cluster_gets_its_stages_revision_on_every_shard(home):
    w = home
    with virtual_fleet(w, 12) as everyone, ExitStack() as stack:
        first, second = by_shard(w, everyone)
        clusters = [*second[:1], *first[:1], *second[1:], *first[1:]][:5]
        in_stages(w, clusters, "staging", "prod", "prod", "staging", "prod")
        for each in clusters[:3]:
            toggle(w, each.member, "enabled")
        for index in range(2):
            stack.enter_context(controller(w, f"--shard={index}/2"))
        publish(w, "old")
        document = staged(w, stage("staging", windows=window(is_open=True)), stage("prod", approval=True))
        rollout_is(w, document, updated=3)
        publish(w, "new")
        rollout_is(w, document, waiting="prod approval")
        staged(w, stage("staging", windows=window(is_open=False)), stage("prod", approval=True))
        rollout_is(w, document, waiting="prod approval")
        for each in clusters[3:]:
            toggle(w, each.member, "enabled")
        # An installed cluster that changes its stage is upgraded like any other.
        w.api.label(clusters[2].member, {"env": "staging"})
        stay(clusters, "new", "old", "old", "new", "old")
        eventually(lambda: "Approved" in approve(w).stdout)
        stay(clusters, "new", "new", "old", "new", "new")


def test_a_soak_a_halt_and_a_rollback_hold_across_shards(home):
    w = home
    with virtual_fleet(w, 16) as everyone, ExitStack() as stack:
        first, second = by_shard(w, everyone)
        clusters = [second[0], first[0], [*second[1:], *first[1:]][0]]
        in_stages(w, clusters, "staging", "prod", "prod")
        for each in clusters:
            toggle(w, each.member, "enabled")
        for index in range(2):
            stack.enter_context(controller(w, f"--shard={index}/2"))
        publish(w, "old")
        document = staged(w, stage("staging", soak="6s"))
        rollout_is(w, document, updated=3)
        publish(w, "new")
        ends = until(rollout_is(w, document, waiting="staging soak"))
        stay(clusters, "new", "old", "old")
        eventually(lambda: "new" in (each.value() for each in clusters[1:]))
        assert time.time() >= ends
        rollout_is(w, document, rollout="complete", updated=3)

        put(w, w.addon(w.config_map(key="bad"), w.deployment(), simulated(w.job(), "fail")))
        rollout_is(w, document, rollout="halted")
        stay(clusters, "bad", "new", "new")
        assert w.cli("rollback", "app", "--fleet=fleet", "--yes").returncode == 0
        run(clusters, "new", "new", "new")
        rollout_is(w, document, rollout="complete", updated=3)
        assert w.cli("rollback", "app", "--fleet=fleet", "--yes", "--to=1").returncode == 0
        run(clusters, "old", "old", "old")


def test_a_stage_that_drops_out_or_cannot_be_read_is_not_passed_over(home):
    w = home
    with virtual_fleet(w, 2, app="enabled") as clusters, controller(w):
        staging, prod = (each.member for each in clusters)
        in_stages(w, clusters, "staging", "prod")
        publish(w, "old")
        document = staged(w, stage("staging"), stage("prod", approval=True))
        rollout_is(w, document, updated=2)
        toggle(w, staging, "ture")
        reported(w, staging, "failed")
        publish(w, "new")
        rollout_is(w, document, waiting="staging clusters")
        toggle(w, staging, "enabled")
        rollout_is(w, document, waiting="prod approval")
        w.api.label(prod, {"addonctl.dev/cluster": None})
        rollout_is(w, document, waiting="prod clusters")
        w.api.label(prod, {"addonctl.dev/cluster": ""})
        rollout_is(w, document, waiting="prod approval")
        stay(clusters, "new", "old")
        assert w.cli("status", "--fleet=fleet", "ap").returncode == 2
