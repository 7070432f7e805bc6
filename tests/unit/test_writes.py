"""planner/writes.py, frozen.py, generated.py, others.py, desired.py, normalise.py and compare.py."""

import base64

import pytest

from addonctl.model.errors import SourceError
from addonctl.model.objects import Ref
from addonctl.model.redaction import Redactor
from addonctl.planner import compare, generated, paths
from addonctl.planner.writes import with_token
from tests.support.scenes import MANAGER, MARKS, Scene, managed, s, step_for, verdict, written
from tests.support.shapes import hook, owned_by, with_meta

MAP, SERVER = s.config_map(), s.deployment(replicas=2)
PEM = base64.b64encode(b"-----BEGIN CERTIFICATE-----").decode()


def edited(scene, obj, **changes):
    """As an outsider's edit leaves it: our entry in managedFields has shrunk."""
    return scene.put(managed(with_meta(scene.get(obj) | changes, managedFields=[]), MANAGER, {"metadata": {}}))


def body(plan, obj):
    return step_for(plan, obj).body


def test_a_pass_with_nothing_to_do_reads_no_body_that_it_need_not_and_changes_no_record():
    scene = Scene().have(MAP, s.secret(), s.crd(), SERVER)
    plan = scene.enable(MAP, s.secret(), s.crd(), SERVER)
    assert not written(plan) and plan.inventory == scene.inventories["app"]
    assert {each.ref.kind for each in scene.asked if each.full} == {"Deployment"}


def test_a_create_names_no_live_object_and_an_update_the_one_that_was_judged():
    scene = Scene().have(MAP)
    plan = scene.enable(s.config_map(key="new"), s.account())
    assert (verdict(plan, s.account()), step_for(plan, s.account()).live) == ("create", None)
    assert (verdict(plan, MAP), step_for(plan, MAP).live) == ("update", scene.get(MAP))


def test_drift():
    scene = Scene().have(MAP, s.account(), s.secret())
    edited(scene, MAP)
    scene.remove(s.account())
    scene.put(managed(scene.get(s.secret()) | {"data": {"password": "eA=="}}, "user", {"stringData": {}}))
    plan = scene.enable(MAP, s.account(), s.secret())
    assert [verdict(plan, each) for each in (MAP, s.account(), s.secret())] == [
        "update drift",
        "create drift",
        "update drift",
    ]
    scene.put(managed(scene.have(MAP, s.secret()).get(s.secret()), "user", {"stringData": {}}))
    assert verdict(scene.enable(MAP, s.secret()), s.secret()) == "unchanged"


def test_an_unfinished_write_is_sent_again_and_the_token_stays_on_its_object():
    scene = Scene().have(MAP)
    scene.entry(MAP, digest="", token="t")
    assert "annotations" not in body(scene.enable(MAP), MAP)["metadata"]
    scene.edit(MAP, annotations={"addonctl.dev/token": "t"})
    assert body(scene.enable(MAP), MAP)["metadata"]["annotations"] == {"addonctl.dev/token": "t"}


@pytest.mark.parametrize(
    ("scaler", "expected"),
    [
        (None, "update drift"),
        (s.autoscaler(), "unchanged"),
        (s.autoscaler("another"), "update drift"),
        (with_meta(s.autoscaler(), namespace="far"), "update drift"),
        (s.autoscaler() | {"spec": {"scaleTargetRef": {"kind": "StatefulSet", "name": "server"}}}, "update drift"),
    ],
)
@pytest.mark.parametrize("rendered", [False, True])
def test_replicas(scaler, expected, rendered):
    scene, scalers = Scene(s.namespace("far")).have(SERVER), [scaler] if scaler else []
    scene.put(scene.get(SERVER) | {"spec": SERVER["spec"] | {"replicas": 5}}, *[] if rendered else scalers)
    assert verdict(scene.enable(SERVER, *scalers * rendered), SERVER) == expected
    sent = body(scene.enable(s.deployment(replicas=2, image="new"), *scalers * rendered), SERVER)
    assert sent["spec"]["replicas"] == (5 if expected == "unchanged" else 2)


def test_a_change_of_replicas_in_the_source_is_an_update():
    assert verdict(Scene().have(SERVER).enable(s.deployment(replicas=3)), SERVER) == "update"
    assert verdict(Scene().have(SERVER).enable(s.deployment()), SERVER) == "update"


@pytest.mark.parametrize(
    ("others_own", "live", "sent"),
    [(False, {"key": "theirs"}, {"key": "theirs"}), (True, {"key": "theirs"}, {}), (False, {}, {})],
)
def test_an_ignored_field_is_sent_as_it_is_unless_another_owns_it(others_own, live, sent):
    rules = {
        "ignoreFields": [
            {
                "kind": "ConfigMap",
                "paths": [
                    "/data/key",
                    "/metadata/labels",
                    "/metadata",
                    "/kind",
                    "/metadata/labels/addonctl.dev~1addon",
                ],
            }
        ]
    }
    scene = Scene().have(s.config_map(key="ours", other="1"), **rules)
    changed = edited(scene, MAP, data=live | {"other": "1"})
    scene.put(managed(changed, "user", {"data": {"key": 1} if others_own else {"more": 1}}))
    assert verdict(scene.enable(s.config_map(key="new", other="1"), **rules), MAP) == "unchanged"
    update = body(scene.enable(s.config_map(key="new", other="2"), **rules), MAP)
    assert (update["data"], update["metadata"]["labels"], update["kind"]) == (sent | {"other": "2"}, MARKS, "ConfigMap")
    edited(scene, MAP, data={"other": "edited"})
    assert verdict(scene.enable(s.config_map(key="new", other="1"), **rules), MAP) == "update drift"


@pytest.mark.parametrize(
    ("obj", "left"),
    [
        (s.cluster_role(rules=[], aggregationRule={}), "rules"),
        (s.cluster_role(rules=[]), None),
        (s.webhook(caBundle="Cg=="), f"webhooks[hook.{s.group}].clientConfig.caBundle"),
        (s.webhook(caBundle=PEM), None),
        (
            with_meta(s.webhook(caBundle=PEM), annotations={"cert-manager.io/inject-ca-from": "a/b"}),
            f"webhooks[hook.{s.group}].clientConfig.caBundle",
        ),
        (s.api_service() | {"spec": {"caBundle": ""}}, "spec.caBundle"),
        (
            s.crd(conversion={"webhook": {"clientConfig": {"caBundle": "x"}}}),
            "spec.conversion.webhook.clientConfig.caBundle",
        ),
        (MAP, None),
    ],
)
def test_fields_that_others_own_by_design(obj, left):
    wanted = Scene().desired(obj, ignoreFields=[{"kind": "Secret", "paths": ["/data"]}])[1].objects[Ref.of(obj)]
    assert list(map(paths.show, wanted.left)) == ([left] if left else [])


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
    assert "keep their values" in plan.warnings[0]


def test_regenerate_renews_what_it_names_and_restarts_pods():
    assert sent(again(generated_scene(), regenerate=["secret/credentials"])) == ("random-2", None, "random-2")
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


@pytest.mark.parametrize(
    ("ttl", "image", "entry", "expected"),
    [
        (0, "task:1", {}, "skip finished"),
        (None, "task:1", {}, "create drift"),
        (0, "task:2", {}, "create"),
        (0, "task:1", {"uid": ""}, "create"),
    ],
)
def test_a_job_that_is_gone(ttl, image, entry, expected):
    scene = Scene().have(s.job(ttlSecondsAfterFinished=ttl))
    scene.remove(s.job())
    scene.entry(s.job(), **entry)
    plan = scene.enable(s.job(image=image, ttlSecondsAfterFinished=ttl))
    assert verdict(plan, s.job()) == expected and Ref.of(s.job()) in plan.inventory.entries


@pytest.mark.parametrize(
    ("rule", "refused", "spoil", "expected"),
    [
        ("Deployment", False, None, "may"),
        ("Deployment", True, None, "delete"),
        ("Job", True, None, "update"),
        ("Deployment", True, lambda scene: scene.entry(SERVER, keep=True), "update"),
        (
            "Deployment",
            True,
            lambda scene: scene.edit(SERVER, annotations={"helm.sh/resource-policy": "keep"}),
            "update",
        ),
        ("Deployment", True, lambda scene: scene.edit(SERVER, labels={"addonctl.dev/owner": None}), "may"),
        ("Deployment", True, lambda scene: scene.put(owned_by(s.claim(), scene.get(SERVER))), "blocks cascade"),
    ],
)
def test_recreate(rule, refused, spoil, expected):
    scene = Scene().have(SERVER)
    scene.lessons.immutable |= {scene.get(SERVER)["metadata"]["uid"] if refused else "another"}
    assert not written(scene.enable(SERVER, recreate=[{"kind": rule}]))
    spoil and spoil(scene)
    plan = scene.enable(s.deployment(app="renamed"), recreate=[{"kind": rule}])
    assert ("may" if step_for(plan, SERVER).recreatable else verdict(plan, SERVER)) == expected


def test_the_order_of_installing():
    token = s.secret("token") | {"type": "kubernetes.io/service-account-token"}
    binding = s.make("rbac.authorization.k8s.io/v1", "RoleBinding", "binding")
    objects = [s.crd(), s.account(), SERVER, s.custom(), s.webhook()]
    plan = Scene().enable(*objects, token, binding, s.api_service())
    stages = [step_for(plan, each).stage for each in objects]
    assert stages == sorted(set(stages))
    assert [step_for(plan, each).stage for each in (s.namespace(), token, s.api_service())] == stages[::2]


def test_what_is_applied():
    exported = with_meta(
        MAP,
        uid="u",
        resourceVersion="9",
        finalizers=["x"],
        ownerReferences=[{}],
        namespace=None,
        annotations={"meta.helm.sh/release-name": "r", "addonctl.dev/token": "t"},
    )
    role = with_meta(
        s.cluster_role(rules=None, status={}),
        namespace="ns",
        finalizers=["x"],
        labels={"empty": None, "addonctl.dev/addon": "forged"},
    )
    crd = s.crd(preserve=None)
    found = (
        Scene()
        .desired(
            exported, role, s.secret(a="1") | {"data": {"a": "eA==", "b": None}}, crd, s.custom(a=None, b=[{"c": None}])
        )[1]
        .objects
    )
    applied = [each.body for each in found.values()][1:]
    assert applied[0] == with_meta(MAP, labels=MARKS)
    assert applied[1] == with_meta(s.cluster_role(), finalizers=["x"], labels=MARKS | {"empty": ""})
    assert (applied[2]["data"], "stringData" in applied[2]) == ({"a": "MQ==", "b": ""}, False)
    assert (applied[3]["spec"], applied[4]["spec"]) == (crd["spec"], {"b": [{}]})


@pytest.mark.parametrize(
    ("objects", "options", "cause"),
    [
        ([MAP, s.config_map(key="other")], {}, "twice"),
        ([MAP], {"twin": (s.config_map("renamed"),)}, "another name"),
        ([hook(MAP, "test")], {}, "only hooks"),
        ([s.config_map(port=80)], {}, "in quotes"),
        ([MAP | {"data": "text"}], {}, "mapping"),
    ],
)
def test_what_cannot_be_applied(objects, options, cause):
    with pytest.raises(SourceError, match=cause):
        Scene().desired(*objects, **options)


def test_twins_and_hooks_among_the_objects():
    early = hook(MAP, "pre-install")
    for objects in ([MAP, MAP], [MAP, early], [early, MAP]):
        found = Scene().desired(
            *objects, hook(s.crd(), "crd-install"), hook(s.namespace("test"), "test"), hooks=["pre-install"]
        )[1]
        assert ([ref.kind for ref in found.objects], found.hooks) == (
            ["Namespace", "ConfigMap", "CustomResourceDefinition"],
            {},
        )
    assert Scene().desired(s.namespace())[1].objects and Scene().desired(s.crd(), crds="external")[1].external_crds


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


def test_without_a_rule_nothing_may_be_recreated():
    assert not step_for(Scene().have(SERVER).enable(s.deployment(app="renamed")), SERVER).recreatable


def test_health_is_read_for_what_is_not_written():
    scene = Scene().have(SERVER, MAP)
    plan = scene.enable(SERVER, MAP)
    assert [(step_for(plan, each).health, bool(step_for(plan, each).message)) for each in (SERVER, MAP)] == [
        ("progressing", True),
        ("ready", False),
    ]
    assert not step_for(scene.enable(s.deployment(image="new"), MAP), SERVER).health


def test_generated_values_come_from_the_very_read_that_the_write_names():
    scene = generated_scene()
    again(scene, "2")
    assert [each.full for each in scene.asked if getattr(each, "ref", None) == Ref.of(s.secret())] == [True]


def test_a_generated_field_that_is_absent_or_empty_is_filled():
    for data in ({"plain": "MQ=="}, {"plain": "MQ==", "key": ""}):
        scene = generated_scene()
        edited(scene, s.secret(), data=data)
        assert sent(again(scene))[0] == "random-1"


def test_the_secrets_to_hide_are_those_of_secrets_and_generated_fields():
    wanted = Scene().desired(
        s.secret(a="hidden"),
        s.config_map(a="random", b="shown"),
        twin=(s.secret(a="hidden"), s.config_map(a="other", b="shown")),
    )[1]
    assert set(wanted.secrets()) == {"hidden", "aGlkZGVu", "random"}


def test_the_token_is_added_beside_the_sources_annotations():
    noted = with_meta(MAP, annotations={"a": "b"})
    assert with_token(noted, "t") == with_meta(MAP, annotations={"a": "b", "addonctl.dev/token": "t"})


def test_several_checksums_are_recorded_alike_whichever_of_them_is_random():
    def server(digit):
        notes = {"checksum/config": "a" * 64, "checksum/secret": digit * 64}
        return s.deployment(template=s.pod_template("server") | {"metadata": {"annotations": notes}})

    scene = Scene().have(server("1"), twin=(server("2"),), lookups=True, revision="r")
    plan = scene.enable(server("3"), lookups=True, revision="r")
    assert not written(plan) and plan.inventory == scene.inventories["app"]
