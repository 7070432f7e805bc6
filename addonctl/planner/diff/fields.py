"""Reading managedFields: which manager owns what."""

import json
from typing import Any

from addonctl.model.objects import SECRET, Obj, Ref, dig, digest
from addonctl.planner.diff import paths
from addonctl.planner.diff.paths import Path


def entries(live: Obj) -> list[Obj]:
    return dig(live, "metadata", "managedFields") or []


def last_editor(live: Obj) -> str:
    """The field manager that has last changed an object's spec."""
    editors = (each for each in entries(live) if "f:spec" in (each.get("fieldsV1") or ()))
    return str(max(editors, key=lambda each: each.get("time") or "", default={}).get("manager", ""))


def is_ours(entry: Obj, manager: str) -> bool:
    return entry.get("manager") == manager and entry.get("operation") == "Apply" and not entry.get("subresource")


def ours(live: Obj, manager: str) -> Obj:
    """Our entry, or an empty one."""
    return next((entry for entry in entries(live) if is_ours(entry, manager)), {})


def fingerprint(live: Obj, manager: str) -> str:
    """Moves when anyone edits or removes a field that we set, and needs only the object's metadata.

    `replicas` is left out: autoscalers move it all day, and it is compared by value.
    """
    entry = ours(live, manager)
    owned = paths.put(entry.get("fieldsV1", {}), ("f:spec", "f:replicas"), paths.ABSENT)
    return digest([owned, entry.get("time")])


def below(owned: Obj, key: str | int, node: Any) -> Obj | None:
    """The part of a field set for one key or item of `node`, if the set has one."""
    if isinstance(key, str):
        return owned.get(f"f:{key}")
    item = node[key]
    for name, child in owned.items():
        if name.startswith("k:") and isinstance(item, dict) and json.loads(name[2:]).items() <= item.items():
            return dict(child)
    return None


def owns(entry: Obj, live: Obj, path: Path) -> bool:
    """Whether the entry lists exactly this field. Nobody does inside an atomic list."""
    node: Any = live
    owned = entry.get("fieldsV1")
    for segment in path:
        child = paths.get(node, (segment,))
        if owned is None or child is paths.ABSENT:
            return False
        owned = below(owned, segment if isinstance(segment, str) else node.index(child), node)
        node = child
    return owned is not None


def others_own(live: Obj, path: Path, manager: str) -> bool:
    return any(not is_ours(entry, manager) and owns(entry, live, path) for entry in entries(live))


def has_string_data(ref: Ref, live: Obj) -> bool:
    """Another manager's stringData changes a Secret without taking our fields, so the fingerprint does not show it."""
    return ref.group_kind == SECRET and any("f:stringData" in entry["fieldsV1"] for entry in entries(live))
