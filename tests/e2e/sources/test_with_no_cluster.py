"""`validate` and `render`. No kubeconfig exists for them."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support import git
from tests.support.controllers import ROOT
from tests.support.fleets import fleet
from tests.support.repositories import SETTINGS
from tests.support.shapes import Shapes, hook
from tests.support.templates import SECRET, SERVER
from tests.support.world import ADDONCTL

KKP = {"provider": "kkp", "selector": {"matchLabels": {"managed": "yes"}}}


@pytest.fixture
def s(tmp_path, private_home):
    return Shapes("shop", tmp_path)


def run(s, command, *documents, flags=()):
    (s.folder / "addons.yaml").write_text("\n---\n".join(map(json.dumps, documents)))
    return subprocess.run(
        [ADDONCTL, command, "-f", "addons.yaml", *flags], cwd=s.folder, capture_output=True, text=True
    )


def findings(s, *documents, flags=()):
    done = run(s, "validate", *documents, flags=["-ojson", *flags])
    return done.returncode, [
        f"{e['level']} {e['subject']}: {e['message']}" for e in json.loads(done.stdout)["findings"]
    ]


def has(found, *patterns):
    assert [each for each in patterns if not any(re.match(each, line) for line in found)] == [], "\n".join(found)


def test_validate_finds_everything_at_once_whatever_the_state(s):
    code, found = findings(
        s,
        s.addon(s.account(), name="typo", sate="enabled"),
        s.addon(s.account("cel"), name="cel", healthChecks=[{"kind": "Pod", "ready": "1 +"}]),
        s.document({"manifests": {"path": "absent"}}, "missing", state="disabled"),
        s.chart('{{ fail "no" }}', name="failing"),
        s.addon(s.account("lonely"), name="lonely", dependsOn=["nobody"]),
        s.addon(s.config_map(), s.namespace(), s.cluster_role(), name="a", dependsOn=["b"]),
        s.addon(s.config_map(), s.namespace(), s.cluster_role(), name="b", dependsOn=["a"], namespace="other"),
        s.document(None, "bare"),
        fleet("ghost", clusters=KKP),
        fleet({"name": "a", "stateFrom": {"expression": "nope"}}, name="second", clusters=KKP),
    )
    assert code == 2
    has(
        found,
        r"invalid : addons.yaml:1: spec.sate: unknown key",
        r"(invalid|failed) cel: .*CEL",
        r"invalid bare: it has no source",
        r"failed missing: cannot read",
        r"failed failing: .*no",
        r'invalid lonely: it depends on "nobody"',
        r"invalid a: .*cycle",
        r"invalid a and b: each renders ClusterRole/shop-role, ConfigMap/shop/settings,",
        r'invalid Fleet fleet: it lists "ghost"',
        r"invalid : addons.yaml:\d+: spec.addons\[0\].stateFrom.expression",
    )


@pytest.mark.long
def test_validate_says_what_it_cannot_know(s):
    secret, asking = (
        {"namespace": "ops", "name": "s3"},
        '# {{ lookup "v1" "Secret" "a" "b" }} {{ .Capabilities.APIVersions.Has "a/v1" }}',
    )
    needing = SETTINGS.replace('.Values.key | default "none"', 'required "key" .Values.key')
    single = s.chart(needing, asking, name="single", valuesFrom=[{"secret": secret, "targetPath": "key"}])
    whole = s.chart(needing, name="whole", namespace="other", valuesFrom=[{"secret": secret}])
    private = s.document({"git": {"url": "absent", "secretRef": secret}, "manifests": {"path": "a"}}, "private")
    code, found = findings(s, single, whole, private)
    assert code == 0
    has(found, "unknown single: key, for which", "unknown single: which APIs", "unknown single: .*lookup")
    has(found, "unknown whole: whether it renders", "unknown private: what it renders", "unknown : .*v1.34.0")
    assert findings(s, s.chart("{{ broken", name="whole", valuesFrom=[{"secret": secret}]))[0] == 1


@pytest.mark.long
def test_a_fleet_is_resolved_for_sample_clusters(s):
    def cluster(name, version, **labels):
        meta = {"name": name, "labels": labels, "annotations": {"addonctl.dev/app": "enabled"}}
        return {"apiVersion": "kubermatic.k8c.io/v1", "kind": "Cluster", "metadata": meta, "spec": {"version": version}}

    def given(*clusters):
        (s.folder / "clusters.yaml").write_text(yaml.safe_dump({"kind": "List", "items": list(clusters)}))
        return ["--cluster", "clusters.yaml"]

    overrides = [{"when": 'semver(cluster.spec.version) < semver("1.30")', "values": {"key": "old"}}]
    documents = s.chart(SETTINGS), fleet({"name": "app", "overrides": overrides}, clusters=KKP)
    good = given(cluster("one", "1.29.3", managed="yes"), cluster("two", "1.31.0", managed="yes"), cluster("three", ""))
    rendered = run(s, "render", *documents, flags=good)
    assert [each["data"]["key"] for each in yaml.safe_load_all(rendered.stdout)] == ["old", "none"]
    assert "Cluster/three: no Fleet selects it" in rendered.stderr
    code, found = findings(s, *documents, flags=given(cluster("bad", "latest", managed="yes")))
    assert code == 1
    has(found, "failed app on bad: overrides: the CEL expression")

    documents = (
        s.chart(SETTINGS, '{{ if eq .Values.key "old" }}{{ fail "no" }}{{ end }}', values={"key": ""}),
        documents[1],
    )
    has(findings(s, *documents)[1], r"failed app in fleet with overrides\[0\]", "unknown app in fleet: .*--cluster")
    assert run(s, "validate", *documents, flags=given({"kind": "Cluster"})).returncode == 2


def test_render_is_the_same_each_time_and_shows_no_secret(s):
    leaking = s.config_map("env", url="postgres://app:{{ .Values.password }}@db", on="y", lines="a\nb\n")
    version = s.config_map("kubernetes", version="{{ .Capabilities.KubeVersion.Version }}")
    addon = s.chart(
        SECRET, SERVER, s.secret(password="{{ .Values.password }}"), leaking, version, values={"password": "canary"}
    )
    first, second = (run(s, "render", addon, flags=["--kube-version=1.30"]) for _ in range(2))
    assert (first.returncode, first.stdout) == (0, second.stdout) and "canary" not in first.stdout + first.stderr
    objects = {each["metadata"]["name"]: each for each in yaml.safe_load_all(first.stdout)}
    assert objects["credentials"]["data"] == {"password": "(redacted)"} and "(generated)" in first.stdout
    assert objects["kubernetes"]["data"] == {"version": "v1.30.0"} and '"y"' in first.stdout
    broken = run(s, "render", addon, s.document({"manifests": {"path": "absent"}}, "other"))
    assert (broken.returncode, broken.stdout) == (1, "")


@pytest.mark.long
def test_render_lists_what_to_mirror(s):
    resource = s.custom("Prometheus", "main", image="quay.io/prometheus/prometheus:v3")
    hooks = [hook(s.job(event, image=f"tools/{event}:1"), event) for event in ("pre-install", "test")]
    rules = [{"from": "docker.io", "to": "mirror.example.com/hub"}]
    addon = s.chart(s.deployment(image="nginx:1"), resource, *hooks, hooks=["pre-install"], images=rules)
    assert run(s, "render", addon, flags=["--images"]).stdout.splitlines() == [
        "docker.io/library/nginx:1 mirror.example.com/hub/library/nginx:1",
        "docker.io/tools/pre-install:1 mirror.example.com/hub/tools/pre-install:1",
        "quay.io/prometheus/prometheus:v3",
    ]


@pytest.mark.long
def test_the_manuals_pull_request_check(s):
    script = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "checking.md").read_text(), re.DOTALL)[0]
    repo = git.Repository(s.folder / "repository")
    s.chart_folder(SETTINGS, SECRET, folder="repository/addons/chart")
    addon = json.dumps(s.document({"helm": {"chart": "chart"}}, valuesFiles=["values.yaml"]))
    base = repo.commit({"addons/app.yaml": addon, "addons/values.yaml": "key: before"})

    def check(files):
        repo.commit(files)
        env = os.environ | {
            "BASE": base,
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        }
        return subprocess.run(["sh", "-c", script], cwd=repo.folder, env=env, capture_output=True, text=True)

    done = check({"addons/values.yaml": "key: after"})
    assert (done.returncode, re.findall(r"^[-+] .*", done.stdout, re.MULTILINE)) == (
        0,
        ["-  key: before", "+  key: after"],
    )
    assert check({"addons/values.yaml": "key: [broken"}).returncode != 0
