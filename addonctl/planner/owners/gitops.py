"""The Flux and Argo CD objects that manage what `adopt` would take, and the commands that stop them.

addonctl never writes those objects: it prints the commands.
"""

import json
import shlex
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass

from addonctl.model.guard import guard
from addonctl.model.objects import CONFIG_MAP, STATEFUL_SET, GroupKind, Obj, Ref, dig, labels
from addonctl.peers import argocd, flux
from addonctl.peers.objects import Live
from addonctl.planner.observed import Observed

# An ApplicationSet with any other policy puts an edit of its Application back.
_WITHOUT_UPDATES = ("create-only", "create-delete")


@dataclass(frozen=True, slots=True)
class Manager:
    """A Kustomization, HelmRelease, Application or ApplicationSet."""

    ref: Ref
    # None if it is gone, unreadable or in another cluster.
    body: Obj | None
    tracking: argocd.Tracking | None = None

    @property
    def tool(self) -> str:
        return "flux" if self.ref.group_kind in flux.KINDS else "argocd"


@dataclass(frozen=True, slots=True)
class Obstacle:
    why: str
    command: str


def bodies(observed: Observed, group_kind: GroupKind) -> Mapping[Ref, Obj]:
    return observed.list_if_allowed(group_kind, full=True) or {}


def managers_of(
    observed: Observed, objects: Sequence[Live], releases: Container[tuple[str, str]] = ()
) -> list[Manager]:
    """`releases` are the objects' Helm releases, by the objects' namespace and by name."""
    found = list(_of_flux(observed, objects, releases))
    applications = list(_applications(observed, objects))
    known = {name for each in applications if each.tracking for name in each.tracking.names}
    marks = {argocd.marked_by(each.labels, each.annotations) for each in objects} - {""}
    return [
        *found,
        *applications,
        *(Manager(Ref(*argocd.APPLICATION, "", name), None) for name in sorted(marks - known)),
    ]


def _of_flux(observed: Observed, objects: Sequence[Live], releases: Container[tuple[str, str]]) -> Iterator[Manager]:
    """Also by its inventory or its release, since it would put back the labels that an earlier adoption removed."""
    heeded = [each for each in objects if not flux.is_ignored(each)]
    refs = {each.ref for each in heeded}
    named = {flux.manager(each.labels, flux.KUSTOMIZATION) for each in heeded}
    named |= {flux.manager(each.labels, flux.HELM_RELEASE) for each in objects}
    local = {
        ref: body for kind in flux.KINDS for ref, body in bodies(observed, kind).items() if not flux.is_remote(body)
    }
    for ref, body in local.items():
        if ref.group_kind == flux.HELM_RELEASE:
            (_, name), namespace = flux.release_of(ref, body)
            named.add(ref if (namespace, name) in releases else None)
        elif not refs.isdisjoint(flux.inventory(observed.apis, body)):
            named.add(ref)
    return (Manager(ref, local.get(ref)) for ref in sorted(filter(None, named)))


def _applications(observed: Observed, objects: Sequence[Live]) -> Iterator[Manager]:
    """Also one that lists an object and has lost its mark on it, since a sync would put that back."""
    if not objects:
        return
    marks, refs = (
        {text for e in objects for text in (argocd.tracked_by(e), *e.labels.values())},
        {e.ref for e in objects},
    )
    for ref, body in bodies(observed, argocd.APPLICATION).items():
        names, lists_one = argocd.names_of(ref, body), not refs.isdisjoint(argocd.listed(observed.apis, body))
        if argocd.is_remote(body) or not (lists_one or marks.intersection(names)):
            continue
        home = argocd.home_of(ref, body)
        settings = observed.list_if_allowed(CONFIG_MAP, home, full=True, selector=argocd.SETTINGS_SELECTOR) or {}
        major = argocd.major_version(home, observed.list_if_allowed(STATEFUL_SET, home, full=True) or {})
        tracking = argocd.tracking_of(names, settings.get(argocd.settings_of(ref, body)), major, objects)
        if lists_one or any(map(tracking.tracks, objects)) or any(argocd.tracked_by(each) in names for each in objects):
            yield Manager(ref, body, tracking)


def parents_of(observed: Observed, manager: Manager) -> list[Manager]:
    """All that would put an edit of it back, the topmost first."""
    found, pending = {manager.ref: manager}, [manager]
    while pending:
        if (child := pending.pop(0)).body is None:
            continue
        live = Live.of(child.ref, child.body, observed.apis)
        sets = (each.ref for each in live.owners if each.ref.group_kind == argocd.APPLICATION_SET)
        owners = [Manager(ref, bodies(observed, ref.group_kind).get(ref)) for ref in sets]
        new = [each for each in (*owners, *managers_of(observed, [live])) if each.ref not in found]
        found |= {each.ref: each for each in new}
        pending += new
    return list(found.values())[:0:-1]


@guard
def obstacles_above(observed: Observed, manager: Manager) -> list[Obstacle]:
    return [
        each for parent in parents_of(observed, manager) for each in _writes(parent, f", and manages {manager.ref}")
    ]


@guard
def own_obstacles(manager: Manager) -> list[Obstacle]:
    """Why it can still write or delete the objects."""
    found, body = list(_writes(manager)), manager.body or {}
    if deleting := argocd.finalizers(body, argocd.CASCADE_FINALIZER, *argocd.HOOK_FINALIZERS):
        rest = [each for each in body["metadata"]["finalizers"] if each not in deleting]
        found.append(
            Obstacle(f"{manager.ref} has its finalizer", _patch(manager.ref, {"metadata": {"finalizers": rest}}))
        )
    return found


def _writes(manager: Manager, role: str = "") -> Iterator[Obstacle]:
    if (body := manager.body) is None:
        return
    ref = manager.ref
    if ref.group_kind in flux.KINDS and not flux.is_suspended(body):
        yield Obstacle(f"{ref} is not suspended{role}", _patch(ref, {"spec": {"suspend": True}}))
    if (
        ref.group_kind == argocd.APPLICATION_SET
        and dig(body, "spec", "syncPolicy", "applicationsSync") not in _WITHOUT_UPDATES
    ):
        change = {"spec": {"syncPolicy": {"applicationsSync": _WITHOUT_UPDATES[0]}}}
        yield Obstacle(f"{ref} updates its Applications{role}", _patch(ref, change))
    if ref.group_kind == argocd.APPLICATION and argocd.syncs_by_itself(body):
        yield Obstacle(f"{ref} syncs by itself{role}", _patch(ref, {"spec": {"syncPolicy": {"automated": None}}}))
    if ref.group_kind == argocd.APPLICATION and body.get("operation"):
        yield Obstacle(
            f"{ref} is syncing", shlex.join(["argocd", "app", "terminate-op", f"{ref.namespace}/{ref.name}"])
        )


@guard
def lasting_label(manager: Manager, rendered: Sequence[Obj]) -> list[Obstacle]:
    """A tracking label that the source itself sets cannot go, so the Application must."""
    found = (manager.tracking.label_on(labels(each)) for each in rendered if manager.tracking)
    key = next(filter(None, found), None)
    return (
        [Obstacle(f'{manager.ref} tracks by the label "{key}", which the source sets', delete(manager.ref))]
        if key
        else []
    )


def without_marks(live: Live, rendered: Obj, managers: Sequence[Manager]) -> Obj:
    """The labels and annotations to remove, as a merge patch has them. Those that the source sets would come back."""
    tracking = (each.tracking.label_on(live.labels) for each in managers if each.tracking)
    marks = {"labels": (*flux.LABELS, argocd.OWN_LABEL, *filter(None, tracking)), "annotations": argocd.ANNOTATIONS}
    held = {"labels": live.labels, "annotations": live.annotations}
    removed = {
        part: {key: None for key in keys if key in held[part] and not dig(rendered, "metadata", part, key)}
        for part, keys in marks.items()
    }
    return {part: keys for part, keys in removed.items() if keys}


def delete(ref: Ref) -> str:
    return _kubectl("delete", ref)


def _patch(ref: Ref, change: Obj) -> str:
    return _kubectl("patch", ref, "--type=merge", "-p", json.dumps(change, separators=(",", ":")))


def _kubectl(verb: str, ref: Ref, *rest: str) -> str:
    return shlex.join(["kubectl", "-n", ref.namespace, verb, f"{ref.kind.lower()}.{ref.group}/{ref.name}", *rest])
