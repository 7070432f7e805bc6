"""planner/apply/rollback.py and recovery.py, and what a rollback changes in other plans."""

import pytest

from addonctl.model.objects import Ref
from addonctl.planner.apply import recovery
from tests.support.scenes import MANAGER, MARKS, Scene, managed, s, step_for, verdict, written
from tests.support.shapes import fields, hook, version, with_meta

MAP, OLD = s.config_map(), s.crd("Backup", version(spec=fields(a="string")))
NEW = s.crd("Backup", version(spec=fields(b="string")))
BACK = {"rolled_back": True, "rolling_back": True}


def test_a_rollback_keeps_the_newer_crd_for_as_long_as_the_source_has_that_copy():
    scene = Scene().have(NEW, MAP).given(**BACK)
    assert verdict(scene.enable(NEW), NEW) == "unchanged"
    plan = scene.enable(OLD, s.config_map(key="old"))
    assert (verdict(plan, OLD), written(plan)) == ("keep newer", {"settings"})
    scene.given().inventories["app"] = plan.inventory
    assert verdict(scene.enable(OLD), OLD) == "keep newer"
    assert verdict(scene.enable(with_meta(OLD, labels={"a": "b"})), OLD) == "update"
    scene.given(**BACK).edit(NEW, uid="restored")
    assert verdict(scene.enable(OLD), OLD) == "adopt"


@pytest.mark.parametrize(
    ("newer", "wanted", "lacking"),
    [
        (NEW, [OLD, s.custom(a="x")], "no longer has spec.a, which Backup/ns/nightly needs"),
        (s.crd("Backup", version("v2")), [OLD], "no longer has v1, which is all"),
        (s.crd("Backup", version("v2"), version(storage=False)), [OLD], ""),
        (s.crd("Backup", version("v2")), [s.crd("Backup", version(served=False))], ""),
    ],
)
def test_a_newer_crd_that_the_older_objects_cannot_use_blocks(newer, wanted, lacking):
    plan = Scene().have(newer).given(**BACK).enable(*wanted)
    assert plan.blocked is bool(lacking) and lacking in step_for(plan, OLD).message


def test_a_rollback_is_not_held_up_by_the_prune_limit_or_a_dependency():
    objects = [s.config_map(f"c{number}") for number in range(6)]
    scene = Scene().have(MAP, *objects).given(**BACK)
    scene.sibling("base", "enabled", s.account())
    plan = scene.enable(s.config_map(key="old"), dependsOn=["base"])
    assert (verdict(plan, objects[0]), written(plan), plan.waits) == ("keep prune-limit", {"settings"}, "")
    assert "a prune is held" in plan.warnings[0]


@pytest.mark.parametrize(
    ("circumstances", "installed", "runs"),
    [
        ({}, True, True),
        (BACK, True, False),
        ({"rolled_back": True}, True, False),
        (BACK, False, True),
        (BACK, None, True),
    ],
)
def test_a_revision_that_is_rolled_back_to_runs_hooks_only_to_install(circumstances, installed, runs):
    job, scene = hook(s.job(), "pre-install,pre-upgrade"), Scene()
    if installed is not None:
        scene.have(MAP).record(installed=installed)
    plan = scene.given(**circumstances).enable(MAP, job, hooks=["pre-install", "pre-upgrade"])
    assert (verdict(plan, job) == "create hook") is runs


def ours(obj):
    return managed(with_meta(obj, labels=MARKS), MANAGER)


KEPT = with_meta(MAP, annotations={"helm.sh/resource-policy": "keep"})


@pytest.mark.parametrize(
    ("wanted", "live", "lost"),
    [
        (MAP, ours(MAP), True),
        (MAP, with_meta(MAP, labels=MARKS | {"a": "b"}, annotations={"addonctl.dev/token": "t"}), True),
        (MAP, with_meta(MAP, labels=MARKS), False),
        (MAP, managed(MAP, MANAGER), False),
        (s.secret(), ours(s.secret()), False),
        (KEPT, ours(KEPT), False),
    ],
)
def test_an_addon_whose_inventory_is_lost_runs_no_install_hook_again(wanted, live, lost):
    job, scene = hook(s.job(), "pre-install"), Scene(live, s.account())
    plan = scene.enable(wanted, job, s.account(), s.crd(), s.custom(), hooks=["pre-install"])
    assert (recovery.WARNING in plan.warnings, verdict(plan, job) is None, plan.inventory.installed) == (lost,) * 3
    assert recovery.WARNING not in scene.enable(wanted).warnings
    assert Ref.of(job) not in plan.inventory.entries


def test_a_rollback_that_installs_waits_for_its_dependencies():
    scene = Scene().given(**BACK)
    scene.sibling("base", "enabled", s.account())
    assert scene.enable(MAP, dependsOn=["base"]).awaited == {"base"}
