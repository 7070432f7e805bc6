"""What the addons of one request render on one cluster. Each one's values and source are read once for it."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial

from addonctl import crashes
from addonctl.engine import content, values
from addonctl.engine.connection import ClusterConnection
from addonctl.engine.render_cache import Render, RenderCache
from addonctl.engine.request import Request
from addonctl.engine.snapshots import Snapshot
from addonctl.engine.values import Values
from addonctl.kube.errors import ApiError, Unreachable
from addonctl.model.apis import Apis
from addonctl.model.errors import AddonctlError, SourceError
from addonctl.model.inventory import Inventory
from addonctl.model.objects import Ref
from addonctl.model.redaction import Redactor, strings_in
from addonctl.model.revision import OWN, Revision, needs_a_pin, spec_of
from addonctl.planner.objects import revisions, stored
from addonctl.planner.objects.desired import Desired
from addonctl.planner.observed import Supply
from addonctl.sources.errors import EmptyRender, as_source_error
from addonctl.sources.fetch.packing import worth_storing
from addonctl.sources.render.renderer import RenderInput

# A disabled addon renders only to say what it leaves alone, which must not hold up its removal.
_OPTIONAL_SECONDS = 10


@dataclass(frozen=True)
class RenderedAddon:
    given: RenderInput
    render: Render
    desired: Desired
    values: Values
    apis: Apis

    @cached_property
    def snapshot(self) -> Snapshot:
        addon, artifact = self.given.addon, self.given.artifact
        pins = {OWN: artifact.pin} if needs_a_pin(addon) else {}
        return Snapshot(Revision(spec_of(addon), pins=pins), str(addon._base), worth_storing(addon, artifact))

    @cached_property
    def from_secrets(self) -> Redactor:
        return Redactor(self.values.secrets)

    def redactor(self, *inventories: Inventory | None) -> Redactor:
        """Also knows the Secrets that are rendered or looked up, and the generated values, new or stored."""
        kept = (text for each in inventories for text in stored.secrets(each))
        return Redactor((*self.values.secrets, *self.render.secrets, *self.desired.secrets(), *kept))

    def notes(self, inventory: Inventory | None) -> str:
        """A word that differs between the two renders is generated, and may be a secret that no object holds."""
        first, second = self.render.rendered.notes
        if not first:
            return ""
        known = self.redactor(inventory).secrets | (set(first.split()) - set(second.split()))
        return Redactor(known - {self.given.addon.name, self.given.addon.namespace}).scrub(first)


class Renders:
    def __init__(
        self, cache: RenderCache, connection: ClusterConnection, request: Request, *, in_force: bool = True
    ) -> None:
        """Without `in_force`, these are revisions that the cluster has yet to get."""
        self._cache, self._connection, self._request, self._in_force = cache, connection, request, in_force
        self._inputs: dict[str, tuple[RenderInput, Values]] = {}
        self._rendered: dict[str, RenderedAddon] = {}
        self._failures: dict[str, SourceError] = {}
        self._inventories: dict[str, Inventory | None] = {}
        self._renewing: dict[str, frozenset[Ref]] = {}
        self._locks = defaultdict[str, asyncio.Lock](asyncio.Lock)

    async def input(self, name: str) -> RenderInput:
        async with self._turn(name):
            return (await self._resolve(name))[0]

    def supplied(self, name: str) -> Mapping[str, bool]:
        """For each outside source of values that has been read: whether it has any."""
        read = self._inputs[name][1].supplied if name in self._inputs else {}
        return {**read, **self._request.assignments[name].supplied}

    def secrets(self, name: str) -> Collection[str]:
        """The values that have been read from Secrets for it."""
        return self._inputs[name][1].secrets if name in self._inputs else ()

    def continues(self, name: str, inventory: Inventory | None) -> None:
        """The addon is rendered as the next revision of this inventory. For any other addon, that is read."""
        self._inventories[name] = inventory

    async def at_hand(self, name: str) -> bool:
        given = await self._numbered(await self.input(name))
        return name in self._rendered or self._cache.has(self._connection, given)

    async def get(self, name: str) -> RenderedAddon:
        """For the APIs as last discovered. A render stays in use while the APIs that it tests are the same."""
        async with self._turn(name):
            apis, earlier = self._connection.client.apis, self._rendered.get(name)
            if earlier and earlier.apis is apis:
                return earlier
            given, found = await self._resolve(name)
            given = earlier.given if earlier else await self._numbered(given)
            with as_source_error(given.addon, strings_in(found.merged)):
                if earlier and earlier.render.rendered.holds_on(apis):
                    render = earlier.render
                else:
                    hidden = self._renewing.get(name, frozenset())
                    render = await self._cache.get(self._connection, given, apis, hidden, in_force=self._in_force)
                desired = await render.prepare(given, apis, self._connection.installation.owner)
            self._rendered[name] = RenderedAddon(given, render, desired, found, apis)
            return self._rendered[name]

    def renew(self, name: str, refs: frozenset[Ref]) -> None:
        """The chart's `lookup` will not find these objects, so that it generates their values anew."""
        if refs and name not in self._renewing:
            self._renewing[name] = refs
            self._rendered.pop(name, None)
            self._cache.release(self._connection, name)

    def try_again(self, name: str) -> None:
        """Otherwise a source that has failed is not run again for this request."""
        self._failures.pop(name, None)

    async def optional(self, name: str) -> Desired | None:
        if self._request.assignments[name].addon.spec.source is None:
            return None
        try:
            async with asyncio.timeout(_OPTIONAL_SECONDS):
                return (await self.get(name)).desired
        except Exception as error:
            cause = "it took too long." if isinstance(error, TimeoutError) else crashes.explain(error, addon=name)
            self._failures[name] = SourceError(cause)
            return None

    async def supply(self, name: str) -> Supply | None:
        """None if the sibling does not render. Its failure is its own, unless a cluster is away for the moment."""
        try:
            rendered = await self.get(name)
        except EmptyRender:
            return Supply(skipped=True)
        except Exception as error:
            if isinstance(error, Unreachable) or (isinstance(error, ApiError) and error.transient):
                raise
            if not isinstance(error, AddonctlError):
                self._failures[name] = SourceError(crashes.explain(error, addon=name))
            return None
        return rendered.desired.supply(rendered.given.addon.namespace)

    async def offline(self, name: str) -> frozenset[Ref]:
        """The objects that a chart renders when `lookup` finds nothing."""
        apis, owner = self._connection.client.apis, self._connection.installation.owner
        async with self._turn(name):
            given, found = await self._resolve(name)
            try:
                with as_source_error(given.addon, strings_in(found.merged)):
                    render = await self._cache.get_offline(await self._numbered(given), apis)
                    return frozenset((await render.prepare(given, apis, owner)).objects)
            except SourceError:
                # Such a chart needs what it looks up, so it is not one that renders for want of it.
                return frozenset()

    async def _numbered(self, given: RenderInput) -> RenderInput:
        name = given.addon.name
        if given.release_name is None:
            return given
        if name not in self._inventories:
            self._inventories[name] = (await self._connection.store.load(name)).inventory
        revision = revisions.with_hooks(given.addon, given.chart_revision(given.artifact.digest))
        number = revisions.number_for(without_ignored_files(self._inventories[name], given), revision)
        return given if number == 1 else replace(given, number=number)

    async def _resolve(self, name: str) -> tuple[RenderInput, Values]:
        if name not in self._inputs:
            assignment = self._request.assignments[name]
            artifact = await content.fetch(self._cache.fetcher, self._connection, assignment, self._request.made)
            read = partial(values.read_from, self._connection.management)
            found = await values.resolve(assignment, read, artifact.values)
            self._inputs[name] = RenderInput(assignment.addon, artifact, found.merged), found
        return self._inputs[name]

    @asynccontextmanager
    async def _turn(self, name: str) -> AsyncIterator[None]:
        """One caller for an addon at a time. A source's failure is remembered for the others."""
        async with self._locks[name]:
            if name in self._failures:
                raise copy(self._failures[name])
            try:
                yield
            except SourceError as error:
                self._failures[name] = copy(error)
                raise


def without_ignored_files(inventory: Inventory | None, given: RenderInput) -> Inventory | None:
    """An earlier release counted the files that .helmignore leaves out. Leaving them out is no new revision."""
    if not (unfiltered := given.artifact.unfiltered_digest):
        return inventory
    return revisions.renamed(inventory, given.addon, *map(given.chart_revision, (unfiltered, given.artifact.digest)))
