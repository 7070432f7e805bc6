"""Finding and reading the files that a user names."""

import os
from collections.abc import Iterator
from pathlib import Path

from addonctl.model import limits
from addonctl.model.errors import InvalidInput

_SUFFIXES = (".yaml", ".yml", ".json")


def read(path: Path) -> bytes:
    """A file's bytes, up to one past the limit, which the parser then refuses."""
    try:
        with path.open("rb") as file:
            return file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise unreadable(error) from None


def unreadable(error: OSError) -> InvalidInput:
    return InvalidInput(f"cannot read {error.filename}: {error.strerror}. Check the path.")


def walk(folder: Path, *, hidden: bool) -> Iterator[Path]:
    """Every file below a folder, in a fixed order. An unreadable folder is an error, not an empty one."""

    def refuse(error: OSError) -> None:
        raise unreadable(error)

    seen: set[Path] = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(parent)
        real = here.resolve()
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if name != ".git" and (hidden or name[0] != "."))
        yield from (here / name for name in sorted(names) if hidden or name[0] != ".")


def manifests_at(path: Path) -> list[Path]:
    """The file itself, or a folder's YAML and JSON files.

    Hidden entries are passed over: editors keep backups there, and a mounted ConfigMap a second copy.
    """
    if not path.is_dir():
        return [path]
    return [file for file in walk(path, hidden=False) if file.suffix.lower() in _SUFFIXES]
