"""Promise 13: only its own driver removes an addon."""

import re
import time

import pytest

from addonctl import ManagedCluster
from tests.support import controllers
from tests.support.controllers import ROOT, USER, controller, put, reaches
from tests.support.fleets import join, over_secrets, reported, toggle
from tests.support.hosts import embedded
from tests.support.virtual import virtual_fleet


def test_a_platforms_false_leaves_what_a_user_installed_by_command(home):
    w = home
    addon = put(w, w.addon(w.config_map()))
    with virtual_fleet(w, 1, app="disabled") as (there,):
        w.enable(w.addon(w.config_map()), via=there.kubeconfig)
        w.writes()
        put(w, over_secrets(w))
        with controller(w):
            entry = reported(w, there.member, "blocked", "app")
            assert [each["reason"] for each in entry["blocking"]] == ["driver"]
            assert w.writes() == []
            assert w.call(lambda cluster: cluster.status("app"), there.kubeconfig)["app"].driver == "cli"
            # Enabling is the platform's decision to take it over, and only then may it remove it.
            toggle(w, there.member, "enabled")
            reported(w, there.member, "ready", "app")
            toggle(w, there.member, "disabled")
            reported(w, there.member, "removed", "app")
        assert there.value() is None
    assert w.api.alive(addon)


@pytest.mark.parametrize("state", [False, True])
def test_what_another_controller_drives_is_blocked(w, state):
    with embedded(w, w.addon(w.config_map()), identity="user") as user:
        user.shows(ManagedCluster("shop", w.kubeconfig, states={"app": True}))
        user.reaches("shop", "ready")
    w.writes()
    with embedded(w, w.addon(w.config_map(key="other")), identity="platform") as platform:
        platform.shows(ManagedCluster("shop", w.kubeconfig, states={"app": state}))
        assert "addonctl adopt" in platform.reaches("shop", "blocked").message
    assert w.writes() == []
    assert "embedded/user" in w.cli("status").stdout


def test_a_kubeconfig_that_now_leads_to_another_cluster_removes_nothing_there(home):
    w = home
    put(w, w.addon(w.config_map()))
    put(w, over_secrets(w))
    with virtual_fleet(w, 2, app="enabled") as (first, second), controller(w):
        toggle(w, first.member, "disabled")
        reported(w, first.member, "removed", "app")
        reported(w, second.member, "ready", "app")
        toggle(w, second.member, None)
        reported(w, second.member, "unmanaged", "app")
        join(w, "c0", second.kubeconfig, app="disabled")
        assert f"as {w.name}.c1" in reported(w, first.member, "blocked", "app")["message"]
        assert second.value() == "value"


def test_a_host_that_gives_one_cluster_twice_with_two_states_blocks_both(w):
    with embedded(w, w.addon(w.config_map())) as host:
        host.shows(*(ManagedCluster(name, w.kubeconfig, states={"app": name == "on"}) for name in ("on", "off")))
        for name in ("on", "off"):
            host.reaches(name, "blocked")
    assert w.writes() == []


def test_an_object_of_a_users_install_is_not_handed_to_a_sibling(w):
    w.enable(w.addon(w.config_map(), name="old"))
    with embedded(w, w.addon(w.config_map(), name="old"), w.addon(w.config_map(key="ours"), name="new")) as host:
        host.shows(ManagedCluster("shop", w.kubeconfig, states={"old": False, "new": True}))
        host.reaches("shop", "blocked", "new")
    assert w.api.get(w.config_map())["data"] == {"key": "value"}


@pytest.mark.long
def test_the_manuals_hand_over_to_a_new_management_cluster(home, alone):
    old, new = home, alone
    new.name = old.name
    controllers.install(new.sandbox)
    with virtual_fleet(old, 2, app="enabled") as clusters:
        for number, each in enumerate(clusters):
            join(new, f"c{number}", each.kubeconfig, app="enabled")
        for w in (old, new):
            put(w, old.addon(old.config_map()))
            document = put(w, over_secrets(w, name="first"))
        with controller(old):
            for each in clusters:
                reported(old, each.member, "ready")
        uids = [each.api.uid(each.config_map()) for each in clusters]
        with controller(new):
            for each in clusters:
                reported(new, each.member, "blocked")
            (command,) = re.findall(r"^addonctl (adopt --fleet first.*)", (ROOT / "docs/fleets.md").read_text(), re.M)
            done = new.cli(*command.split())
            assert done.returncode == 0, done.stdout + done.stderr
            assert reaches(new, document, "ready", 60)["ready"] == 2
            assert [each.api.uid(each.config_map()) for each in clusters] == uids
            toggle(new, clusters[0].member, "disabled")
            reported(new, clusters[0].member, "removed", "app")
        toggle(old, clusters[1].member, "disabled")
        with controller(old):
            reported(old, clusters[1].member, "blocked")
        assert [each.value() for each in clusters] == [None, "value"]


@pytest.mark.long
def test_an_addons_own_state_does_not_remove_what_a_command_installed(home):
    w = home
    w.enable(w.addon(w.config_map()))
    with controller(w):
        reaches(w, put(w, w.addon(w.config_map()), state="disabled"), "blocked")
        time.sleep(0.6)
    assert {what for _, what, _ in w.writes(USER)} <= {"addons/status", "events"}
