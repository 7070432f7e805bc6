"""planner/objects/stored.py and recording.py: the generated values in an inventory."""

from dataclasses import replace

import pytest

from addonctl.model.inventory import GeneratedValue, Inventory
from addonctl.model.objects import Ref
from addonctl.planner.diff.paths import Named
from addonctl.planner.objects import frozen, generated, recording, stored
from tests.support.scenes import Scene, body, edited, s, written
from tests.support.shapes import hook

REF, KEY = Ref.of(s.secret()), ("data", "key")


def recorded(scene, *wanted, how="enable", regenerate=(), **options):
    """The plan, with the values in its inventory."""
    options = {"revision": "r"} | options
    plan = getattr(scene, how)(*wanted, **options, **{"regenerate": regenerate} if regenerate else {})
    addon, desired = scene.desired(*wanted, **options)
    return scene.settle(addon, lambda at: recording.with_generated_values(at, desired, plan), regenerate=regenerate)


def values(plan):
    return [(generated.plain(each.value), each.renewing) for each in plan.inventory.generated]


def render(scene, run, **options):
    return recorded(scene, s.secret(key=f"random-{run}"), twin=(s.secret(key="the-twin"),), **options)


def installed():
    scene = Scene()
    first = render(scene, 1).inventory.generated
    scene.have(s.secret(key="random-1"), twin=(s.secret(key="the-twin"),), revision="r").record(generated=first)
    return scene


@pytest.mark.parametrize(
    "lose", [lambda scene: scene.remove(s.secret()), lambda scene: edited(scene, s.secret(), data={"key": ""})]
)
def test_a_value_outlives_its_object_and_its_field(lose):
    scene = installed()
    lose(scene)
    plan = render(scene, 2)
    assert (generated.plain(body(plan, s.secret())["data"]["key"]), values(plan)) == ("random-1", [("random-1", False)])


def test_the_live_value_wins_unless_a_renewal_is_under_way():
    scene = installed()
    renewal = render(scene, 2, regenerate=["secret/credentials"])
    assert values(renewal) == [("random-2", True)]
    edited(scene, s.secret(), data=scene.body(s.secret(key="the users"))["data"])
    assert values(render(scene, 3)) == [("the users", False)]
    scene.record(generated=renewal.inventory.generated)
    resumed = render(scene, 3)
    assert (values(resumed), written(resumed)) == ([("random-2", True)], {"credentials"})
    assert values(recorded(scene, s.secret(key="looked up"), lookups=True)) == [("random-2", True)]


def test_a_checksum_is_stored_only_for_a_renewal():
    def server(digit):
        return s.deployment(template=s.pod_template("server") | {"metadata": {"annotations": {"sum": digit * 32}}})

    options = {"twin": (server("0"), s.secret(key="the-twin")), "revision": "r"}
    scene = Scene().have(server("1"), s.secret(key="random-1"), **options)
    assert values(recorded(scene, server("2"), s.secret(key="random-2"), **options)) == [("random-1", False)]
    plan = recorded(scene, server("2"), s.secret(key="random-2"), regenerate=["secret/credentials"], **options)
    assert values(plan) == [("2" * 32, True), ("random-2", True)]
    assert values(replace(plan, inventory=stored.settled(plan.inventory))) == [("random-2", False)]


def test_nothing_is_stored_of_a_foreign_object_and_a_removal_stores_only_what_is_in_use():
    assert values(render(Scene(s.secret()), 1)) == []
    assert render(Scene(), 1, how="disable").inventory is None
    assert values(recorded(installed(), how="disable")) == [("random-1", False)]
    both = [s.secret(key=f"{run}-one", new=f"{run}-two") for run in ("random-2", "the-twin")]
    scene = installed()
    scene.record(generated=())
    assert values(recorded(scene, both[0], twin=both[1:], how="disable")) == [("random-1", False)]


def test_a_hooks_value_is_stored_although_the_hook_is_not_due():
    job, twin = (hook(s.secret(key=each), "pre-upgrade") for each in ("random-1", "the-twin"))
    assert values(recorded(Scene(), s.account(), job, twin=(s.account(), twin), hooks=["pre-upgrade"])) == [
        ("random-1", False)
    ]


@pytest.mark.parametrize(
    ("options", "change", "value"),
    [
        ({"lookups": True}, {}, "the users"),
        ({"how": "disable"}, {}, "the users"),
        ({}, {}, "random-1"),
        ({"lookups": True}, {"data": {}}, "random-1"),
    ],
)
def test_a_value_that_lookup_repeats_is_read_from_its_object(options, change, value):
    scene = installed()
    edited(scene, s.secret(), **{"data": scene.body(s.secret(key="the users"))["data"]} | change)
    assert values(recorded(scene, s.secret(key="the users"), **options)) == [(value, False)]
    scene.edit(s.secret(), labels={"addonctl.dev/owner": "them"})
    assert not scene.ask(lambda at: list(stored.refreshed(at, [REF])))
    scene.remove(s.secret())
    assert not scene.ask(lambda at: list(stored.refreshed(at, [REF])))


def test_an_argument_is_stored_by_its_start_and_a_list_item_by_its_name():
    def server(random):
        return s.make("v1", "Pod", "pod", spec={"args": [f"--key={random}"], "env": [{"name": "A", "value": random}]})

    plan = recorded(Scene(), server("one"), twin=(server("two"),))
    assert [each.path[2] for each in plan.inventory.generated] == [Named("--key="), Named("A")]
    scene = Scene().have(server("live"))
    scene.record(generated=(GeneratedValue(Ref.of(server("")), ("spec", "env", ("A",), "value"), "old"),))
    assert values(recorded(scene, server("live"), lookups=True)) == [("live", False)]


@pytest.mark.parametrize(
    ("obj", "is_generated", "known", "kept"),
    [
        (s.secret, True, False, True),
        (s.secret, False, False, False),
        (s.secret, True, True, False),
        (s.config_map, True, False, False),
    ],
)
def test_a_key_that_leaves_a_generated_secret_is_stored_if_none_is_yet(obj, is_generated, known, kept):
    scene = Scene().have(obj(key="stays", old="leaves"))
    scene.entry(obj(), generated=is_generated)
    scene.record(generated=(GeneratedValue(REF, KEY, "known"),) * known)
    for wanted, lost in (
        (obj(key="stays"), ["leaves"]),
        (s.make("v1", obj()["kind"], obj()["metadata"]["name"]), ["stays", "leaves"]),
    ):
        assert [each for each, _ in values(recorded(scene, wanted)) if each != "known"] == lost * kept
    assert len(values(recorded(scene, obj(key="stays", old="leaves")))) == known


def test_stored_values_are_secrets_and_a_request_names_only_objects_that_have_some():
    inventory = installed().have(s.secret(key="random-1"), s.secret("plain")).inventories["app"]
    assert (set(stored.secrets(inventory)), list(stored.secrets(None))) == ({"cmFuZG9tLTE=", "random-1"}, [])
    names = frozen.names_in("Secret/credentials, secret/plain,@2")
    assert (names, frozen.named_in(inventory, names)) == ({"secret/credentials", "secret/plain"}, {REF})
    assert frozen.named_in(inventory, frozenset({"secret/other"})) == frozen.named_in(None, names) == set()
    assert frozen.named_in(Inventory("app"), names) == set()


def test_each_stored_value_goes_back_to_its_own_field_and_a_removal_stores_all_in_use():
    first, twin, later = (s.secret(a=f"{run}-value-a", b=f"{run}-value-b") for run in ("1", "twin", "2"))
    scene = Scene().have(first, twin=(twin,), revision="r")
    kept = recorded(scene, later, twin=(twin,), how="disable")
    assert values(kept) == [("1-value-a", False), ("1-value-b", False)]
    scene.record(generated=kept.inventory.generated)
    scene.remove(first)
    assert body(recorded(scene, later, twin=(twin,)), first)["data"] == scene.body(first)["data"]


def test_two_fields_that_begin_alike_are_stored_apart():
    first, twin = (s.config_map(a=f"key={run}-a", b=f"key={run}-b") for run in (1, 2))
    assert values(recorded(Scene(), first, twin=(twin,))) == [("key=1-a", False), ("key=1-b", False)]
