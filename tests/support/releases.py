"""An earlier release of addonctl, out of this repository's history."""

import os
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.controllers import ROOT
from tests.support.servers import need
from tests.support.world import ADDONCTL


def unpack(commit, folder):
    archive = subprocess.run([need("git"), "-C", ROOT, "archive", commit, "addonctl"], capture_output=True)
    if archive.returncode:
        give_up = pytest.fail if os.environ.get("TEST_REQUIRE_ALL") else pytest.skip
        give_up(f"the commit {commit} is not in this checkout: {archive.stderr.decode().strip()}")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    with release(folder):
        # Python then names each file that it loads.
        verbose = os.environ | {"PYTHONVERBOSE": "1"}
        loaded = subprocess.run([ADDONCTL, "--version"], capture_output=True, text=True, env=verbose).stderr
    assert str(folder / "addonctl" / "cli" / "app.py") in loaded
    assert f"{ROOT / 'addonctl'}{os.sep}" not in loaded
    return folder


@contextmanager
def release(folder):
    """Commands and controllers that start in here are that release's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder))
        yield
