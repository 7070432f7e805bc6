"""What must be true of one cluster in test_stateful_fleet.py. It imports nothing from addonctl."""

from contextlib import suppress

from tests.support.api import Refused
from tests.support.shapes import with_meta

CLASSES = ("StorageClass", "PriorityClass", "IngressClass", "RuntimeClass")
# Custom resources, which what is behind them keeps from a prune, and not from the removal of their addon.
DATABASES = ("finalized", "owner")
SLOTS = ("one", "two", "marked", "secret", "set", *CLASSES, *DATABASES)
ADDON = "addonctl.dev/addon"


def shape(w, slot, revision=0):
    if slot == "set":
        templates = [{"metadata": {"name": "data"}, "spec": w.claim_spec()}]
        policy = {"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}
        made = w.deployment(slot, kind="StatefulSet", replicas=1, volumeClaimTemplates=templates, **policy)
    elif slot in CLASSES:
        made, _ = w.class_and_user(slot)
    elif slot in DATABASES:
        made = w.custom("Database", slot)
    else:
        made = w.secret(slot) if slot == "secret" else w.config_map(slot)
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
        # The UIDs of the resources that own a StatefulSet or a claim of the outsider's.
        self.owners_of_data = set()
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

    def may_remove_databases(self):
        for slot in DATABASES:
            if obj := self.relied_on.pop(slot, None):
                assert self.api.alive(obj), f"the outsider had data behind {slot}, and it was pruned"

    def finalize(self):
        """As the outsider's operator would, at last."""
        if (live := self.live("finalized")) and "deletionTimestamp" in live["metadata"]:
            with suppress(Refused):
                self.api.patch(live, {"metadata": {"finalizers": None}})

    def disown_claim(self):
        """As the message of a removal asks, when it is blocked because it would cascade to the claim."""
        if claim := self.api.get(self.cluster.claim("owned")):
            self.api.patch(claim, {"metadata": {"ownerReferences": None}})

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
        owns_data = meta["uid"] in self.owners_of_data
        return slot in self.relied_on or beside_claim or owns_data or meta.get("finalizers")
