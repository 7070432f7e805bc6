"""Promise 10: a crash at every write, before and after the server commits it."""

import itertools
import subprocess

import pytest

from tests.support.api import eventually
from tests.support.interrupts import SCENARIOS, crash, reconciling
from tests.support.world import World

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
@pytest.mark.parametrize("setup", SCENARIOS)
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


def test_a_killed_process_leaves_no_lock(w):
    objects = [w.config_map(f"c{number}") for number in range(300)]
    addon = w.addon(*objects, state="enabled")
    with subprocess.Popen(w.command("apply", "-f", w.save(addon)), stdout=subprocess.DEVNULL) as running:
        eventually(lambda: w.api.get(objects[0]))
        running.kill()
    eventually(lambda: not w.writes())
    w.disable(addon)
    assert w.api.list("v1", "ConfigMap", w.name) == []
