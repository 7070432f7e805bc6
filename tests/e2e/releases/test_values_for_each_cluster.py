"""`default`, `values`, `valuesFrom` and `overrides` in a Fleet's entry."""

import base64
import gzip
import json

import pytest

from tests.support.api import eventually
from tests.support.bystanders import fails, repairs
from tests.support.controllers import VERSION, controller, kubectl, put, reaches
from tests.support.fleets import over_secrets, reported, rollout_is, run, stage, stay, toggle
from tests.support.repositories import SETTINGS, repository
from tests.support.virtual import virtual_fleet

CREDENTIALS = (
    "apiVersion: v1\nkind: Secret\nmetadata: {name: cloud}\nstringData: {cloud: {{ .Values.cloud | quote }}}\n"
)
REFUSING = '{{ if hasPrefix "refused" .Values.cloud }}{{ fail (print "cannot use " .Values.cloud) }}{{ end }}'
CLOSED = [{"cron": "0 0 29 2 *", "duration": "1s"}]


def stored_text(w):
    """All that addonctl has stored on the server, decoded."""
    secrets = [
        each for each in w.api.list("v1", "Secret", "addonctl-system") if each["type"].startswith("addonctl.dev/")
    ]
    parts = (base64.b64decode(text) for each in secrets for text in each.get("data", {}).values())
    documents = [w.api.list(VERSION, kind) for kind in ("Fleet", "Addon", "ClusterReport")]
    unzipped = "".join(gzip.decompress(each).decode(errors="replace") for each in parts if each.startswith(b"\x1f\x8b"))
    return unzipped + json.dumps([documents, w.api.list("v1", "Event", "default")])


def test_each_cluster_gets_its_own_secret_and_a_rotated_one_at_once(home):
    w = home
    key = {"namespaceFrom": "cluster.metadata.namespace", "nameFrom": 'cluster.metadata.name + "-s3"', "key": "cloud"}
    entry = {"name": "app", "valuesFrom": [{"secret": key, "targetPath": "cloud"}]}
    with virtual_fleet(w, 3, app="enabled") as clusters, controller(w) as running:

        def has(number, text):
            there = clusters[number]
            return there.api.get(there.secret("cloud")) and there.data(there.secret("cloud")) == {"cloud": text}

        for number in range(2):
            w.api.apply(w.secret(f"c{number}-s3", cloud=f"canary-of-c{number}"))
        put(w, w.chart(CREDENTIALS, REFUSING, values={"cloud": "general"}))
        put(w, over_secrets(w, entry, rollout={"stages": [{"name": "all", "approval": True, "windows": CLOSED}]}))
        eventually(lambda: has(0, "canary-of-c0") and has(1, "canary-of-c1"))
        fails(w, clusters[2].member, f"Secret/{w.name}/c2-s3 does not exist")

        w.requests()
        w.api.apply(w.secret("c0-s3", cloud="canary-rotated"))
        eventually(lambda: has(0, "canary-rotated"), 10)
        assert {each.namespace for each in w.requests() if each.write and each.name == "cloud"} == {clusters[0].name}
        w.api.apply(w.secret("c2-s3", cloud="refused-canary"))
        fails(w, clusters[2].member, "cannot use (redacted)")
        commands = [("status", "--fleet=fleet"), ("history", "app", "--fleet=fleet"), ("history", "app", "-ojson")]
        shown = "".join((done := w.cli(*each)).stdout + done.stderr for each in commands)
        assert "canary" not in shown + stored_text(w) + running.log.read_text() + running.get("/metrics").data.decode()
        assert has(1, "canary-of-c1") and clusters[2].api.get(clusters[2].secret("cloud")) is None


@pytest.mark.long
def test_each_clusters_secret_may_lie_in_a_namespace_of_its_own(home):
    w = home
    key = {"namespaceFrom": 'cluster.metadata.namespace + "-" + cluster.metadata.name', "name": "s3", "key": "key"}

    def store(cluster, text):
        w.api.apply(w.make("v1", "Namespace", f"{w.name}-{cluster}", ""))
        w.api.apply(w.secret("s3", namespace=f"{w.name}-{cluster}", key=text))

    with virtual_fleet(w, 2, app="enabled") as clusters, controller(w):
        store("c0", "first")
        store("c1", "second")
        put(w, w.chart(SETTINGS))
        put(w, over_secrets(w, {"name": "app", "valuesFrom": [{"secret": key, "targetPath": "key"}]}))
        run(clusters, "first", "second")
        store("c1", "rotated")
        run(clusters, "first", "rotated", seconds=10)


@pytest.mark.long
def test_overrides_apply_in_order_and_a_clusters_own_change_arrives_at_once(home):
    w = home
    marked = {"patch": json.dumps(w.config_map(patched="yes") | {"metadata": {"name": "settings"}})}
    overrides = [
        {"selector": {"matchLabels": {"customer": "acme"}}, "version": "1.0.0", "values": {"key": "acme"}},
        {"when": 'semver(cluster.metadata.labels.kubernetes) >= semver("1.30")', "values": {"key": "recent"}},
        {"selector": {"matchExpressions": [{"key": "customer", "operator": "DoesNotExist"}]}, "patches": [marked]},
    ]
    entry = {"name": "app", "default": "Enabled", "values": {"key": "fleet"}, "overrides": overrides}
    with repository(w) as charts, virtual_fleet(w, 4) as clusters, controller(w) as running:
        for version in ("1.0.0", "2.0.0"):
            charts.publish(version)
        for each, kubernetes, customer in zip(
            clusters, ["1.9.0", "1.9.0", "v1.31.2", "1.9"], [None, "acme", "acme", None], strict=True
        ):
            w.api.label(each.member, {"kubernetes": kubernetes, "customer": customer})
        toggle(w, clusters[3].member, "unmanaged")
        put(w, charts.addon("2.0.0", values={"key": "addon"}))
        document = put(w, over_secrets(w, entry, rollout={"stages": [{"name": "all", "approval": True}]}))
        stay(clusters, "fleet", "acme", "recent", None)
        run(clusters, "2.0.0", "1.0.0", "1.0.0", None, key="version")
        run(clusters, "yes", None, None, None, key="patched")
        rollout_is(w, document, versions={"1.0.0": 2, "2.0.0": 1})
        assert running.metric("addonctl_addon_version_info", version="1.0.0") == 2
        assert len([each for each in charts.served if each.endswith(".tgz")]) == 2

        w.api.label(clusters[0].member, {"kubernetes": "1.30.0"})
        w.api.label(clusters[1].member, {"kubernetes": None})
        run(clusters, "recent", "acme", "recent", None)
        fails(w, clusters[1].member, "overrides: the CEL expression")


@pytest.mark.long
def test_values_that_an_expression_no_longer_finds_hold_a_prune(home):
    w = home
    key = {"namespace": w.name, "nameFrom": "cluster.metadata.labels.?values.orValue(null)"}
    entry = {"name": "app", "valuesFrom": [{"configMap": key, "optional": True}]}
    with virtual_fleet(w, 1, app="enabled") as (there,), controller(w):
        w.api.apply(w.config_map("more", **{"values.yaml": "{key: own, extra: true}"}))
        w.api.label(there.member, {"values": "more"})
        extra = "{{ if .Values.extra }}\n" + json.dumps(w.account(), indent=1) + "\n{{ end }}"
        put(w, w.chart(SETTINGS, extra, values={"key": "addon"}))
        put(w, over_secrets(w, entry))
        run([there], "own")
        w.api.label(there.member, {"values": None})
        stay([there], "addon")
        assert reported(w, there.member, "ready", "app")["kept"][0]["reason"] == "values"
        assert w.api.alive(there.account())


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({"addons": [{"name": "app", "default": False}]}, "spec.addons[0].default: cannot be disabled"),
        ({"addons": [{"name": "app", "overrides": [{"when": "1 +"}]}]}, "spec.addons[0].overrides[0].when: the CEL"),
        ({"addons": [{"name": "app", "overrides": [{"version": "1"}]}]}, "overrides[0]: give selector or when"),
        ({"addons": [{"name": "app", "values": {"a": 1}}]}, "which are for a helm source"),
        ({"addons": [{"name": "app", "valuesFrom": [{"secret": {"name": "a"}}]}]}, "one of namespace, namespaceFrom"),
        ({"rollout": {"stages": [stage("a", sook="1h")]}}, 'stages[0].sook: unknown key. Did you mean "soak"?'),
        ({"rollout": {"stages": [{"name": "a"}, stage("b")]}}, 'the stage "a" has no selector'),
        ({"rollout": {"stages": [stage("a", windows=[CLOSED[0] | {"cron": "0 25 * * *"}])]}}, "windows[0].cron: "),
        (
            {"rollout": {"stages": [stage("a", windows=[CLOSED[0] | {"timeZone": "../Berlin"}])]}},
            "windows[0].timeZone: ",
        ),
    ],
)
@pytest.mark.long
def test_what_is_wrong_in_a_fleet_is_refused_with_its_place(home, spec, said):
    document = over_secrets(home)
    done = home.cli(
        "plan", "-f", home.save(home.addon(home.config_map()), document | {"spec": document["spec"] | spec})
    )
    assert (done.returncode, said in done.stderr, home.writes()) == (2, True, []), done.stderr


@pytest.mark.parametrize(
    ("wrong", "place"),
    [
        ({"overrides": [{"when": "1 +"}]}, "overrides[0].when"),
        ({"valuesFrom": [{"secret": {"namespace": "a", "nameFrom": "nope"}}]}, "valuesFrom[0].secret.nameFrom"),
    ],
)
@pytest.mark.long
def test_a_wrong_expression_stops_its_addon_and_no_other(home, wrong, place):
    w = home
    with virtual_fleet(w, 1, app="enabled", other="enabled") as (there,), controller(w):
        put(w, w.chart(w.account(), name="other"))
        put(w, w.addon(w.config_map(key="old")))
        document = put(w, over_secrets(w, {"name": "other"} | wrong, "app"))
        assert f'"other" is invalid: Fleet/fleet: {place}: ' in reaches(w, document, "failed")["message"]
        run([there], "old")
        put(w, w.addon(w.config_map(key="new")))
        run([there], "new")
        assert there.api.get(there.account()) is None


@pytest.mark.parametrize(("key", "text"), [("timeZone", "Europe/Berlim"), ("cron", "0 25 * * *")])
@pytest.mark.long
def test_a_wrong_rollout_stops_rollouts_and_nothing_else(home, key, text):
    w = home
    wrong = {"stages": [{"name": "all", "windows": [CLOSED[0] | {key: text}]}]}
    with virtual_fleet(w, 2) as clusters, controller(w):
        toggle(w, clusters[0].member, "enabled")
        put(w, w.addon(w.config_map(key="old")))
        document = put(w, over_secrets(w, rollout=wrong))
        run(clusters, "old", None)
        assert f"spec.rollout.stages[0].windows[0].{key}" in reaches(w, document, "failed")["message"]
        put(w, w.addon(w.config_map(key="new")))
        rollout_is(w, document, rollout="progressing")
        toggle(w, clusters[1].member, "enabled")
        repairs(clusters[0], clusters[0].config_map())
        stay(clusters, "old", "old")
        toggle(w, clusters[0].member, "disabled")
        run(clusters, None, "old")
        put(w, over_secrets(w))
        run(clusters, None, "new")


@pytest.mark.long
def test_kubectl_refuses_a_wrong_key_in_a_stage_with_its_place(home):
    file = home.save(over_secrets(home, rollout={"stages": [stage("a", sook="1h")]}))
    done = kubectl(home.sandbox, "apply", "--server-side", "-f", file, check=False)
    assert done.returncode and "stages" in done.stderr and "sook" in done.stderr, done.stderr
