"""Versions and revisions in statuses and commands."""

import json

import pytest

from tests.support.controllers import VERSION, controller, kubectl, put, reaches
from tests.support.fleets import over_secrets, reported, rollout_is, stage
from tests.support.repositories import SETTINGS, repository
from tests.support.virtual import virtual_fleet

pytestmark = pytest.mark.long


def test_a_cluster_that_cannot_take_a_revision_still_shows_what_it_runs(home):
    w = home
    with repository(w) as charts, virtual_fleet(w, 1, app="enabled") as (there,), controller(w) as running:
        charts.publish("1.0.0")
        charts.publish("2.0.0", '{{ fail "no" }}')
        put(w, charts.addon("1.0.0"))
        document = put(w, over_secrets(w))
        old = rollout_is(w, document, updated=1)["revision"]
        put(w, charts.addon("2.0.0"))
        new = rollout_is(w, document, rollout="halted", version="2.0.0", versions={"1.0.0": 1})["revision"]
        there.die()
        reported(w, there.member, "unreachable")
        shown = reported(w, there.member, "failed", "app")
        assert (shown["version"], shown["running"], shown["revision"]) == ("1.0.0", old, new)
        assert running.metric("addonctl_addon_version_info", version="1.0.0", revision=old) == 1
        assert f"app 1.0.0 ({old})" in kubectl(w.sandbox, "get", "clusterreports").stdout
        assert f"app 2.0.0 ({new})" in kubectl(w.sandbox, "get", "fleets").stdout
        there.dead = False
        assert f"revision   1.0.0 ({old})" in there.cli("status", "app").stdout


def test_kubectl_shows_an_addons_version_and_revision(home):
    w = home
    addon = put(w, w.chart(SETTINGS, state="enabled"))
    with controller(w):
        revision = reaches(w, addon, "ready")["revision"]
    heading, row = kubectl(w.sandbox, "get", "addon", "app").stdout.splitlines()
    assert [row[heading.index(each) :].split()[0] for each in ("VERSION", "REVISION")] == ["1.0.0", revision]


def test_the_status_of_300_clusters_fits_a_screen(home):
    w = home
    document = put(w, over_secrets(w, rollout={"stages": [stage("staging"), stage("prod")]}))
    for number in range(300):
        entry = {"name": "app", "fleet": "fleet", "state": "enabled", "phase": "ready"}
        entry |= {"stage": "staging", "version": "2.0.0", "running": "new"} if number < 20 else {}
        entry |= {"stage": "prod", "version": "1.0.0", "running": "old"} if number >= 20 else {}
        entry |= {"phase": "failed", "message": "the same cause."} if 100 <= number < 140 else {}
        entry |= {"phase": "blocked", "message": f"cause {number}."} if number >= 270 else {}
        report = w.make(VERSION, "ClusterReport", f"tenants.c{number:03}", "")
        report["metadata"]["labels"] = {"addonctl.dev/owner": w.name}
        w.api.apply(report | {"status": {"fleets": ["fleet"], "phase": entry["phase"], "addons": [entry]}})
    waiting = {
        "stage": "staging",
        "reason": "soak",
        "message": "soaks in the stage staging until 2030-01-01T00:00:00Z.",
    }
    rollout = {"name": "app", "rollout": "progressing", "revision": "new", "version": "2.0.0", "waiting": waiting}
    w.api.patch(document, {"status": {"phase": "progressing", "addons": [rollout]}}, "status")

    done = w.cli("status", "--fleet=fleet")
    print(done.stdout)
    lines = done.stdout.splitlines()
    assert (done.returncode, len(lines) <= 24, max(map(len, lines)) <= 120) == (1, True, True)
    assert [line.split(maxsplit=5) for line in lines[1:3]] == [
        ["app", "staging", "2.0.0", "new", "20", "20 ready"],
        ["app", "prod", "1.0.0", "old", "280", "210 ready, 40 failed, 30 blocked"],
    ]
    assert "until 2030" in done.stdout and "and 35 more" in done.stdout and "21 more clusters" in done.stdout
    assert "c050" not in done.stdout and "c050" in w.cli("status", "--fleet=fleet", "--all").stdout

    one = w.cli("status", "--fleet=fleet", "--cluster=c050", "-ojson")
    assert (one.returncode, [each["name"] for each in json.loads(one.stdout)["clusters"]]) == (0, ["tenants.c050"])
    for wrong in (["--fleet=fleet", "--cluster=c5000"], ["--cluster=c050"]):
        assert w.cli("status", *wrong).returncode == 2


def test_plan_groups_the_clusters_that_are_alike(home):
    w = home

    def documents(prefix):
        entry = {"name": "app", "valuesFromCluster": {"key": f'"{prefix}" + cluster.metadata.name'}}
        return w.chart(SETTINGS), over_secrets(w, entry)

    with virtual_fleet(w, 4, app="enabled") as clusters:
        with controller(w):
            rollout_is(w, [put(w, each) for each in documents("old-")][1], updated=4)
        w.api.delete(clusters[3].config_map())
        file = w.save(*documents("new-"))
        shown = w.cli("plan", "-f", file).stdout
        print(shown)
        assert f"3 clusters: {w.name}.c0, {w.name}.c1, {w.name}.c2 (Fleet fleet)\nTheir values differ" in shown
        assert (shown.count("  update "), shown.count("  create "), "new-c1" in shown) == (1, 1, False)
        w.requests()
        assert '"old-c1" -> "new-c1"' in w.cli("plan", "-f", file, "--cluster=c1").stdout
        assert {each.namespace for each in w.requests() if each.name == "settings"} == {clusters[1].name}
