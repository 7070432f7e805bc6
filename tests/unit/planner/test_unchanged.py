"""planner/unchanged.py: a checkpoint confirms only what a full plan would leave alone."""

from dataclasses import replace

import pytest

from addonctl.model.objects import Ref
from addonctl.model.redaction import Redactor
from addonctl.model.rendered import Capabilities
from addonctl.model.results import Action, Reason
from addonctl.planner import enable, unchanged
from addonctl.planner.plan import Step
from tests.support.scenes import MARKS, Scene, edited, managed, s, scale, verdict, written
from tests.support.shapes import hook, with_meta

MAP, SERVER, TIMED = s.config_map(), s.deployment(replicas=2), s.job(ttlSecondsAfterFinished=1)
THEIRS, HOOK, KEPT = s.account("theirs"), hook(s.job("hook"), "post-upgrade"), s.claim("kept")
WANTED = (MAP, SERVER, TIMED, s.secret(), s.crd(), s.custom(), s.crd("Shared"), THEIRS, HOOK, hook(s.job("t"), "test"))
SPEC = {"hooks": ["post-upgrade"], "conflictsWith": [{"kind": "ServiceAccount"}]}


def draft(scene, *wanted, capabilities=None, change=lambda plan: plan, **options):
    addon, desired = scene.desired(*wanted, **options)
    at, plan = scene.settle(addon, lambda at: (at, enable.plan(at, desired, Redactor(()))))
    return unchanged.draft(at, desired, change(plan), "", capabilities)


def confirm(scene, checkpoint, **spec):
    return scene.ask(lambda at: unchanged.plan(at, checkpoint), **spec)


def at_rest():
    scene = Scene(s.namespace(), s.crd("Shared")).have(KEPT)
    scene.put(THEIRS)
    scene.have(*WANTED, **SPEC)
    return scene


def said(plan):
    return {step.ref: (step.action, step.reason, step.message) for step in plan.steps}


HARMLESS = {
    "nothing": lambda scene: None,
    "a label of someone else": lambda scene: scene.edit(MAP, labels={"a": "b"}),
    "an expired Job": lambda scene: scene.remove(TIMED),
    "an autoscaler's replicas": lambda scene: (scale(scene, SERVER, 5), scene.put(s.autoscaler())),
    "another generation of a foreign object": lambda scene: scene.edit(THEIRS, generation=2),
}
DOUBTFUL = {
    "an edit": lambda scene: edited(scene, MAP, data={}),
    "a delete": lambda scene: scene.remove(MAP),
    "a delete that has begun": lambda scene: scene.edit(MAP, deletionTimestamp="now"),
    "a restore": lambda scene: scene.edit(MAP, uid="new"),
    "a scale": lambda scene: scale(scene, SERVER, 5),
    "stringData": lambda scene: scene.put(managed(scene.get(s.secret()), "user", {"stringData": {}})),
    "a lost entry": lambda scene: scene.record(entries={}),
    "a lost entry of an expired Job": lambda scene: (scene.remove(TIMED), scene.record(entries={})),
    "a lost entry of an object that is there": lambda scene: scene.inventories.update(
        app=scene.inventories["app"].with_entries([], [Ref.of(MAP)])
    ),
    "no inventory": lambda scene: scene.inventories.clear(),
    "an API that is gone": lambda scene: scene.unserved.add(s.crd()["metadata"]["name"]),
    "a stale API": lambda scene: setattr(scene, "stale", frozenset({"apps"})),
    "a foreign object that is gone": lambda scene: scene.remove(THEIRS),
    "a foreign object that got our label": lambda scene: scene.edit(THEIRS, labels=MARKS),
    "a foreign CRD that changed": lambda scene: scene.edit(s.crd("Shared"), generation=2),
    "a kept object that is gone": lambda scene: scene.remove(KEPT),
    "a new conflict": lambda scene: scene.put(s.account("rival")),
}


@pytest.mark.parametrize("change", HARMLESS)
def test_a_checkpoint_says_what_a_full_plan_says(change):
    scene = at_rest()
    checkpoint = draft(scene, *WANTED, **SPEC)
    HARMLESS[change](scene)
    full = scene.enable(*WANTED, **SPEC)
    assert not written(full) and said(confirm(scene, checkpoint, **SPEC)) == said(full)


@pytest.mark.parametrize("change", DOUBTFUL)
def test_a_checkpoint_is_in_doubt_after(change):
    scene = at_rest()
    checkpoint = draft(scene, *WANTED, **SPEC)
    DOUBTFUL[change](scene)
    assert confirm(scene, checkpoint, **SPEC) is None


@pytest.mark.parametrize(
    "step",
    [{"blocking": True}, {"waits": "x"}, {"failed": True}, {"reason": Reason.NEWER}, {"reason": Reason.SCALE_DOWN}],
)
def test_a_plan_that_is_not_through_leaves_no_checkpoint(step):
    extra = Step(Ref.of(s.account()), Action.KEEP, **step)
    assert draft(Scene(), MAP, change=lambda plan: replace(plan, steps=(*plan.steps, extra))) is None
    assert draft(Scene(), MAP, change=lambda plan: replace(plan, waits="x")) is None


def test_what_cannot_be_described_leaves_no_checkpoint():
    assert draft(Scene(), s.deployment(replicas="2")) is None
    assert draft(Scene(s.namespace()).have(MAP), MAP, conflictsWith=[{"kind": "Namespace"}]) is None


def test_an_external_crd_is_confirmed_while_it_stays_absent_or_as_it_is():
    scene = Scene().have(MAP, s.crd(), crds="external")
    absent = draft(scene, MAP, s.crd(), crds="external")
    assert verdict(confirm(scene, absent, crds="external"), s.crd()) == "skip external"
    scene.put(s.crd())
    assert confirm(scene, absent, crds="external") is None
    scene = Scene().have(MAP, s.crd()).have(MAP, s.crd(), crds="external")
    assert (
        verdict(confirm(scene, draft(scene, MAP, s.crd(), crds="external"), crds="external"), s.crd())
        == "keep external"
    )


def test_what_a_sibling_gives_up_is_taken_unless_it_is_only_the_addons_namespace():
    for wanted, doubt in (([MAP], False), ([MAP, THEIRS], True)):
        scene = Scene().have(THEIRS, name="giver").have(MAP).have(*wanted)
        scene.sibling("giver", "enabled", THEIRS)
        checkpoint = draft(scene, *wanted)
        assert unchanged.supply(checkpoint, "ns").refs == set(map(Ref.of, wanted))
        assert confirm(scene, checkpoint)
        scene.sibling("giver", "disabled")
        assert (confirm(scene, checkpoint) is None) is doubt


def test_a_body_that_was_compared_is_trusted_at_that_version_only():
    scene = Scene().have(s.secret())
    live = scene.put(managed(scene.get(s.secret()), "user", {"stringData": {}}))
    checkpoint = draft(scene, s.secret())
    assert confirm(scene, checkpoint)
    scene.live[Ref.of(live)] = with_meta(live, resourceVersion="2")
    assert confirm(scene, checkpoint) is None
    assert not any(each.compared_at for each in draft(scene, s.secret(password="new")).objects)


def test_replicas_that_are_left_to_others_are_not_compared():
    spec = {"ignoreFields": [{"kind": "Deployment", "paths": ["/spec/replicas"]}]}
    scene = Scene().have(SERVER, **spec)
    scale(scene, SERVER, 5)
    assert confirm(scene, draft(scene, SERVER, **spec), **spec)


def test_a_prune_that_is_due_or_under_way_and_a_spent_hook_are_work():
    scene = Scene().have(MAP, s.account())
    checkpoint = draft(Scene().have(MAP), MAP)
    assert confirm(scene, checkpoint) is None
    scene.edit(s.account(), deletionTimestamp="now")
    assert confirm(scene, checkpoint) is None
    checkpoint = replace(checkpoint, hooks=(Ref.of(s.account()),))
    assert confirm(scene, checkpoint)
    scene.remove(s.account())
    assert confirm(scene, checkpoint) is None


def test_a_checkpoint_holds_for_the_answers_that_the_chart_had():
    scene = Scene().have(MAP)
    checkpoint = draft(scene, MAP, capabilities=Capabilities.of(scene.apis, None))
    assert confirm(scene, checkpoint)
    scene.put(s.crd())
    assert confirm(scene, checkpoint) is None


def test_generated_fields_and_what_only_an_install_renders_are_remembered():
    options = {"twin": (s.secret(key="2"), MAP), "as_upgrade": (s.secret(key="3"),), "revision": "r"}
    scene = Scene()
    checkpoint = draft(scene, s.secret(key="1"), MAP, **options)
    scene.have(s.secret(key="1"), MAP, **options).remove(MAP)
    plan = confirm(scene, checkpoint)
    assert (verdict(plan, MAP), [step.frozen for step in plan.steps if step.frozen]) == (
        "skip finished",
        [("data.key",)],
    )


def test_the_key_follows_the_settings_and_not_the_addons_state():
    def key(**spec):
        return Scene().ask(lambda at: unchanged.input_key(at, "render"), **spec)

    assert key() == key(state="disabled") == key(cleanup="keep") != key(cleanup="deleteUnused")


def test_a_crd_must_still_be_served_although_no_resource_of_it_is_rendered():
    scene = Scene().have(s.crd())
    checkpoint = draft(scene, s.crd())
    scene.unserved.add(s.crd()["metadata"]["name"])
    assert confirm(scene, checkpoint) is None


def test_replicas_are_compared_in_a_kind_whose_health_needs_no_body():
    scaled = MAP | {"spec": {"replicas": 1}}
    scene = Scene().have(scaled)
    checkpoint = draft(scene, scaled)
    scene.put(scene.get(MAP) | {"spec": {"replicas": 2}})
    assert confirm(scene, checkpoint) is None


def test_a_conflict_is_judged_anew_each_time():
    spec = {"conflictsWith": [{"kind": "ServiceAccount"}]}
    scene = Scene().have(MAP)
    scene.put(THEIRS)
    checkpoint = draft(scene, MAP, **spec)
    assert Ref.of(THEIRS) not in {each.ref for each in checkpoint.objects}
    scene.record(installed=False, skipped=((Ref.of(THEIRS), Reason.CONFLICT),))
    assert confirm(scene, checkpoint, **spec) is None


def test_the_key_does_not_follow_the_addons_labels():
    scene, addon = Scene(), Scene().addon()
    labelled = addon.model_copy(update={"metadata": addon.metadata.model_copy(update={"labels": {"a": "b"}})})
    assert len({scene.settle(each, lambda at: unchanged.input_key(at, "")) for each in (addon, labelled)}) == 1


def test_an_external_crd_is_not_among_what_an_addon_would_take_over():
    scene = Scene(s.crd())
    assert unchanged.supply(draft(scene, MAP, s.crd(), crds="external"), "ns").refs == {
        Ref.of(each) for each in (MAP, s.namespace())
    }
