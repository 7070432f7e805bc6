import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support import controllers, planes  # noqa: E402
from tests.support.proxy import Proxy  # noqa: E402
from tests.support.world import World  # noqa: E402


def pytest_collection_modifyitems(items):
    """The slowest first and the quickest last, so that the workers end together."""
    slowest = ("test_stateful_fleet.py", "test_stateful.py", "test_data_stays.py", "test_races.py", "test_crashes.py")
    items.sort(key=lambda item: (item.path.parent.name == "unit", item.path.name not in slowest))


@pytest.fixture(scope="session")
def programs():
    """Helm, kubectl and Kustomize, on PATH."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", planes.path_with_programs())
        yield planes.programs()


@pytest.fixture(scope="session")
def sandbox(programs):
    with planes.sandbox() as running:
        yield running


@pytest.fixture
def own_sandbox(programs):
    """For tests whose names are not their own choice, or that stop a server."""
    with planes.sandbox() as running:
        yield running


@pytest.fixture
def private_home(programs, tmp_path, monkeypatch):
    """No test reads or writes the developer's Helm settings, cache or kubeconfig."""
    for name in (
        "HELM_CONFIG_HOME",
        "HELM_CACHE_HOME",
        "HELM_DATA_HOME",
        "DOCKER_CONFIG",
        "ADDONCTL_CACHE_DIR",
    ):
        monkeypatch.setenv(name, str(tmp_path / "home" / name.lower()))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "home" / "no-kubeconfig"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    return tmp_path / "home"


@pytest.fixture
def w(sandbox, tmp_path, private_home):
    world = World(sandbox, tmp_path)
    yield world
    # An unreadable inventory of any installation keeps every CRD from `deleteUnused`, in the next test too.
    selector = f"addonctl.dev/inventory,addonctl.dev/owner={world.name}"
    world.api.call("DELETE", f"/api/v1/namespaces/addonctl-system/secrets?labelSelector={selector}")


@pytest.fixture
def alone(own_sandbox, tmp_path, private_home):
    return World(own_sandbox, tmp_path)


@pytest.fixture
def proxy(w):
    token = w.sandbox.access("addonctl").user["token"]
    with planes.entered(Proxy(w.api, token, w.folder / "proxy.kubeconfig").running()) as running:
        yield running


@pytest.fixture(scope="session")
def corpus():
    if not os.environ.get("ADDONCTL_CORPUS"):
        pytest.skip("ADDONCTL_CORPUS does not name a folder of upstream manifests; see CONTRIBUTING.md")
    return Path(os.environ["ADDONCTL_CORPUS"]).resolve()


@pytest.fixture(scope="session")
def installed(sandbox):
    controllers.install(sandbox)


@pytest.fixture
def home(w, installed):
    """A world on a cluster that has config/ applied, and no documents."""
    controllers.clear(w)
    w.requests()
    return w


@pytest.fixture(scope="session")
def far_sandboxes(programs):
    with planes.sandbox() as one, planes.sandbox() as two:
        yield one, two


@pytest.fixture
def far(w, far_sandboxes):
    """The same test's corner on two more clusters."""
    return [World(each, w.folder, w.name) for each in far_sandboxes]
