"""The manual's examples, run as they stand."""

import os
import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import yaml

from addonctl import catalog
from addonctl.cli.demo import STORY
from tests.support.controllers import ROOT, controller, put
from tests.support.fleets import reported
from tests.support.platforms import capi_cluster, kkp_cluster, variable
from tests.support.repositories import repository
from tests.support.shapes import fields, simulated, version, with_meta


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run(w, *command):
    """In the test's folder, as the cluster's administrator."""
    environment = os.environ | {
        "KUBECONFIG": str(w.sandbox.kubeconfig()),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "KUBECACHEDIR": str(w.folder / "kubectl"),
    }
    done = subprocess.run(command, cwd=w.folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.long
def test_the_readme(alone):
    """The demo's small chart stands in for the one that would be downloaded."""
    document = yaml.safe_load(blocks("README.md", "yaml")[0])
    assert document["spec"]["source"] == yaml.safe_load(catalog.document("velero"))["spec"]["source"]
    document["spec"]["source"] = {"helm": {"chart": str(STORY / "chart")}}
    alone.save(document, name="velero.yaml")
    shown = run(alone, "bash", "-ec", blocks("README.md", "sh")[1])
    assert "6 created" in shown and "3 deleted, 3 kept" in shown


def test_the_move_from_helm(alone):
    w, shell = alone, partial(run, alone, "bash", "-ec")
    shutil.copytree(STORY / "chart", w.folder / "velero")
    (w.folder / "velero" / "crds" / "crds.yaml").rename(crds := w.folder / "velero" / "templates" / "crds.yaml")
    backups, locations = crds.read_text().split("---\n")
    crds.write_text(backups)
    (w.folder / "velero" / "crds" / "crds.yaml").write_text(locations)
    shell("helm install velero ./velero -n velero --create-namespace --set bucket=mine")
    w.api.create(*(w.make("velero.io/v1", "Backup", name, "velero") for name in ("nightly", "weekly")))
    server = w.api.get(w.make("apps/v1", "Deployment", "velero", "velero"))
    *there, back = blocks("docs/moving.md", "sh")
    shown = "".join(map(shell, there))
    assert all(each in shown for each in blocks("docs/moving.md", "text"))
    shell(back)
    assert w.api.alive(server) and w.api.get(server)["spec"] == server["spec"]
    shell("helm uninstall velero -n velero")
    assert not w.api.alive(server)


@pytest.mark.long
def test_the_tutorial(alone):
    (alone.folder / "notes.yaml").write_text(blocks("docs/tutorial.md", "yaml")[0])
    for commands, promised in zip(blocks("docs/tutorial.md", "sh"), blocks("docs/tutorial.md", "text"), strict=True):
        assert promised.strip() in run(alone, "bash", "-ec", commands)


@pytest.mark.xdist_group("far")
def test_deploying_the_controller_and_a_first_fleet(home, far, monkeypatch):
    w, (there, _) = home, far
    monkeypatch.setenv("ADDONCTL_OWNER", w.name)
    (w.folder / "config").symlink_to(ROOT / "config")
    shutil.copy(there.kubeconfig, w.folder / "shop.kubeconfig")
    w.save(w.addon(w.config_map(), name="velero"), name="velero.yaml")
    (w.folder / "fleet.yaml").write_text(blocks("docs/fleets.md", "yaml")[0])
    # This process stands in for the pod, which no kubelet starts.
    with controller(w):
        run(w, "bash", "-ec", blocks("docs/controller.md", "sh")[0])
        shown = run(w, "bash", "-ec", blocks("docs/fleets.md", "sh")[0])
    assert re.search(r"clusters\.shop +ready", shown)
    assert there.api.get(w.config_map())
    assert w.api.get(w.config_map("greeting", "greeting"))


@pytest.mark.xdist_group("far")
@pytest.mark.parametrize("provider", ["kkp", "cluster-api", "custom"])
def test_each_platforms_fleet(home, far, request, provider):
    w, (there, _) = home, far
    document = next(
        yaml.safe_load(each) for each in blocks("docs/fleets.md", "yaml") if f"provider: {provider}" in each
    )
    if provider == "custom":
        w.api.apply(yaml.safe_load((ROOT / "examples" / "kopf_operator" / "tenant_crd.yaml").read_text()))
        spec = {"kubeconfigSecret": {"namespace": w.name, "name": "access"}, "backup": True}
        tenant = w.make("platform.example.com/v1", "Tenant", w.name, "", spec=spec)
        cluster = w.api.create(w.namespace(), w.secret("access", kubeconfig=there.kubeconfig.read_text()), tenant)
    else:
        make = kkp_cluster if provider == "kkp" else capi_cluster
        cluster, ready, _ = make(w, request.getfixturevalue("corpus"), there)
        w.api.patch(cluster, {"status": ready}, "status")
    if provider == "kkp":
        w.api.label(cluster, {"env": "prod"})
        run(w, "bash", "-ec", blocks("docs/fleets.md", "sh")[1].replace("NAME", w.name))
    elif provider == "cluster-api":
        w.api.patch(cluster, variable([{"name": "backup", "value": True}]))
    put(w, w.addon(w.config_map(), name="velero"))
    put(w, document)
    with controller(w):
        reported(w, cluster, "ready", "velero")
    assert there.api.get(w.config_map())
    w.api.delete(cluster)


@pytest.mark.long
@pytest.mark.xdist_group("far")
def test_one_whole_release(home, far, alone, monkeypatch):
    w, clusters = home, [alone, *far]
    monkeypatch.setenv("ADDONCTL_OWNER", w.name)
    for name, each in zip(("canary", "east", "west"), clusters, strict=True):
        shutil.copy(each.kubeconfig, w.folder / f"{name}.kubeconfig")
    install, release, approve, fail, back = (
        partial(run, w, "bash", "-ec", e) for e in blocks("docs/releases.md", "sh")
    )
    server = w.deployment(image="server:{{ .Chart.Version }}") | {"metadata": {"name": "server"}}
    crds = [w.crd("Backup", version(spec=fields(**dict.fromkeys(names, "string")))) for names in ("a", "ab", "abc")]

    def images():
        live = (each.api.get(with_meta(server, namespace="hello")) for each in clusters)
        return [each["spec"]["template"]["spec"]["containers"][0]["image"].removeprefix("server:") for each in live]

    def shape(text):
        return re.sub(r"[0-9a-f]{12}|\d{4}-\S+Z", "", text)

    with repository(w) as charts, controller(w):
        monkeypatch.setenv("CHARTS", charts.url)
        faulty = simulated(w.job() | {"metadata": {"name": "migrate"}}, "fail")
        for minor, crd in enumerate(crds):
            charts.publish(f"1.{minor}.0", server, crd, *[faulty] * (minor == 2), name="hello")
        install()
        assert images() == ["1.0.0"] * 3
        assert shape(blocks("docs/releases.md", "text")[0]) in shape(release())
        assert images() == ["1.1.0", "1.0.0", "1.0.0"]
        assert "approval of the stage prod" in approve()
        assert images() == ["1.1.0"] * 3
        assert re.search(r"3 .* 1\.2\.0 .* kubectl-patch +halted +version 1\.1\.0 -> 1\.2\.0", fail())
        assert images() == ["1.2.0", "1.1.0", "1.1.0"]
        assert back().count("hello 1.1.0") == 3
        assert images() == ["1.1.0"] * 3
    versions = [each.api.get(crds[0])["spec"]["versions"] for each in clusters]
    assert versions == [each["spec"]["versions"] for each in (crds[2], crds[1], crds[1])]


@pytest.mark.long
def test_the_librarys_examples(alone, programs, monkeypatch):
    w = alone
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(programs["etcd"].parent))
    shutil.copy(w.kubeconfig, w.folder / "shop.kubeconfig")
    w.save(w.addon(w.config_map(), name="velero"), name="velero.yaml")
    _, called, embedded, *_ = (run(w, sys.executable, "-c", each) for each in blocks("docs/library.md", "python"))
    assert called.startswith("velero ready")
    assert "'observedGeneration': 1" in embedded and embedded.endswith("removed\n")
