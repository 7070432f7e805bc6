"""Promise 14: a delete waits for the whole picture."""

import shutil
import time

import pytest

from addonctl import ManagedCluster
from tests.support.api import eventually
from tests.support.controllers import controller, put, reaches
from tests.support.fleets import over_secrets, reported, toggle
from tests.support.hosts import embedded
from tests.support.shapes import simulated
from tests.support.virtual import virtual_fleet
from tests.support.world import row

BROKEN = {"manifests": {"path": "missing"}}
SWITCHED = "{{ if .Values.backup }}\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n{{ end }}"


def labelled(w, obj):
    return w.api.get(obj)["metadata"]["labels"]["addonctl.dev/addon"]


def test_a_toggle_that_is_false_for_a_moment_removes_nothing(w):
    with embedded(w, w.addon(w.config_map()), removal_delay=5) as host:
        for state, phase in ((True, "ready"), (False, "progressing"), (True, "ready")):
            host.shows(ManagedCluster("shop", w.kubeconfig, states={"app": state}))
            host.reaches("shop", phase)
            if state:
                written = w.writes()
            time.sleep(0.3)
    assert written == []


def test_a_rename_that_arrives_in_two_parts_or_with_a_typo_keeps_the_uids(home):
    w = home
    with controller(w, "--removal-delay=2"):
        old = put(w, w.addon(w.config_map(), name="old"), state="enabled")
        reaches(w, old, "ready")
        live = w.api.get(w.config_map())
        put(w, w.addon(w.config_map(), name="old"), state="disabled")
        time.sleep(0.5)
        put(w, w.document(BROKEN, "new"), state="enabled")
        assert "until new renders again" in reaches(w, old, "blocked")["message"]
        time.sleep(2)
        assert w.api.alive(live)
        reaches(w, put(w, w.addon(w.config_map(), name="new"), state="enabled"), "ready")
        reaches(w, old, "removed")
    assert w.api.alive(live) and labelled(w, live) == "new"


def test_a_fleet_that_names_an_addon_before_it_exists_holds_the_deletes(home):
    w = home
    put(w, w.addon(w.config_map(), name="old"))
    put(w, over_secrets(w, "old"))
    with virtual_fleet(w, 1, old="enabled", new="enabled") as (there,), controller(w):
        reported(w, there.member, "ready")
        live = there.api.get(there.config_map())
        put(w, over_secrets(w, "old", "new"))
        toggle(w, there.member, "disabled", "old")
        assert "until new renders again" in reported(w, there.member, "blocked", "old")["message"]
        put(w, w.addon(w.config_map(), name="new"))
        reported(w, there.member, "ready", "new")
        reported(w, there.member, "removed", "old")
        assert there.api.alive(live)


def test_a_file_that_moves_between_two_folders_keeps_its_uid_though_the_giver_comes_first(home):
    w = home
    for name in "ab":
        (w.folder / name).mkdir()
        w.save(w.account(name), name=f"{name}/account.yaml")
    moving = w.save(w.config_map(), name="a/moving.yaml")
    with controller(w):
        for name in "ab":
            reaches(w, put(w, w.document({"manifests": {"path": name}}, name), state="enabled"), "ready")
        live = w.api.get(w.config_map())
        moving.rename(w.folder / "b" / moving.name)
        w.api.delete(w.account("a"))
        eventually(lambda: not w.api.alive(live) or labelled(w, live) == "b")
    assert w.api.alive(live)


@pytest.mark.parametrize("taker", ["sibling", "the giver again"])
def test_an_object_stays_for_a_revision_that_a_rollout_has_yet_to_bring(home, taker):
    w, slow = home, simulated(home.deployment(), "hang")
    put(w, w.addon(w.account("a"), w.config_map(), name="a"))
    put(w, w.addon(w.account("b"), name="b"))
    put(w, over_secrets(w, "a", "b", rollout={"maxInProgress": 1}))
    with virtual_fleet(w, 2, a="enabled", b="enabled") as clusters, controller(w):
        for each in clusters:
            reported(w, each.member, "ready")
        last, live = clusters[1], [each.api.get(each.config_map()) for each in clusters]
        put(w, w.addon(w.account("b"), w.config_map(), slow, name="b"))
        put(w, w.addon(w.account("a"), w.account("second"), name="a"))
        eventually(lambda: last.api.get(last.account("second")))
        if taker != "sibling":
            put(w, w.addon(w.account("a"), w.config_map(), simulated(w.deployment("a"), "hang"), name="a"))
            put(w, w.addon(w.account("b"), slow, name="b"))
            # Any pass would do.
            last.api.delete(last.account("a"), wait=False)
        time.sleep(2)
        assert last.api.alive(live[1])
        put(w, w.addon(w.account("b"), w.config_map(), name="b"))
        put(w, w.addon(w.account("a"), name="a"))
        eventually(lambda: all(labelled(w, each) == "b" for each in live))
        assert all(map(w.api.alive, live))


def test_a_sibling_whose_source_is_away_is_judged_by_its_inventory_until_it_changes(w):
    (w.folder / "b").mkdir()
    w.save(w.account("b"), name="b/account.yaml")
    values = [{"configMap": {"namespace": w.name, "name": "values", "key": "key"}}]
    w.api.create(w.namespace(), w.config_map("values", key="size: 1"))
    sibling = w.chart(w.account("b"), name="b", valuesFrom=values, state="enabled")
    assert w.reconcile(w.addon(w.account("a"), w.config_map(), w.service(), name="a", state="enabled"), sibling).ok
    w.api.delete(w.config_map("values"))

    result = w.reconcile(w.addon(w.account("a"), w.config_map(), name="a", state="enabled"), sibling)
    assert (result["b"].phase, row(result["a"], w.service())) == ("failed", "delete")

    shutil.rmtree(w.folder / "b")
    changed = w.chart(w.account("b"), w.config_map(), name="b", valuesFrom=values, state="enabled")
    result = w.reconcile(w.addon(w.account("a"), name="a", state="enabled"), changed)
    assert row(result["a"], w.config_map()) == "keep handover"
    assert "until b renders again" in result["a"].warnings[0]
    assert w.api.alive(w.config_map())


@pytest.mark.parametrize("how", ["deleted", "emptied"])
def test_values_that_have_gone_hold_the_prune_of_what_they_switched_on(w, how):
    w.api.create(w.namespace(), w.secret("values", values="backup: true"))
    entry = {"secret": {"namespace": w.name, "name": "values", "key": "values"}, "optional": True}
    addon = w.chart(w.account(), SWITCHED, valuesFrom=[entry])
    w.enable(addon)
    w.api.delete(w.secret("values")) if how == "deleted" else w.api.apply(w.secret("values", values=""))
    for result in (w.plan(addon), w.enable(addon), w.settles(addon)):
        assert row(result, w.config_map()) == "keep values"
        assert f"Secret/{w.name}/values" in result.warnings[0]
    w.api.apply(w.secret("values", values="backup: false"))
    assert row(w.enable(addon), w.config_map()) == "delete"


def test_an_empty_crd_that_a_sibling_is_about_to_use_is_kept(w):
    w.enable(giver := w.addon(w.crd(), w.account(), name="giver", cleanup="deleteUnused"))
    addons, states = [giver, w.addon(w.custom())], {"giver": "disabled", "app": "enabled"}
    planned = w.call(lambda cluster: cluster.plan(addons, states))["giver"]
    assert [(each.action, each.reason) for each in planned.resources if each.name.startswith("backups.")] == [
        ("keep", "in-use")
    ]
    assert w.reconcile(*addons, states=states).ok and w.api.alive(w.custom())
