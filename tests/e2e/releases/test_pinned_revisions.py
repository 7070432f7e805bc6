"""Whatever decides a render goes through the rollout, and a cluster is repaired from its own revision."""

import shutil

import pytest

from tests.support.api import eventually
from tests.support.bystanders import fails, repairs
from tests.support.controllers import controller, put, reaches
from tests.support.fleets import (
    in_stages,
    over_secrets,
    reconcile_now,
    report_of,
    reported,
    rollout_is,
    run,
    stage,
    stay,
)
from tests.support.marks import long
from tests.support.repositories import SETTINGS, repository
from tests.support.virtual import virtual_fleet

GATED = {"stages": [stage("staging"), stage("prod", approval=True)]}


@pytest.fixture
def clusters(home):
    with virtual_fleet(home, 2, app="enabled") as found:
        in_stages(home, found, "prod", "staging")
        yield found


def local(w, kind, value):
    if kind == "chart":
        return w.chart(w.config_map(key=value))
    (w.folder / "files").mkdir(exist_ok=True)
    w.save(w.config_map(key=value), name="files/objects.yaml")
    if kind == "overlay":
        (w.folder / "files" / "kustomization.yaml").write_text("resources: [objects.yaml]\n")
    return w.document({"kustomize" if kind == "overlay" else "manifests": {"path": "files"}})


def snapshots(w):
    found = w.api.list("v1", "Secret", "addonctl-system")
    prefix = f"addonctl-snapshot.{w.name}."
    return [
        w.secret(name, namespace="addonctl-system") for e in found if (name := e["metadata"]["name"]).startswith(prefix)
    ]


@pytest.mark.parametrize("kind", ["chart", *long("manifests", "overlay")])
def test_local_files_are_rolled_out_and_the_old_ones_still_repair_after_a_restart(home, clusters, private_home, kind):
    w = home
    put(w, local(w, kind, "old"))
    document = put(w, over_secrets(w, rollout=GATED))
    with controller(w):
        run(clusters, "old", "old")
        local(w, kind, "new")
        reconcile_now(w, document)
        rollout_is(w, document, waiting="prod approval")
        run(clusters, "old", "new")
    shutil.rmtree(private_home / "addonctl_cache_dir", ignore_errors=True)
    with controller(w):
        repairs(clusters[0], clusters[0].config_map())
        stay(clusters, "old", "new")
        assert w.cli("approve", "--fleet=fleet", "app", "--yes").returncode == 0
        run(clusters, "new", "new")
    assert w.cli("history", "app", "--fleet=fleet").stdout.splitlines()[2].split()[4::2] == ["source", "content"]


@pytest.mark.long
def test_a_version_range_is_resolved_once_and_rolled_out(home, clusters, private_home):
    w = home
    with repository(w) as charts:
        charts.publish("1.0.0")
        addon, document = put(w, charts.addon("1.x")), put(w, over_secrets(w, rollout=GATED))
        with controller(w):
            run(clusters, "1.0.0", "1.0.0", key="version")
            charts.publish("1.1.0")
            reconcile_now(w, addon)
            assert rollout_is(w, document, waiting="prod approval")["versions"] == {"1.0.0": 1, "1.1.0": 1}
        shutil.rmtree(private_home / "addonctl_cache_dir")
        with controller(w):
            repairs(clusters[0], clusters[0].config_map())
            stay(clusters, "1.0.0", "1.1.0", key="version")
            rollout_is(w, document, waiting="prod approval")
        charts.empty()
        with controller(w):
            for each in clusters:
                repairs(each, each.config_map())
            run(clusters, "1.0.0", "1.1.0", key="version")
            eventually(lambda: "cannot be fetched" in str(w.api.get(document)["status"].get("warnings")))
            rollout_is(w, document, waiting="prod approval", version="1.1.0")


@pytest.mark.parametrize("source", long("local", "republished"))
def test_content_that_cannot_be_had_is_reported_and_nothing_is_written(home, clusters, private_home, source):
    w, (prod, _) = home, clusters
    with repository(w) as charts:
        charts.publish("1.0.0", w.config_map("extra", key="old"))
        put(w, charts.addon("1.0.0") if source == "republished" else local(w, "chart", "old"))
        document = put(w, over_secrets(w, rollout=GATED))
        with controller(w):
            rollout_is(w, document, updated=2)
        charts.publish("1.0.0", w.config_map("extra", key="new"))
        local(w, "chart", "new")
        shutil.rmtree(private_home / "addonctl_cache_dir", ignore_errors=True)
        for each in snapshots(w):
            w.api.delete(each)
        w.api.delete(prod.config_map())
        w.requests()
        with controller(w):
            fails(w, prod.member, "the content of its revision cannot be had")
            rollout_is(w, document, waiting="prod approval")
            assert [each for each in w.requests() if each.write and prod.name in f"{each.namespace} {each.name}"] == []
            assert w.cli("approve", "--fleet=fleet", "app", "--yes").returncode == 0
            rollout_is(w, document, rollout="complete", updated=2)


@pytest.mark.long
def test_the_fleets_entry_is_rolled_out_and_a_wrong_expression_halts_it(home, clusters):
    w = home

    def with_entry(**entry):
        return put(w, over_secrets(w, {"name": "app"} | entry, rollout=GATED))

    put(w, w.chart(SETTINGS))
    document = with_entry(valuesFromCluster={"key": "cluster.metadata.name"})
    with controller(w):
        run(clusters, "c0", "c1")
        with_entry(values={"key": "new"})
        rollout_is(w, document, waiting="prod approval")
        repairs(clusters[0], clusters[0].config_map())
        stay(clusters, "c0", "new")
        with_entry(valuesFromCluster={"key": "cluster.spec.absent"})
        assert reaches(w, document, "halted")["addons"][0]["failed"] == [f"{w.name}.c1"]
        assert reported(w, clusters[0].member, "ready", "app")["stage"] == "prod"


@pytest.mark.long
def test_an_object_that_moves_between_local_sources_keeps_its_uid(home):
    w = home

    def publish(holder):
        moving = {name: [w.config_map()] * (name == holder) for name in "ab"}
        return [w.chart(w.account(name), *each, name=name) for name, each in moving.items()]

    with virtual_fleet(w, 1, a="enabled", b="enabled") as (there,), controller(w):
        giver, taker = (put(w, each) for each in publish("a"))
        put(w, over_secrets(w, "a", "b"))
        reported(w, there.member, "ready")
        moved = there.api.get(there.config_map())
        publish("b")
        reconcile_now(w, giver)
        eventually(
            lambda: w.api.get(report_of(there.member))["status"]["addons"][0].get("kept") or not w.api.alive(moved)
        )
        reconcile_now(w, taker)
        eventually(
            lambda: (
                (w.api.get(moved) or {"metadata": {}})["metadata"].get("labels", {}).get("addonctl.dev/addon") == "b"
            )
        )
        assert w.api.alive(moved)


@pytest.mark.long
def test_an_annotation_brings_a_pass_now(home, clusters):
    w = home
    own = put(w, w.chart(w.config_map("own", key="old"), name="own", state="enabled"))
    addon, document = put(w, w.addon(w.config_map())), put(w, over_secrets(w))
    with controller(w) as running:
        rollout_is(w, document, updated=2)
        reaches(w, own, "ready")
        w.chart(w.config_map("own", key="new"), name="own")
        reconcile_now(w, own)
        assert w.api.get(w.config_map("own"))["data"] == {"key": "new"}
        stay(clusters, "value", "value")
        for asked, count in ((report_of(clusters[0].member), 1), (document, 2), (addon, 2)):
            before = running.metric("addonctl_reconcile_total", addon="app", result="ready")
            reconcile_now(w, asked)
            stay(clusters, "value", "value")
            assert running.metric("addonctl_reconcile_total", addon="app", result="ready") == before + count
