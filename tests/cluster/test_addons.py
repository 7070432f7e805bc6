"""Addons with real pods, through an upgrade, a rollback, a disable and an enable. Their charts come from Git."""

import json
import os
from pathlib import Path

import pytest

from tests.cluster.throwaway import IMAGE
from tests.cluster.workbench import PROGRAMS
from tests.support import fleets
from tests.support.api import Refused, eventually
from tests.support.controllers import put, reaches
from tests.support.shapes import RBAC, hook, with_meta

SLOW = 180
ANSWERING = """
from http.server import *
from pathlib import Path
import secrets
class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\n\\r\\n" + %s)
ThreadingHTTPServer(("", 8000), Handler).serve_forever()
"""


def runs(w, document, version):
    eventually(lambda: w.api.get(document)["status"].get("version") == version, SLOW, f"it has {version}")
    reaches(w, document, "ready", SLOW)


def set_state(w, document, state):
    reaches(w, put(w, document, state=state), "ready" if state == "enabled" else "removed", SLOW)


def test_traefik_serves_a_users_route_throughout(w, workbench):
    charts = Path(os.environ["TEST_TRAEFIK_CHARTS"])
    registry, _, rest = os.environ.get("TEST_TRAEFIK_IMAGE", "docker.io/traefik:v3.7.1").partition("/")
    values = {
        "fullnameOverride": "traefik",
        "image": {"registry": registry} | dict(zip(("repository", "tag"), rest.split(":"), strict=True)),
        "versionOverride": "v3.7.1",
        "global": {"checkNewVersion": False},
        "service": {"spec": {"type": "ClusterIP"}},
        # A pod that is told to stop must go on answering until the Service has dropped it.
        "ports": {"web": {"transport": {"lifeCycle": {"requestAcceptGraceTimeout": "5s"}}}},
        "readinessProbe": {"initialDelaySeconds": 8},
    }
    traefik = workbench.enable(w, charts / "old", values=values)
    runs(w, traefik, "40.3.0")
    rule = {"match": "PathPrefix(`/shop`)", "kind": "Rule", "services": [{"name": "shop", "port": 8000}]}
    w.api.create(w.python("shop", ANSWERING % "b'open'"), w.exposed("shop"))
    route = w.api.create(w.make("traefik.io/v1alpha1", "IngressRoute", "shop", spec={"routes": [rule]}))
    url = f"http://traefik.{w.name}/shop"
    eventually(lambda: workbench.get(url) == "open", SLOW)

    with workbench.requesting(url) as answers:
        workbench.upgrade(w, traefik, charts / "new")
        runs(w, traefik, "41.3.0")
        w.cli("rollback", w.name, "--yes", "--wait")
        runs(w, traefik, "40.3.0")
    print(f"{len(answers)} requests")
    assert set(answers) == {"open"} and len(answers) > 50
    assert w.api.get(w.deployment("traefik"))["metadata"]["annotations"]["deployment.kubernetes.io/revision"] == "3"

    set_state(w, traefik, "disabled")
    assert workbench.get(url) != "open" and w.api.alive(route)
    set_state(w, traefik, "enabled")
    eventually(lambda: workbench.get(url) == "open", SLOW)
    assert w.api.alive(route)


def operator_chart(w, version):
    """As upstream operators' charts are: each render makes a new certificate."""
    operator = w.python("operator", (PROGRAMS / "widget_operator.py").read_text())
    pod = operator["spec"]["template"]["spec"]
    pod |= {"serviceAccountName": "runner", "volumes": [{"name": "tls", "secret": {"secretName": "tls"}}]}
    pod["containers"][0]["volumeMounts"] = [{"name": "tls", "mountPath": "/tls"}]
    pod["containers"][0]["env"] = [{"name": "GROUP", "value": w.group}, {"name": "VERSION", "value": version}]
    webhook = w.webhook(resources=["widgets"], operations=["CREATE", "UPDATE"], service="operator", caBundle="@CA@")
    webhook["webhooks"][0]["clientConfig"]["service"]["port"] = 8000
    webhook["webhooks"][0]["timeoutSeconds"] = 5
    tls = w.make("v1", "Secret", "tls", type="kubernetes.io/tls", data={"tls.crt": "@CRT@", "tls.key": "@KEY@"})
    generated = (
        f'{{{{ $ca := genCA "ca" 1 }}}}{{{{ $tls := genSignedCert "tls" nil (list "operator.{w.name}.svc") 1 $ca }}}}'
    )
    generated += "".join(f"\n---\n{json.dumps(each, indent=1)}" for each in (tls, webhook))
    for mark, field in {"@CA@": "$ca.Cert", "@CRT@": "$tls.Cert", "@KEY@": "$tls.Key"}.items():
        generated = generated.replace(mark, f"{{{{ {field} | b64enc }}}}")
    role = w.make(RBAC, "Role", "widgets", rules=[{"apiGroups": [w.group], "resources": ["*"], "verbs": ["*"]}])
    binding = w.make(RBAC, "RoleBinding", "widgets", roleRef={"kind": "Role", "name": "widgets"})
    binding["subjects"] = [{"kind": "ServiceAccount", "name": "runner", "namespace": w.name}]
    job = w.job("migrate", IMAGE)
    job["spec"]["template"]["spec"]["containers"][0]["command"] = ["echo", version]
    objects = (w.account(), role, binding, operator, w.exposed("operator"), w.custom("Widget", "default"))
    migrate = hook(job, "pre-install,pre-upgrade")
    return w.chart_folder(generated, migrate, *objects, crds=[w.crd("Widget")], chart_version=version)


def test_an_operator_with_a_certificate_a_webhook_hooks_and_finalizers(w, workbench):
    def denies():
        with pytest.raises(Refused) as refused:
            w.api.create(w.custom("Widget", "bad"))
        return "denied the request" in str(refused.value)

    def works(name):
        """Its webhook answers with a certificate that the API server trusts, and it sees to finalizers."""
        # A Service leads to a pod a moment after that pod is ready.
        eventually(denies, 10, pause=0.5)
        made = w.api.create(w.custom("Widget", name))
        eventually(lambda: w.api.get(made)["metadata"].get("finalizers"))
        return made

    def migrated():
        return w.cluster.kubectl("logs", "-n", w.name, "job/migrate").strip()

    operator = workbench.enable(w, operator_chart(w, "1.0.0"), hooks=["pre-install", "pre-upgrade"])
    runs(w, operator, "1.0.0")
    users, certificate = works("users"), w.api.get(w.secret("tls"))["data"]
    assert migrated() == "1.0.0"

    workbench.upgrade(w, operator, operator_chart(w, "2.0.0"))
    runs(w, operator, "2.0.0")
    assert works("upgraded") and migrated() == "2.0.0"
    w.cli("rollback", w.name, "--yes", "--wait")
    runs(w, operator, "1.0.0")
    assert works("rolled-back") and migrated() == "2.0.0"

    own = w.api.get(w.custom("Widget", "default"))
    assert own["metadata"]["finalizers"]
    set_state(w, operator, "disabled")
    assert (w.api.get(own), w.api.get(w.deployment("operator")), w.api.get(w.webhook())) == (None, None, None)
    # With the webhook gone, a user can still change what is theirs.
    assert w.api.alive(users) and w.api.label(users, {"edited": "yes"})

    set_state(w, operator, "enabled")
    assert works("again") and w.api.get(w.secret("tls"))["data"] == certificate
    w.api.delete(users)


def store(w, image):
    """Answers with a random text that it writes to its volume once."""
    script = ANSWERING % "Path('/data/text').read_bytes()"
    script = script.replace(
        "class ", "Path('/data/text').exists() or Path('/data/text').write_text(secrets.token_hex())\nclass "
    )
    claim = {"metadata": {"name": "data"}, "spec": w.claim_spec() | {"storageClassName": w.name}}
    spec = {"serviceName": "store", "volumeClaimTemplates": [claim]}
    workload = w.python("store", script, kind="StatefulSet", image=image, **spec)
    pod = workload["spec"]["template"]["spec"]
    pod["securityContext"] = {"runAsUser": 0}
    pod["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    return w.addon(workload, w.exposed("store"), name=w.name)


def in_a_fleet(w, addon, **rollout):
    """Its one cluster is this one, as a pod reaches it. Gives that member, the Fleet, and the revision once it runs."""
    config = json.loads(json.dumps(w.cluster.config))
    (endpoint,) = w.api.list("discovery.k8s.io/v1", "EndpointSlice", "default", "kubernetes.io/service-name=kubernetes")
    address, port = endpoint["endpoints"][0]["addresses"][0], endpoint["ports"][0]["port"]
    config["clusters"][0]["cluster"]["server"] = f"https://{address}:{port}"
    member = fleets.join(w, "member", config, **{w.name: "enabled"})
    put(w, addon)
    fleet = put(
        w, with_meta(fleets.over_secrets(w, w.name, rollout={"progressDeadline": "30s"} | rollout), name=w.name)
    )
    return member, fleet, fleets.rollout_is(w, fleet, SLOW, rollout="complete", updated=1)["revision"]


def test_a_bad_image_halts_a_rollout_and_a_statefulset_keeps_its_data(w, workbench):
    folder = {"path": f"/var/lib/addonctl-tests/{w.name}", "type": "DirectoryOrCreate"}
    volume = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": folder}
    w.api.create(w.make("v1", "PersistentVolume", w.name, "", spec=volume | {"storageClassName": w.name}))
    member, fleet, good = in_a_fleet(w, store(w, IMAGE))
    url = f"http://store.{w.name}:8000"
    text = eventually(lambda: (answer := workbench.get(url)).isalnum() and answer, SLOW)

    put(w, store(w, "localhost/no-such-image:1"))
    fleets.rollout_is(w, fleet, SLOW, rollout="halted")
    assert "no-such-image" in w.cli("status", f"--fleet={w.name}")
    w.cli("rollback", f"--fleet={w.name}", w.name, "--yes")
    # Kubernetes leaves the broken pod in place, and the report says what to do about that.
    eventually(lambda: "Delete that pod" in w.api.get(fleets.report_of(member))["status"]["message"], 60)
    w.api.delete(w.make("v1", "Pod", "store-0"))
    fleets.rollout_is(w, fleet, SLOW, rollout="complete", revision=good, updated=1)
    eventually(lambda: workbench.get(url) == text, SLOW)

    fleets.toggle(w, member, "disabled", w.name)
    fleets.reported(w, member, "removed", w.name, SLOW)
    eventually(lambda: not w.api.list("v1", "Pod", w.name), SLOW)
    fleets.toggle(w, member, "enabled", w.name)
    eventually(lambda: workbench.get(url) == text, SLOW)


def test_a_bad_image_of_a_deployment_is_rolled_back_by_itself(w, workbench):
    def web(image):
        return w.addon(w.python("web", ANSWERING % "b'open'", image=image), w.exposed("web"), name=w.name)

    _, fleet, good = in_a_fleet(w, web(IMAGE), onFailure="rollback")
    url = f"http://web.{w.name}:8000"
    eventually(lambda: workbench.get(url) == "open", SLOW)
    with workbench.requesting(url) as answers:
        put(w, web("localhost/no-such-image:1"))
        eventually(lambda: len(w.api.list("v1", "Pod", w.name)) == 2, SLOW)
        fleets.rollout_is(w, fleet, SLOW, reasons=["rolled-back"], revision=good, updated=1)
        eventually(lambda: len(w.api.list("v1", "Pod", w.name)) == 1, SLOW)
    assert set(answers) == {"open"} and len(answers) > 50
