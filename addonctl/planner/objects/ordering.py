"""Promise 18: order is not a value. A template that ranges over `keys` prints them in another order each time."""

import re
from collections.abc import Iterator
from typing import Any

from addonctl.model.objects import digest
from addonctl.planner.diff import paths
from addonctl.planner.diff.paths import Path
from addonctl.planner.objects import generated

_SEPARATORS = re.compile(r"""[\s,;"'\[\]{}]+""")


def shuffled(node: Any, model: Any, path: Path = ()) -> Iterator[Path]:
    """The lists and texts that have the model's parts in another order. Outer ones come first."""
    if node == model:
        return
    if _is_permutation(node, model):
        yield path
    if isinstance(node, dict) and isinstance(model, dict):
        for key in node.keys() & model.keys():
            yield from shuffled(node[key], model[key], (*path, key))
    elif isinstance(node, list) and isinstance(model, list) and (paths.named(node) or not _is_permutation(node, model)):
        for segment, item in zip(paths.segments(node), node, strict=True):
            yield from shuffled(item, paths.get(model, (segment,)), (*path, segment))


def in_order_of(node: Any, model: Any, places: list[Path]) -> Any:
    for path in places:
        items, order = paths.get(node, path), paths.get(model, path)
        by_name = isinstance(items, list) and paths.named(items)
        node = paths.put(
            node, path, [paths.get(items, (each,)) for each in paths.segments(order)] if by_name else order
        )
    return node


def _is_permutation(one: Any, other: Any) -> bool:
    if isinstance(one, str) and isinstance(other, str) and len(one) == len(other):
        parts = [_SEPARATORS.split(generated.plain(each)) for each in (one, other)]
    elif isinstance(one, list) and isinstance(other, list):
        named = paths.named(one) and paths.named(other)
        parts = [[item["name"] if named else digest(item) for item in each] for each in (one, other)]
    else:
        return False
    return parts[0] != parts[1] and sorted(parts[0]) == sorted(parts[1])
