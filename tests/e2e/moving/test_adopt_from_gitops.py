"""`adopt` from Flux and Argo CD, and from a Helm release whose records lie elsewhere."""

import json
import os
import subprocess

import pytest

from tests.support import peers
from tests.support.gitops import application, helm_release, kustomization
from tests.support.shapes import owned_by, with_meta

SAFE = "no other tool would now delete any of its objects"
THEIRS = {"kustomizations", "helmreleases", "applications", "applicationsets"}


@pytest.fixture
def w(w):
    w.api.create(w.namespace())
    return w


def adopt(w, addon, **options):
    result = w.call(lambda cluster: cluster.adopt(addon, **options))["app"]
    writes = w.writes()
    assert not THEIRS & {resource for _, resource, _ in writes}
    assert result.phase != "blocked" or not writes
    return result


def stop_as_told(w, result):
    """Runs the message's commands as they are printed, and gives what they name, in order."""
    assert result.phase == "blocked"
    commands = result.message.partition("Stop it with: ")[2]
    environment = os.environ | {"KUBECONFIG": str(w.sandbox.kubeconfig()), "KUBECACHEDIR": str(w.folder / "kubectl")}
    subprocess.run(["sh", "-ec", commands], env=environment, check=True)
    return [f"{each.split()[3]} {each.split()[4].partition('/')[2]}" for each in commands.split(" && ")]


def marks(w, obj):
    meta = w.api.get(obj)["metadata"]
    return [key for key in (*meta["labels"], *meta.get("annotations", ())) if "flux" in key or "argo" in key]


def test_a_kustomization_and_its_parents_must_be_suspended_first(w):
    objects = [w.config_map(), w.deployment()]
    child = kustomization(w, "child", *objects)
    kustomization(w, "root", kustomization(w, "parent", child))
    w.api.label(
        child | {"metadata": {"name": "root", "namespace": w.name}},
        {"kustomize.toolkit.fluxcd.io/name": "root", "kustomize.toolkit.fluxcd.io/namespace": w.name},
    )
    addon, before = w.addon(*objects), [w.api.get(each) for each in objects]
    assert "--from-flux" in w.attempt(addon).message
    w.api.patch(child, {"spec": {"suspend": True}})
    assert stop_as_told(w, adopt(w, addon, from_flux=True)) == ["patch root", "patch parent"]
    w.api.patch(child, {"spec": {"suspend": False}})
    assert stop_as_told(w, adopt(w, addon, from_flux=True)) == ["patch child"]

    done = w.cli("adopt", "-f", w.save(addon), "app", "--from-flux", "--yes")
    assert done.returncode == 0 and SAFE in done.stdout and "if it were resumed" in done.stdout
    assert all(w.api.alive(each) and not marks(w, each) for each in before)
    assert not w.plan(addon).changed
    assert not adopt(w, addon, from_flux=True).changed


def test_a_parent_that_leaves_its_child_alone_is_no_obstacle(w):
    child = kustomization(w, "child", w.config_map(), suspend=True)
    kustomization(w, "parent", child)
    w.api.patch(child, {"metadata": {"annotations": {"kustomize.toolkit.fluxcd.io/reconcile": "disabled"}}})
    assert SAFE in adopt(w, w.addon(w.config_map()), from_flux=True).message


def test_a_helm_release_of_flux_is_retired_where_its_records_are_and_comes_back(w):
    addon, storage = w.chart(w.config_map(), w.crd()), f"{w.name}-flux"
    helm_release(w, "app", w.folder / "app", storage)
    for options in ({"from_helm": f"{storage}/app"}, {"from_argocd": True}):
        assert "HelmRelease" in adopt(w, addon, **options).message
    assert stop_as_told(w, adopt(w, addon, from_flux=True)) == ["patch app"]
    assert f"{storage}/app" in adopt(w, addon, from_helm="app").message
    other = addon | {
        "spec": addon["spec"] | {"source": {"helm": addon["spec"]["source"]["helm"] | {"releaseName": "b"}}}
    }
    assert "releaseName" in adopt(w, other, from_flux=True).message

    result = adopt(w, addon, from_flux=True)
    assert SAFE in result.message and "delete it while it is suspended" in result.warnings[0]
    assert not marks(w, w.config_map()) and not w.api.list("v1", "Secret", storage, "owner=helm")
    assert [each for each in w.plan(addon).resources if each.action == "update"] == []
    w.enable(addon)
    assert w.cli("release", "app", "--to-helm").returncode == 0
    (record,) = w.api.list("v1", "Secret", storage, "owner=helm")
    assert "addonctl" not in json.dumps(record["metadata"]["labels"])


def test_a_release_of_the_same_name_in_another_namespace_is_not_retired(w):
    addon = w.chart(w.config_map() | {"metadata": {"name": "settings"}})
    w.helm("install", "app", w.folder / "app")
    flags = [f"--kubeconfig={w.sandbox.kubeconfig()}", f"--namespace={w.name}-b", "--create-namespace"]
    subprocess.run(["helm", "install", "app", w.folder / "app", *flags], check=True)
    assert adopt(w, addon, from_helm=f"{w.name}-b/app").phase == "blocked"
    assert SAFE in adopt(w, addon, from_helm=f"{w.name}/app").message


def test_an_application_and_its_application_set_must_be_stopped_first(w):
    app = application(w, w.name, w.config_map(), w.crd())
    template = {"metadata": {}, "spec": {"project": "default", "destination": {}}}
    parent = peers.create(w, "ApplicationSet", "all", {"generators": [], "template": template})
    w.api.patch(app, {"metadata": {"ownerReferences": owned_by(app, parent)["metadata"]["ownerReferences"]}})
    addon = w.addon(w.config_map(), w.crd())
    assert "--from-argocd" in w.attempt(addon).message
    assert stop_as_told(w, adopt(w, addon, from_argocd=True)) == ["patch all", *[f"patch {w.name}"] * 2]
    w.api.patch(app, {"operation": {"sync": {}}})
    assert "terminate-op" in adopt(w, addon, from_argocd=True).message
    w.api.patch(app, {"operation": None})
    result = adopt(w, addon, from_argocd=True)
    assert SAFE in result.message and "delete it while it has no finalizer" in result.warnings[0]
    assert not marks(w, w.config_map()) and not w.plan(addon).changed


@pytest.mark.parametrize("rendered", [True, False])
def test_a_tracking_label_goes_unless_the_source_sets_it_and_then_the_application_must(w, rendered):
    label = {"app.kubernetes.io/instance": w.name}
    app = application(w, w.name, w.config_map(), by_label=True)
    addon = w.addon(with_meta(w.config_map(), labels=label if rendered else {}))
    stop_as_told(w, adopt(w, addon, from_argocd=True))
    assert not rendered or "plain adopt" in adopt(w, addon, from_argocd=True).message
    assert SAFE in adopt(w, addon, from_argocd=not rendered).message
    assert (label.items() <= w.api.get(w.config_map())["metadata"]["labels"].items(), not w.api.get(app)) == (
        rendered,
    ) * 2


def test_plain_adopt_removes_the_marks_and_warns_also_when_they_have_come_back(w):
    made, addon = kustomization(w, "infra", w.config_map(), w.namespace()), w.addon(w.config_map())
    labels = w.api.get(w.config_map())["metadata"]["labels"]
    for _ in range(2):
        result = adopt(w, addon)
        assert result.changed and not marks(w, w.config_map()) and SAFE not in result.message
        assert "is not suspended" in result.warnings[0]
        assert f"Kustomization {w.name}/infra could still delete ConfigMap" in result.warnings[1]
        w.api.label(w.config_map(), labels)
    w.api.patch(made, {"spec": {"suspend": True}})
    assert SAFE in adopt(w, addon).message


def test_a_plain_adoption_does_not_hide_flux_from_the_next_one(w):
    addon = w.chart(w.config_map(), w.account())
    helm_release(w, "app", w.folder / "app", f"{w.name}-flux")
    kustomization(w, "infra", w.account())
    assert adopt(w, addon).changed
    assert stop_as_told(w, adopt(w, addon, from_helm=f"{w.name}-flux/app")) == ["patch app", "patch infra"]


def test_there_is_no_all_clear_for_an_owned_object_or_beside_a_record_that_cannot_be_read(w):
    w.helm("install", "other", w.chart_folder(w.account()))
    w.api.create(owned_by(w.config_map(), w.api.get(w.account())))
    assert "other could still delete ConfigMap" in adopt(w, w.addon(w.config_map())).warnings[0]
    w.api.patch(record := w.secret("sh.helm.release.v1.other.v1"), {"stringData": {"release": "damaged"}})
    try:
        assert "could not read the Helm release" in adopt(w, w.addon(w.config_map())).warnings[0]
    finally:
        w.api.delete(record)


def test_a_tool_that_cannot_be_seen_is_not_taken_for_stopped(w):
    addon = w.addon(w.config_map())
    w.api.create(w.config_map())
    assert "has Flux's labels" in adopt(w, addon, from_flux=True).message
    w.api.patch(w.config_map(), {"metadata": {"annotations": {"argocd.argoproj.io/tracking-id": f"{w.name}:/a:b/c"}}})
    assert "in another cluster" in adopt(w, addon, from_argocd=True).message
    assert "stop it there" in adopt(w, addon).warnings[0] and not marks(w, w.config_map())
