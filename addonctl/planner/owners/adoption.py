"""Promise 2: the one patch that makes an existing object ours, and the one that hands it back."""

from typing import Any

from addonctl.model import wellknown
from addonctl.model.objects import Obj, Ref, annotations, dig, labels
from addonctl.model.wellknown import OwnerLabels
from addonctl.planner.diff import fields

# The manager that the server records for our patches, from the user agent.
_PATCHER = "addonctl"
# Tools that applied the whole object before us, and would have removed what its source drops.
_PREDECESSORS = ("kubectl-client-side-apply", "kustomize-controller", "helm-controller", "argocd-controller")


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
        else:
            theirs = dict(entry.get("fieldsV1", {}))
            if entry.get("manager") in _PREDECESSORS and "f:spec" in theirs and not Ref.of(body).custom:
                owned = _union(owned, {"f:spec": theirs.pop("f:spec")})
            if remaining := _without(theirs, body, 2):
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


def with_annotations(meta: Obj, added: Obj) -> Obj:
    """The metadata of a patch from `take`, with these annotations set and ours."""
    if not added:
        return meta
    *rest, ours = meta["managedFields"]
    owned = _union(ours["fieldsV1"], {"f:metadata": {"f:annotations": {f"f:{key}": {} for key in added}}})
    managers = [*rest, ours | {"fieldsV1": owned}]
    return meta | {"annotations": meta.get("annotations", {}) | added, "managedFields": managers}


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


def give_to_helm(live: Obj, owner_labels: OwnerLabels, namespace: str, release: str) -> Obj:
    """As `give_back`, with Helm's marks, and with our fields under Helm's manager so that it meets no conflict."""
    meta = give_back(live, owner_labels)["metadata"]
    marks = {wellknown.HELM_RELEASE: release, wellknown.HELM_NAMESPACE: namespace}
    managers = [each for each in meta["managedFields"] if each and not fields.is_ours(each, "helm")]
    if ours := fields.ours(live, owner_labels.manager):
        managers.append(ours | {"manager": "helm"})
    return {
        "metadata": {
            "labels": meta["labels"] | {wellknown.HELM_MANAGED_BY: "Helm"},
            "annotations": meta.get("annotations", {}) | marks,
            "managedFields": managers or [{}],
        }
    }


def without_our_patches(live: Obj) -> Obj | None:
    """If we have patched its spec: a patch after which only our apply owns that, and can drop it again."""
    entries = fields.entries(live)
    rest = [each for each in entries if not (each.get("manager") == _PATCHER and dig(each, "fieldsV1", "f:spec"))]
    return {"metadata": {"managedFields": rest or [{}]}} if rest != entries else None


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
