"""`addonctl demo`: an audit of a cluster at risk, then the Velero story with the server's audit log as witness."""

import asyncio
import os
import textwrap
from collections import Counter
from contextlib import aclosing
from pathlib import Path

from addonctl.cli import audit_text, playground, tables, terminal
from addonctl.cli.terminal import plain
from addonctl.engine.connection import ClusterConnection, Installation
from addonctl.engine.render_cache import RenderCache
from addonctl.fleet.shards import Shard
from addonctl.kube.client import Client
from addonctl.library.cluster import Cluster
from addonctl.metrics.addons import Registry, exposition
from addonctl.model import documents, files, schemas, yamlio
from addonctl.model.errors import AddonctlError
from addonctl.model.objects import Obj, Ref, group_kind_of
from addonctl.model.state import State
from addonctl.sandbox import plane, tools
from addonctl.sandbox.audit import AuditLog
from addonctl.sources import programs

STORY = Path(plane.__file__).parent / "story"
_STEPS = (
    (None, "The platform's toggle is absent"),
    (False, "The toggle is false"),
    (True, "The toggle is true"),
    (False, "The toggle is false again"),
)
_LAST_WRITES_SECONDS = 0.1
_WIDTH = 80
_THINGS_TO_TRY = """
# The sandbox and a controller run until Ctrl-C. Metrics: {url}/metrics
# In another shell:
{exports}

# 1. See what it created, skipped and kept.
kubectl describe addon velero
# 2. Delete the Deployment. It is back at once.
kubectl -n velero delete deployment velero && sleep 1 && kubectl -n velero get deployments
# 3. Switch it off. After the removal delay of 5 seconds it goes, and the Backup stays.
kubectl patch addon velero --type merge -p '{{"spec": {{"state": "disabled"}}}}'
sleep 7 && kubectl -n velero get deployments,backups
"""


async def play(*, serve: bool) -> int:
    registry = Registry()
    found = await tools.find((*tools.SERVERS, "helm"))
    terminal.show(plain("Starting a real etcd, API server and controller manager. The node is simulated.", "dim"))
    async with (
        plane.running(found) as sandbox,
        aclosing(Client(sandbox.access(plane.ADMIN))) as user,
        aclosing(Client(sandbox.access(plane.ADDONCTL))) as client,
    ):
        cluster = Cluster(ClusterConnection(client, Installation(), client), RenderCache(found), "demo", registry)
        await _audit(sandbox, user, cluster)
        theirs, audit = await _create(user, _documents("user.yaml")), AuditLog(sandbox.audit_log)
        terminal.show("", plain("What addonctl does instead", "bold underline"))
        terminal.show("A user has installed the CRD backups.velero.io, and made Backup/velero/nightly.")
        for number, (toggle, title) in enumerate(_STEPS, 1):
            terminal.show("", plain(f"{number}. {title}", "bold underline"))
            result = await cluster.reconcile(
                documents.load(STORY / "addon.yaml"), {"velero": State.from_toggle(toggle)}, wait=True
            )
            terminal.show(*(line for line in tables.lines(result, tables.View(fold=True)) if line))
            await asyncio.sleep(_LAST_WRITES_SECONDS)
            writes = Counter(
                f"{each.verb} {each.resource}/{each.name}"
                for each in audit.read()
                if each.user == plane.ADDONCTL and each.write
            )
            told = ", ".join(what + f" ({count}x)" * (count > 1) for what, count in writes.items()) or "no write"
            terminal.show(
                *textwrap.wrap(plain("Audit log: ", "bold") + plain(f"{told}."), _WIDTH, break_on_hyphens=False)
            )
            if not result.ok or [await user.get(Ref.of(each)) for each in theirs] != theirs:
                raise AddonctlError("the demo went wrong: a step failed, or the user's objects changed.")
            terminal.show(
                plain(
                    "The Backup lives: it, its CRD and its Namespace are exactly as the user left them.",
                    "green",
                )
            )
        terminal.show("", plain("Metrics", "bold underline"))
        terminal.show(*(line for line in exposition(registry).decode().splitlines() if line[0] != "#"))
        if serve:
            await _serve(sandbox, user)
    return 0


async def _audit(sandbox: plane.Sandbox, user: Client, cluster: Cluster) -> None:
    install = ["install", "db-operator", str(STORY / "operator"), f"--kubeconfig={sandbox.kubeconfig()}"]
    await programs.run(sandbox.programs["helm"], install, env={"HELM_NAMESPACE": None, "HELM_DRIVER": None})
    await _create(user, _documents("databases.yaml"))
    terminal.show("", plain("addonctl audit", "bold underline"))
    terminal.show("Helm has installed an operator, and a team has made two databases with it.", "")
    terminal.show(*audit_text.lines(await cluster.audit()))


async def _serve(sandbox: plane.Sandbox, user: Client) -> None:
    from addonctl.controller.manager import Setup
    from addonctl.controller.reconciler.addon import Options
    from addonctl.controller.runtime.server import serving
    from addonctl.controller.runtime.tasks import Tasks
    from addonctl.controller.service import Service
    from addonctl.metrics.controller import ControllerMetrics, process_registry

    (addon,) = _documents("addon.yaml")
    await _create(user, [*schemas.crds(), addon | {"spec": addon["spec"] | {"state": "enabled"}}])
    # The controller finds Helm as it does anywhere.
    os.environ["PATH"] = os.pathsep.join([str(sandbox.programs["helm"].parent), os.environ.get("PATH", "")])
    registry = process_registry()
    setup = Setup(Options(Installation()), Shard(), STORY, ControllerMetrics.of(registry))
    service = Service(sandbox.access(plane.ADDONCTL), setup, None)
    async with serving("127.0.0.1:0", registry, service.unready) as url, Tasks() as tasks:
        tasks.spawn(service.run())
        tasks.spawn(playground.watch_over(sandbox))
        print(_THINGS_TO_TRY.format(exports=playground.exports(sandbox), url=url), flush=True)
        await tasks.until_one_fails()


def _documents(name: str) -> list[Obj]:
    return [document.value for document in yamlio.parse(files.read(STORY / name), name)]


async def _create(user: Client, bodies: list[Obj]) -> list[Obj]:
    """Creates them, and returns them as they are once the server has finished with them."""
    for body in bodies:
        while group_kind_of(body) not in (await user.discovery()).resources:
            await asyncio.sleep(0.05)
        await user.apply(body, None, "the-user")
    return [await user.get(Ref.of(body)) or {} for body in bodies]
