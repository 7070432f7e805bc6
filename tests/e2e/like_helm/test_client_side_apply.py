"""What client-side apply can do, and server-side apply refuses or leaves behind."""

import pytest

from tests.support.controllers import controller, kubectl, put, reaches
from tests.support.shapes import OPEN, fields, version, with_meta

HTTP, COMMAND = {"httpGet": {"port": 80}}, {"exec": {"command": ["true"]}}
FROM_FIELD = {"valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}}


def server(w, pod=None, **container):
    template = w.pod_template("server", **pod or {})
    template["spec"]["containers"][0] |= container
    return w.deployment(template=template)


def container(w):
    return w.api.get(w.deployment())["spec"]["template"]["spec"]["containers"][0]


def holds(live, wanted):
    if isinstance(wanted, dict):
        return all(holds(live.get(key), value) for key, value in wanted.items())
    return all(map(holds, live, wanted)) if isinstance(wanted, list) else live == wanted


@pytest.mark.parametrize("case", ["Recreate", "OnDelete", "probe", "variable", "volume"])
def test_a_choice_that_a_default_or_another_manager_holds_changes_in_place(w, case):
    before, after = {
        "Recreate": (w.deployment(), w.deployment(strategy={"type": "Recreate"})),
        "OnDelete": (
            w.deployment(kind="StatefulSet"),
            w.deployment(kind="StatefulSet", updateStrategy={"type": "OnDelete"}),
        ),
        "probe": (server(w, livenessProbe=HTTP), server(w, livenessProbe=COMMAND)),
        "variable": (server(w, env=[{"name": "A", "value": "a"}]), server(w, env=[{"name": "A"} | FROM_FIELD])),
        "volume": (
            server(w, {"volumes": [{"name": "a", "emptyDir": {}}]}),
            server(w, {"volumes": [{"name": "a", "secret": {"secretName": "a"}}]}),
        ),
    }[case]
    w.enable(w.addon(before))
    live = w.api.apply(before, "another")
    assert w.plan(w.addon(after)).phase == "progressing"
    w.enable(w.addon(after))
    assert w.api.alive(live) and holds(w.api.get(live)["spec"], after["spec"])
    managers = w.api.get(live)["metadata"]["managedFields"]
    assert "addonctl" not in [each["manager"] for each in managers if "subresource" not in each]
    w.settles(w.addon(after))


def test_what_kubectl_applied_and_the_source_lacks_goes_with_the_adoption(w):
    w.api.create(w.namespace())
    old = server(w, env=[{"name": "OLD", "value": "1"}, {"name": "A", "value": "1"}])
    kubectl(w.sandbox, "apply", "-f", w.save(with_meta(old, labels={"addonctl.dev/addon": "app"})))
    w.enable(w.addon(server(w, env=[{"name": "A", "value": "1"}])))
    assert container(w)["env"] == [{"name": "A", "value": "1"}]


def test_the_last_of_two_variables_with_one_name_counts(w):
    env = [{"name": "A", "value": "1"}, {"name": "B", "value": "$(A)"}, {"name": "A", "value": "2"}]
    addon = w.addon(server(w, env=env, ports=[{"containerPort": 80}, {"containerPort": 80, "protocol": "TCP"}]))
    assert '"A" in env twice' in " ".join(w.plan(addon).warnings)
    w.enable(addon)
    assert container(w)["env"] == [env[2], env[1]]
    assert len(w.settles(addon).warnings) == 2


def test_a_null_is_stored_where_the_schema_allows_it(w):
    crd = w.crd("Backup", version(spec=fields(size="integer", limits=OPEN, maybe={"type": "string", "nullable": True})))
    addon = w.addon(crd, w.custom(size=None, maybe=None, limits={"cpu": None, "labels": {"a": None}}))
    w.enable(addon)
    assert w.api.get(w.custom())["spec"] == {"maybe": None, "limits": {"cpu": None, "labels": {"a": None}}}
    w.settles(addon)


def test_a_null_in_values_that_kubectl_dropped_is_warned_of(home):
    w = home
    addon = w.chart(w.config_map(), values={"limits": {"cpu": None, "memory": 1}}, state="enabled")
    with controller(w):
        put(w, w.chart(w.config_map(), values={"limits": {"cpu": 1}}))
        kubectl(w.sandbox, "apply", "-f", w.save(addon))
        assert "null at spec.values.limits.cpu" in reaches(w, addon, "ready")["warnings"][0]
        kubectl(w.sandbox, "apply", "--server-side", "--force-conflicts", "-f", w.save(addon))
        assert "warnings" not in reaches(w, addon, "ready")
