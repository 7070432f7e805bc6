"""Reading what `addonctl import` prints, and running the commands in it."""

import base64
import os
import subprocess
from pathlib import Path

from addonctl.model import yamlio
from addonctl.model.schema import API_VERSION
from tests.support.world import ADDONCTL


def specs(done):
    """Each printed Addon's spec, by name."""
    documents = [each.value for each in yamlio.parse(done.stdout.encode(), "stdout")]
    return {each["metadata"]["name"]: each["spec"] for each in documents}


def addon(done, name):
    return {"apiVersion": API_VERSION, "kind": "Addon", "metadata": {"name": name}, "spec": specs(done)[name]}


def assert_named(done, *texts):
    for text in texts:
        assert text in done.stderr
        assert any(text in line for line in done.stdout.splitlines() if line.startswith("#")), text


def assert_not_printed(done, *secrets):
    for form in (form for each in secrets for form in (each, base64.b64encode(each.encode()).decode().rstrip("="))):
        assert form not in done.stdout + done.stderr


def create_secrets(done, check=True):
    """Runs each command in the comments as it is printed, from another folder."""
    commands = [line[1:] for line in done.stdout.splitlines() if line.startswith("#   addonctl ")]
    assert commands
    env = os.environ | {"PATH": f"{Path(ADDONCTL).parent}{os.pathsep}{os.environ['PATH']}"}
    ran = subprocess.run(["sh", "-ec", "\n".join(commands)], env=env, cwd="/", capture_output=True, text=True)
    assert not (check and ran.returncode), ran.stderr
    return ran
