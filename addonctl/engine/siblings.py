"""Promise 14: which objects an enabled sibling wants, before another addon deletes any."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

from addonctl.engine import content, values
from addonctl.engine.connection import ClusterConnection
from addonctl.engine.render_cache import RenderCache
from addonctl.engine.rendering import Renders
from addonctl.engine.request import Request
from addonctl.model.assignment import Assignment, EntryValues, after_rollouts
from addonctl.model.errors import AddonctlError, ClusterError, SourceError
from addonctl.model.guard import guard
from addonctl.model.inventory import InputDigests, Inventory
from addonctl.model.objects import Ref, digest
from addonctl.model.results import Reason
from addonctl.sources.errors import RemoteDown
from addonctl.sources.fetch import fetcher
from addonctl.sources.fetch.artifact import Artifact
from addonctl.sources.render.renderer import RenderInput

_RENDERED_FROM = {"namespace", "source", "values", "values_from", "values_files", "patches", "images", "hooks", "crds"}


def input_digests(assignment: Assignment, given: RenderInput) -> InputDigests:
    return InputDigests(_spec_digest(assignment), given.artifact.pin.digest[:24], digest(dict(given.values)))


def _spec_digest(assignment: Assignment) -> str:
    spec = assignment.addon.model_dump(mode="json", exclude_defaults=True, include={"spec": _RENDERED_FROM})
    entry = assignment.entry
    from_fleet = [dict(entry.values), *map(repr, entry.values_from.values())] if entry != EntryValues() else []
    return digest([spec, dict(assignment.overrides), *from_fleet])


@dataclass(frozen=True)
class Siblings:
    cache: RenderCache
    connection: ClusterConnection
    request: Request
    renders: Renders

    @cached_property
    def _after_rollouts(self) -> Renders:
        request = replace(self.request, assignments=after_rollouts(self.request.assignments))
        return Renders(self.cache, self.connection, request, in_force=False)

    @cached_property
    def _unpinned(self) -> Renders:
        later = after_rollouts(self.request.assignments)
        request = replace(self.request, assignments={name: replace(each, pin=None) for name, each in later.items()})
        return Renders(self.cache, self.connection, request, in_force=False)

    async def wanted_by(self, name: str) -> frozenset[Ref] | None:
        """None if that cannot be told."""
        now = await _rendered(self.renders, name)
        if now is None:
            now = await self._by_inventory(name)
        later, latest = await self.wanted_later(name), await self.wanted_by_its_source(name)
        return None if now is None or later is None or latest is None else now | later | latest

    @guard
    async def wanted_later(self, name: str) -> frozenset[Ref] | None:
        """By the revision that a rollout is bringing to this cluster."""
        return await _rendered(self._after_rollouts, name) if self.request.assignments[name].pending else frozenset()

    @guard
    async def wanted_by_its_source(self, name: str) -> frozenset[Ref] | None:
        """By files that have changed, on disk or in Git, and of which the Fleet has yet to make a revision."""
        own = self.request.assignments[name]
        if (last := own.pending or own).pin is None or not (fetcher.is_at_hand(last.addon) or last.pin.commit):
            return frozenset()
        try:
            if (await self._fetch(replace(last, pin=None))).pin.digest == last.pin.digest:
                return frozenset()
        except (RemoteDown, values.MissingValues):
            return frozenset()
        except AddonctlError:
            return None
        return await _rendered(self._unpinned, name)

    async def _fetch(self, assignment: Assignment) -> Artifact:
        return await content.fetch(self.cache.fetcher, self.connection, assignment, self.request.made)

    async def _by_inventory(self, name: str) -> frozenset[Ref] | None:
        try:
            inventory = (await self.connection.store.load(name)).inventory
            if inventory is None or await self.may_have_changed(name, inventory):
                return None
        except AddonctlError:
            return None
        foreign = (ref for ref, reason in inventory.skipped if reason is Reason.FOREIGN)
        return frozenset((*foreign, *(ref for ref, entry in inventory.entries.items() if not entry.kept)))

    @guard
    async def may_have_changed(self, name: str, inventory: Inventory) -> bool:
        """Since its last whole apply. A part of its input that is out of reach counts as unchanged."""
        assignment, applied = self.request.assignments[name], inventory.input
        addon, source = assignment.addon, assignment.addon.spec.source
        if not (inventory.installed and applied and applied.spec == _spec_digest(assignment)):
            return True
        try:
            artifact = await self._fetch(assignment)
        except (RemoteDown, values.MissingValues, ClusterError):
            artifact = None
        except SourceError:
            if not assignment.pin and (fetcher.is_at_hand(addon) or (source and source.git)):
                return True
            artifact = None
        if (pin := assignment.pin or (artifact and artifact.pin)) and not pin.digest.startswith(applied.content):
            return True
        with suppress(values.MissingValues, ClusterError):
            if artifact or not addon.spec.values_files:
                read = partial(values.read_from, self.connection.management)
                found = await values.resolve(assignment, read, artifact.values if artifact else {})
                return digest(found.merged) != applied.values
        return False


async def _rendered(renders: Renders, name: str) -> frozenset[Ref] | None:
    try:
        supply = await renders.supply(name)
    except ClusterError:
        return None
    return supply.refs if supply else None
