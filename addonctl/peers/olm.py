"""What OLM v1 deletes: a ClusterExtension owns all that it has installed, its CRDs too. OLM v0 deletes no CRD."""

from collections.abc import Iterator

from addonctl.peers.objects import ClusterObjects
from addonctl.peers.removal import Removal, destroyed

EXTENSION = ("olm.operatorframework.io", "ClusterExtension")
_FIX = 'Delete it only with "kubectl delete --cascade=orphan", which leaves all that it has installed.'


def removals(cluster: ClusterObjects) -> Iterator[Removal]:
    for each in cluster.by_kind[EXTENSION]:
        fates = {each.ref: destroyed("It is what is deleted.")}
        yield Removal("olm", EXTENSION[1], each.ref.name, "delete", fates, _FIX, fired_by=each.ref)
