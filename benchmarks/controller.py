"""The controller on its own cluster."""

import os
import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import measure
from tests.support import controllers, planes
from tests.support.controllers import USER, controller, put, reaches
from tests.support.corpus import corpus_addons
from tests.support.world import World

IDLE_SECONDS = 60


def repairs(w, targets):
    """Seconds from the outsider's answered write until a read shows the object repaired."""
    edited, deleted = [], []
    for number, target in enumerate(targets):
        if number % 2:
            w.api.delete(target, wait=False)
            deleted.append(measure.until(lambda target=target: w.api.get(target), 60))
        else:
            key = next(iter(target["data"]))
            w.api.patch(target, {"data": {key: "edited"}})
            edited.append(measure.until(lambda target=target, key=key: w.api.get(target)["data"][key] != "edited", 60))
        time.sleep(0.2)
    print(f"edited: {measure.latencies(edited)}\ndeleted: {measure.latencies(deleted)}")


def until_quiet(w):
    """The controller's requests, until a second passes without one."""
    while found := w.requests(USER):
        yield from found
        time.sleep(1)


def drift(arguments, folder):
    """With the whole corpus installed. The objects that drift are those of its largest addon."""
    if not os.environ.get("ADDONCTL_CORPUS"):
        print("skipped: it needs ADDONCTL_CORPUS")
        return
    corpus = Path(shutil.copytree(os.environ["ADDONCTL_CORPUS"], folder / "corpus"))
    with planes.sandbox() as sandbox:
        w = World(sandbox, folder)
        controllers.install(sandbox)
        with controller(w, show_log=False) as running:
            addons = [put(w, addon, state="enabled") for addon in corpus_addons(w, corpus)]
            for addon in addons:
                reaches(w, addon, "ready", 120)
            time.sleep(3)
            found = w.api.list("v1", "ConfigMap", selector="addonctl.dev/addon%3Dkube-prometheus-stack")
            services = w.api.list("v1", "ServiceAccount", selector="addonctl.dev/addon%3Dkube-prometheus-stack")
            print(f"{running.metric('addonctl_resources'):.0f} objects in {len(addons)} addons")
            repairs(w, [each for pair in zip((found * 20)[:8], services * 8, strict=False) for each in pair])
            pid = running.process.pid
            print(f"memory: {measure.memory(pid):.0f} MB, at its peak {measure.memory(pid, 'VmHWM'):.0f} MB")


def objects(w, number):
    return [w.config_map(f"a{number}-{each}") for each in range(4)]


def floor_of(folder, size, *, careful):
    """A `careful` one adds what safety needs: dry runs, and three writes for the inventory and the snapshot."""
    with planes.sandbox(simulate_node=False) as sandbox:
        w = World(sandbox, folder)
        time.sleep(2)
        wanted = [w.namespace(), *(each for number in range(size) for each in objects(w, number))]
        seconds = measure.floor(w.api, wanted, write=True, dry_run=careful).seconds
        if careful:
            seconds += measure.floor(w.api, [w.secret(f"s{each}") for each in range(3 * size)], write=True).seconds
        return seconds


def many_addons(arguments, folder):
    for size in ((arguments.size or 1000) // 10, arguments.size or 1000):
        floor, careful = (floor_of(folder, size, careful=each) for each in (False, True))
        print(f"the floor with dry runs and three Secrets for each addon: {careful / floor:.1f} x the floor")
        with planes.sandbox(simulate_node=False) as sandbox:
            w = World(sandbox, folder)
            controllers.install(sandbox)
            w.api.create(w.namespace())
            with ThreadPoolExecutor(4) as pool:
                list(
                    pool.map(lambda n, w=w: put(w, w.addon(*objects(w, n), name=f"a{n}"), state="enabled"), range(size))
                )
            w.requests()
            with controller(w, show_log=False) as running:
                began = time.perf_counter()
                measure.until(lambda size=size: measure.ready_passes(running) >= size, pause=0.1)
                seconds = time.perf_counter() - began
                requests, pid = list(until_quiet(w)), running.process.pid
                settled = time.perf_counter() - began - 1
                print(
                    f"{size} addons of 4 objects: installed in {seconds:.1f} s, "
                    f"{seconds / floor:.1f} x the floor "
                    f"({floor:.1f} s); the last Event by {settled:.0f} s; {len(requests)} requests, "
                    f"{sum(each.write for each in requests)} writes; "
                    f"{measure.cpu(pid):.1f} s of CPU; "
                    f"{measure.memory(pid, 'VmHWM'):.0f} MB at the peak",
                    flush=True,
                )
                if size >= 1000:
                    repairs(w, [objects(w, number)[0] for number in random.Random(0).sample(range(size), 200)])
                    print(f"idle: {measure.cores([pid], IDLE_SECONDS):.3f} cores over {IDLE_SECONDS} s")
