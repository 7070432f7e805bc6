"""planner/owners/drivers.py, and what handover.py makes of it."""

import pytest

from addonctl.model.inventory import ControllerId, Inventory
from addonctl.model.objects import Ref
from addonctl.model.state import State
from addonctl.planner.observed import Wants
from addonctl.planner.owners import drivers
from tests.support.scenes import Scene, Sibling, leave, s, verdict

MAP = s.config_map()
HERE, THERE = ControllerId("here", "c"), ControllerId("there", "c")


def applied_by(driver, controller=None):
    return Inventory("app", driver=driver, controller=controller)


@pytest.mark.parametrize(
    ("inventory", "shown"),
    [
        (applied_by("cli", HERE), "cli"),
        (applied_by("controller"), "controller"),
        (applied_by("fleet/f", HERE), "fleet/f as c from here"),
        (applied_by("embedded", ControllerId("", "c")), "embedded as c"),
    ],
)
def test_how_a_driver_is_shown(inventory, shown):
    assert drivers.describe(inventory) == shown


@pytest.mark.parametrize(
    ("asking", "inventory", "force", "yields"),
    [
        ("cli", applied_by("controller"), False, True),
        ("cli", applied_by("controller"), True, False),
        ("cli", applied_by("cli"), False, False),
        ("cli", None, False, False),
        ("controller", applied_by("fleet/f"), False, False),
    ],
)
def test_a_command_yields_to_a_controller(asking, inventory, force, yields):
    assert bool(drivers.yields_to_controller(Sibling(State.ENABLED, driver=asking), inventory, force=force)) is yields


@pytest.mark.parametrize(
    ("asking", "state", "inventory", "words"),
    [
        ("fleet/f", "disabled", None, []),
        ("cli", "disabled", applied_by("fleet/f", THERE), []),
        ("fleet/f", "disabled", applied_by("fleet/g", HERE), []),
        ("fleet/f", "disabled", applied_by("fleet/f"), []),
        ("fleet/f", "enabled", applied_by("cli"), []),
        ("fleet/f", "disabled", applied_by("cli"), ["a command applied"]),
        ("fleet/f", "enabled", applied_by("fleet/f", THERE), ["(fleet/f as c from there)", "adopt --fleet f app"]),
        ("controller", "enabled", applied_by("fleet/f"), ["(fleet/f)", "adopt -f FILE app --force"]),
        ("controller", "enabled", applied_by("cli", THERE), ["(handed to there as c)"]),
    ],
)
def test_a_controller_acts_only_on_what_is_its_own(asking, state, inventory, words):
    refusal = drivers.refusal(Sibling(State(state), driver=asking, controller=HERE), inventory)
    assert bool(refusal) is bool(words) and all(each in refusal for each in words)


@pytest.mark.parametrize(
    ("inventory", "heir", "changes"),
    [
        (None, HERE, False),
        (applied_by("cli"), HERE, False),
        (applied_by("cli", THERE), HERE, True),
        (applied_by("controller"), None, True),
        (applied_by("controller", HERE), HERE, False),
    ],
)
def test_when_adopt_takes_an_addon_from_a_controller(inventory, heir, changes):
    assert drivers.changes_hands(inventory, heir) is changes


@pytest.mark.parametrize(
    ("asking", "record", "expected"),
    [
        ("cli", {"driver": "controller"}, "blocks foreign"),
        ("controller", {"driver": "cli"}, "blocks foreign"),
        ("controller", {"driver": "cli", "state": State.DISABLED}, "adopt handover"),
        ("controller", {"driver": "controller"}, "adopt handover"),
        ("cli", {"entries": {}}, "blocks foreign"),
        ("cli", None, "blocks foreign"),
    ],
)
def test_our_documents_give_away_only_what_we_installed_under_a_siblings_name(asking, record, expected):
    scene = Scene(s.namespace()).have(MAP, name="giver")
    scene.record("giver", **record) if record else scene.inventories.clear()
    scene.sibling("giver", "disabled", driver=asking)
    assert verdict(scene.enable(MAP), MAP) == expected


def test_what_the_addons_own_later_revision_wants_is_not_pruned():
    scene = Scene().have(MAP, s.service())
    scene.own, scene.answers = {"pending": True}, {Wants("app"): frozenset({Ref.of(MAP)})}
    assert [verdict(leave(scene, "prune"), each) for each in (MAP, s.service())] == ["keep handover", "delete"]
