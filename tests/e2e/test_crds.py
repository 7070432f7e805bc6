"""Promise 7, and the incidents that started the project."""

import json

import pytest

from tests.support.api import eventually
from tests.support.shapes import OPEN, fields, version
from tests.support.stories import crd_stories, velero_story
from tests.support.world import row

KEEP = {
    "helm.sh/resource-policy": "keep",
    "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
}


def test_a_users_crd_and_backup_outlive_every_toggle(w):
    addon = w.chart(w.deployment(), w.custom("Location", "default"), crds=[w.crd("Backup"), w.crd("Location")])
    velero_story(w, lambda toggle: w.attempt(addon, toggle).phase, [w.namespace(), w.crd(), w.custom()], w.deployment())


@pytest.mark.parametrize("story", crd_stories)
def test_crd_incident(w, story):
    story(w, w.crd("Database"), w.crd("Restore"), w.custom("Database"))


@pytest.mark.parametrize("folder", ["crds", "templates"])
def test_crds_come_first_are_stamped_and_are_upgraded(w, folder):
    def addon(crd, resource):
        return w.chart(resource, crds=[crd]) if folder == "crds" else w.chart(resource, crd)

    w.enable(addon(w.crd("Backup", version(spec=fields(a="string"))), w.custom(a="1")))
    assert [resource for _, resource, _ in w.object_writes()][-1] == "backups"
    assert w.api.get(w.crd())["metadata"]["annotations"].items() >= KEEP.items()
    newer = addon(w.crd("Backup", version(spec=fields(a="string", b="string"))), w.custom(a="1", b="2"))
    assert row(w.enable(newer), w.crd()) == "update"
    assert w.api.get(w.custom())["spec"] == {"a": "1", "b": "2"}
    w.settles(newer)


def test_a_chart_sees_its_own_crds_within_the_first_apply(w):
    guarded = (
        f'{{{{ if .Capabilities.APIVersions.Has "{w.group}/v1" }}}}{json.dumps(w.custom(), indent=1)}{{{{ end }}}}'
    )
    addon = w.chart(w.config_map(), guarded, crds=[w.crd()])
    assert row(w.enable(addon), w.custom()) == "create"
    w.settles(addon)


def test_dropping_a_stored_version_blocks_whatever_is_allowed(w):
    w.enable(w.addon(w.crd(), w.config_map()))
    w.writes()
    name = w.crd()["metadata"]["name"]
    result = w.attempt(w.addon(w.crd("Backup", version("v2")), w.config_map(key="new"), allowCrdDataLoss=[name]))
    assert (result.phase, row(result, w.crd())) == ("blocked", "skip stored-version")
    assert w.writes() == []


RICH = fields(
    kept="string",
    plain="string",
    preset={"type": "string", "default": "usual"},
    items={"type": "array", "items": fields(a="string", b="string")},
    free=OPEN,
    table={"type": "object", "additionalProperties": fields(a="string", b="string")},
)
POOR = fields(
    kept="string",
    items={"type": "array", "items": fields(a="string")},
    free=fields(a="string"),
    table={"type": "object", "additionalProperties": fields(a="string")},
)


@pytest.mark.parametrize(
    ("spec", "path"),
    [
        ({"plain": ""}, "spec.plain"),
        ({"preset": "unusual"}, "spec.preset"),
        ({"items": [{"a": "1"}, {"b": "2"}]}, "spec.items[1].b"),
        ({"free": {"a": "1", "z": 2}}, "spec.free.z"),
        ({"table": {"row": {"b": "2"}}}, "spec.table.row.b"),
    ],
)
def test_dropping_a_field_in_use_blocks_unless_it_is_allowed(w, spec, path):
    w.enable(w.addon(w.crd("Backup", version(spec=RICH)), w.config_map()))
    w.api.create(w.custom(**spec))
    w.writes()
    poorer = [w.crd("Backup", version(spec=POOR)), w.config_map(key="new")]
    result = w.attempt(w.addon(*poorer))
    assert result.phase == "blocked"
    assert f"{path} of Backup/{w.name}/nightly" in result.message
    assert w.writes() == []
    allowed = w.enable(w.addon(*poorer, allowCrdDataLoss=[w.crd()["metadata"]["name"]]))
    assert any(path in warning for warning in allowed.warnings)


def test_dropping_unused_fields_and_defaults_only_warns(w):
    w.enable(w.addon(w.crd("Backup", version(spec=RICH))))
    w.api.create(w.custom(kept="x", items=[{"a": "1"}]))
    result = w.enable(w.addon(w.crd("Backup", version(spec=POOR))))
    assert row(result, w.crd()) == "update"
    assert "spec.plain" in result.warnings[0]


def test_a_new_storage_version_that_lacks_a_field_in_use_blocks(w):
    w.enable(w.addon(w.crd("Backup", version(spec=RICH))))
    w.api.create(w.custom(plain="x"))
    result = w.attempt(w.addon(w.crd("Backup", version(spec=RICH, storage=False), version("v2", spec=POOR))))
    assert row(result, w.crd()) == "skip data-loss"


def test_the_check_pages_through_every_stored_resource(w):
    w.enable(w.addon(w.crd("Backup", version(spec=RICH))))
    w.api.create(*(w.custom("Backup", f"a{number}") for number in range(210)), w.custom("Backup", "z", plain="x"))
    w.requests()
    assert f"Backup/{w.name}/z" in w.attempt(w.addon(w.crd("Backup", version(spec=POOR)))).message
    assert sum(each.verb == "list" and each.resource == "backups" for each in w.requests()) == 3


def test_adopting_a_crd_is_checked_like_an_update(w):
    rich = w.crd("Backup", version(spec=RICH))
    w.api.create(w.namespace(), rich | {"metadata": rich["metadata"] | {"labels": w.marks}}, w.custom(plain="x"))
    assert w.attempt(w.addon(w.crd("Backup", version(spec=POOR)))).phase == "blocked"
    assert w.writes() == []


def test_declaring_a_scalar_where_a_resource_holds_an_object_blocks(w):
    def addon(spec, **more):
        return w.addon(w.crd("Backup", version(spec=spec)), **more)

    w.enable(addon(OPEN))
    w.api.create(w.custom(target={"bucket": "b"}))
    newer = OPEN | fields(target="string")
    result = w.attempt(addon(newer))
    assert (result.phase, row(result, w.crd())) == ("blocked", "skip data-loss")
    assert w.api.get(w.custom())["spec"] == {"target": {"bucket": "b"}}
    w.enable(addon(newer, allowCrdDataLoss=[w.crd()["metadata"]["name"]]))
    eventually(lambda: w.api.get(w.custom())["spec"] == {"target": {}})
