"""What must be true of one cluster in test_stateful_fleet.py. It imports nothing from addonctl."""

from contextlib import suppress

from tests.support.api import Refused
from tests.support.shapes import with_meta

SLOTS = ("one", "two", "marked", "secret", "class", "set", "database")
ADDON = "addonctl.dev/addon"


def shape(w, slot, revision=0):
    if slot == "set":
        templates = [{"metadata": {"name": "data"}, "spec": w.claim_spec()}]
        policy = {"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}
        made = w.deployment(slot, kind="StatefulSet", replicas=1, volumeClaimTemplates=templates, **policy)
    elif slot == "class":
        made = w.make("scheduling.k8s.io/v1", "PriorityClass", w.name, "", value=7)
    else:
        made = {"secret": w.secret(slot), "database": w.custom("Database", slot)}.get(slot, w.config_map(slot))
    return with_meta(made, annotations={"revision": str(revision)})


class Oracle:
    def __init__(self, cluster):
        self.cluster, self.api = cluster, cluster.api
        # By slot: the object, for as long as some enabled addon has wanted it without a break.
        self.wanted = {}
        # By slot: the object, while the outsider relies on it.
        self.relied_on = {}
        # What the outsider, the user and the other controller have made.
        self.theirs = []
        self.scaled = self.key = None

    def live(self, slot):
        return self.api.get(shape(self.cluster, slot))

    def check(self):
        for slot, obj in self.wanted.items():
            assert self.api.alive(obj), f"{slot} was wanted throughout, and lost its UID"
        for slot, obj in self.relied_on.items():
            assert self.api.alive(obj), f"the outsider relied on {slot}, and it is gone"
        for obj in self.theirs:
            assert self.api.alive(obj), f"{obj['kind']} {obj['metadata']['name']} was not the Fleet's, and is gone"
        if "secret" in self.relied_on:
            assert "mine" in self.live("secret")["data"], "the outsider's key is gone"
        if self.scaled and self.api.alive(self.scaled):
            assert self.live("set")["spec"]["replicas"] == 3, "a scale-down has deleted the outsider's claims"

    def no_longer_wanted(self, slot):
        if obj := self.wanted.pop(slot, None):
            assert self.api.alive(obj), f"{slot} was wanted throughout, and lost its UID"

    def may_remove_with_finalizer(self):
        """A finalizer keeps a resource from a prune, and not from the removal of its addon."""
        if obj := self.relied_on.pop("database", None):
            assert self.api.alive(obj), "a resource with the outsider's finalizer was pruned"

    def finalize(self):
        """As the outsider's operator would, at last."""
        if (live := self.live("database")) and "deletionTimestamp" in live["metadata"]:
            with suppress(Refused):
                self.api.patch(live, {"metadata": {"finalizers": None}})

    def unconverged(self, owners, revisions, states):
        """The first difference between the cluster and the documents, if there is one."""
        for name, state in states.items():
            anchor = self.api.get(self.cluster.account(name))
            if (anchor and anchor["metadata"]["annotations"]["revision"]) != (
                str(revisions[name]) if state == "enabled" else None
            ):
                return f"{name} is not {state} at revision {revisions[name]}"
        for slot in SLOTS:
            owner, live = owners.get(slot), self.live(slot)
            meta = live["metadata"] if live else {}
            if "deletionTimestamp" in meta:
                return f"{slot} is being deleted"
            if states.get(owner) == "enabled":
                if not live or (meta["labels"][ADDON], meta["annotations"]["revision"]) != (
                    owner,
                    str(revisions[owner]),
                ):
                    return f"{slot} is not {owner}'s at revision {revisions[owner]}"
            elif live and not self._may_stay(slot, meta):
                return f"{slot} is left over"
        return None

    def _may_stay(self, slot, meta):
        beside_claim = slot == "secret" and self.api.list("v1", "PersistentVolumeClaim", self.cluster.name)
        return slot in self.relied_on or beside_claim or meta.get("finalizers")
