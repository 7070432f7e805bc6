"""A Kustomize overlay in Git: only the files that its kustomizations name are downloaded."""

import asyncio
import posixpath
from dataclasses import dataclass, field
from typing import Any

from addonctl import scratch
from addonctl.model import files, limits, yamlio
from addonctl.model.errors import SourceError
from addonctl.model.redaction import strings_in
from addonctl.sources.fetch import overlay
from addonctl.sources.fetch.artifact import Artifact
from addonctl.sources.fetch.git import tree as trees
from addonctl.sources.fetch.git.tree import Tree
from addonctl.sources.programs import ProgramFailed, Programs

# The files under these keys configure plugins, and may name further files.
_PLUGINS = ("generators", "transformers", "validators")


@dataclass(slots=True)
class _Gathered:
    tree: Tree
    # By the path at which Kustomize will look for it, each file's resolved path.
    paths: dict[str, str] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)

    async def folder(self, folder: str) -> None:
        if folder in self.folders:
            return
        self.folders.add(folder)
        if folder.count("/") > limits.NESTING:
            raise SourceError(f"the overlay includes itself, or is nested past the limit of {limits.NESTING} folders.")
        found = [path for name in files.KUSTOMIZATIONS if (path := await self._file(folder, name))]
        if not found:
            raise SourceError(f"{folder or 'the repository'} has no kustomization.yaml. Check the path.")
        for document in await self._documents(found[0]):
            await self._kustomization(folder, found[0], document)

    async def _kustomization(self, folder: str, origin: str, document: Any) -> None:
        await self._named_files(folder, document)
        for key, entry in overlay.includes(document):
            if path := await self._file(folder, entry):
                for configuration in await self._documents(path) if key in _PLUGINS else ():
                    await self._named_files(folder, configuration)
            elif self.tree.is_folder(await self.tree.resolve("", _joined(folder, entry))):
                await self.folder(_joined(folder, entry))
            else:
                raise SourceError(f'{origin} includes "{entry}", which is not in the repository. Commit a copy of it.')

    async def _named_files(self, folder: str, document: Any) -> None:
        """Many keys take a file's name, so each text that is one counts. A generator's may come as KEY=NAME."""
        texts = {each for text in strings_in(document) for each in (text, text.partition("=")[2]) if "\n" not in each}
        for text in sorted(texts - {""}):
            if not _joined(folder, text).startswith(("/", "..")):
                await self._file(folder, text)

    async def _file(self, folder: str, name: str) -> str | None:
        path = _joined(folder, name)
        if not self.tree.is_file(resolved := await self.tree.resolve("", path)):
            return None
        self.paths[path] = resolved
        if len(self.paths) > limits.GIT_FILES:
            raise SourceError(f"the overlay names more than the limit of {limits.GIT_FILES:,} files.")
        return path

    async def _documents(self, path: str) -> list[Any]:
        (data,) = (await self.tree.read([self.paths[path]])).values()
        return [each.value for each in yamlio.parse(data, path)]


def _joined(folder: str, name: str) -> str:
    return "" if (path := posixpath.normpath(posixpath.join(folder, name))) == "." else path


async def build(programs: Programs, tree: Tree, folder: str) -> Artifact:
    gathered = _Gathered(tree)
    await gathered.folder(folder)
    contents = await tree.read(gathered.paths.values())
    with scratch.folder() as root:
        await asyncio.to_thread(trees.write, {path: contents[each] for path, each in gathered.paths.items()}, root)
        try:
            return await overlay.build(programs, root / folder, None)
        except ProgramFailed as error:
            raise ProgramFailed(str(error).replace(f"{root}/", "")) from None
