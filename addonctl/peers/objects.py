"""A cluster's objects, reduced to what decides whether a tool or the garbage collector would delete them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from addonctl.model import wellknown
from addonctl.model.apis import Apis
from addonctl.model.objects import CLAIM, CRD, NAMESPACE, GroupKind, Obj, Ref

# Other annotations can be large, and kubectl's holds a copy of a Secret's data.
_MARKS = (wellknown.HELM_PREFIX, "helm.sh/", "argocd.argoproj.io/", "kustomize.toolkit.fluxcd.io/")
_NONE: dict[str, str] = {}


class Owner(NamedTuple):
    ref: Ref
    uid: str


@dataclass(slots=True)
class Live:
    """One object's metadata."""

    ref: Ref
    uid: str
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    owners: tuple[Owner, ...] = ()

    @classmethod
    def of(cls, ref: Ref, obj: Obj, apis: Apis) -> "Live":
        meta = obj["metadata"]
        notes = {key: text for key, text in (meta.get("annotations") or _NONE).items() if key.startswith(_MARKS)}
        owners = tuple(
            Owner(
                scoped(apis, each["apiVersion"].rpartition("/")[0], each["kind"], ref.namespace, each["name"]),
                each["uid"],
            )
            for each in meta.get("ownerReferences") or ()
        )
        return cls(ref, meta.get("uid", ""), meta.get("labels") or _NONE, notes or _NONE, owners)

    @property
    def addon(self) -> str:
        """The addon that its labels name."""
        named = self.labels.get(wellknown.ADDON_LABEL) or self.labels.get(wellknown.INVENTORY_LABEL, "")
        return named if wellknown.OWNER_LABEL in self.labels else ""


def scoped(apis: Apis, group: str, kind: str, namespace: str, name: str) -> Ref:
    """Records and owner references give a namespace also for a kind that has none."""
    resource = apis.resources.get((group, kind))
    return Ref(group, kind, namespace if resource is None or resource.namespaced else "", name)


@dataclass(slots=True)
class ClusterObjects:
    apis: Apis
    objects: dict[Ref, Live] = field(default_factory=dict)
    by_kind: defaultdict[GroupKind, list[Live]] = field(default_factory=lambda: defaultdict(list))
    # Whole objects, for the few kinds whose spec or status decides.
    bodies: dict[Ref, Obj] = field(default_factory=dict)
    # The kind that each CRD defines, by the CRD's name, and the other way round.
    crds: dict[str, GroupKind] = field(default_factory=dict)
    crd_of: dict[GroupKind, Ref] = field(default_factory=dict)
    # The kinds that could not be listed, each with the cause.
    unread: dict[GroupKind, str] = field(default_factory=dict)

    def add(self, live: Live) -> None:
        if self.objects.setdefault(live.ref, live) is live:
            self.by_kind[live.ref.group_kind].append(live)

    def bodies_of(self, group_kind: GroupKind) -> Iterable[tuple[Ref, Obj]]:
        return ((each.ref, self.bodies[each.ref]) for each in self.by_kind[group_kind])

    def addon_of(self, ref: Ref) -> str:
        """The addon whose object it is. Controllers copy labels to what they own, and to a Service's Endpoints."""
        if (live := self.objects.get(ref)) is None or not live.addon or ref.kind == "Endpoints":
            return ""
        owners = filter(None, (self.objects.get(each.ref) for each in live.owners))
        return "" if any(each.addon == live.addon for each in owners) else live.addon

    def holds_data(self, group_kind: GroupKind) -> bool:
        return group_kind in (CRD, NAMESPACE, CLAIM) or group_kind in self.crd_of
