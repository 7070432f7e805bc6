"""From YAML to a checked list of Kubernetes objects."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from addonctl.model import limits, wellknown, yamlio
from addonctl.model.errors import SourceError
from addonctl.model.guard import guard
from addonctl.model.objects import CRD, Obj, dig, group_kind_of, hook_events
from addonctl.model.redaction import secrets_of
from addonctl.sources.fetch.artifact import check_size
from addonctl.sources.render import hooks

SOPS_VALUE = "ENC[AES256_GCM,data:"
_API_VERSION = re.compile(r"([a-z0-9][-a-z0-9.]*/)?[a-z0-9]+")
_KIND = re.compile(r"[A-Za-z][-A-Za-z0-9]*")
# The API server's own rule for a name in a URL.
_NAME = re.compile(r"(?!\.\.?$)[^/%\x00-\x1f\x7f]+")


@dataclass(slots=True)
class Collected:
    objects: list[Obj] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    _bytes: int = 0

    def add_text(self, data: bytes, origin: str) -> list[Obj]:
        """Returns the objects that it added."""
        self._bytes += len(data)
        check_size(self._bytes)
        before = len(self.objects)
        for document in yamlio.parse(data, origin):
            for key, line in document.duplicates:
                advice = yamlio.advice_on_duplicate(key)
                self.warnings.append(f'{origin}:{line}: the key "{key}" is given twice; the last one counts. {advice}')
            self.add_value(document.value, f"{origin}:{document.line}")
        return self.objects[before:]

    def add_value(self, value: Any, place: str) -> None:
        events, meta = hook_events(value), dig(value, "metadata")
        if events and not meta.get("name") and _fits(_NAME, meta.get("generateName")):
            value = hooks.with_generated_name(value, self.objects)
        try:
            checked = list(_checked(value, place))
        except SourceError:
            # Helm does not look into a hook until it runs it, and addonctl never runs this one.
            if not events or events.intersection(wellknown.RUNNABLE_EVENTS):
                raise
            return
        self.add(checked)

    def add(self, objects: Iterable[Obj]) -> None:
        self.objects += objects
        if len(self.objects) > limits.OBJECTS:
            raise SourceError(f"the source has more than the limit of {limits.OBJECTS:,} objects.")


def _checked(value: Any, place: str) -> Iterator[Obj]:
    if value == {}:
        return
    kind, api_version = dig(value, "kind"), dig(value, "apiVersion")
    if not (_fits(_KIND, kind) and _fits(_API_VERSION, api_version)):
        raise SourceError(f"{place}: not a Kubernetes object. It needs a valid apiVersion and kind.")
    if kind.endswith("List") and "items" in value and isinstance(value["items"], list | None):
        # The items of a typed list, as the API server prints it, do not repeat their kind.
        implied = {"apiVersion": api_version, "kind": kind.removesuffix("List")}
        for item in value["items"] or ():
            yield from _checked(implied | item if isinstance(item, dict) else item, place)
        return
    if not _fits(_NAME, dig(value, "metadata", "name")):
        raise SourceError(f"{place}: this {kind} needs a metadata.name, as text and without / or %.")
    meta = value["metadata"]
    if is_encrypted(value):
        raise SourceError(f"{place}: {kind} {meta['name']} is still encrypted by SOPS. Decrypt it, or use valuesFrom.")
    if meta.get("namespace") not in (None, "") and not _fits(_NAME, meta["namespace"]):
        raise SourceError(f"{place}: metadata.namespace must be a name. Put a number in quotes.")
    for section in ("labels", "annotations"):
        pairs = meta.get(section) or {}
        if not isinstance(pairs, dict):
            raise SourceError(f"{place}: metadata.{section} must be a mapping of keys to values.")
        for key in (key for key, text in pairs.items() if not isinstance(text, str | None)):
            raise SourceError(f'{place}: the value of "{key}" in metadata.{section} must be in quotes.')
    if group_kind_of(value) == CRD and not _whole_crd(value):
        raise SourceError(
            f"{place}: this CRD needs apiextensions.k8s.io/v1 with spec.group, spec.names and spec.versions."
        )
    yield value


@guard
def is_encrypted(value: Any) -> bool:
    """Applied, SOPS's cipher text would take the place of a working password."""
    if dig(value, "kind") != "Secret":
        # An operator's own kind may be meant to arrive encrypted.
        return isinstance(dig(value, "sops", "mac"), str) and "." not in str(dig(value, "apiVersion"))
    return "sops" in value or any(SOPS_VALUE in text for text in secrets_of(value))


def _fits(pattern: re.Pattern[str], value: Any) -> bool:
    return isinstance(value, str) and pattern.fullmatch(value) is not None


def _whole_crd(crd: Obj) -> bool:
    versions = dig(crd, "spec", "versions")
    if not isinstance(versions, list) or not versions:
        return False
    names = [dig(crd, "spec", "group"), *(dig(crd, "spec", "names", key) for key in ("kind", "plural"))]
    return all(isinstance(each, str) for each in (*names, *(dig(version, "name") for version in versions)))
