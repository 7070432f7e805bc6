"""Promise 11: a value that differs between two renders of one input is written only where it is absent."""

import base64
import re
from collections.abc import Iterable, Iterator
from typing import Any

from addonctl.model.objects import SECRET, Obj, group_kind_of
from addonctl.model.redaction import decoded
from addonctl.planner.diff import paths
from addonctl.planner.diff.paths import ABSENT, Path

_WORD = re.compile(r"[\w+/-]+=*(?![\w+/=-])|[\w+/-]+")
_CHANGES_BY_ITSELF = re.compile(r"-----BEGIN |\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d")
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


def is_checksum(path: Path) -> bool:
    """A pod template's annotation: it holds no data, and exists to restart the pods when it changes."""
    return path[-4:-1] == ("template", "metadata", "annotations")


def live_value(live: Obj, body: Obj, twin: Obj, path: Path) -> Any:
    """What the cluster holds for a generated field. A list item such as `--key=…` is found by its start."""
    ours, theirs = paths.get(body, path), paths.get(twin, path)
    items = paths.get(live, path[:-1])
    if path and isinstance(path[-1], int) and isinstance(items, list) and isinstance(ours, str):
        start, sign, _ = ours.partition("=")
        if sign and str(theirs).startswith(start + sign):
            return next((item for item in items if str(item).startswith(start + sign)), ABSENT)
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
    first, second, held = (_WORD.findall(text) for text in texts)
    if len(first) != len(second) or all(one != other for one, other in zip(first, second, strict=True)):
        return False
    return len(held) != len(first) or any(a == b != c for a, b, c in zip(first, second, held, strict=True))


def equivalents(pairs: Iterable[tuple[Any, Any]]) -> dict[str, str]:
    """For each rendered value that is frozen somewhere, the live one, plain and in base64.

    A copy that is absent, such as a password's second Secret, then gets the value that is in use.
    """
    known: dict[str, str] = {}
    for rendered, live in pairs:
        if isinstance(rendered, str) and isinstance(live, str) and len(rendered) >= _DISTINCT:
            known[_encoded(rendered)] = _encoded(live)
            if decoded(rendered) and _encoded(decoded(rendered)) == rendered:
                known[decoded(rendered)] = decoded(live)
            known[rendered] = live
    return known


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode(errors="replace")).decode()
