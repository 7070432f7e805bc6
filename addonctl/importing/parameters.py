"""Helm's --set, through which Argo CD's parameters and Flux's `targetPath` pass."""

import re
from collections.abc import Sequence
from typing import Any

from addonctl.model.errors import InvalidInput
from addonctl.model.objects import Obj

_WORDS = {"true": True, "false": False, "null": None, "0": 0}
_STEP = re.compile(r"\[(\d{1,4})\]|((?:[^.\[\\]|\\.)+)")


def value_of(text: str, *, as_text: bool = False) -> Any:
    if text.startswith("{") and text.endswith("}"):
        return [_scalar(each, as_text) for each in re.split(r"(?<!\\),", text[1:-1])]
    return _scalar(text, as_text)


def _scalar(escaped: str, as_text: bool) -> Any:
    text = _unescaped(escaped)
    if as_text:
        return text
    if re.fullmatch(r"([-+][0-9]|[1-9])[0-9]{0,18}", text) and -(2**63) <= int(text) < 2**63:
        return int(text)
    return _WORDS.get(text.lower(), text)


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text, flags=re.DOTALL)


def with_value(values: Obj, path: str, value: Any) -> Obj:
    """A copy. Unlike an `Addon`'s `targetPath`, an index makes the list, or makes it longer."""
    steps = [int(index) if index else _unescaped(key) for index, key in _STEP.findall(path)]
    if not steps or isinstance(steps[0], int):
        raise InvalidInput("the path of one of its values does not start with a key.")
    return dict(_with(values, steps, value))


def _with(node: Any, steps: Sequence[str | int], value: Any) -> Any:
    if not steps:
        return value
    if isinstance(step := steps[0], str):
        mapping = node if isinstance(node, dict) else {}
        return mapping | {step: _with(mapping.get(step), steps[1:], value)}
    items = list(node) if isinstance(node, list) else []
    items += [None] * (step + 1 - len(items))
    items[step] = _with(items[step], steps[1:], value)
    return items
