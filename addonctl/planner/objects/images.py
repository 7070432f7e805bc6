"""An addon's `images`: pulling from a mirror."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from addonctl.model.guard import guard
from addonctl.model.objects import CRD, SECRET, Obj, Ref, dig, group_kind_of
from addonctl.model.redaction import HIDDEN, Redactor
from addonctl.model.source import ImageRule
from addonctl.planner.diff import paths
from addonctl.planner.diff.paths import Path

_HUB = "docker.io"
_HUB_ALIASES = ("index.docker.io", "registry-1.docker.io")
_CONTAINERS = ("containers", "initContainers", "ephemeralContainers")
_PART = r"[a-z0-9]+(?:[._-]+[a-z0-9]+)*"
_REFERENCE = re.compile(
    rf"(?P<name>(?:[a-zA-Z0-9.-]+(?::[0-9]+)?/)?{_PART}(?:/{_PART})*)(?P<version>(?::\w[\w.-]*)?(?:@sha256:[0-9a-f]{{64}})?)"
)
_WORD = re.compile(r"[\w./:@-]+")
_LONGEST_REFERENCE = 400


def _has_host(name: str) -> bool:
    first, slash, _ = name.partition("/")
    return bool(slash) and ("." in first or ":" in first or first == "localhost")


def _canonical(host: str) -> str:
    return _HUB if host.lower() in _HUB_ALIASES else host.lower()


def normalised(image: str) -> str:
    """As a container runtime reads it: "nginx:1" is "docker.io/library/nginx:1"."""
    host, _, rest = image.partition("/") if _has_host(image) else (_HUB, "", image)
    host = _canonical(host)
    return f"{host}/library/{rest}" if host == _HUB and "/" not in rest else f"{host}/{rest}"


def _prefix(text: str) -> str:
    host, slash, rest = text.rstrip("/").partition("/")
    return _canonical(host) + slash + rest


def _starts_with(full: str, prefix: str) -> bool:
    """In whole parts. After a host alone, a colon would begin a port and not a tag."""
    rest = full.removeprefix(prefix)
    return rest != full and rest[:1] in (("", "/", ":", "@") if "/" in prefix else ("/",))


def mirrored(image: str, rules: Sequence[ImageRule]) -> str:
    """An image that is already in a mirror stays there, unless a longer rule says otherwise."""
    full = normalised(image)
    prefixes: dict[str, str | None] = {_prefix(rule.to): None for rule in rules}
    prefixes |= {_prefix(rule.from_): rule.to.rstrip("/") for rule in rules}
    longest = max((each for each in prefixes if _starts_with(full, each)), key=len, default="")
    return image if (to := prefixes.get(longest)) is None else to + full.removeprefix(longest)


def in_pod_templates(node: Any, path: Path = ()) -> Iterator[tuple[Path, str]]:
    """Wherever an object of any kind lists containers, and the image volumes beside them."""
    if isinstance(node, list):
        for index, item in enumerate(node):
            yield from in_pod_templates(item, (*path, index))
    elif isinstance(node, dict):
        for key, child in node.items():
            place = ("image",) if key in _CONTAINERS else ("image", "reference") if key == "volumes" else None
            for index, item in enumerate(child) if place and isinstance(child, list) else ():
                if place and isinstance(image := dig(item, *place), str) and image.strip():
                    yield (*path, key, index, *place), image
            yield from in_pod_templates(child, (*path, key))


def elsewhere(obj: Obj) -> Iterator[tuple[Path, str]]:
    """What looks like an image outside pod templates, as in an argument, a variable or an operator's resource."""
    if group_kind_of(obj) in (CRD, SECRET):
        return
    known = {path for path, _ in in_pod_templates(obj)}
    content = {key: value for key, value in obj.items() if key not in ("apiVersion", "metadata")}
    for path, text, context in _texts(content, (), ""):
        if path not in known:
            yield from ((path, each) for each in _images_in(text, context))


def _texts(node: Any, path: Path, context: str) -> Iterator[tuple[Path, str, str]]:
    """Each with what names it: its key, its variable's name, or the argument before it."""
    if isinstance(node, str):
        yield path, node, context
    elif isinstance(node, list):
        for index, item in enumerate(node):
            before = node[index - 1] if index and str(node[index - 1]).startswith("-") else ""
            yield from _texts(item, (*path, index), "" if "=" in str(before) else str(before))
    elif isinstance(node, dict):
        for key, child in node.items():
            yield from _texts(child, (*path, key), str(node.get("name", "")) if key == "value" else key)


def _images_in(text: str, context: str) -> Iterator[str]:
    """A tag alone could be a port, so it takes a host too, or a name for it that speaks of an image."""
    for word in _WORD.findall(text):
        if len(word) <= _LONGEST_REFERENCE and (found := _REFERENCE.fullmatch(word)):
            announced, name, version = "image" in context.lower(), found["name"], found["version"]
            if (_has_host(name) and (version or announced)) or (version and (announced or "/" in name)):
                yield word
        context = word


def rewritten(obj: Obj, rules: Sequence[ImageRule]) -> Obj:
    for path, image in list(in_pod_templates(obj)) if group_kind_of(obj) != CRD else ():
        obj = paths.put(obj, path, mirrored(image, rules))
    return obj


class Missed(NamedTuple):
    """An image that a rule matches, in a place that is not rewritten."""

    image: str
    place: str


def missed(ref: Ref, obj: Obj, rules: Sequence[ImageRule]) -> Iterator[Missed]:
    found = ((path, image) for path, image in elsewhere(obj) if mirrored(image, rules) != image)
    return (Missed(image, f"{paths.show(path)} of {ref}") for path, image in found)


def warnings(found: Sequence[Missed], secrets: Iterable[str]) -> list[str]:
    known = Redactor(secrets if found else ())
    return [
        f"images cannot rewrite {_shown(image, known)} at {place}. Set it with values or a patch."
        for image, place in found
    ]


@guard
def _shown(image: str, known: Redactor) -> str:
    """Promise 12: a password, or a part of one, can look like an image."""
    return HIDDEN if known.finds(image) or any(image in each for each in known.secrets) else image
