"""The files of one commit, of which only those that are asked for are downloaded."""

import posixpath
from bisect import bisect_left
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from addonctl.model import limits
from addonctl.model.errors import SourceError
from addonctl.model.guard import guard
from addonctl.sources.fetch.artifact import check_size

_LINK, _SUBMODULE = "120000", "160000"
_LFS = (b"version https://git-lfs.github.com/spec/", b"version https://hawser.github.com/spec/")
_MOST_LINKS = 40


class Node(NamedTuple):
    mode: str
    blob: str


class Listing:
    def __init__(self, printed: bytes) -> None:
        """From what `ls-tree -r -z` prints."""
        self.size = len(printed)
        rows = (row.partition("\t") for row in printed.decode(errors="surrogateescape").split("\0") if row)
        self._rows = {path: head for head, _, path in rows}
        self._paths = sorted(self._rows)

    def get(self, path: str) -> Node | None:
        return Node(*self._rows[path].split()[::2]) if path in self._rows else None

    def below(self, folder: str) -> list[str]:
        if not folder:
            return self._paths
        # "0" is the character after "/".
        return self._paths[bisect_left(self._paths, f"{folder}/") : bisect_left(self._paths, f"{folder}0")]


class Tree:
    """Paths start at the repository's root, which is the empty one. A link gives its target's files."""

    def __init__(self, listing: Listing, read: Callable[[Mapping[str, str]], Awaitable[Mapping[str, bytes]]]) -> None:
        """`read` gets a path for each blob's ID, and gives each one's content."""
        self._listing, self._read = listing, read

    async def resolve(self, start: str, path: str, links: int = 0) -> str:
        """Where a path leads from the folder `start`, whether or not anything is there."""
        here = start
        for part in (each for each in path.split("/") if each not in ("", ".")):
            if leaves_the_tree(here, part, path):
                raise SourceError(f"{posixpath.join(start, path)} leads outside the repository.")
            here = posixpath.dirname(here) if part == ".." else await self._followed(posixpath.join(here, part), links)
        return here

    async def _followed(self, path: str, links: int) -> str:
        if (node := self._listing.get(path)) is None:
            return path
        refuse_a_submodule(path, node)
        if node.mode != _LINK:
            return path
        if links >= _MOST_LINKS:
            raise SourceError(f"the symlink {path} leads in a circle.")
        target = (await self._read({node.blob: path}))[node.blob].decode(errors="surrogateescape")
        try:
            return await self.resolve(posixpath.dirname(path), target, links + 1)
        except SourceError as error:
            raise (error if links else SourceError(f"the symlink {path} cannot be followed: {error}")) from None

    def is_file(self, resolved: str) -> bool:
        return self._listing.get(resolved) is not None

    def is_folder(self, resolved: str) -> bool:
        return bool(self._listing.below(resolved))

    async def files(
        self, folder: str, wanted: Callable[[str, bool], bool], above: tuple[str, ...] = ()
    ) -> dict[str, str]:
        """By its name below the folder, each file's resolved path. `wanted` takes a name and `is_folder`."""
        found = dict[str, str]()
        for path in self._listing.below(folder):
            name, node = path.removeprefix(f"{folder}/") if folder else path, self._listing.get(path)
            assert node
            if not (wanted(name, False) or (node.mode in (_LINK, _SUBMODULE) and wanted(name, True))):
                continue
            if self.is_file(target := await self._followed(path, 0)):
                found |= {name: target} if wanted(name, False) else {}
            elif not self.is_folder(target) or target in (*above, folder):
                raise SourceError(f"the symlink {path} leads {'in a circle' if self.is_folder(target) else 'nowhere'}.")
            else:
                inner = await self.files(target, _below(name, wanted), (*above, folder))
                found |= {f"{name}/{each}": resolved for each, resolved in inner.items()}
            if len(found) > limits.GIT_FILES:
                raise SourceError(
                    f"{folder or 'the repository'} has more than the limit of {limits.GIT_FILES:,} files."
                )
        return found

    async def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        """The paths are resolved."""
        nodes = dict(self._nodes(paths))
        blobs = await self._read({node.blob: path for path, node in nodes.items()})
        found = {path: blobs[node.blob] for path, node in nodes.items()}
        check_size(sum(map(len, found.values())))
        for path, data in found.items():
            refuse_a_pointer(path, data)
        return found

    def _nodes(self, paths: Iterable[str]) -> Iterator[tuple[str, Node]]:
        for path in paths:
            if (node := self._listing.get(path)) is None:
                raise SourceError(f"the repository has no file {path}. Check the path.")
            yield path, node


def _below(name: str, wanted: Callable[[str, bool], bool]) -> Callable[[str, bool], bool]:
    return lambda inner, is_folder: wanted(f"{name}/{inner}", is_folder)


@guard
def leaves_the_tree(here: str, part: str, path: str) -> bool:
    return path.startswith("/") or (part == ".." and not here)


@guard
def refuse_a_submodule(path: str, node: Node) -> None:
    """Left out, its objects would look as if they had left the source, and be pruned."""
    if node.mode == _SUBMODULE:
        raise SourceError(f"{path} is a submodule, which is not fetched. Point git.url at that repository instead.")


@guard
def refuse_a_pointer(path: str, data: bytes) -> None:
    if data.startswith(_LFS):
        raise SourceError(f"{path} is a Git LFS pointer, which is not followed. Commit the file itself.")


def check_names(names: Iterable[str]) -> None:
    """Before they become paths on disk. Git itself writes no such tree, but a server may send one."""
    for name in (name for name in names if {"", ".", ".."} & set(name.split("/"))):
        raise SourceError(f'the repository has a file named "{name}", which is no valid path.')


def write(files: Mapping[str, bytes], root: Path) -> None:
    check_names(files)
    for name, data in files.items():
        # Never `root` itself: after a cancellation it is gone, and would come back readable by all.
        for folder in reversed(Path(name).parents[:-1]):
            (root / folder).mkdir(exist_ok=True)
        (root / name).write_bytes(data)
