"""What an earlier release installed, the present code takes up without a write to any object.

The first pass may write the inventory once, to add the driver's identity, the generated values and a history, and the
snapshot for that.
"""

import json
import shutil
import subprocess
import time

import pytest

from tests.support.api import eventually
from tests.support.bystanders import arrives, repairs
from tests.support.controllers import USER, controller, put, reaches
from tests.support.fleets import join, over_secrets, reconcile_now, reported, rollout_is, toggle
from tests.support.marks import long
from tests.support.releases import release, unpack
from tests.support.repositories import SETTINGS
from tests.support.shapes import hook, simulated
from tests.support.templates import CERTIFICATES, REMEMBERING, SECRET, SERVER

RELEASED = "365372b"
HOOKS = ["pre-install", "post-install", "pre-upgrade", "post-upgrade"]
LOOKING = (
    "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: found}\n"
    'data: {uid: {{ (lookup "v1" "Namespace" "" "default").metadata.uid }}}\n'
)


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return unpack(RELEASED, tmp_path_factory.mktemp("released"))


def rich_chart(w, **spec):
    """With generated values, a checksum of them, a CRD, hooks and lookups."""
    templates = [SECRET, SERVER, CERTIFICATES, REMEMBERING.replace("keys", "remembered"), LOOKING, w.custom()]
    jobs = [hook(w.job(event), event) for event in (*HOOKS, "test")]
    return w.chart(*templates, *jobs, crds=[w.crd()], hooks=HOOKS, state="enabled", **spec)


def generated(w):
    return [w.data(w.secret(name))[key] for name, key in (("keys", "key"), ("remembered", "key"), ("tls", "tls.key"))]


def jobs_started(writes):
    return [name for verb, resource, name in writes if resource == "jobs" and verb != "delete"]


def of_every_source(w, value):
    """Each has a ConfigMap of its own name, which holds the value."""
    packed = w.chart_folder(SECRET.replace("keys", "packed"), w.config_map("archive", key=value), folder="packed")
    subprocess.run(["helm", "package", packed, "--destination", w.folder], check=True, capture_output=True)
    for folder in ("manifests/more", "base", "overlay"):
        (w.folder / folder).mkdir(parents=True, exist_ok=True)
    w.save(w.config_map("folder", key=value), name="manifests/a.yaml")
    w.save(w.account("folder"), w.cluster_role(), name="manifests/more/b.yaml")
    w.save(w.config_map("lay", key=value), name="base/objects.yaml")
    (w.folder / "base" / "kustomization.yaml").write_text("resources: [objects.yaml]\n")
    (w.folder / "overlay" / "kustomization.yaml").write_text("resources: [../base]\nnamePrefix: over\n")
    patches = [
        {"patch": json.dumps(w.config_map("patched", key=value))},
        {"patch": "- {op: add, path: /spec/replicas, value: 2}", "target": {"kind": "Deployment"}},
    ]
    addons = [
        w.document({"helm": {"chart": str(w.folder / "app-1.0.0.tgz")}}, "archive"),
        w.addon(w.config_map("inline", key=value), w.service(), w.secret(), w.job(), name="inline"),
        w.document({"manifests": {"path": str(w.folder / "manifests")}}, "folder"),
        w.document({"kustomize": {"path": str(w.folder / "overlay")}}, "overlay"),
        w.addon(w.config_map("patched"), w.deployment("patched"), name="patched", patches=patches),
    ]
    return [each | {"spec": each["spec"] | {"state": "enabled"}} for each in addons]


def apply(w, *addons):
    done = w.cli("apply", "-f", w.save(*addons), "--wait", "--timeout=60s")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("cache", ["kept", *long("lost")])
def test_a_chart_is_taken_up_without_a_write_a_hook_or_a_new_key(w, old, private_home, cache):
    addon = rich_chart(w)
    with release(old):
        apply(w, addon)
    assert jobs_started(w.writes()) == ["pre-install", "post-install"]
    keys, server = generated(w), w.api.get(w.deployment())
    if cache == "lost":
        shutil.rmtree(private_home / "addonctl_cache_dir")

    assert w.cli("plan", "-f", w.save(addon), "--check").returncode == 0
    assert (w.attempt(addon).phase, w.status().phase, w.object_writes()) == ("ready", "ready", [])
    w.settles(addon)

    w.api.delete(w.config_map("found"))
    w.api.patch(w.secret("keys"), {"stringData": {"user": "edited"}})
    w.enable(addon)
    assert {name for _, _, name in w.object_writes()} == {"found", "keys"}
    assert (generated(w), w.data(w.secret("keys"))["user"]) == (keys, "admin")
    assert w.api.get(server)["spec"] == server["spec"]

    upgraded = rich_chart(w, values={"user": "other"})
    w.enable(upgraded)
    assert jobs_started(w.writes()) == ["pre-upgrade", "post-upgrade"]
    assert (generated(w), w.data(w.secret("keys"))["user"]) == (keys, "other")
    assert w.api.get(server)["spec"]["template"] != server["spec"]["template"]

    w.disable(upgraded)
    assert (w.api.get(server), w.api.list("batch/v1", "Job", w.name)) == (None, [])
    assert w.api.alive(w.crd()) and generated(w) == keys


def test_every_other_source_is_taken_up_without_a_write(w, old):
    addons = of_every_source(w, "1")
    names = [each["metadata"]["name"] for each in addons]
    with release(old):
        apply(w, *addons)
    w.writes()
    key, job = w.data(w.secret("packed")), w.api.get(w.job())

    def values():
        return [(w.api.get(w.config_map(name)) or {}).get("data", {}).get("key") for name in names]

    assert ([each.phase for each in w.reconcile(*addons)], w.object_writes()) == (["ready"] * 5, [])

    for name in names:
        w.api.patch(w.config_map(name), {"data": {"key": "edited"}})
    assert w.reconcile(*addons).ok
    assert (values(), sorted(name for _, _, name in w.object_writes())) == (["1"] * 5, sorted(names))

    assert w.reconcile(*(upgraded := of_every_source(w, "2"))).ok
    assert (values(), w.data(w.secret("packed"))) == (["2"] * 5, key)
    assert w.api.alive(job)

    assert [each.phase for each in w.reconcile(*upgraded, states=dict.fromkeys(names, False))] == ["removed"] * 5
    assert values() == [None] * 5


@pytest.mark.long
def test_what_an_earlier_release_kept_stays_kept_and_is_taken_back(w, old):
    def addon(state):
        return w.chart(SECRET, w.claim(), w.config_map(), crds=[w.crd()], state=state)

    with release(old):
        assert w.cli("apply", "-f", w.save(addon("enabled"))).returncode == 0
        apply(w, addon("disabled"))
    claim, keys = w.api.get(w.claim()), w.data(w.secret("keys"))
    w.writes()
    assert (w.disable(addon("disabled")).changed, w.object_writes()) == (False, [])
    w.settles(addon("disabled"), "disabled")
    w.enable(addon("enabled"))
    assert w.api.alive(claim) and w.api.alive(w.config_map())
    assert w.data(w.secret("keys")) == keys


@pytest.mark.long
def test_a_new_controller_takes_up_an_addon_without_a_write(home, old):
    w = home
    addon = put(w, rich_chart(w))
    with release(old), controller(w) as running:
        reaches(w, addon, "ready")
        time.sleep(1.5)
        running.stop()
    keys = generated(w)
    assert jobs_started(w.writes(USER)) == ["pre-install", "post-install"]

    with controller(w, "--resync=0.5") as running:
        eventually(lambda: running.metric("addonctl_reconcile_total", result="ready") >= 2)
        written = [name for _, what, name in w.writes(USER) if what not in ("addons/status", "events")]
        snapshot, inventory = written
        assert snapshot.startswith(f"addonctl.{w.name}.") and inventory == w.inventory()["metadata"]["name"]
        repairs(w, w.deployment())
        put(w, rich_chart(w, values={"user": "other"}))
        reaches(w, addon, "ready")
        assert jobs_started(w.writes(USER)) == ["pre-upgrade", "post-upgrade"]
        assert (generated(w), w.data(w.secret("keys"))["user"]) == (keys, "other")
        w.api.patch(addon, {"spec": {"state": "disabled"}})
        reaches(w, addon, "removed", 60)
    assert w.api.get(w.deployment()) is None


@pytest.mark.xdist_group("far")
@pytest.mark.parametrize("then", ["paused", *long("unmanaged")])
def test_a_rollout_that_halted_under_an_earlier_release_stays_halted(home, far, old, then):
    w = home
    failing, spared = (join(w, f"c{number}", each.kubeconfig, app="enabled") for number, each in enumerate(far))
    own = put(w, w.addon(w.config_map("own"), name="own", state="enabled"))
    put(w, w.addon(w.config_map(key="good")))
    document = over_secrets(w, rollout={"maxInProgress": 1, "maxFailures": 1})
    document["spec"]["clusters"]["paused"] = '"paused" in cluster.metadata.labels'
    put(w, document)
    with release(old), controller(w) as running:
        reaches(w, own, "ready")
        eventually(lambda: reaches(w, document, "ready")["ready"] == 2)
        put(w, w.addon(w.config_map(key="bad"), simulated(w.job(), "fail")))
        reaches(w, document, "halted")
        running.stop()
    for each in far:
        each.writes()
    w.writes()

    def stays_halted():
        time.sleep(1)
        assert reaches(w, document, "halted")["addons"][0]["failed"] == [f"{w.name}.c0"]
        assert [each.object_writes() for each in far] == [[], []]
        assert [each for each in w.writes(USER) if each[1:] == ("configmaps", "own")] == []

    with controller(w, "--resync=0.5") as running:
        eventually(lambda: running.metric("addonctl_addon_info", cluster=f"{w.name}.c0", phase="failed"))
        eventually(lambda: running.metric("addonctl_addon_info", phase="ready") == 2)
        stays_halted()
        w.api.label(failing, {"paused": ""}) if then == "paused" else toggle(w, failing, None)
        reported(w, failing, then)
        stays_halted()
        repairs(far[1], w.config_map())
        assert far[1].api.get(w.config_map())["data"] == {"key": "good"}
        put(w, w.addon(w.config_map(key="mended")))
        arrives(far[1], w.config_map(key="mended"))
        reported(w, spared, "ready")


@pytest.mark.long
@pytest.mark.xdist_group("far")
def test_a_fleets_revision_is_pinned_without_a_rollout_and_can_be_gone_back_to(home, far, old):
    w, (there, _) = home, far
    join(w, "c0", there.kubeconfig, app="enabled")
    put(w, w.chart(SETTINGS))
    document = put(w, over_secrets(w, {"name": "app", "valuesFromCluster": {"key": "cluster.metadata.name"}}))
    with release(old), controller(w) as running:
        revision = rollout_is(w, document, updated=1)["revision"]
        running.stop()
    there.writes()
    with controller(w):
        rollout_is(w, document, version="1.0.0", versions={"1.0.0": 1}, revision=revision, rollout="complete")
        assert there.object_writes() == []
        w.chart_folder(SETTINGS, folder="app", chart_version="2.0.0")
        reconcile_now(w, document)
        rollout_is(w, document, versions={"2.0.0": 1}, rollout="complete")
        assert w.cli("rollback", "app", "--fleet=fleet", "--yes").returncode == 0
        arrives(there, w.config_map(version="1.0.0", key="c0"))
