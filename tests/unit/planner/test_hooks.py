"""planner/apply/hooks.py."""

import base64
from dataclasses import replace

import pytest

from addonctl.model.objects import Ref
from addonctl.planner.plan import Stage
from tests.support.scenes import MARKS, Scene, body, edited, s, step_for, verdict, written
from tests.support.shapes import conditions, hook, owned_by, with_meta

MAP, ALL = s.config_map(), ["pre-install", "post-install", "pre-upgrade", "post-upgrade"]
JOB = hook(s.job(), "pre-upgrade")


def upgrading(*hooks):
    """The hooks' objects are there from an earlier revision."""
    scene = Scene().have(MAP, *(with_meta(each, annotations={}) for each in hooks))
    scene.record(revision="earlier")
    return scene


def plan_of(scene, *hooks):
    return scene.enable(MAP, *hooks, hooks=ALL, revision="new")


def started(obj, status):
    scene = upgrading(obj)
    live = scene.get(obj)
    scene.remove(obj)
    scene.record(hooks=plan_of(scene, obj).inventory.hooks)
    scene.put(live | {"status": status})
    return scene


def test_one_hook_runs_at_a_time_in_order_and_later_stages_wait():
    hooks = [
        hook(s.job("b"), "pre-install"),
        hook(s.account("b"), "pre-install"),
        hook(s.job("c"), "pre-install", weight="-1"),
        hook(s.job("a"), "post-install"),
        JOB,
    ]
    steps = [step for step in plan_of(Scene(), *hooks).steps if step.reason == "hook"]
    assert [(str(step.ref), step.stage, step.writes, bool(step.waits)) for step in steps] == [
        ("Job/ns/c", Stage.PRE_HOOKS, True, True),
        ("ServiceAccount/ns/b", Stage.PRE_HOOKS, False, True),
        ("Job/ns/b", Stage.PRE_HOOKS, False, True),
        ("Job/ns/a", Stage.POST_HOOKS, False, True),
    ]


def test_nothing_runs_for_an_event_that_is_not_listed_or_a_revision_that_is_applied():
    both = hook(s.job(), "pre-install,post-install")
    assert step_for(Scene().enable(MAP, both, hooks=["post-install"]), both).stage is Stage.POST_HOOKS
    assert verdict(Scene().enable(MAP, both), both) == "skip hook"
    scene = Scene().have(MAP, JOB, hooks=ALL, revision="new")
    assert verdict(plan_of(scene, JOB), JOB) is None
    assert verdict(scene.enable(MAP, JOB, hooks=ALL, revision="newer"), JOB) == "create hook"


@pytest.mark.parametrize(
    ("obj", "spoil", "expected"),
    [
        (JOB, None, "delete hook"),
        (hook(s.job(), "pre-upgrade", delete_policy="hook-failed"), None, "delete hook"),
        (hook(s.account(), "pre-upgrade"), None, "delete hook"),
        (hook(s.account(), "pre-upgrade", delete_policy="hook-failed"), None, "update hook"),
        (hook(s.claim(), "pre-upgrade"), None, "update hook"),
        (JOB, lambda scene: scene.edit(JOB, labels={"addonctl.dev/addon": None}), "blocks foreign"),
        (JOB, lambda scene: scene.edit(JOB, uid="new"), "adopt hook"),
        (JOB, lambda scene: scene.entry(JOB, keep=True), "blocks keep-policy"),
        (JOB, lambda scene: scene.put(owned_by(s.claim(), scene.get(JOB))), "blocks cascade"),
    ],
)
def test_what_an_earlier_revision_left(obj, spoil, expected):
    scene = upgrading(obj)
    spoil and spoil(scene)
    plan = plan_of(scene, obj)
    assert verdict(plan, obj) == expected
    assert plan.blocked or step_for(plan, obj).waits


@pytest.mark.parametrize(
    ("policy", "status", "expected", "failed"),
    [
        ("", {}, "unchanged hook", False),
        ("", conditions("Complete"), None, False),
        ("hook-succeeded", conditions("Complete"), "delete hook", False),
        ("hook-failed", conditions("Complete"), None, False),
        ("hook-succeeded", conditions("Failed"), "unchanged hook", True),
        ("hook-failed", conditions("Failed"), "delete hook", True),
    ],
)
def test_how_a_job_ends(policy, status, expected, failed):
    job = hook(s.job(), "pre-upgrade", delete_policy=policy)
    plan = plan_of(started(job, status), job)
    assert verdict(plan, job) == expected
    assert expected is None or (step_for(plan, job).failed, bool(step_for(plan, job).waits or failed)) == (failed, True)


@pytest.mark.parametrize(("phase", "expected"), [("Running", "unchanged hook"), ("Succeeded", None)])
def test_a_pod_counts_once_it_has_ended(phase, expected):
    pod = hook(s.make("v1", "Pod", "pod"), "pre-upgrade")
    assert verdict(plan_of(started(pod, {"phase": phase}), pod), pod) == expected


def test_a_hook_that_is_updated_in_place_is_done_only_once_it_needs_no_write():
    account = hook(s.account(), "pre-upgrade", delete_policy="hook-failed")

    def progress(scene):
        return [state for key, state in plan_of(scene, account).inventory.hooks.items() if "ServiceAccount" in key]

    scene = upgrading(account)
    assert progress(scene) == ["started"]
    step = step_for(plan_of(scene, account), account)
    scene.entry(account, digest=step.entry.digest)
    assert progress(scene) == ["done"]
    assert verdict(plan_of(scene, account), account) is None


def test_a_finished_hook_is_not_run_again_and_its_ttl_becomes_a_delete():
    job = hook(s.job(ttlSecondsAfterFinished=0), "pre-upgrade")
    assert "ttlSecondsAfterFinished" not in step_for(plan_of(upgrading(), job), job).body["spec"]
    scene = started(job, conditions("Complete"))
    plan = plan_of(scene, job)
    assert verdict(plan, job) == "delete hook"
    scene.inventories["app"] = plan.inventory
    for change in ({"uid": "replaced", "labels": MARKS}, None):
        scene.edit(job, **change) if change else scene.remove(job)
        assert not written(plan_of(scene, job))
    assert Ref.of(job) not in plan_of(scene, job).inventory.entries
    assert verdict(scene.enable(MAP, job, hooks=ALL, revision="newer"), job) == "create hook"


def test_a_hooks_entry_stays_while_its_create_may_be_on_its_way_or_it_is_ours():
    scene = upgrading(JOB)
    assert Ref.of(JOB) in plan_of(scene, JOB).inventory.entries
    scene.remove(JOB)
    scene.inventories["app"] = scene.inventories["app"].with_entries([replace(scene.entry(JOB), uid="", token="t")])
    assert plan_of(scene, JOB).inventory.entries[Ref.of(JOB)].token == "t"


def test_an_event_is_done_once_its_hooks_are_cleaned_up_and_then_nothing_is_read():
    job = hook(s.job(), "pre-upgrade", delete_policy="hook-succeeded")
    scene = started(job, conditions("Complete"))
    scene.record(hooks=scene.inventories["app"].hooks | {"older pre-upgrade": "done"})
    scene.inventories["app"] = plan_of(scene, job).inventory
    assert verdict(plan_of(scene, job), job) == "delete hook"
    live = scene.get(job)
    scene.remove(job)
    scene.record(hooks=plan_of(scene, job).inventory.hooks)
    assert "older pre-upgrade" not in scene.inventories["app"].hooks
    scene.put(live)
    assert verdict(plan_of(scene, job), job) is None


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda scene, job: scene.put(owned_by(s.claim(), scene.get(job))), "blocks cascade"),
        (lambda scene, job: scene.record(entries={}), None),
    ],
)
def test_a_finished_hook_is_deleted_under_the_same_guards_as_any_object(spoil, expected):
    job = hook(s.job(), "pre-upgrade", delete_policy="hook-succeeded")
    scene = started(job, conditions("Complete"))
    scene.inventories["app"] = plan_of(scene, job).inventory
    spoil(scene, job)
    assert verdict(plan_of(scene, job), job) == expected


@pytest.mark.parametrize("obj", [JOB, hook(s.account(), "pre-upgrade", delete_policy="hook-failed")])
def test_a_hook_that_is_being_deleted_is_awaited_and_not_counted(obj):
    scene = started(obj, conditions("Complete"))
    scene.edit(obj, deletionTimestamp="now")
    step = step_for(plan_of(scene, obj), obj)
    assert (step.action, step.writes, bool(step.waits)) == ("delete", False, True)


def test_a_hooks_messages_say_what_to_do():
    jobs = [hook(s.job(event), event) for event in ("pre-install", "post-upgrade", "test")]
    plan = Scene().enable(MAP, *jobs)
    assert ["spec.hooks" in step_for(plan, job).message for job in jobs] == [True, True, False]
    assert step_for(plan_of(upgrading(), JOB), JOB).message == "runs for pre-upgrade."
    assert "kubectl logs" in step_for(plan_of(started(JOB, conditions("Failed")), JOB), JOB).message


PEM = base64.b64encode(b"-----BEGIN CERTIFICATE-----").decode()
BY_ADDRESS = {"name": "far", "clientConfig": {"url": "https://a.example/"}}


@pytest.mark.parametrize(
    ("obj", "runs"),
    [
        (s.webhook(), True),
        (s.webhook() | {"webhooks": [BY_ADDRESS, *s.webhook()["webhooks"]]}, True),
        (s.webhook() | {"webhooks": [BY_ADDRESS]}, False),
        (s.webhook(caBundle=PEM), False),
        (with_meta(s.webhook(), annotations={"cert-manager.io/inject-ca-from": "a/b"}), False),
        (s.api_service(), False),
        (MAP, False),
    ],
)
def test_a_hook_runs_again_for_a_repaired_object_whose_bundle_only_a_hook_fills(obj, runs):
    job = hook(s.job(), "post-install")
    scene = Scene().have(s.account(), obj, hooks=ALL, revision="r")

    def plan():
        return scene.enable(s.account(), obj, job, hooks=ALL, revision="r")

    edited(scene, obj, webhooks=[], data={})
    assert verdict(plan(), job) is None
    scene.remove(obj)
    assert verdict(plan(), job) == ("create hook" if runs else None)
    assert scene.enable(s.account(), obj, hooks=ALL, revision="r").inventory.hooks == {}
    progress = plan().inventory.hooks
    scene.record(entries={})
    assert verdict(plan(), job) is None
    scene.record(hooks=progress)
    assert verdict(plan(), job) == ("create hook" if runs else None)


@pytest.mark.parametrize(("listed", "event"), [(ALL, "post-upgrade"), (["post-install"], "post-install")])
def test_a_repair_prefers_the_hook_for_upgrades_and_runs_none_during_a_rollback(listed, event):
    job = hook(s.job(), "post-install,post-upgrade")
    scene = Scene().have(s.webhook(), hooks=listed, revision="r")
    scene.remove(s.webhook())
    assert step_for(scene.enable(s.webhook(), job, hooks=listed, revision="r"), job).message == f"runs for {event}."
    scene.given(rolled_back=True, rolling_back=True)
    assert verdict(scene.enable(s.webhook(), job, hooks=listed, revision="r"), job) is None


def test_hooks_of_one_name_for_two_events_each_have_their_own_body():
    def pair(random):
        return hook(s.config_map(key=random), "pre-install"), hook(s.config_map(key="fixed"), "pre-upgrade")

    options = {"twin": (s.account(), *pair("twin")), "hooks": ALL}
    assert body(Scene().enable(s.account(), *pair("random"), **options), MAP)["data"] == {"key": "random"}
    assert body(Scene().have(s.account()).enable(s.account(), *pair("random"), **options), MAP)["data"] == {
        "key": "fixed"
    }


@pytest.mark.parametrize(("events", "early"), [("pre-install,post-install", True), ("post-install", False)])
def test_an_object_that_is_also_an_earlier_hook_is_written_before_the_hooks(events, early):
    for objects in ([MAP, hook(MAP, events)], [hook(MAP, events), MAP]):
        assert (step_for(Scene().enable(*objects, hooks=ALL), MAP).stage is Stage.FOR_HOOKS) is early


def test_install_hooks_that_are_not_run_warn_with_the_line_that_runs_them():
    jobs = hook(s.job(), "pre-install"), hook(s.job(), "test")
    (warning,) = Scene().enable(MAP, *jobs, hooks=["post-upgrade"]).warnings
    assert '"hooks: [pre-install, post-upgrade]"' in warning
    assert Scene().enable(MAP, JOB).warnings == ()


@pytest.mark.parametrize(("was_hook", "expected"), [(False, "keep hook"), (True, "delete")])
def test_an_object_that_becomes_a_hook_that_is_not_run_stays(was_hook, expected):
    scene = Scene().have(MAP, s.job())
    scene.entry(s.job(), hook=was_hook)
    assert verdict(scene.enable(MAP, JOB), JOB) == expected


def test_a_hook_that_others_rely_on_is_not_replaced():
    scene = upgrading(JOB)
    scene.edit(JOB, labels={"kustomize.toolkit.fluxcd.io/prune": "disabled"})
    assert verdict(plan_of(scene, JOB), JOB) == "blocks keep-policy"
