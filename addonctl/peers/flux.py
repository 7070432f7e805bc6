"""What Flux deletes: a Kustomization by its inventory and its labels, and a HelmRelease as Helm does."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from addonctl.model import wellknown
from addonctl.model.apis import Apis
from addonctl.model.audit import Verdict
from addonctl.model.objects import SECRET, GroupKind, Obj, Ref, dig
from addonctl.peers import helm
from addonctl.peers.objects import ClusterObjects, Live, scoped
from addonctl.peers.removal import UNNAMED, Fate, Removal, destroyed, judged, kept, name_of, unknown

KUSTOMIZATION = ("kustomize.toolkit.fluxcd.io", "Kustomization")
HELM_RELEASE = ("helm.toolkit.fluxcd.io", "HelmRelease")
KINDS = (KUSTOMIZATION, HELM_RELEASE)
LABELS = tuple(f"{group}/{key}" for group, _ in KINDS for key in ("name", "namespace"))

_LONGEST_RELEASE_NAME = 53
_IGNORED = {f"{KUSTOMIZATION[0]}/reconcile": "disabled", f"{KUSTOMIZATION[0]}/ssa": "ignore"}
_SPARED = _IGNORED | {wellknown.FLUX_PRUNE: "disabled"}
_FIX = 'Annotate {} with "kustomize.toolkit.fluxcd.io/prune: disabled" in the source. Flux ignores Helm\'s annotation.'
RELEASE_FIX = (
    'Annotate {} with "helm.sh/resource-policy: keep" by the HelmRelease\'s values or postRenderers. '
    "A new release name, chart name or namespace also uninstalls."
)
RELEASE_HOOKS_FIX = "Read the hook, or set spec.uninstall.disableHooks."
_SUSPENDED = kept("Flux deletes nothing while it is suspended.")
_REMOTE = {UNNAMED: "Its objects are in another cluster. Audit that one too."}


def manager(labels: Mapping[str, str], group_kind: GroupKind) -> Ref | None:
    """The Kustomization or HelmRelease that an object's labels name."""
    namespace, name = (labels.get(f"{group_kind[0]}/{key}") for key in ("namespace", "name"))
    return Ref(*group_kind, namespace or "", name) if name else None


def is_suspended(body: Obj) -> bool:
    return dig(body, "spec", "suspend") is True


def is_remote(body: Obj) -> bool:
    return bool(dig(body, "spec", "kubeConfig"))


def is_ignored(live: Live) -> bool:
    """Whether a Kustomization neither writes nor deletes it."""
    return _has_any(live, _IGNORED)


def _has_any(live: Live, marks: Mapping[str, str]) -> bool:
    return any(
        found.get(key, "").lower() == value for key, value in marks.items() for found in (live.labels, live.annotations)
    )


def release_of(ref: Ref, body: Obj) -> tuple[helm.ReleaseKey, str]:
    """A HelmRelease's release, and the namespace of its objects. The status has what is installed now."""
    spec, (latest, *_) = body.get("spec") or {}, dig(body, "status", "history") or [{}]
    target = spec.get("targetNamespace")
    name = latest.get("name") or spec.get("releaseName") or (f"{target}-{ref.name}" if target else ref.name)
    if len(name) > _LONGEST_RELEASE_NAME:
        name = f"{name[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
    storage = dig(body, "status", "storageNamespace") or spec.get("storageNamespace") or ref.namespace
    return (storage, name), latest.get("namespace") or target or ref.namespace


def removals(cluster: ClusterObjects, uninstalls: Mapping[helm.ReleaseKey, Removal]) -> Iterator[Removal]:
    for ref, body in cluster.bodies_of(KUSTOMIZATION):
        yield from _of_kustomization(cluster, ref, body)
    for ref, body in cluster.bodies_of(HELM_RELEASE):
        yield _of_helm_release(cluster, ref, body, uninstalls.get(release_of(ref, body)[0]))
    yield from _without_records(cluster)


def _of_kustomization(cluster: ClusterObjects, ref: Ref, body: Obj) -> Iterator[Removal]:
    delete = Removal("flux", ref.kind, name_of(ref), "delete", fix=_FIX, fired_by=ref)
    if is_remote(body):
        yield replace(delete, doubts=_REMOTE)
        return
    prunes, policy = dig(body, "spec", "prune") is True, dig(body, "spec", "deletionPolicy") or "MirrorPrune"
    if None in (entries := inventory(cluster.apis, body)):
        delete = replace(delete, doubts={UNNAMED: "Its inventory has an entry that cannot be read."})
    fates = judged(cluster, filter(None, entries), partial(_kustomization_rule, ref))
    if is_suspended(body):
        fates = dict.fromkeys(fates, _SUSPENDED)
    deletes = prunes if policy == "MirrorPrune" else policy != "Orphan"
    orphaned = dict.fromkeys(fates, kept(f"The deletionPolicy is {policy}, and prune is {'on' if prunes else 'off'}."))
    yield replace(delete, fates=fates if deletes else orphaned)
    if prunes:
        yield replace(delete, trigger="prune", fates=fates, fired_by=None)


def inventory(apis: Apis, kustomization: Obj) -> list[Ref | None]:
    return [_entry(apis, str(dig(each, "id"))) for each in dig(kustomization, "status", "inventory", "entries") or ()]


def _entry(apis: Apis, text: str) -> Ref | None:
    """From NAMESPACE_NAME_GROUP_KIND, in which two underscores stand for a colon in the name."""
    if text.count("_") < len(Ref._fields) - 1:
        return None
    namespace, rest = text.split("_", 1)
    name, group, kind = rest.rsplit("_", 2)
    return scoped(apis, group, kind, namespace, name.replace("__", ":"))


def _kustomization_rule(kustomization: Ref, live: Live) -> Fate:
    if manager(live.labels, KUSTOMIZATION) != kustomization:
        return kept("It no longer has this Kustomization's labels.")
    if _has_any(live, _SPARED):
        return kept("It has a mark that tells Flux to leave it.")
    return destroyed("Flux deletes what the inventory lists and still has the Kustomization's labels.")


def _of_helm_release(cluster: ClusterObjects, ref: Ref, body: Obj, uninstall: Removal | None) -> Removal:
    delete = Removal(
        "flux", ref.kind, name_of(ref), "delete", fix=RELEASE_FIX, doubts_fix=RELEASE_HOOKS_FIX, fired_by=ref
    )
    if is_remote(body):
        return replace(delete, doubts=_REMOTE)
    if uninstall is None:
        cause = cluster.unread.get(SECRET)
        return replace(
            delete, doubts={UNNAMED: f"Helm's record is needed, and {cause}."} if cause else {}, doubts_fix=""
        )
    if is_suspended(body):
        return replace(delete, fates=dict.fromkeys(uninstall.fates, _SUSPENDED))
    hookless = dig(body, "spec", "uninstall", "disableHooks") is True
    doubts = {each: why for each, why in uninstall.doubts.items() if each == UNNAMED or not hookless}
    return replace(delete, fates=uninstall.fates, doubts=doubts)


def _without_records(cluster: ClusterObjects) -> Iterator[Removal]:
    """Flux in another cluster leaves only its labels here. So does one that was deleted without its objects."""
    marked = defaultdict[Ref, dict[Ref, Fate]](dict)
    for live in (each for each in cluster.objects.values() if each.labels and not each.owners):
        for ref in filter(None, (manager(live.labels, each) for each in KINDS)):
            if ref not in cluster.bodies or is_remote(cluster.bodies[ref]):
                marked[ref][live.ref] = _by_marks_alone(ref, live)
    for ref, fates in marked.items():
        yield Removal(
            "flux", ref.kind, name_of(ref), "delete", fates, RELEASE_FIX if ref.group_kind == HELM_RELEASE else _FIX
        )


def _by_marks_alone(ref: Ref, live: Live) -> Fate:
    if ref.group_kind == KUSTOMIZATION and (fate := _kustomization_rule(ref, live)).verdict is Verdict.KEPT:
        return fate
    return unknown(f"It has the labels of a {ref.kind} that is gone, unreadable or in another cluster.")
