"""The operator on a real control plane, which is also its tenants' cluster. Run these with `pytest`."""

import json
import os
import socket
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

import addonctl
from addonctl.testing import Sandbox

HERE = Path(__file__).parent
# It stands in for Velero's chart, so that the tests need no network.
TEMPLATE = "{apiVersion: v1, kind: ConfigMap, metadata: {name: velero}, data: {bucket: '{{ .Values.bucket }}'}}"


def kubectl(*arguments: str, given: object = None) -> str:
    return subprocess.check_output(["kubectl", *arguments], input=json.dumps(given), text=True)


def apply_tenant(name: str, **spec: object) -> None:
    spec["kubeconfigSecret"] = {"namespace": "default", "name": name}
    tenant = {"apiVersion": "platform.example.com/v1", "kind": "Tenant", "metadata": {"name": name}, "spec": spec}
    kubectl("apply", "--server-side", "-f", "-", given=tenant)


def wait_for(name: str, reason: str) -> dict[str, Any]:
    """The tenant's Ready condition, once it has this reason and speaks of the newest generation."""
    generation = kubectl("get", "tenant", name, "-o", "jsonpath={.metadata.generation}")
    for path, value in ((".status.observedGeneration", generation), (".status.conditions[0].reason", reason)):
        kubectl("wait", f"tenant/{name}", f"--for=jsonpath={{{path}}}={value}", "--timeout=60s")
    ready: dict[str, Any] = json.loads(kubectl("get", "tenant", name, "-o", "jsonpath={.status.conditions[0]}"))
    return ready


def bucket() -> str:
    return kubectl("-n", "velero", "get", "configmap", "velero", "--ignore-not-found", "-o", "jsonpath={.data.bucket}")


def write_addon(folder: Path) -> Path:
    (folder / "chart" / "templates").mkdir(parents=True)
    (folder / "chart" / "Chart.yaml").write_text("{apiVersion: v2, name: velero, version: 1.0.0}")
    (folder / "chart" / "templates" / "settings.yaml").write_text(f"---\n{TEMPLATE}")
    addon = addonctl.Addon(
        apiVersion="addonctl.dev/v1alpha1",
        kind="Addon",
        metadata={"name": "velero"},
        spec={"source": {"helm": {"chart": str(folder / "chart")}}},
    )
    (folder / "velero.json").write_text(json.dumps(addon.to_dict()))
    return folder / "velero.json"


@pytest.fixture
def metrics_url(addonctl_sandbox: Sandbox, tmp_path: Path) -> Iterator[str]:
    """Of an operator that is running."""
    kubectl("create", "-f", str(HERE / "tenant_crd.yaml"))
    kubectl("wait", "--for=jsonpath={.status.acceptedNames.kind}=Tenant", "crd/tenants.platform.example.com")
    kubectl("create", "secret", "generic", "shop", f"--from-file=kubeconfig={addonctl_sandbox.kubeconfig}")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    command = [
        sys.executable,
        "-m",
        "kopf",
        "run",
        "--standalone",
        "--all-namespaces",
        str(HERE / "tenant_operator.py"),
    ]
    with subprocess.Popen(
        command, env=os.environ | {"ADDONS": str(write_addon(tmp_path)), "METRICS_PORT": str(port)}
    ) as operator:
        yield f"http://127.0.0.1:{port}/metrics"
        operator.terminate()
        assert operator.wait(30) == 0


def test_the_toggle_the_status_the_metrics_and_the_finalizer(metrics_url: str) -> None:
    kubectl("create", "secret", "generic", "broken", "--from-literal=other-key=1")
    apply_tenant("broken", backup=True)
    assert "no kubeconfig" in wait_for("broken", "Failed")["message"]

    apply_tenant("shop", backup=True)
    assert wait_for("shop", "Ready")["status"] == "True"
    assert bucket() == "backups-shop"
    assert b'cluster="shop"' in urllib.request.urlopen(metrics_url).read()

    apply_tenant("shop")
    wait_for("shop", "Unmanaged")
    assert bucket() == "backups-shop"

    apply_tenant("shop", backup=False)
    wait_for("shop", "Removed")
    assert bucket() == ""

    apply_tenant("shop", backup=True)
    wait_for("shop", "Ready")
    kubectl("delete", "tenant", "shop", "--timeout=60s")
    assert bucket() == ""
    assert b'cluster="shop"' not in urllib.request.urlopen(metrics_url).read()
