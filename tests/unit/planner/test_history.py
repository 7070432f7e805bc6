"""planner/history.py and objects/revisions.py."""

from dataclasses import replace

import pytest

from addonctl.model.inventory import Inventory
from addonctl.model.objects import Ref
from addonctl.model.results import Reason
from addonctl.model.revision import Ending, HistoryEntry, Pin
from addonctl.planner import history
from addonctl.planner.objects import revisions
from addonctl.planner.plan import Plan, blocker
from tests.support.scenes import Scene, edited, s
from tests.support.shapes import conditions

MAP = s.config_map()
TAGGED = {"": Pin("1", "d", "commit", "v1")}


def entry(revision, ending="progressing", **rest):
    return HistoryEntry(1, revision, 0, "cli", ending, **rest)


def having(*entries):
    return Inventory("app", history=entries)


@pytest.mark.parametrize(
    ("inventory", "expected"),
    [
        (None, False),
        (having(), True),
        (having(entry("new", "applied")), True),
        (having(entry("old", "failed", rollback=True)), True),
        (having(entry("old", "applied", rollback=True)), False),
        (having(entry("old", "failed")), False),
    ],
)
def test_whether_a_cluster_has_yet_to_roll_back(inventory, expected):
    assert history.is_rolling_back(inventory, "old") is expected


def test_a_tag_is_seen_once_it_is_in_the_history():
    seen = having(entry("a", pins=TAGGED))
    cases = ((None, ""), (seen, "v1"), (seen, "v2"), (None, "v1"))
    assert [history.has_seen(*each) for each in cases] == [True, True, False, False]


def endings(scene, *wanted, named=False, name="b", pins=None, **changes):
    plan, new = replace(scene.enable(*wanted), **changes), entry(name, pins=pins or {})
    return [
        each.ending for each in scene.ask(lambda at: history.with_entry(at, plan, new, named=named)).inventory.history
    ]


@pytest.mark.parametrize(
    ("before", "wanted", "options", "after"),
    [
        ("", MAP, {}, "applied"),
        ("applied", MAP, {}, "applied"),
        ("applied", MAP, {"named": True}, "ready applied"),
        ("applied", MAP, {"named": True, "name": "a"}, "applied"),
        ("applied", MAP, {"pins": TAGGED | {"2": Pin("2", "e")}}, "ready applied"),
        ("failed", MAP, {}, "failed applied"),
        ("applied", s.config_map(key="new"), {}, "ready progressing"),
        ("applied", MAP, {"revision": "another"}, "ready progressing"),
        ("applied", s.config_map(key="new"), {"refusal": "no"}, "applied"),
    ],
)
def test_which_plan_adds_an_entry(before, wanted, options, after):
    scene = Scene().have(MAP)
    scene.record(history=tuple(entry("a", each) for each in before.split()))
    assert endings(scene, wanted, **options) == after.split()


def test_an_entry_is_applied_at_once_only_if_nothing_is_left_to_do():
    assert endings(Scene(), MAP) == ["progressing"]
    scene = Scene().have(MAP)
    scene.record(installed=False)
    assert endings(scene, MAP) == ["progressing"]
    edited(scene.have(MAP), MAP, data={})
    assert endings(scene, MAP) == ["progressing"]


@pytest.mark.parametrize(("condition", "ending"), [("Complete", "ready"), ("Other", "unready"), ("Failed", "failed")])
def test_the_entry_before_ends_with_the_health_that_it_had(condition, ending):
    scene = Scene().have(s.job(), s.job("gone"))
    scene.remove(s.job("gone"))
    scene.put(scene.get(s.job()) | {"status": conditions(condition)})
    scene.record(history=(entry("a", "applied"),))
    assert endings(scene, MAP)[0] == ending


def test_only_an_unfinished_entry_is_concluded():
    found = [having(), having(entry("a")), having(entry("a", "applied"))]
    assert [history.concluded(each, Ending.FAILED) for each in found] == [
        found[0],
        having(entry("a", "failed")),
        found[2],
    ]


def test_the_history_ends_with_the_last_delete():
    scene = Scene().have(MAP)
    scene.record(history=(entry("a"),))
    assert history.after_removal(scene.disable()).inventory.history
    scene.remove(MAP)
    plan = scene.disable()
    assert not history.after_removal(plan).inventory.history
    assert history.after_removal(replace(plan, steps=(blocker(Ref.of(MAP), Reason.CASCADE, ""),))).inventory.history
    assert history.after_removal(Plan()) == Plan()


@pytest.mark.parametrize(
    ("inventory", "number"),
    [
        (None, 1),
        (Inventory("app", revision="other"), 1),
        (Inventory("app", installed=True, revision="other"), 2),
        (Inventory("app", installed=True, revision="r", number=4), 4),
    ],
)
def test_the_number_that_a_chart_is_rendered_with(inventory, number):
    assert revisions.number_for(inventory, "r") == number


def test_renaming_a_revision_touches_only_what_has_its_name():
    scene = Scene().have(MAP, revision="old")
    scene.entry(MAP, revision="old")
    addon, inventory = scene.addon(), scene.inventories["app"]
    renamed = revisions.renamed(inventory, addon, "old", "new")
    assert sorted(each.revision for each in renamed.entries.values()) == ["", "new"]
    assert renamed.revision == scene.enable(MAP, revision="new").revision
    assert [revisions.renamed(each, addon, "other", "new") for each in (None, inventory)] == [None, inventory]
