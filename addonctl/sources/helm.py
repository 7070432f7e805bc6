"""Rendering a chart against the real cluster, twice, to learn which of its values are generated."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from addonctl.model import files, yamlio
from addonctl.model.errors import SourceError
from addonctl.model.objects import Obj
from addonctl.sources.chart import Chart
from addonctl.sources.collect import Collected
from addonctl.sources.programs import run, scratch

# Another time zone makes most uses of `now` differ between the two renders.
_ZONES = ("UTC", "Etc/GMT-14")


@dataclass(frozen=True, slots=True)
class Release:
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


async def render(helm: Path, major: int, chart: Chart, release: Release) -> tuple[Collected, Collected | None]:
    """The objects, and the second render's if they differ."""
    first, second = await asyncio.gather(
        _template(helm, major, chart, release, _ZONES[0], 0),
        _template(helm, major, chart, release, _ZONES[1], 1 if chart.traits.seconds else 0),
        return_exceptions=True,
    )
    if isinstance(first, BaseException):
        raise first
    if isinstance(second, BaseException):
        raise second
    return await asyncio.to_thread(_collect, first, second)


async def _template(
    helm: Path, major: int, chart: Chart, release: Release, zone: str, delay: float
) -> dict[str, bytes]:
    await asyncio.sleep(delay)
    with scratch() as folder:
        (folder / "kubeconfig").write_bytes(yamlio.to_json(release.kubeconfig))
        output = folder / "output"
        output.mkdir()
        arguments = [
            "template",
            f"--namespace={release.namespace}",
            f"--kubeconfig={folder / 'kubeconfig'}",
            "--values=-",
            "--include-crds",
            # For real capabilities and `lookup`.
            "--dry-run=server",
            *(["--validate"] if major == 3 else []),
            # Writing to a folder skips Helm's own checks, which fail on absent CRDs and on objects that exist.
            f"--output-dir={output}",
            "--",
            release.name,
            str(chart.path),
        ]
        env = {"TZ": zone, "KUBECACHEDIR": str(folder / "cache")}
        await run(helm, arguments, stdin=yamlio.to_json(release.values), env=env)
        return {file.relative_to(output).as_posix(): files.read(file) for file in files.walk(output, hidden=True)}


def _collect(first: Mapping[str, bytes], second: Mapping[str, bytes]) -> tuple[Collected, Collected | None]:
    collected, twin = Collected(), Collected()
    parsed = {name: collected.add_text(data, name) for name, data in first.items()}
    if first == second:
        return collected, None
    for name, data in second.items():
        if first.get(name) == data:
            twin.add(parsed[name])
        else:
            twin.add_text(data, name)
    return collected, twin
