"""These tests run real pods, on the one cluster that TEST_CLUSTER names. CONTRIBUTING.md says how to make it."""

import os
import secrets

import pytest

from tests.cluster import throwaway
from tests.cluster.workbench import Workbench


@pytest.fixture(scope="session")
def cluster(programs, tmp_path_factory):
    """With config/default deployed."""
    try:
        found = throwaway.connect(os.environ.get("TEST_CLUSTER", ""), tmp_path_factory.mktemp("cluster"))
    except throwaway.NotThrowaway as refusal:
        pytest.exit(str(refusal), 2)
    found.deploy_controller()
    return found


@pytest.fixture(scope="session")
def workbench(cluster):
    return Workbench(cluster)


@pytest.fixture
def w(cluster, tmp_path):
    corner = throwaway.Corner(cluster, f"t{secrets.token_hex(4)}", tmp_path)
    yield corner
    print(cluster.kubectl("get", "pods,events", "-n", corner.name))
    print(cluster.kubectl("logs", "-n", throwaway.SYSTEM, "-l", throwaway.CONTROLLER, "--tail=40"))
