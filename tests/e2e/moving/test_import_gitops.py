"""`import flux` and `import argocd`. No controller of theirs runs, so the tests write what one would have."""

import json

import pytest

from tests.support import git, peers
from tests.support.importing import addon, assert_named, assert_not_printed, create_secrets, specs
from tests.support.repositories import repository
from tests.support.shapes import hook, with_meta

pytestmark = pytest.mark.long

SECRET = """
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {inline: {{ .Values.db.word | sha1sum }}, referenced: "{{ .Values.db.other }}"}
"""
SIZES = """
apiVersion: v1
kind: ConfigMap
metadata: {name: sizes}
data: {all: {{ toJson .Values.sizes | quote }}}
"""
EVERY = {"interval": "5m"}


def apply(w, done, *names):
    result = w.reconcile(*(addon(done, each) for each in names), states=dict.fromkeys(names, "enabled"))
    assert {each.phase for each in result} <= {"ready", "progressing"}, [each.message for each in result]


def test_a_helm_release_keeps_its_values_and_their_order_and_a_broken_one_stops_no_other(w):
    name, referenced = f"{w.name}-db", {"db": {"word": "overridden-word", "other": "from-flux-secret"}}
    inline = {"db": {"word": "inline-word"}, "sizes": {"a": 1}}
    w.api.create(
        w.namespace(), w.secret("values", **{"values.yaml": json.dumps(referenced)}), w.config_map("b", b="two")
    )
    with repository(w) as charts:
        for version in ("1.0.0", "1.1.0"):
            charts.publish(version, SECRET, SIZES, hook(w.config_map("hello"), "post-install,post-upgrade"))
        given = {"db": referenced["db"] | inline["db"], "sizes": {"a": 1, "b": "two"}}
        w.helm("install", name, charts.folder / "app-1.0.0.tgz", "--values", w.save(given, name="values.json"))
        peers.create(w, "HelmRepository", "charts", EVERY | {"url": charts.url})
        chart = {"chart": "app", "version": "1.x", "sourceRef": {"kind": "HelmRepository", "name": "charts"}}
        spec = EVERY | {
            "chart": {"spec": chart},
            "values": inline,
            "valuesFrom": [
                {"kind": "Secret", "name": "values"},
                {"kind": "ConfigMap", "name": "b", "valuesKey": "b", "targetPath": "sizes.b"},
            ],
            "upgrade": {"disableHooks": True, "force": True},
        }
        release = peers.create(w, "HelmRelease", name, spec)
        peers.create(w, "HelmRelease", "a-broken", EVERY | {"chartRef": {"kind": "OCIRepository", "name": "gone"}})
        w.writes()

        done = w.cli("import", "flux", f"{w.name}/a-broken", f"helmrelease/{w.name}/{name}")

        assert (done.returncode, w.writes()) == (1, [])
        assert_named(done, f"OCIRepository/{w.name}/gone does not exist", "spec.upgrade.force", 'the version "1.x"')
        assert_not_printed(done, "inline-word", "from-flux-secret", "overridden-word")
        assert "differ" not in done.stderr
        (found,) = specs(done).values()
        assert (found["source"]["helm"]["version"], found["hooks"]) == ("1.0.0", ["post-install"])
        assert found["values"] == {"sizes": {"a": 1}}
        create_secrets(done)
        assert "suspend" in w.call(lambda cluster: cluster.adopt(addon(done, name), from_helm=name))[name].message
        w.api.patch(release, {"spec": {"suspend": True}})
        w.call(lambda cluster: cluster.adopt(addon(done, name), from_helm=name))
        planned = w.plan(addon(done, name))
        assert planned.phase != "blocked" and not planned.changed, planned.message


def test_kustomizations_with_and_without_a_kustomization_file_apply_as_flux_would(w):
    source = git.Repository(w.folder / "git")
    files = {
        "overlay/kustomization.yaml": "resources: [server.yaml, secret.yaml]",
        "overlay/secret.yaml": json.dumps(w.secret()),
        "overlay/server.yaml": json.dumps(w.deployment()),
        "plain/settings.yaml": json.dumps(w.config_map()),
        "elsewhere/settings.yaml": json.dumps(w.config_map(namespace="kube-public")),
    }
    source.commit(files)
    with git.over_https(w, source) as server:
        git.source(w, server)
        origin = {"url": server.url, "secretRef": {"name": "git"}, "ref": {"branch": "main"}}
        peers.create(w, "GitRepository", "git", EVERY | origin)
        base = EVERY | {"prune": True, "sourceRef": {"kind": "GitRepository", "name": "git"}}
        first, second, third = (f"{w.name}-{each}" for each in ("plain", "overlay", "elsewhere"))
        replicas = {"patch": '[{"op": "add", "path": "/spec/replicas", "value": 3}]', "target": {"kind": "Deployment"}}
        overlay = {
            "path": "./overlay",
            "dependsOn": [{"name": first}],
            "images": [{"name": "server", "newTag": "2"}],
            "patches": [replicas, {"patch": json.dumps(w.secret(password="in-a-patch"))}],
            "commonMetadata": {"labels": {"team": "shop"}},
            "postBuild": {"substitute": {"word": "substituted-word"}},
        }
        peers.create(w, "Kustomization", first, base | {"path": "./plain"})
        peers.create(w, "Kustomization", second, base | overlay)
        peers.create(w, "Kustomization", third, base | {"path": "elsewhere", "targetNamespace": w.name})

        done = w.cli("import", "flux", first, second, third)

        assert done.returncode == 0, done.stderr
        assert_named(done, "spec.postBuild", "patch 2 of")
        assert_named(done, f"another namespace into {w.name} (1)")
        assert_not_printed(done, "in-a-patch", "substituted-word", git.LOGIN["password"])
        assert specs(done)[second]["dependsOn"] == [first]
        apply(w, done, first, second)
    live = w.api.get(w.deployment())
    assert (live["spec"]["replicas"], live["metadata"]["labels"]["team"]) == (3, "shop")
    assert live["spec"]["template"]["spec"]["containers"][0]["image"] == "server:2"
    assert w.api.get(w.config_map())


def test_applications_get_the_values_and_hooks_that_argo_cd_would_render(w):
    source = git.Repository(w.folder / "git")
    wave = with_meta(w.config_map("late"), annotations={"argocd.argoproj.io/sync-wave": "2"})
    source.commit(
        {"prod.yaml": "sizes: {a: 1, b: 1, c: 1}\ndb: {other: word-in-git}", "plain/a.yaml": json.dumps(wave)}
    )
    source.git("tag", "stable")
    w.api.create(w.namespace())
    base = {"project": "default", "destination": {"server": "https://kubernetes.default.svc", "namespace": w.name}}
    in_git = {"repoURL": str(source.folder), "targetRevision": "stable"}
    with repository(w) as charts:
        charts.publish("1.0.0", SECRET, SIZES, hook(w.config_map("hello"), "pre-install"))
        helm = {
            "valueFiles": ["$values/prod.yaml"],
            "values": "sizes: {b: 2, c: 2}",
            "parameters": [{"name": "sizes.c", "value": "3"}, {"name": "db.word", "value": "a-parameter"}],
        }
        chart = {"repoURL": charts.url, "chart": "app", "targetRevision": "1.0.0", "helm": helm}
        first, second = f"{w.name}-chart", f"{w.name}-plain"
        peers.create(w, "Application", first, base | {"sources": [chart, in_git | {"ref": "values"}]})
        peers.create(w, "Application", second, base | {"source": in_git | {"path": "plain"}})
        absent = chart | {"chart": "absent", "helm": {"valuesObject": {"anything": "might-be-secret"}}}
        peers.create(w, "Application", w.name, base | {"source": absent})
        w.writes()

        done = w.cli("import", "argocd", first, second, w.name)

        assert (done.returncode, w.writes()) == (0, []), done.stderr
        assert_not_printed(done, "a-parameter", "word-in-git", "might-be-secret")
        assert_named(done, "No value is printed", "the chart's hooks", "cannot be fetched")
        assert_named(done, "sync waves", "following the values file prod.yaml")
        assert specs(done)[first]["hooks"] == ["pre-install"]
        assert specs(done)[second]["source"]["git"]["tag"] == "stable"
        create_secrets(done)
        apply(w, done, first, second)
    assert json.loads(w.api.get(w.config_map("sizes"))["data"]["all"]) == {"a": 1, "b": 2, "c": 3}
    assert w.data(w.secret("login"))["referenced"] == "word-in-git"
    assert w.api.get(wave)
