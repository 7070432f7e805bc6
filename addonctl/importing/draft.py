"""What a conversion knows of an addon before its source is fetched, and what all conversions share."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from addonctl.engine.values import merged
from addonctl.model import yamlio
from addonctl.model.errors import InvalidInput
from addonctl.model.objects import Obj, Ref, dig

_LOGIN = re.compile(r"^(https?|oci)://[^/]*@|^(ssh://[^/:@]*):[^/]*@", re.IGNORECASE)


class ValuesFile(NamedTuple):
    """A file that an `Addon` cannot refer to, so its values are copied."""

    path: str
    # The forms that its repository's `git` may have. Empty for a file in the chart.
    git: Sequence[Obj] = ()


@dataclass(slots=True)
class Draft:
    origin: Ref
    # The Addon's spec, without its source, values, hooks and dependencies.
    spec: Obj = field(default_factory=dict, repr=False)
    # The forms that its source may have, the likeliest first. The first that can be fetched is taken.
    sources: list[Obj] = field(default_factory=list)
    # Later ones win: `files`, then `values`, then `parameters`, which are paths and values of Helm's --set.
    files: list[ValuesFile] = field(default_factory=list)
    values: Obj = field(default_factory=dict, repr=False)
    parameters: list[tuple[str, Any]] = field(default_factory=list, repr=False)
    # Texts that the other tool keeps in Secrets.
    secrets: set[str] = field(default_factory=set, repr=False)
    # With some values missing, a render does not show where the others go.
    lacks_values: bool = False
    # Helm's record of the release.
    record: Obj | None = field(default=None, repr=False)
    disabled_hooks: set[str] = field(default_factory=set)
    depends_on: list[Ref] = field(default_factory=list)
    # Entries of Kustomize's `images`.
    images: list[Obj] = field(default_factory=list)
    # Whether the other tool also moves the objects that name a namespace of their own.
    forces_namespace: bool = False
    reads_subfolders: bool = True
    # Tells apart the addons that come from one object.
    part: str = ""
    notes: list[str] = field(default_factory=list)

    def lose(self, what: str) -> None:
        self.notes.append(f"Not carried over: {what}")

    def lose_others(self, obj: Obj, handled: Collection[str], owner: object = None) -> None:
        """Names each field of the object's spec that is set and not `handled`, so an unknown one is named too."""
        if paths := sorted(set(_unhandled(obj.get("spec"), "", handled))):
            self.lose(", ".join(f"spec.{each}" for each in paths) + (f" of {owner}." if owner else "."))

    def address(self, url: str) -> str:
        """The URL without the login that it may hold."""
        public = _LOGIN.sub(lambda match: f"{match[1]}://" if match[1] else f"{match[2]}@", url).partition("?")[0]
        if public != url:
            self.lose(f"the login or query in the address {public}. Put credentials in a Secret, and add secretRef.")
        return public


def _unhandled(node: Any, path: str, handled: Collection[str]) -> Iterator[str]:
    """A path has no indexes: it stands for every item of a list."""
    if path in handled or not node:
        return
    if isinstance(node, list):
        yield from (each for item in node for each in _unhandled(item, path, handled))
    elif isinstance(node, dict) and (not path or any(each.startswith(f"{path}.") for each in handled)):
        for key, child in node.items():
            yield from _unhandled(child, f"{path}.{key}".lstrip("."), handled)
    else:
        yield path


def fields(*names: str, under: str = "") -> frozenset[str]:
    """Paths for `lose_others`, from texts of names with spaces between them."""
    return frozenset(f"{under}.{each}".lstrip(".") for text in names for each in text.split())


def required(node: Any, path: str) -> Any:
    if not (found := dig(node, *path.split("."))):
        raise InvalidInput(f"it has no {path}.")
    return found


def present(**keys: Any) -> Obj:
    return {key: value for key, value in keys.items() if value}


def secret_ref(namespace: str, name: str | None) -> Obj | None:
    return {"namespace": namespace, "name": name} if name else None


def parse_values(data: bytes, origin: str) -> Obj:
    found: Obj = {}
    for document in yamlio.parse(data, origin):
        if not isinstance(document.value, dict):
            raise InvalidInput(f"{origin} is not a mapping of values.")
        found = merged(found, document.value)
    return found
