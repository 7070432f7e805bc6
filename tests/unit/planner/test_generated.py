"""planner/objects/frozen.py and generated.py."""

import base64

import pytest

from addonctl.model.inventory import Origin
from addonctl.model.objects import Ref
from addonctl.planner.diff import paths
from addonctl.planner.objects import generated
from tests.support.scenes import MARKS, Scene, body, edited, s, step_for, written
from tests.support.shapes import hook, with_meta

MAP = s.config_map()


def keys(random, plain="1"):
    checked = s.deployment()
    checked["spec"]["template"]["metadata"]["annotations"] = {"checksum": random.encode().hex().ljust(32, "0")}
    return s.secret(key=random, plain=plain), s.config_map(copy=random), checked


def render(run, plain="1", **options):
    return keys(f"random-{run}", plain), {"twin": keys(f"twin-{run}", plain), "revision": plain} | options


def sent(plan):
    secret, copy, server = (body(plan, each) for each in keys(""))
    return (
        secret and base64.b64decode(secret["data"]["key"]).decode(),
        copy and copy["data"]["copy"],
        server
        and bytes.fromhex(server["spec"]["template"]["metadata"]["annotations"]["checksum"]).rstrip(b"\0").decode(),
    )


def generated_scene():
    objects, options = render(1)
    return Scene().have(*objects, **options)


def again(scene, *arguments, **options):
    objects, options = render(2, *arguments, **options)
    return scene.enable(*objects, **options)


def test_generated_values_stay_and_checksums_follow_the_input():
    scene = generated_scene()
    assert [scene.entry(each).generated for each in keys("")] == [True, True, False]
    plan = again(scene)
    assert (sent(plan), plan.warnings, step_for(plan, s.secret()).frozen) == ((None, None, None), (), ("data.key",))
    plan = again(scene, "2")
    assert sent(plan) == ("random-1", None, "random-2")
    assert not plan.warnings


def test_regenerate_renews_what_it_names_with_its_copies_and_restarts_pods():
    assert sent(again(generated_scene(), regenerate=["secret/credentials"])) == ("random-2",) * 3
    assert (
        sent(again(generated_scene(), regenerate=["secret/ns/credentials", "configmap/settings"])) == ("random-2",) * 3
    )


@pytest.mark.parametrize("lost", [0, 1])
def test_an_absent_copy_gets_the_value_in_use(lost):
    scene = generated_scene()
    scene.remove(keys("")[lost])
    plan = again(scene)
    assert (sent(plan)[lost], plan.warnings) == ("random-1", ())
    scene.remove(keys("")[1 - lost])
    assert sent(again(scene)) == ("random-2", "random-2", None)


def test_new_values_beside_kept_ones_warn():
    scene = Scene().have(s.secret("a", key="1" * 9), twin=(s.secret("a", key="2" * 9),), revision="r")
    plan = scene.enable(
        s.secret("a", key="3" * 9),
        s.secret("b", key="4" * 9),
        twin=(s.secret("a", key="5" * 9), s.secret("b", key="6" * 9)),
        revision="r",
    )
    assert "may not match" in plan.warnings[0]


def test_what_was_generated_stays_so_when_lookup_hides_it():
    scene = generated_scene()
    secret, copy, _ = keys("random-1")
    plan = scene.enable(secret, copy, keys("steady")[2], revision="1", lookups=True)
    assert not written(plan) and plan.inventory == scene.inventories["app"]
    assert sent(scene.enable(secret, copy, keys("steady")[2], revision="2", lookups=True))[2] == "steady"


@pytest.mark.parametrize(("plain", "checksum"), [("1", "helms"), ("2", "random-2")])
@pytest.mark.parametrize("lookups", [False, True])
def test_adoption_restarts_pods_only_if_their_configuration_changes(plain, checksum, lookups):
    secret, copy, server = (with_meta(each, labels=MARKS) for each in keys("helms"))
    scene = Scene(secret | {"data": {"key": "aGVsbXM=", "plain": "MQ=="}}, copy, server)
    if lookups:
        plan = scene.enable(*keys("helms", plain)[:2], keys("random-2")[2], lookups=True)
    else:
        plan = again(scene, plain)
    assert sent(plan) == ("helms", "helms", checksum)


def test_an_argument_is_found_by_its_start_when_its_place_moves():
    one, two = {"args": ["--new", "--key=1"]}, {"args": ["--new", "--key=2"]}
    (path,) = generated.detect(one, two)
    assert generated.live_value({"args": ["--key=old"]}, one, two, path) == "--key=old"
    assert generated.live_value({"args": ["--a", "--b"]}, one, two, path) is paths.ABSENT
    assert list(
        generated.detect(
            {"a": {"x": 1}, "b": [1], "c": [{"name": "n", "v": 1}]},
            {"a": {"y": 1}, "b": [1, 2], "c": [{"name": "n", "v": 2}]},
        )
    ) == [
        ("a",),
        ("b",),
        ("c", paths.Named("n"), "v"),
    ]


@pytest.mark.parametrize(
    ("first", "second", "live", "hidden"),
    [
        ("abc", "def", "any thing", False),
        ("key=abc host=a", "key=def host=a", "key=old host=a", False),
        ("key=abc host=b", "key=def host=b", "key=old host=a", True),
        ("key=abc host=a tls", "key=def host=a tls", "key=old host=a", True),
        ("at 2026-01-02 abc", "at 2026-01-02 def", "at 2025-01-01 old", False),
        ("a b c", "a d", "x", False),
        (1, 2, 3, False),
    ],
)
def test_a_change_inside_a_generated_field_is_told(first, second, live, hidden):
    for shape in (
        (lambda value: s.config_map(key=value), lambda value: s.secret(key=value)) if isinstance(first, str) else ()
    ):
        scene = Scene().have(shape(live), twin=(shape("other"),), revision="r")
        assert bool(scene.enable(shape(first), twin=(shape(second),), revision="r").warnings) is hidden
    assert isinstance(first, str) or not generated.hides_a_change(live, MAP | {"n": first}, MAP | {"n": second}, ("n",))


def test_generated_values_come_from_the_very_read_that_the_write_names():
    scene = generated_scene()
    again(scene, "2")
    assert [each.full for each in scene.asked if getattr(each, "ref", None) == Ref.of(s.secret())] == [True]


def test_a_generated_field_that_is_absent_or_empty_is_filled():
    for data in ({"plain": "MQ=="}, {"plain": "MQ==", "key": ""}):
        scene = generated_scene()
        edited(scene, s.secret(), data=data)
        assert sent(again(scene))[0] == "random-1"


def test_several_checksums_are_recorded_alike_whichever_of_them_is_random():
    def server(digit):
        notes = {"checksum/config": "a" * 64, "checksum/secret": digit * 64}
        return s.deployment(template=s.pod_template("server") | {"metadata": {"annotations": notes}})

    scene = Scene().have(server("1"), twin=(server("2"),), lookups=True, revision="r")
    plan = scene.enable(server("3"), lookups=True, revision="r")
    assert not written(plan) and plan.inventory == scene.inventories["app"]


def annotated(**notes):
    return s.deployment(template=s.pod_template("server") | {"metadata": {"annotations": notes}})


def notes_sent(plan):
    return body(plan, annotated())["spec"]["template"]["metadata"]["annotations"]


OLD, NEW = "a" * 32, "b" * 32


@pytest.mark.parametrize(
    ("entry", "lookups", "kept"),
    [
        (None, True, True),
        (None, False, False),
        ({"origin": Origin.ADOPTED, "fingerprint": ""}, True, True),
        ({"origin": Origin.ADOPTED}, True, False),
        ({"origin": Origin.ADOPTED, "fingerprint": "", "revision": "r"}, True, False),
        ({"fingerprint": ""}, True, False),
        ({"revision": "earlier", "checksums": ("sum",)}, True, False),
    ],
)
def test_a_checksum_that_lookup_may_hide_stays_only_on_adoption(entry, lookups, kept):
    scene = Scene().have(annotated(sum=OLD, note="old"))
    scene.entry(annotated(), **entry) if entry else scene.record(entries={})
    plan = scene.enable(annotated(sum=NEW, note="new"), lookups=lookups, revision="r")
    assert notes_sent(plan) == {"sum": OLD if kept else NEW, "note": "new"}


@pytest.mark.parametrize(
    ("other", "options", "kept"),
    [
        (s.config_map(key="new"), {}, False),
        (s.make("v1", "ConfigMap", "settings"), {}, True),
        (hook(s.config_map(key="new"), "pre-upgrade"), {"hooks": ["pre-upgrade"]}, True),
        (s.account() | {"data": {"key": "new"}}, {}, True),
        (s.secret(key="1"), {"twin": s.secret(key="2"), "regenerate": ["secret/credentials"]}, False),
    ],
)
def test_what_restarts_pods_on_adoption(other, options, kept):
    def server(digest):
        return with_meta(annotated(sum=digest), annotations={"random": digest[:9]})

    twin = server("c" * 32), options.get("twin", other)
    plan = Scene(with_meta(server(OLD), labels=MARKS)).enable(server(NEW), other, **options | {"twin": twin})
    assert notes_sent(plan) == {"sum": OLD if kept else NEW}
    assert body(plan, annotated())["metadata"]["annotations"] == {"random": OLD[:9]}


def test_a_first_install_and_a_renewed_checksum_do_not_warn():
    objects, options = render(1)
    plan = Scene().enable(*objects, **options)
    assert (plan.warnings, step_for(plan, s.secret()).frozen) == ((), ())
    assert again(generated_scene(), "2").warnings == ()
    scene = Scene().have(annotated(sum=OLD), twin=(annotated(sum=NEW),), revision="r")
    fresh = scene.enable(annotated(sum=NEW), s.secret(a="1"), twin=(annotated(sum=OLD), s.secret(a="2")), revision="r")
    assert fresh.warnings == ()


def test_a_generated_structure_is_kept_whole_and_made_where_it_is_absent():
    def shape(random):
        return MAP | {"spec": {random: [random]}}

    scene = Scene().have(shape("a"), twin=(shape("b"),), revision="r")
    assert scene.get(MAP)["spec"] == {"a": ["a"]}
    plan = scene.enable(shape("c"), twin=(shape("d"),), revision="r")
    assert (written(plan), plan.warnings) == (set(), ())


@pytest.mark.parametrize("values", [({"a": 1}, "text"), ([1], "x"), ({}, []), ([], {})])
def test_a_change_of_type_between_renders_is_one_generated_field(values):
    for first, second in (values, values[::-1]):
        assert list(generated.detect({"key": first}, {"key": second})) == [("key",)]


@pytest.mark.parametrize(
    ("live", "ours", "theirs", "found"),
    [
        (["old"], "abc", "abcd", "old"),
        (["b2xk="], "YWJj=", "ZGVm=", "b2xk="),
        ([7], 1, 2, 7),
        (paths.ABSENT, "--key=1", "--key=2", paths.ABSENT),
    ],
)
def test_other_list_items_are_found_by_their_place(live, ours, theirs, found):
    held = {} if live is paths.ABSENT else {"args": live}
    assert generated.live_value(held, {"args": [ours]}, {"args": [theirs]}, ("args", 0)) == found


@pytest.mark.parametrize(
    ("first", "live", "hidden"), [("text", 7, True), (1, "7", True), ({}, "x", False), ([], "x", False)]
)
def test_a_generated_field_that_changed_its_type_is_told(first, live, hidden):
    assert generated.hides_a_change(live, MAP | {"n": first}, MAP | {"n": first}, ("n",)) is hidden


def test_a_change_inside_a_secrets_generated_annotation_is_told():
    first, second = (with_meta(s.secret(), annotations={"note": f"{each} host=b"}) for each in ("one", "two"))
    assert generated.hides_a_change("old host=a", first, second, ("metadata", "annotations", "note"))


def test_only_long_text_stands_for_its_copies():
    assert generated.equivalents([("short", "live"), (12345678, "live"), ("long enough", 7)]) == {}
    # Base64 of bytes that are no text has no plain form.
    assert generated.equivalents([("////////", "live")]).keys() == {"////////", "Ly8vLy8vLy8="}


def test_a_salted_hash_hides_no_change_however_its_dots_fall():
    body, twin, held = (
        s.config_map(key=f"admin:$2a$10${salt.ljust(53, fill)}")
        for salt, fill in (("a.b", "x"), ("c.d", "y"), ("e", "z"))
    )
    assert not generated.hides_a_change(held["data"]["key"], body, twin, ("data", "key"))
    assert generated.hides_a_change(held["data"]["key"].replace("admin", "root"), body, twin, ("data", "key"))
