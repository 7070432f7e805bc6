"""Relatives of public reports in which a tool overwrote, reran, misread or showed what it should not have."""

import base64
import json

import pytest

from tests.support.api import eventually
from tests.support.controllers import kubectl
from tests.support.shapes import fields, hook, version, with_meta
from tests.support.templates import SECRET
from tests.support.world import row

# Like flux2#1842.


def test_an_autoscalers_zero_outlives_new_replicas_in_the_source_but_not_the_autoscaler(w):
    def addon(replicas):
        return w.addon(w.deployment(kind="StatefulSet", serviceName="x", replicas=replicas))

    workload, scaler = w.deployment(kind="StatefulSet"), w.autoscaler()
    scaler["spec"]["scaleTargetRef"]["kind"] = "StatefulSet"
    w.enable(addon(2))
    w.api.create(scaler)
    w.api.patch(workload, {"spec": {"replicas": 0}}, "scale")
    w.enable(addon(3))
    assert w.api.get(workload)["spec"]["replicas"] == 0
    w.api.delete(scaler)
    w.enable(addon(3))
    assert w.api.get(workload)["spec"]["replicas"] == 3


def test_an_autoscaler_of_a_namesake_is_no_excuse_for_drift(w):
    addon, other_kind = w.addon(w.deployment(replicas=2)), w.autoscaler()
    other_kind["spec"]["scaleTargetRef"]["kind"] = "StatefulSet"
    w.enable(addon)
    w.api.create(other_kind, with_meta(w.autoscaler(), namespace="default", name=w.name))
    w.api.patch(w.deployment(), {"spec": {"replicas": 5}}, "scale")
    assert row(w.enable(addon), w.deployment()) == "update drift"


# Like flux2#2472 and fluxcd/pkg#800.


def test_a_ca_bundle_that_is_injected_into_a_crd_stays(w):
    def crd(*versions):
        client = {"service": {"namespace": w.name, "name": "server"}, "caBundle": ""}
        webhook = {"conversionReviewVersions": ["v1"], "clientConfig": client}
        return w.crd("Backup", *versions, conversion={"strategy": "Webhook", "webhook": webhook})

    real = base64.b64encode((w.sandbox.folder / "apiserver.crt").read_bytes()).decode()
    w.enable(w.addon(crd()))
    w.api.patch(crd(), {"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": real}}}}})
    assert row(w.enable(w.addon(crd(version(), version("v2", storage=False, served=False)))), crd()) == "update"
    assert w.api.get(crd())["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"] == real


def test_a_certificate_that_an_operator_puts_into_an_empty_secret_stays(w):
    empty = w.secret(**{"tls.crt": "", "tls.key": ""}) | {"type": "kubernetes.io/tls"}
    w.enable(w.addon(empty))
    w.api.patch(empty, {"stringData": {"tls.crt": "certificate", "tls.key": "key"}})
    w.settles(w.addon(empty))
    assert row(w.enable(w.addon(with_meta(empty, labels={"changed": "yes"}))), empty) == "update"
    assert w.data(empty) == {"tls.crt": "certificate", "tls.key": "key"}


def test_what_the_cluster_allocates_for_an_empty_field_stays(w):
    def service(**labels):
        return with_meta(w.service(clusterIP="", type="NodePort", ports=[{"port": 80, "nodePort": 0}]), labels=labels)

    w.enable(w.addon(service()))
    before = w.api.get(service())["spec"]
    w.enable(w.addon(service(changed="yes")))
    assert w.api.get(service())["spec"] == before
    w.settles(w.addon(service(changed="yes")))


# Like kubernetes#99003 and #108008.


def test_list_items_and_labels_that_kubectl_applied_go_when_the_source_drops_them(w):
    def server(*names):
        made = with_meta(w.deployment(), labels=dict.fromkeys(names, "x") | w.marks)
        made["spec"]["template"]["spec"]["containers"] = [
            {"name": name, "image": "x", "env": [{"name": each, "value": "x"} for each in names]} for name in names
        ]
        return made

    kubectl(w.sandbox, "apply", "-f", w.save(w.namespace(), server("a", "b")))
    w.enable(w.addon(server("a", "b")))
    w.enable(w.addon(server("a")))
    live = w.api.get(server())
    (container,) = live["spec"]["template"]["spec"]["containers"]
    assert container["env"] == [{"name": "a", "value": "x"}]
    assert "b" not in live["metadata"]["labels"]


def test_a_key_moves_between_sections_and_the_last_one_goes(w):
    w.enable(w.addon(w.config_map(key="text"), w.secret(a="1")))
    binary = w.make("v1", "ConfigMap", "settings", binaryData={"key": "AAE="})
    w.enable(w.addon(binary, w.make("v1", "Secret", "credentials")))
    assert "data" not in w.api.get(binary).keys() | w.api.get(w.secret()).keys()
    assert w.api.get(binary)["binaryData"] == {"key": "AAE="}


# Like authelia/chartrepo#390.


def test_a_newer_chart_adds_a_generated_key_and_leaves_the_first(w):
    w.enable(w.chart(SECRET))
    before = w.data(w.secret("keys"))
    newer = w.chart(f"{SECRET}  second: {{{{ uuidv4 }}}}\n")
    w.enable(newer)
    assert w.data(w.secret("keys")).items() > before.items()
    w.settles(newer)


def test_a_generated_variable_and_argument_stay_when_others_are_put_before_them(w):
    def addon(env, args):
        return w.chart(
            "apiVersion: batch/v1\nkind: CronJob\nmetadata: {name: task}\nspec:\n  schedule: 0 0 1 1 *\n"
            "  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: x,\n"
            f"    env: [{env} {{name: KEY, value: {{{{ randAlpha 20 }}}} }}],\n"
            f"    args: [{args} '--key={{{{ randAlpha 20 }}}}'] }}] }} }} }} }}\n"
        )

    def container():
        live = w.api.get(w.make("batch/v1", "CronJob", "task"))
        return live["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]

    w.enable(addon("", ""))
    before = container()
    w.enable(addon("{name: FIRST, value: x},", "--first=x,"))
    assert (container()["env"][1:], container()["args"][1:]) == (before["env"], before["args"])


# Like helm#12621.


def runs(w, name):
    return sum(each == ("patch", "jobs", name) for each in w.writes())


def test_a_hook_for_several_events_runs_for_the_listed_one_alone(w):
    job = hook(w.job(), "pre-delete, Post-Install ,post-upgrade,test")
    w.enable(w.addon(w.config_map(), job, hooks=["post-install"]))
    assert runs(w, "task") == 1
    w.enable(w.addon(w.config_map(key="new"), job, hooks=["post-install"]))
    w.disable(w.addon(w.config_map(key="new"), job, hooks=["post-install"]))
    assert runs(w, "task") == 0


def test_an_install_hook_runs_after_a_removal_and_not_after_a_take_over(w):
    objects = [w.config_map(), hook(w.job(), "pre-install", delete_policy="hook-succeeded")]
    addon = w.addon(*objects, hooks=["pre-install"])
    w.api.create(w.namespace())
    w.helm("install", "app", w.chart_folder(*objects), "--no-hooks")
    assert w.call(lambda cluster: cluster.adopt(addon, from_helm="app")).ok
    w.enable(addon)
    assert runs(w, "task") == 0
    w.disable(addon)
    w.enable(addon)
    assert runs(w, "task") == 1


# Like ionfury/homelab#1031.


def test_a_cleaned_up_job_is_not_run_for_a_change_beside_it_and_holds_up_no_dependent(w):
    job = w.job(ttlSecondsAfterFinished=0)
    w.enable(w.addon(job, w.config_map()))
    eventually(lambda: w.api.get(job) is None, 60)
    w.writes()
    addons = [w.addon(job, w.config_map(key="new")), w.addon(w.account(), name="next", dependsOn=["app"])]
    assert [each.phase for each in w.reconcile(*addons, states={"app": True, "next": True})] == ["ready", "ready"]
    assert (runs(w, "task"), w.status().phase) == (0, "ready")


def test_a_cleaned_up_job_with_a_generated_field_is_not_run_again(w):
    job = json.dumps(w.job(image="task:RANDOM", ttlSecondsAfterFinished=0), indent=1)
    addon = w.chart(job.replace("RANDOM", "{{ randAlpha 12 }}"))
    w.enable(addon)
    eventually(lambda: w.api.get(w.job()) is None, 60)
    assert row(w.settles(addon), w.job()) == "skip finished"


# Like prometheus-community/helm-charts#6502.

SCALARS = "[=, '<<', ~, NO, Off, y, 0644, 0o17, 0x1F, 1_000, 1e3, +1, .5, 1., 12:30:45, 2024-01-01, 1.10, '007', 'on']"


@pytest.mark.parametrize("route", ["manifests", "helm", "patches"])
def test_awkward_scalars_arrive_as_kubectl_sends_them(w, route):
    def text(name):
        head = f"apiVersion: {w.group}/v1\nkind: Backup\nmetadata: {{name: {name}, namespace: {w.name}}}\n"
        return f"{head}spec:\n  items: {SCALARS}\n  keys: {{=: a, on: b, 1: c, 2024-01-01: d}}\n"

    w.api.create(w.namespace(), w.crd())
    kubectl(w.sandbox, "create", "-f", "-", input=text("theirs"))
    (w.folder / "ours.yaml").write_text(text("ours"))
    addon = w.chart(text("ours")) if route == "helm" else w.document({"manifests": {"path": f"{w.folder}/ours.yaml"}})
    if route == "patches":
        patch = [{"op": "add", "path": "/metadata/labels", "value": {"a": "b"}}]
        addon["spec"]["patches"] = [{"target": {"kind": "Backup"}, "patch": json.dumps(patch)}]
    w.enable(addon)
    assert w.api.get(w.custom("Backup", "ours"))["spec"] == w.api.get(w.custom("Backup", "theirs"))["spec"]


# Like kustomize-controller#419.


@pytest.mark.parametrize("secret", ['Zq9x"\\7f3a', "Zq9x&<7f3a>", "Zq9x\u00a0\u00e4\x1b7f3a", "Zq9x\t7f3a\n"])
def test_a_secret_that_the_server_quotes_with_escapes_is_not_shown(w, secret):
    narrow = fields(one={"type": "string", "enum": ["a"]}, many={"type": "array", "maxItems": 0, "items": fields()})
    w.api.create(w.namespace(), w.crd("Backup", version(spec=narrow)), w.secret("values", token=secret))
    head = "metadata: {name: a}\napiVersion: "
    templates = [
        f"{head}{w.group}/v1\nkind: Backup\nspec: {{one: {{{{ toJson .Values.token }}}} }}",
        f"{head}v1\nkind: Service\nspec: {{ports: [{{port: 1}}], clusterIPs: [{{{{ toJson .Values.token }}}}]}}",
        f"{head}v1\nkind: ConfigMap\nimmutable: {{{{ toJson .Values.token }}}}",
        "{{ fail (toJson .Values.token) }}",
        "{{ fail (quote .Values.token) }}",
        "{{ fail (urlquery .Values.token) }}",
    ]
    taken = [{"secret": {"namespace": w.name, "name": "values", "key": "token"}, "targetPath": "token"}]
    addons = [w.chart(each, name=f"a{n}", valuesFrom=taken, state="enabled") for n, each in enumerate(templates)]
    for result in w.reconcile(*addons):
        assert result.phase == "failed"
        assert "Zq9x" not in result.message
        assert "7f3a" not in result.message
