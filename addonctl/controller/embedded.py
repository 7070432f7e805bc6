"""The controller as a guest in a platform's own operator. It needs no CRDs and no management cluster."""

import asyncio
import inspect
import logging
import os
import re
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, field
from typing import Any, NoReturn, Protocol

from addonctl import crashes
from addonctl.controller.reconciler.addon import REMOVAL_DELAY, AddonReconciler, Options, PassResult
from addonctl.controller.reconciler.cluster import ClusterReconciler, ClusterSpec
from addonctl.controller.runtime.queue import backoff
from addonctl.controller.runtime.tasks import Tasks
from addonctl.controller.runtime.worker import Runtime, Worker
from addonctl.engine.cluster import AddonDocuments
from addonctl.engine.connection import DEFAULT_INVENTORY_NAMESPACE, DEFAULT_OWNER, Installation
from addonctl.engine.render_cache import RenderCache
from addonctl.engine.request import States, check_names
from addonctl.fleet.assign import AddonDocument, Documents
from addonctl.fleet.toggles import Selection, Toggle
from addonctl.kube import kubeconfig as kubeconfigs
from addonctl.kube.client import Client
from addonctl.kube.kubeconfig import Access, Kubeconfig
from addonctl.metrics.addons import Registry
from addonctl.metrics.controller import ControllerMetrics
from addonctl.model import documents, nesting
from addonctl.model.addon import Addon
from addonctl.model.assignment import Assignment
from addonctl.model.errors import InvalidInput
from addonctl.model.inventory import EMBEDDED_DRIVER
from addonctl.model.results import AddonResult
from addonctl.model.state import State

log = logging.getLogger(__name__)

OnResult = Callable[[str, AddonResult], Awaitable[None] | None]


@dataclass(frozen=True, slots=True)
class ManagedCluster:
    """One cluster in a provider's snapshot."""

    name: str
    # A path is trusted. Content, as bytes or a mapping, may name no program and no file.
    kubeconfig: bytes | Mapping[str, Any] | str | os.PathLike[str] = field(repr=False)
    paused: bool = False
    # By addon. One that is left out is unmanaged, whatever its document says.
    states: States = field(default_factory=dict)
    # By addon: values that are merged over its document's.
    values: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False)


class ClusterProvider(Protocol):
    def watch(self) -> AsyncIterator[Iterable[ManagedCluster]]:
        """Yields all clusters, at first and after each change. One that is left out is unmanaged."""


class Controller:
    """Keeps addons in their states on a provider's clusters, until its `run` is cancelled.

    `on_result(cluster, result)` is called when an addon's result changes, and again later if it raises.
    `kubeconfig` names the cluster that `valuesFrom` and `secretRef` read, if any addon has those.
    `identity` tells this host from others that reach the same clusters, and must stay the same.
    A delete is sent only once it has been due for `removal_delay` seconds.
    """

    def __init__(
        self,
        addons: AddonDocuments,
        *,
        clusters: ClusterProvider,
        registry: Registry | None = None,
        on_result: OnResult | None = None,
        kubeconfig: Kubeconfig = None,
        owner: str = DEFAULT_OWNER,
        inventory_namespace: str = DEFAULT_INVENTORY_NAMESPACE,
        workers: int = 8,
        resync: float = 600,
        identity: str = "",
        removal_delay: float = REMOVAL_DELAY,
    ) -> None:
        self._addons = {addon.name: addon for addon in documents.coerce(addons)}
        self._provider, self._registry, self._on_result = clusters, registry, on_result
        self._management, self._identity = kubeconfig, f"{EMBEDDED_DRIVER}/{identity}".rstrip("/")
        self._options = Options(Installation(owner, inventory_namespace), workers, resync, removal_delay=removal_delay)

    async def run(self) -> NoReturn:
        """If the provider's watch ends, its last snapshot stays in force. If it raises, so does this."""
        async with AsyncExitStack() as stack:
            management = None
            if self._management is not None:
                access = await asyncio.to_thread(kubeconfigs.resolve, self._management, None)
                management = await stack.enter_async_context(aclosing(Client(access)))
                await management.discovery()
            runtime = Runtime(Tasks(), ControllerMetrics.of(self._registry))
            run = _Run(self._addons, self._identity, self._options, runtime, management, self._on_result)
            await run.follow(self._provider)


class _Run:
    """One call of `Controller.run`. The provider's snapshots fill a cache and enqueue clusters, as a watch does."""

    def __init__(
        self,
        addons: Mapping[str, Addon],
        identity: str,
        options: Options,
        runtime: Runtime,
        management: Client | None,
        on_result: OnResult | None,
    ) -> None:
        self._addons, self._tasks, self._on_result = addons, runtime.tasks, on_result
        self._specs: dict[str, ClusterSpec] = {}
        # By cluster: a kubeconfig's bytes and what they gave.
        self._parsed: dict[str, tuple[bytes, Access | str]] = {}
        # By cluster and addon: the last result that the host has taken, as its assignment and hash.
        self._taken: dict[str, dict[str, tuple[Assignment, int]]] = {}
        self._queue = Worker[str]("clusters", runtime)
        self._passes = AddonReconciler(
            options, runtime, RenderCache(resync=options.resync), management, self._publish, self._queue.add
        )
        known = Documents({name: AddonDocument(addon, manager=identity) for name, addon in addons.items()}, identity)
        self._clusters = ClusterReconciler(
            lambda name: self._specs.get(name, ClusterSpec()), known, self._passes, self._queue.add
        )

    async def follow(self, provider: ClusterProvider) -> NoReturn:
        async with aclosing(self._passes), self._tasks:
            try:
                self._queue.start(self._clusters.reconcile)
                self._tasks.spawn(self._read(provider))
                await self._tasks.until_one_fails()
            finally:
                self._queue.queue.close()
                self._passes.queue.close()

    async def _read(self, provider: ClusterProvider) -> None:
        snapshots = provider.watch()
        try:
            async for snapshot in snapshots:
                await self._store([ManagedCluster(**each) if isinstance(each, Mapping) else each for each in snapshot])
        finally:
            if close := getattr(snapshots, "aclose", None):
                await close()

    async def _store(self, snapshot: list[ManagedCluster]) -> None:
        counts = Counter(each.name for each in snapshot)
        specs = {each.name: await self._spec(each, counts[each.name]) for each in snapshot if not each.paused}
        changed = [name for name in {*self._specs, *specs} if self._specs.get(name) != specs.get(name)]
        self._specs = specs
        self._parsed = {name: each for name, each in self._parsed.items() if name in specs}
        self._taken = {name: each for name, each in self._taken.items() if name in specs}
        self._clusters.index(changed)
        self._queue.add(*changed)

    async def _spec(self, cluster: ManagedCluster, namesakes: int) -> ClusterSpec:
        selection = Selection(EMBEDDED_DRIVER, {name: self._toggle(cluster, name) for name in self._addons})
        if namesakes > 1:
            unread = dict.fromkeys(self._addons, Toggle(problem="the provider gave two clusters this name."))
            return ClusterSpec([Selection(EMBEDDED_DRIVER, unread)], "it has no kubeconfig.")
        # A file may have changed, and so may a mapping that the host holds on to.
        if not isinstance(content := cluster.kubeconfig, bytes):
            return ClusterSpec([selection], await _access(cluster))
        if self._parsed.get(cluster.name, (None,))[0] != content:
            self._parsed[cluster.name] = content, await _access(cluster)
        return ClusterSpec([selection], self._parsed[cluster.name][1])

    def _toggle(self, cluster: ManagedCluster, name: str) -> Toggle:
        state = State.UNMANAGED
        try:
            check_names(self._addons, cluster.states)
            if (state := State.from_toggle(cluster.states.get(name))) is State.UNMANAGED:
                return Toggle()
            if not isinstance(values := cluster.values.get(name, {}), Mapping):
                raise InvalidInput("its values for this cluster are not a mapping.")
            if nesting.too_deep(values):
                raise InvalidInput(f"a value for this cluster {nesting.TOO_DEEP}.")
            return Toggle(state, dict(_leaves(values)), supplied={"the provider": bool(values)})
        except Exception as error:
            return Toggle(state, problem=crashes.explain(error, cluster=cluster.name, addon=name))

    async def _publish(self, passed: PassResult) -> None:
        cluster, result = passed.cluster, passed.result
        taken, this = self._taken.setdefault(cluster, {}), (passed.assignment, hash(result))
        if self._on_result is None or (taken.get(result.name) == this and not result.changed):
            return
        try:
            if inspect.isawaitable(returned := self._on_result(cluster, result)):
                await returned
            taken[result.name] = this
        except Exception:
            log.exception("on_result raised", extra={"cluster": cluster, "addon": result.name})
            self._passes.queue.retry((cluster, result.name), backoff(0, 5, 5))


async def _access(cluster: ManagedCluster) -> Access | str:
    """How to reach it, or why that is not known."""
    try:
        if isinstance(cluster.kubeconfig, bytes | Mapping):
            return kubeconfigs.untrusted(cluster.kubeconfig, "the kubeconfig")
        if not isinstance(cluster.kubeconfig, str | os.PathLike):
            return "it has no kubeconfig."
        if re.search(r"[\n{]", os.fspath(cluster.kubeconfig)):
            return "its kubeconfig is text, which is taken for a path. Give content as bytes."
        return await asyncio.to_thread(kubeconfigs.resolve, cluster.kubeconfig, None)
    except Exception as error:
        return crashes.explain(error, cluster=cluster.name)


def _leaves(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        path = prefix + re.sub(r"([.\\])", r"\\\1", str(key))
        yield from _leaves(value, f"{path}.") if isinstance(value, Mapping) and value else [(path, value)]
