"""Every kind of source, private ones too, and where values come from."""

import hashlib
import json
import subprocess

import pytest

from tests.support import servers
from tests.support.planes import KUBERNETES
from tests.support.world import row

LOGIN = "reader:open-sesame"
ECHO = (
    "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata:\n"
    "  values: {{ toJson .Values | quote }}\n  version: {{ .Chart.Version }}\n"
)


def helm(*arguments):
    subprocess.run(["helm", *map(str, arguments)], check=True, capture_output=True)


def data(w):
    return w.api.get(w.config_map())["data"]


def package(w, *versions):
    for each in versions:
        helm("package", w.chart_folder(ECHO, chart_version=each), "--destination", w.folder / "repository")
    return w.folder / "repository"


def credentials(w, tls, **keys):
    authority = {"ca.crt": servers.certificate(w)[0].read_text()} if tls else {}
    w.api.apply(w.namespace())
    w.api.delete(w.secret("login"))
    w.api.create(
        w.secret(
            "login",
            **(keys or dict(zip(("username", "password"), LOGIN.split(":"), strict=True))),
            **authority,
        )
    )
    return {"namespace": w.name, "name": "login"}


def test_a_chart_renders_for_the_real_cluster(w):
    template = """
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  version: {{ .Capabilities.KubeVersion.Version }}
  has: '[{{ .Capabilities.APIVersions.Has "apps/v1/Deployment" }},{{ .Capabilities.APIVersions.Has "policy/v1beta1" }}]'
  found: {{ (lookup "v1" "Namespace" "" "default").metadata.uid }}
  release: {{ .Release.Name }} in {{ .Release.Namespace }}
"""
    w.enable(w.document({"helm": {"chart": str(w.chart_folder(template)), "releaseName": "named"}}))
    assert data(w).pop("version").startswith(f"v{KUBERNETES}.")
    assert (
        data(w).items()
        >= {
            "has": "[true,false]",
            "found": w.api.uid(w.namespace("default")),
            "release": f"named in {w.name}",
        }.items()
    )


def test_a_chart_archive(w):
    w.enable(w.document({"helm": {"chart": str(package(w, "1.2.3") / "app-1.2.3.tgz")}}))
    assert data(w)["version"] == "1.2.3"


def test_an_index_may_name_an_archive_with_any_ending(w):
    with servers.file_server(folder := package(w, "1.0.0")) as (url, _):
        helm("repo", "index", folder, "--url", url)
        (folder / "app-1.0.0.tgz").rename(folder / "download")
        (folder / "index.yaml").write_text((folder / "index.yaml").read_text().replace("app-1.0.0.tgz", "download"))
        w.enable(w.document({"helm": {"chart": "app", "repository": url, "version": "1.0.0"}}))
    assert data(w)["version"] == "1.0.0"


def test_a_pinned_chart_is_downloaded_once_and_a_range_is_resolved(w, private_home):
    with servers.file_server(package(w, "1.0.0", "1.1.0", "2.0.0")) as (url, served):
        helm("repo", "index", w.folder / "repository", "--url", url)

        def addon(version):
            return w.document(
                {"helm": {"chart": "app", "repository": url, "version": version}},
                values={"password": "canary-value"},
            )

        w.enable(addon("1.x"))
        assert data(w)["version"] == "1.1.0"
        assert "9.9.9" in w.attempt(addon("9.9.9")).message
        w.enable(addon("1.0.0"))
        served.clear()
        w.settles(addon("1.0.0"))
        assert served == []
    w.settles(addon("1.0.0"))
    result = w.attempt(addon("2.0.0"))
    assert result.phase == "failed"
    assert url in result.message and "refused" in result.message
    assert w.writes() == []
    assert not any(b"canary-value" in file.read_bytes() for file in private_home.rglob("*") if file.is_file())


@pytest.mark.parametrize("by", ["secretRef", "secretRef with a CA", "helm repo add"])
def test_a_private_repository(w, by):
    tls = servers.certificate(w) if "CA" in by else None
    with servers.file_server(package(w, "1.0.0"), LOGIN, tls) as (url, _):
        helm("repo", "index", w.folder / "repository", "--url", url)
        source = {"chart": "app", "repository": url, "version": "1.0.0"}
        assert ("certificate" if tls else "401") in w.attempt(w.document({"helm": source})).message
        if by == "helm repo add":
            helm("repo", "add", "ours", url, "--username", "reader", "--password", "open-sesame")
        else:
            source["secretRef"] = credentials(w, tls)
        w.enable(w.document({"helm": source}))


@pytest.mark.parametrize("by", ["secretRef", "secretRef with a CA", "dockerconfigjson", "helm registry login"])
def test_a_private_oci_registry(w, by):
    tls = servers.certificate(w) if "CA" in by else None
    with servers.registry(w.folder, LOGIN, tls) as host:
        trust = ["--ca-file", tls[0]] if tls else ["--plain-http"]
        login = ["--username", "reader", "--password", "open-sesame", *trust]
        helm("push", package(w, "1.0.0") / "app-1.0.0.tgz", f"oci://{host}/charts", *login)
        source = {"chart": f"oci://{host}/charts/app", "version": "1.0.0"}
        assert w.attempt(w.document({"helm": source})).phase == "failed"
        if by == "helm registry login":
            helm("registry", "login", host, *login)
            source |= {"chart": "app", "repository": f"oci://{host}/charts"}
        elif by == "dockerconfigjson":
            auths = {"auths": {host: {"username": "reader", "password": "open-sesame"}}}
            source["secretRef"] = credentials(w, tls, **{".dockerconfigjson": json.dumps(auths)})
        else:
            wrong = source | {"secretRef": credentials(w, tls, username="reader", password="wrong-canary")}
            assert "wrong-canary" not in w.attempt(w.document({"helm": wrong})).message
            source["secretRef"] = credentials(w, tls)
        w.enable(w.document({"helm": source}))
    assert data(w)["version"] == "1.0.0"


def test_manifests_from_a_url_need_their_checksum(w):
    file = w.save(w.config_map(), name="all.yaml")
    with servers.file_server(w.folder, LOGIN, servers.certificate(w)) as (url, _):
        source = {
            "url": f"{url}/all.yaml?signature=canary",
            "sha256": "0" * 64,
            "secretRef": credentials(w, tls=True),
        }
        checksum = hashlib.sha256(file.read_bytes()).hexdigest()
        message = w.attempt(w.document({"manifests": source})).message
        assert checksum in message and "canary" not in message
        assert "404" in w.attempt(w.document({"manifests": source | {"url": f"{url}/gone"}})).message
        assert w.writes() == []
        w.enable(w.document({"manifests": source | {"sha256": checksum.upper()}}))
    assert data(w) == {"key": "value"}


def test_a_folder_of_manifests_is_read_recursively_from_the_documents_own_folder(w):
    (w.folder / "sub" / "manifests" / "deep").mkdir(parents=True)
    for name, obj in (
        ("a.YAML", "a"),
        ("deep/b.yml", "b"),
        ("deep/c.json", "c"),
        ("notes.txt", "d"),
        (".e.yaml", "e"),
    ):
        w.save(w.config_map(obj), name=f"sub/manifests/{name}")
    w.save(w.document({"manifests": {"path": "manifests"}}, state="enabled"), name="sub/addon.yaml")
    assert w.cli("apply", "-f", "sub/addon.yaml").returncode == 0
    assert {name for _, resource, name in w.writes() if resource == "configmaps"} == {"a", "b", "c"}


@pytest.mark.parametrize("kind", ["kustomize", "manifests", "helm"])
def test_patches_apply_to_any_source(w, kind):
    (w.folder / "base").mkdir()
    w.save(w.config_map(a="1", b="2"), w.deployment(), name="base/objects.yaml")
    (w.folder / "kustomization.yaml").write_text("resources: [base/objects.yaml]\n")
    source = {
        "kustomize": {"path": str(w.folder)},
        "manifests": {"path": str(w.folder / "base")},
        "helm": {"chart": str(w.chart_folder(w.config_map(a="1", b="2"), w.deployment()))},
    }[kind]
    patches = [
        {"patch": json.dumps(w.config_map(b="patched"))},
        {"patch": "- {op: add, path: /spec/replicas, value: 4}", "target": {"kind": "Deployment"}},
    ]
    addon = w.document({kind: source}, patches=patches)
    w.enable(addon)
    assert data(w) == {"a": "1", "b": "patched"}
    assert w.api.get(w.deployment())["spec"]["replicas"] == 4
    w.settles(addon)
    result = w.attempt(w.document({kind: source}, patches=[{"patch": json.dumps(w.config_map("absent"))}]))
    assert (result.phase, w.writes()) == ("failed", [])


def test_values_come_from_secrets_and_config_maps_in_order(w):
    w.api.create(
        w.namespace(),
        w.config_map("defaults", **{"values.yaml": "a: {x: 1, z: 1}\nb: map\nc: map\n"}),
        w.secret("private", doc="a: {z: 2}\nb: secret\n", cloud="line one\nline, {two}\n"),
    )

    def entry(kind, name, key=None, **more):
        return {kind: {"namespace": w.name, "name": name, "key": key}, **more}

    entries = [
        entry("configMap", "defaults"),
        entry("secret", "private", "doc"),
        entry("secret", "private", "cloud", targetPath=r"files.cloud\.conf"),
        entry("secret", "private", "cloud", targetPath="list[0].value"),
        entry("secret", "absent", optional=True),
    ]
    values = {"c": "inline", "files": {"cloud.conf": "placeholder"}, "list": [{"name": "n"}]}
    w.enable(w.chart(ECHO, valuesFrom=entries, values=values))
    text = "line one\nline, {two}\n"
    assert json.loads(data(w)["values"]) == {
        "a": {"x": 1, "z": 2},
        "b": "secret",
        "c": "inline",
        "files": {"cloud.conf": text},
        "list": [{"name": "n", "value": text}],
    }
    w.writes()
    for wrong, cause in (
        (entry("secret", "private", "typo"), 'no key "typo"'),
        (entry("secret", "absent"), "does not exist"),
    ):
        assert cause in w.attempt(w.chart(ECHO, valuesFrom=[wrong])).message
    assert w.writes() == []


def test_a_missing_program_is_named(w, monkeypatch):
    monkeypatch.setenv("PATH", str(w.folder))
    assert '"helm", which is not on PATH' in w.attempt(w.chart(ECHO)).message
    assert '"kustomize"' in w.attempt(w.document({"kustomize": {"path": "."}})).message


def test_the_last_duplicate_key_in_a_chart_wins_with_a_warning(w):
    result = w.enable(w.chart(ECHO + "  version: last\n"))
    assert data(w)["version"] == "last"
    assert '"version" is given twice' in result.warnings[0]


def test_what_kubectl_exported_applies(w):
    w.api.create(w.namespace(), w.deployment(), w.config_map(), w.service())
    command = [
        "kubectl",
        f"--kubeconfig={w.sandbox.kubeconfig()}",
        "-n",
        w.name,
        "get",
        "deploy,cm,svc",
        "-o",
        "yaml",
        "--show-managed-fields",
    ]
    (w.folder / "export.yaml").write_bytes(subprocess.run(command, capture_output=True, check=True).stdout)
    for each in (w.deployment(), w.config_map(), w.service()):
        w.api.delete(each)
    addon = w.document({"manifests": {"path": str(w.folder / "export.yaml")}})
    assert row(w.enable(addon), w.deployment()) == "create"
    w.settles(addon)
