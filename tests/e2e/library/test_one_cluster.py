"""The library as a guest in its host."""

import asyncio
import base64
import json
import logging
import signal
import traceback

import pytest
from prometheus_client import REGISTRY, CollectorRegistry

import addonctl
from addonctl.sandbox.process import free_port
from tests.support.shapes import simulated, with_meta


def test_counts_go_into_the_callers_registry(w):
    registry, shared = CollectorRegistry(), set(REGISTRY._names_to_collectors)
    w.api.create(w.namespace(), with_meta(w.account(), labels=w.marks))

    def reconcile(value, state):
        addon = w.addon(w.account(), w.claim(), w.config_map(key=value))
        w.call(lambda cluster: cluster.reconcile([addon], {"app": state}), registry=registry, name="one")

    def total(word, kind, **labels):
        return registry.get_sample_value(f"addonctl_resources_{word}_total", {"addon": "app", "kind": kind, **labels})

    def now():
        samples = next(family for family in registry.collect() if family.name == "addonctl_resources").samples
        return {(each.labels["status"], each.labels["reason"]): each.value for each in samples}

    for value in ("1", "1", "2"):
        reconcile(value, True)
    assert now() == {("skipped", "foreign"): 1, ("adopted", ""): 1, ("created", ""): 2}
    for _ in range(2):
        reconcile("2", False)
    assert now() == {("skipped", "foreign"): 1, ("kept", "volume"): 1}
    assert [total(word, "ConfigMap") for word in ("created", "updated", "deleted")] == [1, 1, 1]
    assert total("adopted", "ServiceAccount") == total("skipped", "Namespace", reason="foreign") == 1
    assert total("kept", "PersistentVolumeClaim", reason="volume") == 1
    assert registry.get_sample_value(
        "addonctl_addon_info", {"cluster": "one", "addon": "app", "state": "disabled", "phase": "removed"}
    )
    assert set(REGISTRY._names_to_collectors) == shared


def test_a_toggle_of_none_overrides_the_documents_state(w):
    addon = w.addon(w.config_map(), state="disabled")
    w.enable(addon)
    assert w.reconcile(addon, states={"app": None})["app"].phase is addonctl.Phase.UNMANAGED
    with pytest.raises(addonctl.InvalidInput, match="0"):
        w.reconcile(addon, states={"app": 0})
    with pytest.raises(addonctl.InvalidInput, match="as a list"):
        w.call(lambda cluster: cluster.reconcile(addon))
    assert w.api.alive(w.config_map())


async def test_it_leaves_the_host_as_it_was_also_when_cancelled(w):
    host = asyncio.create_task(asyncio.sleep(60))
    before = asyncio.all_tasks(), list(logging.root.handlers), signal.getsignal(signal.SIGTERM)
    waiting = asyncio.Event()

    async def use():
        async with addonctl.connect(json.loads(w.kubeconfig.read_text()), owner=w.name) as cluster:
            addon = w.chart(simulated(w.deployment(), "hang"), state="enabled")
            await cluster.reconcile([addon], wait=True, progress=lambda _, text: "Deployment" in text and waiting.set())

    task = asyncio.create_task(use())
    await waiting.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert (asyncio.all_tasks(), logging.root.handlers, signal.getsignal(signal.SIGTERM)) == before
    assert host.cancel()


async def test_bytes_are_untrusted_and_no_error_quotes_content_that_is_given_as_a_path(w):
    content, ran = w.kubeconfig.read_bytes(), w.folder / "ran"
    async with addonctl.connect(content, owner=w.name) as cluster:
        assert len(await cluster.status()) == 0
    config = json.loads(content)
    token, config["users"][0]["user"] = config["users"][0]["user"]["token"], {"exec": {"command": f"touch {ran}"}}
    short = f"users: [{{user: {{token: {token}}}}}]"
    for given in (json.dumps(config).encode(), content.decode(), base64.b64encode(content).decode(), short, 7):
        with pytest.raises(addonctl.InvalidInput) as raised:
            async with addonctl.connect(given):
                pass
        told = "".join(traceback.format_exception(raised.value))
        assert token not in told and base64.b64encode(content)[40:80].decode() not in told
    assert not ran.exists()


async def test_values_progress_history_rollback_and_dropped_metrics(w):
    addon, lines, registry = w.chart(w.config_map(key="{{ .Values.key }}"), state="enabled"), [], CollectorRegistry()

    async def progress(name, text):
        await asyncio.sleep(0.01)
        lines.append(text)

    async with addonctl.connect(w.kubeconfig, owner=w.name, registry=registry, name="one") as cluster:
        result = await cluster.reconcile([addon], values={"app": {"key": "1"}}, progress=progress)
        assert lines[-1] == "ready" and "app" in result and "other" not in result
        with pytest.raises(addonctl.RollbackRefused):
            await cluster.rollback("app")
        with pytest.raises(addonctl.InvalidInput, match='mean "app"'):
            await cluster.reconcile([addon], values={"apps": {"key": "2"}})
        assert (await cluster.plan([addon], values={"app": {"key": "2"}})).changed
        await cluster.reconcile([addon], values={"app": {"key": "2"}})
        assert [each.changes for each in await cluster.history("app")] == [("first revision",), ("values.key",)]
        assert (await cluster.rollback("app", preview=True)).changed and w.api.get(w.config_map())["data"]["key"] == "2"
        assert (await cluster.rollback("app", to=1)).ok and w.api.get(w.config_map())["data"]["key"] == "1"

        async def failing(name, text):
            raise KeyError("the host's own")

        with pytest.raises(KeyError):
            await cluster.reconcile([addon], values={"app": {"key": "1"}}, progress=failing)
    addonctl.drop_metrics(registry, "one")
    assert [each for family in registry.collect() for each in family.samples] == []


async def test_render_needs_no_cluster_and_hides_secrets(w):
    addon = w.chart(
        w.secret(password="{{ .Values.key }}"), w.config_map(key="{{ required `give key` .Values.key | len }}")
    )
    rendered = await addonctl.render(addon, values={"key": "canary-value"})
    assert rendered[0]["data"] == {"key": "12"} and "canary" not in json.dumps(rendered)
    with pytest.raises(addonctl.SourceError, match="give key"):
        await addonctl.render(addon)
    with pytest.raises(addonctl.InvalidInput, match='the argument "kube_version"'):
        await addonctl.render(addon, kube_version="new")


async def test_a_cluster_that_is_away_is_told_apart_and_its_error_names_no_flag(w):
    config = json.loads(w.kubeconfig.read_text())
    config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{free_port()}"
    async with addonctl.connect(config, request_timeout=0.2) as cluster:
        with pytest.raises(addonctl.ClusterError, match='the argument "kubeconfig"') as raised:
            await cluster.status()
    assert "--" not in str(raised.value)
