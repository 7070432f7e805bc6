"""planner/removal.py, keep.py, cascade.py, services.py and dependencies.py."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from addonctl.model.inventory import Origin
from addonctl.model.objects import Ref
from addonctl.model.state import State
from addonctl.planner import dependencies
from addonctl.planner.observed import Sibling
from addonctl.planner.plan import Stage
from tests.support.scenes import MARKS, Scene, managed, s, step_for, verdict, written
from tests.support.shapes import hook, owned_by, version, with_meta

MAP, KEEP = s.config_map(), {"helm.sh/resource-policy": "keep"}
VOLUME, POD = s.make("v1", "PersistentVolume", "volume", ""), s.make("v1", "Pod", "pod")
both_ways = pytest.mark.parametrize("how", ["disable", "prune"])


def leave(scene, how, **spec):
    return (
        scene.disable(**spec)
        if how == "disable"
        else scene.enable(s.account("anchor"), **{"maxPrunePercent": 100} | spec)
    )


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


@pytest.mark.parametrize(("token", "expected"), [("t", "delete"), ("another", "skip foreign")])
def test_an_entry_without_a_uid_is_proved_by_its_token(token, expected):
    scene = Scene().have(MAP)
    scene.entry(MAP, uid="", token="t")
    scene.edit(MAP, annotations={"addonctl.dev/token": token})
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


@pytest.mark.parametrize("padding", [{"kept": "volume"}, {"hook": True}])
def test_kept_objects_and_hooks_neither_pad_an_addon_nor_do_hooks_count_as_pruned(padding):
    objects, claims = [s.config_map(f"c{n}") for n in range(6)], [s.claim(f"v{n}") for n in range(9)]
    scene = Scene().have(*objects, *claims)
    for each in claims:
        scene.entry(each, **padding)
    assert scene.enable(objects[0]).blocked
    scene.entry(objects[1], hook=True)
    assert not scene.enable(objects[0]).blocked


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


def test_the_order_of_removal():
    objects = [s.custom(), s.webhook(), s.deployment(), s.service()]
    plan = Scene(s.crd()).have(*objects, s.api_service(), s.job(), MAP).disable()
    stages = [step_for(plan, each).stage for each in objects]
    assert stages == sorted(set(stages)) and stages[0] > Stage.POST_HOOKS
    assert [step_for(plan, each).stage for each in (s.api_service(), s.job(), MAP)] == stages[1:]


@both_ways
@pytest.mark.parametrize("extension", [s.webhook(), s.api_service()])
def test_a_service_that_is_still_called_blocks_unless_also_remove_takes_the_caller(how, extension):
    bystander = s.webhook("bystander", service="another")
    scene = Scene(extension, bystander).have(s.service(), s.deployment())
    rule = {"kind": extension["kind"]}
    assert verdict(leave(scene, how), extension) == "blocks needs-service"
    assert leave(scene, how, alsoRemove=[rule | {"name": "another"}]).blocked
    plan = leave(scene, how, alsoRemove=[rule])
    steps = [step_for(plan, each) for each in (s.deployment(), extension, s.service())]
    assert [each.propagation for each in steps] == ["Foreground", "Background", "Background"]
    assert steps[0].stage < steps[1].stage < steps[2].stage and steps[1].waits
    assert (verdict(plan, bystander), plan.blocked) == (None, False)
    scene.edit(extension, deletionTimestamp="now")
    assert not step_for(leave(scene, how, alsoRemove=[rule]), extension).writes
    scene.edit(s.service(), uid="new")
    assert verdict(leave(scene, how, alsoRemove=[rule]), extension) is None


def test_also_remove_does_not_override_a_keep_annotation_on_our_own_webhook():
    scene = Scene().have(s.service(), with_meta(s.webhook(), annotations=KEEP))
    plan = scene.disable(alsoRemove=[{"kind": "ValidatingWebhookConfiguration"}])
    assert plan.blocked and "ns-hook" not in written(plan)


CONVERSION = {"strategy": "Webhook", "webhook": {"clientConfig": {"service": {"namespace": "ns", "name": "server"}}}}


@pytest.mark.parametrize(
    ("stored", "resources", "service", "blocked"),
    [
        (["v1", "v2"], True, "server", True),
        (["v2"], True, "server", False),
        (["v1", "v2"], False, "server", False),
        (["v1", "v2"], True, "another", False),
    ],
)
def test_a_kept_crd_that_needs_converting(stored, resources, service, blocked):
    crd = s.crd("Backup", version(storage=False), version("v2"), conversion=CONVERSION)
    scene = Scene(crd | {"status": {"storedVersions": stored}}, *[s.custom()] * resources).have(crd, s.service(service))
    assert scene.disable().blocked is blocked


def test_a_service_goes_with_its_webhook_or_once_that_has_moved():
    scene = Scene().have(s.service(), s.webhook(), s.deployment())
    assert verdict(scene.enable(s.webhook()), s.webhook()) == "blocks needs-service"
    for plan in (scene.enable(s.service("new"), s.webhook(service="new")), scene.disable()):
        assert (plan.blocked, verdict(plan, s.service())) == (False, "delete")
        assert step_for(plan, s.deployment()).propagation == "Background"


def test_a_namespace_is_spared_when_all_that_goes_is_cluster_scoped():
    scene = Scene(s.namespace()).have(s.cluster_role())
    scene.put(owned_by(s.namespace("child"), scene.get(s.cluster_role())))
    assert step_for(scene.disable(), s.cluster_role()).propagation == "Orphan"


def test_resources_that_stay_with_a_finalizer_are_reported():
    scene = Scene(s.crd(), with_meta(s.custom(), finalizers=["a/b"])).have(s.crd(), s.deployment())
    assert "Backup/ns/nightly" in scene.disable().warnings[0]


def test_half_of_argo_cds_keep_annotation_is_enough():
    scene = Scene().have(s.crd(), cleanup="deleteUnused")
    scene.edit(s.crd(), annotations={"argocd.argoproj.io/sync-options": "Delete=false"})
    assert verdict(scene.disable(cleanup="deleteUnused"), s.crd()) == "keep keep-policy"


def test_only_the_addons_own_dead_webhook_goes_early():
    both = s.webhook() | {"webhooks": s.webhook()["webhooks"] + s.webhook("alive")["webhooks"]}
    scene = Scene().have(both, s.webhook("alive"), with_meta(s.webhook("kept"), annotations=KEEP), MAP)
    scene.lessons.dead_webhooks |= {f"hook.{s.group}", f"kept.{s.group}"}
    assert [step.ref.name for step in scene.disable().steps if step.stage is Stage.UNBLOCK] == ["ns-hook"]


@pytest.mark.parametrize(
    ("how", "state", "renders", "expected"),
    [
        ("prune", "enabled", [MAP], "keep handover"),
        ("disable", "enabled", [MAP], "keep handover"),
        ("prune", "enabled", [hook(MAP, "test"), s.service()], "delete"),
        ("prune", "enabled", [], "keep handover"),
        ("disable", "enabled", [], "delete"),
        ("prune", "disabled", [MAP], "delete"),
        ("prune", "unmanaged", [], "delete"),
    ],
)
def test_what_a_sibling_may_want_is_not_deleted(how, state, renders, expected):
    scene = Scene().have(MAP)
    scene.sibling("taker", state, *renders)
    assert verdict(leave(scene, how), MAP) == expected
    scene.edit(MAP, labels={"addonctl.dev/addon": "taker"})
    assert verdict(leave(scene, how), MAP) is None


@pytest.mark.parametrize(
    ("states", "needs", "refused"),
    [
        ("e", {"a": "b"}, True),
        ("ed", {"a": "b"}, True),
        ("eu", {"a": "b", "b": "a"}, False),
        ("ee", {"a": "b"}, False),
        ("e", {"a": "a"}, True),
        ("eee", {"a": "b", "b": "c", "c": "a"}, True),
        ("eee", {"a": "b", "b": "c", "c": "b"}, False),
        ("ee", {"a": "b", "b": "z"}, False),
        ("de", {"b": "a"}, True),
        ("de", {"a": "b"}, False),
        ("du", {"b": "a", "a": "z"}, False),
        ("dd", {"b": "a"}, False),
    ],
)
def test_what_the_documents_allow(states, needs, refused):
    words = {state[0]: state for state in State}
    siblings = {
        name: Sibling(words[letter], tuple(needs.get(name, ""))) for name, letter in zip("abc", states, strict=False)
    }
    assert bool(dependencies.refusal("a", siblings)) is refused


def test_a_change_waits_for_a_dependency_that_is_absent_old_or_unhealthy_and_a_repair_does_not():
    scene = Scene(s.namespace())
    scene.sibling("base", "enabled", s.claim())
    scene.sibling("other", "unmanaged")

    def waits(*wanted):
        return scene.enable(*wanted or [MAP], dependsOn=["base", "other"]).awaited

    assert waits() == {"base"}
    scene.have(s.claim(), name="base")
    assert waits()
    scene.put(scene.get(s.claim()) | {"status": {"phase": "Bound"}})
    assert not waits()
    scene.have(MAP)
    for spoiled in ({"revision": "old"}, {"installed": False}):
        good = scene.inventories["base"]
        scene.record("base", **spoiled)
        assert waits(s.config_map(key="new")) and not waits()
        scene.inventories["base"] = good
    scene.remove(s.claim())
    assert waits(s.config_map(key="new"))


def test_a_removal_waits_for_its_dependents_removal():
    scene = Scene().have(MAP).have(s.account(), name="top")
    scene.sibling("top", "disabled", depends_on=["app"])
    assert scene.disable().awaited == {"top"} and scene.disable().waits
    assert not scene.disable(dependsOn=["top"]).waits
    scene.entry(s.account(), "top", kept="keep-policy")
    assert not scene.disable().waits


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
    ("host", "expected"),
    [("server.ns.svc", "blocks needs-service"), ("server.ns.svcs.example", None), ("server.far.svc", None)],
)
def test_a_webhook_may_name_a_service_by_its_address(host, expected):
    theirs = s.webhook() | {"webhooks": [{"clientConfig": {"url": f"https://{host}/"}}]}
    assert verdict(Scene(theirs).have(s.service()).disable(), theirs) == expected


@pytest.mark.parametrize("managers", [[], ["converts", "labels"], ["labels"]])
def test_a_crd_that_was_made_at_run_time_is_read_if_it_may_convert(managers):
    webhook = {"clientConfig": {"service": {"namespace": "ns", "name": "server"}}}
    crd = s.crd("Backup", version(storage=False), version("v2"), conversion={"webhook": webhook})
    crd["status"] = {"storedVersions": ["v1"]}
    for name in managers:
        crd = managed(crd, name, crd if name == "converts" else {"metadata": {}})
    plan = Scene(crd, s.custom()).have(s.service()).disable()
    assert verdict(plan, crd) == (None if managers == ["labels"] else "blocks needs-service")


def test_a_rendered_crd_is_read_whoever_owns_its_conversion():
    webhook = {"clientConfig": {"service": {"namespace": "ns", "name": "server"}}}
    crd = s.crd("Backup", version(storage=False), version("v2"), conversion={"webhook": webhook})
    released = managed(crd | {"status": {"storedVersions": ["v1"]}}, "user", {"metadata": {}})
    assert verdict(Scene(released, s.custom()).have(s.service(), crd).disable(), crd) == "blocks needs-service"
