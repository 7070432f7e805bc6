"""`audit`: each tool's rules, what cannot be known, and what it prints."""

import base64
import json
import os
import pty
import subprocess
import time

import pytest

from tests.support import peers, planes
from tests.support.audits import assert_gone, audit, data_in, finding, foretold, row_of, verdicts
from tests.support.fleets import fleet, join
from tests.support.gitops import application, helm_release, kustomization
from tests.support.platforms import kkp_cluster
from tests.support.shapes import RBAC, owned_by, with_meta
from tests.support.world import World


@pytest.fixture(scope="module")
def clean_sandbox(programs):
    """An audit reads everything, so what other tests leave would be its load."""
    with planes.sandbox() as running:
        yield running


@pytest.fixture
def w(clean_sandbox, tmp_path, private_home):
    world = World(clean_sandbox, tmp_path)
    world.api.create(world.namespace())
    return world


pytestmark = pytest.mark.xdist_group("audit")


def findings_of(w, **options):
    return w.call(lambda cluster: cluster.audit(), **options).to_dict()["findings"]


def test_the_worst_comes_first_in_80_columns_and_it_only_reads_and_shows_no_secret(w):
    w.helm("install", "small", w.chart_folder(w.custom("Note"), crds=[w.crd("Note")], folder="small"))
    chart = w.chart_folder(w.crd(), w.secret(password="{{ .Values.password }}"))
    w.helm("install", "worst", chart, "--set=password=canary-value")
    w.api.create(*(w.custom("Backup", f"b{number}") for number in range(501)))
    w.requests()
    done = w.cli("audit", "--check", "--log-level=debug")
    requests, lines = w.requests(), done.stdout.splitlines()
    assert done.returncode == 4
    first = f"Helm release {w.name}/worst: uninstall destroys CRD/backups.{w.group}: 501 resources, all someone else's"
    assert " ".join(done.stdout.split()).startswith(first)
    assert "resource-policy: keep" in " ".join(done.stdout.split()) and max(map(len, lines)) <= 80
    assert "canary" not in done.stdout + done.stderr + json.dumps(audit(w))
    assert {each.verb for each in requests} == {"get", "list"}
    assert all("limit=" in each.uri for each in requests if each.verb == "list")
    assert sum(each.resource == "backups" and w.group in each.uri for each in requests) == 2
    assert all(
        each.name.startswith("sh.helm.") for each in requests if (each.verb, each.resource) == ("get", "secrets")
    )
    w.api.call("DELETE", w.api.path(w.custom(), named=False))


@pytest.mark.long
def test_an_empty_cluster_passes_the_check_and_a_terminal_gets_progress(alone):
    ours, theirs = pty.openpty()
    done = subprocess.run(
        alone.command("audit", "--check"), stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    )
    shown = os.read(ours, 65536)
    os.close(ours), os.close(theirs)
    assert (done.returncode, b"No Helm release" in done.stdout, b"objects and 0 Helm releases" in shown) == (
        0,
        True,
        True,
    )


def test_a_kustomization_deletes_what_its_inventory_lists_and_has_its_labels(w):
    spared = [
        with_meta(w.claim("pruneless"), annotations={"kustomize.toolkit.fluxcd.io/prune": "disabled"}),
        with_meta(w.claim("ignored"), labels={"kustomize.toolkit.fluxcd.io/ssa": "Ignore"}),
        w.claim("unlabelled"),
    ]
    helms = with_meta(w.claim("helms"), annotations={"helm.sh/resource-policy": "keep"})
    role = w.cluster_role("a:b")
    made = kustomization(w, "infra", w.crd(), helms, role, *spared)
    w.api.label(spared[2], {"kustomize.toolkit.fluxcd.io/name": None})
    w.api.create(w.custom(), owned_by(w.claim("owned"), w.api.get(role)))
    lost = dict.fromkeys(
        (f"CRD/backups.{w.group}", "PersistentVolumeClaim/helms", "PersistentVolumeClaim/owned"), "destroyed"
    )
    told = lost | {f"PersistentVolumeClaim/{each['metadata']['name']}": "kept" for each in spared}

    def now():
        return {each["trigger"]: verdicts(each) for each in findings_of(w) if each["name"] == f"{w.name}/infra"}

    assert now() == {"delete": told, "prune": told}
    for spec, losing in [
        ({"deletionPolicy": "Orphan"}, {"delete": False, "prune": True}),
        ({"deletionPolicy": "Delete", "prune": False}, {"delete": True}),
        ({"deletionPolicy": None}, {"delete": False}),
        ({"prune": True, "suspend": True}, {"delete": False, "prune": False}),
    ]:
        w.api.patch(made, {"spec": spec})
        assert {trigger: "destroyed" in each.values() for trigger, each in now().items()} == losing, spec


def test_a_deleted_helm_release_or_application_fires_its_own_rule(w):
    release = helm_release(w, "db", w.chart_folder(w.crd()), storage=f"{w.name}-flux")
    app = application(w, f"{w.name}-app", w.claim())
    w.api.create(w.custom())
    kustomization(w, "parent", release, app)
    findings = findings_of(w)
    parent, own = finding(findings, "flux", f"{w.name}/parent", "delete"), finding(findings, "flux", f"{w.name}/db")
    assert verdicts(own) == {f"CRD/backups.{w.group}": "destroyed"}
    assert [row_of(parent, each)["verdict"] for each in (w.crd(), w.claim(), release)] == ["destroyed"] * 3
    assert (row_of(parent, w.crd())["others"], "HelmRelease" in row_of(parent, w.crd())["why"]) == (1, True)
    assert "postRenderers" in finding(findings, "helm", f"{w.name}-flux/db")["fix"]
    w.api.patch(release, {"spec": {"suspend": True}})
    w.api.patch(app, {"metadata": {"finalizers": None}})
    parent = finding(findings_of(w), "flux", f"{w.name}/parent", "delete")
    assert verdicts(parent) == {
        "HelmRelease/db": "destroyed",
        f"Application/{w.name}-app": "destroyed",
        f"CRD/backups.{w.group}": "kept",
    }


@pytest.mark.long
def test_an_application_never_deletes_a_crd_but_can_prune_one(w):
    claims = [
        w.claim(),
        with_meta(w.claim("no-delete"), annotations={"argocd.argoproj.io/sync-options": "Replace=true, Delete=false"}),
        with_meta(w.claim("no-prune"), annotations={"argocd.argoproj.io/sync-options": "Prune=false"}),
        with_meta(w.claim("helms"), annotations={"helm.sh/resource-policy": "keep"}),
    ]
    app = application(w, w.name, w.crd(), w.crd("Labelled"), *claims)

    def lost(trigger, verdict="destroyed"):
        found = finding(findings_of(w), "argocd", f"{w.name}/{w.name}", trigger)
        return {each["name"].partition(".")[0] for each in found["objects"] if each["verdict"] == verdict}

    assert (lost("delete"), lost("prune")) == ({"data", "no-prune"}, {"data", "no-delete", "helms"})
    w.api.patch(app, {"metadata": {"finalizers": None}})
    assert (lost("delete"), lost("delete", "unknown")) == (set(), {"data", "no-prune"})
    w.api.patch(app, {"spec": {"syncPolicy": {"syncOptions": ["Delete=false"]}}})
    assert lost("delete", "unknown") == set()

    w.api.label(w.crd("Labelled"), {"app.kubernetes.io/instance": w.name})
    assert "labelleds" not in lost("prune")
    w.api.create(w.config_map("argocd-cm", **{"application.resourceTrackingMethod": "label"}))
    assert lost("prune") == {"labelleds"}


def test_marks_and_destinations_of_another_cluster_are_unknown(w):
    flux = {"kustomize.toolkit.fluxcd.io/name": "hub", "kustomize.toolkit.fluxcd.io/namespace": w.name}
    helm = {"meta.helm.sh/release-name": "in-sql", "meta.helm.sh/release-namespace": w.name}
    w.api.create(
        with_meta(w.crd(), labels=flux),
        w.custom(),
        with_meta(w.claim("argos"), annotations={"argocd.argoproj.io/tracking-id": f"{w.name}-hub:/x:y/argos"}),
        with_meta(w.claim("helms"), annotations=helm),
        with_meta(w.claim("kkps"), labels={"kubermatic-addon": w.name}),
    )
    application(w, "far", destination={"server": "https://127.0.0.2"})
    findings = findings_of(w)
    names = [("flux", f"{w.name}/hub"), ("argocd", f"{w.name}-hub"), ("helm", f"{w.name}/in-sql"), ("kkp", w.name)]
    for tool, name in (*names, ("argocd", f"{w.name}/far")):
        assert list(verdicts(finding(findings, tool, name)).values()) == ["unknown"], name
    assert row_of(finding(findings, *names[0]), w.crd())["resources"] == 1


@pytest.mark.long
def test_what_a_role_may_not_read_is_unknown_and_never_zero(w):
    w.helm("install", "app", w.chart_folder(w.crd(), w.namespace(f"{w.name}-data")))
    w.api.create(w.custom())
    readable = ["", "apps", "apiextensions.k8s.io"]
    role = w.api.create(w.cluster_role(rules=[{"apiGroups": readable, "resources": ["*"], "verbs": ["get", "list"]}]))
    reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role["metadata"]["name"]}
    subjects = [{"kind": "User", "name": w.name}]
    w.api.create(w.make(RBAC, "ClusterRoleBinding", w.name, "", roleRef=reference, subjects=subjects))
    narrow = w.impersonating(w.name)
    findings = findings_of(w, kubeconfig=narrow)
    found = finding(findings, "helm", f"{w.name}/app")
    assert [(each["verdict"], each["resources"]) for each in found["objects"]] == [
        ("destroyed", None),
        ("destroyed", None),
        ("unknown", None),
    ]
    assert f"backups.{w.group} (403)" in json.dumps(finding(findings, "", ""))

    rules = [{"apiGroups": readable, "resources": ["namespaces", "customresourcedefinitions"], "verbs": ["list"]}]
    w.api.patch(role, {"rules": rules})
    time.sleep(0.3)
    found = finding(findings_of(w, kubeconfig=narrow), "helm", f"{w.name}/app")
    assert {(each["verdict"], each["resources"]) for each in found["objects"]} == {("unknown", None)}


@pytest.mark.parametrize("text", [b"canary", b'{"namespace": "x", "manifest": "a: [canary"}', b'{"namespace": []}'])
def test_a_damaged_record_is_unknown_and_is_not_quoted(w, text):
    labels = {"owner": "helm", "name": "app", "version": "1"}
    w.api.create(
        with_meta(w.secret("sh.helm.release.v1.app.v1", release=base64.b64encode(text).decode()), labels=labels)
    )
    found = finding(findings_of(w), "helm", f"{w.name}/app")
    assert found["verdict"] == "unknown" and "canary" not in json.dumps(found)


def test_records_in_config_maps_and_a_stateful_sets_claims(w, monkeypatch):
    monkeypatch.setenv("HELM_DRIVER", "configmap")

    def stateful_set(name, policy):
        template = {"metadata": {"name": "data"}, "spec": w.claim_spec()}
        retention = {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": policy}}
        return w.deployment(name, kind="StatefulSet", volumeClaimTemplates=[template], **retention)

    w.helm("install", "app", w.chart_folder(stateful_set("a", "Delete"), stateful_set("b", "Retain")))
    w.api.create(w.claim("data-a-0"), w.claim("data-b-0"))
    assert verdicts(finding(findings_of(w), "helm", f"{w.name}/app")) == {"PersistentVolumeClaim/data-a-0": "destroyed"}


def test_it_shows_what_of_addonctls_own_another_tool_could_delete(w):
    kustomization(w, "namespaces", w.namespace())
    w.enable(w.addon(w.config_map(), w.service()))
    found = finding(findings_of(w), "flux", f"{w.name}/namespaces", "delete")
    assert {each["kind"]: each["addon"] for each in found["objects"]} == {
        "Namespace": "",
        "ConfigMap": "app",
        "Service": "app",
    }
    assert "could delete objects of addonctl's app" in w.cli("audit").stdout


@pytest.mark.long
def test_an_olm_extension_takes_its_crds_as_the_garbage_collector_shows(alone):
    w = alone
    source = {"sourceType": "Catalog", "catalog": {"packageName": "db"}}
    extension = peers.create(
        w, "ClusterExtension", "db", {"namespace": "db", "serviceAccount": {"name": "db"}, "source": source}
    )
    w.api.create(w.namespace(), owned_by(w.crd(), extension), w.custom(), w.crd("Other"))
    found, before = finding(audit(w), "olm", "db"), data_in(w.api)
    assert verdicts(found) == {f"CRD/backups.{w.group}": "destroyed"} and "--cascade=orphan" in found["fix"]
    itself = {each for each in before if each[1] == "ClusterExtension"}
    w.api.delete(extension)
    assert_gone(w.api, before, foretold(before, [found]) | itself)


@pytest.mark.long
def test_kkps_toggles_with_no_fleet_document(w, alone, corpus):
    w = World(w.sandbox, w.folder)
    cluster, status, pause = kkp_cluster(w, corpus, alone)
    w.api.patch(cluster, {"status": status}, "status")
    w.api.patch(cluster, pause)
    for plural, group in (
        ("Config", "config.gatekeeper.sh"),
        ("Backup", "velero.io"),
        ("PolicyReport", "wgpolicyk8s.io"),
    ):
        alone.group = group
        alone.api.create(alone.crd(plural), with_meta(alone.custom(plural), namespace="default"))

    def toggles():
        return {e["name"]: (e["cluster"], e["trigger"], e["objects"][0]["others"]) for e in audit(w, "--fleet=kkp")}

    twice = (w.name, "on, then off", 1)
    assert toggles() == {"opaIntegration": (w.name, "off", 1), "backupConfig": twice, "kyverno": twice}
    w.api.patch(cluster, {"spec": {"backupConfig": {"backupStorageLocation": {"name": "s3"}}}})
    alone.group = "velero.io"
    alone.api.label(alone.crd(), {"apps.kubermatic.k8c.io/managed-by": "cluster-backup-velero-controller"})
    assert toggles()["backupConfig"] == (w.name, "off", 1)

    w.api.patch(cluster, {"spec": {"pause": False}})
    entry = {"name": "app", "default": "enabled"}
    file = w.save(w.addon(alone.crd()), fleet(entry, clusters={"provider": "kkp"}))
    assert "KKP toggle backupConfig could still delete" in w.cli("adopt", "-f", file, "--fleet=fleet", "--yes").stdout


@pytest.mark.long
def test_a_cluster_of_a_fleet_that_cannot_be_read_is_unknown_and_stops_no_other(w):
    w.helm("install", "app", w.chart_folder(w.claim()))
    join(w, "good", w.kubeconfig)
    join(w, "broken", {"not": "a kubeconfig"})
    findings = audit(w, "--fleet=secrets")
    assert finding(findings, "helm", f"{w.name}/app")["cluster"] == f"{w.name}.good"
    assert [each["verdict"] for each in findings if each["cluster"] == f"{w.name}.broken"] == ["unknown"]
    assert {each["cluster"] for each in audit(w, "--fleet=secrets", "--cluster=broken")} == {f"{w.name}.broken"}
    refused = w.cli("audit", "--fleet=typo")
    assert refused.returncode == 2 and "kkp, cluster-api, secrets" in refused.stderr
