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
from addonctl.model.guard import guard
from addonctl.model.objects import digest
from addonctl.model.revision import Pin, is_local
from addonctl.model.source import HelmSource, ManifestsSource, Source
from addonctl.sources.disk import DiskCache
from addonctl.sources.fetch import chart, download, local, overlay, pull
from addonctl.sources.fetch.artifact import Artifact
from addonctl.sources.fetch.local import Confinement
from addonctl.sources.programs import ProgramFailed, Programs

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

    def expire(self, addon: Addon) -> None:
        """The next fetch resolves its version range anew."""
        if (source := addon.spec.source) and source.helm and not pull.pinned(source.helm):
            self._known.pop(_location(source, source.helm.version))

    async def fetch_pinned(
        self, addon: Addon, credentials: Credentials, pin: Pin, stored: Callable[[], Awaitable[Artifact | None]]
    ) -> Artifact:
        """The content that the pin names, or an error. `stored` may have a copy of local files."""

        async def find() -> Artifact:
            try:
                if is_local(addon):
                    return only_as_pinned(await self.fetch(addon, credentials), pin)
                return await self._pinned_chart(addon, credentials, pin)
            except AddonctlError as error:
                if is_local(addon) and (copy := await stored()) and copy.digest == pin.digest:
                    return copy
                # By its type, a message that may quote a credential is known to need redacting.
                kind = ProgramFailed if isinstance(error, ProgramFailed) else SourceError
                raise kind(f"the content of its revision cannot be had, so nothing is written: {error}") from None

        return await self._once((addon.name, pin), find)

    async def remember(self, addon: Addon, artifact: Artifact) -> Pin:
        """`fetch_pinned` then has it, whatever becomes of the source. Local files may hold secrets, so not on disk."""
        pin = Pin(artifact.version, artifact.digest)
        if not (is_local(addon) or self._known.get((addon.name, pin))):
            await self._write_chart(digest(pin), artifact)
        self._known.put((addon.name, pin), (None, time.monotonic(), artifact), artifact.size)
        return pin

    async def _pinned_chart(self, addon: Addon, credentials: Credentials, pin: Pin) -> Artifact:
        source = addon.spec.source
        assert source and source.helm
        helm = source.helm.model_copy(update={"version": pin.version} if pull.takes_a_version(source.helm) else {})
        for location in (digest(pin), _location(source, helm.version)):
            if (cached := await self._read_chart(location)) and cached.digest == pin.digest:
                return cached
        artifact = only_as_pinned(await self._pull(helm, credentials), pin)
        await self._write_chart(digest(pin), artifact)
        return artifact

    async def _remote_chart(self, source: Source, helm: HelmSource, credentials: Credentials) -> Artifact:
        location, pinned = _location(source, helm.version), pull.pinned(helm)

        async def fetch() -> Artifact:
            if pinned and (cached := await self._read_chart(location)):
                return cached
            artifact = await self._pull(helm, credentials)
            if pinned:
                await self._write_chart(location, artifact)
            return artifact

        return await self._once(location, fetch, max_age=math.inf if pinned else _RANGE_SECONDS)

    async def _pull(self, helm: HelmSource, credentials: Credentials) -> Artifact:
        data = await pull.pull(self._programs.locate("helm"), helm, credentials)
        return await asyncio.to_thread(chart.of_archive, data, helm.chart)

    async def _read_chart(self, location: str) -> Artifact | None:
        with suppress(AddonctlError):
            return await asyncio.to_thread(
                lambda: chart.of_archive(self._disk.read(f"charts/{location}.tgz"), location)
            )
        return None

    async def _write_chart(self, location: str, archive: Artifact) -> None:
        await asyncio.to_thread(self._disk.write, f"charts/{location}.tgz", *archive.files.values())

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


@guard
def only_as_pinned(artifact: Artifact, pin: Pin) -> Artifact:
    """Promise 16: content that has changed behind a revision reaches a cluster only through a rollout."""
    if artifact.digest != pin.digest:
        raise SourceError("the source has changed since. Restore it, or move on to a newer revision.")
    return artifact


def _location(source: Source, version: str | None) -> str:
    """With the Secret's name in it, a private chart is not served to a document without that Secret."""
    assert source.helm
    return digest([source.helm.repository, source.helm.chart, version, repr(source.credentials)])


def is_at_hand(addon: Addon) -> bool:
    """Whether its source is a local path that exists. If such a source cannot be fetched, its content is at fault."""
    source = addon.spec.source
    if source is None or (source.helm and source.helm.remote):
        return False
    local_source = source.manifests or source.kustomize
    path = source.helm.chart if source.helm else local_source and local_source.path
    return bool(path) and os.path.lexists(addon._resolve(str(path)))
