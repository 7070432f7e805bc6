"""What goes with a deleted object: a CRD's resources, a Namespace's contents, an owner's dependents, and whatever
the deletion of a tool's own object makes that tool delete."""

from collections import defaultdict, deque
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from addonctl.model.audit import Verdict
from addonctl.model.objects import CLAIM, CRD, NAMESPACE, STATEFUL_SET, Ref, dig
from addonctl.peers.objects import ClusterObjects, Live, Owner
from addonctl.peers.removal import Removal
from addonctl.planner.delete.lineage import ordinal_of

# The API server refuses to delete these.
IMMORTAL = frozenset(Ref(*NAMESPACE, "", name) for name in ("default", "kube-system", "kube-public"))


class Cause(NamedTuple):
    why: str
    # The object that the tool deletes itself, and with which this one goes.
    root: Ref


@dataclass(slots=True)
class Loss:
    causes: dict[Ref, Cause] = field(default_factory=dict)
    # The removal itself, and those that it sets off.
    removals: list[Removal] = field(default_factory=list)


class Cascades:
    def __init__(self, cluster: ClusterObjects, removals: Iterable[Removal]) -> None:
        self._cluster = cluster
        self._fired = {each.fired_by: each for each in removals if each.fired_by}
        self._owners = {ref: live.owners for ref, live in cluster.objects.items() if live.owners}
        self._owners |= _claims_deleted_with_their_sets(cluster)
        self._dependents, self._contents = defaultdict[Ref, list[Live]](list), defaultdict[str, list[Live]](list)
        for live in cluster.objects.values():
            self._contents[live.ref.namespace].append(live)
        for ref, owners in self._owners.items():
            for owner in (each for each in owners if not self._is_gone(each)):
                self._dependents[owner.ref].append(cluster.objects[ref])

    def contents(self, ref: Ref) -> Sequence[Live]:
        """Of a CRD or a Namespace."""
        if ref.group_kind == CRD:
            return self._cluster.by_kind.get(self._cluster.crds.get(ref.name, ("", "")), ())
        return self._contents.get(ref.name, ()) if ref.group_kind == NAMESPACE else ()

    def with_descendants(self, refs: Iterable[Ref]) -> set[Ref]:
        found, pending = set[Ref](), list(refs)
        while pending:
            if (ref := pending.pop()) not in found:
                found.add(ref)
                pending += (each.ref for each in self._dependents.get(ref, ()))
        return found

    def loss(self, removal: Removal, verdicts: Container[Verdict]) -> Loss:
        """Of the deletes that have one of these verdicts. With UNKNOWN, an owner that cannot be read counts as gone."""
        loss = Loss(removals=[removal])
        pending = deque((ref, Cause(fate.why, ref)) for ref, fate in removal.fates.items() if fate.verdict in verdicts)
        while pending:
            ref, cause = pending.popleft()
            if ref in loss.causes or ref in IMMORTAL:
                continue
            loss.causes[ref] = cause
            if (fired := self._fired.get(ref)) and fired is not removal:
                loss.removals.append(fired)
                deleted = ((each, fate) for each, fate in fired.fates.items() if fate.verdict in verdicts)
                pending += ((each, Cause(f"{ref} is deleted too. {fate.why}", cause.root)) for each, fate in deleted)
            if ref in self._dependents or not ref.namespace:
                pending += self._going_with(ref, cause.root, loss.causes, Verdict.UNKNOWN in verdicts)
        return loss

    def _going_with(self, ref: Ref, root: Ref, going: Container[Ref], unsure: bool) -> Iterator[tuple[Ref, Cause]]:
        if contents := self.contents(ref):
            cause = Cause(f"Deleting {ref} deletes all that it holds.", root)
            yield from ((each.ref, cause) for each in contents)
        for dependent in self._dependents.get(ref, ()):
            if all(
                each.ref in going or self._is_gone(each) or (unsure and each.ref.group_kind in self._cluster.unread)
                for each in self._owners[dependent.ref]
            ):
                yield dependent.ref, Cause(f"The garbage collector deletes all that {root} owns.", root)

    def _is_gone(self, owner: Owner) -> bool:
        cluster, kind = self._cluster, owner.ref.group_kind
        if live := cluster.objects.get(owner.ref):
            return live.uid != owner.uid
        # The garbage collector waits for ever for an owner whose kind is not served.
        return kind in cluster.apis.resources and kind not in cluster.unread


def _claims_deleted_with_their_sets(cluster: ClusterObjects) -> dict[Ref, tuple[Owner, ...]]:
    """The StatefulSet controller may not have put its owner references on them yet."""
    return {
        claim.ref: (Owner(ref, cluster.objects[ref].uid),)
        for ref, body in cluster.bodies_of(STATEFUL_SET)
        if dig(body, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
        for claim in cluster.by_kind[CLAIM]
        if not claim.owners and ordinal_of(claim.ref, ref, body) is not None
    }
