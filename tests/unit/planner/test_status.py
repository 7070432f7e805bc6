"""planner/status.py, and what dependencies.py makes of it."""

import pytest

from addonctl.model.objects import Ref
from addonctl.model.results import Reason
from addonctl.model.state import State
from addonctl.planner import status
from tests.support.scenes import Scene, edited, s, scale, verdict

MAP, SERVER = s.config_map(), s.deployment(replicas=2)


def asked(scene, question):
    return scene.ask(lambda at: question(at.observed, at.inventory, at.owner_labels))


@pytest.mark.parametrize(
    ("obj", "changes", "expected"),
    [
        (MAP, "", "unchanged"),
        (MAP, "gone", "create drift"),
        (MAP, "gone unsent", "create"),
        (MAP, "gone kept", None),
        (MAP, "gone hook", None),
        (MAP, "gone disabled", None),
        (s.job(), "gone", None),
        (MAP, "unlabelled", "skip foreign"),
        (MAP, "replaced", "skip unproven"),
        (MAP, "kept", "keep keep-policy"),
        (MAP, "disabled", "delete"),
        (MAP, "terminating", "delete"),
        (MAP, "edited", "update drift"),
        (MAP, "edited shared", "unchanged"),
        (MAP, "edited unwritten", "unchanged"),
        (SERVER, "", "unchanged"),
        (SERVER, "scaled", "update drift"),
        (SERVER, "scaled autoscaled", "unchanged"),
        (SERVER, "scaled unset", "unchanged"),
    ],
)
def test_what_status_says_of_an_object(obj, changes, expected):
    scene = Scene().have(obj)
    for change in changes.split():
        {
            "gone": lambda: scene.remove(obj),
            "unsent": lambda: scene.entry(obj, uid=""),
            "kept": lambda: scene.entry(obj, kept=Reason.KEEP_POLICY),
            "hook": lambda: scene.entry(obj, hook=True),
            "disabled": lambda: scene.record(state=State.DISABLED),
            "unlabelled": lambda: scene.edit(obj, labels={"addonctl.dev/addon": None}),
            "replaced": lambda: scene.edit(obj, uid="new"),
            "terminating": lambda: scene.edit(obj, deletionTimestamp="now"),
            "edited": lambda: edited(scene, obj),
            "shared": lambda: scene.entry(obj, shared=True),
            "unwritten": lambda: scene.entry(obj, fingerprint=""),
            "scaled": lambda: scale(scene, SERVER, 5),
            "autoscaled": lambda: scene.put(s.autoscaler()),
            "unset": lambda: scene.entry(obj, replicas=None),
        }[change]()
    plan = asked(scene, status.plan)
    assert verdict(plan, obj) == expected
    assert not any(step.writes for step in plan.steps)


@pytest.mark.parametrize(
    ("record", "waits"),
    [
        ({}, False),
        ({"installed": False}, True),
        ({"hooks": {"a": "started"}}, True),
        ({"installed": False, "state": State.DISABLED}, False),
    ],
)
def test_an_unfinished_pass_and_what_it_skipped_show(record, waits):
    scene = Scene().have(MAP)
    scene.record(skipped=((Ref.of(MAP), Reason.HOOK), (Ref.of(s.crd()), Reason.FOREIGN)), **record)
    plan = asked(scene, status.plan)
    assert (bool(plan.waits), verdict(plan, s.crd()), len(plan.steps)) == (waits, "skip foreign", 3)


@pytest.mark.parametrize(
    ("entry", "healthy"), [({}, False), ({"kept": Reason.KEEP_POLICY}, True), ({"hook": True}, True)]
)
def test_an_addon_is_healthy_when_all_that_it_still_runs_is(entry, healthy):
    scene = Scene().have(MAP, SERVER, s.job())
    scene.remove(s.job())
    scene.entry(SERVER, **entry)
    assert asked(scene, lambda observed, inventory, _: status.healthy(observed, inventory)) is healthy


def test_a_dependency_stays_while_its_dependent_has_anything_left_to_remove():
    scene = Scene().have(MAP).have(s.account(), s.claim(), name="top")
    scene.sibling("top", "disabled", depends_on=["app"])
    scene.entry(s.claim(), "top", kept=Reason.VOLUME)
    assert scene.disable().awaited == {"top"}


def test_a_dependency_that_no_longer_renders_counts_as_it_is_installed():
    scene = Scene().have(s.account(), name="base")
    scene.sibling("base", "enabled")
    assert not scene.enable(MAP, dependsOn=["base"]).waits


@pytest.mark.parametrize(
    ("obj", "entry", "gone", "expected"),
    [
        (s.job(), {"failure": "failed"}, True, "skip finished"),
        (MAP, {"once": True}, True, None),
        (MAP, {"once": True}, False, "unchanged"),
        (s.crd(), {"passed_over": "digest"}, False, "keep newer"),
    ],
)
def test_what_is_not_made_again_or_repaired_is_no_drift(obj, entry, gone, expected):
    scene = Scene().have(obj)
    scene.entry(obj, **entry)
    scene.remove(obj) if gone else edited(scene, obj)
    assert verdict(asked(scene, status.plan), obj) == expected
