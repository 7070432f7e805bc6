"""List items that share a key. The API server stores them, and server-side apply refuses them."""

from collections.abc import Hashable
from typing import Any

from addonctl.model.objects import CONFIG_MAP, CRD, SECRET, Obj, Ref

_KEYS = {"env": "name", "imagePullSecrets": "name", "secrets": "name", "hostAliases": "ip", "ports": "containerPort"}


def without(ref: Ref, body: Obj, warnings: list[str]) -> Obj:
    """The last one counts, as it does in a container's environment. Adds to `warnings`."""
    if ref.custom or ref.group_kind in (CRD, SECRET, CONFIG_MAP):
        return body
    repeated: list[str] = []
    clean: Obj = _walk(body, "", repeated)
    warnings += [f"{ref} has {each} twice; the last one counts." for each in dict.fromkeys(repeated)]
    return clean


def _walk(node: Any, name: str, repeated: list[str]) -> Any:
    if isinstance(node, dict):
        return {key: _walk(child, key, repeated) for key, child in node.items()}
    if not isinstance(node, list):
        return node
    items, key = [_walk(each, "", repeated) for each in node], _KEYS.get(name)
    if not (key and all(isinstance(each, dict) and key in each for each in items)):
        return items
    by_key: dict[Hashable, Obj] = {}
    for item in items:
        identity = str(item[key]), str(item.get("protocol", "TCP"))
        if identity in by_key:
            repeated.append(f'"{item[key]}" in {name}')
            item = _merged(by_key, identity, item)
        by_key[identity] = item
    return list(by_key.values())


def _merged(by_key: dict[Hashable, Obj], identity: Hashable, item: Obj) -> Obj:
    """It takes the first one's place, since variables after that may refer to it, unless it refers to others itself."""
    earlier = by_key.pop(identity) if "$(" in str(item.get("value")) else by_key[identity]
    names = [*earlier.get("hostnames", ()), *item.get("hostnames", ())]
    return item | {"hostnames": names} if names else item
