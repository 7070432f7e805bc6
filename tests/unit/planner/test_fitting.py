"""planner/objects/fitting.py, ordering.py, nulls.py and duplicates.py, and what only an install renders."""

import pytest

from addonctl.model.objects import Ref
from addonctl.planner.apply import schemas
from addonctl.planner.diff.paths import Named
from addonctl.planner.objects import duplicates, nulls, ordering
from tests.support.scenes import Scene, body, edited, s, step_for, verdict, written
from tests.support.shapes import OPEN, fields, version, with_meta

MAP = s.config_map()
A, B = {"name": "a", "args": ["x", "y"]}, {"name": "b"}


@pytest.mark.parametrize(
    ("node", "model", "places"),
    [
        ("a, b", "b, a", [()]),
        ("a, b", "b,  a", []),
        ("a, b", "a; b", []),
        ("a, b", "a, c", []),
        ([1, 2], [2, 1], [()]),
        ([[1, 2], [2, 1], 3], [[2, 1], [1, 2], 3], [()]),
        ([[1, 2], 3], [[2, 1], 4], [(0,)]),
        ([A, B], [B, A | {"args": ["y", "x"]}], [(), (Named("a"), "args")]),
        ([A, B], [B, 7], []),
        ([B, 7], [A, B], []),
        ({"k": [1, 2], "only": 1}, {"k": [2, 1], "other": 1}, [("k",)]),
        ({"k": 1}, ["k"], []),
        (7, [7], []),
        (["k"], {"k": 1}, []),
        ("ab", ["b", "a"], []),
        (["b", "a"], "ab", []),
    ],
)
def test_where_only_the_order_differs(node, model, places):
    assert list(ordering.shuffled(node, model)) == places
    assert not list(ordering.shuffled(ordering.in_order_of(node, model, places), model))


def test_named_items_keep_their_own_content_in_the_models_order():
    assert ordering.in_order_of([A, B], [B, {"name": "a"}], [()]) == [B, A]


def listing(order, **rest):
    return s.config_map(keys=",".join(order), **rest)


@pytest.mark.parametrize(
    ("wanted", "twin", "revision", "sent"),
    [
        (listing("cba"), listing("cba"), "r", None),
        (listing("cba"), listing("bca"), "new", None),
        (listing("cba"), listing("cba"), "new", "c,b,a"),
        (listing("cba", more="1"), listing("bca", more="1"), "new", "a,b,c"),
        (listing("cba", more="1"), listing("cba", more="1"), "r", "c,b,a"),
    ],
)
def test_an_order_that_is_chance_causes_no_write(wanted, twin, revision, sent):
    plan = Scene().have(listing("abc"), revision="r").enable(wanted, twin=(twin,), revision=revision)
    assert (body(plan, MAP) and body(plan, MAP)["data"]["keys"]) == sent


def test_a_list_with_a_generated_item_is_not_reordered():
    def pod(random, order):
        return s.make("v1", "Pod", "pod", spec={"args": [random], "order": order})

    scene = Scene().have(pod("1", ["a", "b"]), twin=(pod("2", ["a", "b"]),), revision="r")
    plan = scene.enable(pod("3", ["b", "a"]), twin=(pod("4", ["a", "b"]),), revision="new")
    assert body(plan, pod("", []))["spec"]["order"] == ["b", "a"]


NULLABLE = {"type": "string", "nullable": True}
ALLOWS, DROPS = (s.crd("Backup", version(spec=fields(a=each))) for each in (NULLABLE, "string"))


@pytest.mark.parametrize(
    ("before", "crds", "sent"),
    [
        (lambda: Scene(), [s.crd("Other"), ALLOWS], True),
        (
            lambda: Scene().have(s.crd("Other", version(spec=fields())), DROPS),
            [s.crd("Other", version(spec=fields())), ALLOWS],
            True,
        ),
        (lambda: Scene(), [DROPS], False),
        (lambda: Scene(), [], False),
        (lambda: Scene(ALLOWS), [], True),
        (lambda: Scene(DROPS), [ALLOWS], False),
        (lambda: Scene().have(DROPS), [ALLOWS], True),
    ],
)
def test_a_null_is_sent_if_the_schema_that_will_be_in_force_stores_it(before, crds, sent):
    step = step_for(before().enable(*crds, s.custom(a=None)), s.custom())
    assert ("a" in (step.body or {"spec": {}})["spec"]) is sent


def test_what_was_applied_without_its_nulls_stays_so_until_the_input_changes():
    scene = Scene(ALLOWS).have(s.custom(), revision="r")
    assert not written(scene.enable(s.custom(a=None), revision="r"))
    assert body(scene.enable(s.custom(a=None), revision="new"), s.custom())["spec"] == {"a": None}
    assert not written(scene.have(s.custom(a=None), revision="new").enable(s.custom(a=None), revision="new"))
    scene.record(entries={})
    assert body(scene.enable(s.custom(a=None), revision="new"), s.custom())["spec"] == {"a": None}


def test_where_nulls_are_and_where_a_schema_stores_them():
    obj = {
        "metadata": {"a": None},
        "status": {"a": None},
        "top": None,
        "spec": {"status": None, "l": [{"a": None}], "b": 1},
    }
    assert list(nulls.places(obj)) == [("spec", "status"), ("spec", "l", 0, "a")]
    schema = fields(open=OPEN, text="string", list={"type": "array", "items": fields(a=NULLABLE)})
    cases = [("open", "x"), ("list", 0, "a"), ("text",), ("unknown",), ("unknown", "x")]
    assert [schemas.stores_null(schema, each) for each in cases] == [True, True, False, False, False]


def env(*pairs):
    return [{"name": name, "value": value} for name, value in pairs]


@pytest.mark.parametrize(
    ("given", "clean"),
    [
        ({"env": env("A1", "B2", "A3")}, {"env": env("A3", "B2")}),
        ({"env": env("A1", "B2", ("A", "$(B)"))}, {"env": env("B2", ("A", "$(B)"))}),
        (
            {"hostAliases": [{"ip": "1", "hostnames": ["a"]}, {"ip": "1", "hostnames": ["b"]}]},
            {"hostAliases": [{"ip": "1", "hostnames": ["a", "b"]}]},
        ),
        ({"ports": [{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}]}, None),
        ({"ports": [{"containerPort": 1}, {"port": 1}, {"port": 1}]}, None),
        ({"env": ["name", "name"], "other": env("A1", "A2")}, None),
    ],
)
def test_the_last_of_two_items_with_one_key_counts(given, clean):
    warnings, obj = [], {"spec": {"containers": [given]}}
    assert duplicates.without(Ref.of(s.deployment()), obj, warnings) == {"spec": {"containers": [clean or given]}}
    assert len(warnings) == bool(clean)
    assert all(duplicates.without(Ref.of(each), obj, warnings) == obj for each in (s.custom(), s.crd()))


def test_what_only_an_install_renders_is_written_once():
    first = [s.account(), MAP, s.crd(), s.deployment(replicas=1)]
    options = {"as_upgrade": (s.account(),), "revision": "r"}
    scene = Scene().have(*first, **options)
    edited(scene, MAP, data={})
    scene.put(scene.get(first[3]) | {"spec": {"replicas": 5}})
    assert not written(scene.enable(*first, **options))
    scene.remove(MAP)
    scene.remove(s.crd())
    plan = scene.enable(*first, **options)
    assert [verdict(plan, each) for each in (MAP, s.crd())] == ["skip finished", "create drift"]
    assert "only for the install" in step_for(plan, MAP).message


def test_fields_that_only_an_install_sets_are_left_alone_once_that_is_through():
    def plan(wanted):
        return scene.enable(wanted, as_upgrade=(s.config_map(phase="upgrade", key="v"),), revision="r")

    wanted = s.config_map(phase="install", key="v")
    scene = Scene().have(wanted, as_upgrade=(s.config_map(phase="upgrade", key="v"),), revision="r")
    assert scene.entry(MAP).shared
    scene.entry(MAP, shared=False)
    edited(scene, MAP, data={"phase": "running", "key": "v"})
    assert not written(plan(wanted))
    edited(scene, MAP, data={"phase": "running", "key": "edited"})
    assert body(plan(wanted), MAP)["data"] == {"phase": "running", "key": "v"}
    scene.record(installed=False)
    assert body(plan(wanted), MAP)["data"] == wanted["data"]
    scene.record(entries={})
    assert body(plan(with_meta(wanted, labels={"a": "b"})), MAP)["data"]["phase"] == "running"


def test_a_new_order_that_is_meant_is_applied_beside_one_that_is_chance():
    scene = Scene().have(listing("abc", meant="x,y"), revision="r")
    plan = scene.enable(listing("cba", meant="y,x"), twin=(listing("bca", meant="y,x"),), revision="new")
    assert body(plan, MAP)["data"] == {"keys": "a,b,c", "meant": "y,x"}
