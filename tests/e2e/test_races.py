"""Promise 5: an outsider acts between our read and each of our writes."""

import asyncio
import itertools

import pytest

import addonctl
from tests.support.api import Refused, eventually
from tests.support.interrupts import SCENARIOS, at_write, reconciling, target_of
from tests.support.marks import long
from tests.support.shapes import with_meta
from tests.support.world import World, row

NO_MARKS = {"addonctl.dev/addon": None, "addonctl.dev/owner": None}


def seize(w, known, path, how):
    """Makes the object at this path the outsider's own. Returns it, or None if it is no addon's object."""
    template = next((each for each in known if w.api.path(each) == path), None)
    if template is None:
        return None
    if how == "relabels" and w.api.get(template):
        return w.api.label(template, NO_MARKS | {"addonctl.dev/addon": "outsiders"})
    if template["kind"] in ("Namespace", "PersistentVolumeClaim", "CustomResourceDefinition") and w.api.get(template):
        return None
    w.api.delete(template)
    return w.api.create(with_meta(template, annotations={"sandbox.addonctl.dev/simulate": "hang"}))


@pytest.mark.parametrize("how", ["relabels", *long("replaces")])
@pytest.mark.parametrize("setup", [each for each in SCENARIOS if each.__name__ != "take_over"])
def test_what_an_outsider_takes_before_a_write_is_not_written(w, proxy, setup, how, record_property):
    raced = 0
    for number in itertools.count(1):
        here, taken = World(w.sandbox, w.folder), []
        scenario = setup(here)
        known = [here.namespace(), here.job(), *scenario.rendered(), *scenario.dropped]

        async def first(call, here=here, known=known, taken=taken):
            taken.append(await asyncio.to_thread(seize, here, known, target_of(call), how))

        at_write(proxy, number, first)
        result = here.call(scenario.act, proxy.kubeconfig)
        if not taken:
            break
        if taken[0]:
            raced += 1
            assert not any(each.phase == "failed" or each.timed_out for each in result), result
            for state in ("enabled", "disabled"):
                here.call(reconciling(scenario.addons, state))
            live = here.api.get(taken[0])
            assert here.api.alive(taken[0])
            for part in ("labels", "annotations", "generation"):
                assert live["metadata"].get(part) == taken[0]["metadata"].get(part)
            assert live.get("data") == taken[0].get("data")
    record_property("races", raced)
    assert raced


def test_reads_made_while_helm_runs_justify_no_write(w, monkeypatch):
    """A lost object is to be created, but its sibling leaves the addon during the render."""
    lost, taken = w.config_map("lost"), w.config_map("taken")
    addon = w.chart(lost, taken)
    w.enable(addon)
    w.api.delete(lost)
    go = w.folder / "go"
    w.wrap(monkeypatch, "helm", f"until [ -e {go} ]; do sleep 0.05; done")
    w.requests()

    async def race(cluster):
        running = asyncio.create_task(cluster.reconcile([addon], {"app": "enabled"}))
        await asyncio.to_thread(eventually, lambda: any(each.name == "taken" for each in w.requests()))
        await asyncio.to_thread(w.api.label, taken, NO_MARKS | {"addonctl.dev/addon": "outsiders"})
        go.touch()
        return await running

    assert row(w.call(race)["app"], taken) == "skip foreign"
    assert w.api.get(lost)


def test_an_object_that_is_deleted_before_its_update_is_created_with_a_new_record(w, proxy):
    w.enable(w.addon(w.config_map(key="old")))

    async def delete(call):
        await asyncio.to_thread(w.api.delete, w.config_map())

    at_write(proxy, 2, delete)
    addon = w.addon(w.config_map(key="new"))
    assert [each.action for each in w.enable(addon, via=proxy.kubeconfig).resources if each.kind == "ConfigMap"] == [
        "create"
    ]
    w.settles(addon)


def test_a_keep_annotation_that_arrives_just_before_the_delete_is_honoured(w, proxy):
    addon = w.addon(w.config_map())
    w.enable(addon)

    async def annotate(call):
        assert call.method == "DELETE"
        await asyncio.to_thread(
            w.api.patch, w.config_map(), {"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}
        )

    assert not at_write(proxy, 2, annotate)
    w.disable(addon, via=proxy.kubeconfig)
    assert w.api.alive(w.config_map())


@pytest.mark.parametrize("command", ["adopt", "release"])
def test_adopt_and_release_do_not_write_what_another_addon_has_just_taken(w, proxy, command):
    addon = w.addon(w.config_map())
    w.api.create(w.namespace(), w.config_map()) if command == "adopt" else w.api.create(w.namespace()) and w.enable(
        addon
    )
    taken = []

    async def take(call):
        if call.write and "configmaps" in call.path and not taken:
            taken.append(await asyncio.to_thread(w.api.label, w.config_map(), {"addonctl.dev/addon": "another"}))

    proxy.rule = take
    w.call(lambda cluster: cluster.adopt(addon) if command == "adopt" else cluster.release("app"), proxy.kubeconfig)
    assert w.api.get(w.config_map()) == taken[0]


@pytest.mark.parametrize("write", ["update", "delete"])
def test_an_inventory_that_changed_under_a_pass_is_not_overwritten(w, proxy, write):
    w.api.create(w.namespace())
    w.enable(w.addon(w.config_map()))
    bigger, done = w.addon(w.config_map(), w.account()), []

    async def another_pass(call):
        if (
            call.write
            and "addonctl-system" in call.path
            and (call.method == "DELETE") == (write == "delete")
            and not done
        ):
            done.append(await asyncio.to_thread(w.enable, bigger))

    proxy.rule = another_pass
    w.disable(w.addon(w.config_map()), via=proxy.kubeconfig)
    assert done
    assert w.api.get(w.account()) is None


def test_creates_are_create_only_on_this_server_version(w):
    w.api.create(w.namespace())
    guarded = with_meta(w.config_map(), resourceVersion="1")
    made = w.api.apply(guarded)
    with pytest.raises(Refused, match="409"):
        w.api.apply(guarded | {"data": {"key": "other"}})
    assert w.api.get(made) == made


def test_two_passes_with_opposite_states_lose_nothing(w):
    theirs = w.api.create(w.namespace(), w.crd(), w.custom())
    addon = w.addon(w.crd(), w.claim(), w.deployment(), *(w.config_map(f"c{number}") for number in range(5)))
    w.enable(addon)
    claim = w.api.get(w.claim())

    async def one(state, delay):
        await asyncio.sleep(delay)
        async with addonctl.connect(w.kubeconfig, owner=w.name) as cluster:
            await cluster.reconcile([addon], {"app": state}, timeout=5)

    async def both(delay):
        await asyncio.gather(one("enabled", max(delay, 0)), one("disabled", max(-delay, 0)))

    for step in range(-6, 6):
        asyncio.run(both(step * 0.015))
        w.enable(addon)
        if step % 2:
            w.disable(addon)
            assert w.api.list("v1", "ConfigMap", w.name) == []
        assert w.api.alive(claim) and w.api.alive(theirs)
    assert not any(
        what in ("customresourcedefinitions", "backups", "namespaces") and name != "addonctl-system"
        for _, what, name in w.writes()
    )
