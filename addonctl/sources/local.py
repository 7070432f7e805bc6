"""Which local files a source may read."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from addonctl.model import files
from addonctl.model.errors import SourceError

Signature = tuple[tuple[Path, int, int, int], ...]


@dataclass(frozen=True, slots=True)
class Confinement:
    """Documents from a cluster may read below `root` only, and nothing if there is none."""

    root: Path | None = None

    def check(self, path: Path) -> None:
        if self.root is None:
            raise SourceError("local sources are off. Start the controller with --source-root.")
        if not path.resolve().is_relative_to(self.root.resolve()):
            raise SourceError(f"{path} leads outside --source-root. Move it there, or use a remote source.")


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
