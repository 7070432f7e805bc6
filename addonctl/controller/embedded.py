"""The controller as a guest in a platform's own operator. It needs no CRDs and no management cluster."""

import asyncio
import inspect
import logging
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, field
from typing import Any, NoReturn, Protocol

from addonctl.controller.loop import Hooks, Loop, Options
from addonctl.controller.member import Member, Order
from addonctl.engine.cluster import INVENTORY_NAMESPACE, OWNER, Addons, States, siblings_of
from addonctl.engine.workshop import Workshop
from addonctl.kube import kubeconfig as kubeconfigs
from addonctl.kube.client import Client
from addonctl.kube.kubeconfig import Access, Kubeconfig
from addonctl.metrics.addons import Registry
from addonctl.metrics.controller import ControllerMetrics
from addonctl.model import documents
from addonctl.model.errors import AddonctlError, InvalidInput
from addonctl.model.results import AddonResult, Phase
from addonctl.model.schema import check_name
from addonctl.model.state import State

log = logging.getLogger(__name__)

DRIVER = "embedded"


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


class Provider(Protocol):
    def watch(self) -> AsyncIterator[Iterable[ManagedCluster]]:
        """Yields all clusters, at first and after each change. One that is left out is unmanaged."""


class Controller:
    """Keeps addons in their states on a provider's clusters, until its `run` is cancelled.

    `on_result(cluster, result)` is called when an addon's result changes, and again later if it raises.
    `kubeconfig` names the cluster that `valuesFrom` and `secretRef` read, if any addon has those.
    """

    def __init__(
        self,
        addons: Addons,
        *,
        clusters: Provider,
        registry: Registry | None = None,
        on_result: Callable[[str, AddonResult], Awaitable[None] | None] | None = None,
        kubeconfig: Kubeconfig = None,
        owner: str = OWNER,
        inventory_namespace: str = INVENTORY_NAMESPACE,
        workers: int = 8,
        resync: float = 600,
    ) -> None:
        self._addons = {addon.name: addon for addon in documents.coerce(addons)}
        self._provider, self._registry, self._on_result, self._home = (
            clusters,
            registry,
            on_result,
            kubeconfig,
        )
        namespace = check_name(inventory_namespace, "the inventory's namespace")
        self._options = Options(check_name(owner, "the owner"), namespace, workers, resync)

    async def run(self) -> NoReturn:
        """If the provider's watch ends, its last snapshot stays in force. If it raises, so does this."""
        async with AsyncExitStack() as stack:
            home = None
            if self._home is not None:
                access = await asyncio.to_thread(kubeconfigs.resolve, self._home, None)
                home = await stack.enter_async_context(aclosing(Client(access)))
                await home.discover()
            loop: Loop = Loop(
                self._options,
                Hooks(lambda *told: self._tell(loop, *told)),
                Workshop(),
                home,
                ControllerMetrics.of(self._registry),
            )
            await stack.enter_async_context(loop.running())
            loop.tasks.spawn(self._follow(loop))
            await loop.tasks.until_one_fails()

    async def _follow(self, loop: Loop) -> None:
        known: dict[str, tuple[object, Access | str]] = {}
        snapshots = self._provider.watch()
        try:
            async for snapshot in snapshots:
                listed = [ManagedCluster(**each) if isinstance(each, Mapping) else each for each in snapshot]
                active = {each.name: each for each in listed if not each.paused}
                if len({each.name for each in listed}) < len(listed):
                    raise InvalidInput("the provider gave two clusters one name.")
                for name in loop.members.keys() - active.keys():
                    loop.remove(name)
                    del known[name]
                for name, cluster in active.items():
                    # A file may have changed, and so may a mapping that the host holds on to.
                    if not isinstance(cluster.kubeconfig, bytes) or known.get(name, (None,))[0] != cluster.kubeconfig:
                        known[name] = cluster.kubeconfig, await _access(cluster)
                    access = known[name][1]
                    problem = access if isinstance(access, str) else ""
                    orders = {addon: self._order(cluster, addon, problem) for addon in self._addons}
                    loop.assign(name, None if isinstance(access, str) else access, orders)
        finally:
            if close := getattr(snapshots, "aclose", None):
                await close()

    def _order(self, cluster: ManagedCluster, name: str, problem: str) -> Order:
        addon = self._addons[name]
        try:
            state = State.from_toggle(cluster.states.get(name))
            siblings_of(self._addons, dict.fromkeys(cluster.states))
        except InvalidInput as error:
            return Order(addon, State.UNMANAGED, DRIVER, refusal=(Phase.FAILED, str(error)))
        refusal = (Phase.FAILED, problem) if problem and state is not State.UNMANAGED else None
        return Order(addon, state, DRIVER, dict(_leaves(cluster.values.get(name, {}))), refusal)

    async def _tell(self, loop: Loop, member: Member, order: Order, result: AddonResult) -> None:
        memory = member.memories[result.name]
        if self._on_result is None or (memory.told == hash(result) and not result.changed):
            return
        try:
            if inspect.isawaitable(returned := self._on_result(member.name, result)):
                await returned
            memory.told = hash(result)
        except Exception:
            log.exception("on_result raised", extra={"cluster": member.name, "addon": result.name})
            loop.retry(member.name, result.name)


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
    except AddonctlError as error:
        return str(error)


def _leaves(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        path = prefix + re.sub(r"([.\\])", r"\\\1", key)
        yield from _leaves(value, f"{path}.") if isinstance(value, Mapping) and value else [(path, value)]
