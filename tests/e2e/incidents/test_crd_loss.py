"""Relatives of public reports in which a tool took CRDs, or the values under them."""

import pytest

from tests.support.shapes import OPEN, fields, version, with_meta
from tests.support.stories import literal
from tests.support.world import exported, row

# Like kubermatic#13393.


def test_a_users_whole_helm_release_outlives_every_toggle(w):
    objects = [w.crd(), w.deployment(), w.secret()]
    w.api.create(w.namespace())
    w.helm("install", "app", w.chart_folder(*objects))
    addon = w.addon(*objects, cleanup="deleteUnused")
    w.writes()
    phases = [w.attempt(addon, toggle).phase for toggle in (False, True, False, None)]
    assert phases == ["removed", "blocked", "removed", "unmanaged"]
    assert w.writes() == []


def test_a_crd_that_a_user_made_from_an_export_of_ours_counts_as_there_before(w):
    addon = w.addon(w.crd(), cleanup="deleteUnused")
    w.enable(addon)
    copy = exported(w.api.get(w.crd()))
    w.api.delete(w.crd())
    theirs = w.api.create(copy)
    assert row(w.disable(addon), theirs) == "skip unproven"
    w.enable(addon)
    assert row(w.disable(addon), theirs) == "keep adopted"
    assert w.api.alive(theirs)


# Like percona-helm-charts#901.


@pytest.mark.parametrize("where", ["another namespace", "cluster-wide", "being deleted", "not served", "kept"])
def test_delete_unused_finds_a_resource_wherever_it_is(w, where):
    crd = w.crd(scope="Cluster") if where == "cluster-wide" else w.crd()
    resource = {
        "another namespace": with_meta(w.custom(), namespace="default"),
        "cluster-wide": w.make(f"{w.group}/v1", "Backup", "nightly", ""),
        "being deleted": with_meta(w.custom(), finalizers=["example.com/hold"]),
        "kept": with_meta(w.custom(), annotations={"helm.sh/resource-policy": "keep"}),
    }.get(where, w.custom())
    addon = w.addon(crd, *[resource] * (where == "kept"), cleanup="deleteUnused")
    w.enable(addon)
    if where != "kept":
        w.api.create(resource)
    if where == "being deleted":
        w.api.delete(resource, wait=False)
    if where == "not served":
        w.api.patch(crd, {"spec": {"versions": [version(served=False)]}})
    assert row(w.disable(addon), crd) == "keep in-use"
    assert w.api.alive(crd)


# Like moco#684.


def test_a_charts_own_switch_for_crds_takes_none_away(w):
    def addon(on):
        template = f"{{{{ if .Values.crds }}}}\n{literal(w.crd())}\n{{{{ end }}}}"
        return w.chart(w.account(), template, values={"crds": on}, cleanup="deleteUnused")

    w.enable(addon(True))
    made = w.api.get(w.crd())
    assert row(w.enable(addon(False)), made) == "keep crd"
    w.enable(addon(True))
    assert w.api.alive(made)


def test_neither_adopt_nor_recreate_nor_an_upgrade_writes_an_external_crd(w):
    theirs = w.api.create(w.crd())
    newer = w.crd("Backup", version(), version("v2", storage=False), scope="Cluster")
    addon = w.addon(newer, w.account(), crds="external", recreate=[{"kind": "CustomResourceDefinition"}])
    assert w.call(lambda cluster: cluster.adopt(addon)).ok
    w.enable(addon)
    w.disable(addon)
    assert w.api.get(theirs) == theirs


# Like a platform whose other layer held Certificates.


def test_a_crd_moves_between_a_charts_folders_with_its_resources(w):
    w.enable(w.chart(w.account(), crds=[w.crd()]))
    data = w.api.create(w.custom())
    assert not w.enable(w.chart(w.account(), w.crd())).changed
    assert not w.enable(w.chart(w.account(), crds=[w.crd()])).changed
    assert w.api.alive(data)


def test_crds_that_are_split_into_an_addon_of_their_own_keep_their_past(w):
    w.api.create(with_meta(w.crd("Before"), labels=w.marks))
    kinds = [w.crd(), w.crd("Before")]
    w.enable(w.addon(w.account(), *kinds))
    data = w.api.create(w.custom())
    addons = [w.addon(w.account(), dependsOn=["crds"]), w.addon(*kinds, name="crds", cleanup="deleteUnused")]
    assert w.reconcile(*addons, states={"app": True, "crds": True}).ok
    result = w.reconcile(*addons, states={"app": False, "crds": False})["crds"]
    assert [row(result, each) for each in kinds] == ["keep in-use", "keep adopted"]
    assert w.api.alive(data)


# Like kubeapps#800.


def while_absent(obj, looked_up):
    meta = looked_up["metadata"]
    query = f'lookup "v1" "{looked_up["kind"]}" "{meta.get("namespace", "")}" "{meta["name"]}"'
    return f"{{{{ if not ({query}) }}}}\n{literal(obj)}\n{{{{ end }}}}"


@pytest.mark.parametrize("shape", ["config_map", "secret"])
def test_an_object_that_renders_only_while_a_lookup_misses_it_does_not_flap(w, shape):
    seed = getattr(w, shape)()
    w.enable(w.chart(w.account(), while_absent(seed, seed)))
    made = w.api.get(seed)
    changed = w.chart(w.account(), while_absent(seed, seed), values={"other": 1})
    assert row(w.enable(changed), made) == "keep lookup"
    assert row(w.settles(changed), made) == row(w.status(), made) == "keep lookup"
    assert w.api.alive(made)
    assert row(w.enable(w.chart(w.account(), while_absent(w.service(), w.service()))), made) == "delete"


def test_an_object_that_renders_only_while_a_lookup_finds_another_is_pruned(w):
    w.api.create(w.namespace(), w.secret())
    addon = w.chart(w.account(), while_absent(w.config_map(), w.secret()).replace("if not", "if"))
    assert row(w.enable(addon), w.config_map()) == "create"
    w.api.delete(w.secret())
    assert row(w.enable(addon), w.config_map()) == "delete"


# Like karpenter-provider-aws#7734.


@pytest.mark.parametrize(
    ("old", "new", "value", "path"),
    [
        (fields(a="string"), "string", {"a": "x"}, "spec.field.a"),
        ({"type": "array", "items": fields(a="string")}, fields(a="string"), [{"a": "x"}], "spec.field[0].a"),
        (OPEN, {"type": "object"}, {"a": {"b": 1}}, "spec.field.a"),
    ],
    ids=["object to text", "list to object", "open to closed"],
)
def test_a_field_that_changes_its_type_blocks_if_values_would_go(w, old, new, value, path):
    w.enable(w.addon(w.crd("Backup", version(spec=fields(field=old)))))
    w.api.create(with_meta(w.custom(field=value), namespace="default"))
    w.writes()
    result = w.attempt(w.addon(w.crd("Backup", version(spec=fields(field=new)))))
    assert (result.phase, w.writes()) == ("blocked", [])
    assert path in result.message


def test_a_crd_that_changes_hands_is_checked_like_an_update(w):
    w.enable(w.addon(w.crd("Backup", version(spec=fields(a="string"))), w.account()))
    data = w.api.create(w.custom(a="x"))
    poorer = w.addon(w.crd("Backup", version(spec=fields(b="string"))), name="next", state="enabled")
    assert row(w.reconcile(w.addon(w.account(), state="disabled"), poorer)["next"], w.crd()) == "skip data-loss"
    assert w.api.get(data)["spec"] == {"a": "x"}
