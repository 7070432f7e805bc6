"""The two ways to render: a chart by Helm, and manifests by reading them."""

import asyncio
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from addonctl.model.addon import Addon
from addonctl.model.apis import Apis
from addonctl.model.errors import AddonctlError, SourceError
from addonctl.model.files import KUSTOMIZATIONS
from addonctl.model.guard import guard
from addonctl.model.objects import Obj, digest, hook_events
from addonctl.model.redaction import strings_in
from addonctl.model.rendered import Capabilities, Rendered
from addonctl.model.source import Source
from addonctl.sources.errors import EmptyRender
from addonctl.sources.fetch import chart
from addonctl.sources.fetch.artifact import Artifact
from addonctl.sources.programs import Programs
from addonctl.sources.render import additions, helm, output, patches, traits
from addonctl.sources.render.collect import Collected
from addonctl.sources.render.output import ParsedCrds

_PASSWORD_KEY = re.compile("pass|pwd|secret|token|auth|credential|user", re.IGNORECASE)


@dataclass(frozen=True)
class RenderInput:
    """All that decides a render, other than what a chart asks of the cluster."""

    addon: Addon
    artifact: Artifact
    values: Mapping[str, Any] = field(repr=False)
    # A chart's `.Release.Revision`. It is no part of the digest: a render says for which numbers it stands.
    number: int = 1

    @property
    def source(self) -> Source:
        assert self.addon.spec.source
        return self.addon.spec.source

    @property
    def release_name(self) -> str | None:
        """None for a source that is no chart."""
        return (self.source.helm.release_name or self.addon.name) if self.source.helm else None

    @cached_property
    def digest(self) -> str:
        artifact = self.artifact
        # A chart's digest covers its files' names, and that of manifests does not.
        layout = dict(artifact.links) if self.release_name else {k: len(data) for k, data in artifact.files.items()}
        return self.revision(artifact.digest, layout, self.release_name, dict(self.values))

    def chart_revision(self, content: str) -> str:
        return self.revision(content, self.release_name, dict(self.values))

    def revision(self, *content: object) -> str:
        """Inventories store this, and a change runs hooks and restarts pods. So what goes into it never changes."""
        spec = self.addon.spec
        images = [rule.model_dump() for rule in spec.images]
        return digest([self.addon.namespace, [patch.model_dump() for patch in spec.patches], *content, *images])


async def render_chart(
    programs: Programs, given: RenderInput, apis: Apis, kubeconfig: Obj | None, crds: ParsedCrds
) -> tuple[Rendered, ParsedCrds]:
    """`kubeconfig` leads to an endpoint that answers discovery with `apis`; with none, Helm knows only their version.

    `crds` are from an earlier render.
    """
    assert given.release_name
    found = await asyncio.to_thread(traits.of, given.artifact, given.values)
    artifact = await asyncio.to_thread(chart.with_files, given.artifact, additions.templates(found, given.number))
    release = helm.Release(
        given.release_name, given.addon.namespace, given.values, kubeconfig or apis.server_version, given.number > 1
    )
    first, second = map(additions.without_notes, await helm.render(programs, artifact, release, apart=found.seconds))
    collected, twin, crds = await asyncio.to_thread(output.collect, first.files, second.files, crds)
    rendered = await _patched(programs, given, given.chart_revision(given.artifact.digest), collected, twin)
    compared = found.upgrades and given.number == 1
    return replace(
        rendered,
        capabilities=Capabilities.of(apis, found.probes),
        numbers=found.alike(given.number),
        as_upgrade=await _as_upgrade(programs, given, release, crds) if compared else None,
        notes=(first.notes, second.notes),
        passwords=tuple(_passwords(given.values)),
    ), crds


async def _as_upgrade(
    programs: Programs, given: RenderInput, release: helm.Release, crds: ParsedCrds
) -> tuple[Obj, ...] | None:
    with suppress(AddonctlError):
        if files := await helm.render_as_upgrade(programs, given.artifact, release):
            objects = await asyncio.to_thread(output.collect_beside, files, crds)
            return await patches.apply(programs, objects, given.addon.spec.patches)
    return None


def _passwords(values: Any, likely: bool = False) -> Iterator[str]:
    if isinstance(values, Mapping):
        for key, child in values.items():
            yield from _passwords(child, likely or bool(_PASSWORD_KEY.search(str(key))))
    elif isinstance(values, list):
        yield from (text for child in values for text in _passwords(child, likely))
    elif likely:
        yield from strings_in(values)


async def render_manifests(programs: Programs, given: RenderInput) -> Rendered:
    manifests, collected = given.source.manifests, Collected()
    if manifests and manifests.objects is not None:
        ((origin, data),) = given.artifact.files.items()
        for index, value in enumerate(json.loads(data)):
            collected.add_value(value, f"{origin}[{index}]")
    else:
        await asyncio.to_thread(_read, given.artifact, collected)
    from_files = manifests and manifests.objects is None
    revision = given.revision(given.artifact.digest if from_files else collected.objects)
    return await _patched(programs, given, revision, collected, None)


def _read(artifact: Artifact, collected: Collected) -> None:
    for name, data in artifact.files.items():
        if not data:
            collected.warnings.append(f"{name} is empty.")
        try:
            collected.add_text(data, name)
        except SourceError as error:
            if not any(each.rpartition("/")[2] in KUSTOMIZATIONS for each in artifact.files):
                raise
            raise SourceError(f"{error} The folder has a kustomization, so give it as source.kustomize.") from None


async def _patched(
    programs: Programs, given: RenderInput, revision: str, collected: Collected, twin: Collected | None
) -> Rendered:
    listed = given.addon.spec.patches
    objects = await patches.apply(programs, collected.objects, listed)
    if given.addon.spec.when_empty == "skip" and all(map(hook_events, objects)):
        raise EmptyRender("the source renders nothing for this cluster.")
    refuse_empty(objects)
    twins = await patches.apply(programs, twin.objects, listed) if twin else None
    return Rendered(objects, revision, twins, tuple(collected.warnings))


@guard
def refuse_empty(objects: tuple[Obj, ...]) -> None:
    """Promise 8: an empty render would prune everything."""
    if not objects:
        raise SourceError("the source renders no objects. To remove the addon, set its state to disabled.")
