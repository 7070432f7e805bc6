"""Builds the Dockerfile with buildah, and runs the controller from the image. TEST_BASE_IMAGE names another base."""

import os
import shutil
import signal
import subprocess

import psutil

from tests.support.controllers import ROOT, put, reaches
from tests.support.servers import need
from tests.support.templates import SECRET


def buildah(*arguments):
    return [need("buildah"), "--storage-driver=vfs", *map(str, arguments)]


def test_the_controller_runs_from_the_image(home, monkeypatch):
    w = home
    monkeypatch.delenv("DOCKER_CONFIG")
    base = ["--pull-never", f"--build-arg=BASE={name}"] if (name := os.environ.get("TEST_BASE_IMAGE")) else []
    subprocess.run(buildah("build", "--isolation=chroot", *base, "-t", w.name, ROOT), check=True)
    container = subprocess.check_output(buildah("from", "--pull-never", w.name), text=True).strip()
    try:
        shutil.copy(w.sandbox.kubeconfig("controller"), w.folder / "kubeconfig")
        w.chart_folder(SECRET, w.deployment())
        w.folder.chmod(0o755)
        inside = buildah("run", "--isolation=chroot", f"--volume={w.folder}:/given:ro", container, "--")
        probe = (
            "id -u; find /opt /usr /etc -writable -not -type l; find /opt/addonctl -path '*/addonctl/*' "
            "-name 'manager*.pyc'"
        )
        user, *files = subprocess.check_output([*inside, "sh", "-c", probe], text=True).split()
        assert (user, {file.endswith(".pyc") for file in files}) == ("65532", {True})

        # ssh refuses a user who has no name, which only shows once it reads its configuration.
        subprocess.run([*inside, "sh", "-ec", "git --version; ssh -G localhost; cosign version"], check=True)

        patch = {"target": {"kind": "Deployment"}, "patch": "- {op: add, path: /spec/replicas, value: 3}"}
        addon = put(w, w.document({"helm": {"chart": "chart"}}, patches=[patch]), state="enabled")
        flags = ["--kubeconfig=/given/kubeconfig", "--source-root=/given", "--leader-elect", f"--owner={w.name}"]
        with subprocess.Popen([*inside, "addonctl", "run", *flags]) as running:
            try:
                reaches(w, addon, "ready", 60)
                assert w.api.get(w.deployment())["spec"]["replicas"] == 3
            finally:
                for each in psutil.Process(running.pid).children(recursive=True):
                    if each.name() == "addonctl":
                        each.send_signal(signal.SIGTERM)
        assert running.returncode == 0
    finally:
        subprocess.run(buildah("rm", container))
        subprocess.run(buildah("rmi", w.name))
