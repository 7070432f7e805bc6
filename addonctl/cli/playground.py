"""`addonctl sandbox`."""

import asyncio
import shlex
from typing import NoReturn

from addonctl.sandbox import plane, tools


async def sandbox(kubernetes: str, *, node: bool) -> NoReturn:
    async with plane.running(await tools.find(tools.SERVERS, kubernetes), simulate_node=node) as running:
        print("# etcd, kube-apiserver and kube-controller-manager are real, and listen on loopback.")
        print("# No container runs." + " A simulated node marks workloads ready and Jobs complete." * node)
        print(f"# Audit log: {running.audit_log}\n# Ctrl-C stops it and discards its data. In another shell:")
        print(exports(running), flush=True)
        await watch_over(running)


def exports(running: plane.Sandbox) -> str:
    folder = running.programs["kube-apiserver"].parent
    return f'export KUBECONFIG={shlex.quote(str(running.kubeconfig()))}\nexport PATH="$PATH":{shlex.quote(str(folder))}'


async def watch_over(running: plane.Sandbox) -> NoReturn:
    """Ends, with the cause, if one of the servers does."""
    while True:
        running.check()
        await asyncio.sleep(0.5)
