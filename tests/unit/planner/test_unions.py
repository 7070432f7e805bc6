"""planner/diff/unions.py."""

import pytest

from addonctl.planner.diff import unions
from addonctl.planner.owners import adoption
from tests.support.scenes import managed, s

HTTP, TCP = {"httpGet": {"port": 1}}, {"tcpSocket": {"port": 1}}


@pytest.mark.parametrize(
    ("live", "ours", "refused", "patch"),
    [
        (HTTP | {"period": 1}, TCP, "tcpSocket", TCP | {"httpGet": None}),
        ({"type": "Rolling", "rolling": {}}, {"type": "Recreate"}, "rolling", {"type": "Recreate", "rolling": None}),
        ({"value": "a", "name": "n"}, {"valueFrom": {"a": 1}}, "valueFrom", {"value": None, "valueFrom": {"a": 1}}),
        ({"type": "A", "b": {"x": 1}, "c": {}}, {"type": "B", "b": {"y": 1}}, "c", {"type": "B", "c": None}),
        ({"type": "A", "rolling": {}}, {"type": "B"}, "type", None),
        ({"type": "A", "rolling": {}}, {"type": "B"}, "unknown", None),
        (HTTP | {"type": "A", "c": {}}, {"type": "A", "httpGet": {"port": 2}}, "c", None),
        ("text", TCP, "tcpSocket", None),
        (HTTP, "text", "httpGet", None),
    ],
)
def test_a_choice_takes_the_place_of_the_one_that_it_contradicts(live, ours, refused, patch):
    found = unions.resolving_patch({"spec": {"a": live, "same": 1}}, {"spec": {"a": ours}}, [f"spec.a.{refused}"])
    assert found == (patch and {"spec": {"a": patch}})
    assert unions.resolving_patch({"data": {"a": live}}, {"data": {"a": ours}}, [f"data.a.{refused}"]) is None


def test_a_list_is_patched_whole_whatever_index_the_server_names():
    live, ours = ({"spec": {"containers": [{"name": "a", "probe": each}]}} for each in (HTTP, TCP))
    assert unions.resolving_patch(live, ours, ["spec.containers[3].probe.tcpSocket"]) == ours


def test_what_we_patched_in_a_spec_is_given_to_our_apply():
    rest = managed(managed(s.deployment(), "user"), "addonctl", {"metadata": {}})
    assert adoption.without_our_patches(rest) is None
    assert adoption.without_our_patches(managed(rest, "addonctl")) == {
        "metadata": {"managedFields": rest["metadata"]["managedFields"]}
    }
    assert adoption.without_our_patches(managed(s.deployment(), "addonctl")) == {"metadata": {"managedFields": [{}]}}


def test_a_list_or_a_scalar_in_the_place_of_a_mapping():
    live, ours = {"spec": {"l": [1], "m": {"a": 1}, "old": {}}}, {"spec": {"l": [2], "m": "text"}}
    assert unions.resolving_patch(live, ours, ["spec.old"]) == {"spec": {"m": "text", "old": None}}
