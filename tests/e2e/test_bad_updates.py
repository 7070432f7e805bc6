"""Promise 8: bad input changes nothing."""

import pytest

from tests.support.shapes import fields, owned_by, version, with_meta
from tests.support.world import row


def ten(w):
    return [w.config_map(f"c{number}") for number in range(10)]


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ('{{ fail "no good" }}', "no good"),
        ("{{ .Values.a.b.c }}", "nil pointer"),
        ("# nothing", "no objects"),
        ("kind: ConfigMap\n", "apiVersion"),
    ],
)
def test_a_failed_or_empty_render_deletes_nothing(w, template, cause):
    w.enable(w.chart(*ten(w)))
    w.writes()
    result = w.attempt(w.chart(template))
    assert result.phase == "failed"
    assert cause in result.message
    assert w.writes() == []


@pytest.mark.parametrize(
    ("staying", "limit", "phase"),
    [(1, 50, "blocked"), (4, 50, "blocked"), (5, 50, "ready"), (6, 0, "ready"), (1, 90, "ready")],
)
def test_a_large_prune_blocks(w, staying, limit, phase):
    w.enable(w.addon(*ten(w)))
    w.writes()
    assert w.attempt(w.addon(*ten(w)[:staying], maxPrunePercent=limit)).phase == phase
    assert len(w.object_writes()) == (0 if phase == "blocked" else 10 - staying)


def test_disabling_needs_no_source_and_has_no_prune_limit(w):
    w.enable(w.addon(*ten(w)))
    w.disable(w.document({"helm": {"chart": "/gone"}}, valuesFrom=[{"secret": {"namespace": "gone", "name": "gone"}}]))
    assert not any(map(w.api.get, ten(w)))


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"app": "renamed"}, "spec.selector"),
        ({"replicas": -1}, "spec.replicas"),
        ({"replicaz": 1}, "replicaz"),
        ({"replicas": "two"}, "replicas"),
    ],
)
def test_a_rejected_update_keeps_the_object_names_the_field_and_stops_the_prune(w, change, field):
    w.enable(w.addon(w.deployment(), w.config_map()))
    before = w.api.get(w.deployment())
    w.writes()
    result = w.attempt(w.addon(w.deployment(**change)))
    assert (result.phase, row(result, before)) == ("failed", "skip rejected")
    assert field in result.message
    assert {verb for verb, _, _ in w.object_writes()} == {"patch"}
    assert w.api.alive(before) and w.api.alive(w.config_map())
    assert w.enable(w.addon(w.deployment(), w.config_map())).phase != "failed"


def test_a_misspelt_field_of_a_new_custom_resource_is_refused_and_not_dropped(w):
    crd = w.crd("Backup", version(spec=fields(size="integer")))
    result = w.attempt(w.addon(crd, w.custom(sise=1)))
    assert result.phase == "failed" and "sise" in result.message
    assert w.api.get(w.custom()) is None


def test_recreate_replaces_the_object_that_it_names(w):
    w.enable(w.addon(w.deployment(), w.job()))
    old = [w.api.uid(w.deployment()), w.api.uid(w.job())]
    rules = [{"kind": "Deployment", "name": "server"}, {"kind": "Job"}]
    w.enable(w.addon(w.deployment(image="server:2"), w.job(), recreate=rules))
    assert w.api.uid(w.deployment()) == old[0]
    addon = w.addon(w.deployment(app="renamed"), w.job(image="task:2"), recreate=rules)
    w.enable(addon)
    assert not {w.api.uid(w.deployment()), w.api.uid(w.job())} & {None, *old}
    w.settles(addon)


def test_recreate_does_not_delete_for_an_object_that_is_invalid_anyway(w):
    w.enable(w.addon(w.deployment()))
    before = w.api.get(w.deployment())
    assert w.attempt(w.addon(w.deployment(replicas=-1), recreate=[{"kind": "Deployment"}])).phase == "failed"
    assert w.api.alive(before)


def test_recreate_never_takes_what_is_kept(w):
    kept = with_meta(w.deployment(), annotations={"helm.sh/resource-policy": "keep"})
    w.enable(w.addon(w.claim(), kept))
    before = [w.api.get(w.claim()), w.api.get(kept)]
    changed = w.claim() | {"spec": w.claim_spec() | {"accessModes": ["ReadWriteMany"]}}
    rules = [{"kind": "PersistentVolumeClaim"}, {"kind": "Deployment"}]
    for addon in (
        w.addon(changed, kept, recreate=rules),
        w.addon(w.claim(), w.deployment(app="renamed"), recreate=rules),
    ):
        assert w.attempt(addon).phase == "failed"
    assert all(map(w.api.alive, before))


def test_recreate_does_not_cascade_to_a_claim(w):
    w.enable(w.addon(w.deployment()))
    claim = w.api.create(owned_by(w.claim(), w.api.get(w.deployment())))
    assert w.attempt(w.addon(w.deployment(app="renamed"), recreate=[{"kind": "Deployment"}])).phase == "blocked"
    assert w.api.alive(claim)


def test_one_addons_failure_stops_no_other(w):
    broken = [
        w.document({"manifests": {"path": "/gone"}}, "missing", state="enabled"),
        w.addon(w.config_map("c"), name="cel", state="enabled", healthChecks=[{"kind": "X", "ready": "1 +"}]),
        w.addon(w.config_map("a"), name="a", state="enabled", dependsOn=["b"]),
        w.addon(w.config_map("b"), name="b", state="enabled", dependsOn=["a"]),
    ]
    result = w.reconcile(*broken, w.addon(w.config_map(), state="enabled"))
    assert [each.phase for each in result] == ["failed", "failed", "blocked", "blocked", "ready"]
    assert "1 +" in result["cel"].message
    assert "a -> b -> a" in result["a"].message
    assert {name for _, _, name in w.object_writes()} == {w.name, "settings"}
