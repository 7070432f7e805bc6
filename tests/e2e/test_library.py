"""The library as a guest in its host."""

import asyncio
import json
import logging
import signal

import pytest
from prometheus_client import REGISTRY, CollectorRegistry

import addonctl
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
