"""Rendering a chart twice, to learn which of its values are generated."""

import asyncio
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from addonctl import scratch
from addonctl.concurrency import together
from addonctl.model import files, yamlio
from addonctl.model.objects import Obj
from addonctl.sources.fetch.artifact import Artifact, check_size
from addonctl.sources.programs import ProgramFailed, Programs, run
from addonctl.sources.render.output import Files

# Helm 3 needs a flag that Helm 4 refuses. This idle one tells them apart without a run of "helm version".
_UNKNOWN_TO_3 = "--force-conflicts"


@dataclass(frozen=True, slots=True)
class Release:
    name: str
    namespace: str
    values: Mapping[str, object] = field(repr=False)
    # A kubeconfig that leads to the read-only endpoint and holds no credential. Or, with no cluster, a version.
    cluster: Obj | str = field(repr=False)
    is_upgrade: bool = False


async def render(programs: Programs, artifact: Artifact, release: Release, *, apart: bool) -> tuple[Files, Files]:
    """With `apart`, the second run starts a second after the first has ended. Else they run side by side."""
    with scratch.folder() as folder:
        chart = await asyncio.to_thread(_unfold, artifact, folder / "chart")
        first, second = (
            _Run(programs, chart, release, folder / name, zone)
            for name, zone in (("first", "UTC"), ("second", _zone_of_another_day()))
        )
        if apart:
            one = await first.output()
            await asyncio.sleep(1)
            return one, await second.output()
        one, other = await together([first.output(), second.output()])
        return one, other


async def render_as_upgrade(programs: Programs, artifact: Artifact, release: Release) -> Files | None:
    """None if the chart refuses that, as many do while what an install makes is absent."""
    with scratch.folder() as folder, suppress(ProgramFailed):
        chart = await asyncio.to_thread(_unfold, artifact, folder / "chart")
        return await _Run(programs, chart, replace(release, is_upgrade=True), folder / "upgrade", "UTC").output()
    return None


def _zone_of_another_day() -> str:
    """There, most uses of `now` come out differently."""
    return "Etc/GMT+12" if datetime.now(UTC).hour < 11 else "Etc/GMT-14"


def _unfold(artifact: Artifact, parent: Path) -> Path:
    """Write the chart where Helm can read it, and return that path."""
    root = parent / artifact.folder
    parent.mkdir()
    for folder in sorted({each for name in artifact.files for each in Path(name).parents}):
        (root / folder).mkdir(exist_ok=True)
    for name, data in artifact.files.items():
        (root / name).write_bytes(data)
    for name, target in artifact.links.items():
        for needed in ((root / name).parent, root / target):
            needed.mkdir(parents=True, exist_ok=True)
        (root / name).symlink_to(os.path.relpath(root / target, (root / name).parent))
    return root if artifact.folder else root / next(iter(artifact.files))


@dataclass(frozen=True, slots=True)
class _Run:
    programs: Programs
    chart: Path
    release: Release
    folder: Path
    zone: str

    async def output(self) -> Files:
        helm = self.programs.locate("helm")
        self.folder.mkdir()
        if isinstance(version := self.release.cluster, str):
            return await self._template(helm, f"--kube-version={version}")
        if helm not in self.programs.helm_3:
            try:
                return await self._template(helm, f"{_UNKNOWN_TO_3}=false")
            except ProgramFailed as error:
                if not str(error).startswith(f"unknown flag: {_UNKNOWN_TO_3}"):
                    raise
                self.programs.helm_3.add(helm)
        return await self._template(helm, "--validate")

    async def _template(self, helm: Path, flag: str) -> Files:
        release, output = self.release, self.folder / "output"
        offline = isinstance(release.cluster, str)
        with scratch.UnnamedFiles() as unnamed:
            arguments = [
                "template",
                f"--namespace={release.namespace}",
                f"--kubeconfig={unnamed.add(yamlio.to_json({} if offline else release.cluster))}",
                f"--values={unnamed.add(yamlio.to_json(release.values))}",
                "--include-crds",
                "--dry-run=client" if offline else "--dry-run=server",
                f"--is-upgrade={str(release.is_upgrade).lower()}",
                flag,
                # Writing to a folder skips Helm's own checks, which fail on absent CRDs and on objects that exist.
                f"--output-dir={output}",
                "--",
                release.name,
                str(self.chart),
            ]
            output.mkdir(exist_ok=True)
            # Helm lives for a moment, so it may collect its garbage half as often.
            env = {"TZ": self.zone, "KUBECACHEDIR": str(self.folder / "cache"), "GOGC": "200"}
            await run(helm, arguments, env=env, inherited=unnamed.descriptors)
        written = list(files.walk(output, hidden=True))
        check_size(sum(file.stat().st_size for file in written))
        return {file.relative_to(output).as_posix(): files.read(file) for file in written}
