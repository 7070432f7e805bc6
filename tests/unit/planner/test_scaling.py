"""planner/apply/scaling.py: no update deletes a StatefulSet's claims."""

import pytest

from tests.support.scenes import Scene, body, managed, s, step_for, verdict

CLAIMS = [s.claim(f"data-db-{number}") for number in range(3)]


def database(replicas=3, when="Delete", start=None, **spec):
    given = {
        "replicas": replicas,
        "persistentVolumeClaimRetentionPolicy": when and {"whenScaled": when},
        "ordinals": start and {"start": start},
    }
    return s.deployment("db", **{"kind": "StatefulSet", "volumeClaimTemplates": [s.claim()]} | given | spec)


def at_stake(plan):
    said = " ".join((*plan.warnings, step_for(plan, database()).message))
    return [number for number in range(9) if f"data-db-{number}" in said]


@pytest.mark.parametrize(
    ("before", "after", "lost"),
    [
        (database(), database(2), [2]),
        (database(), database(0), [0, 1, 2]),
        (database(), database(None), [1, 2]),
        (database(), database(4), []),
        (database(when="Retain"), database(2), [2]),
        (database(), database(2, when=None), [2]),
        (database(), database(2, when="Retain"), []),
        (database(), database(start=1), [0]),
        (database(2, start=1), database(2), [2]),
    ],
)
def test_which_claims_a_change_would_delete(before, after, lost):
    plan = Scene(*CLAIMS, s.claim("data-db-7"), s.claim("other")).have(before).enable(after)
    assert at_stake(plan) == lost
    assert plan.blocked is (bool(lost) and before["spec"]["ordinals"] != after["spec"]["ordinals"])
    assert plan.blocked or not lost or (body(plan, after) or before)["spec"]["replicas"] == 3


def test_the_rest_of_the_change_is_applied():
    scene = Scene(*CLAIMS).have(database())
    assert verdict(scene.enable(database(2)), database()) == "keep scale-down"
    plan = scene.enable(database(2, image="server:2"))
    assert (verdict(plan, database()), body(plan, database())["spec"]["replicas"]) == ("update scale-down", 3)


@pytest.mark.parametrize(
    ("spec", "lost"),
    [
        ({"allowDelete": [{"kind": "StatefulSet"}]}, []),
        ({"allowDelete": [{"kind": "PersistentVolumeClaim", "name": "data-db-2"}]}, [1]),
        ({"ignoreFields": [{"kind": "StatefulSet", "paths": ["/spec/replicas"]}]}, []),
    ],
)
def test_what_the_addon_allows_or_leaves_to_others_is_not_at_stake(spec, lost):
    assert at_stake(Scene(*CLAIMS).have(database()).enable(database(1), **spec)) == lost


def test_replicas_that_someone_else_holds_do_not_fall_back_to_one():
    scene = Scene(*CLAIMS).have(database())
    scene.put(managed(scene.get(database()), "scaler", {"spec": {"replicas": 1}}))
    assert at_stake(scene.enable(database(None))) == []


def test_only_a_stateful_set_has_claims_at_stake():
    plan = Scene(*CLAIMS).have(database(kind="Deployment")).enable(database(1, kind="Deployment"))
    assert (plan.warnings, body(plan, database(kind="Deployment"))["spec"]["replicas"]) == ((), 1)
