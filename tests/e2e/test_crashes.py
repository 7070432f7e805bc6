"""Promise 10: a crash at every write, before and after the server commits it."""

import itertools
import subprocess

import pytest

from tests.support.api import eventually
from tests.support.interrupts import SCENARIOS, crash, install, reconciling, removal
from tests.support.marks import long
from tests.support.shapes import with_meta
from tests.support.world import World

QUICK = (install, removal)

KEPT = ("CustomResourceDefinition", "PersistentVolumeClaim")


def ends_right(w, scenario, state):
    if scenario.repeat and state != "unmanaged":
        assert w.call(scenario.act).ok
    w.writes()
    result = w.call(reconciling(scenario.addons, state))
    assert result.ok, result
    assert all(map(w.api.alive, scenario.precious))
    if state == "unmanaged":
        assert w.writes() == []
    elif state == "enabled":
        for wanted in scenario.rendered():
            live = w.api.get(wanted)
            assert live["metadata"]["labels"]["addonctl.dev/owner"] == w.name
            assert live.get("data") == wanted.get("data")
        assert all(map(w.api.alive, scenario.steady))
        assert not any(map(w.api.get, scenario.dropped))
    else:
        left = [
            each
            for each in (*scenario.rendered(), *scenario.dropped, w.job())
            if each["kind"] not in KEPT and w.api.get(each)
        ]
        # An object that was only about to be adopted is not ours, so it rightly stays.
        assert all("addonctl.dev/owner" not in w.api.get(each)["metadata"]["labels"] for each in left), left
    w.writes()
    assert not w.call(reconciling(scenario.addons, state)).changed
    assert w.writes() == []


@pytest.mark.parametrize(
    ("committed", "state"),
    [
        pytest.param(True, "disabled", id="after-disabled"),
        pytest.param(True, "enabled", id="after-enabled", marks=pytest.mark.long),
        pytest.param(False, "disabled", id="before-disabled", marks=pytest.mark.long),
        pytest.param(False, "enabled", id="before-enabled", marks=pytest.mark.long),
    ],
)
@pytest.mark.parametrize("setup", [*QUICK, *long(*(each for each in SCENARIOS if each not in QUICK))])
def test_the_next_pass_ends_right(w, proxy, setup, committed, state, record_property):
    for number in itertools.count(1):
        here = World(w.sandbox, w.folder)
        scenario = setup(here)
        if not crash(here, proxy, number, committed, scenario.act):
            break
        ends_right(here, scenario, "unmanaged")
        ends_right(here, scenario, state)
        if setup.__name__ == "install" and state == "enabled":
            # The token proves even an object whose reply was lost, so none counts as adopted.
            assert {each.origin for each in here.status().resources} == {"created"}
    record_property("crash points", number - 1)
    assert number > 5


@pytest.mark.parametrize("copy", ["replaced", "restored"])
def test_a_copy_of_an_object_whose_uid_was_never_stored_is_not_proven_by_its_token(w, proxy, copy):
    resource = w.custom("Backup", "one")
    w.enable(w.addon(w.crd()))
    addon = w.addon(w.crd(), resource)
    assert crash(w, proxy, 2, True, reconciling([addon], True))
    meta = w.api.get(resource)["metadata"]
    w.api.delete(resource)
    made = w.api.create(with_meta(resource, labels=meta["labels"], annotations=meta["annotations"]))
    if copy == "restored":
        # Velero puts managedFields back as they were when it took the backup.
        old = [each | {"time": "2020-01-01T00:00:00Z"} for each in meta["managedFields"]]
        w.api.patch(made, {"metadata": {"managedFields": old}})
    result = w.disable(addon)
    assert w.api.alive(made)
    assert [each.reason for each in result.resources if each.name == "one"] == ["unproven"]


def test_a_crd_adopted_between_two_crashes_does_not_count_as_created(w, proxy):
    w.enable(w.addon(w.config_map()))
    addon = w.addon(w.config_map(), w.crd(), cleanup="deleteUnused")
    assert crash(w, proxy, 2, False, reconciling([addon], True))
    theirs = w.api.create(with_meta(w.crd(), labels={"addonctl.dev/addon": "app"}))
    assert crash(w, proxy, 2, True, reconciling([addon], True))
    assert "addonctl.dev/owner" in w.api.get(theirs)["metadata"]["labels"]
    w.disable(addon)
    assert w.api.alive(theirs)


def test_a_killed_process_leaves_no_lock(w):
    objects = [w.config_map(f"c{number}") for number in range(300)]
    addon = w.addon(*objects, state="enabled")
    with subprocess.Popen(w.command("apply", "-f", w.save(addon)), stdout=subprocess.DEVNULL) as running:
        eventually(lambda: w.api.get(objects[0]))
        running.kill()
    eventually(lambda: not w.writes())
    w.disable(addon)
    assert w.api.list("v1", "ConfigMap", w.name) == []
