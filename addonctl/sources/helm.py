"""Rendering a chart against the real cluster, twice, to learn which of its values are generated."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from addonctl.concurrency import in_background
from addonctl.model import files, yamlio
from addonctl.model.apis import Apis
from addonctl.model.objects import Obj
from addonctl.sources import cache
from addonctl.sources.chart import Traits
from addonctl.sources.output import Files, digest_of
from addonctl.sources.programs import ProgramFailed, run, scratch

# Helm 3 needs a flag that Helm 4 refuses. This idle one tells them apart without a run of "helm version".
_UNKNOWN_TO_3 = "--force-conflicts"


@dataclass(slots=True)
class Helm:
    program: Path
    is_3: bool = False


@dataclass(frozen=True, slots=True)
class Release:
    chart: Path
    name: str
    namespace: str
    values: Mapping[str, object] = field(repr=False)
    kubeconfig: Obj = field(repr=False)


@dataclass(frozen=True, slots=True)
class Study:
    """What reading the chart has shown. The first render needs none of it."""

    traits: Traits
    revision: str
    # Slow work on the first render's files. The second render then waits for those, and runs beside that work.
    meanwhile: Callable[[Files], None] | None


async def render(helm: Helm, release: Release, study: Callable[[], Awaitable[Study]]) -> tuple[Files, Files]:
    """Two renders. An earlier run's digest stands in for the second, if the first comes out the same again."""
    async with in_background(_against_the_cluster(helm, release, "UTC")) as first:
        known = await study()
        memory = f"renders/{known.revision}"
        if (steady := cache.recall(memory)) and digest_of(await first) == steady:
            return first.result(), first.result()
        if known.traits.seconds or known.meanwhile:
            await first
            await asyncio.sleep(1 if known.traits.seconds else 0)
        async with in_background(_against_the_cluster(helm, release, _zone_of_another_day())) as second:
            if known.meanwhile:
                await asyncio.to_thread(known.meanwhile, first.result())
            one, other = await first, await second
    if one == other:
        cache.remember(memory, digest_of(one))
    return one, other


def _zone_of_another_day() -> str:
    """There, most uses of `now` come out differently."""
    return "Etc/GMT+12" if datetime.now(UTC).hour < 11 else "Etc/GMT-14"


async def _against_the_cluster(helm: Helm, release: Release, zone: str) -> Files:
    """With real capabilities and `lookup`."""
    if not helm.is_3:
        try:
            return await _template(helm, ["--dry-run=server", f"{_UNKNOWN_TO_3}=false"], release, zone)
        except ProgramFailed as error:
            if not str(error).startswith(f"unknown flag: {_UNKNOWN_TO_3}"):
                raise
            helm.is_3 = True
    return await _template(helm, ["--dry-run=server", "--validate"], release, zone)


async def render_offline(helm: Helm, release: Release, traits: Traits, apis: Apis) -> Files:
    """With the cluster's capabilities, and with `lookup` finding nothing."""
    served = (f"--api-versions={each}" for each in sorted(apis.answers(traits.probes)))
    return await _template(helm, [f"--kube-version={apis.server_version}", *served], release, "UTC")


async def _template(helm: Helm, flags: list[str], release: Release, zone: str) -> Files:
    with scratch() as folder:
        (folder / "kubeconfig").write_bytes(yamlio.to_json(release.kubeconfig))
        (folder / "values.json").write_bytes(yamlio.to_json(release.values))
        output = folder / "output"
        output.mkdir()
        arguments = [
            "template",
            f"--namespace={release.namespace}",
            f"--kubeconfig={folder / 'kubeconfig'}",
            f"--values={folder / 'values.json'}",
            "--include-crds",
            *flags,
            # Writing to a folder skips Helm's own checks, which fail on absent CRDs and on objects that exist.
            f"--output-dir={output}",
            "--",
            release.name,
            str(release.chart),
        ]
        # Helm lives for a moment, so it may collect its garbage half as often.
        env = {"TZ": zone, "KUBECACHEDIR": str(folder / "cache"), "GOGC": "200"}
        await run(helm.program, arguments, env=env)
        return {file.relative_to(output).as_posix(): files.read(file) for file in files.walk(output, hidden=True)}
