"""The embedded controller's public face."""

import asyncio
import copy
from collections.abc import Mapping
from contextlib import AsyncExitStack, aclosing
from typing import Any, NoReturn

from addonctl.controller.embedded import clusters as hosted
from addonctl.controller.embedded.clusters import ClusterProvider, ManagedCluster
from addonctl.controller.embedded.documents import HostedDocuments
from addonctl.controller.embedded.inputs import Inputs
from addonctl.controller.embedded.results import OnResult, Results
from addonctl.controller.embedded.run import Host, Run
from addonctl.controller.reconciler.addon import REMOVAL_DELAY, Options
from addonctl.controller.runtime.tasks import Tasks
from addonctl.controller.runtime.worker import Runtime
from addonctl.engine.connection import DEFAULT_INVENTORY_NAMESPACE, DEFAULT_OWNER, ClusterConnection, Installation
from addonctl.engine.request import check_names
from addonctl.fleet import approval, history, rollback
from addonctl.fleet.approval import Waiting
from addonctl.fleet.history import HistoryItem
from addonctl.fleet.live import RolloutHandle
from addonctl.kube import kubeconfig as kubeconfigs
from addonctl.kube.client import Client
from addonctl.kube.kubeconfig import Kubeconfig
from addonctl.library.arguments import AddonDocuments, check_number
from addonctl.metrics.addons import Registry
from addonctl.metrics.controller import ControllerMetrics
from addonctl.model.addon import Addon
from addonctl.model.errors import AddonctlError, InvalidInput
from addonctl.model.fleet import Fleet
from addonctl.model.inventory import EMBEDDED_DRIVER
from addonctl.model.objects import digest
from addonctl.model.results import Phase, Result

_NO_FLEET = 'this controller has no rollouts. Give it the argument "fleet" when it is made.'


class Controller:
    """Keeps addons in their states on a host's clusters, until its `run` is cancelled.

    The clusters come from the provider `clusters`, or one by one from `set_cluster`.
    `on_result(cluster, result)` is called when an addon's result changes, and again later if it raises.
    `kubeconfig` names the cluster that `valuesFrom` and `secretRef` read, and that keeps the records of rollouts.
    `identity` tells this host from others that reach the same clusters, and must stay the same.
    A delete is sent only once it has been due for `removal_delay` seconds.
    `fleet` has the keys `addons`, `rollout` and `removal` of a Fleet's spec. Without it, a change reaches all at once.
    """

    def __init__(
        self,
        addons: AddonDocuments,
        *,
        clusters: ClusterProvider | None = None,
        registry: Registry | None = None,
        on_result: OnResult | None = None,
        kubeconfig: Kubeconfig = None,
        owner: str = DEFAULT_OWNER,
        inventory_namespace: str = DEFAULT_INVENTORY_NAMESPACE,
        workers: int = 8,
        resync: float = 600,
        identity: str = "",
        removal_delay: float = REMOVAL_DELAY,
        fleet: Mapping[str, Any] | None = None,
    ) -> None:
        check_number("workers", workers, whole=True)
        check_number("resync", resync)
        check_number("removal_delay", removal_delay, zero=True)
        if not (clusters is None or hasattr(clusters, "watch")):
            raise InvalidInput('the argument "clusters" needs a method "watch". Or leave it out, and call set_cluster.')
        if not (on_result is None or callable(on_result)):
            raise InvalidInput('the argument "on_result" must be a function.')
        self._fleet_name = f"{EMBEDDED_DRIVER}-{digest(identity)[:8]}" if identity else EMBEDDED_DRIVER
        self._inputs = Inputs(HostedDocuments({}).replaced(addons, fleet, self._fleet_name))
        self._results, self._registry, self._kubeconfig = Results(self._inputs, on_result), registry, kubeconfig
        self._host = Host(self._inputs, clusters, f"{EMBEDDED_DRIVER}/{identity}".rstrip("/"), self._results)
        self._options = Options(Installation(owner, inventory_namespace), workers, resync, removal_delay=removal_delay)
        self._run: Run | None = None
        self._management: ClusterConnection | None = None

    async def run(self) -> NoReturn:
        """If the provider's watch ends, its last snapshot stays in force. If it raises, so does this."""
        if self._results.running:
            raise AddonctlError("the controller is running already.")
        async with AsyncExitStack() as stack:
            client, self._results.running = None, True
            stack.callback(self._ended)
            if self._kubeconfig is not None or self._inputs.documents.fleet:
                access = await asyncio.to_thread(kubeconfigs.resolve, self._kubeconfig, None)
                client = await stack.enter_async_context(aclosing(Client(access)))
                await client.discovery()
            self._management = ClusterConnection(client, self._options.installation, client) if client else None
            self._run = Run(self._host, self._options, Runtime(Tasks(), ControllerMetrics.of(self._registry)), client)
            await self._run.run()

    def _ended(self) -> None:
        self._run = self._management = None
        self._results.run_ended()

    @property
    def ready(self) -> bool:
        """For a readiness probe: it runs, has any provider's first snapshot, and can read its records."""
        return self._run is not None and self._run.ready

    def set_cluster(self, cluster: ManagedCluster) -> None:
        """Add a cluster, or replace the one of that name. Any thread may call it, also before `run`."""
        self._inputs.set_one(hosted.read(cluster))

    def drop_cluster(self, name: str) -> None:
        """Its addons are unmanaged from now on, and its metric series go. Nothing is removed from it."""
        self._inputs.drop(name)

    def set_addons(self, addons: AddonDocuments, *, fleet: Mapping[str, Any] | None = None) -> None:
        """Replace all addons, and with `fleet` those settings too. An addon that is left out is unmanaged."""
        if fleet is not None and self._inputs.documents.fleet is None:
            raise InvalidInput(_NO_FLEET)
        self._inputs.set_documents(lambda documents: documents.replaced(addons, fleet, self._fleet_name))

    async def wait(self, name: str) -> Result:
        """Ask for a pass over the cluster, and wait until its addons are done, or one is blocked or has failed."""
        if name not in self._inputs.clusters:
            raise InvalidInput(f"there is no cluster {name!r}. Give it to set_cluster first.")
        return await self._results.settled(name)

    async def remove(self, cluster: ManagedCluster) -> Result:
        """For a finalizer: disable the cluster's enabled addons, wait, and drop the cluster if the result is `ok`."""
        given = hosted.read(cluster)
        with self._inputs.removing(given):
            result = await self._results.settled(given.name)
        if all(each.phase in (Phase.REMOVED, Phase.UNMANAGED) for each in result):
            self._inputs.drop(given.name, removed=True)
        return result

    @property
    def fleet_status(self) -> dict[str, Any]:
        """With the keys of a Fleet's status. It is empty without `fleet`, and until all clusters are known."""
        return copy.deepcopy(self._run.rollouts.status) if self._run and self._run.rollouts else {}

    async def waiting(self, addon: str) -> Waiting:
        """What of this addon waits for a person: a stage, a halted rollout, or removals that are held."""
        return await approval.find(self._rollout(addon))

    async def approve(self, shown: Waiting) -> bool:
        """Approve just what `waiting` gave. False if nothing waited then, or the revision has changed since."""
        if not isinstance(shown, Waiting):
            raise InvalidInput('approve takes what "waiting" has returned, so that it approves only what was seen.')
        return shown.due and await approval.approve(self._rollout(shown.addon), shown)

    async def history(self, addon: str) -> list[HistoryItem]:
        """The last ten revisions of the addon's rollout, the oldest first."""
        handle = self._rollout(addon)
        return await history.described((await handle.read()).stored.record.history, handle.snapshots)

    async def rollback(self, addon: str, *, to: int | str | None = None) -> str:
        """Take all clusters back to a number or a revision, by default the last good one. Returns that revision."""
        found = await rollback.of_a_fleet(handle := self._rollout(addon), None if to is None else str(to))
        if found.name != found.rollout.stored.record.target:
            await rollback.begin_in_fleet(handle, found)
        return found.name

    def _rollout(self, addon: str) -> RolloutHandle:
        def documents() -> tuple[Fleet, Addon]:
            if (fleet := (present := self._inputs.documents).fleet) is None:
                raise InvalidInput(_NO_FLEET)
            check_names(present.addons, {addon: None}, "arguments")
            return fleet, present.addons[addon]

        documents()
        if self._management is None:
            raise AddonctlError("the controller is not running.")
        return RolloutHandle(self._management, self._fleet_name, addon, documents)
