"""planner/delete/holds.py and notices.py."""

from dataclasses import replace

import pytest

from addonctl.model.assignment import Refusal
from addonctl.model.objects import Ref
from addonctl.model.results import Action, Phase
from addonctl.model.state import State
from addonctl.planner.delete import holds
from addonctl.planner.plan import Plan, Stage, Step
from tests.support.scenes import Scene, both_ways, leave, s, step_for, verdict, written
from tests.support.shapes import with_meta

MAP, REF = s.config_map(), Ref.of(s.config_map())
BOTH = frozenset({REF, holds.DISABLING})
BY_HAND, BY_TURN = Refusal(Phase.BLOCKED, "approve it"), Refusal(Phase.PROGRESSING, "its turn")


def delayed(scene, plan):
    return scene.ask(lambda at: holds.delayed(at, plan))


@pytest.mark.parametrize(
    ("supplied", "pruned", "recorded"),
    [
        ({"a": False, "b": True, "c": False}, "keep values", ("a", "b")),
        ({"a": True, "c": False}, "delete", ("a",)),
        ({}, "delete", ()),
    ],
)
def test_values_that_were_there_and_are_not_hold_a_prune_and_no_removal(supplied, pruned, recorded):
    scene = Scene().have(MAP, s.claim()).given(supplied=supplied)
    scene.record(values=("a",))
    plan = leave(scene, "prune")
    assert (verdict(plan, MAP), plan.inventory.values, plan.blocked) == (pruned, recorded, False)
    assert any("a prune is held: ConfigMap/ns/settings" in each for each in plan.warnings) is (pruned != "delete")
    assert verdict(scene.disable(), MAP) == "delete"


def test_lost_values_are_forgotten_once_they_hold_nothing():
    scene = Scene().have(MAP).given(supplied={"a": False})
    scene.record(values=("a",))
    assert scene.enable(MAP).inventory.values == ()
    assert Scene().given(supplied={"a": False}).ask(holds.lost_values) == []


@both_ways
def test_a_sibling_that_cannot_be_told_holds_only_deletes_that_are_yet_to_be_sent(how):
    scene = Scene().have(MAP).given(unknown_siblings=("other",))
    plan = leave(scene, how)
    assert verdict(plan, MAP) == {"prune": "keep handover", "disable": "blocks handover"}[how]
    assert len(plan.warnings) == (how == "prune")
    assert verdict(leave(scene.given(unknown_siblings=("app",)), how), MAP) == "delete"
    scene.given(unknown_siblings=("other",)).edit(MAP, deletionTimestamp="now")
    assert verdict(leave(scene, how), MAP) == "delete"


@pytest.mark.parametrize(
    ("overdue", "unapproved", "expected", "waits"),
    [
        (None, None, "delete", ""),
        (BOTH, None, "delete", ""),
        (BOTH | {Ref.of(s.account())}, None, "delete", ""),
        (frozenset({REF}), None, "delete delay", "the removal delay to pass"),
        (frozenset(), BY_TURN, "delete delay", "the removal delay to pass"),
        (BOTH, BY_TURN, "delete approval", "its turn"),
        (frozenset(), BY_HAND, "blocks approval", ""),
    ],
)
def test_a_removal_begins_once_it_is_overdue_and_approved(overdue, unapproved, expected, waits):
    scene = Scene().have(MAP).given(overdue=overdue, unapproved=unapproved)
    plan = delayed(scene, scene.disable())
    assert (verdict(plan, MAP), plan.waits, plan.due) == (expected, waits, BOTH)
    assert (bool(written(plan)), verdict(plan, s.namespace())) == (expected == "delete", "keep namespace")


def test_approval_is_asked_only_to_begin_a_removal_that_deletes():
    scene = Scene().have(MAP).given(unapproved=BY_HAND)
    assert verdict(delayed(scene, leave(scene, "prune")), MAP) == "delete"
    scene.record(state=State.DISABLED)
    plan = delayed(scene, scene.disable())
    assert (verdict(plan, MAP), plan.due) == ("delete", {REF})
    scene = Scene().have(s.claim()).given(unapproved=BY_TURN)
    assert delayed(scene, scene.disable()).waits == ""
    assert delayed(Scene(), Plan()).due == delayed(Scene(), scene.disable()).due == set()


def test_a_delayed_prune_holds_up_no_write_and_a_blocked_plan_stays_as_it_is():
    scene = Scene().have(MAP).given(overdue=frozenset())
    prune = leave(scene, "prune")
    plan = delayed(scene, prune)
    assert (verdict(plan, MAP), written(plan), plan.waits, plan.due) == ("delete delay", {"anchor"}, "", {REF})
    assert verdict(delayed(scene, replace(prune, refusal="no")), MAP) == "delete"


@pytest.mark.parametrize(
    ("stage", "due"),
    [(Stage.UNBLOCK, True), (Stage.WORKLOADS, False), (Stage.POST_HOOKS, False), (Stage.REMOVE_CUSTOM_RESOURCES, True)],
)
def test_what_is_deleted_to_be_made_again_is_not_delayed(stage, due):
    plan = Plan((Step(REF, Action.DELETE, stage=stage, propagation="Background"),))
    assert bool(delayed(Scene(), plan).due) is due
    assert not delayed(Scene(), Plan((Step(REF, Action.DELETE, stage=stage),))).due


BALANCER = s.service(type="LoadBalancer")


@both_ways
@pytest.mark.parametrize(
    ("ingress", "address"), [([{"ip": "192.0.2.1"}, {"hostname": "a.example"}], " 192.0.2.1, a.example."), (None, ".")]
)
def test_a_delete_names_the_address_that_it_gives_up(how, ingress, address):
    scene = Scene().have(BALANCER, s.service("plain"), MAP | {"spec": BALANCER["spec"]})
    scene.put(scene.get(BALANCER) | {"status": {"loadBalancer": {"ingress": ingress}}})
    (warning,) = leave(scene, how).warnings
    assert f"Service/ns/server gives up its load balancer's address{address}" in warning


@pytest.mark.parametrize(
    ("wanted", "warns"), [(BALANCER, False), (with_meta(BALANCER, labels={"a": "b"}), False), (s.service(), True)]
)
def test_an_update_warns_only_if_the_service_stops_being_a_load_balancer(wanted, warns):
    assert bool(Scene().have(BALANCER).enable(wanted).warnings) is warns


def test_a_move_to_another_namespace_names_the_data_that_stays_there():
    def left(*wanted):
        return [each for each in scene.enable(s.namespace("new"), *wanted).warnings if "behind" in each]

    moved, kept = with_meta(MAP, namespace="new"), s.claim("kept")
    scene = Scene().have(s.namespace("new"), MAP, s.cluster_role())
    assert left(moved) == []
    scene.have(s.namespace("new"), MAP, kept, with_meta(kept, name="far", namespace="new"))
    scene.put(s.claim("users"))
    (warning,) = left(moved)
    assert '"ns" to "new" leaves PersistentVolumeClaim/ns/kept, PersistentVolumeClaim/ns/users behind' in warning
    assert left(s.account()) == []
    scene.have(s.namespace("new"), MAP, moved)
    assert left(with_meta(moved, labels={"a": "b"})) == []
    assert step_for(scene.enable(s.namespace("new"), moved), MAP).propagation


def test_lost_values_are_remembered_when_all_that_left_is_held():
    scene = Scene().have(MAP).given(supplied={"a": False})
    scene.record(values=("a",))
    assert leave(scene, "prune").inventory.values == ("a",)
