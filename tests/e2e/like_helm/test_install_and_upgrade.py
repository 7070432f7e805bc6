"""The first revision renders as an install, and each later one as an upgrade."""

import json
import subprocess

import pytest

from tests.support.api import eventually
from tests.support.releases import release, unpack
from tests.support.shapes import hook, simulated
from tests.support.world import row

TELLING = """
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {install: "{{ .Release.IsInstall }}", revision: "{{ .Release.Revision }}", key: "{{ .Values.key }}"}
"""
FAIL_OPEN_AT_FIRST = """
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: {{ .Release.Namespace }}-hook, labels: {key: "{{ .Values.key }}"}}
webhooks:
  - name: hook.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: {{ .Release.Namespace }}, name: server}}
    {{- if .Release.IsInstall }}
    failurePolicy: Ignore
    {{- end }}
{{- if .Release.IsInstall }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: seed}
{{- end }}
"""


def told(w):
    data = w.api.get(w.config_map())["data"]
    return data["install"], data["revision"]


@pytest.mark.parametrize("packed", [False, True])
def test_later_revisions_render_as_upgrades_and_count_as_under_helm(w, packed):
    def addon(key):
        document = w.chart(TELLING, values={"key": key})
        if packed:
            subprocess.run(["helm", "package", w.folder / "app", "-d", w.folder], check=True, capture_output=True)
            document["spec"]["source"]["helm"]["chart"] = str(w.folder / "app-1.0.0.tgz")
        return document

    for key, wanted in (("a", ("true", "1")), ("b", ("false", "2")), ("a", ("false", "3"))):
        w.enable(addon(key))
        w.api.delete(w.config_map())
        w.enable(addon(key))
        assert told(w) == wanted
        w.settles(addon(key))
    w.disable(addon("a"))
    w.enable(addon("a"))
    assert told(w) == ("true", "1")


def test_what_only_an_install_renders_is_written_once(w):
    def policy():
        return w.api.get(w.webhook())["webhooks"][0]["failurePolicy"]

    addon = w.chart(FAIL_OPEN_AT_FIRST, values={"key": "a"})
    w.enable(addon)
    assert policy() == "Ignore"
    w.api.patch(
        w.webhook(), [{"op": "replace", "path": "/webhooks/0/failurePolicy", "value": "Fail"}], manager="istiod"
    )
    w.api.delete(w.config_map("seed"))
    assert row(w.settles(addon), w.config_map("seed")) == "skip finished"
    assert (w.status().phase, w.status().changed) == ("ready", False)

    w.api.label(w.webhook(), {"key": "edited"})
    assert row(w.enable(addon), w.webhook()) == "update drift"
    assert policy() == "Fail"
    w.enable(w.chart(FAIL_OPEN_AT_FIRST, values={"key": "b"}))
    assert policy() == "Fail"


def test_a_release_that_helm_has_upgraded_is_taken_over_as_an_upgrade(w):
    addon = w.chart(TELLING, values={"key": "b"})
    for key in "ab":
        w.helm("upgrade", "--install", "app", w.folder / "app", "--create-namespace", f"--set=key={key}")
    assert w.call(lambda cluster: cluster.adopt(addon, from_helm="app")).ok
    w.enable(addon)
    assert told(w) == ("false", "2")
    w.enable(w.chart(TELLING, values={"key": "c"}))
    assert told(w) == ("false", "3")


def test_a_finished_job_whose_template_changes_is_replaced_and_a_running_one_is_not(w):
    w.enable(w.addon(w.job(), simulated(w.job("running"), "hang")))
    eventually(lambda: w.api.get(w.job())["status"].get("succeeded"))
    done, running = w.api.get(w.job()), w.api.get(w.job("running"))
    w.enable(w.addon(w.job(image="task:2"), simulated(w.job("running"), "hang")))
    assert not w.api.alive(done)
    assert w.api.get(w.job())["spec"]["template"]["spec"]["containers"][0]["image"] == "task:2"
    assert w.attempt(w.addon(w.job(image="task:2"), simulated(w.job("running", "task:2"), "hang"))).phase == "failed"
    assert w.api.alive(running)


def test_a_job_stays_failed_after_its_ttl_has_deleted_it(w):
    job = simulated(w.job(ttlSecondsAfterFinished=600), "fail")
    addon, dependent = w.addon(job, state=True), w.addon(w.account(), name="next", dependsOn=["app"], state=True)
    assert w.attempt(addon, wait=True).phase == "failed"
    w.api.patch(job, {"spec": {"ttlSecondsAfterFinished": 0}})
    eventually(lambda: w.api.get(job) is None)
    assert [each.phase for each in w.reconcile(addon, dependent)] == ["failed", "blocked"]
    assert w.status().phase == "failed" and w.api.get(job) is None
    assert row(w.attempt(w.addon(job, w.config_map())), job) == "create"


def ignoring(w, **spec):
    addon = w.chart(TELLING, hook(w.job(), "pre-upgrade"), hooks=["pre-upgrade"], state="enabled", **spec)
    (w.folder / "app" / ".helmignore").write_text("# editors\r\n*.swp\r\nci/\r\n.#*\r\n")
    (w.folder / "app" / "ci").mkdir(exist_ok=True)
    (w.folder / "app" / "ci" / "values.yaml").write_text("a: b\n")
    return addon


def test_a_file_that_helm_ignores_is_no_new_revision(w):
    addon = ignoring(w)
    w.enable(addon)
    (w.folder / "app" / "templates" / "0.yaml.swp").write_text("{{")
    (w.folder / "app" / "ci" / "more.yaml").write_text("a: b\n")
    (w.folder / "app" / ".#values.yaml").symlink_to("nowhere")
    w.settles(addon)
    (w.folder / "app" / "ci.yaml").write_text("a: b\n")
    assert row(w.enable(addon), w.job()) == "create hook"


@pytest.mark.long
def test_an_earlier_releases_install_changes_nothing_until_its_input_does(w, tmp_path_factory):
    with release(unpack("365372b", tmp_path_factory.mktemp("released"))):
        for key in "ab":
            assert w.cli("apply", "-f", w.save(ignoring(w, values={"key": key}))).returncode == 0
    addon = json.loads((w.folder / "addon.yaml").read_text())
    w.writes()
    w.enable(addon)
    (w.folder / "app" / "notes.swp").touch()
    w.enable(addon)
    assert (w.object_writes(), told(w)) == ([], ("true", "1"))
    w.enable(ignoring(w, values={"key": "c"}))
    assert told(w) == ("false", "2")
