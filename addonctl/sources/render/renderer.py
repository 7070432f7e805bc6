"""The two ways to render: a chart by Helm, and manifests by reading them."""

import asyncio
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from addonctl.model.addon import Addon
from addonctl.model.apis import Apis
from addonctl.model.errors import SourceError
from addonctl.model.guard import guard
from addonctl.model.objects import Obj, digest
from addonctl.model.rendered import Capabilities, Rendered
from addonctl.model.source import Source
from addonctl.sources.fetch.artifact import Artifact
from addonctl.sources.programs import Programs
from addonctl.sources.render import helm, output, patches, traits
from addonctl.sources.render.collect import Collected
from addonctl.sources.render.output import ParsedCrds


@dataclass(frozen=True)
class RenderInput:
    """All that decides a render, other than what a chart asks of the cluster."""

    addon: Addon
    artifact: Artifact
    values: Mapping[str, Any] = field(repr=False)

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

    def revision(self, *content: object) -> str:
        """Inventories store this, and a change runs hooks and restarts pods. So what goes into it never changes."""
        return digest([self.addon.namespace, [patch.model_dump() for patch in self.addon.spec.patches], *content])


async def render_chart(
    programs: Programs, given: RenderInput, apis: Apis, kubeconfig: Obj, crds: ParsedCrds
) -> tuple[Rendered, ParsedCrds]:
    """`kubeconfig` leads to an endpoint that answers discovery with `apis`. `crds` are from an earlier render."""
    assert given.release_name
    found = await asyncio.to_thread(traits.of, given.artifact, given.values)
    release = helm.Release(given.release_name, given.addon.namespace, given.values, kubeconfig)
    first, second = await helm.render(programs, given.artifact, release, apart=found.seconds)
    collected, twin, crds = await asyncio.to_thread(output.collect, first, second, crds)
    revision = given.revision(given.artifact.digest, given.release_name, dict(given.values))
    rendered = await _patched(programs, given, revision, collected, twin)
    return replace(rendered, capabilities=Capabilities.of(apis, found.probes)), crds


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
        collected.add_text(data, name)


async def _patched(
    programs: Programs, given: RenderInput, revision: str, collected: Collected, twin: Collected | None
) -> Rendered:
    listed = given.addon.spec.patches
    objects = await patches.apply(programs, collected.objects, listed)
    refuse_empty(objects)
    twins = await patches.apply(programs, twin.objects, listed) if twin else None
    return Rendered(objects, revision, twins, tuple(collected.warnings))


@guard
def refuse_empty(objects: tuple[Obj, ...]) -> None:
    """Promise 8: an empty render would prune everything."""
    if not objects:
        raise SourceError("the source renders no objects. To remove the addon, set its state to disabled.")
