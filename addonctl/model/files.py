"""Finding and reading the files that a user names."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from addonctl.model import limits
from addonctl.model.errors import InvalidInput

_SUFFIXES = (".yaml", ".yml", ".json")
KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")


def expand_home(path: str | os.PathLike[str]) -> Path:
    """As in a shell, `~name` stays as it is when there is no such user. `Path.expanduser` raises then."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def read(path: Path) -> bytes:
    """A file's bytes, up to one past the limit, which the parser then refuses."""
    try:
        with path.open("rb") as file:
            return file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise unreadable(error) from None


def unreadable(error: OSError) -> InvalidInput:
    return InvalidInput(f"cannot read {error.filename}: {error.strerror}. Check the path.")


def walk(folder: Path, *, hidden: bool, repeated: Callable[[Path, Path], None] = lambda *_: None) -> Iterator[Path]:
    """Every file below a folder, in a fixed order. An unreadable folder is an error, not an empty one.

    A folder that links lead to again is not entered again. `repeated` gets its path, and the one that it had first.
    """

    def refuse(error: OSError) -> None:
        raise unreadable(error)

    seen: dict[Path, Path] = {}
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(parent)
        if (first := seen.setdefault(here.resolve(), here)) != here:
            repeated(here, first)
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if name != ".git" and (hidden or name[0] != "."))
        yield from (here / name for name in sorted(names) if hidden or name[0] != ".")


def manifests_at(path: Path) -> list[Path]:
    """The file itself, or a folder's YAML and JSON files.

    Hidden entries are passed over: editors keep backups there, and a mounted ConfigMap a second copy.
    """
    if not path.is_dir():
        return [path]
    return [file for file in walk(path, hidden=False) if is_manifest(file.name)]


def is_manifest(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)
