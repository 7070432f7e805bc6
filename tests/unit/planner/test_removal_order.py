"""planner/delete/order.py: addons that are disabled together."""

import pytest

from addonctl.model.results import Reason
from addonctl.planner.plan import Stage
from tests.support.scenes import Scene, leave, s, step_for, verdict
from tests.support.shapes import with_meta

MAP = s.config_map()


def operator_and_user(state="disabled"):
    scene = Scene().have(s.crd(), s.deployment(), s.custom("Backup", "own")).have(s.custom(), name="user")
    scene.sibling("user", state, MAP)
    return scene


@pytest.mark.parametrize(
    ("state", "entry", "waits"),
    [
        ("disabled", {}, True),
        ("enabled", {}, False),
        ("disabled", {"keep": True}, False),
        ("disabled", {"kept": Reason.FINALIZER}, False),
        ("disabled", {"uid": "another"}, False),
    ],
)
def test_an_operator_stays_until_a_sibling_has_removed_its_resources(state, entry, waits):
    scene = operator_and_user(state)
    scene.sibling("idle", "disabled")
    scene.entry(s.custom(), "user", **entry)
    step = step_for(scene.disable(), s.custom())
    assert (step and (step.awaited, step.stage)) == (("user", Stage.REMOVE_CUSTOM_RESOURCES) if waits else None)
    assert verdict(leave(scene, "prune"), s.custom()) is None


def test_nothing_waits_for_what_goes_later_or_for_another_operators_resources():
    scene = operator_and_user()
    assert verdict(scene.disable(dependsOn=["user"]), s.custom()) is None
    scene.record(crds=())
    assert verdict(scene.disable(), s.custom()) is None
    scene = operator_and_user()
    scene.remove(s.deployment())
    assert verdict(scene.disable(), s.custom()) is None


def test_the_crds_may_be_those_of_an_addon_that_the_operator_depends_on():
    scene = Scene().have(s.crd(), name="crds").have(s.deployment()).have(s.custom(), name="user")
    scene.sibling("crds", "disabled")
    scene.sibling("between", "unmanaged", depends_on=["crds", "app", "unknown"])
    scene.sibling("user", "disabled")
    assert verdict(scene.disable(dependsOn=["between"]), s.custom()) == "skip waiting"


@pytest.mark.parametrize(("state", "expected"), [("disabled", "skip waiting"), ("enabled", "blocks needs-service")])
def test_a_service_waits_for_a_webhook_that_a_sibling_is_removing(state, expected):
    scene = Scene().have(s.service()).have(s.webhook(), name="caller")
    scene.sibling("caller", state, MAP)
    assert verdict(scene.disable(), s.webhook()) == expected


def test_a_webhook_that_calls_a_dependents_service_goes_before_that_addon():
    other, kept = s.webhook("other", service="another"), s.webhook("kept")
    named_alike = MAP | {"spec": {"service": {"namespace": "ns", "name": "server"}}}
    scene = Scene().have(s.webhook(), other, kept, named_alike).have(s.service(), name="top")
    scene.entry(kept, keep=True)
    scene.sibling("top", "disabled", depends_on=["app"])
    plan = scene.disable()
    assert ([step.ref.name for step in plan.steps if step.stage is Stage.UNBLOCK], plan.waits) == (["ns-hook"], "")
    scene.remove(s.webhook())
    assert scene.disable().awaited == {"top"}


@pytest.mark.parametrize(
    ("finalizers", "stage"),
    [
        (["kubernetes.io/pvc-protection", "example.com/x"], Stage.REMOVE_CUSTOM_RESOURCES),
        (["service.kubernetes.io/load-balancer-cleanup"], Stage.REMOVE_REST),
    ],
)
def test_what_has_an_operators_finalizer_goes_while_the_operator_runs(finalizers, stage):
    assert step_for(Scene().have(with_meta(MAP, finalizers=finalizers)).disable(), MAP).stage is stage


def test_an_aggregating_role_goes_before_its_parts():
    whole = s.cluster_role("whole", aggregationRule={})
    scene = Scene().have(whole, s.cluster_role())
    scene.edit(whole, managedFields=[{"manager": "other"}, *scene.get(whole)["metadata"]["managedFields"]])
    plan = scene.disable()
    assert step_for(plan, whole).stage < step_for(plan, s.cluster_role()).stage
