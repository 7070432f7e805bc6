"""Semantic versions in CEL, under the names of Kubernetes' own semver library."""

from collections.abc import Callable
from typing import Any

from semver import Version


def _parse(text: str) -> Version:
    """Platforms write "v1.31.2" and "1.31" too."""
    try:
        return Version.parse(text.strip().removeprefix("v"), optional_minor_and_patch=True)
    except ValueError:
        raise ValueError("semver() was given text that is not a version") from None


def _is_valid(text: str, *_: bool) -> bool:
    try:
        _parse(text)
    except ValueError:
        return False
    return True


def _sortable(text: str, *_: bool) -> bytes:
    """CEL's `<` and `==` then order versions rightly, and refuse to compare one with plain text."""
    version = _parse(text)
    words = (version.prerelease or "").split(".")
    before = "".join(f"0{int(each):020} " if each.isdecimal() else f"1{each} " for each in words)
    return f"{version.major:020}.{version.minor:020}.{version.patch:020}.{before if version.prerelease else 2}".encode()


def _part(index: int) -> Callable[[bytes], int]:
    return lambda version: int(version.split(b".")[index])


def functions(cel: Any) -> list[Any]:
    """Their declarations. `cel` is the library's module."""
    text, version, boolean, number = cel.Type.STRING, cel.Type.BYTES, cel.Type.BOOL, cel.Type.INT
    methods: dict[str, tuple[Any, int, Callable[..., Any]]] = {
        "isGreaterThan": (boolean, 2, lambda one, other: one > other),
        "isLessThan": (boolean, 2, lambda one, other: one < other),
        "compareTo": (number, 2, lambda one, other: (one > other) - (one < other)),
        **{name: (number, 1, _part(index)) for index, name in enumerate(("major", "minor", "patch"))},
    }
    overloads = {
        name: [cel.Overload(f"{name}{len(given)}", gives, given, False, body) for given in ([text], [text, boolean])]
        for name, gives, body in (("semver", version, _sortable), ("isSemver", boolean, _is_valid))
    } | {
        name: [cel.Overload(name, gives, [version] * count, True, body)]
        for name, (gives, count, body) in methods.items()
    }
    return [cel.FunctionDecl(name, each) for name, each in overloads.items()]
