"""planner/delete/cascade.py."""

import pytest

from tests.support.scenes import Scene, both_ways, leave, s, step_for, verdict, written
from tests.support.shapes import owned_by, with_meta

MAP = s.config_map()
KEEP = {"helm.sh/resource-policy": "keep"}
VOLUME = s.make("v1", "PersistentVolume", "volume", "")
POD = s.make("v1", "Pod", "pod")


@both_ways
@pytest.mark.parametrize("between", [[], [s.config_map("between")], [s.cluster_role("between")], [s.deployment(), POD]])
def test_a_claim_that_hangs_on_a_delete_blocks_it(how, between):
    scene = Scene().have(s.cluster_role(), MAP)
    owner = scene.get(s.cluster_role())
    for each in (*between, s.claim()):
        owner = scene.put(owned_by(each, owner))
    plan = leave(scene, how)
    assert [verdict(plan, each) for each in (s.cluster_role(), MAP)] == ["blocks cascade", "delete"]


def test_owners_that_are_absent_unknown_or_circular_end_the_search():
    scene = Scene().have(MAP)
    one = scene.put(s.config_map("one"))
    scene.put(owned_by(one, scene.put(owned_by(s.config_map("two"), one))), owned_by(s.claim("a"), one))
    scene.put(
        owned_by(s.claim("b"), with_meta(s.custom(), uid="x")), owned_by(s.claim("c"), with_meta(s.account(), uid="y"))
    )
    scene.put(owned_by(VOLUME, one))
    assert step_for(scene.disable(), MAP).propagation == "Background"


@pytest.mark.parametrize(
    ("policy", "claim", "blocked"),
    [
        ("Delete", s.claim("data-db-0"), True),
        ("Retain", s.claim("data-db-0"), False),
        ("Delete", s.claim("data-db-other-0"), False),
        ("Delete", with_meta(s.claim("data-db-0"), namespace="far"), False),
    ],
)
def test_a_stateful_sets_retention_policy(policy, claim, blocked):
    templates = [{"metadata": {"name": "data"}}]
    database = s.deployment(
        "db",
        kind="StatefulSet",
        volumeClaimTemplates=templates,
        persistentVolumeClaimRetentionPolicy={"whenDeleted": policy},
    )
    scene = Scene(claim).have(database)
    assert scene.disable().blocked is blocked
    scene.put(owned_by(s.claim("owned"), scene.get(database)))
    assert scene.disable().blocked


@both_ways
@pytest.mark.parametrize(
    ("chain", "propagation"),
    [
        ([s.custom()], "Orphan"),
        ([s.config_map("between"), s.custom()], "Orphan"),
        ([POD, s.custom()], "Background"),
        ([s.namespace("child")], "Orphan"),
        ([VOLUME], "Orphan"),
        ([s.crd("Child")], "Orphan"),
        ([s.config_map("child")], "Background"),
    ],
)
def test_an_owner_of_something_precious_is_deleted_with_orphan(how, chain, propagation):
    scene = Scene(s.crd()).have(s.crd(), s.cluster_role(), s.account())
    owner = scene.get(s.cluster_role())
    for each in chain:
        owner = scene.put(owned_by(each, owner))
    plan = leave(scene, how)
    assert [step_for(plan, each).propagation for each in (s.cluster_role(), s.account())] == [propagation, "Background"]
    assert bool(plan.warnings) is (propagation == "Orphan")


@pytest.mark.parametrize(
    ("created", "waits"),
    [("1970-01-01T00:00:56Z", True), ("1970-01-01T00:00:55Z", False), ("1971-01-01T00:00:00Z", False)],
)
def test_an_orphaning_delete_waits_until_the_garbage_collector_knows_the_kind(created, waits):
    scene = Scene(with_meta(s.crd(), creationTimestamp=created)).have(s.crd(), MAP, s.account())
    scene.put(owned_by(s.custom(), scene.get(MAP)))
    plan = scene.disable()
    assert (step_for(plan, MAP).propagation, written(plan) - {"settings"}) == ("" if waits else "Orphan", {"runner"})


def test_relatives_of_a_custom_resource_and_kept_objects_are_precious_and_our_own_deletes_are_not():
    kept = with_meta(s.config_map("kept"), annotations=KEEP)
    scene = Scene(s.crd(), s.crd("Schedule")).have(
        s.custom("Schedule"), s.custom("Backup", "own"), MAP, kept, s.account()
    )
    scene.put(owned_by(s.custom(), scene.get(s.custom("Schedule"))), owned_by(scene.get(kept), scene.get(MAP)))
    scene.put(owned_by(scene.get(s.custom("Backup", "own")), scene.get(s.account())))
    plan = scene.disable()
    assert [step_for(plan, each).propagation for each in (s.custom("Schedule"), MAP, s.account())] == [
        "Orphan",
        "Orphan",
        "Background",
    ]
    scene.edit(MAP, deletionTimestamp="now")
    assert not step_for(scene.disable(), MAP).writes


def test_a_rendered_claim_volume_or_resource_is_protected_from_a_pruned_owner():
    scene = Scene().have(s.crd(), s.custom(), MAP)
    scene.put(owned_by(scene.get(s.custom()), scene.get(MAP)))
    assert step_for(scene.enable(s.crd(), s.custom()), MAP).propagation == "Orphan"


def test_a_namespace_is_spared_when_all_that_goes_is_cluster_scoped():
    scene = Scene(s.namespace()).have(s.cluster_role())
    scene.put(owned_by(s.namespace("child"), scene.get(s.cluster_role())))
    assert step_for(scene.disable(), s.cluster_role()).propagation == "Orphan"


def test_resources_that_stay_with_a_finalizer_are_reported():
    scene = Scene(s.crd(), with_meta(s.custom(), finalizers=["a/b"])).have(s.crd(), s.deployment())
    assert "Backup/ns/nightly" in scene.disable().warnings[0]


@both_ways
def test_each_deleted_owner_above_a_kept_object_spares_what_it_owns(how):
    scene = Scene().have(MAP, s.deployment())
    middle = scene.put(owned_by(scene.get(s.deployment()), scene.get(MAP)))
    scene.put(owned_by(with_meta(s.secret(), annotations=KEEP), middle))
    assert [step_for(leave(scene, how), each).propagation for each in (MAP, middle)] == ["Orphan", "Orphan"]


def test_the_search_goes_on_through_a_cluster_scoped_owner():
    scene = Scene().have(s.cluster_role())
    scene.put(owned_by(VOLUME, scene.put(owned_by(s.cluster_role("between"), scene.get(s.cluster_role())))))
    assert step_for(scene.disable(), s.cluster_role()).propagation == "Orphan"
