"""`addonctl.Controller` in a host's process."""

import asyncio
import tempfile
from pathlib import Path

import psutil
import pytest
from prometheus_client import CollectorRegistry

import addonctl
from tests.support import planes
from tests.support.world import World


class Host:
    def __init__(self):
        self.snapshots, self.results = asyncio.Queue(), asyncio.Queue()

    async def watch(self):
        while True:
            snapshot = await self.snapshots.get()
            if isinstance(snapshot, Exception):
                raise snapshot
            yield snapshot

    async def on_result(self, cluster, result):
        await self.results.put((cluster, result))

    async def shows(self, *clusters):
        """The first result that is not progressing."""
        await self.snapshots.put(clusters)
        while (result := (await asyncio.wait_for(self.results.get(), 30))[1]).phase == "progressing":
            pass
        return result


@pytest.fixture
def no_node(programs, tmp_path, private_home):
    """The simulated node runs in this process, and opens sockets of its own."""
    with planes.sandbox(simulate_node=False) as sandbox:
        yield World(sandbox, tmp_path)


@pytest.mark.parametrize("moment", ["at rest", "while rendering"])
async def test_cancelling_leaves_no_task_socket_file_or_process(no_node, moment, monkeypatch):
    w = no_node
    monkeypatch.setattr(tempfile, "tempdir", str(w.folder / "tmp"))
    monkeypatch.setattr("addonctl.scratch._MEMORY", w.folder / "tmp")
    (w.folder / "tmp").mkdir()
    slow = '{{ range until 200 }}{{ $_ := genPrivateKey "rsa" }}{{ end }}' if moment == "while rendering" else ""
    addon, host, me, registry = w.chart(w.config_map(), slow), Host(), psutil.Process(), CollectorRegistry()
    hosts_own = asyncio.create_task(asyncio.sleep(60))

    def held():
        ours = {
            each.laddr for each in me.net_connections() if each.raddr and w.api.server.endswith(f":{each.raddr.port}")
        }
        return asyncio.all_tasks(), ours, {each.pid for each in me.children()}, list(Path(w.folder / "tmp").iterdir())

    before = held()
    controller = addonctl.Controller([addon], clusters=host, registry=registry, on_result=host.on_result, owner=w.name)
    running = asyncio.create_task(controller.run())
    cluster = addonctl.ManagedCluster("one", w.kubeconfig.read_bytes(), states={"app": True})
    if slow:
        await host.snapshots.put([cluster])
        while len(list((w.folder / "tmp").glob("*/*/output"))) < 2:
            await asyncio.sleep(0.02)
        await asyncio.sleep(0.1)
    else:
        assert (await host.shows(cluster)).phase == "ready"
        assert registry.get_sample_value("addonctl_resources_created_total", {"addon": "app", "kind": "ConfigMap"}) == 1
    assert held() != before
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    tasks, sockets, children, files = held()
    if sockets - before[1]:
        # On a busy machine the server may be slow to answer a goodbye.
        await asyncio.sleep(2)
        sockets = held()[1]
    assert (tasks, sockets - before[1], children, files) == (before[0], set(), before[2], [])
    assert hosts_own.cancel()


async def test_what_a_provider_leaves_out_pauses_or_gets_wrong_changes_nothing(w):
    host = Host()
    controller = addonctl.Controller(
        [w.addon(w.config_map(), state="disabled")], clusters=host, on_result=host.on_result, owner=w.name
    )
    running = asyncio.create_task(controller.run())

    def cluster(**given):
        return addonctl.ManagedCluster("one", **{"kubeconfig": w.kubeconfig} | given)

    assert (await host.shows(cluster(states={"app": "enabled"}))).phase == "ready"
    w.writes()
    assert (await host.shows(cluster())).phase == "unmanaged"
    assert "is not a state" in (await host.shows(cluster(states={"app": 0}))).message
    assert 'Did you mean "app"' in (await host.shows(cluster(states={"apps": False}))).message
    assert "cannot read" in (await host.shows(cluster(states={"app": False}, kubeconfig="/gone"))).message
    for snapshot in ([cluster(states={"app": False}, paused=True)], [], KeyError("the host's own")):
        await host.snapshots.put(snapshot)
        await asyncio.sleep(0.2)
    with pytest.raises(KeyError):
        await running
    assert w.writes() == []
