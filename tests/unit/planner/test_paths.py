"""planner/diff/paths.py and fields.py, with owners/adoption.py: places in an object, and who owns them."""

import pytest

from addonctl.model.wellknown import OwnerLabels
from addonctl.planner.diff import fields, paths
from addonctl.planner.diff.paths import ABSENT, Named
from addonctl.planner.owners import adoption
from tests.support.scenes import MANAGER, MARKS, managed, s
from tests.support.shapes import with_meta

A, B = {"name": "a", "x": 1}, {"name": "b", "x": 2}
TREE = {"list": [A, B], "mixed": ["text", B], "text": "text"}
SIGNED = OwnerLabels("app", "us")


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("list", Named("b"), "x"), 2),
        (("mixed", Named("b"), "x"), 2),
        (("list", 1, "x"), 2),
        (("list", Named("c")), ABSENT),
        (("list", 2), ABSENT),
        (("text", 0), ABSENT),
        (("text", "ex"), ABSENT),
    ],
)
def test_get(path, value):
    assert paths.get(TREE, path) == value


def test_put_adds_a_last_key_and_nothing_else():
    assert paths.put(TREE, ("new",), 1) == TREE | {"new": 1}
    for path in (("new", "deeper"), (0,), ("text", "key"), ("list", 2)):
        assert paths.put(TREE, path, 1) == TREE


def test_items_go_by_name_only_if_each_has_its_own():
    assert [paths.segments(each) for each in ([A, B], [A, A], [A, {}])] == [[Named("a"), Named("b")], [0, 1], [0, 1]]


@pytest.mark.parametrize(
    ("pointer", "found"),
    [("/list/*/x", ["list[a].x", "list[b].x"]), ("/mixed/1", ["mixed[1]"]), ("/text/ex", []), ("/text/*", [])],
)
def test_expand(pointer, found):
    assert list(map(paths.show, paths.expand(TREE, paths.parts(pointer)))) == found


def test_a_list_items_field_is_owned_by_whoever_lists_that_item():
    entry = {"fieldsV1": {"f:list": {".": {}, 'k:{"name":"b"}': {"f:x": {}, "f:gone": {}}, 'k:{"id":1}': {}}}}
    live = {"list": [A, B, "text", {"id": 1}]}
    places = [(Named("b"), "x"), (3,), (Named("a"), "x"), (Named("b"), "gone"), (2,)]
    assert [fields.owns(entry, live, ("list", *each)) for each in places] == [True, True, False, False, False]


def test_adoption_takes_from_other_managers_what_the_source_sets_and_no_more():
    theirs = {
        "metadata": {"labels": {"ours": 1, "theirs": 1}},
        "spec": {"template": {"ours": 1, "default": 1}, "theirs": 1},
        "list": {"theirs": 1},
    }
    wanted = with_meta(s.config_map(), labels={"ours": "x"}) | {"spec": {"template": {"ours": 1}}, "list": []}
    left, _ = adoption.take(managed(s.config_map(), "user", theirs), wanted, SIGNED)["metadata"]["managedFields"]
    assert left["fieldsV1"] == {"f:metadata": {"f:labels": {"f:theirs": {}}}, "f:spec": {"f:theirs": {}}}


def test_the_planner_foresees_an_adopted_object_as_the_patch_leaves_it():
    live = with_meta(s.config_map(), uid="u", labels={"a": "b"}, annotations={"meta.helm.sh/release-name": "r"})
    patch = adoption.take(live, s.config_map(), SIGNED)
    assert adoption.after_patch(live, patch) == with_meta(
        live, labels=MARKS | {"a": "b"}, annotations={}, managedFields=patch["metadata"]["managedFields"]
    )


def test_handing_back_leaves_other_managers_what_they_own():
    live = managed(managed(s.config_map(), "user"), MANAGER)
    assert adoption.give_back(live, SIGNED)["metadata"] == {
        "labels": dict.fromkeys(MARKS),
        "managedFields": live["metadata"]["managedFields"][:1],
    }


def test_the_last_editor_of_a_spec():
    live = managed(managed(s.deployment(), "undated"), "second", time="2")
    live = managed(managed(live, "first", time="1"), "labeller", {"metadata": {}}, time="3")
    assert fields.last_editor(managed(live, "empty", fieldsV1=None)) == "second"


@pytest.mark.parametrize(
    ("node", "other", "places"),
    [
        ({"a": {"b": 1}}, {}, [("a",)]),
        ({"metadata": {"labels": {"b": 1}}}, {"metadata": {}}, [("metadata", "labels", "b")]),
        ([A, B], [B | {"x": 3}, A], [(Named("b"), "x")]),
        ([A, B], [A, "text"], [()]),
        ([A, "text"], [A], [()]),
        ([A], {}, [()]),
        ("", [A], [()]),
    ],
)
def test_what_one_has_and_the_other_has_not(node, other, places):
    assert list(paths.not_in(node, other)) == places


@pytest.mark.parametrize(
    ("obj", "manager", "owned", "taken"),
    [
        (s.deployment(), "kustomize-controller", {"spec": {"dropped": 1}}, True),
        (s.custom(), "kustomize-controller", {"spec": {"dropped": 1}}, False),
        (s.deployment(), "user", {"spec": {"dropped": 1}}, False),
        (s.deployment(), "kustomize-controller", {"other": 1}, False),
    ],
)
def test_adoption_takes_the_whole_spec_from_a_tool_that_applied_it(obj, manager, owned, taken):
    *_, ours = adoption.take(managed(obj, manager, owned), obj, SIGNED)["metadata"]["managedFields"]
    assert ("f:spec" in ours["fieldsV1"]) is taken
