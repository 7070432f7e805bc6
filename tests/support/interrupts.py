"""Scenarios that write in every way there is, and means to interrupt them at any one write."""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass, field

import addonctl
from tests.support.shapes import hook, with_meta


@dataclass
class Scenario:
    # The documents before and after, by name, and the objects that each then renders.
    addons: list
    # What is interrupted: a function of a cluster.
    act: object
    # These must keep their UIDs, whatever happens next.
    precious: list = field(default_factory=list)
    # These must keep their UIDs unless the addon is disabled.
    steady: list = field(default_factory=list)
    # These must be gone once the addon is enabled.
    dropped: list = field(default_factory=list)
    # What has to be run again before anything else makes sense.
    repeat: bool = False

    def rendered(self):
        found = (each["spec"]["source"].get("manifests", {}).get("objects", self.steady) for each in self.addons)
        return [
            obj for objects in found for obj in objects if "helm.sh/hook" not in obj["metadata"].get("annotations", {})
        ]


def reconciling(addons, state):
    return lambda cluster: cluster.reconcile(addons, {each["metadata"]["name"]: state for each in addons}, timeout=20)


def users_own(w):
    return [w.api.create(w.namespace()), w.api.create(w.config_map("users"))]


def install(w):
    job = hook(w.job(), "pre-install", delete_policy="hook-succeeded")
    addons = [w.addon(w.crd(), w.claim(), w.config_map(), w.deployment(), job, hooks=["pre-install"])]
    return Scenario(addons, reconciling(addons, True), [w.api.create(w.config_map(w.name, namespace="default"))])


def upgrade(w):
    theirs = users_own(w)
    w.enable(w.addon(w.claim(), w.config_map(key="old"), w.config_map("dropped"), w.deployment()))
    adoptable = w.api.create(with_meta(w.account(), labels={"addonctl.dev/addon": "app"}))
    objects = [w.config_map(key="new"), w.account(), w.config_map("added"), w.deployment(app="renamed")]
    addons = [w.addon(*objects, recreate=[{"kind": "Deployment"}])]
    steady = [w.api.get(w.config_map()), adoptable]
    return Scenario(
        addons, reconciling(addons, True), [*theirs, w.api.get(w.claim())], steady, [w.config_map("dropped")]
    )


def hand_over(w):
    theirs = users_own(w)
    w.enable(w.addon(w.account("a"), w.config_map(key="old"), w.claim(), name="a"))
    addons = [w.addon(w.account("a"), name="a"), w.addon(w.config_map(key="new"), w.claim(), name="b")]
    return Scenario(addons, reconciling(addons, True), [*theirs, w.api.get(w.claim())], [w.api.get(w.config_map())])


def take_over(w):
    theirs = users_own(w)
    objects = [w.config_map(), w.deployment(), w.claim()]
    w.helm("install", "app", w.chart_folder(*objects, folder=w.name))
    addon = w.addon(*objects)
    live = [w.api.get(each) for each in objects]
    return Scenario(
        [addon], lambda cluster: cluster.adopt(addon, from_helm="app"), [*theirs, live[2]], live[:2], repeat=True
    )


def removal(w):
    theirs = users_own(w)
    addons = [
        w.addon(w.crd(), w.claim(), w.webhook(resources=["nothing"]), w.service(), w.deployment(), w.config_map())
    ]
    w.enable(addons[0])
    return Scenario(addons, reconciling(addons, False), [*theirs, w.api.get(w.crd()), w.api.get(w.claim())])


SCENARIOS = [install, upgrade, hand_over, take_over, removal]


def at_write(proxy, number, rule):
    """Applies `await rule(call)` to that write. Returns the list in which it notes the call."""
    seen, hit = [], []

    async def counting(call):
        if call.write and len(seen.append(call) or seen) == number:
            hit.append(call)
            return await rule(call)
        return None

    proxy.rule = counting
    return hit


def crash(w, proxy, number, committed, act):
    """Runs `act` until that write, and no further: nothing after it reaches the server. Whether it got that far."""

    async def run():
        loop, dead = asyncio.get_running_loop(), asyncio.Event()

        async def nothing_more(call):
            await call.stall()

        async def die(call):
            proxy.rule = nothing_more
            if committed:
                await call.forward()
            while proxy.writing:
                await asyncio.sleep(0.005)
            loop.call_soon_threadsafe(dead.set)
            await call.stall()

        hit = at_write(proxy, number, die)
        async with addonctl.connect(proxy.kubeconfig, owner=w.name) as cluster:
            work, death = asyncio.create_task(act(cluster)), asyncio.create_task(dead.wait())
            await asyncio.wait([work, death], return_when=asyncio.FIRST_COMPLETED)
            for task in (work, death):
                task.cancel()
                with suppress(asyncio.CancelledError):
                    await task
        return bool(hit)

    return asyncio.run(run())


def target_of(call):
    """The path of the object that a write is for."""
    return f"{call.path}/{json.loads(call.body)['metadata']['name']}" if call.method == "POST" else call.path
