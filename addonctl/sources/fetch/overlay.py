"""Building a Kustomize overlay."""

import asyncio
from pathlib import Path

from addonctl.model import files, yamlio
from addonctl.model.errors import SourceError
from addonctl.model.objects import dig
from addonctl.sources.fetch.artifact import Artifact
from addonctl.sources.fetch.local import Confinement
from addonctl.sources.programs import Programs, run

# Keys whose entries may be other folders. Kustomize itself holds single files inside their folder.
INCLUDES = ("resources", "bases", "components", "generators", "transformers", "validators")


async def build(programs: Programs, folder: Path, confinement: Confinement | None) -> Artifact:
    if confinement:
        await asyncio.to_thread(_confine, folder, confinement, set())
    built = await run(programs.locate("kustomize"), ["build", "--", str(folder)])
    return Artifact.of_manifests({"kustomize's output": built})


def _confine(folder: Path, confinement: Confinement, seen: set[Path]) -> None:
    """Refuse an overlay that includes anything from outside the root, a remote base too."""
    confinement.check(folder)
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    for file in (folder / name for name in files.KUSTOMIZATIONS if (folder / name).exists()):
        confinement.check(file)
        for document in yamlio.parse(files.read(file), str(file)):
            for listed in (dig(document.value, key) for key in INCLUDES):
                for entry in map(str, listed if isinstance(listed, list) else ()):
                    if "\n" in entry:
                        continue
                    confinement.check(folder / entry)
                    if not (folder / entry).exists():
                        raise SourceError(f"{file} includes something that is not a file under --source-root.")
                    if (folder / entry).is_dir():
                        _confine(folder / entry, confinement, seen)
