"""Owner references: what the garbage collector would take along with an object."""

from collections.abc import Container, Iterator, Mapping

from addonctl.model import wellknown
from addonctl.model.guard import guard
from addonctl.model.objects import CLAIM, POD, Obj, Ref, annotations, dig, terminating, uid
from addonctl.planner.objects.desired import asks_to_stay
from addonctl.planner.observed import Observed


def lineage(obj: Obj) -> Obj:
    """All that the guards need of each item of a long list."""
    meta = obj["metadata"]
    needed = {key: meta[key] for key in ("uid", "ownerReferences", "finalizers", "deletionTimestamp") if key in meta}
    notes = {key: value for key, value in annotations(obj).items() if key in wellknown.KEEP_ANNOTATIONS}
    return {"metadata": needed | ({"annotations": notes} if notes else {})}


def owners(obj: Obj) -> list[Obj]:
    return dig(obj, "metadata", "ownerReferences") or []


def _ref_of(observed: Observed, owner: Obj, dependent: Ref) -> Ref | None:
    """None for a kind that is not served, or that cannot own this dependent."""
    resource = observed.apis.find((owner["apiVersion"].rpartition("/")[0], owner["kind"]))
    if resource is None or (resource.namespaced and not dependent.namespace):
        return None
    return Ref(*resource.group_kind, dependent.namespace if resource.namespaced else "", owner["name"])


def dependents(
    observed: Observed, objects: Mapping[Ref, Obj], doomed: Mapping[str, Ref], *, through_pods: bool
) -> dict[Ref, set[Ref]]:
    """For each doomed object, those of `objects` that it owns, however indirectly. `doomed` is by UID."""
    found = dict[Ref, set[Ref]]()
    for dependent, obj in objects.items():
        for ancestor in _doomed_ancestors(observed, dependent, obj, doomed, through_pods):
            found.setdefault(ancestor, set()).add(dependent)
    return found


def _doomed_ancestors(
    observed: Observed, dependent: Ref, obj: Obj, doomed: Mapping[str, Ref], through_pods: bool
) -> Iterator[Ref]:
    seen, pending = set[str](), [obj]
    while pending:
        for owner in owners(pending.pop()):
            if owner["uid"] in doomed:
                # The walk goes on: an owner further up that goes first would take this one along, and all below it.
                yield doomed[owner["uid"]]
            if owner["uid"] not in seen and (ref := _ref_of(observed, owner, dependent)):
                seen.add(owner["uid"])
                if (through_pods or ref.group_kind != POD) and (live := observed.get(ref)):
                    pending.append(live)


def goes(observed: Observed, ref: Ref, obj: Obj, going: Container[Ref], seen: frozenset[Ref] = frozenset()) -> bool:
    """Whether it is on its way out: by itself, among those `going`, or because all of its owners are."""

    def owner_goes(owner: Obj) -> bool:
        found = _ref_of(observed, owner, ref)
        if found is None or found in seen:
            return False
        live = observed.get(found)
        return live is None or uid(live) != owner["uid"] or goes(observed, found, live, going, seen | {ref})

    return ref in going or terminating(obj) or (bool(owners(obj)) and all(map(owner_goes, owners(obj))))


def data_claims(observed: Observed, namespace: str = "") -> dict[Ref, Obj]:
    """The PersistentVolumeClaims, without pods' scratch volumes."""
    claims = observed.list(CLAIM, namespace, reduce=lineage)
    return {ref: obj for ref, obj in claims.items() if not is_ephemeral(observed, ref, obj)}


@guard
def is_ephemeral(observed: Observed, ref: Ref, claim: Obj) -> bool:
    """A pod also owns a claim that a StatefulSet's scale-down is about to delete, so the pod's spec must tell."""
    pods = [each["name"] for each in owners(claim) if (each["apiVersion"], each["kind"]) == ("v1", "Pod")]
    if len(pods) != 1 or len(owners(claim)) != 1 or asks_to_stay(annotations(claim)):
        return False
    volumes = dig(observed.get(Ref(*POD, ref.namespace, pods[0]), full=True), "spec", "volumes") or ()
    return any("ephemeral" in each and ref.name == f"{pods[0]}-{each['name']}" for each in volumes)


def ordinal_of(claim: Ref, ref: Ref, stateful_set: Obj) -> int | None:
    """Of the StatefulSet's pod that the claim was made for, if it was. Only its name tells."""
    stem, _, ordinal = claim.name.rpartition("-")
    templates = dig(stateful_set, "spec", "volumeClaimTemplates") or ()
    made = any(stem == f"{dig(each, 'metadata', 'name')}-{ref.name}" for each in templates)
    return int(ordinal) if made and claim.namespace == ref.namespace and ordinal.isdecimal() else None
