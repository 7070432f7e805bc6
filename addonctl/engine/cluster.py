"""The library's face for one cluster."""

import asyncio
import difflib
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import aclosing, asynccontextmanager
from typing import TYPE_CHECKING, Any

from addonctl.concurrency import together
from addonctl.engine import commands
from addonctl.engine.passes import Pass
from addonctl.engine.run import Run, check_regenerate
from addonctl.engine.target import Batch, Target
from addonctl.engine.workshop import Workshop
from addonctl.kube import kubeconfig as kubeconfigs
from addonctl.kube.client import Client
from addonctl.kube.kubeconfig import Kubeconfig
from addonctl.model import documents
from addonctl.model.addon import Addon
from addonctl.model.errors import InvalidInput
from addonctl.model.results import Result
from addonctl.model.schema import API_VERSION, check_name
from addonctl.model.state import State
from addonctl.planner.observed import Sibling

if TYPE_CHECKING:
    from addonctl.metrics.addons import Registry

Addons = Iterable[Addon | Mapping[str, Any]]
States = Mapping[str, State | str | bool | None]

OWNER = "default"
INVENTORY_NAMESPACE = "addonctl-system"


def siblings_of(addons: Mapping[str, Addon], states: States) -> dict[str, Sibling]:
    """A state in `states`, None included, overrides the document's."""
    for name in states.keys() - addons.keys():
        nearest = difflib.get_close_matches(name, addons, n=1)
        hint = f'Did you mean "{nearest[0]}"?' if nearest else f"The addons are: {', '.join(addons)}."
        raise InvalidInput(f'a state is given for "{name}", but no Addon has that name. {hint}')
    return {
        name: Sibling(State.from_toggle(states.get(name, addon.spec.state)), tuple(addon.spec.depends_on))
        for name, addon in addons.items()
    }


class Cluster:
    """One cluster, from `connect`.

    What goes wrong with one addon is in its result, and does not stop the others. `InvalidInput` is
    raised for a wrong document or state, before anything is written.
    """

    def __init__(self, target: Target, name: str, registry: "Registry | None") -> None:
        self._target, self._name, self._metrics = target, name, None
        if registry is not None:
            from addonctl.metrics.addons import AddonMetrics

            self._metrics = AddonMetrics.of(registry)

    def _batch(self, addons: Addons, states: States | None, force: bool, regenerate: Iterable[str] = ()) -> Batch:
        by_name = {addon.name: addon for addon in documents.coerce(addons)}
        renewed = frozenset(name.lower() for name in regenerate)
        return Batch(
            self._target,
            by_name,
            siblings_of(by_name, states or {}),
            self._target.client,
            force=force,
            regenerate=renewed,
        )

    async def plan(
        self,
        addons: Addons,
        states: States | None = None,
        *,
        regenerate: Iterable[str] = (),
        force: bool = False,
    ) -> Result:
        """What `reconcile` would do, with diffs. Writes nothing."""
        batch = self._batch(addons, states, force, regenerate)
        await check_regenerate(batch)
        return Result(tuple(await together(Pass(batch, name).preview() for name in batch.addons)))

    async def reconcile(
        self,
        addons: Addons,
        states: States | None = None,
        *,
        wait: bool = False,
        timeout: float = 300,
        regenerate: Iterable[str] = (),
        force: bool = False,
        progress: Callable[[str, str], None] | None = None,
    ) -> Result:
        """Bring each addon to its state.

        It waits up to `timeout` seconds for whatever gates a later write, and with `wait` for the final
        health too. `progress` gets an addon's name and a line of text.
        """
        batch = self._batch(addons, states, force, regenerate)
        await check_regenerate(batch)
        results = await Run(batch, wait, timeout, progress or (lambda *_: None)).results()
        if self._metrics:
            for result in results:
                self._metrics.record(self._name, result)
        return Result(tuple(results))

    async def status(self, *names: str) -> Result:
        """Health, drift, and what is kept or stuck, from the cluster alone. Without names: every addon."""
        batch = self._batch((), None, force=False)
        checked = [check_name(name, "an addon's name") for name in names]
        await self._target.discover(batch.trusted_since)
        return Result(
            tuple(await together(commands.status(batch, name) for name in checked or await self._target.store.addons()))
        )

    async def adopt(
        self,
        addon: Addon | Mapping[str, Any],
        *,
        from_helm: str | None = None,
        preview: bool = False,
        force: bool = False,
    ) -> Result:
        """Label the existing objects that the addon renders, and with `from_helm` retire that release."""
        return await self._adopt(addon, from_helm, preview, force, None)

    async def _adopt(
        self,
        addon: Addon | Mapping[str, Any],
        from_helm: str | None,
        preview: bool,
        force: bool,
        shown: Result | None,
    ) -> Result:
        commands.check_release(from_helm)
        batch = self._batch([addon], None, force)
        (name,) = batch.addons
        result = await commands.adopt(batch, name, from_helm, preview=preview, shown=shown[name] if shown else None)
        if self._metrics and not preview:
            self._metrics.record(self._name, result)
        return Result((result,))

    async def release(self, name: str, *, preview: bool = False, force: bool = False) -> Result:
        """Remove the addon's labels and inventory. Nothing else is deleted."""
        document = {
            "apiVersion": API_VERSION,
            "kind": "Addon",
            "metadata": {"name": check_name(name, "an addon's name")},
        }
        return Result((await commands.release(self._batch([document], None, force), name, preview=preview),))


@asynccontextmanager
async def connect(
    kubeconfig: Kubeconfig = None,
    *,
    context: str | None = None,
    registry: "Registry | None" = None,
    name: str | None = None,
    owner: str = OWNER,
    inventory_namespace: str = INVENTORY_NAMESPACE,
    request_timeout: float = 30,
) -> AsyncIterator[Cluster]:
    """A cluster, from a kubeconfig's path or content. Without one, kubectl's rules apply.

    Counts go into `registry`, under the cluster's `name` (default: its server's host and port).
    """
    check_name(owner, "the owner")
    check_name(inventory_namespace, "the inventory's namespace")
    access = await asyncio.to_thread(kubeconfigs.resolve, kubeconfig, context)
    async with aclosing(Client(access, request_timeout)) as client:
        yield Cluster(Target(client, owner, inventory_namespace, Workshop()), name or access.host, registry)
