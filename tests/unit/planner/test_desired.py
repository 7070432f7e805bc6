"""planner/objects/desired.py and normalise.py, with diff/others.py."""

import base64

import pytest

from addonctl.model.errors import SourceError
from addonctl.model.objects import Ref
from addonctl.planner.diff import others, paths
from tests.support.scenes import MARKS, Scene, s
from tests.support.shapes import hook, with_meta

MAP = s.config_map()
PEM = base64.b64encode(b"-----BEGIN CERTIFICATE-----").decode()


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


def test_the_secrets_to_hide_are_those_of_secrets_and_generated_fields():
    wanted = Scene().desired(
        s.secret(a="hidden"),
        s.config_map(a="random", b="shown"),
        twin=(s.secret(a="hidden"), s.config_map(a="other", b="shown")),
    )[1]
    assert set(wanted.secrets()) == {"hidden", "aGlkZGVu", "random"}


@pytest.mark.parametrize(
    ("obj", "left"),
    [
        (s.secret(**{"tls.key": "", "tls.crt": "real", "password": ""}), ["data.tls.key"]),
        (s.config_map(**{"tls.key": ""}), []),
        (s.cluster_role(aggregationRule={}), []),
        (s.custom() | {"aggregationRule": {}, "rules": []}, []),
    ],
)
def test_lookalikes_of_what_others_own_are_ours(obj, left):
    assert list(map(paths.show, others.left_to_others(Ref.of(obj), Scene().body(obj), ()))) == left


def test_what_names_an_object_or_signs_it_cannot_be_ignored():
    names = ["/apiVersion", "/metadata", "/metadata/name", "/metadata/labels/addonctl.dev~1owner"]
    labelled = with_meta(MAP, labels={"team": "a"})
    found = Scene().desired(labelled, ignoreFields=[{"kind": "ConfigMap", "paths": [*names, "/metadata/labels/team"]}])
    assert found[1].objects[Ref.of(MAP)].left == (("metadata", "labels", "team"),)


def test_a_crd_keeps_its_own_annotations_beside_the_stamps():
    options = "argocd.argoproj.io/sync-options"
    for given, kept in (({}, ""), ({options: "Replace=true,Prune=true"}, "Replace=true,")):
        notes = Scene().body(with_meta(s.crd(), annotations={"a": "b"} | given))["metadata"]["annotations"]
        assert (notes["a"], notes[options]) == ("b", f"{kept}Prune=false,Delete=false")


def test_an_addon_supplies_neither_external_crds_nor_a_namespace_that_it_only_needs():
    supply = Scene().desired(MAP, s.crd(), crds="external")[1].supply("ns")
    assert (supply.refs, supply.kinds) == ({Ref.of(MAP)}, set())


def test_a_rendered_namespace_and_other_kinds_data_are_applied_as_they_are():
    assert Scene().body(with_meta(s.namespace(), labels={"a": "b"}))["metadata"]["labels"] == MARKS | {"a": "b"}
    given = {"data": {"a": 1}, "stringData": {"b": "x"}}
    assert Scene().body(s.custom() | given).items() >= given.items()
    assert Scene().body(MAP | {"stringData": {"b": "x"}})["stringData"] == {"b": "x"}
    assert Scene().body(s.make("v1", "Secret", "empty", data=None, stringData=None)).keys() == {*MAP} - {"data"}
    assert Scene().body(s.custom(labels={"a": None, "b": "x"}))["spec"] == {"labels": {"a": "", "b": "x"}}


def test_an_object_that_is_also_a_skipped_hook_is_not_reported_as_skipped():
    assert Scene().desired(MAP, hook(MAP, "test"))[1].skipped_hooks == {}


def test_what_is_rendered_twice():
    both, other = hook(MAP, "pre-install,pre-upgrade"), hook(s.config_map(key="other"), "pre-upgrade")
    with pytest.raises(SourceError, match="twice"):
        Scene().desired(s.account(), both, other, hooks=["pre-upgrade"])
    assert "The first one counts" in Scene().desired(s.crd(), s.crd(scope="Cluster"))[1].warnings[0]
    assert (
        Scene().desired(hook(MAP, "pre-install"), other, MAP, hooks=["pre-install", "pre-upgrade"])[1].namesakes == ()
    )


def test_neither_a_hook_nor_a_generated_field_counts_as_only_for_the_install():
    job = hook(s.job(), "pre-install")
    twin, upgrade = (s.config_map(key="2"), job), (s.config_map(key="3"),)
    found = Scene().desired(s.config_map(key="1"), job, twin=twin, as_upgrade=upgrade, hooks=["pre-install"])[1]
    assert (found.hooks[Ref.of(job)].once, found.objects[Ref.of(MAP)].once_fields) == (False, ())
