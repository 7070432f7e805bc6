"""An addon's values and credentials, from its document and from Secrets and ConfigMaps."""

import base64
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from addonctl.kube.client import Client
from addonctl.model import limits, nesting, yamlio
from addonctl.model.addon import Addon
from addonctl.model.assignment import Assignment
from addonctl.model.errors import InvalidInput, SourceError
from addonctl.model.objects import CONFIG_MAP, SECRET, Obj, Ref
from addonctl.model.redaction import strings_in
from addonctl.model.source import ValuesFrom, keys_of
from addonctl.sources.errors import FetchFailed
from addonctl.sources.fetch.access import SourceAccess
from addonctl.sources.render.collect import SOPS_VALUE

_CREDENTIALS = {
    "username",
    "password",
    "token",
    ".dockerconfigjson",
    "ca.crt",
    "bearerToken",
    "identity",
    "known_hosts",
}
_NO_CLUSTER = "valuesFrom and secretRef need a cluster to read from. Give the controller a kubeconfig."

# Reads one entry of valuesFrom, and gives what `read_from` does.
Read = Callable[[ValuesFrom], Awaitable[Any]]


class MissingValues(SourceError):
    """They cannot be read, which does not say that they have changed."""


@dataclass(slots=True)
class Values:
    merged: Obj = field(default_factory=dict, repr=False)
    # The texts among them that came from Secrets.
    secrets: set[str] = field(default_factory=set, repr=False)
    # For each entry of valuesFrom: whether it gave any value.
    supplied: dict[str, bool] = field(default_factory=dict)


def reads(addon: Addon) -> list[Ref]:
    """The objects that an addon takes values, credentials or keys from."""
    source = addon.spec.source
    named = (source.credentials, source.verify and source.verify.secret_ref) if source else ()
    return [*map(ref_of, addon.spec.values_from), *(Ref(*SECRET, each.namespace, each.name) for each in named if each)]


def ref_of(entry: ValuesFrom) -> Ref:
    return Ref(*(SECRET if entry.secret else CONFIG_MAP), entry.key_ref.namespace, entry.key_ref.name)


async def resolve(assignment: Assignment, read: Read, files: Mapping[str, bytes]) -> Values:
    """`files` come first. A Fleet's entry wins over the Addon. Then come each `targetPath`, and last the overrides."""
    addon, entry = assignment.addon, assignment.entry
    values, targeted = Values(), list[tuple[str, Any]]()
    for name, data in files.items():
        found = _document(data, name, "valuesFiles")
        values.supplied[f"the file {name}"], values.merged = bool(found), merged(values.merged, found)
    own = [(_origin(each), each) for each in addon.spec.values_from]
    for sources, inline in ((own, addon.spec.values), (list(entry.values_from.items()), entry.values)):
        for name, source in sources:
            found = await read(source)
            values.supplied[name] = bool(found.strip() if isinstance(found, str) else found)
            if source.secret:
                values.secrets.update(strings_in(found))
            if found is not None and source.target_path:
                targeted.append((source.target_path, found))
            elif found:
                values.merged = merged(values.merged, found)
        values.merged = merged(values.merged, dict(inline))
    for path, value in (*targeted, *assignment.overrides.items()):
        if len(keys := keys_of(path)) > limits.NESTING or nesting.too_deep(value):
            raise SourceError(f"a value {nesting.TOO_DEEP}.")
        values.merged = _with(values.merged, keys, value)
    return values


async def access_to_source(addon: Addon, client: Client | None) -> SourceAccess:
    source, credentials, keys = addon.spec.source, dict[str, str](), dict[str, bytes]()
    if source and (login := source.credentials):
        ref = Ref(*SECRET, login.namespace, login.name)
        data = await _data(client, ref) or {}
        if not (credentials := {key: _text(data[key], f"{key} of {ref}") for key in _CREDENTIALS & data.keys()}):
            raise MissingValues(f"secretRef: {ref} does not exist, or has none of {', '.join(sorted(_CREDENTIALS))}.")
    if source and source.verify:
        ref = Ref(*SECRET, source.verify.secret_ref.namespace, source.verify.secret_ref.name)
        if not (keys := await _data(client, ref) or {}):
            raise FetchFailed(f"verify: {ref} does not exist or is empty, so the chart is not used.")
    return SourceAccess(credentials, keys)


def _origin(source: ValuesFrom) -> str:
    return f"{source.key_ref.key} of {ref_of(source)}"


async def read_from(client: Client | None, source: ValuesFrom) -> Any:
    """Text for a `targetPath`, and else a mapping. None if it is optional and absent."""
    ref, key = ref_of(source), source.key_ref.key
    data = await _data(client, ref)
    if data is not None and key in data:
        return (_text if source.target_path else _document)(data[key], _origin(source))
    if source.optional:
        return None
    problem = "does not exist" if data is None else f'has no key "{key}"'
    raise MissingValues(f"valuesFrom: {ref} {problem}. Create it, or mark the entry optional.")


async def _data(client: Client | None, ref: Ref) -> dict[str, bytes] | None:
    if client is None:
        raise SourceError(_NO_CLUSTER)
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


def _document(data: bytes, origin: str, key: str = "valuesFrom") -> Any:
    try:
        documents = [each.value for each in yamlio.parse(data, origin)]
    except InvalidInput as error:
        raise SourceError(f"{key}: {error}") from None
    found: Obj = {}
    for document in documents:
        if not isinstance(document, dict):
            advice = " For one value, give targetPath." * (key == "valuesFrom")
            raise SourceError(f"{key}: {origin} is not a mapping of values.{advice}")
        if any(SOPS_VALUE in text for text in strings_in(document)):
            raise SourceError(f"{key}: {origin} is still encrypted by SOPS. Put it, decrypted, in a Secret.")
        found = merged(found, document)
    return found


def merged(base: Any, over: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {key: merged(base.get(key), value) for key, value in over.items()}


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
