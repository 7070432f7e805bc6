"""What a CRD's schema lets a resource hold."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from addonctl.model.objects import Obj, dig

_OPEN = "x-kubernetes-preserve-unknown-fields"
# The schema of whatever stands under an open object.
_ANYTHING: Obj = {_OPEN: True}
_ALWAYS = ("apiVersion", "kind", "metadata")


def by_version(crd: Obj) -> dict[str, Obj]:
    return {each["name"]: dig(each, "schema", "openAPIV3Schema") or {} for each in crd["spec"]["versions"]}


def storage_version(crd: Obj) -> str:
    return next((str(each["name"]) for each in crd["spec"]["versions"] if each.get("storage")), "")


def _child(schema: Obj, key: str) -> Obj | None:
    """The schema of one key, or None if the server prunes that key."""
    found = dig(schema, "properties", key)
    if found is None:
        found = schema.get("additionalProperties") or None
    if isinstance(found, dict):
        return found
    embedded = schema.get("x-kubernetes-embedded-resource") and key in _ALWAYS
    return _ANYTHING if found or embedded or schema.get(_OPEN) else None


def _items(schema: Obj) -> Obj:
    found = schema.get("items")
    return (found if isinstance(found, dict) else {}) | (_ANYTHING if schema.get(_OPEN) else {})


def stores_null(schema: Obj, path: Sequence[object]) -> bool:
    found: Obj | None = schema
    for segment in path:
        if found is None:
            return False
        found = _child(found, segment) if isinstance(segment, str) else _items(found)
    return found is _ANYTHING or bool(found and found.get("nullable"))


def _has_keys(schema: Obj) -> bool:
    return _has_keys(_items(schema)) if schema.get("type") == "array" else schema.get("type") == "object"


def may_erase(old: Obj, new: Obj) -> bool:
    """False only if `erased` finds nothing in any resource that fits `old`."""
    return any(dropped(old, new, retyped=True))


def dropped(old: Obj, new: Obj, path: str = "", *, retyped: bool = False) -> Iterator[str]:
    """The fields that `old` lets a resource hold and `new` does not.

    A value that was free and now has a type rarely had another one, so that counts only with `retyped`.
    """
    below = partial(dropped, retyped=retyped)
    if old == new or new == _ANYTHING:
        return
    for key, child in (old.get("properties") or {}).items():
        if path or key not in _ALWAYS:
            kept = _child(new, key)
            yield from ([f"{path}.{key}".lstrip(".")] if kept is None else below(child, kept, f"{path}.{key}"))
    if (any_key := _child(old, "*")) is not None:
        for key, child in (new.get("properties") or {}).items():
            is_new = key not in (old.get("properties") or ()) and (path or key not in _ALWAYS)
            if is_new and (retyped or _has_keys(child)):
                yield from below(any_key, child, f"{path}.{key}")
        kept = _child(new, "*")
        yield from [f"{path}.*".lstrip(".")] if kept is None else below(any_key, kept, f"{path}.*")
    if "items" in old or (retyped and old == _ANYTHING):
        yield from below(_items(old), _items(new), f"{path}[]")


def erased(value: Any, old: Obj, new: Obj, path: str = "") -> Iterator[str]:
    """The values of a resource that `old` holds and `new` prunes, its status and defaults aside."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from erased(item, _items(old), _items(new), f"{path}[{index}]")
    elif isinstance(value, dict):
        for key, child in value.items():
            before, after = _child(old, key), _child(new, key)
            if before is None or (not path and key in (*_ALWAYS, "status")):
                continue
            if after is not None:
                yield from erased(child, before, after, f"{path}.{key}")
            elif not _is_default(child, before):
                yield f"{path}.{key}".lstrip(".")


def _is_default(value: Any, schema: Obj) -> bool:
    default = schema.get("default")
    if isinstance(value, dict) and isinstance(default, dict):
        # A default is filled with its children's defaults in turn.
        return all(
            default.get(key) == each or _is_default(each, _child(schema, key) or {}) for key, each in value.items()
        )
    return "default" in schema and value == default
