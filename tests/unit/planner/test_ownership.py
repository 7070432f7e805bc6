"""planner/owners/ownership.py, adoption.py and handover.py, with apply/needs.py and takeover.py."""

from dataclasses import replace

import pytest

from addonctl.model.inventory import Entry, Inventory, Origin
from addonctl.model.objects import Ref
from addonctl.model.wellknown import OwnerLabels
from addonctl.planner import record, takeover
from addonctl.planner.owners import adoption
from addonctl.planner.owners.ownership import Ownership, holder, ownership_of, ways_forward
from addonctl.planner.owners.predecessor import Predecessor
from addonctl.planner.plan import Stage
from tests.support.scenes import MANAGER, MARKS, Scene, managed, s, step_for, tokened, verdict, written
from tests.support.shapes import hook, version, with_meta

US = OwnerLabels("app", "us")
MAP, REF = s.config_map(), Ref.of(s.config_map())
HELM = {"meta.helm.sh/release-name": "old", "meta.helm.sh/release-namespace": "home"}
ADDON_ONLY = {"addonctl.dev/addon": "app"}
PROVEN = Entry(REF, Origin.CREATED, "u")
TOKEN = {"addonctl.dev/token": "t"}


@pytest.mark.parametrize(
    ("labels", "annotations", "entry", "expected"),
    [
        (MARKS, {}, PROVEN, Ownership.OURS),
        (MARKS, {}, None, Ownership.LABELLED),
        (MARKS, {}, replace(PROVEN, uid="other"), Ownership.LABELLED),
        (MARKS, TOKEN, replace(PROVEN, uid="other", token="t"), Ownership.LABELLED),
        (MARKS, TOKEN, replace(PROVEN, uid="", token="t"), Ownership.LABELLED),
        (MARKS, TOKEN, replace(PROVEN, uid="", token="x"), Ownership.LABELLED),
        (MARKS, {"addonctl.dev/token": ""}, replace(PROVEN, uid=""), Ownership.LABELLED),
        (ADDON_ONLY, {}, PROVEN, Ownership.LABELLED),
        ({}, {}, PROVEN, Ownership.FOREIGN),
        ({"addonctl.dev/owner": "us"}, {}, PROVEN, Ownership.FOREIGN),
        (MARKS | {"addonctl.dev/addon": "other"}, {}, PROVEN, Ownership.FOREIGN),
        (MARKS | {"addonctl.dev/owner": "them"}, {}, PROVEN, Ownership.FOREIGN),
        (MARKS, HELM, None, Ownership.LABELLED),
        (MARKS, HELM, PROVEN, Ownership.LABELLED),
        (MARKS, HELM, replace(PROVEN, fingerprint="f"), Ownership.FOREIGN),
        (MARKS, HELM, replace(PROVEN, uid="other", fingerprint="f"), Ownership.LABELLED),
    ],
)
def test_standing(labels, annotations, entry, expected):
    assert ownership_of(with_meta(MAP, uid="u", labels=labels, annotations=annotations), entry, US) is expected


def test_a_token_proves_only_where_our_own_write_set_it():
    entry, live = replace(PROVEN, uid="", token="t"), tokened(with_meta(MAP, labels=MARKS))
    assert ownership_of(live, entry, US) is Ownership.OURS
    patched = managed(with_meta(live, managedFields=[]), MANAGER, {"data": {}}, time="2020-01-01T00:00:00Z")
    assert ownership_of(patched, entry, US) is Ownership.LABELLED
    blank = with_meta(live, annotations={"addonctl.dev/token": ""})
    assert ownership_of(blank, replace(entry, token=""), US) is Ownership.LABELLED


@pytest.mark.parametrize(
    ("manager", "entry", "expected"),
    [
        (MANAGER, {}, Ownership.FOREIGN),
        ("helm", {}, Ownership.LABELLED),
        (MANAGER, {"operation": "Update"}, Ownership.LABELLED),
        (MANAGER, {"subresource": "status"}, Ownership.LABELLED),
    ],
)
def test_helms_annotations_came_back_only_if_we_had_written(manager, entry, expected):
    assert (
        ownership_of(managed(with_meta(MAP, uid="u", labels=MARKS, annotations=HELM), manager, **entry), None, US)
        is expected
    )


@pytest.mark.parametrize(
    ("metadata", "who", "way"),
    [
        ({"annotations": HELM}, 'Helm release "old"', "--from-helm old"),
        ({"labels": {"addonctl.dev/owner": "them"}}, 'installation "them"', "one of the two"),
        ({"labels": {"addonctl.dev/addon": "b"}}, 'addon "b"', "one of the two"),
        ({"labels": {"argocd.argoproj.io/instance": "shop"}}, 'application "shop"', "adopt"),
        (
            {"annotations": {"argocd.argoproj.io/tracking-id": "shop:x"}},
            'application "shop"',
            "adopt -f FILE app --from-argocd",
        ),
        (
            {"labels": {"kustomize.toolkit.fluxcd.io/name": "base"}},
            'Kustomization "base"',
            "adopt -f FILE app --from-flux",
        ),
        ({"ownerReferences": [{"kind": "Thing", "name": "t"}]}, "Thing/t", "adopt"),
        (
            {"managedFields": [{"manager": "kubectl"}, {"manager": "x", "subresource": "status"}]},
            "managed by kubectl",
            "adopt",
        ),
        ({}, "does not carry", 'app"'),
    ],
)
def test_who_holds_it_and_the_way_forward(metadata, who, way):
    assert who in holder(with_meta(MAP, **metadata), US)
    assert way in ways_forward(with_meta(MAP, **metadata), US)


def test_foreign_objects_block_until_the_addon_is_installed():
    shared = [s.namespace(), s.crd(), s.account("default")]
    scene = Scene(*shared, MAP, s.account(), s.config_map("default"))
    plan = scene.enable(*shared, MAP, s.account(), s.config_map("default"))
    assert [verdict(plan, each) for each in (*shared, MAP, s.account(), s.config_map("default"))] == [
        "skip foreign"
    ] * 3 + ["blocks foreign"] * 3
    assert plan.blocked and not written(plan)
    scene.have(s.service())
    plan = scene.enable(s.service(), MAP)
    assert (verdict(plan, MAP), plan.blocked) == ("skip foreign", False)
    assert (REF, "foreign") in plan.inventory.skipped
    scene.record(installed=False)
    assert scene.enable(s.service(), MAP).blocked


def test_an_object_that_turned_foreign_leaves_the_inventory():
    scene = Scene().have(MAP, s.account())
    scene.edit(MAP, labels={"addonctl.dev/addon": None})
    assert scene.enable(MAP, s.account()).inventory.entries.keys() == {Ref.of(s.namespace()), Ref.of(s.account())}


@pytest.mark.parametrize(("same_uid", "origin"), [(True, "created"), (False, "adopted")])
def test_adoption_keeps_an_origin_only_for_the_same_uid(same_uid, origin):
    scene = Scene().have(MAP)
    live = scene.edit(MAP, labels={"addonctl.dev/owner": None}, **{} if same_uid else {"uid": "new"})
    step = step_for(scene.enable(MAP), MAP)
    assert (step.action, step.reason, step.entry.origin, step.entry.uid) == (
        "adopt",
        None,
        origin,
        live["metadata"]["uid"],
    )
    assert step.live["metadata"] == live["metadata"] and step.patch and step.body


@pytest.mark.parametrize(
    ("lookups", "known", "generated"), [(False, False, False), (True, False, True), (False, True, True)]
)
def test_an_adopted_secret_is_generated_in_doubt(lookups, known, generated):
    scene = Scene().have(s.secret(), MAP)
    for each in (s.secret(), MAP):
        scene.entry(each, generated=known)
        scene.edit(each, uid=f"restored-{each['kind']}")
    plan = scene.enable(s.secret(), MAP, lookups=lookups)
    assert [step_for(plan, each).entry.generated for each in (s.secret(), MAP)] == [generated, False]


@pytest.mark.parametrize(
    ("obj", "labels", "expected"),
    [(MAP, MARKS, "create"), (MAP, {}, "blocks foreign"), (s.crd(), {}, "create"), (s.namespace(), {}, "create")],
)
def test_what_is_being_deleted_is_awaited_and_not_written(obj, labels, expected):
    plan = Scene(with_meta(obj, labels=labels, deletionTimestamp="now")).enable(obj, s.cluster_role())
    assert verdict(plan, obj) == expected
    assert not step_for(plan, obj).writes and bool(step_for(plan, obj).waits) is (expected == "create")


def test_the_claim_takes_helms_fields_and_only_the_sources_from_others():
    live = with_meta(
        s.config_map(a="1", b="2", c="3"), annotations=HELM | {"note": "x"}, labels={"team": "a", "tier": "b"}
    )
    live = managed(live, "helm", {"data": {"a": 1}})
    live = managed(
        live, "kubectl", {"data": {"b": 1, "c": 1}, "metadata": {"labels": {"team": 1, "tier": 1}}, "other": 1}
    )
    live = managed(
        managed(managed(live, "gone", {"data": {"b": 1}}), "helm", {"data": {"b": 1}}, subresource="status"),
        MANAGER,
        {"old": 1},
    )
    patch = adoption.take(live, with_meta(s.config_map(b="2"), labels={"team": "a"}), US)["metadata"]
    assert (patch["labels"], patch["annotations"]) == (MARKS, dict.fromkeys(HELM))
    assert [(each["manager"], each["fieldsV1"]) for each in patch["managedFields"]] == [
        ("kubectl", {"f:data": {"f:c": {}}, "f:metadata": {"f:labels": {"f:tier": {}}}, "f:other": {}}),
        ("helm", {"f:data": {"f:b": {}}}),
        (MANAGER, {"f:metadata": {"f:labels": {f"f:{key}": {} for key in MARKS}}, "f:data": {"f:a": {}}, "f:old": {}}),
    ]
    assert adoption.after_patch(live, {"metadata": patch})["metadata"]["annotations"] == {"note": "x"}
    assert "annotations" not in adoption.take(MAP, MAP, US)["metadata"]


@pytest.mark.parametrize(
    ("state", "renders", "spoil", "expected"),
    [
        ("enabled", [s.account()], {}, "adopt handover"),
        ("disabled", [], {}, "adopt handover"),
        ("disabled", [MAP], {}, "adopt handover"),
        ("enabled", [MAP], {}, "blocks foreign"),
        ("enabled", [], {}, "blocks foreign"),
        ("unmanaged", [s.account()], {}, "blocks foreign"),
        (None, [], {}, "blocks foreign"),
        ("disabled", [], {"uid": "new"}, "blocks foreign"),
        ("disabled", [], {"labels": {"addonctl.dev/owner": "them"}}, "blocks foreign"),
    ],
)
def test_an_object_is_taken_only_from_a_sibling_that_has_it_and_gave_it_up(state, renders, spoil, expected):
    scene = Scene(s.namespace()).have(MAP, s.account(), name="giver")
    scene.edit(MAP, **spoil)
    if state:
        scene.sibling("giver", state, *renders)
    plan = scene.enable(MAP)
    assert verdict(plan, MAP) == expected
    assert plan.blocked or step_for(plan, MAP).entry.origin == "created"


def test_a_siblings_own_namespace_is_not_taken():
    scene = Scene().have(s.account(), name="giver")
    scene.sibling("giver", "enabled", s.account())
    assert verdict(scene.enable(s.namespace(), MAP), s.namespace()) == "skip foreign"
    scene.sibling("giver", "disabled")
    assert verdict(scene.enable(MAP), s.namespace()) == "skip foreign"
    assert verdict(scene.enable(s.namespace(), MAP), s.namespace()) == "adopt handover"


ELSEWHERE = s.config_map(namespace="elsewhere")
V2 = s.custom("Backup", "nightly", "v2")


@pytest.mark.parametrize(
    ("live", "wanted", "spec", "expected"),
    [
        ([], [s.custom()], {}, "blocks missing-api"),
        ([s.crd()], [s.custom()], {}, "create"),
        ([s.crd()], [V2], {}, "blocks missing-api"),
        ([], [s.crd(), s.custom()], {}, "create"),
        ([], [s.crd(), V2], {}, "blocks missing-api"),
        ([], [s.crd("Backup", version(served=False)), s.custom()], {}, "blocks missing-api"),
        ([], [s.crd(), s.custom()], {"crds": "external"}, "blocks missing-api"),
        ([], [ELSEWHERE], {}, "blocks missing-namespace"),
        ([s.namespace("elsewhere")], [ELSEWHERE], {}, "create"),
        ([], [s.namespace("elsewhere"), ELSEWHERE], {}, "create"),
        ([], [hook(ELSEWHERE, "pre-install")], {"hooks": ["pre-install"]}, "blocks missing-namespace"),
    ],
)
def test_kinds_and_namespaces_must_come_from_somewhere(live, wanted, spec, expected):
    plan = Scene(*live).enable(*wanted, **spec)
    assert (verdict(plan, wanted[-1]), plan.waits) == (expected, "")


@pytest.mark.parametrize(("obj", "brought"), [(s.custom(), s.crd()), (ELSEWHERE, s.namespace("elsewhere"))])
@pytest.mark.parametrize(
    ("state", "brings", "waits"),
    [("enabled", True, True), ("enabled", False, False), ("enabled", None, False), ("disabled", True, False)],
)
def test_what_an_enabled_sibling_brings_is_awaited(obj, brought, state, brings, waits):
    scene = Scene()
    scene.sibling("base", state, *{True: [brought], False: [s.account()], None: []}[brings])
    plan = scene.enable(obj)
    assert (plan.blocked, bool(plan.waits), plan.awaited) == (not waits, waits, {"base"} if waits else set())


def test_nothing_is_created_in_a_namespace_that_is_being_deleted():
    plan = Scene(with_meta(s.namespace("elsewhere"), deletionTimestamp="now")).enable(ELSEWHERE)
    assert (plan.blocked, plan.awaited) == (False, set())
    assert "elsewhere" in plan.waits


def test_objects_of_the_addons_own_api_server_wait_for_it():
    thing, scene = s.make(f"api.{s.group}/v1", "Thing", "thing"), Scene()
    for scene.stale in (frozenset(), frozenset({f"api.{s.group}"})):
        plan = scene.enable(s.api_service(), thing)
        assert not plan.blocked and step_for(plan, thing).waits and not step_for(plan, thing).writes
        assert step_for(plan, s.api_service()).stage < step_for(plan, thing).stage


@pytest.mark.parametrize(
    ("rule", "labels", "expected"),
    [
        ({}, {}, "blocks conflict"),
        ({"group": "apps", "name": "theirs", "namespace": "far"}, {}, "blocks conflict"),
        ({"labels": {"a": "b"}}, {"a": "b"}, "blocks conflict"),
        ({"labels": {"a": "b"}}, {"a": "c"}, None),
        ({"group": ""}, {}, None),
        ({"name": "another"}, {}, None),
        ({"namespace": "near"}, {}, None),
        ({"kind": "StatefulSet"}, {}, None),
        ({}, MARKS, None),
    ],
)
def test_conflicts_with(rule, labels, expected):
    theirs = with_meta(s.deployment("theirs"), namespace="far", labels=labels)
    rules = [{"kind": "Deployment"} | rule]
    assert verdict(Scene(theirs).enable(MAP, conflictsWith=rules), theirs) == expected
    assert not Scene(theirs).have(MAP).enable(MAP, conflictsWith=rules).blocked


@pytest.mark.parametrize(
    ("rule", "warns"),
    [({"kind": "Deployments"}, True), ({"kind": "Deployment", "group": "app"}, True), ({"kind": "Deployment"}, False)],
)
def test_a_conflict_rule_that_can_match_nothing_warns(rule, warns):
    assert bool(Scene().enable(MAP, conflictsWith=[rule]).warnings) is warns


def test_a_rendered_crd_can_be_a_conflict_and_another_rendered_object_is_judged_as_such():
    plan = Scene(s.crd(), MAP).enable(
        s.crd(), MAP, conflictsWith=[{"kind": "CustomResourceDefinition"}, {"kind": "ConfigMap"}]
    )
    assert [verdict(plan, each) for each in (s.crd(), MAP)] == ["blocks conflict", "blocks foreign"]


def adopt(scene, *wanted, release=None, **options):
    addon, rendered = scene.desired(*wanted, **options)
    return scene.settle(addon, lambda at: takeover.adopt(at, rendered, Predecessor(release)))


RECORD = with_meta(s.secret("sh.helm.release.v1.old.v1", namespace="home"), labels={"name": "old", "owner": "helm"})


def test_adopt_labels_only_what_exists_and_is_free_to_take():
    going, kept = (
        with_meta(s.config_map("going"), deletionTimestamp="now"),
        with_meta(MAP, annotations={"helm.sh/resource-policy": "keep"}),
    )
    scene = Scene(s.namespace(), s.account("default"), MAP, going, s.secret(), s.crd(), s.config_map("default")).have(
        s.service()
    )
    plan = adopt(
        scene,
        kept,
        s.account("default"),
        s.config_map("default"),
        s.account(),
        going,
        s.service(),
        s.secret(),
        s.crd(),
        lookups=True,
    )
    assert written(plan) == {"settings", "default", "credentials", s.crd()["metadata"]["name"]}
    assert (verdict(plan, s.namespace()), verdict(plan, s.account("default")), verdict(plan, s.service())) == (
        None,
        None,
        "unchanged",
    )
    assert not any(step.body or step.propagation for step in plan.steps)
    entries = [step_for(plan, each).entry for each in (MAP, s.secret())]
    assert [(each.origin, each.keep, each.generated) for each in entries] == [
        ("adopted", True, False),
        ("adopted", False, True),
    ]
    assert (plan.revision, plan.warnings, plan.inventory.crds) == (None, (), (s.crd()["metadata"]["name"],))
    assert not step_for(adopt(scene, s.secret()), s.secret()).entry.generated
    assert step_for(adopt(scene, s.secret(), twin=(s.secret(password="other"),)), s.secret()).entry.generated


@pytest.mark.parametrize(("same", "origin"), [(True, "created"), (False, "adopted")])
def test_adopt_never_makes_another_object_count_as_created(same, origin):
    scene = Scene().have(s.crd())
    scene.edit(s.crd(), labels=dict.fromkeys(MARKS), **{} if same else {"uid": "new"})
    assert step_for(adopt(scene, s.crd()), s.crd()).entry.origin == origin


@pytest.mark.parametrize(
    "metadata",
    [
        {"labels": {"addonctl.dev/addon": "b"}},
        {"labels": {"addonctl.dev/owner": "b"}},
        {"annotations": HELM | {"meta.helm.sh/release-name": "b"}},
    ],
)
def test_adopt_does_not_take_what_another_has(metadata):
    scene = Scene(
        RECORD, with_meta(s.account(), annotations=HELM), with_meta(MAP, **metadata), with_meta(s.crd(), **metadata)
    )
    plan = adopt(scene, s.account(), MAP, s.crd(), release="old")
    assert [verdict(plan, each) for each in (MAP, s.crd())] == ["blocks foreign", "skip foreign"]


def test_from_helm_retires_the_records_last_and_only_of_a_release_that_fits():
    other, retired = (
        with_meta(RECORD, name="other", labels={"name": "other", "owner": "helm"}),
        with_meta(RECORD, name="v0", labels={"name": "old", "owner": "addonctl-retired"}),
    )
    scene = Scene(RECORD, other, retired, with_meta(MAP, annotations=HELM), s.account())
    plan = adopt(scene, MAP, s.account(), release="old")
    assert written(plan) == {"settings", "runner", RECORD["metadata"]["name"]}
    assert step_for(plan, RECORD).stage > step_for(plan, MAP).stage and plan.revision
    assert adopt(scene, MAP).warnings and not adopt(scene, MAP).blocked
    assert adopt(scene, s.account(), release="old").blocked
    scene.put(with_meta(RECORD, namespace="ns"))
    assert adopt(scene, s.service(), release="old").blocked


def test_adopt_keeps_the_entries_that_it_has_and_retires_no_namesake():
    namesake = with_meta(RECORD, namespace="ns")
    scene = Scene(RECORD, namesake, with_meta(MAP, annotations=HELM), s.account()).have(s.service(), s.claim())
    plan = adopt(scene, MAP, s.account(), s.service(), release="old")
    assert [verdict(plan, each) for each in (RECORD, namesake)] == ["update", None]
    assert plan.inventory.entries == scene.inventories["app"].entries


def test_a_step_that_only_patches_is_not_recorded_before_its_intent():
    step = step_for(adopt(Scene(MAP), MAP), MAP)
    assert not record.recorded(Inventory("app"), [step], ()).entries


def test_release_patches_only_what_still_has_our_marks():
    objects = [s.config_map(name) for name in ("ours", "gone", "unlabelled", "rivals")]
    scene = Scene(s.namespace()).have(*objects)
    scene.edit(objects[0], annotations=TOKEN)
    scene.remove(objects[1])
    scene.edit(objects[2], labels=dict.fromkeys(MARKS))
    scene.edit(objects[3], labels={"addonctl.dev/owner": "them"})
    (step,) = scene.ask(takeover.release).steps
    assert (step.ref.name, step.body, step.propagation) == ("ours", None, "")
    assert step.patch == {
        "metadata": {"labels": dict.fromkeys(MARKS), "managedFields": [{}], "annotations": dict.fromkeys(TOKEN)}
    }


def test_the_intent_to_create_has_a_token_and_no_uid():
    scene = Scene().have(MAP)
    old = scene.entry(MAP, token="spent")
    scene.remove(MAP)
    intent = record.intent(step_for(scene.enable(MAP), MAP), old, "new")
    assert (intent.uid, intent.token, intent.digest, intent.origin) == ("", "new", "", "created")
    old = scene.entry(MAP, uid="", token="in flight")
    assert record.intent(step_for(scene.enable(MAP), MAP), old, "new").token == "in flight"


@pytest.mark.parametrize(("was", "becomes"), [(True, False), (False, True), (False, False)])
def test_the_intent_to_update_protects_as_the_stricter_side_does(was, becomes):
    scene = Scene().have(MAP)
    old = scene.entry(MAP, keep=was, sensitive=was)
    changed = with_meta(
        s.config_map(key="a secret"), annotations={"helm.sh/resource-policy": "keep"} if becomes else {}
    )
    plan = scene.enable(changed, secrets=["a secret"] * becomes)
    intent = record.intent(step_for(plan, MAP), old, "new")
    assert (intent.uid, intent.digest, intent.keep, intent.sensitive) == (old.uid, "", was or becomes, was or becomes)
    assert (intent.fingerprint, plan.inventory.entries[REF]) == (old.fingerprint, old)


@pytest.mark.parametrize("unsent", [{}, {"uid": "", "token": "t"}])
def test_the_intent_to_adopt_does_not_inherit_another_objects_origin(unsent):
    scene = Scene().have(s.crd())
    old = scene.entry(s.crd(), **unsent)
    scene.edit(s.crd(), uid="restored")
    step = step_for(scene.enable(s.crd()), s.crd())
    for earlier in (old, None):
        assert (record.intent(step, earlier, "t").origin, record.intent(step, earlier, "t").uid) == (
            "adopted",
            "restored",
        )
    assert step.stage is Stage.FOUNDATIONS


def test_the_intent_to_adopt_does_not_inherit_another_objects_fingerprint():
    scene = Scene().have(MAP)
    old = scene.entry(MAP)
    scene.edit(MAP, uid="restored")
    assert old.fingerprint and not record.intent(step_for(scene.enable(MAP), MAP), old, "t").fingerprint
