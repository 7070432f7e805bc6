"""planner/delete/removal.py and keep.py."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from addonctl.model.inventory import Inventory, Origin
from addonctl.model.objects import Ref
from addonctl.model.state import State
from addonctl.planner.plan import Stage
from tests.support.scenes import MARKS, Scene, both_ways, leave, managed, s, step_for, tokened, verdict, written
from tests.support.shapes import with_meta

MAP = s.config_map()
KEEP = {"helm.sh/resource-policy": "keep"}
VOLUME = s.make("v1", "PersistentVolume", "volume", "")


@both_ways
@pytest.mark.parametrize(
    ("change", "expected", "forgotten"),
    [
        ({}, "delete", False),
        ({"uid": "new"}, "skip unproven", False),
        ({"labels": {"addonctl.dev/addon": None}}, "skip foreign", True),
        ({"labels": {"addonctl.dev/owner": None}}, "skip foreign", True),
        ({"labels": {"addonctl.dev/owner": "them"}, "uid": "new"}, "skip foreign", True),
        (None, None, True),
    ],
)
def test_a_delete_needs_three_proofs(how, change, expected, forgotten):
    scene = Scene().have(MAP)
    scene.remove(MAP) if change is None else scene.edit(MAP, **change)
    plan = leave(scene, how)
    assert (verdict(plan, MAP), "settings" in written(plan)) == (expected, expected == "delete")
    assert (Ref.of(MAP) not in plan.inventory.entries) is forgotten


@pytest.mark.parametrize(
    ("live", "expected"),
    [
        ({}, "delete"),
        ({"created": "2020-01-01T00:01:00Z"}, "delete"),
        ({"time": "2021-01-01T00:00:00Z"}, "delete"),
        ({"token": "another"}, "skip foreign"),
        ({"manager": "kubectl"}, "skip unproven"),
        ({"created": "2020-01-01T00:01:01Z"}, "skip unproven"),
        ({"time": None}, "skip unproven"),
    ],
)
def test_an_entry_without_a_uid_is_proved_by_its_token_unless_the_object_is_a_copy(live, expected):
    scene = Scene().have(MAP)
    scene.entry(MAP, uid="", token="t")
    scene.put(tokened(scene.get(MAP), **live))
    assert verdict(scene.disable(), MAP) == expected


def test_with_no_inventory_disabling_only_reports():
    scene = Scene(MAP, with_meta(s.account(), labels=MARKS))
    plan = scene.disable(MAP, s.account(), s.service())
    assert [verdict(plan, each) for each in (MAP, s.account(), s.service())] == ["skip foreign", "skip unproven", None]
    assert (plan.inventory, written(plan)) == (None, set())


def test_disabling_marks_the_addon_as_not_installed_and_awaits_each_delete():
    scene = Scene().have(MAP, s.account())
    scene.edit(MAP, deletionTimestamp="now", finalizers=["example.com/x"])
    plan = scene.disable(MAP, s.account())
    assert (plan.inventory.installed, plan.inventory.state, plan.revision, len(plan.steps)) == (
        False,
        "disabled",
        None,
        3,
    )
    assert (written(plan), step_for(plan, s.account()).propagation) == ({"runner"}, "Background")
    assert "example.com/x" in step_for(plan, MAP).waits and step_for(plan, s.account()).waits


@both_ways
@pytest.mark.parametrize(
    ("obj", "entry", "notes", "expected"),
    [
        (s.crd("Other"), {}, {}, "keep crd"),
        (s.namespace("extra"), {}, {}, "keep namespace"),
        (s.claim(), {}, {}, "keep volume"),
        (VOLUME, {}, {}, "keep volume"),
        (MAP, {"keep": True}, {}, "keep keep-policy"),
        (MAP, {}, {"helm.sh/resource-policy": " Keep"}, "keep keep-policy"),
        (MAP, {}, {"helm.sh/resource-policy": "delete"}, "delete"),
        (s.custom(), {"origin": "adopted"}, {}, "keep adopted"),
        (s.custom(), {}, {}, "delete"),
        (MAP, {"origin": "adopted"}, {}, "delete"),
        (s.secret(), {"generated": True}, {}, "keep generated"),
        (MAP, {"generated": True}, {}, "delete"),
        (s.secret(), {}, {}, "delete"),
    ],
)
def test_what_is_kept(how, obj, entry, notes, expected):
    scene = Scene(s.crd(), with_meta(s.claim(), namespace="far")).have(obj)
    scene.entry(obj, **{key: Origin(value) if key == "origin" else value for key, value in entry.items()})
    scene.edit(obj, annotations=notes)
    plan = leave(scene, how)
    assert verdict(plan, obj) == expected
    assert plan.inventory.entries[Ref.of(obj)].kept == (expected.partition(" ")[2] or None)


def test_a_secret_beside_a_claim_is_kept_and_nothing_else_is():
    plan = Scene(s.claim()).have(s.secret(), MAP).disable()
    assert [verdict(plan, each) for each in (s.secret(), MAP)] == ["keep beside-claim", "delete"]


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda scene: None, "delete"),
        (lambda scene: scene.have(s.crd(), s.custom()), "delete"),
        (lambda scene: scene.put(s.custom()), "keep in-use"),
        (lambda scene: scene.have(s.crd(), with_meta(s.custom(), annotations=KEEP)), "keep in-use"),
        (lambda scene: scene.unserved.add(s.crd()["metadata"]["name"]), "keep in-use"),
        (lambda scene: scene.entry(s.crd(), origin=Origin.ADOPTED), "keep adopted"),
        (lambda scene: scene.entry(s.crd(), keep=True), "keep keep-policy"),
        (
            lambda scene: scene.put(managed(scene.get(s.crd()), "user", {"metadata": {"annotations": KEEP}})),
            "keep keep-policy",
        ),
        (lambda scene: scene.edit(s.crd(), managedFields=[]), "keep keep-policy"),
        (
            lambda scene: scene.edit(
                s.crd(), managedFields=[], annotations=dict.fromkeys(scene.get(s.crd())["metadata"]["annotations"])
            ),
            "delete",
        ),
        (lambda scene: scene.unserved.add(scene.edit(s.crd(), deletionTimestamp="now")["metadata"]["name"]), "delete"),
    ],
)
def test_delete_unused(spoil, expected):
    scene = Scene().have(s.crd())
    spoil(scene)
    plan = scene.disable(cleanup="deleteUnused")
    assert verdict(plan, s.crd()) == expected
    assert verdict(plan, s.namespace()) == "keep namespace"
    assert expected != "delete" or step_for(plan, s.crd()).stage is max(Stage)
    assert verdict(scene.disable(cleanup="deleteUnused", crds="external"), s.crd()) == "keep external"
    assert verdict(leave(scene, "prune", cleanup="deleteUnused"), s.crd()) == "keep crd"


@pytest.mark.parametrize(
    ("total", "leaving", "limit", "blocked"),
    [(10, 5, 50, False), (10, 6, 50, True), (9, 5, 50, True), (5, 4, 0, False), (100, 5, 0, True), (10, 9, 90, False)],
)
def test_the_prune_limit(total, leaving, limit, blocked):
    objects = [s.config_map(f"c{number}") for number in range(total)]
    scene = Scene().have(*objects)
    plan = scene.enable(*objects[leaving:], maxPrunePercent=limit)
    assert (plan.blocked, len(written(plan))) == (blocked, 0 if blocked else leaving)
    assert not scene.disable(maxPrunePercent=limit).blocked


def test_a_prune_that_was_held_is_still_measured_against_the_whole_addon():
    objects = [s.config_map(f"c{number}") for number in range(12)]
    scene = Scene().have(*objects)
    for each in objects[:5]:
        scene.entry(each, kept="handover")
    assert len(written(scene.enable(*objects[5:]))) == 5


@pytest.mark.parametrize("padding", [{"kept": "volume"}, {"hook": True}])
def test_kept_objects_and_hooks_neither_pad_an_addon_nor_do_hooks_count_as_pruned(padding):
    objects, claims = [s.config_map(f"c{n}") for n in range(6)], [s.claim(f"v{n}") for n in range(9)]
    scene = Scene().have(*objects, *claims)
    for each in claims:
        scene.entry(each, **padding)
    assert scene.enable(objects[0]).blocked
    scene.entry(objects[1], hook=True)
    assert not scene.enable(objects[0]).blocked


def test_the_order_of_removal():
    objects = [s.custom(), s.webhook(), s.deployment(), s.service()]
    plan = Scene(s.crd()).have(*objects, s.api_service(), s.job(), MAP).disable()
    stages = [step_for(plan, each).stage for each in objects]
    assert stages == sorted(set(stages)) and stages[0] > Stage.POST_HOOKS
    assert [step_for(plan, each).stage for each in (s.api_service(), s.job(), MAP)] == stages[1:]


def test_half_of_argo_cds_keep_annotation_is_enough():
    scene = Scene().have(s.crd(), cleanup="deleteUnused")
    scene.edit(s.crd(), annotations={"argocd.argoproj.io/sync-options": "Delete=false"})
    assert verdict(scene.disable(cleanup="deleteUnused"), s.crd()) == "keep keep-policy"


KINDS = [
    MAP,
    s.secret(),
    s.claim(),
    VOLUME,
    s.crd("Other"),
    s.namespace("extra"),
    s.custom(),
    s.deployment(),
    s.service(),
]


FATES = ["as it is", "gone", "replaced", "unlabelled", "another's", "kept by a user", "adopted"]


@given(
    fates=st.lists(st.sampled_from(FATES), min_size=len(KINDS), max_size=len(KINDS)),
    rendered=st.lists(st.booleans(), min_size=len(KINDS), max_size=len(KINDS)),
    enabled=st.booleans(),
    cleanup=st.sampled_from(["keep", "deleteUnused"]),
)
def test_no_plan_writes_what_is_foreign_or_deletes_what_is_unproven_or_data(fates, rendered, enabled, cleanup):
    scene = Scene(s.crd()).have(*KINDS)
    edits = {
        "replaced": {"uid": None},
        "unlabelled": {"labels": {"addonctl.dev/addon": None}},
        "another's": {"labels": {"addonctl.dev/owner": "them"}},
        "kept by a user": {"annotations": KEEP, "managedFields": []},
    }
    for obj, fate in zip(KINDS, fates, strict=True):
        scene.entry(obj, origin=Origin.ADOPTED if fate == "adopted" else Origin.CREATED)
        scene.remove(obj) if fate == "gone" else scene.edit(obj, **edits.get(fate, {}))
    wanted = [
        s.account(),
        *(with_meta(obj, labels={"new": "yes"}) for obj, yes in zip(KINDS, rendered, strict=True) if yes),
    ]
    plan = (scene.enable if enabled else scene.disable)(*wanted, cleanup=cleanup, maxPrunePercent=100)
    for obj, fate, still in zip(KINDS, fates, rendered, strict=True):
        if (step := step_for(plan, obj)) and step.writes:
            assert fate not in ("unlabelled", "another's")
            assert (step.live is None) is (fate == "gone")
            assert bool(step.propagation) is not (enabled and still)
            if step.propagation:
                assert fate in ("as it is", "adopted")
                assert obj["kind"] not in ("Namespace", "PersistentVolume", "PersistentVolumeClaim")
                assert fate != "adopted" or obj["kind"] not in ("Backup", "CustomResourceDefinition")
                assert obj["kind"] != "CustomResourceDefinition" or (cleanup == "deleteUnused" and not enabled)
        elif fate != "gone" and not (step and step.reason == "foreign"):
            assert Ref.of(obj) in plan.inventory.entries


def test_a_foreign_object_that_left_the_source_costs_the_next_pass_no_write():
    scene = Scene().have(MAP)
    scene.edit(MAP, labels={"addonctl.dev/owner": "them"})
    scene.inventories["app"] = leave(scene, "prune").inventory
    assert leave(scene, "prune").inventory == scene.inventories["app"]


@pytest.mark.parametrize(
    ("lookups", "offline", "expected"), [(True, True, "keep lookup"), (True, False, "delete"), (False, True, "delete")]
)
def test_what_a_chart_renders_for_want_of_a_lookup_is_not_pruned(lookups, offline, expected):
    scene = Scene().have(s.account(), s.config_map(), s.claim())
    scene.offline = [s.config_map(), s.claim(), s.secret()] * offline
    plan = scene.enable(s.account(), lookups=lookups)
    assert (verdict(plan, s.config_map()), verdict(plan, s.claim())) == (expected, "keep volume")
    assert verdict(scene.disable(s.account(), lookups=lookups), s.config_map()) == "delete"


@pytest.mark.parametrize(
    "mark",
    [
        {"labels": {"kustomize.toolkit.fluxcd.io/prune": "disabled"}},
        {"annotations": {"argocd.argoproj.io/sync-options": "Delete=confirm"}},
    ],
)
def test_an_unused_crd_stays_for_a_mark_that_addonctl_never_sets(mark):
    scene = Scene().have(s.crd())
    assert verdict(scene.disable(cleanup="deleteUnused"), s.crd()) == "delete"
    scene.edit(s.crd(), **mark)
    assert verdict(scene.disable(cleanup="deleteUnused"), s.crd()) == "keep keep-policy"


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (None, "keep in-use"),
        (Inventory("other", crds=(s.crd()["metadata"]["name"],)), "keep in-use"),
        (Inventory("other", State.DISABLED, crds=(s.crd()["metadata"]["name"],)), "delete"),
        (Inventory("other", crds=("another",)), "delete"),
    ],
)
def test_an_unused_crd_stays_for_another_enabled_addon_and_for_an_unreadable_one(other, expected):
    scene = Scene().have(s.crd())
    scene.inventories["other"] = other
    assert verdict(scene.disable(cleanup="deleteUnused"), s.crd()) == expected


@pytest.mark.parametrize(
    ("renders", "expected"), [(s.custom(), "keep in-use"), (s.crd(), "keep handover"), (MAP, "delete")]
)
def test_an_unused_crd_stays_for_a_sibling_that_is_yet_to_use_it(renders, expected):
    scene = Scene().have(s.crd())
    scene.sibling("other", "enabled", renders)
    assert verdict(scene.disable(cleanup="deleteUnused"), s.crd()) == expected


@pytest.mark.parametrize(("obj", "kept"), [(s.crd(), True), (MAP, False)])
def test_only_on_a_crd_is_a_gitops_mark_in_the_source_recorded(obj, kept):
    marked = with_meta(obj, annotations={"kustomize.toolkit.fluxcd.io/prune": "disabled"})
    assert Scene().have(marked).entry(obj).keep is kept
