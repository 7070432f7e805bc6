"""Fleets: the platform on one real API server, and its clusters on others."""

import json
import socket
import time
from contextlib import ExitStack

import psutil
import pytest

from addonctl.fleet.shards import Shard
from addonctl.sandbox.process import free_port
from tests.support import planes
from tests.support.api import eventually
from tests.support.controllers import USER, controller, kubectl, put, reaches
from tests.support.fleets import fleet, join, over_secrets, report_of, reported, toggle
from tests.support.marks import long
from tests.support.platforms import capi_cluster, custom_cluster, kkp_cluster, variable
from tests.support.shapes import simulated
from tests.support.stories import velero_story
from tests.support.templates import REMEMBERING, SECRET

pytestmark = pytest.mark.xdist_group("far")
VARIABLE = """!has(cluster.spec.topology) || !has(cluster.spec.topology.variables) ? null :
  cluster.spec.topology.variables.filter(each, each.name == "backup")[0].value"""
PLATFORMS = {
    "kkp by field": (
        kkp_cluster,
        {"field": "spec.kyverno.enabled"},
        lambda on: {"spec": {"kyverno": None if on is None else {"enabled": on}}},
    ),
    "kkp by annotation": (
        kkp_cluster,
        None,
        lambda on: {"metadata": {"annotations": {"addonctl.dev/app": None if on is None else str(on)}}},
    ),
    "cluster-api by CEL": (
        capi_cluster,
        {"expression": VARIABLE},
        lambda on: variable(None if on is None else [{"name": "backup", "value": on}]),
    ),
    "custom by field": (custom_cluster, {"field": "spec.backup"}, lambda on: {"spec": {"backup": on}}),
}
QUICK = ("kkp by field",)


@pytest.mark.parametrize("case", [*QUICK, *long(*(each for each in PLATFORMS if each not in QUICK))])
def test_the_velero_story_through_a_platforms_cluster(home, far, request, case):
    w, (there, _), (make, rule, change) = home, far, PLATFORMS[case]
    provider = case.split()[0]
    cluster, ready, pause = make(w, None if provider == "custom" else request.getfixturevalue("corpus"), there)
    clusters = {"provider": provider, "selector": {"matchLabels": {"test": w.name}}}
    if provider == "custom":
        clusters |= {
            "apiVersion": cluster["apiVersion"],
            "kind": "Tenant",
            "kubeconfig": {"name": "cluster.spec.secret", "key": "admin"},
            "paused": "has(cluster.spec.frozen)",
            "ready": "has(cluster.status)",
        }
    named = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {cluster: {{ .Values.about.name }}}\n"
    put(w, w.chart(w.deployment(), named, crds=[w.crd()]), state="unmanaged")
    entry = {"name": "app", "valuesFromCluster": {"about.name": "cluster.metadata.name"}} | (
        {"stateFrom": rule} if rule else {}
    )
    document = put(w, fleet(entry, clusters=clusters))

    def set_toggle(on):
        w.api.patch(cluster, change(on))
        phase = reported(w, cluster, {None: "unmanaged", True: "ready", False: "removed"}[on], "app")["phase"]
        assert not on or there.api.get(w.config_map())["data"] == {"cluster": cluster["metadata"]["name"]}
        return phase

    with controller(w):
        reported(w, cluster, "unready")
        w.api.patch(cluster, {"status": ready}, "" if provider == "custom" else "status")
        velero_story(there, set_toggle, [w.namespace(), w.crd(), w.custom()], w.deployment())
        set_toggle(True)
        assert reaches(w, document, "ready")["ready"] == 1
        w.api.patch(cluster, pause)
        reported(w, cluster, "paused")
        there.writes()
        w.api.patch(cluster, change(False))
        there.api.delete(w.deployment())
        time.sleep(0.5)
        assert there.writes() == []
    assert {what for _, what, _ in w.writes(USER)} <= {
        "clusterreports",
        "fleets/status",
        "addons/status",
        "secrets",
        "events",
    }


@pytest.mark.parametrize(
    "absence", ["deselected", "cluster deleted", "addon deleted", "fleet deleted", "addon unlisted"]
)
def test_absence_is_unmanaged_and_frees_what_the_cluster_held(home, far, absence):
    w, (there, _) = home, far
    addon, cluster = put(w, w.addon(w.deployment(), w.config_map())), join(w, "one", there.kubeconfig, app="enabled")
    document = put(w, over_secrets(w))
    port = int(there.api.server.rpartition(":")[2])
    with controller(w) as running:

        def watches():
            return sum(
                bool(each.raddr) and each.raddr.port == port
                for each in psutil.Process(running.process.pid).net_connections()
            )

        reported(w, cluster, "ready")
        assert watches() and running.metric("addonctl_addon_info", cluster=f"{w.name}.one")
        there.writes()
        if absence == "deselected":
            w.api.label(cluster, {"addonctl.dev/cluster": None})
        elif absence == "addon unlisted":
            w.api.patch(document, {"spec": {"addons": []}})
        else:
            w.api.delete({"cluster": cluster, "addon": addon, "fleet": document}[absence.split()[0]])
        eventually(lambda: not any(each.labels.get("cluster") == f"{w.name}.one" for each in running.samples()))
        if not absence.startswith("addon"):
            eventually(lambda: not watches() and w.api.get(report_of(cluster)) is None)
        there.api.delete(w.config_map())
        time.sleep(0.5)
        assert there.writes() == []
    assert there.api.alive(w.deployment())


def test_a_bad_cluster_is_reported_alone_and_delays_no_other(home, far):
    w, (there, other) = home, far
    good = json.loads(there.kubeconfig.read_text())

    def altered(section, **keys):
        config = json.loads(other.kubeconfig.read_text())
        config[f"{section}s"][0][section] |= keys
        return config

    ran = w.folder / "ran"
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [str(ran)]}
    with socket.create_server(("127.0.0.1", 0)) as silent, controller(w, "--workers=1"):
        causes = {
            "exec": (altered("user", exec=plugin), "its user has exec"),
            "provider": (altered("user", **{"auth-provider": {"name": "oidc"}}), "auth-provider"),
            "token-file": (altered("user", tokenFile=str(other.kubeconfig)), "tokenFile"),
            "ca-file": (
                altered("cluster", **{"certificate-authority": str(other.kubeconfig)}),
                "has certificate-authority.",
            ),
            "empty": ({}, "no current context"),
            "dead": (altered("cluster", server=f"https://127.0.0.1:{free_port()}"), "connection refused"),
        }
        clusters = {name: join(w, name, config, app="enabled") for name, (config, _) in causes.items()}
        typo = join(w, "typo", other.kubeconfig, app="yes")
        for number in range(10):
            join(
                w,
                f"hangs{number}",
                altered("cluster", server=f"https://127.0.0.1:{silent.getsockname()[1]}"),
                app="enabled",
            )
        put(w, w.addon(w.config_map()))
        put(w, over_secrets(w))
        reported(w, join(w, "good", good, app="enabled"), "ready", seconds=10)
        for name, (_, cause) in causes.items():
            assert cause in reported(w, clusters[name], "unreachable")["message"]
        assert "'yes' is not a state" in reported(w, typo, "failed")["message"]
        assert not ran.exists()
        assert other.writes() == []

        toggle(w, typo, None)
        join(w, "exec", other.kubeconfig, app="enabled")
        reported(w, clusters["exec"], "ready", seconds=10)


def test_a_missing_secret_and_a_failing_expression_change_nothing(home, far):
    w, (there, _) = home, far
    lost, odd = w.custom("Tenant", "lost", backup=True), w.custom("Tenant", "odd")
    w.api.create(w.namespace(), w.crd("Tenant"), lost, odd, w.secret("odd", kubeconfig=there.kubeconfig.read_text()))
    clusters = {
        "provider": "custom",
        "apiVersion": lost["apiVersion"],
        "kind": "Tenant",
        "kubeconfig": {"name": "cluster.metadata.name"},
    }
    put(w, w.addon(w.config_map()))
    with controller(w):
        put(w, fleet({"name": "app", "stateFrom": {"expression": "cluster.spec.backup"}}, clusters=clusters))
        assert f"Secret/{w.name}/lost does not exist" in reported(w, lost, "failed", "app")["message"]
        assert "cluster.spec.backup" in reported(w, odd, "failed", "app")["message"]
        broken = put(
            w, fleet({"name": "app", "stateFrom": {"expression": "cluster."}}, clusters=clusters, name="broken")
        )
        assert "is invalid" in reaches(w, broken, "failed")["message"]
        assert (
            "does not serve"
            in reaches(w, put(w, fleet(clusters=clusters | {"kind": "Absent"}, name="absent")), "failed")["message"]
        )
        assert there.writes() == []
        w.api.create(w.secret("lost", kubeconfig=there.kubeconfig.read_text()))
        reported(w, lost, "ready", seconds=10)


@pytest.mark.parametrize("rival", ["fleet", "own state", "second object"])
def test_two_claims_block_each_other(home, far, rival):
    w, (there, _) = home, far
    target = w if rival == "own state" else there
    # Another address, so that only the cluster itself can tell that it is the same.
    alias = json.loads(target.kubeconfig.read_text())
    alias["clusters"][0]["cluster"] |= {
        "server": target.api.server.replace("127.0.0.1", "localhost"),
        "tls-server-name": "127.0.0.1",
    }
    addon, cluster = put(w, w.addon(w.config_map())), join(w, "one", alias, app="enabled")
    put(w, over_secrets(w))
    with controller(w):
        reported(w, cluster, "ready")
        target.writes()
        if rival == "fleet":
            other = put(w, over_secrets(w, {"name": "app", "stateFrom": {"expression": "false"}}, name="rival"))
        elif rival == "own state":
            other = put(w, w.addon(w.config_map()), state="disabled")
            reaches(w, addon, "blocked")
        else:
            other = join(w, "two", there.kubeconfig, app="disabled")
            reported(w, other, "blocked")
        assert 'claimed by the Fleet "fleet"' in reported(w, cluster, "blocked")["message"].replace(
            "the Addon's own state and by ", ""
        )
        assert target.writes() == []
        assert target.api.alive(w.config_map())
        w.api.patch(other, {"spec": {"state": None}}) if rival == "own state" else w.api.delete(other)
        reported(w, cluster, "ready")


def test_equal_inputs_share_a_render_and_generated_values_and_lookups_do_not(home, far, monkeypatch):
    w = home
    calls = w.folder / "calls"
    w.wrap(monkeypatch, "helm", f'echo "$@" >> {calls}')
    looking = (
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: found}\n"
        'data: {uid: {{ (lookup "v1" "Namespace" "" "default").metadata.uid }}}\n'
    )
    charts = {"plain": w.config_map(), "random": SECRET, "lookup": looking, "both": REMEMBERING.replace("keys", "more")}
    for name, template in charts.items():
        put(w, w.chart(template, name=name))
    clusters = [
        join(w, f"c{number}", each.kubeconfig, **dict.fromkeys(charts, "enabled")) for number, each in enumerate(far)
    ]
    put(w, over_secrets(w, *charts))
    with controller(w):
        for cluster in clusters:
            reported(w, cluster, "ready")
    # One render is two runs of Helm. Helm 3 also refuses the first runs, which have a flag of Helm 4.
    runs = [line for line in calls.read_text().splitlines() if planes.HELM != "3" or "--force-conflicts" not in line]
    assert sum(line.startswith("template") and line.endswith("/plain") for line in runs) == 2
    for secret in (w.secret("keys"), w.secret("more")):
        assert far[0].data(secret)["key"] != far[1].data(secret)["key"]
    for each in far:
        assert each.api.get(w.config_map("found"))["data"]["uid"] == each.api.uid(w.namespace("default"))


def test_a_rollout_is_gated_halts_survives_a_restart_and_resumes(home, far):
    w = home

    def revision(number, outcome="run"):
        server = simulated(w.deployment(image=f"server:{number}"), "hang" if outcome == "hang" else "run")
        return put(w, w.addon(server, *([simulated(w.job(), "fail")] if outcome == "fail" else [])))

    def images():
        found = (each.api.get(w.deployment()) for each in worlds)
        return [live and int(live["spec"]["template"]["spec"]["containers"][0]["image"][-1]) for live in found]

    # The platform's own cluster serves as the third.
    worlds = [*far, w]
    clusters = [join(w, f"c{number}", each.kubeconfig, app="enabled") for number, each in enumerate(worlds)]
    revision(1)
    document = put(w, over_secrets(w, rollout={"maxInProgress": 1, "maxFailures": 1}))
    with controller(w):
        eventually(lambda: reaches(w, document, "ready")["ready"] == 3)
        revision(2, "hang")
        eventually(lambda: images() == [2, 1, 1])
        time.sleep(1)
        assert images() == [2, 1, 1]
        revision(3, "fail")
        assert f"{w.name}.c0" in reaches(w, document, "halted")["message"]
    with controller(w) as running:
        eventually(lambda: running.metric("addonctl_rollout_info", phase="halted"))
        far[1].api.delete(w.deployment())
        toggle(w, clusters[2], "disabled")
        eventually(lambda: images() == [3, 1, None])
        toggle(w, clusters[2], "enabled")
        eventually(lambda: images() == [3, 1, 1])
        revision(4)
        eventually(lambda: images() == [4, 4, 4])
        (status,) = reaches(w, document, "ready")["addons"]
        assert (status["rollout"], status["lastGoodRevision"], status["updated"]) == ("complete", status["revision"], 3)
        time.sleep(1)
        running.stop()

    for each in worlds:
        each.writes()
    with controller(w, "--resync=0.5") as running:
        eventually(lambda: running.metric("addonctl_reconcile_total", result="ready") > 6)
    assert [each.writes() for each in far] == [[], []]
    assert w.writes(USER) == []


@pytest.mark.long
def test_shards_share_the_clusters_and_the_failures_and_their_number_can_change(home, far):
    w = home
    names = [
        next(name for number in range(99) if Shard(index, 2).has(f"{w.name}.{(name := f'c{index}-{number}')}"))
        for index in (1, 0)
    ]
    # In order of name, the cluster of shard 0 comes first. The one of shard 1 is reached once that is ready.
    clusters = [join(w, name, each.kubeconfig, app="enabled") for name, each in zip(names, far, strict=True)]
    put(w, w.addon(w.config_map(key="1")))
    document = put(w, over_secrets(w, rollout={"maxInProgress": "50%"}))
    with ExitStack() as stack:
        shards = [stack.enter_context(controller(w, "--leader-elect", f"--shard={index}/2")) for index in (1, 0)]
        eventually(lambda: reaches(w, document, "ready")["ready"] == 2)
        for shard, name in zip(shards, names, strict=True):
            assert {each.labels["cluster"] for each in shard.samples() if each.name == "addonctl_addon_info"} - {
                "in-cluster"
            } == {f"{w.name}.{name}"}
        assert (
            sum(
                w.name in each["metadata"]["name"]
                for each in w.api.list("coordination.k8s.io/v1", "Lease", "addonctl-system")
            )
            == 2
        )
        far[0].api.create(
            w.make("v1", "ConfigMap", "second", immutable=True)
            | {"metadata": w.config_map("second")["metadata"] | {"labels": w.marks}}
        )
        put(w, w.addon(w.config_map(key="2"), w.config_map("second")))
        assert reaches(w, document, "halted")["addons"][0]["failed"] == [f"{w.name}.{names[0]}"]
        far[0].api.delete(w.config_map("second"))
        reaches(w, document, "ready")
        for shard in shards:
            shard.stop()
    uids = [each.api.uid(w.config_map()) for each in far]
    for each in far:
        each.writes()
    with controller(w, "--leader-elect", "--shard=0/1") as running:
        eventually(lambda: running.metric("addonctl_addon_info", phase="ready") == 2)
        assert [each.writes() for each in far] == [[], []]
        assert [each.api.uid(w.config_map()) for each in far] == uids
        toggle(w, clusters[0], "disabled")
        reported(w, clusters[0], "removed", "app")


@pytest.mark.long
def test_plan_adopt_and_status_across_a_fleet(home, far):
    w, (helmed, fresh) = home, far
    addon, document = w.chart(w.deployment()), over_secrets(w)
    helmed.helm("install", "app", w.folder / "app", "--create-namespace")
    before = helmed.api.get(w.deployment())
    clusters = [join(w, "helmed", helmed.kubeconfig, app="enabled"), join(w, "fresh", fresh.kubeconfig, app="enabled")]
    join(w, "silent", {})
    file = w.save(addon, document)

    done = w.cli("plan", "-f", file, "-o", "json")
    phases = {
        each["name"].partition(".")[2]: each["addons"][0]["phase"] for each in json.loads(done.stdout)["clusters"]
    }
    assert (done.returncode, phases) == (3, {"helmed": "blocked", "fresh": "progressing", "silent": "unmanaged"})
    assert "3 clusters: 1 with changes, 1 blocked, 1 without changes." in w.cli("plan", "-f", file).stdout
    assert w.cli("apply", "-f", file).returncode == 2
    unasked = w.cli("adopt", "-f", file, "--fleet", "fleet", "--from-helm", "app")
    assert unasked.returncode == 2
    assert f"Deployment/{w.name}/server" in unasked.stderr
    assert [each.writes() for each in (w, *far)] == [[], [], []]

    kubectl(w.sandbox, "apply", "-f", file)
    done = w.cli("adopt", "--fleet", "fleet", "--from-helm", "app", "--yes")
    assert done.returncode == 0, done.stdout + done.stderr
    assert fresh.writes() == []
    assert json.loads(helmed.helm("list", "-o", "json").stdout) == []
    with controller(w):
        for cluster in clusters:
            reported(w, cluster, "ready")
        assert reaches(w, document, "ready")["clusters"] == 3
    assert helmed.api.alive(before)
    table = [line.split() for line in w.cli("status", "--fleet", "fleet").stdout.splitlines()]
    assert table[:2] == [["CLUSTER", "PHASE", "app"], [f"{w.name}.fresh", "ready", "ready"]]
    assert len(json.loads(w.cli("status", "--fleet", "fleet", "-o", "json").stdout)["clusters"]) == 3
    assert kubectl(w.sandbox, "get", "clusterreports").stdout.splitlines()[1].split()[:4] == [
        f"{w.name}.fresh",
        "fleet",
        "ready",
        "1/1",
    ]


COPYING = (
    "apiVersion: v1\nkind: Secret\nmetadata: {name: copy}\n"
    'data: {{ (lookup "v1" "Secret" .Release.Namespace "credentials").data | toJson }}\n'
)


@pytest.mark.parametrize("place", ["templates/crds/x.yaml", *long("notes.md", "files/crds/x.yaml")])
def test_a_secret_that_a_chart_looks_up_stays_on_its_cluster(home, far, place):
    w = home
    included = [] if place.startswith("templates") else [f'{{{{ tpl (.Files.Get "{place}") . }}}}']
    addon = w.chart(w.config_map(), *included)
    (w.folder / "app" / place).parent.mkdir(parents=True, exist_ok=True)
    (w.folder / "app" / place).write_text(COPYING)
    put(w, addon)
    put(w, over_secrets(w))
    with controller(w):
        for number, each in enumerate(far):
            each.api.create(w.namespace(), w.secret(password=f"of cluster {number}"))
            reported(w, join(w, f"c{number}", each.kubeconfig, app="enabled"), "ready")
    assert [each.data(w.secret("copy"))["password"] for each in far] == ["of cluster 0", "of cluster 1"]
