"""Kustomize: overlays, and patches on what any source rendered."""

from collections.abc import Sequence
from pathlib import Path

from addonctl.model import files, yamlio
from addonctl.model.errors import SourceError
from addonctl.model.objects import Obj, dig
from addonctl.model.source import Patch
from addonctl.sources.local import Confinement
from addonctl.sources.programs import run, scratch

_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
# Keys whose entries may be other folders. Kustomize itself holds single files inside their folder.
_INCLUDES = ("resources", "bases", "components", "generators", "transformers", "validators")


async def build(program: Path, folder: Path) -> bytes:
    return await run(program, ["build", "--", str(folder)])


async def patch(program: Path, objects: Sequence[Obj], patches: Sequence[Patch]) -> bytes:
    with scratch() as folder:
        (folder / "objects.yaml").write_bytes(b"\n---\n".join(map(yamlio.to_json, objects)))
        listed = [each.model_dump(by_alias=True, exclude_none=True) for each in patches]
        (folder / _NAMES[0]).write_bytes(yamlio.to_json({"resources": ["objects.yaml"], "patches": listed}))
        return await build(program, folder)


def confine(folder: Path, confinement: Confinement, seen: set[Path]) -> None:
    """Refuse an overlay that includes anything from outside the root, a remote base too."""
    confinement.check(folder)
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    for file in (folder / name for name in _NAMES if (folder / name).exists()):
        confinement.check(file)
        for document in yamlio.parse(files.read(file), str(file)):
            for listed in (dig(document.value, key) for key in _INCLUDES):
                for entry in map(str, listed if isinstance(listed, list) else ()):
                    if "\n" in entry:
                        continue
                    confinement.check(folder / entry)
                    if not (folder / entry).exists():
                        raise SourceError(f"{file} includes something that is not a file under --source-root.")
                    if (folder / entry).is_dir():
                        confine(folder / entry, confinement, seen)
