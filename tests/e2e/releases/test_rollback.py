"""`history` and `rollback` on one cluster."""

import base64
import json
import lzma
import os
import re
import shutil

import pytest

from addonctl.sources.fetch import chart, packing
from addonctl.sources.fetch.artifact import Artifact
from tests.support.api import eventually
from tests.support.bystanders import repairs
from tests.support.controllers import USER, controller, put, reaches
from tests.support.fleets import reconcile_now
from tests.support.marks import long
from tests.support.repositories import SETTINGS, repository
from tests.support.shapes import fields, hook, simulated, version

HOOKS = ["pre-install", "pre-upgrade", "post-upgrade"]


def chart_at(w, number, *templates, crds=(), **spec):
    folder = w.chart_folder(SETTINGS, *templates, crds=crds, chart_version=f"{number}.0.0")
    return w.document({"helm": {"chart": str(folder)}}, **{"state": "enabled"} | spec)


def history(w):
    return json.loads(w.cli("history", "app", "-ojson").stdout)["history"]


def rollback(w, *flags, code=0):
    done = w.cli("rollback", "app", "--yes", *flags)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def runs(w):
    return w.api.get(w.config_map())["data"]["version"]


def snapshots(w):
    names = (each["metadata"]["name"] for each in w.api.list("v1", "Secret", "addonctl-system"))
    return [
        w.secret(name, namespace="addonctl-system")
        for name in names
        if re.fullmatch(rf"addonctl\.{w.name}\.\w+\.app", name)
    ]


def test_a_rollback_keeps_the_newer_crds_and_runs_no_hook(w):
    old, new = (
        w.crd("Backup", version(spec=fields(**each))) for each in ({"a": "string"}, {"a": "string", "b": "string"})
    )
    job = hook(w.job(), ",".join(HOOKS))
    w.enable(chart_at(w, 1, old, job, w.deployment(), hooks=HOOKS))
    w.enable(
        chart_at(w, 2, new, job, w.deployment(image="server:2"), w.account(), crds=[w.crd("Restore")], hooks=HOOKS)
    )
    newer, added = w.api.get(new), w.api.create(w.custom("Restore"))
    shutil.rmtree(w.folder / "chart")
    w.writes()

    assert w.cli("rollback", "app").returncode == 2 and w.object_writes() == []
    assert "a rollback keeps the newer CRDs" in rollback(w, "--wait")
    assert {name for _, _, name in w.object_writes()} == {"settings", "server", "runner"}
    assert (runs(w), w.api.get(w.account()), w.api.get(new)) == ("1.0.0", None, newer) and w.api.alive(added)
    assert w.api.get(w.deployment())["spec"]["template"]["spec"]["containers"][0]["image"] == "server:1"
    assert [(each["version"], each["outcome"], each["changes"]) for each in history(w)] == [
        ("1.0.0", "ready", ["first revision"]),
        ("2.0.0", "rolled-back", ["version 1.0.0 -> 2.0.0"]),
        ("1.0.0", "ready", ["rollback", "version 2.0.0 -> 1.0.0"]),
    ]
    rollback(w)
    assert w.writes() == []

    # The old document, and an edit of it, leave the CRD too. The newer chart takes it up again.
    w.settles(chart_at(w, 1, old, job, w.deployment(), hooks=HOOKS))
    w.enable(chart_at(w, 1, old, w.deployment(), values={"key": "edited"}))
    assert w.api.get(new) == newer
    newest = w.crd("Backup", version(spec=fields(a="string", b="string", c="string")))
    w.enable(chart_at(w, 3, newest, w.deployment()))
    assert w.api.get(new)["spec"]["versions"] == newest["spec"]["versions"]


@pytest.mark.parametrize("needed_by", long("a resource", "the workloads"))
def test_a_rollback_blocks_on_a_version_that_is_no_longer_served(w, needed_by):
    resources = needed_by == "a resource"
    both = [version("v1"), version("v2", storage=False)]
    w.enable(chart_at(w, 1, w.crd("Backup", *both[: 1 + resources]), *[w.custom()] * resources))
    newer = w.crd("Backup", version("v1", storage=False, served=False), version("v2"))
    w.enable(chart_at(w, 2, newer, *[w.custom("Backup", "nightly", "v2")] * resources))
    w.writes()
    assert "is newer, and no longer has v1" in rollback(w, code=3)
    assert (w.writes(), runs(w)) == ([], "2.0.0")


@pytest.mark.long
def test_a_rollback_never_undoes_a_first_install(w):
    assert "not installed" in rollback(w, code=3)
    assert w.attempt(chart_at(w, 1, simulated(w.job(), "fail")), wait=True).phase == "failed"
    w.writes()
    assert "never undoes a first install" in rollback(w, code=3)
    assert 'no revision "7"' in rollback(w, "--to=7", code=2)
    assert w.writes() == []


@pytest.mark.long
def test_a_rollback_passes_over_a_revision_that_failed_and_reads_secrets_as_they_are_now(w):
    w.api.create(w.namespace(), w.secret("values", key="canary-one"))
    source = [{"secret": {"namespace": w.name, "name": "values", "key": "key"}, "targetPath": "key"}]
    with repository(w) as charts:
        for number, templates in enumerate([[], [w.deployment(replicas=-1)], [simulated(w.job(), "fail")], []], 1):
            charts.publish(f"{number}.0.0", *templates)
            w.attempt(charts.addon("*", valuesFrom=source, values={"n": {"m": number}}), wait=True)
        assert [each["outcome"] for each in history(w)] == ["ready", "failed", "failed", "ready"]
        assert history(w)[3]["changes"] == ["version 3.0.0 -> 4.0.0", "values.n.m"]
        w.api.apply(w.secret("values", key="canary-two"))
        assert "canary" not in rollback(w)
        assert w.api.get(w.config_map())["data"] == {"version": "1.0.0", "key": "canary-two"}
        rollback(w, "--to", history(w)[3]["revision"])
        assert runs(w) == "4.0.0"


@pytest.mark.long
def test_a_rollback_holds_a_large_prune_and_takes_the_rest_back(w):
    w.enable(chart_at(w, 1))
    w.enable(chart_at(w, 2, *(added := [w.account(f"added-{number}") for number in range(6)])))
    assert "a prune is held" in rollback(w)
    assert runs(w) == "1.0.0" and all(map(w.api.alive, added))
    w.enable(chart_at(w, 1, maxPrunePercent=100))
    assert not any(map(w.api.get, added))


@pytest.mark.long
def test_the_history_keeps_ten_and_goes_with_the_addon(w):
    for number in range(12):
        addon = w.addon(w.config_map(key=str(number)))
        w.enable(addon)
    assert ([each["number"] for each in history(w)], len(snapshots(w))) == (list(range(3, 13)), 10)
    rollback(w, "--to=3")
    assert w.api.get(w.config_map())["data"] == {"key": "2"}
    w.disable(addon)
    assert (history(w), snapshots(w)) == ([], [])
    w.enable(addon)
    assert w.cli("release", "app").returncode == 0 and snapshots(w) == []


@pytest.mark.long
def test_a_damaged_snapshot_changes_nothing(w):
    w.enable(chart_at(w, 1))
    (first,) = snapshots(w)
    w.enable(chart_at(w, 2))
    w.writes()
    for junk in (b"junk", lzma.compress(b"[]\n", preset=0)):
        w.api.patch(first, {"data": {"files": base64.b64encode(junk).decode()}})
        assert "cannot be had" in rollback(w, code=1)
    w.api.patch(first, {"data": {"revision": "anVuaw=="}})
    assert "is missing or damaged" in rollback(w, code=3)
    assert w.writes() == []


@pytest.mark.long
def test_files_too_large_for_a_snapshot_install_and_cannot_be_gone_back_to(w):
    addon = chart_at(w, 1)
    (w.folder / "chart" / "large.bin").write_bytes(os.urandom(1_000_000))
    w.enable(addon)
    w.enable(chart_at(w, 2))
    w.writes()
    assert "cannot be had" in rollback(w, code=1)
    assert (w.writes(), runs(w)) == ([], "2.0.0")


def test_a_snapshot_names_no_file_outside_its_chart():
    files = {"Chart.yaml": b"version: 1.0.0"}
    whole = chart.identified(Artifact(files, "", folder="app", links={"a": "b"}), "")
    assert packing.unpack(packing.pack(whole), is_chart=True).digest == whole.digest
    for odd in ({"files": files | {"../x": b""}}, {"folder": "/etc"}, {"links": {"a": "../.."}}):
        with pytest.raises(ValueError, match="outside"):
            packing.unpack(
                packing.pack(Artifact(**{"files": files, "digest": "", "folder": "app"} | odd)), is_chart=True
            )


@pytest.mark.long
def test_under_a_controller_it_holds_until_the_spec_changes(home):
    w = home
    addon = put(w, chart_at(w, 1, values={"key": "good"}))
    with controller(w) as running:
        assert reaches(w, addon, "ready")["version"] == "1.0.0"
        bad = put(w, chart_at(w, 2, w.account(), values={"key": "bad"}))
        assert reaches(w, addon, "ready")["version"] == "2.0.0"
        w.writes()
        assert "holds until its spec changes" in rollback(w, "--wait", "--timeout=20")
        assert [name for _, _, name in w.writes()] == [f"addonctl-rollback.{w.name}.app"]
        assert (runs(w), w.api.get(w.account())) == ("1.0.0", None)
        assert '"version": "1.0.0"' in running.log.read_text().splitlines()[-1]
    with controller(w):
        repairs(w, w.config_map())
        reconcile_now(w, addon)
        assert w.api.get(w.config_map())["data"] == {"version": "1.0.0", "key": "good"}
        assert w.api.get(addon)["metadata"]["generation"] == bad["metadata"]["generation"]
        assert not [each for each in w.writes(USER) if each[1] == "addons"]
        for value in ("mended", "bad"):
            put(w, chart_at(w, 2, values={"key": value}))
            assert "warnings" not in reaches(w, addon, "ready")
            assert w.api.get(w.config_map())["data"] == {"version": "2.0.0", "key": value}
    editor = bad["metadata"]["managedFields"][0]["manager"]
    assert [each["manager"] for each in history(w)] == [editor, editor, "cli", editor, editor]
    events = [each["message"] for each in w.api.list("v1", "Event", "default") if each["reason"] == "Applied"]
    assert any(f"for 2.0.0 ({history(w)[1]['revision']})" in each for each in events)


@pytest.mark.long
def test_a_spec_that_never_arrived_is_held_off_and_a_stopped_controller_follows_later(home):
    w = home
    addon = put(w, w.addon(w.config_map(version="1"), state="enabled"))
    with controller(w):
        reaches(w, addon, "ready")
        put(w, w.document({"manifests": {"path": "missing"}}, state="enabled"))
        reaches(w, addon, "failed")
    assert "The rollback is recorded" in rollback(w, "--timeout=1", code=1)
    with controller(w):
        reaches(w, addon, "ready")
        put(w, w.addon(w.config_map(version="2"), state="enabled"))
        eventually(lambda: runs(w) == "2")
        reaches(w, addon, "ready")
    rollback(w, "--force")
    with controller(w):
        reconcile_now(w, addon)
        assert runs(w) == "1"
