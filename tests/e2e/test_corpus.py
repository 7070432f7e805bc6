"""Upstream projects' real manifests. Their names are fixed, so these tests have a sandbox of their own."""

import pytest
import yaml

from tests.support import planes
from tests.support.corpus import TOO_NEW, corpus_addons
from tests.support.stories import crd_stories, velero_story
from tests.support.world import World

pytestmark = pytest.mark.xdist_group("corpus")


@pytest.fixture(scope="module")
def sandbox(programs, corpus):
    with planes.sandbox() as running:
        yield running


def objects(file):
    return [each for each in yaml.load_all(file.read_text(), yaml.CSafeLoader) if each]


def velero_crd(corpus, name):
    return objects(corpus / "velero" / "crds" / f"{name}.yaml")[0]


@pytest.fixture
def no_crds_left(w):
    yield
    for crd in w.api.list("apiextensions.k8s.io/v1", "CustomResourceDefinition"):
        w.api.delete(crd)


def test_a_users_velero_crd_and_backup_outlive_every_toggle(w, corpus, no_crds_left):
    addon = w.document({"manifests": {"path": str(corpus / "velero")}}, "velero", namespace="velero")
    theirs = [
        w.namespace("velero"),
        velero_crd(corpus, "backups"),
        w.make("velero.io/v1", "Backup", "nightly", "velero", spec={}),
    ]
    server = w.make("apps/v1", "Deployment", "velero", "velero")
    velero_story(w, lambda toggle: w.attempt(addon, toggle).phase, theirs, server)


@pytest.mark.long
@pytest.mark.parametrize("story", crd_stories)
@pytest.mark.parametrize("project", ["psmdb", "moco", "cert-manager"])
def test_crd_incident(w, corpus, no_crds_left, story, project):
    if project == "cert-manager" and project in TOO_NEW:
        pytest.skip("its CRDs need a newer Kubernetes")
    kind, spec = {
        "psmdb": ("PerconaServerMongoDBBackup", {}),
        "moco": (
            "MySQLCluster",
            {
                "podTemplate": {"spec": {"containers": []}},
                "volumeClaimTemplates": [{"metadata": {}, "spec": {}}],
            },
        ),
        "cert-manager": ("Certificate", {"secretName": "tls", "issuerRef": {"name": "ca"}}),
    }[project]
    crds = [each for each in objects(corpus / project / "all.yaml") if each["kind"] == "CustomResourceDefinition"]
    for crd in crds:
        # As before these projects put it into their charts.
        crd["metadata"].get("annotations", {}).pop("helm.sh/resource-policy", None)
    used = next(crd for crd in crds if crd["spec"]["names"]["kind"] == kind)
    stored = next(each["name"] for each in used["spec"]["versions"] if each["storage"])
    resource = w.make(f"{used['spec']['group']}/{stored}", kind, "data", spec=spec)
    story(w, used, next(crd for crd in crds if crd is not used), resource)


def test_a_downgrade_that_would_erase_a_field_in_use_blocks(w, corpus, no_crds_left):
    def addon(folder):
        return w.document({"manifests": {"path": str(corpus / folder / "crds")}})

    w.enable(addon("velero-1.11"))
    w.enable(addon("velero"))
    w.api.create(
        w.make(
            "velero.io/v1",
            "Schedule",
            "daily",
            spec={"schedule": "@daily", "template": {"snapshotMoveData": True}},
        )
    )
    w.writes()
    result = w.attempt(addon("velero-1.11"))
    assert result.phase == "blocked"
    assert f"spec.template.snapshotMoveData of Schedule/{w.name}/daily" in result.message
    assert w.writes() == []


@pytest.mark.long
def test_every_addon_installs_settles_is_disabled_and_is_enabled_again(own_sandbox, corpus, tmp_path):
    w = World(own_sandbox, tmp_path)
    addons = corpus_addons(w, corpus)
    names = [each["metadata"]["name"] for each in addons]
    for state, phase in (("enabled", "ready"), ("disabled", "removed"), ("enabled", "ready")):
        states = dict.fromkeys(names, state)
        result = w.reconcile(*addons, states=states, wait=True, timeout=120)
        assert {each.name: (each.phase, each.message) for each in result} == dict.fromkeys(names, (phase, ""))
        assert not any(
            verb == "delete" and what in ("customresourcedefinitions", "namespaces") for verb, what, _ in w.writes()
        )
        assert not w.reconcile(*addons, states=states).changed
        assert w.writes() == []
