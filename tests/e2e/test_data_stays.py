"""Promise 6."""

import itertools

import pytest

from tests.support.api import eventually
from tests.support.shapes import owned_by, with_meta
from tests.support.world import World, row, rows

KEEP = {"helm.sh/resource-policy": "keep"}


def leave(w, how, **spec):
    """Disable the addon, or prune everything but a ServiceAccount."""
    rest = w.addon(w.account(), maxPrunePercent=100, **spec)
    return w.attempt(rest, "disabled" if how == "disable" else "enabled", timeout=120)


both_ways = pytest.mark.parametrize("how", ["disable", "prune"])


@both_ways
def test_data_is_kept_and_stays_in_the_inventory(w, how):
    volume = w.make(
        "v1",
        "PersistentVolume",
        w.name,
        "",
        spec={
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "hostPath": {"path": "/data"},
        },
    )
    adopted = with_meta(w.custom(), labels=w.marks)
    w.api.create(w.namespace(), with_meta(w.crd(), labels=w.marks), adopted)
    expected = [
        (w.crd(), "crd"),
        (w.namespace(f"{w.name}-extra"), "namespace"),
        (w.claim(), "volume"),
        (volume, "volume"),
        (w.custom(), "adopted"),
        (w.secret(), "beside-claim"),
        (with_meta(w.config_map("by-source"), annotations=KEEP), "keep-policy"),
        (w.config_map("by-user"), "keep-policy"),
    ]
    addon = w.addon(w.account(), w.config_map("plain"), *(each for each, _ in expected))
    w.enable(addon)
    w.api.patch(w.config_map("by-user"), {"metadata": {"annotations": KEEP}})
    w.api.patch(w.config_map("by-source"), {"metadata": {"annotations": dict.fromkeys(KEEP)}})
    w.writes()
    result = leave(w, how)
    assert [row(result, each) for each, _ in expected] == [f"keep {reason}" for _, reason in expected]
    assert {name for _, _, name in w.object_writes()} == {"plain"} | ({"runner"} if how == "disable" else set())
    assert [row(w.status(), each) for each, _ in expected] == [f"keep {reason}" for _, reason in expected]
    assert row(w.enable(addon), w.claim()) == "unchanged"


@both_ways
def test_a_secret_with_nothing_to_protect_goes(w, how):
    w.enable(w.addon(w.account(), w.secret()))
    assert row(leave(w, how), w.secret()) == "delete"


def test_a_shared_namespace_and_its_contents_outlive_the_addon_that_made_it(w):
    addon = w.addon(w.namespace(), w.claim(), w.deployment())
    w.enable(addon)
    theirs = w.api.create(w.config_map("theirs"))
    w.disable(w.addon(w.namespace(), cleanup="deleteUnused"))
    assert all(map(w.api.alive, (w.namespace(), w.claim(), theirs)))
    w.settles(addon, "disabled")


@both_ways
@pytest.mark.parametrize("steps", [1, 3])
def test_a_delete_that_would_cascade_to_a_claim_blocks(w, how, steps):
    w.enable(w.addon(w.account(), w.config_map(), w.deployment()))
    owner = w.api.get(w.config_map())
    for number in range(1, steps):
        owner = w.api.create(owned_by(w.config_map(f"between-{number}"), owner))
    w.api.create(owned_by(w.claim(), owner))
    w.writes()
    result = leave(w, how)
    assert result.phase == "blocked"
    assert f"PersistentVolumeClaim/{w.name}/data" in result.message
    assert w.writes() == []


@pytest.mark.parametrize(("policy", "phase"), [("Delete", "blocked"), ("Retain", "removed")])
def test_a_stateful_set_that_deletes_its_claims_blocks(w, policy, phase):
    templates = [{"metadata": {"name": "data"}, "spec": w.claim_spec()}]
    database = w.deployment(
        "db",
        kind="StatefulSet",
        serviceName="db",
        volumeClaimTemplates=templates,
        persistentVolumeClaimRetentionPolicy={"whenDeleted": policy},
    )
    w.enable(w.addon(database))
    claim = w.api.create(w.claim("data-db-0"))
    assert leave(w, "disable").phase == phase
    assert w.api.alive(claim)


def test_a_users_resource_outlives_its_owner_and_the_labels_it_inherited(w):
    """All cases together, since each waits until the garbage collector knows its new CRDs."""
    cases = []
    for how, crds, owner in itertools.product(["disable", "prune"], ["manage", "foreign", "external"], [1, 0]):
        here = World(w.sandbox, w.folder)
        kinds, owners = [here.crd("Schedule"), here.crd("Backup")], [here.config_map(), here.custom("Schedule")]
        if crds != "manage":
            here.api.create(*kinds)
        spec = {"crds": "external"} if crds == "external" else {}
        here.enable(here.addon(*kinds, here.account(), owners[owner], **spec))
        live = here.api.get(owners[owner])
        inherited = {key: live["metadata"][key] for key in ("labels", "annotations")}
        copy = here.api.create(with_meta(here.custom("Backup", "copy"), **inherited))
        child = here.api.create(owned_by(with_meta(here.custom("Backup", "child"), **inherited), live))
        cases.append((here, how, spec, live, copy, child))
    # The collector may have looked for new kinds just now, so the outcome below would not always show a missing wait.
    early = here.attempt(here.addon(here.account(), **spec), timeout=0)
    assert "the garbage collector to learn of Backup" in early.message and here.api.alive(live)
    for here, how, spec, owner, copy, child in reversed(cases):
        result = leave(here, how, **spec)
        assert row(result, owner) == "delete"
        assert any(f"Backup/{here.name}/child" in warning for warning in result.warnings)
        assert here.api.get(owner) is None
        assert here.api.alive(copy) and here.api.alive(child)
        assert "ownerReferences" not in here.api.get(child)["metadata"]


@pytest.mark.parametrize("dependent", ["kept", "namespace", "crd"])
def test_what_must_stay_is_not_left_to_the_garbage_collector(w, dependent):
    kept = with_meta(w.config_map("kept"), annotations=KEEP)
    addon = w.addon(w.cluster_role(), kept)
    w.enable(addon)
    owner = w.api.get(w.cluster_role())
    if dependent == "kept":
        precious = w.api.patch(kept, owned_by({"metadata": {}}, owner))
    else:
        precious = w.api.create(
            owned_by(w.namespace(f"{w.name}-child") if dependent == "namespace" else w.crd(), owner)
        )
    w.disable(addon)
    eventually(lambda: "ownerReferences" not in w.api.get(precious)["metadata"], 10)
    assert w.api.alive(precious)


def test_an_ordinary_dependent_goes_with_its_owner(w):
    addon = w.addon(w.deployment())
    w.enable(addon)
    child = w.api.create(owned_by(w.config_map("child"), w.api.get(w.deployment())))
    w.disable(addon)
    eventually(lambda: w.api.get(child) is None, 60)


def test_delete_unused_takes_only_empty_crds_that_addonctl_created(w):
    kinds = {kind: w.crd(kind) for kind in ("Empty", "Own", "Used", "Adopted", "Foreign", "Marked", "Argo", "Sourced")}
    kinds["Sourced"] = with_meta(kinds["Sourced"], annotations=KEEP)
    w.api.create(with_meta(kinds["Adopted"], labels=w.marks), kinds["Foreign"])
    objects = [*kinds.values(), w.custom("Own")]
    w.enable(w.addon(*objects, cleanup="deleteUnused"))
    assert "helm.sh/resource-policy" not in w.api.get(kinds["Empty"])["metadata"]["annotations"]
    w.api.create(w.custom("Used"))
    w.api.patch(kinds["Marked"], {"metadata": {"annotations": KEEP}})
    w.api.patch(kinds["Argo"], {"metadata": {"annotations": {"argocd.argoproj.io/sync-options": "Delete=false"}}})
    result = w.disable(w.addon(*objects, cleanup="deleteUnused"))
    assert {kind: row(result, crd) for kind, crd in kinds.items()} == {
        "Empty": "delete",
        "Own": "delete",
        "Used": "keep in-use",
        "Adopted": "keep adopted",
        "Foreign": "skip foreign",
        "Marked": "keep keep-policy",
        "Argo": "keep keep-policy",
        "Sourced": "keep keep-policy",
    }
    assert [kind for kind, crd in kinds.items() if not w.api.alive(crd)] == ["Empty", "Own"]


def test_our_own_keep_annotation_does_not_stop_delete_unused_and_a_prune_never_deletes_a_crd(w):
    w.enable(w.addon(w.crd(), w.account()))
    assert row(leave(w, "prune", cleanup="deleteUnused"), w.crd()) == "keep crd"
    assert row(leave(w, "disable", cleanup="deleteUnused"), w.crd()) == "delete"


def test_the_inventory_goes_with_the_last_entry(w):
    w.api.create(w.namespace())
    addon = w.addon(w.config_map())
    w.enable(addon)
    assert rows(w.disable(addon)) == {"ConfigMap/settings": "delete", f"Namespace/{w.name}": "skip foreign"}
    assert w.api.get(w.inventory()) is None
