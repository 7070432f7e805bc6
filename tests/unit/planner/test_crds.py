"""planner/apply/crds.py and schemas.py."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from addonctl.planner.apply import schemas
from tests.support.scenes import MARKS, Scene, s, step_for, verdict
from tests.support.shapes import OPEN, fields, version, with_meta

A, AB = fields(a="string"), fields(a="string", b="string")
NAME = s.crd()["metadata"]["name"]


def table(values):
    return {"type": "object", "additionalProperties": values}


def array(items, **more):
    return {"type": "array", "items": items, **more}


@pytest.mark.parametrize(
    ("old", "new", "value", "dropped", "erased"),
    [
        (AB, A, {"a": "", "b": ""}, ["spec.b"], ["spec.b"]),
        (A, AB, {"a": ""}, [], []),
        (AB, A | OPEN, {"b": ""}, [], []),
        (AB, table({"type": "string"}), {"b": ""}, [], []),
        (AB, table(True), {"b": ""}, [], []),
        (AB, A | {"additionalProperties": False}, {"b": ""}, ["spec.b"], ["spec.b"]),
        (OPEN, A, {"a": "", "z": {}}, ["spec.*"], ["spec.z"]),
        (table(AB), table(A), {"k": {"b": ""}}, ["spec.*.b"], ["spec.k.b"]),
        (array(AB), array(A), [{}, {"b": ""}], ["spec[].b"], ["spec[1].b"]),
        (array(AB), array(A, **OPEN), [{"b": ""}], [], []),
        (AB, A, {"unknown": ""}, ["spec.b"], []),
        (fields(kind="string"), fields(), {"kind": ""}, ["spec.kind"], ["spec.kind"]),
        (
            fields(kind="string", b="string"),
            {"x-kubernetes-embedded-resource": True},
            {"kind": "", "b": ""},
            ["spec.b"],
            ["spec.b"],
        ),
        (fields(status="string"), fields(), {"status": ""}, ["spec.status"], ["spec.status"]),
        (fields(b={"default": 1}), A, {"b": 1}, ["spec.b"], []),
        (fields(b={"default": 1}), A, {"b": 2}, ["spec.b"], ["spec.b"]),
        (fields(b={"nullable": True}), A, {"b": None}, ["spec.b"], ["spec.b"]),
        (fields(b=fields(c={"default": 1}, d={}) | {"default": {"d": 2}}), A, {"b": {"c": 1, "d": 2}}, ["spec.b"], []),
        (
            fields(b=fields(c={"default": 1}, d={}) | {"default": {"d": 2}}),
            A,
            {"b": {"c": 1, "d": 3}},
            ["spec.b"],
            ["spec.b"],
        ),
        (fields(b=fields(c={"default": 1})), A, {"b": {"c": 2}}, ["spec.b"], ["spec.b"]),
    ],
)
def test_what_a_new_schema_drops_and_erases(old, new, value, dropped, erased):
    before, after = fields(spec=old, metadata="object"), fields(spec=new)
    assert list(schemas.dropped(before, after)) == dropped
    assert list(schemas.erased({"metadata": {"name": "n"}, "spec": value}, before, after)) == erased


@pytest.mark.parametrize(
    ("new", "expected"), [(OPEN | A, True), (OPEN | fields(a=table(OPEN)), True), (table(True), False)]
)
def test_a_type_for_a_free_value_may_erase_it_and_drops_no_field(new, expected):
    before, after = fields(spec=OPEN), fields(spec=new)
    assert (schemas.may_erase(before, after), list(schemas.dropped(before, after))) == (expected, [])


def test_status_is_dropped_and_never_counts_as_erased():
    before, after = fields(status=AB), fields(status=A)
    assert list(schemas.dropped(before, after)) == ["status.b"]
    assert list(schemas.erased({"status": {"b": ""}}, before, after)) == []


any_schema = st.recursive(
    st.sampled_from([{"type": "string"}, OPEN, fields()]),
    lambda inner: (
        st.dictionaries(st.sampled_from("ab"), inner).map(lambda each: fields(**each))
        | inner.map(lambda each: OPEN | fields(a=each))
        | inner.map(table)
        | inner.map(array)
    ),
    max_leaves=4,
)
any_value = st.recursive(
    st.just("x"),
    lambda inner: st.dictionaries(st.sampled_from("abz"), inner) | st.lists(inner, max_size=2),
    max_leaves=5,
)


def fits(value, schema):
    kinds = {"object": dict, "array": list, "string": str}
    if not isinstance(value, kinds[schema["type"]]):
        return False
    if isinstance(value, list):
        return all(fits(each, schema["items"]) for each in value)
    inner = schema.get("properties", {})
    children = (
        (child, inner.get(key) or schema.get("additionalProperties"))
        for key, child in (value.items() if isinstance(value, dict) else ())
    )
    return all(fits(child, below) for child, below in children if below)


@given(any_schema, any_schema, any_value)
@example(OPEN, OPEN | A, {"a": {"a": "x"}})
@example(OPEN, OPEN | fields(a=table(OPEN)), {"a": [{"a": "x"}]})
@example(table(OPEN | A), OPEN | A, {"a": {"a": "x"}})
def test_nothing_is_erased_unless_the_schemas_show_that_it_may_be(old, new, value):
    """The stored resources are listed only then, so this must hold."""
    old, new = fields(spec=old), fields(spec=new)
    if fits({"spec": value}, old) and list(schemas.erased({"spec": value}, old, new)):
        assert schemas.may_erase(old, new)


@pytest.mark.parametrize(("held", "expected"), [({"b": "x"}, "blocks data-loss"), ("x", "update")])
def test_a_free_key_that_becomes_a_scalar_blocks_only_where_it_holds_an_object(held, expected):
    plan = installed(version(spec=OPEN), resource=s.custom(a=held)).enable(s.crd("Backup", version(spec=OPEN | A)))
    assert (verdict(plan, s.crd()), plan.warnings) == (expected, ())


def installed(*versions, stored=("v1",), resource=None):
    crd = s.crd("Backup", *versions)
    scene = Scene(*[resource] if resource else []).have(crd)
    scene.put(scene.get(crd) | {"status": {"storedVersions": list(stored)}})
    return scene


@pytest.mark.parametrize(("stored", "expected"), [(["v1", "v2"], "blocks stored-version"), (["v2"], "update")])
def test_a_stored_version_must_stay(stored, expected):
    plan = installed(version(storage=False), version("v2"), stored=stored).enable(
        s.crd("Backup", version("v2")), allowCrdDataLoss=[NAME]
    )
    assert verdict(plan, s.crd()) == expected
    assert plan.blocked or "no longer serves v1" in plan.warnings[0]


@pytest.mark.parametrize(
    ("spec", "allowed", "expected"),
    [
        ({"b": "x"}, [], "blocks data-loss"),
        ({"b": "x"}, ["another"], "blocks data-loss"),
        ({"b": "x"}, [NAME], "update"),
        ({"a": "x"}, [], "update"),
    ],
)
@pytest.mark.parametrize("adopting", [False, True])
def test_a_field_in_use_must_stay(spec, allowed, expected, adopting):
    scene = installed(version(spec=AB), resource=s.custom(**spec))
    if adopting:
        scene.edit(s.crd(), uid="restored")
    plan = scene.enable(s.crd("Backup", version(spec=A)), allowCrdDataLoss=allowed)
    assert verdict(plan, s.crd()) == (expected.replace("update", "adopt") if adopting else expected)
    assert plan.blocked or "spec.b" in plan.warnings[0]


@pytest.mark.parametrize(
    ("strategy", "storage", "blocked"), [("None", "v2", True), ("Webhook", "v2", False), ("None", "v1", False)]
)
def test_a_new_storage_version_prunes_unless_a_webhook_converts(strategy, storage, blocked):
    newer = s.crd(
        "Backup",
        version(spec=AB, storage=storage == "v1"),
        version("v2", A, storage == "v2"),
        conversion={"strategy": strategy},
    )
    assert installed(version(spec=AB), resource=s.custom(b="x")).enable(newer).blocked is blocked


def test_resources_are_checked_in_the_version_that_loses_a_field_or_any_that_is_served():
    def listed_in(*old):
        scene = installed(*old, resource=s.custom(b="x"))
        plan = scene.enable(s.crd("Backup", version(spec=AB), version("v2", A, storage=False)))
        return plan.blocked, [each.version for each in scene.asked if getattr(each, "reduce", None)]

    assert listed_in(version(spec=AB), version("v2", AB, storage=False)) == (True, ["v2"])
    assert listed_in(version(spec=AB), version("v2", AB, storage=False, served=False)) == (True, ["v1"])
    assert listed_in(version(spec=AB, served=False), version("v2", AB, storage=False, served=False)) == (True, [])


def test_a_crd_that_serves_no_version_is_updated_if_it_drops_no_field():
    scene = installed(version(spec=A, served=False), resource=s.custom(a="x"))
    assert verdict(scene.enable(s.crd("Backup", version(spec=AB))), s.crd()) == "update"


@pytest.mark.parametrize("crds", ["manage", "external"])
@pytest.mark.parametrize(
    ("theirs", "resource", "expected"),
    [
        (version(spec=AB), s.custom(b="x"), None),
        (version(spec=A), s.custom(a="x"), "skip outdated"),
        (version(spec=A), s.custom(b="x"), "blocks outdated"),
        (version(spec=A), s.config_map() | {"spec": {"b": "x"}}, "skip outdated"),
        (version("v0", AB), s.config_map(), "skip outdated"),
        (version("v0", AB), s.custom(), "blocks outdated"),
    ],
)
def test_a_crd_that_is_not_ours_to_write(crds, theirs, resource, expected):
    live = with_meta(s.crd("Backup", theirs), labels=MARKS if crds == "external" else {})
    plan = Scene(live).enable(s.crd("Backup", version(spec=AB)), resource, crds=crds)
    assert verdict(plan, s.crd()) == (expected or f"skip {'external' if crds == 'external' else 'foreign'}")
    assert not step_for(plan, s.crd()).writes and plan.inventory.crds == (NAME,)


def test_crds_are_stamped_unless_they_may_be_deleted_and_awaited_until_they_are_served():
    given = with_meta(s.crd(), annotations={"argocd.argoproj.io/sync-options": "Replace=true,Prune=true"})
    step = step_for(Scene().enable(given), given)
    assert (
        step.body["metadata"]["annotations"]["argocd.argoproj.io/sync-options"]
        == "Replace=true,Prune=false,Delete=false"
    )
    assert step.body["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep" and not step.entry.keep
    assert "annotations" not in step_for(Scene().enable(s.crd(), cleanup="deleteUnused"), given).body["metadata"]
    scene = Scene().have(s.crd())
    assert not step_for(scene.enable(s.crd()), given).waits
    scene.unserved.add(NAME)
    assert step_for(scene.enable(s.crd()), given).waits


def test_the_inventory_remembers_a_crd_that_left_the_source():
    assert Scene(s.crd()).have(s.crd()).enable(s.config_map()).inventory.crds == (NAME,)


def test_a_crd_of_ours_that_becomes_external_is_kept_in_the_inventory():
    plan = Scene().have(s.crd(), s.config_map()).enable(s.crd(), s.config_map(), crds="external")
    assert (verdict(plan, s.crd()), plan.inventory.skipped) == ("keep external", ())


def test_every_version_is_awaited():
    both = s.crd("Backup", version(), version("v2", storage=False))
    scene = Scene().have(both)
    scene.put(scene.get(both) | {"spec": s.crd()["spec"]})
    assert step_for(scene.enable(both), both).waits


@pytest.mark.parametrize(
    ("typed", "value", "dropped"),
    [(A, {"b": "x"}, ["spec.config.*"]), (array(A), [{"b": "x"}], ["spec.config.*"]), ({"type": "string"}, "x", [])],
)
def test_a_field_that_gets_a_type_under_an_open_object_drops_its_other_keys(typed, value, dropped):
    old, new = fields(spec=OPEN), fields(spec=OPEN | {"properties": {"config": typed}})
    assert list(schemas.dropped(old, new)) == dropped
    assert len(list(schemas.erased({"spec": {"config": value}}, old, new))) == len(dropped)


def test_a_field_that_an_open_object_now_types_is_compared_once():
    def dropped(old, new):
        return list(schemas.dropped(old, new))

    assert dropped(OPEN, OPEN | fields(spec=A, metadata=A)) == ["spec.*"]
    assert dropped(fields(spec=OPEN), fields(spec=OPEN | fields(metadata=A))) == ["spec.metadata.*"]
    assert dropped(OPEN | fields(spec=AB), OPEN | fields(spec=A)) == ["spec.b"]
