"""What ships in config/: the deployment, its policy, the dashboard and the alerts."""

import json
import re
import signal
import subprocess
import time

import pytest
import urllib3
import yaml

from addonctl import catalog
from addonctl.sandbox.process import free_port
from tests.support import controllers, servers
from tests.support.api import eventually
from tests.support.controllers import ROOT, controller, kubectl, put, reaches
from tests.support.fleets import join, over_secrets, reported
from tests.support.planes import KUBERNETES
from tests.support.shapes import RBAC, with_meta
from tests.support.world import ADDONCTL

CONFIG = ROOT / "config"


def built(folder):
    return list(yaml.safe_load_all(subprocess.check_output(["kustomize", "build", CONFIG / folder])))


@pytest.mark.parametrize(("overlay", "kind"), [("default", "Deployment"), ("shards", "StatefulSet")])
def test_its_pod_is_accepted_under_the_restricted_level(home, overlay, kind):
    kubectl(home.sandbox, "apply", "-k", CONFIG / overlay, "--dry-run=server", "--warnings-as-errors")
    (workload,) = (each for each in built(overlay) if "template" in each.get("spec", {}))
    assert workload["kind"] == kind
    pod = home.make("v1", "Pod", "probe", "addonctl-system", spec=workload["spec"]["template"]["spec"])
    kubectl(home.sandbox, "create", "--dry-run=server", "-f", home.save(pod))
    del pod["spec"]["securityContext"]
    assert "restricted" in kubectl(home.sandbox, "create", "--dry-run=server", "-f", home.save(pod), check=False).stderr


def test_the_samples_are_accepted(home):
    kubectl(home.sandbox, "apply", "--dry-run=server", "-f", CONFIG / "samples")


def test_the_service_monitor_and_the_alerts_fit_the_operators_crds(home, corpus):
    for text in (corpus / "kube-prometheus-stack" / "all.yaml").read_text().split("\n---\n"):
        if re.search(r"^  name: (servicemonitors|prometheusrules)\.monitoring", text, re.MULTILINE):
            home.api.create(yaml.load(text, yaml.CSafeLoader))
    kubectl(home.sandbox, "apply", "--dry-run=server", "-k", CONFIG / "prometheus")


def test_the_catalogs_prometheus_selects_the_monitor_and_the_alerts(programs, corpus):
    """The corpus has that chart as the release "monitoring". From the catalog, the release has the addon's name."""
    texts = (corpus / "kube-prometheus-stack" / "all.yaml").read_text().split("\n---\n")
    (spec,) = (yaml.safe_load(each)["spec"] for each in texts if re.search("^kind: Prometheus$", each, re.MULTILINE))
    addon = catalog.load("kube-prometheus-stack")
    assert not (addon.spec.values or addon.spec.source.helm.release_name)
    for selector, obj in zip(("ruleSelector", "serviceMonitorSelector"), built("prometheus"), strict=True):
        wanted = {key: text.replace("monitoring", addon.name) for key, text in spec[selector]["matchLabels"].items()}
        assert wanted and wanted.items() <= obj["metadata"]["labels"].items()


@pytest.mark.long
def test_a_narrowed_role_and_the_policy_against_deleting_crds(alone):
    w = alone
    controllers.install(w.sandbox)
    # As the manual narrows it: one namespace, and here CRDs too.
    w.api.delete(w.make(RBAC, "ClusterRoleBinding", "addonctl-installer", ""))
    w.api.create(w.namespace())
    kubectl(
        w.sandbox,
        "create",
        "clusterrole",
        "narrow",
        "--verb=*",
        "--resource=configmaps,deployments.apps,customresourcedefinitions.apiextensions.k8s.io",
    )
    w.api.patch(
        w.make(RBAC, "ClusterRole", "narrow", ""),
        [{"op": "add", "path": "/rules/-", "value": {"apiGroups": [w.group], "resources": ["*"], "verbs": ["list"]}}],
    )
    kubectl(
        w.sandbox,
        "create",
        "clusterrolebinding",
        "narrow",
        "--clusterrole=narrow",
        "--serviceaccount=addonctl-system:addonctl",
    )
    addon = w.addon(w.config_map(), w.deployment(), w.crd(), cleanup="deleteUnused")
    with controller(w):
        reaches(w, put(w, addon, state="enabled"), "ready")
        assert (
            "Grant that permission"
            in reaches(w, put(w, w.addon(w.service(), name="more"), state="enabled"), "failed")["message"]
        )
        if KUBERNETES == "1.29":
            return
        kubectl(w.sandbox, "apply", "-k", CONFIG / "policy")
        probe = ("delete", "crd", w.crd()["metadata"]["name"], "--dry-run=server", f"--as={controllers.USER}")
        eventually(lambda: kubectl(w.sandbox, *probe, check=False).returncode)
        put(w, addon, state="disabled")
        assert "may not delete CRDs" in reaches(w, addon, "failed")["message"]
    assert w.api.alive(w.crd()) and w.api.get(w.config_map()) is None


def test_the_commands_need_only_what_the_manual_grants(w):
    def granted(user, writes):
        """The rows of docs/rbac.md that are not optional, for an addon of a ConfigMap and a Deployment."""
        checked = "namespaces persistentvolumeclaims persistentvolumes customresourcedefinitions apiservices"
        checked += " mutatingwebhookconfigurations validatingwebhookconfigurations horizontalpodautoscalers"
        for namespace, kinds, verbs in (
            ("", checked, []),
            ("", "configmaps deployments", writes),
            ("addonctl-system", "secrets", writes),
        ):
            kind, name = "Role" if namespace else "ClusterRole", f"{user}-{len(kinds)}"
            rules = [{"apiGroups": ["*"], "resources": kinds.split(), "verbs": ["get", "list", *verbs]}]
            binding = {"roleRef": {"kind": kind, "name": name}, "subjects": [{"kind": "User", "name": user}]}
            w.api.create(w.make(RBAC, kind, name, namespace, rules=rules))
            w.api.create(w.make(RBAC, f"{kind}Binding", name, namespace, **binding))
        return w.impersonating(user)

    w.api.create(w.namespace())
    w.api.apply(w.make("v1", "Namespace", "addonctl-system", ""))
    reader, writer = granted(f"{w.name}-reader", []), granted(f"{w.name}-writer", ["create", "patch", "delete"])
    first, second = (w.addon(w.deployment(), w.config_map(name)) for name in ("first", "second"))
    assert w.attempt(first, via=reader).phase == "failed"
    w.enable(first, via=writer, wait=True)
    assert w.call(lambda cluster: cluster.plan([second], {"app": "enabled"}), reader)["app"].phase == "progressing"
    assert w.call(lambda cluster: cluster.status("app"), reader)["app"].phase == "ready"
    w.enable(second, via=writer, wait=True)
    assert len(w.call(lambda cluster: cluster.history("app"), reader)) == 2
    w.call(lambda cluster: cluster.rollback("app"), writer)
    assert w.api.alive(w.config_map("first"))
    w.disable(first, via=writer)
    assert w.api.get(w.deployment()) is None


@pytest.mark.xdist_group("far")
def test_prometheus_scrapes_it_and_every_panel_has_data(home, far):
    w, port = home, free_port()
    w.api.create(w.namespace(), w.config_map("theirs"), with_meta(w.account(), labels=w.marks))
    with controller(w, "--resync=0.5") as running:
        scrape = {
            "job_name": "addonctl",
            "honor_labels": True,
            "static_configs": [{"targets": [f"127.0.0.1:{running.port}"]}],
        }
        settings = w.save({"global": {"scrape_interval": "500ms"}, "scrape_configs": [scrape]}, name="prometheus.yaml")
        flags = [
            f"--config.file={settings}",
            f"--storage.tsdb.path={w.folder / 'tsdb'}",
            f"--web.listen-address=127.0.0.1:{port}",
        ]
        with servers.process([servers.need("prometheus"), *flags], port, w.folder / "prometheus.log"):
            reaches(w, put(w, w.addon(w.account(), w.claim()), state="enabled"), "ready")
            put(w, w.addon(w.account()), state="enabled")
            put(w, w.addon(w.config_map("theirs"), name="blocked"), state="enabled")
            put(w, over_secrets(w, "app", "absent"))
            reported(w, join(w, "one", far[0].kubeconfig, app="enabled"), "ready")

            def has_data(query):
                for name, value in {"__rate_interval": "1m", "cluster": ".*", "addon": ".*", "job": "addonctl"}.items():
                    query = query.replace(f"${name}", value)
                answer = urllib3.request(
                    "GET", f"http://127.0.0.1:{port}/api/v1/query", fields={"query": query}, retries=False
                )
                assert answer.status in (200, 503), answer.data
                return answer.status == 200 and any(
                    each["value"][1] != "NaN" for each in answer.json()["data"]["result"]
                )

            panels = [
                each
                for each in json.loads((CONFIG / "grafana" / "addonctl.json").read_text())["panels"]
                if each["type"] != "row"
            ]
            assert len(panels) > 10
            for panel in panels:
                eventually(lambda panel=panel: has_data(panel["targets"][0]["expr"]), 30, panel["title"])
            for name in set(
                re.findall(r"\b(?:addonctl|workqueue|leader)_\w+", (CONFIG / "prometheus" / "alerts.yaml").read_text())
            ):
                assert has_data(name), name
            text = running.get("/metrics").data
    checked = subprocess.run([servers.need("promtool"), "check", "metrics"], input=text, capture_output=True)
    assert checked.returncode == 0, checked.stderr


def test_the_alerts_pass_their_unit_tests_and_each_is_in_the_manual(tmp_path):
    rules = yaml.safe_load((CONFIG / "prometheus" / "alerts.yaml").read_text())["spec"]
    (tmp_path / "rules.yaml").write_text(json.dumps(rules))
    tests = (ROOT / "tests" / "fixtures" / "alerts_test.yaml").read_text()
    (tmp_path / "test.yaml").write_text(tests)
    done = subprocess.run(
        [servers.need("promtool"), "test", "rules", "test.yaml"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    for rule in rules["groups"][0]["rules"]:
        assert f"alertname: {rule['alert']}" in tests
        assert f"### {rule['alert']}\n" in (ROOT / "docs" / "runbook.md").read_text()


@pytest.mark.long
def test_the_demo_serves_and_its_three_things_work(programs, private_home, monkeypatch):
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(programs["etcd"].parent))
    monkeypatch.setenv("KUBECACHEDIR", str(private_home))
    with subprocess.Popen(
        [ADDONCTL, "demo", "--serve"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as demo:
        try:
            shown = ""
            while "deployments,backups" not in shown:
                shown += (line := demo.stdout.readline())
                assert line
            url = re.search(r"Metrics: (\S+)", shown)[1]
            eventually(lambda: b'phase="ready"' in urllib3.request("GET", url).data)
            time.sleep(0.3)
            tried = subprocess.run(
                ["bash", "-ec", shown[shown.index("export KUBECONFIG") :]], capture_output=True, text=True
            )
        finally:
            demo.send_signal(signal.SIGINT)
    assert (tried.returncode, demo.returncode) == (0, 0), tried.stderr
    assert "backups.velero.io" in tried.stdout
    assert re.search(r"deleted.*\nNAME.*\nvelero .*\n.*patched\nNAME +AGE\n\S*nightly", tried.stdout)
