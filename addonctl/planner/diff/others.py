"""Promise 11: fields that others own by design are left to them."""

import base64
from collections.abc import Iterator, Sequence
from functools import lru_cache

from addonctl.model.addon import IgnoreFields
from addonctl.model.guard import guard
from addonctl.model.objects import (
    API_SERVICE,
    AUTOSCALER,
    CLUSTER_ROLE,
    CRD,
    SECRET,
    WEBHOOKS,
    Obj,
    Ref,
    annotations,
    dig,
)
from addonctl.planner.diff import fields, paths
from addonctl.planner.diff.paths import Path
from addonctl.planner.observed import Observed

REPLICAS: Path = ("spec", "replicas")
_TLS_KEYS = ("tls.crt", "tls.key", "ca.crt")
_BUNDLES = {
    **dict.fromkeys(WEBHOOKS, ("webhooks", "*", "clientConfig", "caBundle")),
    API_SERVICE: ("spec", "caBundle"),
    CRD: ("spec", "conversion", "webhook", "clientConfig", "caBundle"),
}


def left_to_others(ref: Ref, body: Obj, ignored: Sequence[IgnoreFields]) -> Iterator[Path]:
    """The fields of `body` that are set on creation only."""
    for rule in ignored:
        if rule.matches(ref, body):
            for pointer in rule.paths:
                yield from (path for path in paths.expand(body, paths.parts(pointer)) if not _identifies(path))
    if ref.group_kind == CLUSTER_ROLE and "aggregationRule" in body and "rules" in body:
        yield ("rules",)
    yield from _empty_tls_keys(ref, body)
    yield from _injected_bundles(ref, body)


@guard
def _empty_tls_keys(ref: Ref, body: Obj) -> Iterator[Path]:
    """A TLS Secret must have these keys, so a chart leaves them empty for its operator to fill."""
    if ref.group_kind == SECRET:
        yield from (("data", key) for key in _TLS_KEYS if dig(body, "data", key) == "")


def _asks_for_injection(body: Obj) -> bool:
    return any("inject-ca" in key for key in annotations(body))


def _injected_bundles(ref: Ref, body: Obj) -> Iterator[Path]:
    """The `caBundle`s that an annotation asks a CA injector to fill, or that hold only a placeholder."""
    if ref.group_kind in _BUNDLES:
        injected = _asks_for_injection(body)
        for path in paths.expand(body, _BUNDLES[ref.group_kind]):
            if injected or not _is_certificate(str(paths.get(body, path))):
                yield path


def lacks_ca_bundle(ref: Ref, body: Obj) -> bool:
    if _asks_for_injection(body) or dig(body, "spec", "insecureSkipTLSVerify"):
        return False
    clients = (paths.get(body, path) for path in paths.expand(body, _BUNDLES[ref.group_kind][:-1]))
    return any(dig(each, "service") and not _is_certificate(str(each.get("caBundle", ""))) for each in clients)


def _identifies(path: Path) -> bool:
    """Without these an apply names no object, or drops our labels."""
    return (
        path in (("apiVersion",), ("kind",), ("metadata",))
        or path in (("metadata", "name"), ("metadata", "namespace"), ("metadata", "labels"))
        or (path[:2] == ("metadata", "labels") and str(path[2]).startswith("addonctl.dev/"))
    )


@lru_cache(maxsize=64)
def _is_certificate(bundle: str) -> bool:
    try:
        return b"-----BEGIN CERTIFICATE" in base64.b64decode(bundle)
    except ValueError:
        return False


def leave(body: Obj, live: Obj, path: Path, manager: str) -> Obj:
    """The body with one field left as it is. Merely omitting a field that only we own would remove it."""
    theirs = fields.others_own(live, path, manager)
    result: Obj = paths.put(body, path, paths.ABSENT if theirs else paths.get(live, path))
    return result


def autoscaled(ref: Ref, observed: Observed, rendered: Sequence[Obj]) -> bool:
    live = observed.list(AUTOSCALER, ref.namespace, full=True).values() if ref.namespace else ()
    return any(
        dig(each, "metadata", "namespace") == ref.namespace
        and dig(each, "spec", "scaleTargetRef", "kind") == ref.kind
        and dig(each, "spec", "scaleTargetRef", "name") == ref.name
        for each in (*live, *rendered)
    )
