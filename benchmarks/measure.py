"""Timing processes, and the floor: bare requests for objects that are already parsed."""

import asyncio
import json
import os
import re
import statistics
import subprocess
import threading
import time
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import psutil

from addonctl.cli.demo import STORY
from addonctl.model import yamlio

AT_ONCE = 16
_METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"


@dataclass
class Cost:
    seconds: float
    cpu: float = 0
    megabytes: float = 0
    requests: int = 0
    writes: int = 0


def memory(pid, field="VmRSS"):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def cpu(pid):
    """Seconds so far, with those of its child processes that have ended."""
    return sum(psutil.Process(pid).cpu_times()[:4])


def cores(pids, seconds):
    before = sum(map(cpu, pids))
    time.sleep(seconds)
    return (sum(map(cpu, pids)) - before) / seconds


def ready_passes(running):
    return running.log.read_text().count('"phase": "ready"')


def process(*commands):
    """CPU includes child processes. Peak memory does not, so addonctl's is without Helm's."""
    cost = Cost(0)
    for command in commands:
        began, done = time.perf_counter(), threading.Event()
        running = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)

        def sample(pid=running.pid, done=done):
            while not done.wait(0.02):
                with suppress(OSError, TypeError):
                    cost.megabytes = max(cost.megabytes, memory(pid, "VmHWM"))

        threading.Thread(target=sample).start()
        with running.stderr:
            complaints = running.stderr.read().decode()
        _, running.returncode, usage = os.wait4(running.pid, 0)
        done.set()
        cost.seconds += time.perf_counter() - began
        cost.cpu += usage.ru_utime + usage.ru_stime
        assert running.returncode == 0, (command, complaints)
    return cost


@asynccontextmanager
async def session(api):
    """Its connections are open beforehand, as in a running process."""
    connector, headers = aiohttp.TCPConnector(limit=AT_ONCE, ssl=api.tls), {"Authorization": f"Bearer {api.token}"}
    async with aiohttp.ClientSession(api.server, connector=connector, headers=headers) as opened:
        await asyncio.gather(*(opened.head("/version") for _ in range(AT_ONCE)))
        yield opened


def floor(api, objects, *, write, dry_run=False):
    """Creates the objects, Namespaces and CRDs first, or reads their metadata. A `dry_run` goes before each create."""
    plurals = {
        each["spec"]["names"]["kind"]: each["spec"] for each in objects if each["kind"] == "CustomResourceDefinition"
    }

    def path(obj):
        if (spec := plurals.get(obj["kind"])) is None:
            return api.path(obj)
        scope = f"/namespaces/{obj['metadata']['namespace']}" * (spec["scope"] == "Namespaced")
        return f"/apis/{obj['apiVersion']}{scope}/{spec['names']['plural']}/{obj['metadata']['name']}"

    first = [each for each in objects if each["kind"] in ("Namespace", "CustomResourceDefinition")]
    rest = [each for each in objects if each["kind"] not in ("Namespace", "CustomResourceDefinition")]
    stages = [[(path(each), yamlio.to_json(each)) for each in stage] for stage in (first, rest)]

    async def send(session, url, body, query=""):
        while True:
            if write:
                headers = {"Content-Type": "application/apply-patch+yaml"}
                request = session.patch(f"{url}?fieldManager=floor&force=true{query}", data=body, headers=headers)
            else:
                request = session.get(url, headers={"Accept": _METADATA})
            async with request as response:
                text = await response.read()
            if response.status != 404:
                assert response.status < 300, text
                return json.loads(text)
            await asyncio.sleep(0.02)

    async def run():
        async with session(api) as opened:
            began = time.perf_counter()
            for stage in stages if write else [stages[0] + stages[1]]:
                await asyncio.gather(*(send(opened, *each, "&dryRun=All") for each in stage if dry_run))
                await asyncio.gather(*(send(opened, *each) for each in stage))
            return Cost(time.perf_counter() - began)

    return asyncio.run(run())


def source_of(arguments):
    """An Addon's source and values."""
    path = (arguments.source or STORY / "chart").resolve()
    if path.is_dir() and not (path / "Chart.yaml").exists():
        return {"source": {"manifests": {"path": str(path)}}}
    values = yamlio.parse(arguments.values.read_bytes(), "values")[0].value if arguments.values else {}
    return {"source": {"helm": {"chart": str(path)}}, "values": values}


def spread(seconds):
    return f"{statistics.median(seconds):.3f} ({min(seconds):.3f}-{max(seconds):.3f})"


def latencies(seconds):
    ordered = sorted(seconds)
    return (
        f"median {statistics.median(ordered):.3f} s, p99 {ordered[int(len(ordered) * 0.99 - 1e-9)]:.3f} s, of "
        f"{len(ordered)}"
    )


def until(check, seconds=3600, pause=0.005):
    began = time.perf_counter()
    while not check():
        assert time.perf_counter() - began < seconds, "timed out"
        time.sleep(pause)
    return time.perf_counter() - began
