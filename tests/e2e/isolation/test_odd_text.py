"""Names and text from a cluster that look like something else."""

import base64
import time

import pytest

from tests.support.api import eventually
from tests.support.bystanders import arrives, over_tenants, repairs, reports, tenant
from tests.support.controllers import controller, put, reaches
from tests.support.fleets import join, over_secrets, reported
from tests.support.shapes import with_meta

FORGING = "x\nFORGED is ready\rFORGED too"
BY_EXPRESSION = {"name": "app", "stateFrom": {"expression": "cluster.spec.on"}}


def rolls_out(w, document, clusters):
    """`clusters` has each cluster's world, by its object's name as a report gives it."""
    for value in ("1", "2"):
        put(w, w.addon(w.config_map(key=value)))
        for each in clusters.values():
            arrives(each, w.config_map(key=value))
        eventually(
            lambda: {name: each["phase"] for name, each in reports(w).items()} == dict.fromkeys(clusters, "ready")
        )

        def complete():
            (addon,) = reaches(w, document, "ready")["addons"]
            return (addon["rollout"], addon["updated"]) == ("complete", len(clusters))

        eventually(complete)


def shows_it_within_a_line(done):
    output = f"{done.stdout}\n{done.stderr}"
    assert "FORGED" in output and "Traceback" not in output
    assert [line for line in output.splitlines() if line.startswith("FORGED")] == []


@pytest.mark.xdist_group("far")
def test_a_cluster_named_in_cluster_is_not_the_controllers_own(home, far):
    w, (there, _) = home, far
    cluster = tenant(w, "in-cluster", there, on=True) | {"metadata": {"name": "in-cluster"}}
    w.api.create(w.crd("Tenant", scope="Cluster"), cluster)
    own = put(w, w.addon(w.account(), name="own", state="enabled"))
    with controller(w):
        rolls_out(w, put(w, over_tenants(w, BY_EXPRESSION)), {"Tenant/in-cluster": there})
        reaches(w, own, "ready")
        assert (w.api.get(w.config_map()), there.api.get(w.account())) == (None, None)
        w.api.delete(cluster)
        eventually(lambda: not reports(w))
        repairs(w, w.account())


@pytest.mark.long
@pytest.mark.xdist_group("far")
def test_clusters_whose_long_names_differ_only_at_the_end_are_rolled_out(home, far):
    w = home
    named = {f"{'n' * 249}{number}": each for number, each in enumerate(far)}
    for name, each in named.items():
        join(w, name, each.kubeconfig, app="enabled")
    with controller(w):
        document = put(w, over_secrets(w, rollout={"maxInProgress": 1}))
        rolls_out(w, document, {f"Secret/{w.name}/{name}": each for name, each in named.items()})


def test_a_line_break_in_an_annotation_forges_no_output(w):
    w.api.create(w.namespace(), with_meta(w.config_map(), annotations={"meta.helm.sh/release-name": FORGING}))
    shows_it_within_a_line(w.cli("plan", "-f", w.save(w.addon(w.config_map(), state="enabled"))))


@pytest.mark.long
@pytest.mark.parametrize("command", ["status", "apply"])
def test_a_line_break_in_a_condition_forges_no_output(w, command):
    addon = w.addon(w.crd(), w.custom(), state="enabled")
    w.enable(addon)
    w.api.patch(w.custom(), {"status": {"conditions": [{"type": "Ready", "status": "False", "message": FORGING}]}})
    waiting = ["-f", w.save(addon), "--wait", "--timeout=2s"] if command == "apply" else []
    shows_it_within_a_line(w.cli(command, *waiting))


@pytest.mark.long
@pytest.mark.parametrize("command", ["status", "apply"])
def test_a_line_break_in_a_refusal_forges_no_output(w, proxy, command):
    async def refuse(call):
        return call.refuse(403, FORGING) if "secrets" in call.path else None

    proxy.rule, w.kubeconfig = refuse, proxy.kubeconfig
    file = ["-f", w.save(w.addon(w.config_map(), state="enabled"))] if command == "apply" else []
    shows_it_within_a_line(w.cli(command, *file))


@pytest.mark.long
def test_a_line_break_in_a_toggle_or_a_report_forges_no_output(home):
    w = home
    w.api.create(w.namespace(), with_meta(w.config_map(), annotations={"meta.helm.sh/release-name": FORGING}))
    toggled, blocked = join(w, "toggled", {}, app=FORGING), join(w, "blocked", w.kubeconfig, app="enabled")
    documents = [w.addon(w.config_map()), over_secrets(w)]
    shows_it_within_a_line(w.cli("plan", "-f", w.save(*documents)))
    for each in documents:
        put(w, each)
    with controller(w):
        reported(w, toggled, "failed", "app")
        reported(w, blocked, "blocked", "app")
    shows_it_within_a_line(w.cli("status", "--fleet", "fleet"))


@pytest.mark.long
def test_a_nul_in_a_cluster_objects_field_cuts_neither_a_value_nor_a_toggle(home):
    w, text = home, "before\0after"
    cluster = w.api.create(w.crd("Tenant"), tenant(w, "shop", w, on=True, text=text, more={"list": [text]}))
    echo = (
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n"
        "data: {text: {{ b64enc .Values.text }}, inner: {{ first .Values.more.list | b64enc }}}\n"
    )
    values = {"text": "cluster.spec.text", "more": "cluster.spec.more"}
    put(w, w.chart(echo))
    put(w, over_tenants(w, BY_EXPRESSION | {"valuesFromCluster": values}))
    with controller(w):
        reported(w, cluster, "ready")
        live = w.api.get(w.config_map())
        assert [base64.b64decode(each).decode() for each in live["data"].values()] == [text, text]
        w.writes()
        w.api.patch(cluster, {"spec": {"on": "false\0x"}})
        assert "toggle" in reported(w, cluster, "failed", "app")["message"]
        time.sleep(0.5)
        assert w.writes() == []
    assert w.api.alive(live)
