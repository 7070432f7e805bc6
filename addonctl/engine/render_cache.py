"""The one place that knows whether a render is current, and for whom.

A render is found by the digest of its input, and is current while the cluster would tell it the same again. One that
read no object and generated nothing serves every cluster. Any other serves only its own cluster and addon, and only
until that addon's writes are done; from then on a checkpoint spares the render.
"""

import asyncio
import time
from collections.abc import Hashable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from pathlib import Path
from weakref import WeakKeyDictionary

from addonctl import scratch
from addonctl.concurrency import Limiter
from addonctl.engine.checkpoints import Checkpoints
from addonctl.engine.connection import ClusterConnection
from addonctl.kube.endpoint import Endpoint, Reads, still_answers
from addonctl.lru import Lru
from addonctl.model.apis import Apis
from addonctl.model.errors import SourceError
from addonctl.model.guard import guard
from addonctl.model.objects import Ref, group_kind_of
from addonctl.model.redaction import Redactor
from addonctl.model.rendered import Rendered
from addonctl.model.wellknown import OwnerLabels
from addonctl.planner.objects import desired
from addonctl.planner.objects.desired import Desired
from addonctl.sources.disk import DiskCache
from addonctl.sources.fetch.fetcher import Fetcher
from addonctl.sources.fetch.local import Confinement
from addonctl.sources.programs import ProgramFailed, Programs
from addonctl.sources.render.output import ParsedCrds
from addonctl.sources.render.renderer import RenderInput, render_chart, render_manifests

_SHARED_INPUTS = 64
_VARIANTS = 16
_CHARTS = 16
# A render that takes longer than this is likely stuck, and lets the next one start.
_RENDERS, _MOST_RENDERS, _RENDER_PATIENCE = 4, 32, 3
_HOLD_SECONDS = 300
_SMALL = 20


@dataclass(slots=True)
class Render:
    input_digest: str
    rendered: Rendered
    reads: Reads = field(default_factory=dict)
    # The contents of the Secrets among those reads.
    secrets: frozenset[str] = field(default=frozenset(), repr=False)
    made: float = field(default_factory=time.monotonic)
    # Whether a pass has written some of it, and waits to write the rest.
    held: bool = False
    _prepared: dict[Hashable, Desired] = field(default_factory=dict)

    def stands_for(self, given: RenderInput, apis: Apis) -> bool:
        rendered = self.rendered
        return self.input_digest == given.digest and given.number in rendered.numbers and rendered.holds_on(apis)

    async def prepare(self, given: RenderInput, apis: Apis, owner: str) -> Desired:
        """The bodies to apply, which clusters that agree on the kinds' scopes share too."""
        addon, rendered = given.addon, self.rendered
        kinds = {apis.resources.get(group_kind_of(obj)) for obj in rendered.objects}
        cluster_scoped = frozenset(each.group_kind for each in kinds if each and not each.namespaced)
        spec, labels = addon.spec, OwnerLabels(addon.name, owner)
        key = labels, cluster_scoped, spec.crds, spec.cleanup, tuple(spec.hooks), repr(spec.ignore_fields)
        if key not in self._prepared:
            arguments, small = (addon, rendered, apis, labels), len(rendered.objects) < _SMALL and not rendered.twin
            made = desired.prepare(*arguments) if small else await asyncio.to_thread(desired.prepare, *arguments)
            self._prepared[key] = made
        return self._prepared[key]


@guard
def is_shareable(render: Render) -> bool:
    """What one cluster holds, and what was generated for it, must reach no other."""
    return not render.reads and render.rendered.twin is None


class RenderCache:
    """One serves every cluster of a process."""

    def __init__(
        self,
        programs: Mapping[str, Path] | None = None,
        confinement: Confinement | None = None,
        resync: float | None = None,
    ) -> None:
        """`resync` is given for a controller."""
        scratch.sweep()
        disk, self._programs = DiskCache(), Programs(programs or {})
        self.fetcher = Fetcher(self._programs, disk, confinement, resync)
        self.checkpoints = Checkpoints(disk)
        # By input: a render for each set of capabilities that has been met.
        self._shared: Lru[list[Render]] = Lru(_SHARED_INPUTS)
        self._private: WeakKeyDictionary[ClusterConnection, dict[str, Render]] = WeakKeyDictionary()
        self._crds: Lru[ParsedCrds] = Lru(_CHARTS)
        # By input: set once the render that is running has ended, or has turned out to be for its cluster alone.
        self._running: dict[str, asyncio.Event] = {}
        self._limiter = Limiter(_RENDERS, patience=_RENDER_PATIENCE, most=_MOST_RENDERS)

    @property
    def busy(self) -> bool:
        return self._limiter.full

    def has(self, connection: ClusterConnection, given: RenderInput) -> bool:
        apis = connection.client.apis
        return bool(self._find_shared(given.digest, given, apis) or self._find_private(connection, given, apis))

    async def get(
        self, connection: ClusterConnection, given: RenderInput, apis: Apis, hidden: frozenset[Ref], *, in_force: bool
    ) -> Render:
        """Only the revision that is `in_force` on the cluster takes the addon's one private place."""
        own = self._find_private(connection, given, apis)
        if own and (_is_held(own) or await still_answers(connection.client, apis, own.reads)):
            return own
        if given.digest in self._running:
            await self._running[given.digest].wait()
        if found := self._find_shared(given.digest, given, apis):
            return found
        endpoint = Endpoint(connection.client, apis, hidden)
        leading = self._running.setdefault(given.digest, endpoint.looked_up) is endpoint.looked_up
        try:
            render = await self._render(given, apis, endpoint, given.digest)
        finally:
            if leading:
                self._running.pop(given.digest).set()
        if is_shareable(render):
            self._share(given.digest, render)
        elif in_force:
            self._private.setdefault(connection, {})[given.addon.name] = render
        return render

    async def get_offline(self, given: RenderInput, apis: Apis) -> Render:
        """As if `lookup` found nothing. It is never applied, so it is shared even if it generates values."""
        key = f"{given.digest} offline"
        render = self._find_shared(key, given, apis) or await self._render(given, apis, Endpoint(None, apis), key)
        self._share(key, render)
        return render

    def hold(self, connection: ClusterConnection, name: str, held: bool) -> None:
        if render := self._private.get(connection, {}).get(name):
            render.held = held

    def release(self, connection: ClusterConnection, name: str) -> None:
        self._private.get(connection, {}).pop(name, None)

    def _find_shared(self, key: str, given: RenderInput, apis: Apis) -> Render | None:
        return next((each for each in self._shared.get(key) or () if each.stands_for(given, apis)), None)

    def _find_private(self, connection: ClusterConnection, given: RenderInput, apis: Apis) -> Render | None:
        render = self._private.get(connection, {}).get(given.addon.name)
        return render if render and render.stands_for(given, apis) else None

    def _share(self, key: str, render: Render) -> None:
        others = [each for each in self._shared.get(key) or () if each is not render]
        self._shared.put(key, [render, *others][:_VARIANTS])

    async def _render(self, given: RenderInput, apis: Apis, endpoint: Endpoint, key: str) -> Render:
        if given.release_name is None:
            return Render(given.digest, await render_manifests(self._programs, given))
        async with aclosing(endpoint):
            while True:
                async with self._limiter.slot():
                    try:
                        # Another cluster may have made it while this one queued.
                        return self._find_shared(key, given, apis) or await self._render_chart(given, apis, endpoint)
                    except SourceError:
                        if not endpoint.late:
                            raise
                await endpoint.catch_up()

    async def _render_chart(self, given: RenderInput, apis: Apis, endpoint: Endpoint) -> Render:
        known = self._crds.get(given.artifact.digest) or {}
        async with endpoint.serving():
            try:
                rendered, crds = await render_chart(self._programs, given, apis, endpoint.kubeconfig, known)
            except ProgramFailed as error:
                raise ProgramFailed(Redactor(endpoint.secrets()).scrub(str(error).replace(endpoint.url, ""))) from None
        if endpoint.late:
            # The render as an upgrade may fail, but not for this reason.
            raise SourceError("the cluster has not answered a lookup.")
        self._crds.put(given.artifact.digest, crds)
        reads, secrets = endpoint.reads(), frozenset(endpoint.secrets())
        hidden = Redactor(secrets if any(rendered.notes) else ())
        notes = hidden.scrub(rendered.notes[0]), hidden.scrub(rendered.notes[1])
        return Render(given.digest, replace(rendered, lookups=bool(reads), notes=notes), reads, secrets)


def _is_held(render: Render) -> bool:
    """Generated values must match across the stages of one install, even if that changes what the chart looks up."""
    return render.held and render.rendered.twin is not None and time.monotonic() - render.made < _HOLD_SECONDS
