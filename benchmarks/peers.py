"""addonctl, Helm, kubectl and the floor, in turn, each on a fresh sandbox and with the same objects."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

from addonctl.model import files, yamlio
from addonctl.model.apis import Apis
from addonctl.model.objects import group_kind_of
from addonctl.model.wellknown import OwnerLabels
from addonctl.planner.objects.normalise import normalise
from addonctl.sources.render.collect import Collected
from benchmarks import measure, plot
from benchmarks.measure import Cost
from tests.support import planes
from tests.support.world import ADDONCTL, World

WORKS = ("first install", "no change")
# The controller manager is busy for a moment after it starts.
SETTLE_SECONDS = 2
# What a command imports of its dependencies, in the way that it does.
LIBRARIES = """
import gc
gc.disable()
from addonctl.kube import startup
startup.leave_out_generated_classes()
import kubernetes_asyncio.config, pydantic_settings, tenacity, typer, uvloop, yaml
gc.freeze()
"""


def rendered(spec, namespace, folder):
    """The objects, and a chart that holds them."""
    collected = Collected()
    (folder / "values.json").write_text(json.dumps(spec.get("values", {})))
    if chart := spec["source"].get("helm", {}).get("chart"):
        flags = ["--include-crds", "--no-hooks", f"--kube-version={planes.KUBERNETES}.0", "-f", folder / "values.json"]
        collected.add_text(
            subprocess.check_output(["helm", "template", "app", chart, "-n", namespace, *flags]), "chart"
        )
    else:
        for file in files.manifests_at(Path(spec["source"]["manifests"]["path"])):
            collected.add_text(file.read_bytes(), str(file))
    objects = [normalise(each, namespace, Apis(), OwnerLabels("app", "bench")) for each in collected.objects]
    if not chart:
        chart = folder / "chart"
        for part in ("crds", "templates", "files"):
            (chart / part).mkdir(parents=True)
        (chart / "Chart.yaml").write_text("apiVersion: v2\nname: app\nversion: 1.0.0\n")
        (chart / "templates" / "all.yaml").write_text(
            '{{ range .Files.Glob "files/*" }}\n---\n{{ toString . }}\n{{ end }}'
        )
        for number, each in enumerate(collected.objects):
            part = "crds" if each["kind"] == "CustomResourceDefinition" else "files"
            (chart / part / f"{number}.yaml").write_bytes(yamlio.to_json(each))
    return objects, chart


def run(arguments, folder):
    spec, namespace = measure.source_of(arguments), arguments.namespace
    objects, chart = rendered(spec, namespace, folder)
    costs = defaultdict(list)
    for _ in range(arguments.repeats):
        for tool in (with_addonctl, with_helm, with_kubectl, with_bare_requests):
            with planes.sandbox(simulate_node=False) as sandbox:
                w = World(sandbox, folder, namespace)
                time.sleep(SETTLE_SECONDS)
                w.requests()
                for key, cost in tool(w, spec, scoped(w, objects), chart):
                    user = "admin" if tool is with_bare_requests else "addonctl"
                    seen = [
                        each
                        for each in w.requests(user)
                        if not each.name.startswith("marker") and each.uri != "/version"
                    ]
                    cost.requests, cost.writes = len(seen), sum(each.write for each in seen)
                    costs[key].append(cost)
    print(f"{len(objects)} objects, {arguments.repeats} runs\n")
    print(
        "| Work | Tool | Seconds (least-most) | x Helm | Requests | Writes | CPU s | Peak MB |\n"
        "|---|---|---|---|---|---|---|---|"
    )
    medians = {key: statistics.median(each.seconds for each in found) for key, found in costs.items()}
    for work, tool in sorted(costs, key=lambda key: WORKS.index(key[0])):
        found = costs[work, tool]
        requests, writes, cpu, peak = (
            statistics.median(getattr(each, name) for each in found)
            for name in ("requests", "writes", "cpu", "megabytes")
        )
        own = f"{cpu:.2f} | {peak:.0f}" if cpu else " | "
        ratio = medians[work, tool] / medians[work, "Helm"]
        print(
            f"| {work} | {tool} | {measure.spread([each.seconds for each in found])} | {ratio:.2f} | "
            f"{requests:.0f} | {writes:.0f} | {own} |"
        )
    if arguments.plot:
        arguments.plot.write_text(plot.bars(medians))


def scoped(w, objects):
    """With their Namespace, and with none on those of a cluster-scoped kind."""
    crds = {
        (each["spec"]["group"], each["spec"]["names"]["kind"]): each["spec"]["scope"]
        for each in objects
        if each["kind"] == "CustomResourceDefinition"
    }

    def placed(obj):
        namespaced = (
            crds[kind] == "Namespaced"
            if (kind := group_kind_of(obj)) in crds
            else "/namespaces/" in w.api.path(obj) and obj["kind"] != "Namespace"
        )
        return obj if namespaced else obj | {"metadata": {k: v for k, v in obj["metadata"].items() if k != "namespace"}}

    placed_objects = [w.namespace(), *map(placed, objects)]
    w.requests("admin")
    return placed_objects


def with_addonctl(w, spec, objects, chart):
    addon = w.document(**spec, state="enabled")
    command = w.command("apply", "-f", w.save(addon))
    # A first install finds nothing in the cache.
    os.environ["ADDONCTL_CACHE_DIR"] = str(w.sandbox.folder / "cache")
    for work in WORKS:
        yield (work, "addonctl"), measure.process(command)

    async def warm(cluster):
        for _ in range(2):
            await cluster.reconcile([addon])
        w.requests()
        began = time.perf_counter()
        assert not (await cluster.reconcile([addon])).changed
        return Cost(time.perf_counter() - began)

    yield (WORKS[1], "addonctl, in a running process"), w.call(warm)


def with_helm(w, spec, objects, chart):
    flags = [
        "--no-hooks",
        "--create-namespace",
        "-n",
        w.name,
        "-f",
        w.folder / "values.json",
        f"--kubeconfig={w.kubeconfig}",
    ]
    for work in WORKS:
        command = ["env", f"KUBECACHEDIR={w.sandbox.folder}", "helm", "upgrade", "--install", "app", chart, *flags]
        yield (work, "Helm"), measure.process(command)


def with_kubectl(w, spec, objects, chart):
    """From files that are already rendered."""
    kubectl = ["kubectl", f"--kubeconfig={w.kubeconfig}", f"--cache-dir={w.sandbox.folder}"]
    crds = [each for each in objects if each["kind"] == "CustomResourceDefinition"]
    first, rest = (
        w.save(objects[0], *crds, name="first.yaml"),
        w.save(*(each for each in objects[1:] if each not in crds), name="rest.yaml"),
    )
    apply = [*kubectl, "apply", "--server-side"]
    # Unlike the others, kubectl does not wait for a CRD before it looks its kind up.
    kinds = set(map(group_kind_of, objects))
    needed = [
        each["metadata"]["name"] for each in crds if (each["spec"]["group"], each["spec"]["names"]["kind"]) in kinds
    ]
    wait = [[*kubectl, "wait", "--for=condition=Established", "crd", *needed]] if needed else []
    yield (WORKS[0], "kubectl"), measure.process([*apply, "-f", first], *wait, [*apply, "-f", rest])
    yield (WORKS[1], "kubectl"), measure.process([*apply, "-f", first, "-f", rest])


def with_bare_requests(w, spec, objects, chart):
    yield (WORKS[0], "floor"), measure.floor(w.api, objects, write=True)
    yield (WORKS[1], "floor"), measure.floor(w.api, objects, write=False)
    yield (WORKS[1], "importing the libraries"), measure.process([sys.executable, "-c", LIBRARIES])


def help_time(arguments, folder):
    for command in ([ADDONCTL, "--help"], ["helm", "--help"]):
        print(
            f"{command[0].rpartition('/')[2]} --help: "
            f"{measure.spread([measure.process(command).seconds for _ in range(11)])} s"
        )


def many_objects(arguments, folder):
    for size in ((arguments.size or 5000) // 10, arguments.size or 5000):
        with planes.sandbox(simulate_node=False) as sandbox:
            w = World(sandbox, folder)
            objects = w.save(*(w.config_map(f"c{number}") for number in range(size)), name="objects.yaml")
            command = w.command(
                "apply", "-f", w.save(w.document({"manifests": {"path": str(objects)}}, state="enabled"))
            )
            time.sleep(SETTLE_SECONDS)
            for work in WORKS:
                cost = measure.process(command)
                print(f"{size} objects, {work}: {cost.seconds:.2f} s, {cost.megabytes:.0f} MB")
