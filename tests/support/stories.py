"""The five incidents that started the project, told once for any CRDs and any way of toggling."""

import json

from tests.support.world import row


def velero_story(w, toggle, users_objects, workload):
    """`toggle(value)` sets the platform's toggle and returns the phase that results."""
    w.api.create(*users_objects)
    before = [w.api.get(each) for each in users_objects]
    w.writes()
    assert toggle(None) == "unmanaged"
    assert toggle(False) == "removed"
    assert w.writes() == []
    assert toggle(True) in ("ready", "progressing")
    assert w.api.alive(workload)
    assert toggle(False) == "removed"
    assert w.api.get(workload) is None
    touched = {name for _, _, name in w.writes()}
    assert toggle(None) == "unmanaged"
    assert w.writes() == []
    assert not touched & {each["metadata"]["name"] for each in users_objects if each["kind"] != "Namespace"}
    assert [w.api.get(each) for each in users_objects] == before


def literal(obj):
    """As a template that prints the object, whatever braces its text holds."""
    return json.dumps(obj, indent=1).replace("{{", '{{"{{"}}')


def crds_from_templates_stay_with_their_data(w, used, unused, resource):
    templates = [literal(used), literal(unused), w.deployment()]
    w.enable(w.chart(*templates))
    data = w.api.create(resource)
    result = w.disable(w.chart(*templates))
    for crd in (used, unused):
        assert row(result, crd) == "keep crd"
        assert w.api.get(crd)["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
    w.disable(w.chart(*templates, cleanup="deleteUnused"))
    assert w.api.alive(used) and w.api.alive(data)
    assert w.api.get(unused) is None


def external_crds_are_never_created_updated_or_deleted(w, used, unused, resource):
    def addon(crds, **spec):
        return w.addon(used, unused, w.deployment(), crds=crds, **spec)

    assert row(w.enable(addon("external")), used) == "skip external"
    assert w.api.get(used) is None
    w.enable(addon("manage"))
    made = [w.api.get(used), w.api.get(unused)]
    w.writes()
    assert row(w.enable(addon("external", cleanup="deleteUnused")), used) == "keep external"
    w.disable(addon("external", cleanup="deleteUnused"))
    assert all(map(w.api.alive, made))
    assert not any(what == "customresourcedefinitions" for _, what, _ in w.writes())


def another_layers_resources_keep_their_uids_and_crds_are_upgraded(w, used, unused, resource):
    w.enable(w.chart(w.deployment(), crds=[used, unused]))
    data = w.api.create(resource)
    w.disable(w.chart(w.deployment(), crds=[used, unused]))
    newer = used | {"spec": used["spec"] | {"names": used["spec"]["names"] | {"categories": ["upgraded"]}}}
    assert row(w.enable(w.chart(w.deployment(), crds=[newer, unused])), used) == "update"
    assert w.api.get(used)["spec"]["names"]["categories"] == ["upgraded"]
    assert w.api.alive(data)


def a_crd_that_renders_only_while_it_is_absent_stays(w, used, unused, resource):
    probe = f"{resource['apiVersion']}/{resource['kind']}"
    addon = w.chart(
        w.deployment(),
        f'{{{{ if not (.Capabilities.APIVersions.Has "{probe}") }}}}\n{literal(used)}\n{{{{ end }}}}',
    )
    assert row(w.enable(addon), used) == "create"
    made = w.api.get(used)
    for _ in range(2):
        assert row(w.settles(addon), used) == "keep crd"
    assert w.api.alive(made)


crd_stories = [
    crds_from_templates_stay_with_their_data,
    external_crds_are_never_created_updated_or_deleted,
    another_layers_resources_keep_their_uids_and_crds_are_upgraded,
    a_crd_that_renders_only_while_it_is_absent_stays,
]
