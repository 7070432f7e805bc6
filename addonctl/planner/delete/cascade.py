"""Promise 6: the garbage collector must not do what addonctl would not."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from addonctl.model.apis import Resource
from addonctl.model.guard import guard
from addonctl.model.objects import (
    CLAIM,
    CRD,
    NAMESPACE,
    POD,
    STATEFUL_SET,
    VOLUME,
    GroupKind,
    Obj,
    Ref,
    dig,
    uid,
)
from addonctl.model.results import Reason
from addonctl.planner.delete.keep import lineage
from addonctl.planner.observed import Observed
from addonctl.planner.plan import PlanInput, Step, blocker, listed

# The garbage collector looks for new kinds every 30 seconds.
_DISCOVERY_SECONDS = 45


@dataclass(slots=True)
class SafeDeletes:
    steps: list[Step] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def spare_dependents(inputs: PlanInput, deletes: list[Step], staying: Mapping[Ref, Obj]) -> SafeDeletes:
    """The deletes again, with `Orphan` where one owns an object that must stay, or blocked where it owns a claim."""
    doomed = {uid(step.live): step.ref for step in deletes if step.live}
    if not doomed:
        return SafeDeletes(deletes)
    observed = inputs.observed
    endangered = _endangered_claims(observed, doomed)
    resources = _not_deleted(observed, _custom_kinds(inputs, doomed.values()), doomed)
    protected = {**staying, **resources, **_cluster_scoped_data(observed, doomed)}
    orphaned = _dependents(observed, protected, doomed, through_pods=False)

    safe = SafeDeletes()
    for step in deletes:
        if claims := endangered.get(step.ref):
            message = (
                f"cannot be deleted without deleting {listed(claims)}. Remove the claim's owner reference "
                "or retention policy, or delete the claim yourself."
            )
            safe.steps.append(blocker(step.ref, Reason.CASCADE, message))
        elif not step.propagation or step.ref not in orphaned:
            safe.steps.append(step)
        elif unknown := _kinds_unknown_to_collector(observed, orphaned[step.ref]):
            waits = f"the garbage collector to learn of {listed(unknown)}, so that it spares what {step.ref} owns"
            safe.steps.append(replace(step, propagation="", waits=waits))
        else:
            safe.steps.append(_orphan_dependents(step))
            safe.warnings.append(f"{step.ref} owns {listed(orphaned[step.ref])}, so all that it owns stays.")
    if stuck := [ref for ref, obj in resources.items() if obj["metadata"].get("finalizers")]:
        safe.warnings.append(f"these stay with a finalizer that only the addon may remove: {listed(stuck)}.")
    return safe


@guard
def _endangered_claims(observed: Observed, doomed: Mapping[str, Ref]) -> dict[Ref, set[Ref]]:
    """For each object to be deleted, the PersistentVolumeClaims that would go with it."""
    claims = observed.list(CLAIM, reduce=lineage)
    endangered = _dependents(observed, claims, doomed, through_pods=True)
    for ref in (ref for ref in doomed.values() if ref.group_kind == STATEFUL_SET):
        endangered[ref] = endangered.get(ref, set()) | _claims_deleted_with(observed, ref, claims)
    return endangered


@guard
def _orphan_dependents(delete: Step) -> Step:
    return replace(delete, propagation="Orphan")


def _not_deleted(observed: Observed, kinds: Iterable[GroupKind], doomed: Mapping[str, Ref]) -> dict[Ref, Obj]:
    """The cluster's objects of these kinds, except those that this plan deletes."""
    return {
        ref: obj
        for group_kind in kinds
        for ref, obj in observed.list(group_kind, reduce=lineage).items()
        if uid(obj) not in doomed
    }


def _cluster_scoped_data(observed: Observed, doomed: Mapping[str, Ref]) -> dict[Ref, Obj]:
    """Only a cluster-scoped object can own a Namespace, volume or CRD, so they are listed only when one goes."""
    if any(not ref.namespace for ref in doomed.values()):
        return _not_deleted(observed, (NAMESPACE, VOLUME, CRD), doomed)
    return {}


@guard
def _kinds_unknown_to_collector(observed: Observed, dependents: Iterable[Ref]) -> set[str]:
    """`Orphan` frees only the dependents that the collector sees. It would delete the others once it does."""

    def new(resource: Resource) -> bool:
        crd = observed.get(Ref(*CRD, "", f"{resource.plural}.{resource.group}"))
        created = dig(crd, "metadata", "creationTimestamp")
        return bool(created) and abs(observed.now - datetime.fromisoformat(created).timestamp()) < _DISCOVERY_SECONDS

    return {ref.kind for ref in dependents if ref.custom and new(observed.apis.resources[ref.group_kind])}


def _custom_kinds(inputs: PlanInput, doomed: Iterable[Ref]) -> Iterator[GroupKind]:
    """The kinds of the addon's CRDs, and the relatives of the custom resources that go."""
    names, groups = (
        set(inputs.inventory.crds if inputs.inventory else ()),
        {ref.group for ref in doomed if ref.custom},
    )
    for resource in inputs.observed.apis.resources.values():
        if resource.group in groups or f"{resource.plural}.{resource.group}" in names:
            yield resource.group_kind


def _dependents(
    observed: Observed, objects: Mapping[Ref, Obj], doomed: Mapping[str, Ref], *, through_pods: bool
) -> dict[Ref, set[Ref]]:
    """For each doomed object, those of `objects` that it owns, however indirectly."""
    found = dict[Ref, set[Ref]]()
    for dependent, obj in objects.items():
        seen, pending = set[str](), [obj]
        while pending:
            for owner in dig(pending.pop(), "metadata", "ownerReferences") or ():
                if owner["uid"] in doomed:
                    found.setdefault(doomed[owner["uid"]], set()).add(dependent)
                    continue
                resource = observed.apis.find((owner["apiVersion"].rpartition("/")[0], owner["kind"]))
                if owner["uid"] in seen or resource is None or (resource.group_kind == POD and not through_pods):
                    continue
                seen.add(owner["uid"])
                namespace = dependent.namespace if resource.namespaced else ""
                reachable = bool(namespace) == resource.namespaced
                if reachable and (live := observed.get(Ref(*resource.group_kind, namespace, owner["name"]))):
                    pending.append(live)
    return found


def _claims_deleted_with(observed: Observed, ref: Ref, claims: Iterable[Ref]) -> set[Ref]:
    """The controller may not have put its owner references on them yet."""
    live = observed.get(ref, full=True)
    if dig(live, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") != "Delete":
        return set()
    templates = [re.escape(each["metadata"]["name"]) for each in dig(live, "spec", "volumeClaimTemplates") or ()]
    pattern = re.compile(rf"({'|'.join(templates)})-{re.escape(ref.name)}-\d+")
    return {claim for claim in claims if claim.namespace == ref.namespace and pattern.fullmatch(claim.name)}
