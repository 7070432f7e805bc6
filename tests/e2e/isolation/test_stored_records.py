"""Records that someone copied, or that a later release wrote."""

import pytest

from tests.support.api import eventually
from tests.support.bystanders import arrives, logged
from tests.support.controllers import controller, put, reaches
from tests.support.fleets import join, over_secrets, reported
from tests.support.records import decoded, encoded
from tests.support.shapes import with_meta
from tests.support.world import exported

LATER = {"since": ["a later release", 2]}


def stored(w):
    return decoded(w.api.get(w.inventory())["data"]["inventory"])


def store(w, inventory):
    data = encoded(inventory)
    w.api.patch(w.inventory(), {"data": {"inventory": data}})


@pytest.mark.parametrize(
    ("name", "when"),
    [
        ("rollout-backup", "before a restart"),
        pytest.param("rollout-backup", "while it runs", marks=pytest.mark.long),
        pytest.param("backup.{original}", "while it runs", marks=pytest.mark.long),
    ],
)
def test_a_copy_of_a_rollout_record_is_ignored_and_named(home, name, when):
    w = home
    cluster, document = join(w, "one", w.kubeconfig, app="enabled"), put(w, over_secrets(w))
    put(w, w.addon(w.config_map(key="1")))

    def make_copy():
        selector = f"addonctl.dev/rollout,addonctl.dev/owner={w.name}"
        (record,) = w.api.list("v1", "Secret", "addonctl-system", selector)
        return w.api.create(with_meta(exported(record), name=name.format(original=record["metadata"]["name"])))

    with controller(w):
        reported(w, cluster, "ready")
    copy = make_copy() if when == "before a restart" else None
    try:
        with controller(w) as running:
            copy = copy or make_copy()
            put(w, w.addon(w.config_map(key="2")))
            arrives(w, w.config_map(key="2"))
            eventually(lambda: reaches(w, document, "ready")["addons"][0]["rollout"] == "complete")
            assert any(copy["metadata"]["name"] in line for line in logged(running, "warning"))
        assert w.api.get(copy) == copy
    finally:
        if copy:
            w.api.delete(copy)


@pytest.mark.parametrize("where", ["kept", "skipped"])
def test_an_inventory_with_an_unknown_reason_is_called_newer_and_left_alone(w, where):
    w.api.create(w.namespace())
    addon = w.addon(w.config_map())
    w.enable(addon)
    inventory = stored(w)
    if where == "kept":
        inventory["entries"][0]["kept"] = "not-yet-invented"
    else:
        inventory["skipped"][0][1] = "not-yet-invented"
    store(w, inventory)
    w.writes()
    released = w.call(lambda cluster: cluster.release("app"))["app"]
    for result in (w.attempt(w.addon(w.config_map(key="new"))), w.attempt(addon, "disabled"), w.status(), released):
        assert "newer" in result.message and "damaged" not in result.message
    assert w.writes() == []


@pytest.mark.parametrize("change", ["an upgrade", "a repair and an addition", "a removal"])
def test_unknown_fields_of_an_inventory_survive_a_rewrite(w, change):
    w.api.create(w.namespace())
    addon = w.addon(w.config_map(), w.claim())
    w.enable(addon)
    before = stored(w) | {"later": LATER}
    before["entries"] = [each | {"later": LATER} for each in before["entries"]]
    store(w, before)
    w.settles(addon)
    if change == "an upgrade":
        w.enable(w.addon(w.config_map(key="new"), w.claim()))
    elif change == "a repair and an addition":
        w.api.patch(w.config_map(), {"data": {"key": "edited"}})
        w.enable(w.addon(w.config_map(), w.claim(), w.account()))
    else:
        w.disable(addon)
    after, known = stored(w), [each["ref"] for each in before["entries"]]
    assert after != before
    assert after.get("later") == LATER
    staying = [each.get("later") for each in after["entries"] if each["ref"] in known]
    assert staying == [LATER] * (1 if change == "a removal" else 2)
