"""Taking a release over changes nothing, and Helm can have it back."""

import json

import pytest

from tests.support.shapes import with_meta
from tests.support.templates import REMEMBERING, SERVER

VALUED = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {key: {{ .Values.key | quote }}}\n"


def chart(w, key):
    templates = (REMEMBERING, SERVER, VALUED, w.service(), w.deployment("plain", replicas=2), w.cluster_role(rules=[]))
    # So many of one kind are read as a list.
    templates += (*(w.config_map(f"many-{n}") for n in range(8)), w.custom())
    crd = with_meta(w.crd(), annotations={"argocd.argoproj.io/sync-options": "ServerSideApply=true"})
    return w.save(w.chart(*templates, crds=[crd], values={"key": key}, state="enabled"))


def take_over(w, file):
    w.helm("install", "app", w.folder / "app", "--create-namespace", "--set=key=a")
    assert w.cli("adopt", "-f", file, "app", "--from-helm", "app", "--yes").returncode == 0


def test_after_a_take_over_plan_finds_nothing_but_a_value_that_differs(w):
    take_over(w, file := chart(w, "a"))
    done = w.cli("plan", "-f", file, "--check")
    assert done.returncode == 0, done.stdout
    assert w.cli("plan", "-f", chart(w, "b"), "--check").returncode == 4


@pytest.mark.parametrize("origin", ["helm", "addonctl"])
def test_the_next_plain_helm_upgrades_work_after_a_release_to_helm(w, origin):
    if origin == "helm":
        take_over(w, chart(w, "a"))
    assert w.cli("apply", "-f", chart(w, "b")).returncode == 0
    before = [w.api.get(each) for each in (w.config_map(), w.deployment(), w.secret("keys"))]
    done = w.cli("release", "app", "--to-helm")
    assert done.returncode == 0 and ("--install" in done.stdout) == (origin == "addonctl")
    for key in "cd":
        flags = ["--install"] * (origin == "addonctl")
        w.helm("upgrade", *flags, "app", w.folder / "app", f"--set=key={key},user={key}")
        assert w.api.get(w.config_map())["data"] == {"key": key}
    assert all(map(w.api.alive, before))
    assert w.api.get(w.secret("keys"))["data"]["key"] == before[2]["data"]["key"]
    assert "addonctl.dev" not in json.dumps(w.api.get(w.config_map())["metadata"])
