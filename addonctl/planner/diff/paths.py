"""Places inside an object. Edits copy what they touch, since rendered objects are shared."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple


class Named(NamedTuple):
    """The list item with this name, wherever it stands."""

    name: str


Segment = str | int | Named
Path = tuple[Segment, ...]
ABSENT: Any = object()


def named(items: list[Any]) -> bool:
    """Whether each item of a list has a name of its own."""
    names = [item.get("name") if isinstance(item, dict) else None for item in items]
    return all(isinstance(name, str) for name in names) and len(set(names)) == len(names)


def segments(items: list[Any]) -> list[Segment]:
    return [Named(item["name"]) for item in items] if named(items) else list(range(len(items)))


def _key(node: Any, segment: Segment) -> Any:
    if isinstance(segment, str):
        return segment if isinstance(node, dict) and segment in node else None
    if not isinstance(node, list):
        return None
    if isinstance(segment, int):
        return segment if segment < len(node) else None
    found = (index for index, item in enumerate(node) if isinstance(item, dict) and item.get("name") == segment.name)
    return next(found, None)


def get(node: Any, path: Path) -> Any:
    for segment in path:
        if (key := _key(node, segment)) is None:
            return ABSENT
        node = node[key]
    return node


def put(node: Any, path: Path, value: Any) -> Any:
    """A copy with the value set, or removed if it is ABSENT. A way that ends early changes nothing."""
    if not path:
        return value
    key = _key(node, path[0])
    if key is None:
        new = len(path) == 1 and isinstance(path[0], str) and isinstance(node, dict) and value is not ABSENT
        return node | {path[0]: value} if new else node
    copy = node.copy()
    copy[key] = put(node[key], path[1:], value)
    if copy[key] is ABSENT:
        del copy[key]
    return copy


def expand(node: Any, pointer: Sequence[str], prefix: Path = ()) -> Iterator[Path]:
    """The places in `node` that the parts of a JSON pointer name. `*` is every item of a list."""
    if not pointer:
        yield prefix
    elif isinstance(node, dict) and pointer[0] in node:
        yield from expand(node[pointer[0]], pointer[1:], (*prefix, pointer[0]))
    elif isinstance(node, list):
        for index, (segment, item) in enumerate(zip(segments(node), node, strict=True)):
            if pointer[0] in ("*", str(index)):
                yield from expand(item, pointer[1:], (*prefix, segment))


def not_in(node: Any, other: Any, prefix: Path = ()) -> Iterator[Path]:
    """The narrowest places at which `node` has something that `other` has not."""
    if node == other:
        return
    if isinstance(node, dict) and (isinstance(other, dict) or prefix[:1] == ("metadata",)):
        for key, child in node.items():
            yield from not_in(child, get(other, (key,)), (*prefix, key))
    elif isinstance(node, list) and isinstance(other, list) and named(node) and named(other):
        for segment, item in zip(segments(node), node, strict=True):
            yield from not_in(item, get(other, (segment,)), (*prefix, segment))
    else:
        yield prefix


def parts(pointer: str) -> list[str]:
    return [part.replace("~1", "/").replace("~0", "~") for part in pointer.split("/")[1:]]


def show(path: Path) -> str:
    def one(segment: Segment) -> str:
        if isinstance(segment, str):
            return f".{segment}"
        return f"[{segment.name if isinstance(segment, Named) else segment}]"

    return "".join(map(one, path)).removeprefix(".")
