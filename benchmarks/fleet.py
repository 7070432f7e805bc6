"""The controller over simulated clusters: many cluster objects that share a few real API servers."""

import json
import random
import shutil
import socket
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from addonctl.controller.informers.drift import DRIFT_WINDOW_SECONDS
from addonctl.sandbox.process import free_port
from benchmarks import measure
from benchmarks.simulated import OneInstall, clusters_on
from tests.support import controllers, planes
from tests.support.controllers import controller, put
from tests.support.fleets import join, over_secrets, reported, toggle
from tests.support.world import World

SHARED_SERVERS, DEAD = 2, 20


@contextmanager
def platform(arguments, folder):
    """The platform's world, a way to add a simulated cluster, the shared servers' worlds, and one more server's."""
    spec = measure.source_of(arguments)
    (kind,) = spec["source"]
    (key,) = spec["source"][kind]
    source = Path(spec["source"][kind][key])
    spec["source"][kind][key] = str((shutil.copytree if source.is_dir() else shutil.copy)(source, folder / source.name))
    with ExitStack() as stack:
        w = World(stack.enter_context(planes.sandbox()), folder)
        worlds = [World(stack.enter_context(planes.sandbox()), folder, w.name) for _ in range(SHARED_SERVERS + 1)]
        controllers.install(w.sandbox)
        put(w, w.document(**spec, namespace=arguments.namespace))
        put(w, over_secrets(w))
        rule = OneInstall(w.name, w.api.path(w.inventory()))
        fronts = [stack.enter_context(clusters_on(each, rule)) for each in worlds[:-1]]

        def simulate(name, number):
            return join(w, name, fronts[number % len(fronts)](name), app="enabled")

        yield w, simulate, worlds[:-1], worlds[-1]


def at(config, port):
    config = json.loads(config.read_text())
    config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{port}"
    return config


def first_write(w, cluster, lone, state):
    """The seconds, and addonctl's requests, from a toggle until the cluster's own server has seen a write."""
    seen = []

    def has_written():
        seen.extend(each for each in lone._audit.read() if each.user == "addonctl")
        return any(each.write for each in seen)

    lone.requests()
    toggle(w, cluster, state)
    return measure.until(has_written, 60), [each.write for each in seen].index(True)


def toggles(w, cluster, lone, when):
    """A disable takes much longer than an enable, so each has its own median."""
    found = {"disabled": [], "enabled": []}
    for state, phase in [("disabled", "removed"), ("enabled", "ready")] * 5:
        found[state].append(first_write(w, cluster, lone, state))
        reported(w, cluster, phase, "app", 120)
    for state, results in found.items():
        seconds, requests = zip(*results, strict=True)
        print(
            f"{state} {when}: the first write after {measure.spread(seconds)} s "
            f"and {statistics.median(requests)} requests",
            flush=True,
        )


def many_clusters(arguments, folder):
    size = arguments.size or 1000
    with (
        platform(arguments, folder) as (w, simulate, shared, lone),
        socket.create_server(("127.0.0.1", 0)) as silent,
    ):
        with controller(w, show_log=False) as running:
            # One cluster installs on each shared server. The others then find it installed, and watch it.
            first = [join(w, "timed", lone.kubeconfig, app="enabled"), *(simulate(f"first{n}", n) for n in (0, 1))]
            for cluster in first:
                reported(w, cluster, "ready", seconds=120)
            base = measure.memory(running.process.pid)
        for number in range(DEAD):
            port = silent.getsockname()[1] if number % 2 else free_port()
            join(w, f"dead{number}", at(lone.kubeconfig, port), app="enabled")
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda n: simulate(f"c{n}", n), range(len(first), size)))
        with controller(w, "--removal-delay=0", show_log=False) as running:
            pid = running.process.pid
            seconds = measure.until(lambda: w.api.get(over_secrets(w))["status"]["ready"] >= size, pause=1)
            failures = sum('"failed"' in line and ".dead" not in line for line in running.log.open())
            print(
                f"{size} clusters and {DEAD} dead ones: ready {seconds:.0f} s after a start, "
                f"with {measure.cpu(pid):.0f} s of CPU, and {failures} failed passes on the living"
            )
            toggles(w, first[0], lone, "as soon as all are ready")
            if size >= 1000:
                at_rest(pid, shared)
                toggles(w, first[0], lone, "at rest")
            used, peak = measure.memory(pid), measure.memory(pid, "VmHWM")
            print(
                f"{used:.0f} MB, at the peak {peak:.0f} MB, against {base:.0f} MB for {len(first)} clusters: "
                f"{(used - base) / (size - len(first)):.2f} MB for each; {psutil.Process(pid).num_fds()} open files"
            )


def at_rest(pid, shared):
    # Until the last clusters' watches are open.
    time.sleep(20)
    for each in shared:
        each.requests()
    # Long enough for every watch to be renewed.
    thirds = [measure.cores([pid], DRIFT_WINDOW_SECONDS / 3) for _ in range(3)]
    print(
        f"at rest: {sum(thirds) / 3:.3f} cores over {DRIFT_WINDOW_SECONDS:.0f} s "
        f"(by thirds: {', '.join(f'{each:.3f}' for each in thirds)}); "
        f"writes to the clusters meanwhile: {sum(len(each.writes()) for each in shared)}",
        flush=True,
    )


def churn(arguments, folder):
    """Clusters and addons come and go under new names, a toggle flips, and objects drift."""
    with (
        platform(arguments, folder) as (w, simulate, shared, lone),
        controller(w, "--removal-delay=0", show_log=False) as running,
    ):
        process, chance, timed = (
            psutil.Process(running.process.pid),
            random.Random(0),
            join(w, "timed", lone.kubeconfig),
        )
        began, rounds, reports = time.monotonic(), 0, 0
        print("| Minute | Rounds | MB | Tasks | Open files | Series |\n|---|---|---|---|---|---|")
        while reports <= 5:
            rounds += 1
            clusters = [simulate(f"c{rounds}-{n}", n) for n in range(len(shared))]
            addon = put(w, w.addon(w.config_map(f"c{rounds}"), name=f"a{rounds}"), state="enabled")
            for state, phase in (("enabled", "ready"), ("disabled", "removed")):
                toggle(w, timed, state)
                reported(w, timed, phase, "app", 120)
            controllers.reaches(w, addon, "ready")
            w.api.patch(w.config_map(f"c{rounds}"), {"data": {"key": str(chance.random())}})
            controllers.reaches(w, put(w, w.document(None, f"a{rounds}"), state="disabled"), "removed")
            for cluster in clusters:
                reported(w, cluster, "ready", seconds=120)
            for each in (addon, *clusters):
                w.api.delete(each)
            if time.monotonic() - began >= reports * arguments.minutes * 12:
                # Idle connections close after 15 s.
                time.sleep(20)
                row = (
                    measure.memory(process.pid),
                    running.metric("addonctl_tasks"),
                    process.num_fds(),
                    len(running.samples()),
                )
                print(
                    f"| {(time.monotonic() - began) / 60:.0f} | {rounds} | "
                    + " | ".join(f"{each:.0f}" for each in row)
                    + " |",
                    flush=True,
                )
                reports += 1
