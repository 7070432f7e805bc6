"""Promise 11: nothing changed means nothing written, and what others own stays theirs."""

import base64
import json
from pathlib import Path

import pytest

from addonctl import InvalidInput
from tests.support.api import eventually
from tests.support.shapes import with_meta
from tests.support.templates import CERTIFICATES, REMEMBERING, SECRET, SERVER
from tests.support.world import row


def checksum(w):
    return w.api.get(w.deployment())["spec"]["template"]["metadata"]["annotations"]["checksum"]


def test_awkward_objects_settle(w):
    server = w.deployment(replicas=2)
    server["spec"]["template"]["spec"] |= {"tolerations": [], "nodeSelector": {}, "affinity": None}
    server["spec"]["template"]["spec"]["containers"][0]["resources"] = {
        "limits": {"cpu": "1000m", "memory": 1073741824}
    }
    addon = w.addon(
        server,
        w.config_map(emoji="\U0001f680 \u2028 \x85 \x7f", empty=None, markup="[red]{{x}}"),
        with_meta(w.cluster_role("a:b c"), namespace="ignored"),
        with_meta(w.secret(), namespace=None),
        w.crd(),
        w.custom(nothing=None, nested={"list": []}),
    )
    w.enable(addon)
    assert w.api.get(w.config_map())["data"] == {
        "emoji": "\U0001f680 \u2028 \x85 \x7f",
        "empty": "",
        "markup": "[red]{{x}}",
    }
    w.settles(addon)


@pytest.mark.parametrize("edit", [{"data": {"key": "edited"}}, {"data": {"key": None}}, {"data": None}, "delete"])
def test_drift_is_seen_and_repaired(w, edit):
    addon = w.addon(w.config_map())
    w.enable(addon)
    w.api.delete(w.config_map()) if edit == "delete" else w.api.patch(w.config_map(), edit)
    expected = "create drift" if edit == "delete" else "update drift"
    assert row(w.status(), w.config_map()) == row(w.enable(addon), w.config_map()) == expected
    assert w.api.get(w.config_map())["data"] == {"key": "value"}
    w.settles(addon)


def test_a_secret_that_was_edited_through_string_data_is_repaired(w):
    addon = w.addon(w.secret(password="ours"))
    w.enable(addon)
    w.api.apply(w.secret(password="theirs"))
    w.enable(addon)
    assert w.data(w.secret()) == {"password": "ours"}
    w.settles(addon)


def test_a_field_that_the_source_does_not_set_is_not_drift(w):
    addon = w.addon(w.config_map(), w.deployment())
    w.enable(addon)
    w.api.patch(w.config_map(), {"data": {"extra": "x"}, "metadata": {"labels": {"team": "a"}}})
    w.api.patch(w.deployment(), {"spec": {"replicas": 4}}, "scale")
    w.settles(addon)


@pytest.mark.parametrize("scaled", [True, False])
def test_replicas_under_an_autoscaler_stay_and_are_drift_without_one(w, scaled):
    w.enable(w.addon(w.deployment(replicas=2)))
    if scaled:
        w.api.create(w.autoscaler())
    w.api.patch(w.deployment(), {"spec": {"replicas": 5}}, "scale")
    assert w.enable(w.addon(w.deployment(replicas=2))).changed is not scaled
    for addon in (
        w.addon(w.deployment(replicas=2, image="server:2")),
        w.addon(w.deployment(replicas=2, image="server:3")),
    ):
        w.enable(addon)
        assert w.api.get(w.deployment())["spec"]["replicas"] == (5 if scaled else 2)
        w.settles(addon)


def test_switching_autoscaling_on_does_not_drop_to_one_replica(w):
    w.enable(w.addon(w.deployment(replicas=3)))
    addon = w.addon(w.deployment(), w.autoscaler())
    w.enable(addon)
    assert w.api.get(w.deployment())["spec"]["replicas"] == 3
    w.api.patch(w.deployment(), {"spec": {"replicas": 6}}, "scale")
    w.settles(addon)


def test_aggregated_rules_stay(w):
    rule = {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}
    whole = w.cluster_role(
        "all", rules=[], aggregationRule={"clusterRoleSelectors": [{"matchLabels": {"part": w.name}}]}
    )
    part = with_meta(w.cluster_role("part", rules=[rule]), labels={"part": w.name})
    w.enable(w.addon(whole, part))
    eventually(lambda: w.api.get(whole)["rules"])
    w.settles(w.addon(whole, part))
    w.enable(w.addon(with_meta(whole, labels={"changed": "yes"}), part))
    live = w.api.get(whole)
    assert live["rules"] == [rule]
    assert all(
        "f:rules" not in each["fieldsV1"]
        for each in live["metadata"]["managedFields"]
        if each["manager"].startswith("addonctl")
    )


@pytest.mark.parametrize("dummy", ["", "Cg=="])
def test_an_injected_ca_bundle_stays(w, dummy):
    real = base64.b64encode((w.sandbox.folder / "apiserver.crt").read_bytes()).decode()
    addon = w.addon(w.webhook(caBundle=dummy))
    w.enable(addon)
    w.api.patch(w.webhook(), [{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": real}])
    w.settles(addon)
    w.api.patch(w.webhook(), [{"op": "replace", "path": "/webhooks/0/timeoutSeconds", "value": 9}])
    w.enable(addon)
    w.enable(w.addon(w.webhook(caBundle=dummy, resources=["others"])))
    hook = w.api.get(w.webhook())["webhooks"][0]
    assert (hook["clientConfig"]["caBundle"], hook["timeoutSeconds"]) == (real, 1)


def test_ignored_fields_are_set_on_create_only(w):
    def addon(ignored, other, image):
        rules = [
            {"kind": "ConfigMap", "paths": ["/data/ignored"]},
            {"kind": "Deployment", "paths": ["/spec/template/spec/containers/*/image"]},
        ]
        return w.addon(
            w.config_map(ignored=ignored, other=other),
            w.deployment(image=image, replicas=int(other)),
            ignoreFields=rules,
        )

    w.enable(addon("first", "1", "a"))
    assert not w.enable(addon("second", "1", "b")).changed
    w.enable(addon("second", "2", "b"))
    assert w.api.get(w.config_map())["data"] == {"ignored": "first", "other": "2"}
    w.api.patch(w.config_map(), {"data": {"ignored": "theirs"}})
    w.settles(addon("second", "2", "b"))
    w.enable(addon("second", "3", "b"))
    assert w.api.get(w.config_map())["data"] == {"ignored": "theirs", "other": "3"}
    assert w.api.get(w.deployment())["spec"]["template"]["spec"]["containers"][0]["image"] == "a"


@pytest.mark.parametrize("origin", ["ours", "created by another", "applied by another"])
def test_a_key_that_is_dropped_from_the_source_goes(w, origin):
    before = [w.config_map(a="1", b="2"), w.secret(a="1", b="2"), w.deployment(paused=True)]
    w.api.create(w.namespace())
    for each in before if origin != "ours" else ():
        (w.api.create if origin == "created by another" else w.api.apply)(with_meta(each, labels=w.marks))
    w.enable(w.addon(*before))
    w.enable(w.addon(w.config_map(a="1"), w.secret(a="1"), w.deployment()))
    assert w.api.get(w.config_map())["data"] == w.data(w.secret()) == {"a": "1"}
    assert "paused" not in w.api.get(w.deployment())["spec"]


@pytest.mark.parametrize("secret", [SECRET, REMEMBERING], ids=["random", "lookup"])
def test_a_generated_key_never_changes_and_pods_restart_only_when_the_input_does(w, secret):
    addon = w.chart(secret, SERVER)
    w.enable(addon)
    key, first = w.data(w.secret("keys"))["key"], checksum(w)
    w.settles(addon)
    changed = w.chart(secret, SERVER, values={"user": "root"})
    w.enable(changed)
    assert w.data(w.secret("keys")) == {"key": key, "user": "root"}
    assert checksum(w) != first
    w.settles(changed)
    assert row(w.disable(changed), w.secret("keys")) == "keep generated"
    w.enable(changed)
    assert w.data(w.secret("keys"))["key"] == key


def test_a_generated_key_is_noticed_beside_large_crds(w):
    addon = w.chart(SECRET)
    crds = Path(addon["spec"]["source"]["helm"]["chart"], "crds")
    crds.mkdir(exist_ok=True)
    (crds / "large.yaml").write_text(f"# {'x' * 70}\n" * 30_000 + json.dumps(w.crd()))
    w.enable(addon)
    assert w.api.alive(w.crd())
    assert row(w.disable(addon), w.secret("keys")) == "keep generated"


def test_a_generated_key_survives_adoption_and_plan_lists_it(w):
    w.api.create(w.namespace(), with_meta(w.secret("keys", key="from-before"), labels=w.marks))
    addon = w.chart(SECRET)
    assert [each.frozen for each in w.plan(addon).resources if each.kind == "Secret"] == [("data.key",)]
    w.enable(addon)
    assert w.data(w.secret("keys"))["key"] == "from-before"


def test_regenerate_renews_named_objects_together_and_restarts_pods(w):
    addon = w.chart(SECRET, SERVER, CERTIFICATES)
    w.enable(addon)
    key, authority, first = w.data(w.secret("keys")), w.data(w.secret("tls"))["ca.crt"], checksum(w)
    w.enable(addon, regenerate=[f"Secret/{w.name}/tls", "configmap/authority"])
    assert authority != w.data(w.secret("tls"))["ca.crt"] == w.api.get(w.config_map("authority"))["data"]["ca.crt"]
    assert w.data(w.secret("keys")) == key
    assert checksum(w) != first
    w.settles(addon)
    with pytest.raises(InvalidInput, match="secret/typo"):
        w.attempt(addon, regenerate=["Secret/typo"])


def test_a_lost_copy_of_a_generated_value_gets_the_one_in_use(w):
    addon = w.chart(CERTIFICATES)
    w.enable(addon)
    w.api.delete(w.config_map("authority"))
    w.enable(addon)
    assert w.api.get(w.config_map("authority"))["data"]["ca.crt"] == w.data(w.secret("tls"))["ca.crt"]
    before = w.data(w.secret("tls"))
    w.api.delete(w.secret("tls"))
    assert not w.enable(addon).warnings
    assert w.data(w.secret("tls")) == before


def test_a_change_that_is_mixed_with_a_generated_value_is_not_frozen_silently(w):
    template = SECRET.replace(
        "{{ randAlphaNum 24 | quote }}", '"password={{ randAlphaNum 24 }} host={{ .Values.host }}"'
    )
    assert not w.enable(w.chart(template, values={"host": "a"})).warnings
    assert not w.settles(w.chart(template, values={"host": "a"})).warnings
    for _ in range(2):
        (warning,) = w.enable(w.chart(template, values={"host": "b"})).warnings
        assert f"not applied, since it is mixed with a generated value: data.key of Secret/{w.name}/keys" in warning


def clocked(w, *clocks):
    data = "".join(f"  at{number}: {{{{ {clock} | quote }}}}\n" for number, clock in enumerate(clocks))
    return w.chart(f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: settings}}\ndata:\n{data}")


def frozen_in(result):
    (found,) = (each.frozen for each in result.resources if each.kind == "ConfigMap")
    return found


def test_the_date_and_the_time_are_generated_too(w):
    addon = clocked(w, "now", 'now | date "15:04"', 'now | date "2006-01-02"', "now | unixEpoch")
    w.enable(addon)
    assert frozen_in(w.settles(addon)) == ("data.at0", "data.at1", "data.at2", "data.at3")


@pytest.mark.parametrize("clock", ["now | unixEpoch", "now.Unix", 'dateInZone "15:04:05" now "UTC"'])
def test_whole_seconds_are_generated_though_the_first_render_is_slow(w, monkeypatch, clock):
    w.wrap(monkeypatch, "helm", '[ "$TZ" = UTC ] && sleep 1')
    addon = clocked(w, clock)
    w.enable(addon)
    assert frozen_in(w.settles(addon)) == ("data.at0",)


def test_a_generated_name_is_refused(w):
    result = w.attempt(w.chart("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: c{{ randAlpha 9 | lower }}\n"))
    assert result.phase == "failed"
    assert w.writes() == []


def test_a_job_that_its_ttl_cleaned_up_runs_again_only_when_it_changes(w):
    addon = w.addon(w.job(ttlSecondsAfterFinished=0), w.config_map())
    w.enable(addon)
    eventually(lambda: w.api.get(w.job()) is None, 60)
    assert row(w.settles(addon), w.job()) == "skip finished"
    assert row(w.enable(w.addon(w.job(image="task:2", ttlSecondsAfterFinished=0), w.config_map())), w.job()) == "create"
