"""Relatives of public reports in which a tool pruned what it should have left."""

import pytest

from tests.support.controllers import controller, put, reaches
from tests.support.shapes import with_meta
from tests.support.stories import literal
from tests.support.templates import SECRET
from tests.support.world import exported, row, rows

# Like velero#2975.


def test_a_replicators_copies_are_neither_pruned_nor_released(w):
    w.enable(w.addon(w.secret(), w.account()))
    copies = [
        w.api.create(with_meta(exported(w.api.get(w.secret())), **place))
        for place in ({"name": "copy"}, {"name": w.name, "namespace": "default"})
    ]
    assert row(w.enable(w.addon(w.account())), w.secret()) == "delete"
    assert w.call(lambda cluster: cluster.release("app")).ok
    assert list(map(w.api.get, copies)) == copies


def test_a_copy_that_the_addon_later_renders_counts_as_adopted(w):
    w.enable(w.addon(w.crd(), w.custom()))
    copy = w.api.create(with_meta(exported(w.api.get(w.custom())), name="copy"))
    addon = w.addon(w.crd(), w.custom(), w.custom("Backup", "copy"))
    assert row(w.enable(addon), copy) == "adopt"
    assert row(w.disable(addon), copy) == "keep adopted"
    assert w.api.alive(copy)


# Like kustomize-controller#338.


def test_two_addons_swap_all_their_objects(w):
    one, other = ([w.config_map(f"{side}{number}") for number in range(5)] for side in "xy")
    on = {"a": True, "b": True}
    w.reconcile(w.addon(*one, name="a"), w.addon(*other, name="b"), states=on)
    before = list(map(w.api.get, one + other))
    result = w.reconcile(w.addon(*other, name="a"), w.addon(*one, name="b"), states=on)
    assert result.ok
    assert {row(result["a"], each) for each in other} == {row(result["b"], each) for each in one} == {"adopt handover"}
    assert all(map(w.api.alive, before))


def test_an_object_stays_while_the_addon_that_takes_it_is_blocked(w):
    w.enable(w.addon(w.account(), w.config_map()))
    moving, obstacle = w.api.get(w.config_map()), w.api.create(w.service())
    addons = [w.addon(w.account(), state="disabled"), w.addon(w.config_map(), w.service(), name="b", state="enabled")]
    assert w.reconcile(*addons)["b"].phase == "blocked"
    w.api.delete(obstacle)
    assert row(w.reconcile(*addons)["b"], moving) == "adopt handover"
    assert w.api.alive(moving)


# Like flux#1095.


def test_losing_the_state_the_values_or_the_inventory_under_a_controller_removes_nothing(home):
    w = home
    values = w.api.create(w.namespace(), w.secret("values", all="extra: true"))
    extra = f"{{{{ if .Values.extra }}}}\n{literal(w.config_map())}\n{{{{ end }}}}"
    addon = w.chart(w.account(), extra, valuesFrom=[{"secret": {"namespace": w.name, "name": "values", "key": "all"}}])
    with controller(w):
        reaches(w, put(w, addon, state="enabled"), "ready")
        before = [w.api.get(w.account()), w.api.get(w.config_map())]
        w.api.delete(values)
        reaches(w, addon, "failed")
        w.api.delete(addon)
        reaches(w, put(w, addon), "unmanaged")
        w.api.delete(w.inventory())
        reaches(w, put(w, addon, state="disabled"), "removed")
    assert all(map(w.api.alive, before))


# Like argo-cd#22607 and helm#10820.


def test_an_addon_that_moves_to_another_namespace_leaves_the_old_one_with_its_data(w):
    objects = [with_meta(each, namespace=None) for each in (w.claim(), w.secret(), w.deployment())]
    w.enable(w.addon(*objects))
    data = [w.api.get(each) for each in (w.namespace(), w.claim(), w.secret())]
    w.enable(w.addon(*objects, namespace=f"{w.name}-new"))
    assert all(map(w.api.alive, data))
    assert w.api.get(w.deployment()) is None


def test_a_renamed_claim_and_a_neighbours_objects_outlive_the_namespaces_maker(w):
    neighbour = w.addon(w.namespace(), w.config_map(), name="neighbour")
    w.enable(w.addon(w.namespace(), w.claim("old")))
    w.enable(neighbour)
    w.enable(w.addon(w.namespace(), w.claim("new")))
    assert set(rows(w.disable(w.addon(w.account()))).values()) == {"keep namespace", "keep volume"}
    assert all(map(w.api.alive, (w.claim("old"), w.claim("new"), w.config_map())))
    w.settles(neighbour)


# Like kustomize-controller#734.


@pytest.mark.parametrize("what", ["immutable", "roleRef", "scope"])
def test_what_the_server_will_not_change_is_not_replaced(w, what):
    def binding(role):
        reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role}
        return w.make("rbac.authorization.k8s.io/v1", "RoleBinding", "binding", roleRef=reference)

    old, new = {
        "immutable": [w.config_map(key=value) | {"immutable": True} for value in "ab"],
        "roleRef": [binding("view"), binding("edit")],
        "scope": [w.crd(), w.crd(scope="Cluster")],
    }[what]
    w.enable(w.addon(old))
    before = w.api.get(old)
    result = w.attempt(w.addon(new, recreate=[{"kind": "CustomResourceDefinition"}]))
    assert result.phase == "failed"
    assert what in result.message
    assert w.api.get(old) == before


# Like flux#3148.


@pytest.mark.parametrize("damage", ["emptied", "dangling link", "cut short", "conflict markers", "error page"])
def test_a_damaged_folder_deletes_nothing(w, damage):
    (w.folder / "source").mkdir()
    one, other = (w.save(w.config_map(name), name=f"source/{name}.yaml") for name in "ab")
    addon = w.document({"manifests": {"path": str(one.parent)}})
    w.enable(addon)
    text = one.read_text()
    one.unlink()
    if damage == "emptied":
        other.unlink()
    elif damage == "dangling link":
        one.symlink_to("gone.yaml")
    else:
        marked = f"<<<<<<< HEAD\n{text}\n=======\n{text}\n>>>>>>> main\n"
        one.write_text({"cut short": text[:40], "conflict markers": marked, "error page": "404: Not Found"}[damage])
    w.writes()
    assert (w.attempt(addon).phase, w.writes()) == ("failed", [])


def test_a_chart_that_has_lost_its_subchart_deletes_nothing(w):
    addon = w.chart(w.account())
    inner = w.chart_folder(w.config_map(), folder="app/charts/inner")
    (inner / "Chart.yaml").write_text("apiVersion: v2\nname: inner\nversion: 1.0.0\n")
    with (w.folder / "app" / "Chart.yaml").open("a") as file:
        file.write("dependencies: [{name: inner, version: 1.0.0}]\n")
    assert row(w.enable(addon), w.config_map()) == "create"
    inner.rename(w.folder / "elsewhere")
    w.writes()
    assert (w.attempt(addon).phase, w.writes()) == ("failed", [])


# Like velero#2653.


def restore(w, *objects):
    for each in objects:
        copy = exported(w.api.get(each))
        w.api.delete(each)
        w.api.create(copy)


@pytest.mark.parametrize("inventory", ["restored", "lost"])
def test_a_restored_key_is_neither_rotated_nor_deleted(w, inventory):
    addon = w.chart(SECRET)
    w.enable(addon)
    key = w.data(w.secret("keys"))
    restore(w, w.secret("keys"), w.inventory())
    if inventory == "lost":
        w.api.delete(w.inventory())
    assert row(w.enable(addon), w.secret("keys")) == "adopt"
    assert row(w.disable(addon), w.secret("keys")) == "keep generated"
    assert w.data(w.secret("keys")) == key


def test_an_inventory_from_an_older_backup_deletes_nothing_that_came_later(w):
    w.enable(w.addon(w.account(), w.config_map("recreated")))
    older = exported(w.api.get(w.inventory()))
    w.api.delete(w.config_map("recreated"))
    w.enable(w.addon(w.account(), w.config_map("recreated"), w.config_map("later")))
    w.api.delete(w.inventory())
    w.api.create(older)
    w.writes()
    assert row(w.enable(w.addon(w.account())), w.config_map("recreated")) == "skip unproven"
    w.disable(w.addon(w.account()))
    assert w.object_writes() == [("delete", "serviceaccounts", "runner")]
