"""The controller as a process, under the ServiceAccount and RBAC of config/."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from addonctl.sandbox.process import free_port
from tests.support.api import Api, eventually
from tests.support.planes import in_background
from tests.support.world import ADDONCTL

ROOT = Path(__file__).parents[2]
USER = "system:serviceaccount:addonctl-system:addonctl"
ACCOUNT = "/api/v1/namespaces/addonctl-system/serviceaccounts/addonctl"
VERSION = "addonctl.dev/v1alpha1"


def kubectl(sandbox, *arguments, check=True, **options):
    command = [
        "kubectl",
        f"--kubeconfig={sandbox.kubeconfig()}",
        f"--cache-dir={sandbox.folder / 'kubectl'}",
        *map(str, arguments),
    ]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert not (check and done.returncode), done.stderr
    return done


def install(sandbox):
    """Also writes the kubeconfig of the user "controller"."""
    kubectl(sandbox, "apply", "-k", ROOT / "config" / "default", "--warnings-as-errors")
    config = json.loads(sandbox.kubeconfig().read_text())
    config["users"][0]["user"] = {"token": new_token(Api(sandbox.kubeconfig()))}
    sandbox.kubeconfig("controller").write_text(json.dumps(config))
    kubectl(sandbox, "wait", "--for=condition=Established", "-f", ROOT / "config" / "crd" / "crds.yaml")


def new_token(api, **spec):
    return api.call("POST", f"{ACCOUNT}/token", {"spec": {"expirationSeconds": 86400} | spec})["status"]["token"]


class Running:
    def __init__(self, process, port, log):
        self.process, self.port, self.log = process, port, log

    def get(self, path):
        try:
            return urllib3.request("GET", f"http://127.0.0.1:{self.port}{path}", retries=False, timeout=30)
        except urllib3.exceptions.HTTPError:
            assert self.process.poll() is None, self.log.read_text()
            return urllib3.HTTPResponse(status=0)

    def samples(self):
        return [
            each
            for family in text_string_to_metric_families(self.get("/metrics").data.decode())
            for each in family.samples
        ]

    def metric(self, metric, /, **labels):
        return sum(
            each.value for each in self.samples() if each.name == metric and each.labels.items() >= labels.items()
        )

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(30) == 0, self.log.read_text()


@contextmanager
def controller(w, *flags, kubeconfig=None, ready=True, show_log=True, allow_errors=False):
    port = free_port()
    log = w.folder / f"controller-{port}.log"
    command = [
        ADDONCTL,
        "run",
        f"--kubeconfig={kubeconfig or w.sandbox.kubeconfig('controller')}",
        f"--owner={w.name}",
        f"--listen=127.0.0.1:{port}",
        f"--source-root={w.folder}",
        "--log-format=json",
        *flags,
    ]
    # Not by its flag, which an earlier release would refuse.
    environment = os.environ | {"ADDONCTL_REMOVAL_DELAY": "0.3"}
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output, env=environment) as process:
        running = Running(process, port, log)
        try:
            eventually(
                lambda: running.get("/readyz" if ready else "/healthz").status == 200, 60, "the controller is ready"
            )
            yield running
            if not allow_errors:
                assert "Traceback" not in log.read_text() and '"level": "error"' not in log.read_text()
        finally:
            process.kill()
            if show_log:
                print(log.read_text()[-6000:])


def put(w, document, **spec):
    """Apply a document, with these keys of its spec changed."""
    return w.api.apply(document | {"spec": {k: v for k, v in (document["spec"] | spec).items() if v is not None}})


def reaches(w, document, phase, seconds=30):
    """Its status, once that speaks of its newest generation and has this phase."""

    def status():
        live = w.api.get(document)
        current = live["status"]["observedGeneration"] == live["metadata"]["generation"]
        return current and live["status"]["phase"] == phase and live["status"]

    try:
        return eventually(status, seconds)
    except AssertionError:
        raise AssertionError(f"not {phase}: {w.api.get(document)['status']}") from None


def clear(w):
    for kind in ("Fleet", "Addon", "ClusterReport"):
        w.api.call("DELETE", w.api.path({"apiVersion": VERSION, "kind": kind}, named=False))


def restart_api_server(w):
    in_background(w.sandbox.start_api_server())
    w.api = Api(w.sandbox.kubeconfig())
