"""How a live object differs from a body. A field that the source does not set is not a difference."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal, DecimalException
from typing import Any

from addonctl.model import wellknown
from addonctl.model.guard import guard
from addonctl.model.objects import SECRET, Obj
from addonctl.model.redaction import HIDDEN, Redactor
from addonctl.model.results import FieldChange
from addonctl.planner.diff import fields, paths
from addonctl.planner.diff.paths import ABSENT, Path
from addonctl.planner.owners import adoption
from addonctl.planner.plan import Step

Difference = tuple[Path, Any, Any]

_QUANTITY = re.compile(r"([-+]?[\d.]+(?:[eE][-+]?\d{1,3})?)(m|k|[MGTP]|[KMGTP]i)?")
_UNITS: dict[str | None, Any] = {None: 1, "m": Decimal("0.001"), "k": 1000} | {
    letter + suffix: base**power
    for power, letter in enumerate("KMGTP", 1)
    for suffix, base in (("", 1000), ("i", 1024))
}
_AMOUNTS = {"requests", "limits", "hard", "capacity", "sizeLimit", "averageValue"}
_EMPTY: tuple[Any, ...] = ("", False, 0, [], {})
_UNSHOWN = {("apiVersion",), ("kind",), ("metadata", "annotations", wellknown.TOKEN_ANNOTATION)}


def differences(live: Obj, body: Obj, manager: str) -> Iterator[Difference]:
    """What an apply would change, the removal of fields that only we own included."""
    for path, before, after in _walk(live, body, fields.ours(live, manager).get("fieldsV1", {}), ()):
        if path not in _UNSHOWN and not (after is ABSENT and fields.others_own(live, path, manager)):
            yield path, before, after


def _walk(live: Any, body: Any, owned: Obj, path: Path) -> Iterator[Difference]:
    if live == body:
        return
    if isinstance(body, dict) and isinstance(live, dict):
        yield from _keys(live, body, owned, path)
    elif isinstance(body, list) and isinstance(live, list):
        yield from _items(live, body, owned, path)
    elif live is ABSENT and isinstance(body, dict) and body and path[:1] == ("metadata",):
        yield from _walk({}, body, {}, path)
    elif not (live is ABSENT and body in _EMPTY) and not _same_amount(live, body, path):
        yield path, live, body


def _keys(live: Obj, body: Obj, owned: Obj, path: Path) -> Iterator[Difference]:
    for key, value in body.items():
        yield from _walk(live.get(key, ABSENT), value, fields.below(owned, key, live) or {}, (*path, key))
    # The server adds no defaults to a schema, so there everything that is missing has been removed.
    exact = "openAPIV3Schema" in path
    for key in (key for key in live if key not in body):
        if exact:
            yield (*path, key), live[key], ABSENT
        elif (part := fields.below(owned, key, live)) is not None:
            partly = part and isinstance(live[key], dict)
            yield from (_walk(live[key], {}, part, (*path, key)) if partly else [((*path, key), live[key], ABSENT)])


def _items(live: list[Any], body: list[Any], owned: Obj, path: Path) -> Iterator[Difference]:
    by_name = paths.named(live) and paths.named(body)
    if not by_name and len(live) != len(body):
        yield path, live, body
        return
    held = dict(zip(paths.segments(live) if by_name else range(len(live)), range(len(live)), strict=True))
    for segment, item in zip(paths.segments(body) if by_name else range(len(body)), body, strict=True):
        if (index := held.pop(segment, None)) is None:
            yield (*path, segment), ABSENT, item
        else:
            yield from _walk(live[index], item, fields.below(owned, index, live) or {}, (*path, segment))
    for segment, index in held.items():
        # An atomic list has no parts in a field set, and is replaced whole.
        if not owned or fields.below(owned, index, live) is not None:
            yield (*path, segment), live[index], ABSENT


def _same_amount(live: Any, body: Any, path: Path) -> bool:
    """The server stores "1000m" as "1"."""
    matches = [_QUANTITY.fullmatch(str(value)) for value in (live, body)]
    with suppress(DecimalException):
        amounts = [Decimal(match[1]) * _UNITS[match[2]] for match in matches if match]
        return bool(_AMOUNTS & set(path[-2:])) and len(amounts) == 2 and amounts[0] == amounts[1]
    return False


def diff(step: Step, manager: str, redactor: Redactor, *, was_sensitive: bool) -> tuple[FieldChange, ...]:
    """Promise 12: by field, without a Secret's contents or anything that came from one."""
    if step.live is None or step.body is None:
        return ()
    live = adoption.after_patch(step.live, step.patch) if step.patch else step.live
    if step.patch:
        # The labels are part of the change.
        live["metadata"] |= {"labels": step.live["metadata"].get("labels", {})}
    secret = step.ref.group_kind == SECRET

    def text(value: Any, hide: bool) -> str | None:
        if value is ABSENT:
            return None
        return HIDDEN if _is_secret_value(value, redactor, hide=hide) else json.dumps(value, ensure_ascii=False)

    changes = []
    for path, before, after in differences(live, step.body, manager):
        hide = (secret and path[:2] != ("metadata", "labels")) or redactor.finds(after)
        changes.append(FieldChange(paths.show(path), text(before, hide or was_sensitive), text(after, hide)))
    return tuple(changes)


@guard
def _is_secret_value(value: Any, redactor: Redactor, *, hide: bool) -> bool:
    """`hide` says that the field is known to be secret, whatever it holds."""
    return hide or redactor.finds(value)
