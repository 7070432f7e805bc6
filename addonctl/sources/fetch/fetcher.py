"""The one way from a source to its artifact. A new kind of location is a branch of `Fetcher._content`."""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from addonctl.model import files, limits
from addonctl.model.addon import Addon
from addonctl.model.errors import AddonctlError, SourceError
from addonctl.model.guard import guard
from addonctl.model.revision import Pin, is_from_files
from addonctl.model.source import ManifestsSource, Source
from addonctl.sources.disk import DiskCache
from addonctl.sources.fetch import chart, download, local, overlay, verify
from addonctl.sources.fetch.access import SourceAccess
from addonctl.sources.fetch.artifact import Artifact
from addonctl.sources.fetch.git.source import GitSources
from addonctl.sources.fetch.local import Confinement
from addonctl.sources.fetch.memo import Memo
from addonctl.sources.fetch.remote import RemoteCharts
from addonctl.sources.programs import ProgramFailed, Programs

# How often a controller resolves a version range and asks a Git server, unless its resync is shorter.
RANGE_SECONDS, GIT_SECONDS = 300, 60
# A timer that fires a little early must not find the last answer still fresh.
_EARLY = 0.75
_MEMORY_BYTES = 2 * limits.SOURCE_BYTES

Stored = Callable[[], Awaitable[Artifact | None]]


class Fetcher:
    """Keeps each location's last artifact in memory."""

    def __init__(
        self, programs: Programs, disk: DiskCache, confinement: Confinement | None = None, resync: float | None = None
    ) -> None:
        """`resync` is given for a controller."""
        self._programs, self._confinement = programs, confinement
        self._memo = Memo[Artifact](_MEMORY_BYTES, lambda artifact: artifact.size)
        range_seconds = _EARLY * min(resync, RANGE_SECONDS) if resync else RANGE_SECONDS
        self._charts = RemoteCharts(programs, disk, self._memo, range_seconds)
        poll = _EARLY * min(resync, GIT_SECONDS) if resync else None
        self._git = GitSources(programs, self._charts, self._memo, poll, restricted=confinement is not None)

    async def fetch(self, addon: Addon, access: SourceAccess) -> Artifact:
        if (source := addon.spec.source) is None:
            raise SourceError("it has no source. Add spec.source.")
        if source.git:
            artifact = await self._git.fetch(addon, access)
        else:
            artifact = await self._with_values(addon, await self._content(addon, source, access))
        if source.keeps_last_good:
            self._keep_in_memory(addon, artifact)
        return artifact

    def expire(self, addon: Addon) -> None:
        """The next fetch resolves its version range or its branch anew."""
        if (source := addon.spec.source) and source.git:
            self._git.expire(addon)
        elif source and source.helm:
            self._charts.expire(source)

    async def remember(self, addon: Addon, artifact: Artifact) -> None:
        """`fetch_pinned` then has it, whatever becomes of the source. Files may hold secrets, so not on disk."""
        if not (is_from_files(addon) or self._memo.get((addon.name, artifact.pin.digest))):
            await self._charts.keep(artifact)
        self._keep_in_memory(addon, artifact)

    def _keep_in_memory(self, addon: Addon, artifact: Artifact) -> None:
        self._memo.put((addon.name, artifact.pin.digest), replace(artifact, warnings=()))

    async def fetch_pinned(self, addon: Addon, access: SourceAccess, pin: Pin, stored: Stored) -> Artifact:
        """The content that the pin names, or an error. `stored` may have a copy of its files."""

        async def find() -> Artifact:
            try:
                found = only_as_pinned(await self._find_pinned(addon, access, pin, stored), pin)
            except AddonctlError as error:
                # By its type, a message that may quote a credential is known to need redacting.
                kind = ProgramFailed if isinstance(error, ProgramFailed) else SourceError
                raise kind(f"the content of its revision cannot be had, so nothing is written: {error}") from None
            return replace(found, commit=pin.commit, tag=pin.tag, warnings=())

        return await self._memo.once((addon.name, pin.digest), find)

    async def _find_pinned(self, addon: Addon, access: SourceAccess, pin: Pin, stored: Stored) -> Artifact:
        source = addon.spec.source
        assert source
        copy = await stored() if is_from_files(addon) or addon.spec.values_files else None
        if not is_from_files(addon):
            found = await self._charts.fetch_pinned(source, access, pin.version, pin.digest.rpartition("+")[2])
            return replace(found, values=copy.values) if copy else await self._with_values(addon, found)
        if copy and copy.pin.digest == pin.digest:
            return copy
        return await (self._git.fetch(addon, access, pin.commit) if source.git else self.fetch(addon, access))

    async def _content(self, addon: Addon, source: Source, access: SourceAccess) -> Artifact:
        if source.helm and source.helm.remote:
            return await self._charts.fetch(source, access)
        if source.helm and source.verify:
            return await verify.local_chart(
                self._programs, addon._resolve(source.helm.chart), access, self._confinement
            )
        if source.helm:
            return await self._local_chart(addon._resolve(source.helm.chart))
        if source.manifests:
            return await self._manifests(addon, source.manifests, access)
        assert source.kustomize
        # Only Kustomize knows all that an overlay reads, so its output is the content.
        return await overlay.build(self._programs, addon._resolve(source.kustomize.path), self._confinement)

    async def _with_values(self, addon: Addon, artifact: Artifact) -> Artifact:
        def read() -> dict[str, bytes]:
            paths = {name: local.allowed(addon._resolve(name), self._confinement) for name in addon.spec.values_files}
            local.check_regular(paths.values())
            return {name: files.read(path) for name, path in paths.items()}

        return replace(artifact, values=await asyncio.to_thread(read)) if addon.spec.values_files else artifact

    async def _local_chart(self, path: Path) -> Artifact:
        listing = await asyncio.to_thread(chart.files_of, path, self._confinement)
        return await self._memo.once(
            ("chart", path), lambda: asyncio.to_thread(chart.read, path, listing), state=listing
        )

    async def _manifests(self, addon: Addon, source: ManifestsSource, access: SourceAccess) -> Artifact:
        if (url := source.url) and (sha256 := source.sha256):
            return await self._memo.once((url, sha256), lambda: download.download(url, sha256, access.credentials))
        if source.path:
            path = addon._resolve(source.path)
            listed = await asyncio.to_thread(local.manifests_at, path, self._confinement)
            return await self._memo.once(path, lambda: asyncio.to_thread(local.read_manifests, listed), state=listed)
        return Artifact.of_manifests({"spec.source.manifests.objects": json.dumps(source.objects).encode()})


@guard
def only_as_pinned(artifact: Artifact, pin: Pin) -> Artifact:
    """Promise 16: content that has changed behind a revision reaches a cluster only through a rollout."""
    if artifact.pin.digest != pin.digest:
        raise SourceError("the source has changed since. Restore it, or move on to a newer revision.")
    return artifact


def is_at_hand(addon: Addon) -> bool:
    """Whether its source is a local path that exists. If such a source cannot be fetched, its content is at fault."""
    source = addon.spec.source
    return bool(source and source.path and not source.git and os.path.lexists(addon._resolve(source.path)))
