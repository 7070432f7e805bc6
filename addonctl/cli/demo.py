"""`addonctl demo`: the Velero story, with the API server's audit log as the witness."""

import asyncio
from collections import Counter
from contextlib import aclosing
from pathlib import Path

from addonctl.cli import tables, terminal
from addonctl.cli.terminal import plain
from addonctl.engine.cluster import Cluster
from addonctl.engine.target import Target
from addonctl.engine.workshop import Workshop
from addonctl.kube.client import Client
from addonctl.metrics.addons import Registry, exposition
from addonctl.model import documents, files, yamlio
from addonctl.model.errors import AddonctlError
from addonctl.model.objects import Obj, Ref, group_kind_of
from addonctl.model.state import State
from addonctl.sandbox import plane, tools
from addonctl.sandbox.audit import AuditLog
from addonctl.sources.renderer import Renderer

STORY = Path(plane.__file__).parent / "story"
_STEPS = (
    (None, "The platform's toggle is absent"),
    (False, "The toggle is false"),
    (True, "The toggle is true"),
    (False, "The toggle is false again"),
)
_LAST_WRITES_SECONDS = 0.1


async def play() -> int:
    console, registry = terminal.console(), Registry()
    programs = await tools.find((*tools.SERVERS, "helm"))
    console.print(
        plain("Starting a real etcd, API server and controller manager. The node is simulated.", "dim")
    )
    async with (
        plane.running(programs) as sandbox,
        aclosing(Client(sandbox.access(plane.ADMIN))) as user,
        aclosing(Client(sandbox.access(plane.ADDONCTL))) as client,
    ):
        cluster = Cluster(
            Target(client, "default", "addonctl-system", Workshop(Renderer(programs))), "demo", registry
        )
        theirs, audit = await users_objects(user), AuditLog(sandbox.audit_log)
        console.print("A user has installed the CRD backups.velero.io, and made Backup/velero/nightly.")
        for number, (toggle, title) in enumerate(_STEPS, 1):
            console.print(plain(f"\n{number}. {title}", "bold underline"))
            result = await cluster.reconcile(
                documents.load(STORY / "addon.yaml"), {"velero": State.from_toggle(toggle)}, wait=True
            )
            console.print(*(line for line in tables.lines(result, tables.View(fold=True)) if line), sep="\n")
            await asyncio.sleep(_LAST_WRITES_SECONDS)
            writes = Counter(
                f"{each.verb} {each.resource}/{each.name}"
                for each in audit.read()
                if each.user == plane.ADDONCTL and each.write
            )
            told = (
                ", ".join(what + f" ({count}x)" * (count > 1) for what, count in writes.items()) or "no write"
            )
            console.print(plain("Audit log: ", "bold") + plain(f"{told}."), soft_wrap=False)
            if not result.ok or [await user.get(Ref.of(each)) for each in theirs] != theirs:
                raise AddonctlError("the demo went wrong: a step failed, or the user's objects changed.")
            console.print(
                plain(
                    "The Backup lives: it, its CRD and its Namespace are exactly as the user left them.",
                    "green",
                )
            )
    console.print(plain("\nMetrics", "bold underline"))
    console.print(
        *(line for line in exposition(registry).decode().splitlines() if not line.startswith("#")), sep="\n"
    )
    return 0


async def users_objects(user: Client) -> list[Obj]:
    """Creates them, and returns them as they are once the server has finished with them."""
    bodies = [document.value for document in yamlio.parse(files.read(STORY / "user.yaml"), "user.yaml")]
    for body in bodies:
        while group_kind_of(body) not in (await user.discover()).resources:
            await asyncio.sleep(0.05)
        await user.apply(body, None, "the-user")
    return [await user.get(Ref.of(body)) or {} for body in bodies]
