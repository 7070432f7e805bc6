"""Which of a chart's values reach a Secret.

A template may hash, cut or encode a value, so looking for its text is not enough. Values are therefore changed and the
chart rendered again: those that change no Secret are the ones that may be printed.
"""

import copy
import re
import string
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from addonctl.model.objects import SECRET, Obj, group_kind_of
from addonctl.model.redaction import Redactor, secrets_of, strings_in

Path = tuple[Any, ...]
# The objects that a chart renders from these values, or None if it fails or they differ from run to run.
Render = Callable[[Obj], Awaitable[Sequence[Obj] | None]]

MOST_RENDERS = 60
_CREDENTIAL = re.compile(r"(passw(or)?d|passphrase|token|(api|secret|access|private)[-_]?key|client[-_]?secret)$", re.I)
URL_WITH_PASSWORD = re.compile(r"://[^/\s:@]*:[^/\s@]+@")
_ALPHABETS = (string.ascii_lowercase, string.ascii_uppercase, string.digits)
_NEXT = str.maketrans("".join(_ALPHABETS), "".join(each[1:] + each[0] for each in _ALPHABETS))
# Changing these would only make the render fail: an action for `tpl`, and the start of a version.
_SYNTAX = re.compile(r"(\{\{.*?\}\}|^v(?=\d+\.\d))", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Verdict:
    # Where the values are that a render has shown to reach no Secret. No other is printed.
    cleared: frozenset[Path] = frozenset()
    # Texts that must not be printed in any other place either.
    secrets: Redactor = field(default_factory=Redactor)


def leaves(node: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(node, dict | list) and (node or not path):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from leaves(child, (*path, key))
    else:
        yield path, node


def in_secrets(objects: Iterable[Obj]) -> list[str]:
    """The keys and contents of the Secrets among them."""
    found = [each for each in objects if group_kind_of(each) == SECRET]
    keys = (str(path) for each in found for part in ("data", "stringData") for path, _ in leaves(each.get(part)))
    return sorted([*keys, *(text for each in found for text in secrets_of(each))])


async def judge(
    values: Obj, objects: Sequence[Obj] | None, render: Render, known: Collection[str], installed: Sequence[Obj]
) -> Verdict:
    """`objects` are what `values` render. `known` texts come from Secrets, and `installed` objects from a record."""
    found, before = dict(leaves(values)), in_secrets(objects or ())
    contents = [
        text for each in (*(objects or ()), *installed) if each["kind"] == "Secret" for text in secrets_of(each)
    ]
    undecided = [path for path, value in found.items() if not _is_evident(path, value, contents)]
    cleared, groups = set[Path](), deque([undecided])
    for _ in range(MOST_RENDERS if objects is not None else 0):
        if not (groups and (group := groups.popleft())):
            break
        after = await render(changed(values, group))
        if after is not None and in_secrets(after) == before:
            cleared.update(group)
        elif len(group) > 1:
            groups += (group[: len(group) // 2], group[len(group) // 2 :])
    others = [value for path, value in found.items() if path not in cleared]
    return Verdict(frozenset(cleared), Redactor([*known, *strings_in(others)]))


def _is_evident(path: Path, value: Any, contents: list[str]) -> bool:
    """A password is kept back wherever the chart puts it."""
    named = isinstance(path[-1], str) and _CREDENTIAL.search(path[-1])
    texts = (each for each in strings_in(value) if each)
    # Only the last key is probed by a render. One above it that is not a plain word may be a token.
    if any(isinstance(key, str) and re.search(r"\d", key) and _is_among(key, contents) for key in path[:-1]):
        return True
    return any(named or URL_WITH_PASSWORD.search(each) or _is_among(each, contents) for each in texts)


def _is_among(text: str, contents: list[str]) -> bool:
    return text in contents or (len(text) > 3 and any(text in each for each in contents))


def changed(values: Obj, paths: Iterable[Path]) -> Obj:
    """A copy in which each of these values differs, and has a second key, since a key can reach a Secret too."""
    result = _unshared(values)
    for *parents, key in paths:
        parent = result
        for step in parents:
            parent = parent[step]
        parent[key] = _other(parent[key])
        if isinstance(parent, dict):
            parent.setdefault(f"{key}x", copy.copy(parent[key]))
    return dict(result)


def _unshared(node: Any) -> Any:
    """`deepcopy` would keep what a YAML alias shares."""
    if isinstance(node, dict):
        return {key: _unshared(child) for key, child in node.items()}
    return [_unshared(item) for item in node] if isinstance(node, list) else node


def _other(value: Any) -> Any:
    """A switch stays as it is: flipping one would add or remove Secrets that it has no part in."""
    if isinstance(value, str) and value:
        parts = _SYNTAX.split(value)
        other = "".join(part if index % 2 else part.translate(_NEXT) for index, part in enumerate(parts))
        return other + "x" * (other == value)
    return value + 1 if isinstance(value, int | float) and not isinstance(value, bool) else value


def split(values: Obj, verdict: Verdict, path: Path = ()) -> tuple[Obj, Obj]:
    """What may be printed, and the rest. Merged, they are `values` again, so a list goes whole to one side."""
    public, private = dict[str, Any](), dict[str, Any]()
    for key, value in values.items():
        if isinstance(value, dict) and value:
            for side, part in zip((public, private), split(value, verdict, (*path, key)), strict=True):
                side.update({key: part} if part else {})
        else:
            cleared = all(each in verdict.cleared for each, _ in leaves(value, (*path, key)))
            (public if cleared and not verdict.secrets.finds(value) else private)[key] = value
    return public, private
