"""A chart in Git, with the dependencies that its Chart.lock names."""

import hashlib
import json
import posixpath
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from pydantic import ValidationError

from addonctl.model.errors import SourceError
from addonctl.model.guard import guard
from addonctl.model.objects import dig
from addonctl.model.source import Source
from addonctl.sources.fetch import chart, helmignore
from addonctl.sources.fetch.access import SourceAccess
from addonctl.sources.fetch.artifact import Artifact
from addonctl.sources.fetch.git import tree as trees
from addonctl.sources.fetch.git.tree import Tree
from addonctl.sources.fetch.remote import RemoteCharts

_LOCAL = "file://"
_DEPTH = 8
# A dependency's fields, in the order in which Helm hashes them.
_FIELDS = ("name", "version", "repository", "condition", "tags", "enabled", "import-values", "alias")
_UPDATE = 'Run "helm dependency update", and commit Chart.lock.'


@dataclass(frozen=True, slots=True)
class ChartBuilder:
    tree: Tree
    remote: RemoteCharts

    async def build(self, path: str) -> Artifact:
        if self.tree.is_file(path):
            return chart.of_archive((await self.tree.read([path]))[path], path)
        files = await self._files(path, 0)
        trees.check_names(files)
        return chart.identified(Artifact(files, "", folder="chart"), path)

    async def _files(self, folder: str, depth: int) -> dict[str, bytes]:
        if depth > _DEPTH:
            raise SourceError(f"{folder}: dependencies are nested deeper than the limit of {_DEPTH}.")
        files = await self._own_files(folder)
        for dependency in _to_build(folder, files):
            name, repository = str(dependency["name"]), str(dependency.get("repository") or "")
            if repository.startswith(_LOCAL):
                inner = await self._files(await self.tree.resolve(folder, repository.removeprefix(_LOCAL)), depth + 1)
                files |= {f"charts/{name}/{each}": data for each, data in inner.items()}
            else:
                version = str(dependency.get("version") or "")
                (files[f"charts/{name}-{version}.tgz"],) = (await self._pull(name, repository, version)).files.values()
        return files

    async def _own_files(self, folder: str) -> dict[str, bytes]:
        if not self.tree.is_file(await self.tree.resolve(folder, "Chart.yaml")):
            raise SourceError(f"{folder or 'the repository'} has no Chart.yaml, so it is not a chart. Check the path.")
        own_rules = await self.tree.resolve(folder, ".helmignore")
        rules = helmignore.Rules(
            (await self.tree.read([own_rules]))[own_rules] if self.tree.is_file(own_rules) else b""
        )

        def wanted(name: str, is_folder: bool) -> bool:
            return not (rules.ignores_folder if is_folder else rules.ignores)(PurePosixPath(name))

        paths = await self.tree.files(folder, wanted)
        contents = await self.tree.read(paths.values())
        return {name: contents[path] for name, path in paths.items()}

    async def _pull(self, name: str, repository: str, version: str) -> Artifact:
        """The Git repository's credentials are not for a chart repository, so only Helm's own are used."""
        try:
            source = Source.model_validate({"helm": {"chart": name, "repository": repository, "version": version}})
        except ValidationError:
            raise SourceError(f'the dependency "{name}" needs a version, and a URL as its repository.') from None
        return await self.remote.fetch(source, SourceAccess())


def _to_build(folder: str, files: dict[str, bytes]) -> list[Any]:
    """The dependencies that are not committed under charts/, at their locked versions."""
    asked, lock = _dependencies(files.get("Chart.yaml")), files.get("Chart.lock")
    committed = _committed(files)
    absent = {str(each["name"]) for each in asked if each.get("repository")} - committed
    missing = [each for each in asked if str(each["name"]) in absent]
    if all(str(each["repository"]).startswith(_LOCAL) for each in missing):
        return missing
    check_lock(posixpath.join(folder, "Chart.lock"), asked, lock)
    return [each for each in _dependencies(lock) or asked if str(each["name"]) in absent]


def _committed(files: dict[str, bytes]) -> set[str]:
    subcharts = chart.contents(
        Artifact({k: v for k, v in files.items() if k.startswith("charts/")}, "", folder="chart")
    )
    manifests = (data for name, data in subcharts if name.count("/") == 2 and name.endswith("/Chart.yaml"))
    return {str(dig(chart.manifest(data), "name")) for data in manifests}


def _dependencies(data: bytes | None) -> list[Any]:
    listed = dig(chart.manifest(data), "dependencies") if data else None
    return [each for each in listed if dig(each, "name")] if isinstance(listed, list) else []


@guard
def check_lock(path: str, asked: list[Any], lock: bytes | None) -> None:
    """Otherwise a version range would change what is installed with no commit that shows it."""
    if lock is None:
        raise SourceError(f"the chart has remote dependencies, and there is no {path}. {_UPDATE}")
    if dig(chart.manifest(lock), "digest") != _lock_digest(asked, _dependencies(lock)):
        raise SourceError(f"{path} is out of date with Chart.yaml. {_UPDATE}")


def _lock_digest(asked: list[Any], locked: list[Any]) -> str:
    """Helm hashes both lists as Go writes them in JSON."""

    def as_go(dependency: Any) -> dict[str, Any]:
        given = dependency | {key: str(dependency.get(key) or "") for key in _FIELDS[:3]}
        fields = (key for key in _FIELDS if given.get(key) or key == "repository")
        return {key: json.loads(json.dumps(given[key], sort_keys=True)) for key in fields}

    text = json.dumps([list(map(as_go, each)) for each in (asked, locked)], separators=(",", ":"), ensure_ascii=False)
    escaped = text.translate({ord(each): f"\\u{ord(each):04x}" for each in "<>&"})
    return f"sha256:{hashlib.sha256(escaped.encode(errors='replace')).hexdigest()}"
