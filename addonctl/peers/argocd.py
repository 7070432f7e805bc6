"""What Argo CD deletes: the objects without an owner that carry an Application's tracking annotation or label."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from addonctl.model import wellknown
from addonctl.model.apis import Apis
from addonctl.model.audit import Verdict
from addonctl.model.objects import CONFIG_MAP, CRD, STATEFUL_SET, Obj, Ref, dig
from addonctl.peers.objects import ClusterObjects, Live, scoped
from addonctl.peers.removal import HOOK_DOUBT, UNNAMED, Fate, Removal, destroyed, judged, kept, name_of, unknown

APPLICATION = ("argoproj.io", "Application")
APPLICATION_SET = ("argoproj.io", "ApplicationSet")
TRACKING_ID = "argocd.argoproj.io/tracking-id"
ANNOTATIONS = (TRACKING_ID, "argocd.argoproj.io/installation-id")
# Argo CD's own chart chooses this label for tracking. The default is one that many charts set themselves.
OWN_LABEL, DEFAULT_LABEL = "argocd.argoproj.io/instance", "app.kubernetes.io/instance"
SETTINGS_SELECTOR = "app.kubernetes.io/part-of=argocd"
CASCADE_FINALIZER = "resources-finalizer.argocd.argoproj.io"
HOOK_FINALIZERS = ("pre-delete-finalizer.argocd.argoproj.io", "post-delete-finalizer.argocd.argoproj.io")

_FIX = 'Annotate {} with "argocd.argoproj.io/sync-options: Prune=false,Delete=false" in the source.'
_NO_FINALIZER = unknown(
    'The Application has no finalizer, so kubectl would leave it, but "argocd app delete" adds one.'
)
_UNREAD_SETTINGS = {UNNAMED: "argocd-cm cannot be read, and it says which objects Argo CD tracks."}
_ELSEWHERE = unknown("It has the marks of an Application that is gone, unreadable or in another cluster.")


@dataclass(frozen=True, slots=True)
class Tracking:
    """How an Application knows its objects."""

    # Its name and, outside Argo CD's own namespace, "NAMESPACE_NAME".
    names: tuple[str, ...]
    # The label that counts, or none if only the annotation does.
    labels: tuple[str, ...] = ()

    def label_on(self, labels: Mapping[str, str]) -> str | None:
        return next((key for key in self.labels if labels.get(key) in self.names), None)

    def tracks(self, live: Live) -> bool:
        return not live.owners and bool(self.label_on(live.labels) if self.labels else tracked_by(live) in self.names)


def tracked_by(live: Live) -> str:
    return marked_by({}, live.annotations)


def marked_by(labels: Mapping[str, str], annotations: Mapping[str, str]) -> str:
    """The Application's name, by the marks that only Argo CD sets."""
    return annotations.get(TRACKING_ID, "").partition(":")[0] or labels.get(OWN_LABEL, "")


def home_of(ref: Ref, application: Obj) -> str:
    """Argo CD's own namespace."""
    return dig(application, "status", "controllerNamespace") or ref.namespace


def names_of(ref: Ref, application: Obj) -> tuple[str, ...]:
    qualified = f"{ref.namespace}_{ref.name}"
    return (ref.name, qualified) if home_of(ref, application) == ref.namespace else (qualified,)


def settings_of(ref: Ref, application: Obj) -> Ref:
    return Ref(*CONFIG_MAP, home_of(ref, application), "argocd-cm")


def major_version(home: str, stateful_sets: Mapping[Ref, Obj]) -> int | None:
    """By the image of the application controller."""
    for ref, body in stateful_sets.items():
        if ref.namespace == home and ref.name.endswith("application-controller"):
            for container in dig(body, "spec", "template", "spec", "containers") or ():
                if found := re.search(r":v?(\d+)\.\d+[^/]*$", container.get("image", "")):
                    return int(found[1])
    return None


def tracking_of(names: tuple[str, ...], settings: Obj | None, major: int | None, objects: Sequence[Live]) -> Tracking:
    """Version 2 tracks by label unless it is told otherwise. Where the version is not known, its `objects` tell."""
    method, label = (
        dig(settings, "data", f"application.{key}") for key in ("resourceTrackingMethod", "instanceLabelKey")
    )
    by_label = Tracking(names, (label,) if label else (DEFAULT_LABEL,) if settings else (OWN_LABEL, DEFAULT_LABEL))
    if method or major:
        uses_label = method == "label" if method else major == 2
    else:
        # An adopted object has lost the annotation, and may have the default label from its chart.
        labelled = (each for each in objects if by_label.tracks(each) and (not each.addon or OWN_LABEL in each.labels))
        uses_label = any(labelled) and not any(map(Tracking(names).tracks, objects))
    return by_label if uses_label else Tracking(names)


def is_remote(application: Obj) -> bool:
    destination = dig(application, "spec", "destination") or {}
    server = re.sub(r"(\.cluster\.local)?(:443)?/?$", "", destination.get("server") or "")
    return server != "https://kubernetes.default.svc" and destination.get("name") != "in-cluster"


def syncs_by_itself(application: Obj) -> bool:
    automated = dig(application, "spec", "syncPolicy", "automated")
    return automated is not None and dig(automated, "enabled") is not False


def finalizers(application: Obj, *prefixes: str) -> list[str]:
    return [each for each in dig(application, "metadata", "finalizers") or () if each.startswith(prefixes)]


def removals(cluster: ClusterObjects) -> Iterator[Removal]:
    applications, sets = dict(cluster.bodies_of(APPLICATION)), dict(cluster.bodies_of(STATEFUL_SET))
    marked, local = _marked(cluster), set[str]()
    for ref, body in applications.items():
        if is_remote(body):
            doubts = {UNNAMED: "Its destination is given by an address or a name. Audit that cluster too."}
            yield Removal("argocd", ref.kind, name_of(ref), "delete", doubts=doubts, fired_by=ref)
            continue
        local.update(names := names_of(ref, body))
        resources = listed(cluster.apis, body)
        objects = [cluster.objects[each] for each in resources if each in cluster.objects]
        objects += (each for name in names for each in marked[name])
        settings, major = cluster.bodies.get(settings_of(ref, body)), major_version(home_of(ref, body), sets)
        tracking = tracking_of(names, settings, major, objects)
        if tracking.labels:
            objects += filter(tracking.tracks, cluster.objects.values())
        found = _of_application(cluster, ref, body, tracking, [*resources, *(each.ref for each in objects)])
        unread = settings is None and (settings_of(ref, body) in cluster.objects or CONFIG_MAP in cluster.unread)
        yield from (replace(each, doubts=_UNREAD_SETTINGS | dict(each.doubts)) if unread else each for each in found)
    for name in sorted(marked.keys() - local):
        fates = {each.ref: _by_marks_alone(each) for each in marked[name]}
        yield Removal("argocd", APPLICATION[1], name.replace("_", "/"), "delete", fates, _FIX)


def _marked(cluster: ClusterObjects) -> defaultdict[str, list[Live]]:
    """By the Application's name."""
    marked = defaultdict[str, list[Live]](list)
    for live in cluster.objects.values():
        if not live.owners and (name := marked_by(live.labels, live.annotations)):
            marked[name].append(live)
    return marked


def listed(apis: Apis, application: Obj) -> list[Ref]:
    resources = dig(application, "status", "resources") or ()
    return [scoped(apis, *(each.get(key) or "" for key in Ref._fields)) for each in resources]


def _of_application(
    cluster: ClusterObjects, ref: Ref, body: Obj, tracking: Tracking, objects: Sequence[Ref]
) -> Iterator[Removal]:
    defaults, removal = (
        dig(body, "spec", "syncPolicy", "syncOptions") or (),
        Removal("argocd", ref.kind, name_of(ref), "delete", fix=_FIX),
    )
    fates = judged(cluster, (each for each in objects if each != ref), partial(_delete_rule, tracking, defaults))
    if not (cascades := finalizers(body, CASCADE_FINALIZER)):
        fates = {each: _NO_FINALIZER if fate.verdict is Verdict.DESTROYED else fate for each, fate in fates.items()}
    hooks = {UNNAMED: HOOK_DOUBT}
    yield replace(
        removal,
        fates=fates,
        doubts=hooks if finalizers(body, *HOOK_FINALIZERS) else {},
        doubts_fix="Read the hook, or take it out of the source.",
        fired_by=ref if cascades else None,
    )
    if syncs_by_itself(body) and dig(body, "spec", "syncPolicy", "automated", "prune"):
        yield replace(
            removal, trigger="prune", fates=judged(cluster, objects, partial(_prune_rule, tracking, defaults))
        )


def _option(live: Live, defaults: Sequence[str], name: str) -> str | None:
    """The object's own sync option wins over the Application's."""
    options = (
        each.strip().partition("=")
        for each in (*live.annotations.get(wellknown.ARGO_OPTIONS, "").split(","), *defaults)
    )
    return next((value for key, _, value in options if key == name), None)


def _spared_by_delete(live: Live, defaults: Sequence[str]) -> Fate | None:
    if live.ref.group_kind == CRD:
        return kept("Argo CD never deletes a CRD with an Application.")
    if _option(live, defaults, "Delete") == "false" or live.annotations.get(wellknown.HELM_KEEP) == "keep":
        return kept("It has Delete=false or Helm's keep annotation.")
    return None


def _delete_rule(tracking: Tracking, defaults: Sequence[str], live: Live) -> Fate:
    spared = _spared_by_delete(live, defaults) or (
        None if tracking.tracks(live) else kept("Argo CD does not track it.")
    )
    return spared or destroyed("Argo CD deletes all that the Application tracks, since that has its finalizer.")


def _prune_rule(tracking: Tracking, defaults: Sequence[str], live: Live) -> Fate:
    # A copy of the annotation on another object does not count for a prune.
    copied = not tracking.labels and not live.annotations.get(TRACKING_ID, "").endswith(f"/{live.ref.name}")
    if copied or not tracking.tracks(live):
        return kept("Argo CD does not track it.")
    if _option(live, defaults, "Prune") == "false":
        return kept("It has Prune=false.")
    return destroyed("Argo CD prunes what it tracks as soon as that leaves the source.")


def _by_marks_alone(live: Live) -> Fate:
    """Only what neither a delete nor a prune would take is sure to stay."""
    spared = _spared_by_delete(live, ())
    return spared if spared and _option(live, (), "Prune") == "false" else _ELSEWHERE
