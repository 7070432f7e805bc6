"""Rendering a chart against the real cluster, twice, to learn which of its values are generated."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from addonctl.concurrency import together
from addonctl.model import files, yamlio
from addonctl.model.apis import Apis
from addonctl.model.errors import SourceError
from addonctl.model.objects import Obj
from addonctl.sources import cache
from addonctl.sources.chart import Traits
from addonctl.sources.output import Files, digest_of
from addonctl.sources.programs import run, scratch

# Another time zone makes most uses of `now` differ between the two renders.
_ZONES = ("UTC", "Etc/GMT-14")


@dataclass(frozen=True, slots=True)
class Release:
    chart: Path
    traits: Traits
    name: str
    namespace: str
    values: Mapping[str, object] = field(repr=False)
    kubeconfig: Obj = field(repr=False)


async def major_version(helm: Path) -> int:
    version = (await run(helm, ["version", "--template={{.Version}}"])).decode(errors="replace")
    major = version.lstrip("v").partition(".")[0]
    if not major.isdecimal() or int(major) < 3:
        raise SourceError(f"{helm} is not Helm 3 or 4. Install one of those.")
    return int(major)


async def render(helm: Path, major: int, release: Release, revision: str) -> tuple[Files, Files]:
    """Two renders. An earlier run's digest stands in for the second, if the first comes out the same again."""
    # For real capabilities and `lookup`.
    flags = ["--dry-run=server", *(["--validate"] if major == 3 else [])]
    run_in = partial(_template, helm, flags, release)
    second = partial(run_in, _ZONES[1], 1 if release.traits.seconds else 0)
    if steady := cache.recall(f"renders/{revision}"):
        one = await run_in(_ZONES[0], 0)
        if digest_of(one) == steady:
            return one, one
        other = await second()
    else:
        one, other = await together([run_in(_ZONES[0], 0), second()])
    if one == other:
        cache.remember(f"renders/{revision}", digest_of(one))
    return one, other


async def render_offline(helm: Path, release: Release, apis: Apis) -> Files:
    """With the cluster's capabilities, and with `lookup` finding nothing."""
    served = (f"--api-versions={each}" for each in sorted(apis.answers(release.traits.probes)))
    return await _template(helm, [f"--kube-version={apis.server_version}", *served], release, _ZONES[0], 0)


async def _template(helm: Path, flags: list[str], release: Release, zone: str, delay: float) -> Files:
    await asyncio.sleep(delay)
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
        env = {"TZ": zone, "KUBECACHEDIR": str(folder / "cache")}
        await run(helm, arguments, env=env)
        return {file.relative_to(output).as_posix(): files.read(file) for file in files.walk(output, hidden=True)}
