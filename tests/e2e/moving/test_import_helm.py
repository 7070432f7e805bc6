"""`import helm`, on releases that Helm has installed."""

import json
import os
import pty
import subprocess

import pytest

from addonctl.engine.values import merged
from tests.support.importing import assert_named, assert_not_printed, create_secrets, specs
from tests.support.repositories import repository
from tests.support.shapes import hook
from tests.support.world import World

SECRET = """
apiVersion: v1
kind: Secret
metadata: {name: login}
data:
  basic: {{ printf "me:%s" .Values.db.word | b64enc }}
stringData:
  pin: "{{ .Values.db.pin }}"
  digest: {{ .Values.hashed | sha256sum }}
  peers: {{ range .Values.peers }}{{ .key }},{{ end }}
"""
IN_A_HOOK = """
apiVersion: v1
kind: Secret
metadata: {name: setup, annotations: {helm.sh/hook: pre-upgrade}}
stringData: {ini: {{ printf "[main]\\nword = %s" .Values.setup | quote }}}
"""
SETTINGS = """
apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Name }}-settings"}
data: {host: {{ .Values.db.host | quote }}, answer: {{ .Values.answer | quote }}}
"""
PUBLIC = {"db": {"host": "db.example.com"}, "answer": "y"}
PRIVATE = {
    "db": {"word": "c0rrect'horse", "pin": 915274},
    "hashed": "only-as-a-hash",
    "peers": [{"key": "key-in-a-list"}],
    "setup": 'for "the" hook',
}
TEXTS = ("c0rrect", "915274", "only-as-a-hash", "key-in-a-list", 'the" hook')


def install(w, chart, values, name=None):
    """Each test's release has a name of its own: tests share a cluster, and namesakes change the addon's name."""
    w.helm(
        "upgrade",
        "--install",
        name or w.name,
        chart,
        "--create-namespace",
        "--values",
        w.save(values, name="values.json"),
    )


def test_the_document_adopts_the_release_with_no_change_and_holds_no_secret(w):
    chart = w.chart_folder(SECRET, IN_A_HOOK, SETTINGS, hook(w.config_map("bye"), "pre-delete"), folder="my chart's")
    install(w, chart, merged(PUBLIC, PRIVATE))
    before = w.data(w.secret("login"))
    w.writes()

    done = w.cli("import", "helm", f"{w.name}/{w.name}", "--chart", chart.name)

    assert (done.returncode, w.writes()) == (0, []), done.stderr
    assert_not_printed(done, *TEXTS)
    assert_named(done, "the hooks for pre-delete", "kubectl create")
    assert specs(done)[w.name] == {
        "namespace": w.name,
        "source": {"helm": {"chart": str(chart), "releaseName": w.name}},
        "valuesFrom": [{"secret": {"namespace": w.name, "name": f"{w.name}-imported-values"}}],
        "values": PUBLIC,
        "hooks": ["pre-upgrade"],
    }
    assert_not_printed(create_secrets(done), *TEXTS)
    assert json.loads(w.data(w.secret(f"{w.name}-imported-values"))["values.yaml"]) == PRIVATE
    (w.folder / "shop.yaml").write_text(done.stdout)
    adopted = w.cli("adopt", "-f", "shop.yaml", w.name, "--from-helm", w.name, "--yes")
    assert adopted.returncode == 0, adopted.stderr
    planned = w.cli("plan", "-f", "shop.yaml", "--state", f"{w.name}=enabled", "--check")
    assert planned.returncode == 0, planned.stdout + planned.stderr
    assert w.data(w.secret("login")) == before
    again = w.cli("import", "helm", f"{w.name}/{w.name}")
    assert (again.returncode, again.stdout) == (1, "") and "there is no Helm release" in again.stderr


@pytest.mark.long
def test_without_the_subcharts_no_value_is_printed_and_with_them_only_the_secret_one_is_kept_back(w):
    chart = w.chart_folder(SETTINGS)
    w.chart_folder(IN_A_HOOK.replace("| quote", "| sha1sum"), folder="chart/charts/inner")
    (chart / "charts/inner/Chart.yaml").write_text("apiVersion: v2\nname: inner\nversion: 1.0.0\n")
    install(w, chart, PUBLIC | {"inner": {"setup": "for-the-subchart"}})

    blind = w.cli("import", "helm", f"{w.name}/{w.name}")
    seeing = w.cli("import", "helm", f"{w.name}/{w.name}", "--chart", chart)

    assert specs(blind)[w.name].keys() == {"namespace", "valuesFrom", "hooks"}
    assert_named(blind, "leaves out its subcharts", f"chart: app, version: 1.0.0, releaseName: {w.name}")
    assert specs(seeing)[w.name]["values"] == PUBLIC
    assert_not_printed(blind, "for-the-subchart")
    assert_not_printed(seeing, "for-the-subchart")


@pytest.mark.long
def test_a_repository_gives_the_installed_version_and_a_stale_command_creates_nothing(w):
    with repository(w) as charts:
        charts.publish("1.0.0", IN_A_HOOK)
        charts.publish("1.1.0", IN_A_HOOK)
        install(w, charts.folder / "app-1.0.0.tgz", {"setup": "a-long-word", "size": 3})
        done = w.cli("import", "helm", f"{w.name}/{w.name}", "--repository", charts.url)
        helm = {"chart": "app", "repository": charts.url, "version": "1.0.0", "releaseName": w.name}
        assert (specs(done)[w.name]["source"], specs(done)[w.name]["values"]) == ({"helm": helm}, {"size": 3})
        assert "upgrade" not in done.stderr

        install(w, charts.folder / "app-1.0.0.tgz", {"setup": "a-long-word", "size": 4})
        assert "Import it again" in create_secrets(done, check=False).stderr
        assert w.api.get(w.secret(f"{w.name}-imported-values")) is None


@pytest.mark.long
def test_a_terminal_gets_no_secret(w):
    ours, theirs = pty.openpty()
    command = w.command("import", "helm", f"{w.name}/absent", "--print-secret=0")
    shown = subprocess.run(command, stdout=theirs, stderr=subprocess.PIPE, text=True)
    os.close(ours)
    os.close(theirs)
    assert shown.returncode == 2 and "does not print to a terminal" in shown.stderr


@pytest.mark.long
def test_two_releases_of_one_name_become_two_addons(w):
    chart, worlds = w.chart_folder(SETTINGS), (w, World(w.sandbox, w.folder))
    for each in worlds:
        install(each, chart, PUBLIC, "twin")
    for each in worlds:
        assert list(specs(w.cli("import", "helm", f"{each.name}/twin", "--chart", chart))) == [f"{each.name}-twin"]
