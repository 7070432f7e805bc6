"""planner/dependencies.py and owners/handover.py."""

import pytest

from addonctl.model.state import State
from addonctl.planner import dependencies
from addonctl.planner.observed import Renders, Supply
from tests.support.scenes import Scene, Sibling, leave, s, verdict
from tests.support.shapes import hook

MAP = s.config_map()


@pytest.mark.parametrize(
    ("how", "state", "renders", "expected"),
    [
        ("prune", "enabled", [MAP], "keep handover"),
        ("disable", "enabled", [MAP], "keep handover"),
        ("prune", "enabled", [hook(MAP, "test"), s.service()], "delete"),
        ("prune", "enabled", [], "keep handover"),
        ("disable", "enabled", [], "blocks handover"),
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


def test_a_dependency_that_is_skipped_on_this_cluster_counts_as_ready():
    scene = Scene()
    scene.sibling("base", "enabled")
    scene.answers[Renders("base")] = Supply(skipped=True)
    assert not scene.enable(MAP, dependsOn=["base"]).waits
