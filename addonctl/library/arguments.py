"""Checking what a caller passes, before anything is written."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

from addonctl.engine.request import check_names
from addonctl.engine.values import merged
from addonctl.model import documents, nesting
from addonctl.model.addon import Addon
from addonctl.model.errors import InvalidInput
from addonctl.model.objects import Obj

AddonDocuments = Iterable[Addon | Mapping[str, Any]]
# By addon.
Values = Mapping[str, Mapping[str, Any]]


def check_number(name: str, value: object, *, zero: bool = False, whole: bool = False) -> None:
    is_number = isinstance(value, int if whole else int | float) and not isinstance(value, bool)
    if not (is_number and isinstance(value, int | float) and (value > 0 or (zero and value == 0))):
        what = f"a {'whole ' * whole}number {'of zero or more' if zero else 'above zero'}"
        raise InvalidInput(f'the argument "{name}" must be {what}.')


def as_json(values: object, whose: str) -> Obj:
    """A copy, so that the caller may go on changing its own. No error quotes a value or a key."""
    if not isinstance(values, Mapping):
        raise InvalidInput(f"{whose} are not a mapping.")
    if nesting.too_deep(values):
        raise InvalidInput(f"one of {whose} {nesting.TOO_DEEP}.")
    copy: Obj = _copied(values, whose)
    return copy


def _copied(node: Any, whose: str) -> Any:
    if isinstance(node, Mapping):
        for key in (key for key in node if not isinstance(key, str)):
            raise InvalidInput(f"{whose} have a key of the type {type(key).__name__}. Keys must be text.")
        return {str(key): _copied(child, whose) for key, child in node.items()}
    if isinstance(node, list | tuple):
        return [_copied(item, whose) for item in node]
    if not isinstance(node, str | int | float | None) or (isinstance(node, float) and not math.isfinite(node)):
        raise InvalidInput(f"{whose} hold a {type(node).__name__} that JSON cannot hold.")
    # An enum's member becomes its value.
    return node if type(node) in (str, int, float, bool) else json.loads(json.dumps(node))


def by_name(addons: AddonDocuments, values: Values | None = None) -> dict[str, Addon]:
    """With `values` merged over their documents' own."""
    found = {addon.name: addon for addon in documents.coerce(addons)}
    check_names(found, {} if values is None else values, "values")
    for name, given in (values or {}).items():
        addon, more = found[name], as_json(given, f'the values for "{name}"')
        if more and addon.spec.source and not addon.spec.source.helm:
            raise InvalidInput(f'values are for a helm source, which "{name}" does not have. Use patches.')
        spec = addon.spec.model_copy(update={"values": merged(addon.spec.values, more)})
        found[name] = addon.model_copy(update={"spec": spec})
    return found
