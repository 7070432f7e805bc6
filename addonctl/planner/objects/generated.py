"""Promise 11: a value that differs between two renders of one input is written only where it is absent."""

import base64
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeGuard

from addonctl.model.objects import SECRET, Obj, group_kind_of
from addonctl.model.redaction import decoded
from addonctl.planner.diff import paths
from addonctl.planner.diff.paths import ABSENT, Path

_WORD = re.compile(r"[\w+/-]+=*(?![\w+/=-])|[\w+/-]+")
_CHANGES_BY_ITSELF = re.compile(r"-----BEGIN |\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d")
_SALTED = re.compile(r"\$2[aby]\$\d\d\$[./A-Za-z0-9]{53}")
# Shorter values can be equal by chance.
_DISTINCT = 8


def detect(first: Any, second: Any, path: Path = ()) -> Iterator[Path]:
    """The narrowest places at which two renders differ."""
    if first == second:
        return
    if isinstance(first, dict) and isinstance(second, dict) and first.keys() == second.keys():
        for key in first:
            yield from detect(first[key], second[key], (*path, key))
    elif isinstance(first, list) and isinstance(second, list) and paths.segments(first) == paths.segments(second):
        for segment, one, other in zip(paths.segments(first), first, second, strict=True):
            yield from detect(one, other, (*path, segment))
    else:
        yield path


def is_checksum(path: Sequence[object]) -> bool:
    """A pod template's annotation: it holds no data, and exists to restart the pods when it changes."""
    return tuple(path[-4:-1]) == ("template", "metadata", "annotations")


def start_of_item(body: Obj, twin: Obj, path: Path) -> str:
    """For a list item such as `--key=…`, the part before the generated value. Else empty."""
    ours = paths.get(body, path)
    if not (path and isinstance(path[-1], int) and isinstance(ours, str)):
        return ""
    start, sign, _ = ours.partition("=")
    return start + sign if sign and str(paths.get(twin, path)).startswith(start + sign) else ""


def live_value(live: Obj, body: Obj, twin: Obj, path: Path) -> Any:
    """What the cluster holds for a generated field."""
    items = paths.get(live, path[:-1])
    if isinstance(items, list) and (start := start_of_item(body, twin, path)):
        return next((item for item in items if str(item).startswith(start)), ABSENT)
    return paths.get(live, path)


def hides_a_change(live: Any, body: Obj, twin: Obj, path: Path) -> bool:
    """Whether a field is only partly generated, and its fixed part is not what the cluster holds."""
    texts = [paths.get(body, path), paths.get(twin, path), live]
    if not all(isinstance(text, str) for text in texts):
        return not isinstance(texts[0], dict | list) and type(live) is not type(texts[0])
    if group_kind_of(body) == SECRET and path[0] == "data":
        texts = [decoded(text) for text in texts]
    if _CHANGES_BY_ITSELF.search(texts[0]):
        return False
    # Dots would cut a salted hash into a random number of words.
    first, second, held = (_WORD.findall(_SALTED.sub("hash", text)) for text in texts)
    if len(first) != len(second) or all(one != other for one, other in zip(first, second, strict=True)):
        return False
    return len(held) != len(first) or any(a == b != c for a, b, c in zip(first, second, held, strict=True))


def is_distinct(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and len(value) >= _DISTINCT


def plain(text: str) -> str:
    """What it says, if it is text in base64, as in a Secret or a `caBundle`."""
    inner = decoded(text)
    return inner if inner and _encoded(inner) == text else text


def contains(text: str, part: str) -> bool:
    return len(part) >= _DISTINCT and (part in text or _encoded(part) in text)


def equivalents(pairs: Iterable[tuple[Any, Any]]) -> dict[str, str]:
    """For each value and the one that takes its place: both as they are, plain and in base64."""
    known: dict[str, str] = {}
    for old, new in pairs:
        if is_distinct(old) and isinstance(new, str):
            known[_encoded(old)] = _encoded(new)
            if plain(old) != old:
                known[plain(old)] = decoded(new)
            known[old] = new
    return known


def substituted(value: object, known: Mapping[str, str]) -> object:
    """With each of the `equivalents` put in, be it the whole value or a part, such as the password in a URL."""
    if not isinstance(value, str) or value in known:
        return known[value] if isinstance(value, str) else value
    parts = sorted((each for each in known if len(each) >= _DISTINCT), key=len, reverse=True)
    if not parts:
        return value
    return like(value, re.sub("|".join(map(re.escape, parts)), lambda match: known[match[0]], plain(value)))


def like(value: str, text: str) -> str:
    """The text, in base64 if the value is."""
    return text if plain(value) == value else _encoded(text)


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode(errors="replace")).decode()
