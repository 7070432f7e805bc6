"""Each verdict on a Helm release is compared with what the real `helm uninstall` then does."""

import json
import shutil
import subprocess

import pytest

from addonctl.sandbox import tools
from tests.support import planes
from tests.support.api import eventually
from tests.support.audits import assert_gone, audit, data_in, finding, foretold, row_of, verdicts
from tests.support.corpus import TOO_NEW
from tests.support.shapes import hook, owned_by, with_meta
from tests.support.world import World

KEEP = {"helm.sh/resource-policy": "keep"}


class Release(World):
    """A namespace with one release, "app"."""

    def __init__(self, w, program):
        super().__init__(w.sandbox, w.folder)
        self.program, self.key = program, f"{self.name}/app"

    def helm(self, *arguments):
        flags = [f"--kubeconfig={self.sandbox.kubeconfig()}", f"--namespace={self.name}"]
        return subprocess.run([self.program, *map(str, arguments), *flags], capture_output=True, text=True)

    def install(self, *templates, crds=(), succeeds=True):
        chart = self.chart_folder(*templates, crds=crds, folder=self.name)
        done = self.helm("upgrade", "--install", "app", chart, "--create-namespace")
        assert (done.returncode == 0) == succeeds, done.stderr

    def elsewhere(self, obj):
        return with_meta(obj, namespace=f"{self.name}-data")


def templated_crd(r):
    r.install(r.crd(), r.claim())
    r.api.create(r.custom(), r.custom("Backup", "weekly"))
    return {f"CRD/backups.{r.group}": "destroyed", "PersistentVolumeClaim/data": "destroyed"}


def crds_folder(r):
    r.install(r.custom("Backup", "own"), crds=[r.crd()])
    r.api.create(r.custom())
    return {f"CRD/backups.{r.group}": "kept", "Backup/own": "destroyed"}


def any_stored_policy(r):
    r.install(with_meta(r.crd(), annotations=KEEP), with_meta(r.claim(), annotations={"helm.sh/resource-policy": "no"}))
    return {f"CRD/backups.{r.group}": "kept", "PersistentVolumeClaim/data": "kept"}


def annotated_afterwards(r):
    r.install(r.crd())
    r.api.patch(r.crd(), {"metadata": {"annotations": KEEP}})
    return {f"CRD/backups.{r.group}": "destroyed"}


def policy_inside_a_list(r):
    r.install({"apiVersion": "v1", "kind": "List", "items": [with_meta(r.claim(), annotations=KEEP)]})
    return {"PersistentVolumeClaim/data": "destroyed"}


def kept_claim_in_its_namespace(r):
    r.install(r.namespace(f"{r.name}-data"), r.elsewhere(with_meta(r.claim(), annotations=KEEP)), crds=[r.crd()])
    r.api.create(r.elsewhere(r.custom()), r.custom("Backup", "outside"))
    lost = (f"Namespace/{r.name}-data", "PersistentVolumeClaim/data", "Backup/nightly")
    return dict.fromkeys(lost, "destroyed") | {f"CRD/backups.{r.group}": "kept"}


def owners(r):
    r.install(r.config_map(), r.account(), crds=[r.crd()])
    settings, theirs = r.api.get(r.config_map()), r.api.create(r.secret())
    middle = r.api.create(owned_by(r.secret("middle"), settings))
    child = r.api.create(owned_by(r.custom(), middle))
    r.api.create(owned_by(r.claim("grandchild"), child))
    for name, other in (("shared", theirs), ("both", r.api.get(r.account()))):
        references = [owned_by(r.claim(), each)["metadata"]["ownerReferences"][0] for each in (settings, other)]
        r.api.create(with_meta(r.claim(name), ownerReferences=references))
    lost = ("Backup/nightly", "PersistentVolumeClaim/grandchild", "PersistentVolumeClaim/both")
    return dict.fromkeys(lost, "destroyed") | {f"CRD/backups.{r.group}": "kept"}


def failed_upgrade_lists_another_claim(r):
    r.install(r.claim("old"))
    r.install(r.claim("new"), r.service(ports=[{"port": 0}]), succeeds=False)
    return {"PersistentVolumeClaim/new": "destroyed"}


def taken_by_someone_else(r):
    r.install(r.claim())
    r.api.delete(r.claim())
    r.api.create(r.claim())
    return {"PersistentVolumeClaim/data": "destroyed"}


def install_hook(r):
    r.install(r.config_map(), hook(r.claim(), "pre-install"))
    return {"PersistentVolumeClaim/data": "kept"}


def uninstalled_with_history(r):
    r.install(r.claim())
    r.helm("uninstall", "app", "--keep-history")
    eventually(lambda: not r.api.get(r.claim()))
    r.api.create(r.claim())
    return {}


def a_kind_that_is_gone(r):
    r.install(r.claim(), r.custom(), crds=[r.crd()])
    r.api.delete(r.crd())
    return {"PersistentVolumeClaim/data": "unknown"}


def yaml_as_people_write_it(r):
    r.install(
        "# only a comment\n---\napiVersion: v1\nkind: PersistentVolumeClaim\nspec:\n  volumeName: &name 'data'\n"
        "  accessModes: [ReadWriteOnce]\n\n  resources: {requests: {storage: 1Gi}}\nmetadata:\n  name: *name\n",
        with_meta(r.crd(), namespace="ignored"),
    )
    return {f"CRD/backups.{r.group}": "destroyed", "PersistentVolumeClaim/data": "destroyed"}


QUICK = (templated_crd, crds_folder, annotated_afterwards)
ODD = (
    any_stored_policy,
    policy_inside_a_list,
    kept_claim_in_its_namespace,
    owners,
    failed_upgrade_lists_another_claim,
    taken_by_someone_else,
    install_hook,
    uninstalled_with_history,
    a_kind_that_is_gone,
    yaml_as_people_write_it,
)


@pytest.fixture(scope="module")
def helms():
    return [planes.in_background(tools.find(["helm"], planes.KUBERNETES, major))["helm"] for major in "34"]


def uninstall_and_compare(w, releases, findings):
    before = data_in(w.api)
    expected = foretold(before, [finding(findings, "helm", each.key) for each in releases])
    for each in releases:
        each.helm("uninstall", "app")
    assert_gone(w.api, before, expected)
    return expected


def compare(w, cases, programs):
    releases = {Release(w, program): case for program in programs for case in cases}
    told = {each: case(each) for each, case in releases.items()}
    findings = audit(w)
    for each, case in releases.items():
        assert verdicts(finding(findings, "helm", each.key)) == told[each], (case.__name__, each.program)
    assert uninstall_and_compare(w, releases, findings)


def test_plain_releases(alone):
    compare(alone, QUICK, ["helm"])


@pytest.mark.long
def test_odd_releases_with_helm_3_and_4(helms, alone):
    compare(alone, (*QUICK, *ODD), helms)


def as_a_chart(release, folder):
    """Upstream's rendered manifests, with Velero's CRDs in crds/ as its chart has them."""
    chart = release.chart_folder(
        "{{ range .Files.Glob `*.txt` }}\n---\n{{ toString . }}\n{{ end }}", folder=release.name
    )
    for file in folder.glob("*.yaml"):
        shutil.copyfile(file, chart / f"{file.stem}.txt")
    for file in folder.glob("crds/*.yaml"):
        shutil.copyfile(file, chart / "crds" / file.name)
    return chart


@pytest.mark.long
@pytest.mark.parametrize("major", [3, 4])
def test_upstream_charts(helms, alone, corpus, major):
    w, releases = alone, {}
    # cert-manager comes last, since its webhook refuses writes while no pod answers.
    for name in (each for each in ("velero", "psmdb", "cert-manager") if each not in TOO_NEW):
        releases[name] = release = Release(w, helms[major - 3])
        w.api.create(w.namespace(name))
        done = release.helm("install", "app", as_a_chart(release, corpus / name), "--create-namespace")
        assert done.returncode == 0, done.stderr
    backup = w.make("psmdb.percona.com/v1", "PerconaServerMongoDBBackup", "nightly", "default", spec={})
    w.api.create(backup, w.make("velero.io/v1", "Backup", "nightly", "velero", spec={}))
    findings = audit(w)
    velero, psmdb = (finding(findings, "helm", releases[name].key) for name in ("velero", "psmdb"))
    assert verdicts(velero)["CRD/backups.velero.io"] == "kept"
    assert (psmdb["objects"][0]["verdict"], psmdb["objects"][0]["others"]) == ("destroyed", 1)
    assert len(uninstall_and_compare(w, releases.values(), findings)) >= 4


@pytest.mark.long
def test_a_delete_hook_makes_all_that_is_kept_unknown(alone):
    r = Release(alone, "helm")
    r.install(hook(r.job(), "pre-delete"), hook(r.account(), "pre-delete"), crds=[r.crd()])
    found = finding(audit(r), "helm", r.key)
    assert verdicts(found) == {f"CRD/backups.{r.group}": "unknown", "Job/task": "unknown"}
    assert "--no-hooks" in found["fix"] and row_of(found, r.crd())["resources"] == 0
    assert r.cli("audit", "--check").returncode == 4
    assert json.dumps(found).count("delete hook") == 2
