"""The controller over simulated clusters that each install several small charts for themselves."""

import base64
import json
import os
import shutil
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from benchmarks import measure, simulated
from tests.support import controllers, planes, templates
from tests.support.controllers import VERSION, controller, put
from tests.support.fleets import join, over_secrets, report_of, stage
from tests.support.world import World

SERVERS, SHARDS, HANGING = 2, 2, 20
# One period of the default --resync. After a quick install, it ends before most watches are first renewed.
REST_SECONDS = 600
FIVE = ("generated", "lookup", "plain1", "plain2", "plain3")


def chart(w, name, **values):
    """Four objects and a Secret. In "generated", its password is random. In "lookup", it is kept by `lookup`."""
    secret = {"generated": templates.SECRET, "lookup": templates.REMEMBERING}.get(name)
    secret = secret.replace("keys", name) if secret else w.secret(name)
    settings = w.config_map(name, key="{{ .Values.key }}")
    objects = secret, settings, w.account(name), w.service(name, clusterIP="None"), w.deployment(name)
    return w.chart(*objects, name=name, values={"key": "first"} | values)


@dataclass
class Platform:
    w: World
    addons: tuple[str, ...]
    kubeconfigs: list[Any]
    # While its value is true, the clusters whose names begin with "hanging" answer nothing.
    hanging: Any

    def join(self, name, number=0, env="production"):
        config = self.kubeconfigs[number % len(self.kubeconfigs)](name)
        return self.w.api.label(join(self.w, name, config, **dict.fromkeys(self.addons, "enabled")), {"env": env})

    def join_all(self, size, prefix="c"):
        def env(number):
            return "canary" if number < size / 100 else "staging" if number < size / 10 else "production"

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda number: self.join(f"{prefix}{number}", number, env(number)), range(size)))

    def status(self):
        return self.w.api.get(over_secrets(self.w))["status"]

    def reports(self):
        return self.w.api.list(VERSION, "ClusterReport")

    def until_ready(self, size):
        return measure.until(lambda: self.status().get("ready") == size, pause=0.5)


@contextmanager
def platform(folder, addons, **spec):
    hanging = simulated.PROCESSES.Value("b", False)
    with ExitStack() as stack:
        w = World(stack.enter_context(planes.sandbox(simulate_node=False)), folder)
        controllers.install(w.sandbox)
        rule = simulated.OwnNamespaces(w.name, hanging)
        servers = [World(stack.enter_context(planes.sandbox()), folder, w.name) for _ in range(SERVERS)]
        for name in addons:
            put(w, chart(w, name))
        put(w, over_secrets(w, *addons, **spec))
        yield Platform(w, addons, [stack.enter_context(simulated.clusters_on(each, rule)) for each in servers], hanging)


@contextmanager
def shards(w, count):
    """Each start is that of a new pod: its cache on disk is empty."""
    os.environ["ADDONCTL_CACHE_DIR"] = str(w.folder / "cache")
    shutil.rmtree(w.folder / "cache", ignore_errors=True)
    with ExitStack() as stack:
        yield [stack.enter_context(controller(w, f"--shard={n}/{count}", show_log=False)) for n in range(count)]


def cpu(running):
    return sum(measure.cpu(each.process.pid) for each in running)


def megabytes(running):
    return " + ".join(f"{measure.memory(each.process.pid):.0f}" for each in running)


def cpu_after_a_restart(found, size, count=1):
    """Up to the last addon's first pass. That includes Helm's processes, and not the controller's own start."""
    with shards(found.w, count) as running:
        before = cpu(running)
        measure.until(lambda: sum(measure.ready_passes(each) for each in running) >= size * len(found.addons), pause=1)
        time.sleep(2)
        return (cpu(running) - before) / size / len(found.addons)


def helms_cpu(w, name):
    values = w.save({"key": "first"}, name="values.json")
    command = ["helm", "upgrade", "--install", name, w.folder / name, "-f", values, "-n", w.name]
    costs = [measure.process([*command, f"--kubeconfig={w.kubeconfig}"]).cpu for _ in range(8)]
    return statistics.median(costs[1:])


def restart(arguments, folder):
    size = arguments.size or 100
    print("| Addons on each cluster | CPU ms for each addon | Helm's CPU ms | x Helm |\n|---|---|---|---|")
    for addons in (("generated",), ("lookup",), FIVE):
        with platform(folder, addons) as found:
            found.join_all(size)
            with shards(found.w, 1):
                found.until_ready(size)
            ours, helms = cpu_after_a_restart(found, size), helms_cpu(found.w, addons[0])
            print(f"| {', '.join(addons)} | {ours * 1000:.1f} | {helms * 1000:.0f} | {ours / helms:.2f} |", flush=True)


def first_passes(found, prefix, repeats):
    """Seconds from each new cluster's Secret until its report has a result for every addon."""

    def has_passed(cluster):
        addons = (found.w.api.get(report_of(cluster)) or {}).get("status", {}).get("addons", ())
        return addons and all(each.get("installed") for each in addons)

    seconds = []
    for number in range(repeats):
        cluster = found.join(f"{prefix}{number}", number)
        seconds.append(measure.until(lambda cluster=cluster: has_passed(cluster), pause=0.02))
        time.sleep(0.5)
    return seconds


def hanging(arguments, folder):
    """The clusters hang in the middle of a pass over each of their addons."""
    with platform(folder, (*FIVE, "plain4", "plain5")) as found, shards(found.w, 1):
        found.join_all(HANGING, "hanging")
        found.until_ready(HANGING)
        calm = first_passes(found, "before", arguments.repeats)
        found.hanging.value = True
        for number, report in enumerate(found.reports()):
            if ".hanging" in report["metadata"]["name"]:
                found.w.api.patch(report, {"metadata": {"annotations": {"addonctl.dev/reconcile": str(number)}}})
        troubled = first_passes(found, "beside", arguments.repeats)
        print(f"with none: {measure.spread(calm)} s; while {HANGING} hang: {measure.spread(troubled)} s; ", end="")
        print(f"{statistics.median(troubled) / statistics.median(calm):.2f} x, the first {troubled[0]:.3f} s")


def roll(found, size):
    """Seconds until every cluster is ready on a new revision, and the most bytes that its record has had."""
    w, before, sizes = found.w, found.status()["addons"][-1]["revision"], []

    def is_complete():
        records = w.api.list("v1", "Secret", "addonctl-system", "addonctl.dev/rollout")
        sizes.extend(len(base64.b64decode(data)) for each in records for data in each["data"].values())
        status = found.status()["addons"][-1]
        return status["lastGoodRevision"] != before and status["updated"] == size

    put(w, chart(w, found.addons[-1], key="second"))
    return measure.until(is_complete, pause=0.5), max(sizes)


def rollout(arguments, folder):
    stages = [stage(name) for name in ("canary", "staging", "production")]
    for size in ((arguments.size or 1000) // 10, arguments.size or 1000):
        with platform(folder, FIVE, rollout={"stages": stages, "maxInProgress": "10%"}) as found:
            found.join_all(size)
            with shards(found.w, SHARDS) as running:
                install = measure.Cost(found.until_ready(size), cpu(running))
                print(f"{size} clusters: installed in {install.seconds:.0f} s, {install.cpu:.0f} s of CPU", flush=True)
                seconds, record = roll(found, size)
                rolling = measure.Cost(seconds, cpu(running) - install.cpu)
                status, reports = (len(json.dumps(each)) for each in (found.status(), found.reports()))
                print(
                    f"  a rollout: {seconds:.1f} s, {rolling.cpu:.1f} s of CPU; {megabytes(running)} MB; "
                    f"bytes of its record {record:,}, of the Fleet's status {status:,}, of all reports {reports:,}",
                    flush=True,
                )
                if size >= 1000:
                    without_resyncs(running, install, rolling)


def without_resyncs(running, install, rolling):
    """Resyncs go on meanwhile, for ten times the clusters and ten times as long."""
    cores = measure.cores([each.process.pid for each in running], REST_SECONDS)
    # On average, half of the clusters are installed during the install.
    installing, rolled = install.cpu - install.seconds * cores / 2, rolling.cpu - rolling.seconds * cores
    print(f"  at rest: {cores:.3f} cores over {REST_SECONDS} s")
    print(f"  CPU beyond that: {installing:.0f} s for the install, {rolled:.1f} s for the rollout")
