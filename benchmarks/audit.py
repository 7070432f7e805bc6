"""An audit of a large cluster, beside the same requests sent bare."""

import asyncio
import json
import statistics
import subprocess
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import yaml

from addonctl.kube.client import accept_metadata
from benchmarks import measure
from tests.support import planes
from tests.support.shapes import fields, version
from tests.support.world import World

RELEASES, WITH_A_CRD = 200, 50
_WHOLE = ("statefulsets",)


def install(sandbox, folder, number):
    """Ten objects, and for some a CRD of 50 KB. As YAML, since that is what a real manifest is."""
    w = World(sandbox, folder, f"team-{number}")
    objects = [w.deployment(), w.service(), w.account(), w.secret(), *map(w.config_map, "abcdef")]
    described = {f"field{each}": {"type": "string", "description": "What it means. " * 14} for each in range(200)}
    objects += [w.crd("Backup", version(spec=fields(**described)))] * (number < WITH_A_CRD)
    chart = w.chart_folder(*(yaml.safe_dump(each) for each in objects), folder=w.name)
    w.helm("install", "app", chart, "--create-namespace")
    return w


async def create(api, worlds, count):
    due = ((w, number) for number in range(count // len(worlds)) for w in worlds)
    paths = {w: api.path(w.custom(), named=False) for w in worlds}

    async def work(session):
        for w, number in due:
            async with session.post(paths[w], json=w.custom("Backup", f"backup-{number}", field0="value")) as response:
                assert response.status == 201, await response.text()

    async with measure.session(api) as session:
        await asyncio.gather(*(work(session) for _ in range(measure.AT_ONCE)))


async def replay(api, requests):
    """Each list's pages in turn, and the answers read but not parsed."""
    by_path = defaultdict(list)
    for each in requests:
        by_path[each.uri.partition("?")[0]].append(each)

    async def send(session, pages):
        for each in pages:
            metadata = each.verb == "list" and each.resource not in _WHOLE
            headers = accept_metadata("PartialObjectMetadataList") if metadata else {}
            async with session.get(each.uri, headers=headers) as response:
                assert response.status == 200 and await response.read()

    async with measure.session(api) as session:
        began = time.perf_counter()
        await asyncio.gather(*(send(session, each) for each in by_path.values()))
        return time.perf_counter() - began


def run(arguments, folder):
    count, costs, floors = arguments.size or 50_000, [], []
    with planes.sandbox(simulate_node=False) as sandbox, ThreadPoolExecutor(2) as pool:
        worlds = list(pool.map(lambda number: install(sandbox, folder, number), range(RELEASES)))
        w = worlds[0]
        asyncio.run(create(w.api, worlds[:WITH_A_CRD], count))
        findings = json.loads(subprocess.check_output(w.command("audit", "-ojson")))["findings"]
        assert (len(findings), sum(row["others"] for each in findings for row in each["objects"])) == (RELEASES, count)
        for _ in range(arguments.repeats):
            w.requests()
            costs.append(measure.process(w.command("audit")))
            requests = [each for each in w.requests() if each.code == 200]
            floors.append(asyncio.run(replay(w.api, requests)))
    seconds = [each.seconds for each in costs]
    print(f"{RELEASES} releases, {count:,} custom resources, {len(requests)} requests, {arguments.repeats} runs\n")
    print(f"audit: {measure.spread(seconds)} s, {max(each.megabytes for each in costs):.0f} MB")
    print(f"floor: {measure.spread(floors)} s")
    print(f"ratio: {statistics.median(seconds) / statistics.median(floors):.2f}")
