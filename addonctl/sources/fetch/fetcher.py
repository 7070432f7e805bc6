"""The one way from a source to its artifact. A new kind of location is a branch of `Fetcher.fetch`."""

import asyncio
import json
import math
import os
import time
from collections.abc import Awaitable, Callable, Hashable, Mapping
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

from addonctl.lru import Lru
from addonctl.model import limits
from addonctl.model.addon import Addon
from addonctl.model.errors import AddonctlError, SourceError
from addonctl.model.objects import digest
from addonctl.model.source import HelmSource, ManifestsSource, Source
from addonctl.sources.disk import DiskCache
from addonctl.sources.fetch import chart, download, local, overlay, pull
from addonctl.sources.fetch.artifact import Artifact
from addonctl.sources.fetch.local import Confinement
from addonctl.sources.programs import Programs

# How long a version range stays resolved in a running process.
_RANGE_SECONDS = 300
_MEMORY_BYTES = 2 * limits.SOURCE_BYTES

Credentials = Mapping[str, str]


class Fetcher:
    """Keeps each location's last artifact in memory. Callers that ask for one location together share the work."""

    def __init__(self, programs: Programs, disk: DiskCache, confinement: Confinement | None = None) -> None:
        self._programs, self._disk, self._confinement = programs, disk, confinement
        # By location: the state that it was in, when it was fetched, and the artifact.
        self._known: Lru[tuple[Hashable, float, Artifact]] = Lru(_MEMORY_BYTES)
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    async def fetch(self, addon: Addon, credentials: Credentials) -> Artifact:
        source = addon.spec.source
        if source is None:
            raise SourceError("it has no source. Add spec.source.")
        if source.helm and source.helm.remote:
            return await self._remote_chart(source, source.helm, credentials)
        if source.helm:
            return await self._local_chart(addon._resolve(source.helm.chart))
        if source.manifests:
            return await self._manifests(addon, source.manifests, credentials)
        assert source.kustomize
        # Only Kustomize knows all that an overlay reads, so its output is the content.
        built = await overlay.build(self._programs, addon._resolve(source.kustomize.path), self._confinement)
        return Artifact.of_manifests({"kustomize's output": built})

    async def _remote_chart(self, source: Source, helm: HelmSource, credentials: Credentials) -> Artifact:
        # With the Secret's name in it, a private chart is not served to a document without that Secret.
        location = digest([helm.repository, helm.chart, helm.version, repr(source.credentials)])
        stored, pinned = f"charts/{location}.tgz", pull.pinned(helm)

        async def fetch() -> Artifact:
            if pinned:
                with suppress(AddonctlError):
                    return await asyncio.to_thread(lambda: chart.of_archive(self._disk.read(stored), helm.chart))
            data = await pull.pull(self._programs.locate("helm"), helm, credentials)
            artifact = await asyncio.to_thread(chart.of_archive, data, helm.chart)
            if pinned:
                await asyncio.to_thread(self._disk.write, stored, data)
            return artifact

        return await self._once(location, fetch, max_age=math.inf if pinned else _RANGE_SECONDS)

    async def _local_chart(self, path: Path) -> Artifact:
        listing = await asyncio.to_thread(chart.files_of, path, self._confinement)
        return await self._once(("chart", path), lambda: asyncio.to_thread(chart.read, path, listing), state=listing)

    async def _manifests(self, addon: Addon, source: ManifestsSource, credentials: Credentials) -> Artifact:
        if (url := source.url) and (sha256 := source.sha256):
            return await self._once((url, sha256), lambda: download.download(url, sha256, credentials))
        if source.path:
            path = addon._resolve(source.path)
            listed = await asyncio.to_thread(local.manifests_at, path, self._confinement)
            return await self._once(path, lambda: asyncio.to_thread(local.read_manifests, listed), state=listed)
        return Artifact.of_manifests({"spec.source.manifests.objects": json.dumps(source.objects).encode()})

    async def _once(
        self,
        location: Hashable,
        fetch: Callable[[], Awaitable[Artifact]],
        *,
        state: Hashable = None,
        max_age: float = math.inf,
    ) -> Artifact:
        async with self._locks.setdefault(location, asyncio.Lock()):
            known = self._known.get(location)
            if known and known[0] == state and time.monotonic() - known[1] < max_age:
                return known[2]
            artifact = await fetch()
            self._known.put(location, (state, time.monotonic(), artifact), artifact.size)
            return artifact


def is_at_hand(addon: Addon) -> bool:
    """Whether its source is a local path that exists. If such a source cannot be fetched, its content is at fault."""
    source = addon.spec.source
    if source is None or (source.helm and source.helm.remote):
        return False
    local_source = source.manifests or source.kustomize
    path = source.helm.chart if source.helm else local_source and local_source.path
    return bool(path) and os.path.lexists(addon._resolve(str(path)))
