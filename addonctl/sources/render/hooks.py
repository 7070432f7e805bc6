"""Hooks whose names Helm leaves to chance get fixed ones, so that each can be found again."""

from collections.abc import Sequence
from itertools import takewhile

from addonctl.model.objects import Obj, digest, hook_events


def with_fixed_names(objects: Sequence[Obj], twin: Sequence[Obj]) -> tuple[list[Obj], list[Obj]]:
    """Two renders of one input have their objects in the same order."""
    first, second = list(objects), list(twin)
    for index, (one, other) in enumerate(zip(objects, twin, strict=False)):
        names = [each["metadata"]["name"] for each in (one, other)]
        if names[0] != names[1] and hook_events(one) and one["kind"] == other["kind"]:
            stem = _stem(*names)
            alike = sum(each["metadata"]["name"].startswith(stem) for each in first[:index])
            first[index], second[index] = (_named(each, f"{stem}-", alike) for each in (one, other))
    return first, second


def with_generated_name(hook: Obj, earlier: Sequence[Obj]) -> Obj:
    """For one that has `generateName`."""
    stem = hook["metadata"]["generateName"]
    named = _named(hook, stem, sum(each["metadata"]["name"].startswith(stem) for each in earlier))
    del named["metadata"]["generateName"]
    return named


def _stem(one: str, other: str) -> str:
    words = zip(one.split("-"), other.split("-"), strict=False)
    return "-".join(word for word, _ in takewhile(lambda pair: pair[0] == pair[1], words)) or "hook"


def _named(hook: Obj, stem: str, number: int) -> Obj:
    return hook | {"metadata": hook["metadata"] | {"name": stem[:58] + digest(number)[:5]}}
