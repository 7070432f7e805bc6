"""Turning a rendered object into the body that is applied."""

import base64
from typing import Any

from addonctl.model import wellknown
from addonctl.model.apis import Apis
from addonctl.model.errors import SourceError
from addonctl.model.objects import CONFIG_MAP, CRD, SECRET, Obj, Ref, dig, group_kind_of
from addonctl.model.schema import SERVER_METADATA

_DROPPED = (SERVER_METADATA | {"namespace"}) - {"finalizers"}
_ADDED_BY_TOOLS = (
    wellknown.TOKEN_ANNOTATION,
    wellknown.HELM_PREFIX,
    "kubectl.kubernetes.io/last-applied-configuration",
    "deployment.kubernetes.io/revision",
)
_TEXT_MAPS = ("labels", "annotations")


def normalise(obj: Obj, namespace: str, apis: Apis, owner_labels: wellknown.OwnerLabels) -> Obj:
    """Without what the server or another tool added, in its namespace, and with our labels."""
    metadata = _metadata(obj, namespace, apis, owner_labels)
    return _content(obj) | {"metadata": metadata}


def ref_of(obj: Obj, namespace: str, apis: Apis) -> Ref:
    """By its kind's real scope. `namespace` is for one that names none."""
    resource, ref = apis.resources.get(group_kind_of(obj)), Ref.of(obj)
    return ref._replace(namespace=(ref.namespace or namespace) if resource is None or resource.namespaced else "")


def _metadata(obj: Obj, namespace: str, apis: Apis, owner_labels: wellknown.OwnerLabels) -> Obj:
    given = obj["metadata"]
    # In an export the finalizers are other controllers'. In a chart they are the author's wish.
    dropped = _DROPPED | ({"finalizers"} if "uid" in given else set())
    meta: Obj = _without_nulls({key: value for key, value in given.items() if key not in dropped})
    if own := ref_of(obj, namespace, apis).namespace:
        meta["namespace"] = own
    meta["labels"] = meta.get("labels", {}) | owner_labels.labels
    if kept := {k: v for k, v in meta.pop("annotations", {}).items() if not k.startswith(_ADDED_BY_TOOLS)}:
        meta["annotations"] = kept
    return meta


def _content(obj: Obj) -> Obj:
    """Everything but `metadata` and `status`."""
    group_kind = group_kind_of(obj)
    rest = {key: value for key, value in obj.items() if key not in ("metadata", "status") and value is not None}
    if group_kind in (SECRET, CONFIG_MAP):
        rest |= {key: _texts(obj, key) for key in ("data", "stringData", "binaryData") if key in rest}
    if group_kind == SECRET and "stringData" in rest:
        # A key dropped from stringData would stay in the Secret for ever.
        plain = {k: base64.b64encode(v.encode(errors="replace")).decode() for k, v in rest.pop("stringData").items()}
        rest["data"] = rest.get("data", {}) | plain
    # In a CRD's schema, null can be a default or one of an enum's values.
    return rest if group_kind == CRD else _without_nulls(rest)


def _texts(obj: Obj, key: str) -> dict[str, str]:
    pairs = obj[key]
    if not isinstance(pairs, dict):
        raise SourceError(f"{Ref.of(obj)}: {key} must be a mapping of keys to text.")
    for name in (name for name, value in pairs.items() if not isinstance(value, str | None)):
        raise SourceError(f'{Ref.of(obj)}: the value of "{name}" in {key} must be text. Put it in quotes.')
    return {name: value or "" for name, value in pairs.items()}


def _without_nulls(node: Any) -> Any:
    """Charts print empty keys freely. A create ignores them, but an apply refuses them in custom resources."""
    if isinstance(node, list):
        return [_without_nulls(item) for item in node]
    if not isinstance(node, dict):
        return node
    clean = {key: _without_nulls(value) for key, value in node.items() if value is not None}
    for key in _TEXT_MAPS:
        if isinstance(dig(node, key), dict) and None in node[key].values():
            clean[key] = {name: "" if text is None else text for name, text in node[key].items()}
    return clean
