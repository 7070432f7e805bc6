"""Charts from repositories and registries, with the cache on disk."""

import asyncio
import math
import time
from contextlib import suppress

from addonctl.model.errors import AddonctlError
from addonctl.model.objects import digest
from addonctl.model.source import HelmSource, Source
from addonctl.sources.disk import DiskCache
from addonctl.sources.fetch import chart, pull, verify
from addonctl.sources.fetch.access import SourceAccess
from addonctl.sources.fetch.artifact import Artifact
from addonctl.sources.fetch.memo import Memo
from addonctl.sources.programs import Programs


class RemoteCharts:
    def __init__(self, programs: Programs, disk: DiskCache, memo: Memo[Artifact], range_seconds: float) -> None:
        """A version range stays resolved for `range_seconds`."""
        self._programs, self._disk, self._memo, self._range_seconds = programs, disk, memo, range_seconds

    async def fetch(self, source: Source, access: SourceAccess) -> Artifact:
        """What has been verified is remembered with the keys that did it, and never on disk."""
        assert source.helm
        helm, location, exact = source.helm, _location(source), pull.pinned(source.helm)

        async def fetch() -> Artifact:
            if source.verify:
                return await verify.remote_chart(self._programs, helm, access)
            if exact and (cached := await self._read(location)):
                return cached
            artifact = await self._pull(helm, access)
            if exact:
                await self._write(location, artifact)
            return artifact

        since = -math.inf if exact else time.monotonic() - self._range_seconds
        return await self._memo.once(location, fetch, state=tuple(access.keys.items()), since=since)

    async def fetch_pinned(self, source: Source, access: SourceAccess, version: str, content: str) -> Artifact:
        """It may have another digest than `content`, if that version has been published anew."""
        assert source.helm
        helm = source.helm.model_copy(update={"version": version} if pull.takes_a_version(source.helm) else {})
        for location in (digest(content), _location(source.model_copy(update={"helm": helm}))):
            if (cached := await self._read(location)) and cached.digest == content:
                return cached
        await self.keep(artifact := await self._pull(helm, access))
        return artifact

    async def keep(self, archive: Artifact) -> None:
        """For `fetch_pinned`, which finds it by its digest."""
        await self._write(digest(archive.digest), archive)

    def expire(self, source: Source) -> None:
        assert source.helm
        if not pull.pinned(source.helm):
            self._memo.forget(_location(source))

    async def _pull(self, helm: HelmSource, access: SourceAccess) -> Artifact:
        pulled = await pull.pull(self._programs.locate("helm"), helm, access.credentials)
        return await asyncio.to_thread(chart.of_archive, pulled.archive, helm.chart)

    async def _read(self, location: str) -> Artifact | None:
        with suppress(AddonctlError):
            return await asyncio.to_thread(lambda: chart.of_archive(self._disk.read(_file(location)), location))
        return None

    async def _write(self, location: str, archive: Artifact) -> None:
        await asyncio.to_thread(self._disk.write, _file(location), *archive.files.values())


def _location(source: Source) -> str:
    """With the Secret's name in it, a private chart is not served to a document without that Secret."""
    assert source.helm
    parts = [source.helm.repository, source.helm.chart, source.helm.version, repr(source.credentials)]
    return digest([*parts, repr(source.verify)] if source.verify else parts)


def _file(location: str) -> str:
    return f"charts/{location}.tgz"
