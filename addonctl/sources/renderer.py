"""The one way in to the sources, and what is remembered between renders."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from addonctl.concurrency import slot
from addonctl.model.addon import Addon
from addonctl.model.apis import Apis
from addonctl.model.errors import AddonctlError, SourceError
from addonctl.model.objects import SECRET, Obj, digest, group_kind_of
from addonctl.model.redaction import Redactor, secrets_of, strings_in
from addonctl.model.rendered import Rendered
from addonctl.model.source import HelmSource, ManifestsSource
from addonctl.sources import cache, chart, helm, kustomize, manifests, pull
from addonctl.sources.collect import Collected
from addonctl.sources.local import Confinement, Signature
from addonctl.sources.memo import Memo
from addonctl.sources.output import Reader
from addonctl.sources.programs import ProgramFailed, locate

# How long a version range stays resolved in a running process.
_RANGE_SECONDS = 300
# A render talks to its own cluster. If that one hangs, the others must not wait for it.
_SHARING_PATIENCE = 3
_PARALLEL_RENDERS = 4
_LONGEST_CAUSE = 1500


@dataclass(frozen=True, slots=True)
class Inputs:
    """What a render takes from the cluster."""

    # None before the first discovery. Such a render is shared with no other cluster.
    apis: Apis | None
    kubeconfig: Obj = field(repr=False)
    values: Mapping[str, Any] = field(repr=False)
    credentials: Mapping[str, str] = field(repr=False)
    # Render as if `lookup` found nothing.
    offline: bool = False


class Renderer:
    def __init__(self, programs: Mapping[str, Path] | None = None, confinement: Confinement | None = None) -> None:
        self._programs = programs or {}
        self._confinement = confinement
        self._helms: dict[Path, helm.Helm] = {}
        self._archives: Memo[Path] = Memo(256, _RANGE_SECONDS)
        self._charts: Memo[chart.Chart] = Memo(256)
        self._renders: Memo[Rendered] = Memo(64)
        self._reader = Reader()
        self._slots = asyncio.Semaphore(_PARALLEL_RENDERS)

    async def render(self, addon: Addon, inputs: Inputs, under_way: Callable[[], None] = lambda: None) -> Rendered:
        """Raises SourceError, free of secrets. Calls `under_way` once other work would not hold up Helm's start."""
        source = addon.spec.source
        if source is None:
            raise SourceError("it has no source. Add spec.source.")
        try:
            if source.helm:
                return await self._helm(addon, source.helm, inputs, under_way)
            under_way()
            if source.manifests:
                return await self._manifests(addon, source.manifests, inputs)
            assert source.kustomize
            return await self._overlay(addon, addon._resolve(source.kustomize.path))
        except ProgramFailed as error:
            given = {*strings_in(dict(inputs.values)), *inputs.credentials.values()}
            given |= {word for patch in addon.spec.patches for word in _patched_values(patch.patch)}
            cause = Redactor(given - {addon.name, addon.namespace}).scrub(str(error))
            raise SourceError(f"{cause[:_LONGEST_CAUSE].rstrip('.')}.") from None
        except AddonctlError as error:
            raise SourceError(str(error)) from None
        except OSError as error:
            raise SourceError(f"cannot render: {error.strerror}: {error.filename}.") from None

    async def _helm(self, addon: Addon, source: HelmSource, inputs: Inputs, under_way: Callable[[], None]) -> Rendered:
        program = locate("helm", self._programs)
        binary = self._helms.setdefault(program, helm.Helm(program))
        path, listed = await self._chart(program, addon, source, inputs)
        name = source.release_name or addon.name
        release = helm.Release(path, name, addon.namespace, inputs.values, inputs.kubeconfig)
        known: helm.Study | None = None

        async def study() -> helm.Study:
            nonlocal known
            if known is None:
                found = await self._charts.get(listed, lambda: asyncio.to_thread(chart.inspect, path, listed))
                traits, revision = (
                    found.traits(inputs.values),
                    _revision(addon, found.digest, name, dict(inputs.values)),
                )
                known = helm.Study(traits, revision, self._reader.head_start(found.digest, traits.crd_bytes))
                under_way()
            return known

        async def render() -> Rendered:
            async with slot(self._slots, _SHARING_PATIENCE):
                if inputs.offline and inputs.apis:
                    first = second = await helm.render_offline(binary, release, (await study()).traits, inputs.apis)
                else:
                    first, second = await helm.render(binary, release, study)
            collected, twin = await asyncio.to_thread(self._reader.collect, first, second)
            found = await study()
            rendered = await self._finish(addon, found.revision, collected, twin)
            return replace(rendered, lookups=found.traits.lookups, probes=found.traits.probes)

        # On a new connection there is no render to share, so Helm starts while the chart is still being read.
        if inputs.apis is None or (found := await study()).traits.lookups:
            return await render()
        key = found.revision, inputs.apis.server_version, inputs.apis.answers(found.traits.probes)
        return await self._renders.get(key, render, lambda each: each.twin is None, _SHARING_PATIENCE)

    async def _chart(self, program: Path, addon: Addon, source: HelmSource, inputs: Inputs) -> tuple[Path, Signature]:
        if source.remote:
            assert addon.spec.source
            # With the Secret's name in the key, a private chart is not served to a document without it.
            key = digest([source.repository, source.chart, source.version, repr(addon.spec.source.credentials)])
            path, confinement = cache.folder() / "charts" / f"{key}.tgz", None

            async def download() -> Path:
                if not (pull.pinned(source) and path.exists()):
                    await pull.pull(program, source, inputs.credentials, path)
                return path

            await self._archives.get(path, download)
        else:
            path, confinement = addon._resolve(source.chart), self._confinement
        return path, await asyncio.to_thread(chart.files_of, path, confinement)

    async def _manifests(self, addon: Addon, source: ManifestsSource, inputs: Inputs) -> Rendered:
        collected = Collected()
        if (url := source.url) and (sha256 := source.sha256):

            async def download() -> Rendered:
                data = await manifests.download(url, sha256, inputs.credentials)
                await asyncio.to_thread(collected.add_text, data, manifests.shown(url))
                return await self._finish(addon, _revision(addon, sha256.lower()), collected)

            return await self._renders.get((url, _revision(addon, sha256.lower())), download)
        if source.path:
            listed = await asyncio.to_thread(manifests.files_of, addon._resolve(source.path), self._confinement)

            async def read() -> Rendered:
                found, content = await asyncio.to_thread(manifests.read, listed)
                return await self._finish(addon, _revision(addon, content), found)

            return await self._renders.get((listed, _revision(addon)), read)
        for index, value in enumerate(source.objects or ()):
            collected.add_value(value, f"spec.source.manifests.objects[{index}]")
        return await self._finish(addon, _revision(addon, collected.objects), collected)

    async def _overlay(self, addon: Addon, folder: Path) -> Rendered:
        if self._confinement:
            await asyncio.to_thread(kustomize.confine, folder, self._confinement, set())
        collected = Collected()
        output = await kustomize.build(locate("kustomize", self._programs), folder)
        await asyncio.to_thread(collected.add_text, output, "kustomize's output")
        return await self._finish(addon, _revision(addon, collected.objects), collected)

    async def _finish(
        self, addon: Addon, revision: str, collected: Collected, twin: Collected | None = None
    ) -> Rendered:
        objects = await self._patched(addon, collected)
        if not objects:
            raise SourceError("the source renders no objects. To remove the addon, set its state to disabled.")
        return Rendered(
            objects, revision, await self._patched(addon, twin) if twin else None, tuple(collected.warnings)
        )

    async def _patched(self, addon: Addon, collected: Collected) -> tuple[Obj, ...]:
        if not (addon.spec.patches and collected.objects):
            return tuple(collected.objects)
        try:
            output = await kustomize.patch(locate("kustomize", self._programs), collected.objects, addon.spec.patches)
        except ProgramFailed as error:
            hidden = (text for obj in collected.objects if group_kind_of(obj) == SECRET for text in secrets_of(obj))
            raise ProgramFailed(f"cannot apply spec.patches: {Redactor(hidden).scrub(str(error))}") from None
        return tuple(await asyncio.to_thread(Collected().add_text, output, "the patched objects"))


def _revision(addon: Addon, *inputs: object) -> str:
    return digest([addon.namespace, [patch.model_dump() for patch in addon.spec.patches], *inputs])


def _patched_values(patch: str) -> set[str]:
    """Kustomize quotes a patch that it cannot use, whole or in parts."""
    return {patch, *(line.partition(": ")[2].strip(" \"'") for line in patch.splitlines())}
