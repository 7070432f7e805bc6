"""What the caches hold of addonctl's own resources. Whatever is wrong with one becomes that one's `problem`."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from addonctl import crashes
from addonctl.fleet import entries
from addonctl.fleet.assign import AddonDocument
from addonctl.fleet.toggles import Toggle
from addonctl.model import documents, wellknown
from addonctl.model.assignment import ReconcileRequests
from addonctl.model.errors import InvalidInput
from addonctl.model.fleet import Fleet
from addonctl.model.objects import Obj, Ref, annotations, dig, terminating, uid
from addonctl.model.state import State
from addonctl.model.statuses import ReportStatus
from addonctl.planner.diff import fields, paths
from addonctl.planner.objects import nulls
from addonctl.planner.plan import listed

_LONGEST_REQUEST = 256


@dataclass(frozen=True, kw_only=True)
class CachedAddon(AddonDocument):
    # Its own state.
    toggle: Toggle
    live: Obj = field(repr=False)
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class CachedFleet:
    version: str
    live: Obj = field(repr=False)
    fleet: Fleet | None = None
    problem: str = ""
    # Who has changed it last, and the text of the annotation that asks for a pass now.
    manager: str = ""
    reconcile: str = ""


@dataclass(frozen=True, slots=True)
class CachedReport:
    status: ReportStatus
    live: Obj = field(repr=False)
    # By addon: the text of the annotation that asks for new generated values.
    regenerate: Mapping[str, str]
    reconcile: str


def _version(live: Obj) -> str:
    return f"{uid(live)}/{live['metadata']['generation']}"


def _reconcile(live: Obj) -> str:
    return annotations(live).get(wellknown.RECONCILE_ANNOTATION, "")[:_LONGEST_REQUEST]


def _envelope(live: Obj) -> Obj:
    """All that writing a status needs."""
    meta = {key: live["metadata"].get(key) for key in ("name", "uid", "resourceVersion", "generation")}
    return {key: live[key] for key in ("apiVersion", "kind")} | {"metadata": meta, "status": live.get("status") or {}}


def addon(base: Path, ref: Ref, live: Obj, old: CachedAddon | None) -> CachedAddon | None:
    if terminating(live):
        return None
    version, envelope, state = _version(live), _envelope(live), State.UNMANAGED
    regenerate = annotations(live).get(wellknown.REGENERATE_ANNOTATION, "")
    reconcile = ReconcileRequests(_reconcile(live))
    if old and old.version == version:
        toggle = replace(old.toggle, regenerate=regenerate, reconcile=reconcile)
        return replace(old, live=envelope, toggle=toggle, warnings=_lost_nulls(live))
    with suppress(InvalidInput):
        state = State.from_toggle(dig(live, "spec", "state"))
    try:
        parsed = documents.addon_of(ref.name, live.get("spec") or {}, base)
    except Exception as error:
        problem = crashes.explain(error, addon=ref.name)
        # Enabled but without a source, it holds its siblings' prunes as any broken source does.
        toggle = Toggle(state if state is State.ENABLED else State.UNMANAGED, problem=problem, reconcile=reconcile)
        return CachedAddon(documents.placeholder(ref.name), problem, version, toggle=toggle, live=envelope)
    toggle = Toggle(state, regenerate=regenerate, reconcile=reconcile)
    return CachedAddon(
        parsed, "", version, fields.last_editor(live), toggle=toggle, live=envelope, warnings=_lost_nulls(live)
    )


def _lost_nulls(live: Obj) -> tuple[str, ...]:
    """Client-side apply takes a null for "remove this key", and keeps what it was given in an annotation."""
    with suppress(ValueError, KeyError, RecursionError):
        given = dig(json.loads(annotations(live)["kubectl.kubernetes.io/last-applied-configuration"]), "spec", "values")
        places = nulls.places({"spec": {"values": given or {}}})
        if lost := [paths.show(path) for path in places if paths.get(live, path) is paths.ABSENT]:
            return (f'kubectl dropped the null at {listed(lost)}. Apply the Addon with "kubectl apply --server-side".',)
    return ()


def fleet(ref: Ref, live: Obj, old: CachedFleet | None) -> CachedFleet | None:
    if terminating(live):
        return None
    version, envelope = _version(live), _envelope(live)
    if old and old.version == version:
        return replace(old, live=envelope, reconcile=_reconcile(live))
    try:
        parsed = entries.read(live)
    except Exception as error:
        return CachedFleet(
            version, envelope, problem=crashes.explain(error, fleet=ref.name), reconcile=_reconcile(live)
        )
    return CachedFleet(version, envelope, parsed, "", fields.last_editor(live), _reconcile(live))


def report(_: Ref, live: Obj, __: CachedReport | None) -> CachedReport:
    meta = {key: live["metadata"][key] for key in ("uid", "resourceVersion")}
    prefix = wellknown.REGENERATE_PREFIX
    regenerate = {key.removeprefix(prefix): text for key, text in annotations(live).items() if key.startswith(prefix)}
    return CachedReport(ReportStatus.of(live), {"metadata": meta}, regenerate, _reconcile(live))
