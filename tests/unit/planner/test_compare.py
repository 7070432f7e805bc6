"""planner/diff/compare.py."""

from dataclasses import replace

import pytest

from addonctl.model.redaction import Redactor
from addonctl.planner.apply.writes import with_token
from addonctl.planner.diff import compare, paths
from tests.support.scenes import MANAGER, Scene, managed, s, step_for
from tests.support.shapes import with_meta

MAP = s.config_map()


@pytest.mark.parametrize(
    ("live", "wanted", "found"),
    [
        ({"a": 1, "default": 2}, {"a": 1}, []),
        ({"a": 1}, {"a": 2, "b": 3, "empty": [], "off": False}, ["spec.a", "spec.b"]),
        ({"limits": {"cpu": "1", "memory": "1Gi"}}, {"limits": {"cpu": "1000m", "memory": 1073741824}}, []),
        (
            {"limits": {"cpu": "1"}, "text": "1"},
            {"limits": {"cpu": "2"}, "text": "1000m"},
            ["spec.limits.cpu", "spec.text"],
        ),
        ({"list": [1, 2]}, {"list": [1]}, ["spec.list"]),
        ({"list": [{"port": 1, "protocol": "TCP"}]}, {"list": [{"port": 1}]}, []),
        (
            {"list": [{"name": "a"}, {"name": "b"}]},
            {"list": [{"name": "c"}, {"name": "b"}]},
            ["spec.list[c]", "spec.list[a]"],
        ),
        ({"owned": 1, "shared": 1, "part": {"ours": 1, "theirs": 1}}, {}, ["spec.owned", "spec.part.ours"]),
    ],
)
def test_differences(live, wanted, found):
    obj = managed(
        managed(MAP | {"spec": live}, MANAGER, {"spec": {"owned": 1, "shared": 1, "part": {"ours": 1}}}),
        "user",
        {"spec": {"shared": 1}},
    )
    assert [paths.show(path) for path, _, _ in compare.differences(obj, MAP | {"spec": wanted}, MANAGER)] == found


@pytest.mark.parametrize(
    ("shape", "secrets", "sensitive", "shown"),
    [
        (s.config_map, [], False, ('"before"', '"after"')),
        (s.secret, [], False, ("(redacted)", "(redacted)")),
        (s.config_map, ["after"], False, ("(redacted)", "(redacted)")),
        (s.config_map, ["before"], False, ("(redacted)", '"after"')),
        (s.config_map, [], True, ("(redacted)", '"after"')),
    ],
)
def test_a_diff_hides_secrets(shape, secrets, sensitive, shown):
    step = step_for(Scene().have(shape(key="before")).enable(shape(key="after")), shape())
    (change,) = compare.diff(step, MANAGER, Redactor(secrets), was_sensitive=sensitive)
    assert (change.path, change.before, change.after) == ("data.key", *shown)


def changed(live, wanted, ours=None, theirs=None):
    def owning(manager, spec):
        return {"manager": manager, "operation": "Apply", "fieldsV1": {"f:spec": spec or {}}}

    obj = with_meta(MAP | {"spec": live}, managedFields=[owning(MANAGER, ours), owning("user", theirs)])
    return [paths.show(path[1:]) for path, _, _ in compare.differences(obj, MAP | {"spec": wanted}, MANAGER)]


A, B = {"name": "a"}, {"name": "b"}


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        (({"a": {"b": 1}, "c": [1]}, {"a": "text", "c": "x"}), ["a", "c"]),
        (({"a": "text", "b": True}, {"a": "", "b": False}), ["a", "b"]),
        (({}, {"a": {"b": 1}}), ["a"]),
        (({"a": 1}, {"a": 2}, None, {"f:a": {}}), ["a"]),
        (({"a": {"b": 1}}, {}, {"f:a": {}}), ["a"]),
        (({"a": [1]}, {}, {"f:a": {"v:1": {}}}), ["a"]),
        (({"openAPIV3Schema": {"a": 1}}, {"openAPIV3Schema": {}}), ["openAPIV3Schema.a"]),
        (({"l": [A, B]}, {"l": [B, A]}), []),
        (({"l": [A, A]}, {"l": [A]}), ["l"]),
        (({"l": [A]}, {"l": [A, A]}), ["l"]),
        (({"l": [A, B]}, {"l": [A, A]}), ["l[1].name"]),
        (({"l": [A, A]}, {"l": [A, B]}), ["l[1].name"]),
        (({"l": [A, B]}, {"l": [A]}, {"f:l": {'k:{"name":"a"}': {}}}), []),
        (({"l": [A, B]}, {"l": [A]}, {"f:l": {'k:{"name":"b"}': {}}}), ["l[b]"]),
        (({"l": [A | {"x": 1}]}, {"l": [A]}, {"f:l": {'k:{"name":"a"}': {"f:x": {}}}}), ["l[a].x"]),
        (({"limits": {"a": "x", "b": "1.2.3"}}, {"limits": {"a": "1", "b": "1"}}), ["limits.a", "limits.b"]),
    ],
)
def test_types_lists_and_who_owns_what(arguments, found):
    assert changed(*arguments) == found


def test_a_diff_shows_an_adoptions_labels_and_never_the_token():
    live = with_meta(s.secret(), labels={"addonctl.dev/addon": "app"}) | {"data": {"password": "eA=="}}
    step = step_for(Scene(live).enable(with_meta(s.secret(password="x"), annotations={"ä": "b"})), live)
    shown = compare.diff(replace(step, body=with_token(step.body, "t")), MANAGER, Redactor(), was_sensitive=False)
    assert {each.path: (each.before, each.after) for each in shown} == {
        "metadata.labels.addonctl.dev/owner": (None, '"us"'),
        "metadata.annotations.ä": (None, "(redacted)"),
    }
