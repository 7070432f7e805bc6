"""`addonctl sandbox` and `addonctl demo`."""

import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import psutil
import pytest

from addonctl.sandbox.process import free_port
from tests.cluster import throwaway
from tests.support.api import Api
from tests.support.marks import long
from tests.support.world import ADDONCTL


@pytest.fixture
def environment(programs, tmp_path):
    return os.environ | {
        "KUBEBUILDER_ASSETS": str(programs["etcd"].parent),
        "TMPDIR": str(tmp_path),
        "ADDONCTL_CACHE_DIR": str(tmp_path / "cache"),
    }


@pytest.mark.parametrize("stop", [signal.SIGINT, *long(signal.SIGKILL)])
def test_the_sandbox_stays_on_loopback_and_leaves_no_process(environment, tmp_path, stop):
    with subprocess.Popen([ADDONCTL, "sandbox"], stdout=subprocess.PIPE, text=True, env=environment) as running:
        try:
            line = next(line for line in running.stdout if line.startswith("export KUBECONFIG="))
            assert Api(Path(line.strip().partition("=")[2])).list("v1", "Namespace")
            servers = psutil.Process(running.pid).children()
            addresses = {each.laddr.ip for server in servers for each in server.net_connections()}
        finally:
            running.send_signal(stop)
    assert len(servers) == 3
    assert addresses == {"127.0.0.1"}
    assert [each for each in psutil.wait_procs(servers, 10)[1] if each.status() != psutil.STATUS_ZOMBIE] == []
    if stop == signal.SIGINT:
        assert running.returncode == 0
        assert list(tmp_path.iterdir()) == []


def test_the_demo_plays_on_its_own_sandbox(w, environment):
    done = subprocess.run(
        [ADDONCTL, "demo"],
        capture_output=True,
        text=True,
        env=environment | {"KUBECONFIG": str(w.kubeconfig)},
    )
    assert done.returncode == 0, done.stderr
    audited = re.search(r"```text\n(.*?)```", (Path(__file__).parents[2] / "docs" / "audit.md").read_text(), re.DOTALL)[
        1
    ]
    assert audited in done.stdout.partition("1. The platform's toggle")[0]
    assert done.stdout.count("The Backup lives") == 4
    assert done.stdout.count("Audit log: no write.") == 2
    assert "delete deployments/velero" in " ".join(done.stdout.split())
    assert (
        'addonctl_resources_skipped_total{addon="velero",kind="CustomResourceDefinition",reason="foreign"} 1.0'
        in done.stdout
    )
    assert w.requests() == []


def test_the_tests_with_real_pods_refuse_a_cluster_that_is_not_given_up_to_them(w, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(w.kubeconfig))
    w.writes()
    for named, cause in (("", "Name a throwaway"), (w.kubeconfig, "label its kube-system")):
        with pytest.raises(throwaway.NotThrowaway, match=cause):
            throwaway.connect(named, w.folder)
    assert w.writes() == []


def test_a_port_chosen_for_a_server_is_not_given_out_again():
    ports = [free_port() for _ in range(500)]
    assert len(set(ports)) == len(ports)
    socket.create_server(("127.0.0.1", ports[0])).close()
