"""Building a Kustomize overlay."""

import asyncio
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from addonctl.model import files, yamlio
from addonctl.model.errors import SourceError
from addonctl.model.objects import dig
from addonctl.sources.fetch.artifact import Artifact
from addonctl.sources.fetch.local import Confinement
from addonctl.sources.programs import Programs, run

# Keys whose entries may be other folders. Kustomize itself holds single files inside their folder.
_INCLUDES = ("resources", "bases", "components", "generators", "transformers", "validators")


async def build(programs: Programs, folder: Path, confinement: Confinement | None) -> Artifact:
    if confinement:
        await asyncio.to_thread(_confine, folder, confinement, set())
    built = await run(programs.locate("kustomize"), ["build", "--", str(folder)])
    return Artifact.of_manifests({"kustomize's output": built})


def includes(kustomization: Any) -> Iterator[tuple[str, str]]:
    """Each entry that names a file or a folder, with its key. One of several lines is a document by itself."""
    for key in _INCLUDES:
        listed = dig(kustomization, key)
        entries = map(str, listed if isinstance(listed, list) else ())
        yield from ((key, entry) for entry in entries if "\n" not in entry)


def _confine(folder: Path, confinement: Confinement, seen: set[Path]) -> None:
    """Refuse an overlay that includes anything from outside the root, a remote base too."""
    confinement.check(folder)
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    for file in (folder / name for name in files.KUSTOMIZATIONS if (folder / name).exists()):
        confinement.check(file)
        for document in yamlio.parse(files.read(file), str(file)):
            for _, entry in includes(document.value):
                confinement.check(folder / entry)
                if not (folder / entry).exists():
                    raise SourceError(f"{file} includes something that is not a file under --source-root.")
                if (folder / entry).is_dir():
                    _confine(folder / entry, confinement, seen)
