"""`adopt` and `release`."""

import json
import os
import pty
import subprocess

import pytest

from tests.support.shapes import hook
from tests.support.templates import REMEMBERING, SECRET, SERVER
from tests.support.world import World, row


@pytest.mark.parametrize("secret", [SECRET, REMEMBERING], ids=["random", "lookup"])
def test_taking_over_from_helm_changes_no_uid_no_pod_template_and_no_secret(w, secret):
    objects = [w.service(), w.deployment("plain", replicas=2), w.config_map(a="1", b="2")]
    job = hook(w.job(), "pre-install", delete_policy="hook-succeeded")
    chart = w.chart_folder(secret, SERVER, *objects, job, crds=[w.crd()], folder="app")
    w.helm("install", "app", chart, "--create-namespace", "--no-hooks")
    before = [w.api.get(each) for each in (*objects, w.deployment(), w.secret("keys"), w.crd())]
    addon = w.document({"helm": {"chart": str(chart)}}, hooks=["pre-install"], state="enabled")
    assert "--from-helm app" in w.attempt(addon).message

    done = w.cli("adopt", "-f", w.save(addon), "app", "--from-helm", "app", "--yes", "-o", "json")
    assert done.returncode == 0, done.stderr
    assert json.loads(w.helm("list", "-o", "json").stdout) == []
    w.helm("uninstall", "app", check=False)
    w.enable(addon)
    w.settles(addon)
    for old in before:
        live = w.api.get(old)
        assert live["metadata"]["uid"] == old["metadata"]["uid"]
        assert (live.get("spec"), live.get("data")) == (old.get("spec"), old.get("data"))
    assert not any(name == "task" for _, _, name in w.writes())

    w.chart_folder(secret, SERVER, *objects[:2], w.config_map(a="1"), crds=[w.crd()], folder="app")
    w.enable(addon)
    assert w.api.get(w.config_map())["data"] == {"a": "1"}
    result = w.disable(addon | {"spec": addon["spec"] | {"cleanup": "deleteUnused"}})
    assert [row(result, each) for each in (w.crd(), w.secret("keys"), w.service())] == [
        "keep adopted",
        "keep generated",
        "delete",
    ]


@pytest.mark.parametrize("secret", [SECRET, REMEMBERING], ids=["random", "lookup"])
def test_taking_over_with_other_values_does_restart_the_pods(w, secret):
    addon = w.chart(secret, SERVER, values={"user": "another"})
    w.helm("install", "app", w.folder / "app", "--create-namespace")
    before = w.api.get(w.deployment())["spec"]["template"]
    assert w.call(lambda cluster: cluster.adopt(addon, from_helm="app")).ok
    w.enable(addon)
    assert w.api.get(w.deployment())["spec"]["template"] != before
    w.settles(addon)


def test_adopt_without_from_helm_warns_and_an_unknown_release_changes_nothing(w):
    addon = w.chart(w.config_map())
    w.helm("install", "app", w.folder / "app", "--create-namespace")
    assert w.call(lambda cluster: cluster.adopt(addon, from_helm="typo"))["app"].phase == "blocked"
    assert w.writes() == []
    assert "helm uninstall app" in w.call(lambda cluster: cluster.adopt(addon))["app"].warnings[0]


def test_adopt_does_not_take_from_another_addon(w):
    w.enable(w.addon(w.config_map(), name="other"))
    w.api.create(w.account())
    w.writes()
    assert w.call(lambda cluster: cluster.adopt(w.addon(w.config_map(), w.account())))["app"].phase == "blocked"
    assert w.writes() == []


@pytest.mark.parametrize(("answer", "code"), [("y", 0), ("n", 1), (None, 2)])
def test_adopt_shows_and_asks(w, answer, code):
    w.api.create(w.namespace(), w.config_map())
    command = w.command("adopt", "-f", w.save(w.addon(w.config_map(), w.account())), "app")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    done = subprocess.run(command, stdin=terminal if answer else subprocess.DEVNULL, capture_output=True, text=True)
    os.close(keyboard), os.close(terminal)
    assert done.returncode == code
    assert f"ConfigMap/{w.name}/settings" in done.stderr
    assert w.object_writes() == ([("patch", "configmaps", "settings")] if answer == "y" else [])


def test_release_hands_everything_back_and_deletes_nothing_else(w):
    objects = [w.config_map(), w.deployment(replicas=3), w.crd()]
    addon = w.addon(*objects)
    w.enable(addon)
    before = [w.api.get(each) for each in objects]
    assert w.cli("release", "app").returncode == 0
    for old in before:
        live = w.api.get(old)
        assert "addonctl" not in json.dumps(live["metadata"])
        assert (live.get("spec"), live.get("data")) == (old.get("spec"), old.get("data"))
    snapshot, inventory = (name for verb, _, name in w.writes() if verb == "delete")
    assert snapshot.startswith(f"addonctl.{w.name}.") and inventory == w.inventory()["metadata"]["name"]
    w.settles(addon, "disabled")
    assert w.attempt(addon).phase == "blocked"


@pytest.mark.long
def test_a_release_of_that_name_in_another_namespace_keeps_its_objects(w):
    other = World(w.sandbox, w.folder)
    other.helm("install", "app", w.chart_folder(w.cluster_role()), "--create-namespace")
    w.helm("install", "app", w.chart_folder(w.config_map()), "--create-namespace")
    addon = w.chart(w.config_map(), w.cluster_role())
    w.writes()
    done = w.cli("adopt", "-f", w.save(addon), "app", "--from-helm", "app", "--yes")
    assert (done.returncode, w.writes()) == (3, [])
