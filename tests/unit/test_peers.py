"""peers/: records that the tools' own tests against an API server do not produce."""

import hashlib

import pytest

from addonctl.audit.findings import audit_of
from addonctl.audit.read import Reading
from addonctl.importing import flux as importer
from addonctl.model.apis import Apis, Resource
from addonctl.model.objects import CLAIM, CONFIG_MAP, SECRET, Ref
from addonctl.peers import argocd, flux, helm
from addonctl.peers.objects import ClusterObjects, Live

KINDS = (CLAIM, CONFIG_MAP, SECRET, flux.KUSTOMIZATION, argocd.APPLICATION)
APIS = Apis("v1", {kind: Resource(*kind, "", True, ("v1",)) for kind in KINDS})


def findings(*objects, unread=()):
    """Each object is its kind, its name, its metadata and, for a tool's own, its body."""
    cluster = ClusterObjects(APIS, unread=dict.fromkeys(unread, "you may not"))
    for kind, name, meta, body in objects:
        cluster.add(Live.of(ref := Ref(*kind, "ns", name), {"metadata": meta}, APIS))
        cluster.bodies |= {ref: body} if body else {}
    return {each.tool: each for each in audit_of(Reading(cluster))}


def test_the_last_line_of_a_hook_does_not_become_part_of_its_name():
    manifest = "apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: clean\nspec:\n  args:\n    - --password=canary"
    release = helm.release_of({"namespace": "ns", "hooks": [{"events": ["pre-delete"], "manifest": manifest}]}, APIS)
    assert [each.name for each in release.delete_hooks] == ["clean"]


def test_an_inventory_entry_that_cannot_be_read_is_unknown():
    body = {"spec": {"prune": True}, "status": {"inventory": {"entries": [{"id": "oops"}]}}}
    assert findings((flux.KUSTOMIZATION, "infra", {}, body))["flux"].verdict == "unknown"


@pytest.mark.parametrize(
    ("target", "history", "name", "namespace"),
    [
        ("n" * 48, [], f"{'n' * 48}-shop", "n" * 48),
        ("n" * 49, [], f"{'n' * 40}-{hashlib.sha256(b'n' * 49 + b'-shop').hexdigest()[:12]}", "n" * 49),
        ("new", [{"name": "old-shop", "namespace": "old"}], "old-shop", "old"),
    ],
    ids=["longest", "shortened", "installed"],
)
def test_an_import_and_an_adoption_find_the_same_release_of_flux(target, history, name, namespace):
    ref, chart = Ref(*flux.HELM_RELEASE, "ns", "shop"), {"kind": "OCIRepository", "name": "shop"}
    body = {"spec": {"targetNamespace": target, "chartRef": chart}, "status": {"history": history}}
    assert flux.release_of(ref, body) == (("ns", name), namespace)
    assert importer.release_of(ref, body) == Ref("", "release", "ns", name)
    source = {"metadata": {"namespace": "ns"}, "spec": {"url": "oci://example.com/shop"}}
    related = dict.fromkeys(importer.references(ref, body), source)
    (draft,) = importer.convert(ref, body, related, None)
    assert (draft.sources[0]["helm"]["releaseName"], draft.spec["namespace"]) == (name, namespace)


@pytest.mark.parametrize(
    ("server", "remote"),
    [
        ("https://kubernetes.default.svc/", False),
        ("https://kubernetes.default.svc:443", False),
        ("https://kubernetes.default.svc.cluster.local:443/", False),
        ("https://kubernetes.default.svc.example.com", True),
    ],
)
def test_argo_cds_own_cluster_is_known_however_its_address_is_spelt(server, remote):
    assert argocd.is_remote({"spec": {"destination": {"server": server}}}) is remote


def test_without_argo_cds_settings_nothing_counts_as_untracked():
    listed = [{"kind": CLAIM[1], "namespace": "ns", "name": "data"}]
    body = {"spec": {"destination": {"name": "in-cluster"}}, "status": {"resources": listed}}
    objects = [(argocd.APPLICATION, "app", {}, body), (CLAIM, "data", {"labels": {"custom": "app"}}, None)]
    assert findings(*objects)["argocd"].verdict == "kept"
    unread = findings(*objects, (CONFIG_MAP, "argocd-cm", {}, None))["argocd"]
    assert {each.verdict for each in unread.objects} == {"unknown"}


def test_a_live_keep_annotation_excuses_helms_marks_only_if_the_records_can_be_read():
    claim = CLAIM, "data", {"annotations": {"meta.helm.sh/release-name": "a", "helm.sh/resource-policy": "keep"}}, None
    assert "helm" not in findings(claim)
    assert findings(claim, unread=[SECRET])["helm"].verdict == "unknown"
