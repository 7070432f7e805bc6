"""planner/apply/writes.py."""

import pytest

from addonctl.model.objects import Ref
from addonctl.model.results import Reason
from addonctl.planner import enable
from addonctl.planner.apply.writes import with_token
from addonctl.planner.observed import ApplyFeedback, Read
from addonctl.planner.plan import listed, stage_of
from tests.support.scenes import MARKS, Scene, body, edited, managed, s, step_for, verdict, written
from tests.support.shapes import conditions, owned_by, with_meta

MAP, SERVER = s.config_map(), s.deployment(replicas=2)


def test_a_pass_with_nothing_to_do_reads_no_body_that_it_need_not_and_changes_no_record():
    scene = Scene().have(MAP, s.secret(), s.crd(), SERVER)
    plan = scene.enable(MAP, s.secret(), s.crd(), SERVER)
    assert not written(plan) and plan.inventory == scene.inventories["app"]
    assert {each.ref.kind for each in scene.asked if isinstance(each, Read) and each.full} == {"Deployment"}


def test_a_create_names_no_live_object_and_an_update_the_one_that_was_judged():
    scene = Scene().have(MAP)
    plan = scene.enable(s.config_map(key="new"), s.account())
    assert (verdict(plan, s.account()), step_for(plan, s.account()).live) == ("create", None)
    assert (verdict(plan, MAP), step_for(plan, MAP).live) == ("update", scene.get(MAP))


def test_drift():
    scene = Scene().have(MAP, s.account(), s.secret())
    edited(scene, MAP)
    scene.remove(s.account())
    scene.put(managed(scene.get(s.secret()) | {"data": {"password": "eA=="}}, "user", {"stringData": {}}))
    plan = scene.enable(MAP, s.account(), s.secret())
    assert [verdict(plan, each) for each in (MAP, s.account(), s.secret())] == [
        "update drift",
        "create drift",
        "update drift",
    ]
    scene.put(managed(scene.have(MAP, s.secret()).get(s.secret()), "user", {"stringData": {}}))
    assert verdict(scene.enable(MAP, s.secret()), s.secret()) == "unchanged"


def test_an_unfinished_write_is_sent_again_and_the_token_stays_on_its_object():
    scene = Scene().have(MAP)
    scene.entry(MAP, digest="", token="t")
    assert "annotations" not in body(scene.enable(MAP), MAP)["metadata"]
    scene.edit(MAP, annotations={"addonctl.dev/token": "t"})
    assert body(scene.enable(MAP), MAP)["metadata"]["annotations"] == {"addonctl.dev/token": "t"}


@pytest.mark.parametrize(
    ("scaler", "expected"),
    [
        (None, "update drift"),
        (s.autoscaler(), "unchanged"),
        (s.autoscaler("another"), "update drift"),
        (with_meta(s.autoscaler(), namespace="far"), "update drift"),
        (s.autoscaler() | {"spec": {"scaleTargetRef": {"kind": "StatefulSet", "name": "server"}}}, "update drift"),
    ],
)
@pytest.mark.parametrize("rendered", [False, True])
def test_replicas(scaler, expected, rendered):
    scene, scalers = Scene(s.namespace("far")).have(SERVER), [scaler] if scaler else []
    scene.put(scene.get(SERVER) | {"spec": SERVER["spec"] | {"replicas": 5}}, *[] if rendered else scalers)
    assert verdict(scene.enable(SERVER, *scalers * rendered), SERVER) == expected
    sent = body(scene.enable(s.deployment(replicas=2, image="new"), *scalers * rendered), SERVER)
    assert sent["spec"]["replicas"] == (5 if expected == "unchanged" else 2)


def test_a_change_of_replicas_in_the_source_is_an_update():
    assert verdict(Scene().have(SERVER).enable(s.deployment(replicas=3)), SERVER) == "update"
    assert verdict(Scene().have(SERVER).enable(s.deployment()), SERVER) == "update"


@pytest.mark.parametrize(
    ("others_own", "live", "sent"),
    [(False, {"key": "theirs"}, {"key": "theirs"}), (True, {"key": "theirs"}, {}), (False, {}, {})],
)
def test_an_ignored_field_is_sent_as_it_is_unless_another_owns_it(others_own, live, sent):
    rules = {
        "ignoreFields": [
            {
                "kind": "ConfigMap",
                "paths": [
                    "/data/key",
                    "/metadata/labels",
                    "/metadata",
                    "/kind",
                    "/metadata/labels/addonctl.dev~1addon",
                ],
            }
        ]
    }
    scene = Scene().have(s.config_map(key="ours", other="1"), **rules)
    changed = edited(scene, MAP, data=live | {"other": "1"})
    scene.put(managed(changed, "user", {"data": {"key": 1} if others_own else {"more": 1}}))
    assert verdict(scene.enable(s.config_map(key="new", other="1"), **rules), MAP) == "unchanged"
    update = body(scene.enable(s.config_map(key="new", other="2"), **rules), MAP)
    assert (update["data"], update["metadata"]["labels"], update["kind"]) == (sent | {"other": "2"}, MARKS, "ConfigMap")
    edited(scene, MAP, data={"other": "edited"})
    assert verdict(scene.enable(s.config_map(key="new", other="1"), **rules), MAP) == "update drift"


@pytest.mark.parametrize(
    ("ttl", "image", "entry", "expected"),
    [
        (0, "task:1", {}, "skip finished"),
        (None, "task:1", {}, "create drift"),
        (0, "task:2", {}, "create"),
        (0, "task:1", {"uid": ""}, "create"),
    ],
)
def test_a_job_that_is_gone(ttl, image, entry, expected):
    scene = Scene().have(s.job(ttlSecondsAfterFinished=ttl))
    scene.remove(s.job())
    scene.entry(s.job(), **entry)
    plan = scene.enable(s.job(image=image, ttlSecondsAfterFinished=ttl))
    assert verdict(plan, s.job()) == expected and Ref.of(s.job()) in plan.inventory.entries


@pytest.mark.parametrize(
    ("rule", "refused", "spoil", "expected"),
    [
        ("Deployment", False, None, "may"),
        ("Deployment", True, None, "delete"),
        ("Job", True, None, "update"),
        ("Deployment", True, lambda scene: scene.entry(SERVER, keep=True), "update"),
        (
            "Deployment",
            True,
            lambda scene: scene.edit(SERVER, annotations={"helm.sh/resource-policy": "keep"}),
            "update",
        ),
        ("Deployment", True, lambda scene: scene.edit(SERVER, labels={"addonctl.dev/owner": None}), "may"),
        ("Deployment", True, lambda scene: scene.put(owned_by(s.claim(), scene.get(SERVER))), "blocks cascade"),
    ],
)
def test_recreate(rule, refused, spoil, expected):
    scene = Scene().have(SERVER)
    scene.feedback = ApplyFeedback(immutable={scene.get(SERVER)["metadata"]["uid"] if refused else "another"})
    assert not written(scene.enable(SERVER, recreate=[{"kind": rule}]))
    spoil and spoil(scene)
    plan = scene.enable(s.deployment(app="renamed"), recreate=[{"kind": rule}])
    assert ("may" if step_for(plan, SERVER).recreatable else verdict(plan, SERVER)) == expected


def test_the_order_of_installing():
    token = s.secret("token") | {"type": "kubernetes.io/service-account-token"}
    binding = s.make("rbac.authorization.k8s.io/v1", "RoleBinding", "binding")
    objects = [s.crd(), s.account(), SERVER, s.custom(), s.webhook()]
    plan = Scene().enable(*objects, token, binding, s.api_service())
    stages = [step_for(plan, each).stage for each in objects]
    assert stages == sorted(set(stages))
    assert [step_for(plan, each).stage for each in (s.namespace(), token, s.api_service())] == stages[::2]


def test_without_a_rule_nothing_may_be_recreated():
    assert not step_for(Scene().have(SERVER).enable(s.deployment(app="renamed")), SERVER).recreatable


def test_health_is_read_for_what_is_not_written():
    scene = Scene().have(SERVER, MAP)
    plan = scene.enable(SERVER, MAP)
    assert [(step_for(plan, each).health, bool(step_for(plan, each).message)) for each in (SERVER, MAP)] == [
        ("progressing", True),
        ("ready", False),
    ]
    assert not step_for(scene.enable(s.deployment(image="new"), MAP), SERVER).health


def test_the_token_is_added_beside_the_sources_annotations():
    noted = with_meta(MAP, annotations={"a": "b"})
    assert with_token(noted, "t") == with_meta(MAP, annotations={"a": "b", "addonctl.dev/token": "t"})


@pytest.mark.parametrize("entry", [{"kept": Reason.KEEP_POLICY}, {"hook": True}, {"digest": ""}])
def test_a_job_counts_as_finished_only_if_it_was_applied_as_one(entry):
    job = s.job(ttlSecondsAfterFinished=0)
    scene = Scene().have(job, revision="r")
    scene.remove(job)
    scene.entry(job, revision="r", **entry)
    assert verdict(scene.enable(job, revision="r"), job) == "create"


@pytest.mark.parametrize(("kind", "expected"), [("Job", "skip finished"), ("Pod", "create drift")])
def test_a_job_with_a_generated_field_is_known_by_its_input(kind, expected):
    def made(image):
        return (
            s.job(image=image, ttlSecondsAfterFinished=0)
            | {"kind": kind}
            | ({"apiVersion": "v1"} if kind == "Pod" else {})
        )

    scene = Scene().have(made("1"), twin=(made("2"),), revision="r")
    scene.remove(made("1"))
    assert verdict(scene.enable(made("3"), twin=(made("4"),), revision="r"), made("1")) == expected


def test_ignored_replicas_are_neither_repaired_nor_recorded():
    rules = {"ignoreFields": [{"kind": "Deployment", "paths": ["/spec/replicas"]}]}
    scene = Scene().have(SERVER, **rules)
    scene.put(scene.get(SERVER) | {"spec": SERVER["spec"] | {"replicas": 5}})
    assert (verdict(scene.enable(SERVER, **rules), SERVER), scene.entry(SERVER).replicas) == ("unchanged", None)


def test_only_an_autoscaler_excuses_replicas():
    lookalike = s.custom() | {"spec": s.autoscaler()["spec"]}
    scene = Scene().have(s.crd(), SERVER, lookalike)
    scene.put(scene.get(SERVER) | {"spec": SERVER["spec"] | {"replicas": 5}})
    assert verdict(scene.enable(s.crd(), SERVER, lookalike), SERVER) == "update drift"


def test_a_change_of_input_leaves_the_entries_of_plain_objects_alone():
    scene = Scene().have(MAP, revision="1")
    assert scene.enable(MAP, revision="2").inventory.entries == scene.inventories["app"].entries


def test_roles_come_before_their_bindings_and_policies_with_the_webhooks():
    binding = s.make("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "binding", "")
    policy = s.make("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "policy", "")
    assert stage_of(Ref.of(binding)) > stage_of(Ref.of(s.cluster_role()))
    assert stage_of(Ref.of(policy)) == stage_of(Ref.of(s.webhook()))


def test_a_long_list_is_cut_with_a_count():
    assert [listed(names, 2) for names in ("ba", "edcba")] == ["a, b", "a, b and 3 more"]


def test_a_body_is_read_in_the_version_that_the_source_has():
    scene = Scene().have(s.autoscaler())
    scene.enable(s.autoscaler() | {"spec": {}})
    assert {each.version for each in scene.asked if isinstance(each, Read) and each.full} == {"v2"}


def test_replicas_that_are_no_number_are_not_recorded():
    assert Scene().have(s.crd(), s.custom(replicas="auto")).entry(s.custom()).replicas is None


def ended(scene, job, condition):
    return scene.put(scene.get(job) | {"status": conditions(condition)})


@pytest.mark.parametrize(
    ("ttl", "condition", "failure"), [(1, "Failed", "failed"), (1, "Complete", ""), (None, "Failed", "")]
)
def test_a_jobs_failure_outlives_its_ttl_and_a_new_revision_tries_again(ttl, condition, failure):
    job = s.job(ttlSecondsAfterFinished=ttl)
    scene = Scene().have(job, revision="r")
    ended(scene, job, condition)
    scene.inventories["app"] = scene.enable(job, revision="r").inventory
    assert scene.entry(job).failure == failure
    scene.remove(job)
    step = step_for(scene.enable(job, revision="r"), job)
    assert (step.writes, step.health == "failed", "TTL" in step.message) == (not ttl, bool(failure), bool(ttl))
    assert step_for(scene.enable(job, revision="new"), job).writes is bool(failure or not ttl)


@pytest.mark.parametrize(
    ("obj", "condition", "recreatable"),
    [(s.job(), "Complete", True), (s.job(), "Other", False), (SERVER, "Failed", False)],
)
def test_only_a_finished_job_may_be_recreated_unasked(obj, condition, recreatable):
    scene = Scene().have(obj)
    ended(scene, obj, condition)
    assert step_for(scene.enable(with_meta(obj, labels={"a": "b"})), obj).recreatable is recreatable


def test_an_empty_render_that_is_skipped_says_what_stays():
    assert "nothing is installed" in Scene().ask(enable.skipped).warnings[0]
    plan = Scene().have(MAP).ask(enable.skipped)
    assert (verdict(plan, MAP), "disable it" in plan.warnings[0]) == ("keep empty", True)


def test_an_autoscaled_object_that_has_no_replicas_yet_gets_the_sources():
    scene = Scene(s.autoscaler()).have(s.deployment())
    assert body(scene.enable(SERVER), SERVER)["spec"]["replicas"] == 2
