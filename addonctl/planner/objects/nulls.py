"""Nulls in a custom resource. kubectl stores those that the schema allows, and the server drops the others."""

from collections.abc import Iterable, Iterator
from typing import Any

from addonctl.model.objects import Obj, version_of
from addonctl.planner.apply import schemas
from addonctl.planner.diff import paths
from addonctl.planner.diff.paths import Path


def places(node: Any, path: Path = ()) -> Iterator[Path]:
    if isinstance(node, list):
        for segment, item in zip(paths.segments(node), node, strict=True):
            yield from places(item, (*path, segment))
    elif isinstance(node, dict):
        for key, child in node.items():
            if path or key not in ("metadata", "status"):
                yield from [(*path, key)] if child is None and path else places(child, (*path, key))


def restored(body: Obj, found: Iterable[Path], crd: Obj) -> Obj:
    schema = schemas.by_version(crd).get(version_of(body), {})
    for path in (path for path in found if schemas.stores_null(schema, path)):
        body = paths.put(body, path, None)
    return body
