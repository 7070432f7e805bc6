"""Local files: which a source may read, and whether they have changed."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from addonctl.model import files, limits
from addonctl.model.errors import SourceError
from addonctl.model.guard import guard
from addonctl.sources.fetch.artifact import Artifact, check_size

Signature = tuple[tuple[Path, int, int, int], ...]


@dataclass(frozen=True, slots=True)
class Confinement:
    """Documents from a cluster may read below `root` only, and nothing if there is none."""

    root: Path | None = None

    def check(self, path: Path) -> None:
        if self.root is None:
            raise SourceError("local sources are off. Start the controller with --source-root.")
        if leads_outside(path, self.root):
            raise SourceError(f"{path} leads outside --source-root. Move it there, or use a remote source.")


@guard
def leads_outside(path: Path, root: Path) -> bool:
    return not path.resolve().is_relative_to(root.resolve())


def allowed(path: Path, confinement: Confinement | None) -> Path:
    if confinement:
        confinement.check(path)
    return path


def signature(listed: Iterable[Path], confinement: Confinement | None) -> Signature:
    """Changes whenever the files do, and is cheaper to take than their digest."""
    try:
        stats = ((file, allowed(file, confinement).stat()) for file in listed)
        return tuple((file, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for file, each in stats)
    except OSError as error:
        raise files.unreadable(error) from None


def check_regular(listed: Iterable[Path]) -> list[Path]:
    """Reading a pipe or a device that lies in a folder might never end."""
    found = list(listed)
    for file in (file for file in found if not file.is_file() and file.exists()):
        raise SourceError(f"{file} is not a regular file. Move it out of the source.")
    return found


def manifests_at(path: Path, confinement: Confinement | None) -> Signature:
    listed = files.manifests_at(allowed(path, confinement))
    return signature(listed if listed == [path] else check_regular(listed), confinement)


def read_manifests(listed: Signature) -> Artifact:
    check_size(sum(min(size, limits.FILE_BYTES) for _, size, *_ in listed))
    return Artifact.of_manifests({str(file): files.read(file) for file, *_ in listed})
