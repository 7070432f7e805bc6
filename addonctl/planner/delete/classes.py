"""Which objects use a StorageClass, PriorityClass, IngressClass or RuntimeClass."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass

from addonctl.model.objects import CLAIM, STATEFUL_SET, VOLUME, GroupKind, Obj, Ref, annotations, dig
from addonctl.planner.delete.lineage import goes, lineage
from addonctl.planner.observed import Observed
from addonctl.planner.plan import WORKLOADS


@dataclass(frozen=True, slots=True)
class _Use:
    """How other objects name a class of one kind."""

    users: tuple[GroupKind, ...]
    field: str
    # What the field has replaced. Both still work.
    annotation: str = ""

    def names(self, obj: Obj) -> set[str]:
        spec = obj.get("spec") or {}
        templates = (spec.get("template"), dig(spec, "jobTemplate", "spec", "template"))
        parts = (obj, *filter(None, templates), *(spec.get("volumeClaimTemplates") or ()))
        named = (
            name for each in parts for name in (dig(each, "spec", self.field), annotations(each).get(self.annotation))
        )
        return set(filter(None, named))

    def __call__(self, obj: Obj) -> Obj | None:
        """What is held of each item of a list."""
        return lineage(obj) | {"names": names} if (names := self.names(obj)) else None


KINDS = {
    ("storage.k8s.io", "StorageClass"): _Use(
        (CLAIM, VOLUME, STATEFUL_SET), "storageClassName", "volume.beta.kubernetes.io/storage-class"
    ),
    ("scheduling.k8s.io", "PriorityClass"): _Use(WORKLOADS, "priorityClassName"),
    ("node.k8s.io", "RuntimeClass"): _Use(WORKLOADS, "runtimeClassName"),
    ("networking.k8s.io", "IngressClass"): _Use(
        (("networking.k8s.io", "Ingress"),), "ingressClassName", "kubernetes.io/ingress.class"
    ),
}


def users_of(observed: Observed, ref: Ref, going: Iterable[Ref], rewritten: Mapping[Ref, Obj]) -> Set[Ref | str]:
    """Those that still use it once the plan has applied `rewritten` and deleted what is `going`."""
    if (use := KINDS.get(ref.group_kind)) is None:
        return set()
    lists = {kind: observed.list_if_allowed(kind, full=True, reduce=use) for kind in use.users}
    if unlisted := {f"any {kind}, which addonctl may not list" for (_, kind), each in lists.items() if each is None}:
        return unlisted
    found = {user: obj for each in lists.values() for user, obj in (each or {}).items() if ref.name in obj["names"]}
    # A workload that is rewritten speaks for its pods.
    replaced = {*going, *(user for user in rewritten if user.group_kind in use.users)}
    staying = {user for user, obj in found.items() if not goes(observed, user, obj, replaced)}
    return staying | {
        user for user, body in rewritten.items() if user.group_kind in use.users and ref.name in use.names(body)
    }
