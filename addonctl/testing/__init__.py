"""A real control plane for your own tests. With pytest, there is also the fixture `addonctl_sandbox`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

__all__ = ["Sandbox", "sandbox"]


@dataclass(frozen=True, slots=True)
class Sandbox:
    # An administrator's.
    kubeconfig: Path
    # The folders of Helm, kubectl and Kustomize, in the form of PATH. addonctl looks for its programs on PATH.
    path: str
    # A line of JSON for each request.
    audit_log: Path


@asynccontextmanager
async def sandbox(*, kubernetes: str | None = None, node: bool = True) -> AsyncIterator[Sandbox]:
    """etcd, kube-apiserver and kube-controller-manager on loopback. They and their data are gone when the block ends.

    No container runs. With `node`, a simulated one marks workloads ready, claims bound and Jobs complete.
    """
    # pytest imports this module for every project that has addonctl installed.
    from addonctl.sandbox import plane, tools

    programs = await tools.find((*tools.SERVERS, *tools.CLIENTS), kubernetes or tools.KUBERNETES)
    async with plane.running(programs, simulate_node=node) as running:
        path = ":".join(dict.fromkeys(str(programs[name].parent) for name in tools.CLIENTS))
        yield Sandbox(running.kubeconfig(), path, running.audit_log)
