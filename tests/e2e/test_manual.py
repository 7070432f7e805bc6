"""The manual's examples, run as they stand."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from addonctl.cli.demo import STORY
from tests.support.controllers import ROOT


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_readme_the_move_from_helm_and_the_library(alone):
    w = alone
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {
        "KUBECONFIG": str(w.kubeconfig),
        "PATH": path,
        "KUBECACHEDIR": str(w.folder / "kubectl"),
    }

    def run(*command):
        done = subprocess.run(command, cwd=w.folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    (w.folder / "hello.yaml").write_text(blocks("README.md", "yaml")[0])
    shown = run("bash", "-ec", next(each for each in blocks("README.md", "sh") if "hello.yaml" in each))
    assert "2 created" in shown and "1 deleted, 1 kept" in shown

    shutil.copytree(STORY / "chart", w.folder / "velero")
    run("helm", "install", "velero", "./velero", "-n", "velero", "--create-namespace", "--set", "bucket=mine")
    server = w.api.get(w.make("apps/v1", "Deployment", "velero", "velero"))
    (w.folder / "velero.yaml").write_text(blocks("docs/moving-from-helm.md", "yaml")[0])
    for block in blocks("docs/moving-from-helm.md", "sh"):
        run("bash", "-ec", block)
    assert w.api.get(server)["spec"] == server["spec"]

    assert "velero ready" in run(sys.executable, "-c", blocks("docs/library.md", "python")[0])
    assert w.api.alive(server)
