"""Promise 2: the one patch that makes an existing object ours, and the one that hands it back."""

from typing import Any

from addonctl.model import wellknown
from addonctl.model.objects import Obj, annotations, labels
from addonctl.model.wellknown import OwnerLabels
from addonctl.planner.diff import fields

# The manager that the server records for our patches, from the user agent.
_PATCHER = "addonctl"


def take(live: Obj, body: Obj, owner_labels: OwnerLabels) -> Obj:
    """Our labels on, Helm's annotations off, and the source's fields under our manager alone.

    A field that an earlier manager still co-owned would stay when the source drops it.
    """
    owned: Obj = {"f:metadata": {"f:labels": {f"f:{key}": {} for key in owner_labels.labels}}}
    rest = []
    for entry in fields.entries(live):
        if entry.get("subresource"):
            rest.append(entry)
        elif fields.is_ours(entry, owner_labels.manager) or entry.get("manager") == "helm":
            owned = _union(owned, entry.get("fieldsV1", {}))
        elif remaining := _without(entry.get("fieldsV1", {}), body, 2):
            rest.append(entry | {"fieldsV1": remaining})
    ours = {
        "manager": owner_labels.manager,
        "operation": "Apply",
        "apiVersion": body["apiVersion"],
        "fieldsType": "FieldsV1",
        "fieldsV1": owned,
    }
    helm = dict.fromkeys(key for key in annotations(live) if key.startswith(wellknown.HELM_PREFIX))
    meta = {"labels": owner_labels.labels, "managedFields": [*rest, ours]}
    return {"metadata": meta | ({"annotations": helm} if helm else {})}


def after_patch(live: Obj, patch: Obj) -> Obj:
    """The object as it will be after the patch."""
    changes = patch["metadata"]
    notes = {key: value for key, value in annotations(live).items() if key not in changes.get("annotations", ())}
    meta = changes | {"labels": labels(live) | changes["labels"], "annotations": notes}
    return live | {"metadata": live["metadata"] | meta}


def give_back(live: Obj, owner_labels: OwnerLabels) -> Obj:
    """A patch, since an empty apply would erase every field that only we own."""
    rest = [each for each in fields.entries(live) if each.get("manager") not in (owner_labels.manager, _PATCHER)]
    meta: Obj = {"labels": dict.fromkeys(owner_labels.labels), "managedFields": rest or [{}]}
    if wellknown.TOKEN_ANNOTATION in annotations(live):
        meta["annotations"] = {wellknown.TOKEN_ANNOTATION: None}
    return {"metadata": meta}


def _union(one: Obj, other: Obj) -> Obj:
    return one | {key: _union(one.get(key, {}), child) for key, child in other.items()}


def _without(owned: Obj, body: Any, depth: int) -> Obj:
    """A field set without the parts that `body` sets: `spec.template`, `data.key`, `metadata.labels.key`."""
    remaining = {}
    for key, child in owned.items():
        name = key.removeprefix("f:")
        if not (isinstance(body, dict) and name in body):
            remaining[key] = child
        elif depth > 1 and isinstance(body[name], dict):
            rest = _without(child, body[name], depth - (name != "metadata"))
            remaining |= {key: rest} if rest else {}
    return remaining
