"""An addon's values and credentials, from its document and from Secrets and ConfigMaps."""

import base64
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from addonctl.kube.client import Client
from addonctl.model import limits, nesting, yamlio
from addonctl.model.addon import Addon
from addonctl.model.errors import InvalidInput, SourceError
from addonctl.model.objects import CONFIG_MAP, SECRET, Obj, Ref
from addonctl.model.redaction import strings_in
from addonctl.model.source import ValuesFrom, keys_of

_CREDENTIALS = {"username", "password", "token", ".dockerconfigjson", "ca.crt"}


class MissingValues(SourceError):
    """They cannot be read, which does not say that they have changed."""


@dataclass(slots=True)
class Values:
    merged: Obj = field(default_factory=dict, repr=False)
    credentials: dict[str, str] = field(default_factory=dict, repr=False)
    # The texts among them that came from Secrets.
    secrets: set[str] = field(default_factory=set, repr=False)
    # For each entry of valuesFrom: whether it gave any value.
    supplied: dict[str, bool] = field(default_factory=dict)


def reads(addon: Addon) -> list[Ref]:
    """The objects that an addon takes values or credentials from."""
    login = addon.spec.source.credentials if addon.spec.source else None
    return [
        *map(_ref, addon.spec.values_from),
        *([Ref(*SECRET, login.namespace, login.name)] if login else []),
    ]


def _ref(entry: ValuesFrom) -> Ref:
    key = entry.secret or entry.config_map
    assert key
    return Ref(*(SECRET if entry.secret else CONFIG_MAP), key.namespace, key.name)


async def resolve(addon: Addon, client: Client | None, overrides: Mapping[str, Any]) -> Values:
    """`overrides` are by dotted path, and win over everything."""
    if reads(addon) and client is None:
        raise SourceError("valuesFrom and secretRef need a cluster to read from. Give the controller a kubeconfig.")
    values, targeted = Values(), list[tuple[str, Any]]()
    for entry in addon.spec.values_from:
        assert client
        ref, key = _ref(entry), (entry.secret or entry.config_map).key  # type: ignore[union-attr]
        data = await _data(client, ref)
        values.supplied[f"{key} of {ref}"] = False
        if data is None or key not in data:
            if entry.optional:
                continue
            problem = "does not exist" if data is None else f'has no key "{key}"'
            raise MissingValues(f"valuesFrom: {ref} {problem}. Create it, or mark the entry optional.")
        found = _text(data[key], f"{key} of {ref}") if entry.target_path else _document(data[key], f"{key} of {ref}")
        values.supplied[f"{key} of {ref}"] = bool(found.strip() if entry.target_path else found)
        if entry.secret:
            values.secrets.update(strings_in(found))
        if entry.target_path:
            targeted.append((entry.target_path, found))
        else:
            values.merged = _merged(values.merged, found)
    values.merged = _merged(values.merged, addon.spec.values)
    for path, value in (*targeted, *overrides.items()):
        if len(keys := keys_of(path)) > limits.NESTING or nesting.too_deep(value):
            raise SourceError(f"a value {nesting.TOO_DEEP}.")
        values.merged = _with(values.merged, keys, value)

    if client and addon.spec.source and (login := addon.spec.source.credentials):
        ref = Ref(*SECRET, login.namespace, login.name)
        data = await _data(client, ref) or {}
        values.credentials = {key: _text(data[key], f"{key} of {ref}") for key in _CREDENTIALS & data.keys()}
        if not values.credentials:
            raise MissingValues(f"secretRef: {ref} does not exist, or has none of {', '.join(sorted(_CREDENTIALS))}.")
    return values


async def _data(client: Client, ref: Ref) -> dict[str, bytes] | None:
    if (found := await client.get(ref)) is None:
        return None
    encoded = found.get("data" if ref.group_kind == SECRET else "binaryData") or {}
    plain = {} if ref.group_kind == SECRET else found.get("data") or {}
    return {k: base64.b64decode(v) for k, v in encoded.items()} | {k: v.encode() for k, v in plain.items()}


def _text(data: bytes, origin: str) -> str:
    try:
        return data.decode()
    except UnicodeError:
        raise SourceError(f"{origin} is not UTF-8 text.") from None


def _document(data: bytes, origin: str) -> Any:
    try:
        documents = [each.value for each in yamlio.parse(data, origin)]
    except InvalidInput as error:
        raise SourceError(f"valuesFrom: {error}") from None
    merged: Obj = {}
    for document in documents:
        if not isinstance(document, dict):
            raise SourceError(f"valuesFrom: {origin} is not a mapping of values. For one value, give targetPath.")
        merged = _merged(merged, document)
    return merged


def _merged(base: Any, over: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {key: _merged(base.get(key), value) for key, value in over.items()}


def _with(node: Any, keys: Sequence[str], value: Any) -> Any:
    """A copy with one value set. `name[0]` and `name.0` both reach into a list that is there."""
    if not keys:
        return value
    key, rest = keys[0], keys[1:]
    if indexed := re.fullmatch(r"(.+)\[(\d{1,6})\]", key):
        return _with(node, [indexed[1], indexed[2], *rest], value)
    if isinstance(node, list):
        if not key.isdecimal() or int(key) >= len(node):
            raise SourceError(f'a value path leads into a list that has no item "{key}". Add it under values.')
        return [_with(item, rest, value) if index == int(key) else item for index, item in enumerate(node)]
    mapping = node if isinstance(node, dict) else {}
    return mapping | {key: _with(mapping.get(key), rest, value)}
