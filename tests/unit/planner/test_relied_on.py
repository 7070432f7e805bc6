"""planner/delete/relied_on.py, classes.py, owned.py and lineage.py: what stays because others rely on it."""

import pytest

from addonctl.model import objects
from addonctl.model.objects import Ref
from addonctl.planner.delete import lineage
from tests.support.scenes import MANAGER, Scene, both_ways, leave, managed, s, step_for, verdict
from tests.support.shapes import owned_by, with_meta

MAP, POD, DATABASE = s.config_map(), s.make("v1", "Pod", "pod"), s.deployment("db", kind="StatefulSet")
KEEP = {"helm.sh/resource-policy": "keep"}
PRIORITY, USER = s.class_and_user("PriorityClass")
STORAGE, CLAIM = s.class_and_user("StorageClass")


@both_ways
@pytest.mark.parametrize(
    ("mark", "expected"),
    [
        ({"annotations": {"argocd.argoproj.io/sync-options": "Validate=false, Prune=false"}}, "keep keep-policy"),
        ({"annotations": {"argocd.argoproj.io/sync-options": "Validate=false"}}, "delete"),
        ({"labels": {"kustomize.toolkit.fluxcd.io/prune": "Disabled"}}, "keep keep-policy"),
    ],
)
def test_a_gitops_mark_keeps_unless_the_object_is_allowed_to_go_or_is_going(how, mark, expected):
    scene = Scene().have(MAP)
    scene.edit(MAP, **mark)
    assert verdict(leave(scene, how, allowDelete=[{"kind": "Secret"}]), MAP) == expected
    assert verdict(leave(scene, how, allowDelete=[{"kind": "Secret"}, {"kind": "ConfigMap"}]), MAP) == "delete"
    scene.edit(MAP, deletionTimestamp="now")
    assert verdict(leave(scene, how), MAP) == "delete"


@pytest.mark.parametrize(
    ("obj", "manager", "owned", "expected"),
    [
        (s.secret(), "user", {"data": {"theirs": 1}}, "keep others-keys"),
        (s.secret(), "user", {"stringData": {"theirs": 1}}, "keep others-keys"),
        (s.secret(), "user", {"data": {"password": 1}}, "delete"),
        (s.secret(), "kube-controller-manager", {"data": {"token": 1}}, "delete"),
        (s.secret(), MANAGER, {"data": {"older": 1}}, "delete"),
        (MAP, "user", {"data": {"theirs": 1}}, "delete"),
    ],
)
def test_a_secret_stays_for_keys_that_only_someone_else_wrote(obj, manager, owned, expected):
    scene = Scene().have(obj)
    scene.put(managed(managed(scene.get(obj), manager, owned), "creator", fieldsV1={"f:data": {".": {}}}))
    assert verdict(scene.disable(), obj) == expected


@pytest.mark.parametrize(
    ("finalizers", "owns", "expected"),
    [
        (["example.com/x"], [], "keep finalizer"),
        (["orphan", "foregroundDeletion"], [], "delete"),
        ([], [DATABASE], "keep owns-data"),
        ([], [POD, s.claim()], "keep owns-data"),
        ([], [s.deployment()], "delete"),
    ],
)
def test_a_prune_spares_a_resource_that_may_take_data_along(finalizers, owns, expected):
    scene = Scene(s.crd()).have(s.custom(), MAP)
    owner = scene.edit(s.custom(), finalizers=finalizers)
    scene.edit(MAP, finalizers=finalizers)
    for each in owns:
        owner = scene.put(owned_by(each, owner))
    plan = leave(scene, "prune")
    assert (verdict(plan, s.custom()), verdict(plan, MAP)) == (expected, "delete")
    assert any("left the source and stays" in each for each in plan.warnings) is (expected != "delete")
    assert not verdict(scene.disable(), s.custom()).startswith("keep")


def test_a_resource_stays_if_the_stateful_sets_that_it_could_own_cannot_be_listed():
    scene = Scene(s.crd()).have(s.custom())
    scene.unlistable.add(objects.STATEFUL_SET)
    assert verdict(leave(scene, "prune"), s.custom()) == "keep owns-data"


def named(**spec):
    return s.pod_template("a", **spec)


@both_ways
@pytest.mark.parametrize(
    ("kept", "user"),
    [
        *map(s.class_and_user, ("StorageClass", "PriorityClass", "RuntimeClass", "IngressClass")),
        (STORAGE, s.deployment(kind="StatefulSet", volumeClaimTemplates=[CLAIM])),
        (STORAGE, with_meta(s.claim(), annotations={"volume.beta.kubernetes.io/storage-class": "ns"})),
        (
            PRIORITY,
            s.make(
                "batch/v1", "CronJob", "c", spec={"jobTemplate": {"spec": {"template": named(priorityClassName="ns")}}}
            ),
        ),
    ],
)
def test_a_class_stays_while_anything_names_it(how, kept, user):
    unused = with_meta(kept, name="unused")
    scene = Scene(user, s.make("v1", "Pod", "bare"), s.claim("plain")).have(kept, unused)
    plan = leave(scene, how)
    assert [verdict(plan, each) for each in (kept, unused)] == ["keep in-use", "delete"]
    scene.unlistable.add(Ref.of(user).group_kind)
    assert "may not list" in step_for(leave(scene, how), unused).message


def test_a_class_goes_with_its_last_user_and_stays_with_one_that_stays():
    scene = Scene().have(PRIORITY, USER)
    scene.put(owned_by(POD | {"spec": USER["spec"]["template"]["spec"]}, scene.get(USER)))
    assert verdict(scene.disable(), PRIORITY) == "delete"
    assert verdict(scene.enable(s.deployment("priorityclass")), PRIORITY) == "delete"
    assert verdict(scene.enable(with_meta(USER, labels={"a": "b"})), PRIORITY) == "keep in-use"
    assert verdict(scene.enable(MAP | {"spec": {"priorityClassName": "ns"}}), PRIORITY) == "delete"
    scene.edit(USER, labels={"kustomize.toolkit.fluxcd.io/prune": "disabled"})
    assert verdict(scene.disable(), PRIORITY) == "keep in-use"


def test_a_rewritten_owner_of_another_kind_does_not_speak_for_a_classs_user():
    scene = Scene().have(PRIORITY, MAP)
    scene.put(owned_by(USER, scene.get(MAP)))
    assert verdict(scene.enable(s.config_map(key="new")), PRIORITY) == "keep in-use"


@pytest.mark.parametrize(
    ("owners", "goes"),
    [
        ("", False),
        ("going", True),
        ("terminating", True),
        ("absent", True),
        ("replaced", True),
        ("staying", False),
        ("going staying", False),
        ("unserved", False),
        ("circular", False),
    ],
)
def test_an_object_is_on_its_way_out_when_all_its_owners_are(owners, goes):
    scene, pod = Scene(), with_meta(POD, uid="pod")
    known = {name: scene.put(s.config_map(name)) for name in ("going", "staying", "replaced")}
    known["terminating"] = scene.put(with_meta(s.config_map("terminating"), deletionTimestamp="now"))
    known["circular"] = scene.put(owned_by(s.config_map("circular"), pod))
    known |= {"absent": with_meta(MAP, uid="a"), "unserved": with_meta(s.custom(), uid="b")}
    scene.put(s.config_map("replaced"))
    references = [owned_by(pod, known[name])["metadata"]["ownerReferences"][0] for name in owners.split()]
    pod = scene.put(with_meta(pod, ownerReferences=references))
    assert scene.ask(lambda at: lineage.goes(at.observed, Ref.of(pod), pod, {Ref.of(known["going"])})) is goes


@pytest.mark.parametrize(
    ("name", "volume", "change", "scratch"),
    [
        ("pod-tmp", "ephemeral", None, True),
        ("pod-tmp", "persistentVolumeClaim", None, False),
        ("pod-other", "ephemeral", None, False),
        ("pod-tmp", None, None, False),
        ("pod-tmp", "ephemeral", lambda claim, owner: with_meta(claim, annotations=KEEP), False),
        ("pod-tmp", "ephemeral", lambda claim, owner: with_meta(claim, ownerReferences=[owner | {"kind": "X"}]), False),
        (
            "pod-tmp",
            "ephemeral",
            lambda claim, owner: with_meta(claim, ownerReferences=[owner, owner | {"kind": "X"}]),
            False,
        ),
    ],
)
def test_only_a_pods_ephemeral_volume_is_no_data(name, volume, change, scratch):
    scene = Scene()
    volumes = [{"name": "first"}, {"name": "tmp", volume: {}}] if volume else None
    claim = owned_by(s.claim(name), scene.put(POD | {"spec": {"volumes": volumes}}))
    scene.put(change(claim, claim["metadata"]["ownerReferences"][0]) if change else claim)
    assert bool(scene.ask(lambda at: lineage.data_claims(at.observed))) is not scratch


def test_only_the_name_of_a_template_and_a_number_make_a_stateful_sets_claim():
    database = s.deployment("db", volumeClaimTemplates=[s.claim("logs"), s.claim("data")])
    names = ("data-db-2", "data-db-old", "other-db-2")
    assert [lineage.ordinal_of(Ref.of(s.claim(each)), Ref.of(database), database) for each in names] == [2, None, None]


def made_by(manager, obj):
    return managed(obj, manager, {"metadata": {"ownerReferences": {"owner": 1}}, "data": {"key": 1}})


@pytest.mark.parametrize(
    ("dependent", "others", "propagation"),
    [
        (made_by("operator", s.secret()), [], "Background"),
        (managed(made_by("operator", s.secret()), "user", {"data": {"theirs": 1}}), [], "Orphan"),
        (s.secret(), [s.claim()], "Orphan"),
        (with_meta(s.service(), annotations=KEEP), [], "Orphan"),
        (PRIORITY, [USER], "Orphan"),
        (PRIORITY, [], "Background"),
    ],
)
def test_the_collector_gets_only_what_addonctl_would_delete_itself(dependent, others, propagation):
    scene = Scene(*others).have(s.cluster_role())
    scene.put(owned_by(dependent, scene.get(s.cluster_role())))
    assert step_for(scene.disable(), s.cluster_role()).propagation == propagation


def test_a_stateful_set_that_is_owned_takes_its_claims_along_unless_a_pod_owns_it():
    policy = {"volumeClaimTemplates": [s.claim()], "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}
    database = s.deployment("db", kind="StatefulSet", **policy)
    scene = Scene(s.claim("data-db-0")).have(MAP)
    scene.put(owned_by(database, scene.get(MAP)))
    assert verdict(scene.disable(), MAP) == "blocks cascade"
    scene.put(owned_by(database, scene.put(owned_by(POD, scene.get(MAP)))))
    assert verdict(scene.disable(), MAP) == "delete"


@pytest.mark.parametrize(
    ("obj", "kind", "claims", "expected"),
    [
        (MAP, objects.SECRET, [], "Orphan"),
        (s.deployment(), objects.SECRET, [], "Background"),
        (s.deployment(), objects.SECRET, [s.claim()], "blocks"),
        (s.service(), objects.STATEFUL_SET, [s.claim()], "blocks"),
        (s.deployment(), objects.CONFIG_MAP, [s.claim()], "Background"),
    ],
)
def test_a_role_that_may_not_list_dependents_loses_no_data(obj, kind, claims, expected):
    scene = Scene(*claims).have(obj)
    scene.unlistable.add(kind)
    plan = scene.disable()
    assert (step_for(plan, obj).propagation or "blocks", plan.blocked) == (expected, expected == "blocks")
    assert f"may not list every {kind[1]} " in "".join((*plan.warnings, step_for(plan, obj).message))
    scene.edit(obj, deletionTimestamp="now")
    assert (verdict(scene.disable(), obj), step_for(scene.disable(), obj).writes) == ("delete", False)


def test_a_narrow_role_still_orphans_what_it_sees_and_needs_no_classes_for_a_namespaced_owner():
    scene = Scene().have(s.deployment(), MAP)
    scene.unlistable.add(Ref.of(PRIORITY).group_kind)
    assert step_for(scene.disable(), MAP).propagation == "Background"
    scene.unlistable.add(objects.SECRET)
    scene.put(owned_by(with_meta(s.service(), annotations=KEEP), scene.get(s.deployment())))
    assert step_for(scene.disable(), s.deployment()).propagation == "Orphan"


def test_a_circle_of_owners_further_up_ends_the_search():
    scene, one = Scene(), with_meta(s.config_map("one"), uid="one")
    two = scene.put(owned_by(s.config_map("two"), scene.put(owned_by(s.config_map("three"), one))))
    pod = owned_by(POD, scene.put(owned_by(one, two)))
    assert not scene.ask(lambda at: lineage.goes(at.observed, Ref.of(pod), pod, ()))


def test_an_owner_that_cannot_own_a_volume_does_not_take_it_along():
    volume = s.make("v1", "PersistentVolume", "volume", "", spec={"storageClassName": "ns"})
    assert verdict(Scene(owned_by(volume, with_meta(MAP, uid="u"))).have(STORAGE).disable(), STORAGE) == "keep in-use"
