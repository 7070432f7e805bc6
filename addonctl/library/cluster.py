"""The library's face for one cluster."""

import asyncio
import difflib
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from addonctl.concurrency import together
from addonctl.engine.adopted import with_audit
from addonctl.engine.connection import DEFAULT_INVENTORY_NAMESPACE, DEFAULT_OWNER, ClusterConnection, Installation
from addonctl.engine.driver import Command, deadline, run_once
from addonctl.engine.events import Event, describe
from addonctl.engine.reconcile import Reconciler
from addonctl.engine.render_cache import RenderCache
from addonctl.engine.request import Adopt, Apply, Release, Request, States, Status, assignments_of
from addonctl.engine.results import with_drift
from addonctl.kube import kubeconfig as kubeconfigs
from addonctl.kube.client import Client
from addonctl.kube.kubeconfig import Kubeconfig
from addonctl.library import arguments
from addonctl.library.arguments import AddonDocuments, Values
from addonctl.library.progress import reporting
from addonctl.model import documents
from addonctl.model.addon import Addon
from addonctl.model.assignment import Assignment
from addonctl.model.audit import Audit
from addonctl.model.errors import InvalidInput, SourceError
from addonctl.model.results import AddonResult, Phase, Result
from addonctl.model.schema import check_name
from addonctl.model.state import State
from addonctl.planner.objects.frozen import named_in, names_of
from addonctl.planner.owners.predecessor import Predecessor
from addonctl.planner.plan import listed

if TYPE_CHECKING:
    from addonctl.fleet.history import HistoryItem
    from addonctl.metrics.addons import Registry


class Cluster:
    """One cluster, from `connect`.

    What goes wrong with one addon is in its result, and does not stop the others. `InvalidInput` is
    raised for a wrong document or state, before anything is written.
    """

    def __init__(
        self, connection: ClusterConnection, cache: RenderCache, name: str, registry: "Registry | None"
    ) -> None:
        self._connection, self._cache, self._name, self._metrics = connection, cache, name, None
        if registry is not None:
            from addonctl.metrics.addons import AddonMetrics

            self._metrics = AddonMetrics.of(registry)

    async def plan(
        self,
        addons: AddonDocuments,
        states: States | None = None,
        *,
        regenerate: Iterable[str] = (),
        force: bool = False,
        values: Values | None = None,
    ) -> Result:
        """What `reconcile` would do, with diffs. Writes nothing."""
        request = Request(_assignments(addons, states, values), _apply(regenerate), preview=True, force=force)
        return await self._run_once(request)

    async def reconcile(
        self,
        addons: AddonDocuments,
        states: States | None = None,
        *,
        wait: bool = False,
        timeout: float = 300,
        regenerate: Iterable[str] = (),
        force: bool = False,
        progress: Callable[[str, str], Awaitable[None] | None] | None = None,
        values: Values | None = None,
    ) -> Result:
        """Bring each addon to its state.

        It waits up to `timeout` seconds for whatever gates a later write, and with `wait` for the final
        health too. `progress` gets an addon's name and a line of text. `values` are by addon, and merge over its
        document's.
        """
        arguments.check_number("timeout", timeout, zero=True)
        request = Request(_assignments(addons, states, values), _apply(regenerate), force=force)
        return await reporting(progress, lambda say: self._run(request, _listener(say), wait=wait, timeout=timeout))

    async def status(self, *names: str) -> Result:
        """Health, drift, and what is kept or stuck, from the cluster alone. Without names: every addon."""
        named = [_named(name) for name in dict.fromkeys(names)]
        began = time.monotonic()
        await self._connection.discovery()
        named = named or [_named(name) for name in await self._connection.store.addons()]
        request = Request(_assignments(named), Status(), made=began)
        results = [with_drift(each) for each in await self._run_once(request)]
        if names and any(each.phase is Phase.UNMANAGED for each in results):
            present = await self._connection.store.addons()
            results = [_with_names(each, present) for each in results]
        return Result(tuple(results))

    async def audit(self, *, progress: Callable[[str], Awaitable[None] | None] | None = None) -> Audit:
        """What Helm, Flux, Argo CD, OLM and KKP would destroy here. It only reads. `progress` gets a line of text."""
        from addonctl.audit import findings, read

        return findings.audit_of(await reporting(progress, lambda say: read.read(self._connection.client, say)))

    async def history(self, addon: str, *, fleet: str | None = None) -> list["HistoryItem"]:
        """The addon's last ten revisions on this cluster, or in the Fleet of that name, the oldest first."""
        from addonctl.library import revisions

        return await revisions.history_of(self, addon, fleet)

    async def rollback(
        self,
        addon: str,
        *,
        to: int | str | None = None,
        preview: bool = False,
        wait: bool = False,
        timeout: float = 300,
        force: bool = False,
    ) -> Result:
        """Go back to a number or a revision of the history, by default the last good one. The newer CRDs stay."""
        from addonctl.fleet import rollback
        from addonctl.library import revisions

        arguments.check_number("timeout", timeout, zero=True)
        found = await rollback.of_a_cluster(self._connection, addon, None if to is None else str(to), force=force)
        if revisions.is_hopeless(planned := await revisions.preview(self, found)) or preview:
            return planned
        return await revisions.roll_back(self, found, lambda *_: None, wait=wait, timeout=timeout, force=force)

    async def adopt(
        self,
        addon: Addon | Mapping[str, Any],
        *,
        from_helm: str | None = None,
        preview: bool = False,
        force: bool = False,
        from_flux: bool = False,
        from_argocd: bool = False,
    ) -> Result:
        """Label the existing objects that the addon renders, and remove Flux's and Argo CD's marks from them.

        With any `from_` argument it is blocked while another tool can still write or delete them, and it hides a
        Helm release's records. The message then tells what an audit finds.
        """
        adopt = Adopt(Predecessor(from_helm, from_flux, from_argocd))
        return await self._adopt(addon, adopt, preview=preview, force=force)

    async def release(self, name: str, *, preview: bool = False, force: bool = False, to_helm: bool = False) -> Result:
        """Remove the addon's labels and inventory, and with `to_helm` give it to Helm. Nothing else is deleted."""
        return await self._run_once(Request(_assignments([_named(name)]), Release(to_helm), preview, force))

    async def _adopt(self, addon: Addon | Mapping[str, Any], adopt: Adopt, *, preview: bool, force: bool) -> Result:
        result = await self._run_once(Request(_assignments([addon]), adopt, preview, force))
        if preview:
            return result
        return self._counted([await with_audit(self._connection, each) for each in result])

    async def _reconcile(
        self,
        addons: AddonDocuments,
        states: States | None,
        regenerate: Iterable[str],
        listener: Callable[[str, Event], None],
        *,
        wait: bool,
        timeout: float,
        force: bool,
    ) -> Result:
        request = Request(_assignments(addons, states), _apply(regenerate), force=force)
        return await self._run(request, listener, wait=wait, timeout=timeout)

    async def _run(
        self, request: Request, listener: Callable[[str, Event], None], *, wait: bool, timeout: float
    ) -> Result:
        try:
            async with asyncio.timeout_at(deadline(request, timeout)):
                reconciler = await self._reconciler(request)
        except TimeoutError:
            raise SourceError(f"timed out after {timeout:g}s, waiting for the sources to render.") from None
        return self._counted(await Command(reconciler, wait=wait, timeout=timeout, listener=listener).run())

    async def _run_once(self, request: Request) -> Result:
        reconciler = await self._reconciler(request)
        return Result(tuple(await together(run_once(reconciler, name) for name in request.assignments)))

    async def _reconciler(self, request: Request) -> Reconciler:
        reconciler = Reconciler(self._connection, self._cache, request)
        if isinstance(request.operation, Apply) and request.operation.regenerate:
            for name in request.assignments:
                self._cache.release(self._connection, name)
            await _check_regenerate(reconciler, request.operation.regenerate)
        return reconciler

    def _counted(self, results: Iterable[AddonResult]) -> Result:
        result = Result(tuple(results))
        if self._metrics:
            for each in result:
                self._metrics.record(self._name, each)
        return result


def _assignments(
    addons: AddonDocuments, states: States | None = None, values: Values | None = None
) -> dict[str, Assignment]:
    return assignments_of(arguments.by_name(addons, values), states or {})


def _listener(report: Callable[[str, str], None]) -> Callable[[str, Event], None]:
    def listen(name: str, event: Event) -> None:
        if text := describe(event):
            report(name, text)

    return listen


def _apply(regenerate: Iterable[str]) -> Apply:
    return Apply(frozenset(name.lower() for name in ([regenerate] if isinstance(regenerate, str) else regenerate)))


def _with_names(result: AddonResult, present: Sequence[str]) -> AddonResult:
    """For a name that no addon has."""
    if result.name in present or not present:
        return result
    nearest = difflib.get_close_matches(result.name, present, n=1)
    hint = f'Did you mean "{nearest[0]}"?' if nearest else f"It has: {listed(present)}."
    return replace(result, message=f"{result.message} {hint}")


def _named(name: str) -> Addon:
    return documents.placeholder(check_name(name, "an addon's name"))


async def _check_regenerate(reconciler: Reconciler, names: frozenset[str]) -> None:
    """Before any write: each name must be that of an object with generated fields."""
    await reconciler.connection.discovery()
    generated = []
    for name in (name for name, each in reconciler.request.assignments.items() if each.state is State.ENABLED):
        reconciler.renders.renew(name, named_in((await reconciler.connection.store.load(name)).inventory, names))
        desired = (await reconciler.renders.get(name)).desired
        generated += [each.ref for each in (*desired.objects.values(), *desired.hooks.values()) if each.generated]
    if unknown := names - {name for ref in generated for name in names_of(ref)}:
        known = f"These have some: {listed(generated)}." if generated else "No enabled addon renders any."
        raise InvalidInput(f"cannot regenerate {listed(unknown)}: no such object has generated fields. {known}")


@asynccontextmanager
async def connect(
    kubeconfig: Kubeconfig = None,
    *,
    context: str | None = None,
    registry: "Registry | None" = None,
    name: str | None = None,
    owner: str = DEFAULT_OWNER,
    inventory_namespace: str = DEFAULT_INVENTORY_NAMESPACE,
    request_timeout: float = 30,
) -> AsyncIterator[Cluster]:
    """A cluster, from a kubeconfig's path or content. Without one, kubectl's rules apply.

    Content as bytes is untrusted, and may name no program and no file. A path or a mapping is trusted.
    Counts go into `registry`, under the cluster's `name` (default: its server's host and port).
    """
    arguments.check_number("request_timeout", request_timeout)
    installation = Installation(owner, inventory_namespace)
    access = await asyncio.to_thread(kubeconfigs.resolve, kubeconfig, context)
    async with aclosing(Client(access, request_timeout)) as client:
        yield Cluster(ClusterConnection(client, installation, client), RenderCache(), name or access.host, registry)
