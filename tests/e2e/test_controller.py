"""`addonctl run` for its own cluster."""

import asyncio
import json
import signal
import time

import pytest

from tests.support import controllers
from tests.support.api import Refused, eventually
from tests.support.controllers import USER, controller, kubectl, put, reaches
from tests.support.marks import long
from tests.support.shapes import hook, simulated, with_meta
from tests.support.templates import SECRET, SERVER


def quiet(w, seconds=1.5):
    """The controller's writes over a while, its Lease aside."""
    time.sleep(seconds)
    return [each for each in w.writes(USER) if each[1] != "leases"]


def events(w, addon):
    found = w.api.list("v1", "Event", "default")
    return [
        (each["reason"], each["message"])
        for each in found
        if each["involvedObject"].get("uid") == addon["metadata"]["uid"]
    ]


def test_three_states_as_kubectl_tells_them(home):
    w = home
    w.api.create(w.namespace(), w.crd(), w.custom(), with_meta(w.account(), labels=w.marks))
    addon = w.addon(w.crd(), w.account(), w.claim(), w.deployment())
    with controller(w) as running:
        stored = put(w, addon)
        reaches(w, addon, "unmanaged")
        put(w, addon, state=True)
        kubectl(w.sandbox, "wait", "--for=condition=Ready", "addon/app", "--timeout=30s")
        assert w.api.alive(w.deployment())
        assert kubectl(w.sandbox, "get", "addon", "app").stdout.splitlines()[1].split()[:7] == [
            "app",
            "enabled",
            "ready",
            "2",
            "1",
            "2",
            "0",
        ]
        assert running.metric("addonctl_resources_adopted_total", addon="app", kind="ServiceAccount") == 1
        put(w, addon, state="Disabled")
        status = reaches(w, addon, "removed")
        assert [(each["object"], each["reason"]) for each in status["kept"]] == [
            (f"PersistentVolumeClaim/{w.name}/data", "volume")
        ]
        assert [each["type"] for each in status["conditions"]] == ["Ready"]
        assert w.api.get(w.deployment()) is None and w.api.alive(w.custom())
        eventually(lambda: "Kept" in dict(events(w, stored)))
        described = kubectl(w.sandbox, "describe", "addon", "app").stdout
        assert all(text in described for text in (f"backups.{w.group} (foreign)", "2 deleted", "holds data"))
        assert running.metric("addonctl_resources_skipped_total", kind="Namespace", reason="foreign") == 1
        w.api.delete(addon)
        eventually(lambda: not any(each.labels.get("addon") for each in running.samples()))
        lines = [json.loads(line) for line in running.log.read_text().splitlines()]
        assert any(line.items() >= {"msg": "pass", "addon": "app", "phase": "removed"}.items() for line in lines)


def test_drift_is_repaired_and_rest_and_restart_write_nothing(home):
    w = home
    addon = w.chart(
        SECRET,
        SERVER,
        w.config_map(),
        w.account(),
        hook(w.job(), "pre-install"),
        state="enabled",
        hooks=["pre-install"],
    )
    with controller(w, "--resync=0.5") as running:
        put(w, addon)
        reaches(w, addon, "ready")
        quiet(w, 0.5)
        passes = running.metric("addonctl_reconcile_total")
        assert quiet(w) == []
        assert running.metric("addonctl_reconcile_total") > passes
        running.stop()
    with controller(w) as running:
        eventually(lambda: running.metric("addonctl_reconcile_total"))
        assert quiet(w) == []
        w.api.patch(w.config_map(), {"data": {"key": "edited"}})
        eventually(lambda: w.api.get(w.config_map())["data"] == {"key": "value"}, 5)
        w.api.delete(w.deployment())
        eventually(lambda: w.api.get(w.deployment()), 5)
        eventually(lambda: running.metric("addonctl_drift_repairs_total", result="repaired") == 2)

        taken = w.api.label(w.account(), {"addonctl.dev/addon": None})
        eventually(lambda: "foreign" in json.dumps(w.api.get(addon)["status"].get("skipped")), 5)
        assert w.api.get(taken) == taken
        w.api.label(taken, w.marks)
        eventually(lambda: w.api.get(addon)["status"]["counts"]["adopted"] == 1, 5)


def test_a_fight_backs_off_and_is_reported(home):
    w = home
    addon = w.addon(w.config_map(), w.account(), state="enabled")
    with controller(w) as running:
        stored = put(w, addon)
        reaches(w, addon, "ready")
        for _ in range(11):
            w.api.patch(w.config_map(), {"data": {"key": "theirs"}})
            eventually(lambda: w.api.get(w.config_map())["data"] == {"key": "value"}, 5)
        eventually(lambda: "Fight" in dict(events(w, stored)))
        assert f"ConfigMap/{w.name}/settings" in w.api.get(addon)["status"]["warnings"][0]
        assert running.metric("addonctl_drift_repairs_total", result="fight") == 1
        quiet(w, 1.5)
        w.api.patch(w.config_map(), {"data": {"key": "theirs"}})
        assert quiet(w) == []
        w.api.delete(w.account())
        eventually(lambda: w.api.get(w.account()), 5)


def test_bad_addons_show_their_causes_and_slow_no_other(home, tmp_path_factory):
    w = home
    outside = tmp_path_factory.mktemp("outside")
    (outside / "private.yaml").write_text(json.dumps(w.config_map("leaked")))
    (w.folder / "linked").mkdir()
    (w.folder / "linked" / "link.yaml").symlink_to(outside / "private.yaml")
    (w.chart_folder(w.config_map()) / "templates" / "link.yaml").symlink_to(outside / "private.yaml")
    (w.folder / "kustomization.yaml").write_text(f"resources: [../{outside.name}]\n")
    causes = {
        "absolute": ({"manifests": {"path": str(outside)}}, "outside --source-root"),
        "relative": ({"manifests": {"path": f"../{outside.name}"}}, "outside --source-root"),
        "link": ({"manifests": {"path": "linked"}}, "outside --source-root"),
        "chart": ({"helm": {"chart": "chart"}}, "outside --source-root"),
        "overlay": ({"kustomize": {"path": "."}}, "outside --source-root"),
        "checksum": ({"manifests": {"url": "http://127.0.0.1:1/x"}}, "url and sha256 go together"),
    }
    with controller(w, "--workers=1"):
        for name, (source, _) in causes.items():
            put(w, w.document(source, name), state="enabled")
        put(w, w.addon(w.account(), name="typo"), state="of")
        for number in range(3):
            put(
                w,
                w.addon(simulated(hook(w.job(f"j{number}"), "pre-install"), "hang"), name=f"slow{number}"),
                state=True,
                hooks=["pre-install"],
            )
        reaches(w, put(w, w.addon(w.config_map()), state="enabled"), "ready", 10)
        for name, (source, cause) in causes.items():
            status = reaches(w, w.document(source, name), "failed")
            assert cause in status["message"]
            assert [each["type"] for each in status["conditions"]] == ["Ready", "Stalled"]
        assert "'of' is not a state" in reaches(w, w.addon(name="typo"), "failed")["message"]
        assert reaches(w, w.addon(name="slow0"), "progressing")["conditions"][1]["type"] == "Reconciling"
    assert w.api.get(w.config_map("leaked")) is None


@pytest.mark.parametrize(
    "spec",
    [
        {"source": {}},
        {"crds": "never"},
        {"maxPrunePercent": 101},
        {"hooks": ["pre-delete"]},
        {"namespace": "Not A Name"},
        {"valuesFrom": [{}]},
    ],
)
def test_the_api_server_validates_documents(home, spec):
    with pytest.raises(Refused, match="422"):
        put(home, home.addon(home.config_map()), **spec)


def test_a_blocked_addon_goes_on_by_itself_and_status_is_bounded(home):
    w = home
    theirs = [w.config_map(f"c{number}") for number in range(60)]
    w.api.create(w.namespace(), *theirs)
    addon = w.addon(*theirs, state="enabled")
    with controller(w):
        put(w, addon)
        status = reaches(w, addon, "blocked")
        assert (len(status["blocking"]), status["counts"]["skipped"]) == (20, 61)
        assert len(json.dumps(status)) < 10_000
        w.api.call("DELETE", w.api.path(theirs[0], named=False))
        reaches(w, addon, "ready")


def test_values_from_are_watched_and_dependencies_wake_their_dependents(home):
    w = home
    template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {key: {{ .Values.key }}}\n"
    source = {"secret": {"namespace": w.name, "name": "credentials", "key": "key"}, "targetPath": "key"}
    addon = w.chart(template, state="enabled", valuesFrom=[source], dependsOn=["base"])
    with controller(w):
        put(w, addon)
        reaches(w, addon, "blocked")
        put(w, w.addon(w.deployment(), name="base", state="enabled"))
        assert "does not exist" in reaches(w, addon, "failed")["message"]
        for value in ("first", "second"):
            w.api.apply(w.secret(key=value))
            eventually(lambda value=value: (w.api.get(w.config_map()) or {}).get("data") == {"key": value}, 5)


@pytest.mark.parametrize("giver_first", [True, False])
def test_an_object_moves_between_two_addons_in_one_change(home, giver_first):
    w = home
    with controller(w):
        for addon in (w.addon(w.account("a"), w.config_map(), name="a"), w.addon(w.account("b"), name="b")):
            reaches(w, put(w, addon, state="enabled"), "ready")
        moving = w.api.get(w.config_map())
        changed = [w.addon(w.account("a"), name="a"), w.addon(w.account("b"), w.config_map(), name="b")]
        for addon in changed if giver_first else changed[::-1]:
            put(w, addon, state="enabled")
        eventually(lambda: w.api.get(moving)["metadata"]["labels"]["addonctl.dev/addon"] == "b")
        eventually(lambda: not reaches(w, changed[0], "ready").get("kept"))
        assert w.api.alive(moving)


def test_a_giver_whose_pass_ends_after_the_takers_lets_go_and_hides_no_drift(home, proxy):
    w, waiting, inventory = home, [], home.api.path(home.inventory("a"))

    async def slow_giver(call):
        while proxy.rule and call.write and call.path == inventory:
            waiting.append(call)
            await asyncio.sleep(0.02)

    with controller(w, kubeconfig=proxy.kubeconfig):
        for addon in (w.addon(w.account("a"), w.config_map(), name="a"), w.addon(w.account("b"), name="b")):
            reaches(w, put(w, addon, state="enabled"), "ready")
        proxy.rule = slow_giver
        giver = put(w, w.addon(w.account("a"), name="a"), state="enabled")
        taker = put(w, w.addon(w.account("b"), w.config_map(), name="b"), state="enabled")
        reaches(w, taker, "ready")
        eventually(lambda: waiting and w.api.get(w.config_map())["metadata"]["labels"]["addonctl.dev/addon"] == "b")
        time.sleep(0.5)
        proxy.rule = None
        eventually(lambda: not reaches(w, giver, "ready").get("kept"), 10)
        w.api.patch(w.config_map(), {"data": {"key": "edited"}})
        eventually(lambda: w.api.get(w.config_map())["data"]["key"] == "value", 10)


def test_the_cli_yields_to_the_controller(home):
    w = home
    addon = w.addon(w.config_map(), state="enabled")
    with controller(w):
        reaches(w, put(w, addon), "ready")
    for command in (("apply", "-f", w.save(addon), "--state=app=disabled"), ("release", "app")):
        done = w.cli(*command)
        assert (done.returncode, w.writes()) == (3, [])
        assert "--force" in done.stdout
    assert w.cli("apply", "-f", w.save(addon), "--state=app=disabled", "--force").returncode == 0
    assert w.api.get(w.config_map()) is None


@pytest.mark.parametrize("stop", [signal.SIGSTOP, *long(signal.SIGTERM, signal.SIGKILL)])
def test_a_change_of_leader(home, stop):
    w = home
    addon, flags = (
        w.addon(w.config_map(), state="enabled"),
        ("--leader-elect", f"--lease-duration={8 if stop == signal.SIGTERM else 3}"),
    )
    with controller(w, *flags) as first:
        reaches(w, put(w, addon), "ready")
        with controller(w, *flags) as second:
            quiet(w, 0.5)
            assert [each.metric("leader_election_master_status") for each in (first, second)] == [1, 0]
            first.process.send_signal(stop)
            # A Lease that is given up is taken long before it would run out.
            eventually(lambda: second.metric("addonctl_reconcile_total"), 5 if stop == signal.SIGTERM else 15)
            assert quiet(w, 0.5) == []
            w.api.delete(w.config_map())
            eventually(lambda: w.api.get(w.config_map()), 5)
            if stop == signal.SIGTERM:
                assert first.process.wait(5) == 0
            if stop == signal.SIGSTOP:
                before = time.time()
                first.process.send_signal(signal.SIGCONT)
                eventually(lambda: "no longer leading" in first.log.read_text())
                assert [each.metric("leader_election_master_status") for each in (first, second)] == [0, 1]
                assert first.metric("addonctl_last_success_timestamp_seconds") < before


@pytest.mark.long
def test_it_outlives_its_api_server_and_its_crd_and_neither_removes_anything(alone):
    w = alone
    addon = w.addon(w.config_map(), w.crd(), state="enabled")
    controllers.install(w.sandbox)
    with controller(w, "--leader-elect", "--lease-duration=3") as running:
        reaches(w, put(w, addon), "ready")
        w.sandbox.stop("kube-apiserver")
        eventually(lambda: "no longer leading" in running.log.read_text())
        assert (running.get("/readyz").status, running.get("/healthz").status) == (503, 200)
        controllers.restart_api_server(w)
        w.api.delete(w.config_map())
        eventually(lambda: w.api.get(w.config_map()), 60)

        quiet(w, 0.5)
        kubectl(w.sandbox, "delete", "-k", controllers.ROOT / "config" / "crd")
        assert not any(verb == "delete" for verb, _, _ in quiet(w))
        kubectl(w.sandbox, "apply", "-k", controllers.ROOT / "config" / "crd")
        eventually(lambda: kubectl(w.sandbox, "apply", "-f", w.save(addon), check=False).returncode == 0)
        reaches(w, addon, "ready", 60)
        running.stop()
    assert w.api.alive(w.config_map()) and w.api.alive(w.crd())


@pytest.mark.long
def test_a_rotated_token_is_picked_up(home):
    w = home
    anchors = [w.api.create(w.secret(f"{w.name}-{name}", namespace="addonctl-system")) for name in ("old", "new")]
    old, new = (
        controllers.new_token(
            w.api, boundObjectRef={"apiVersion": "v1", "kind": "Secret", "name": each["metadata"]["name"]}
        )
        for each in anchors
    )
    config = json.loads(w.sandbox.kubeconfig().read_text())
    config["users"][0]["user"] = {"tokenFile": "token"}
    (w.folder / "token").write_text(f"{old}\n")
    with controller(w, "--resync=0.5", kubeconfig=w.save(config, name="kubeconfig")) as running:
        reaches(w, put(w, w.addon(w.config_map()), state="enabled"), "ready")
        (w.folder / "token").write_text(f"{new}\n")
        w.api.delete(anchors[0])
        # The server remembers a good token for ten seconds.
        eventually(lambda: running.metric("rest_client_requests_total", code="401"))
        w.api.delete(w.config_map())
        eventually(lambda: w.api.get(w.config_map()), 5)
        assert not running.metric("addonctl_reconcile_total", result="failed")


def test_sigterm_lets_a_running_pass_end_and_writes_its_status(home, proxy):
    w, held = home, []

    async def hold_until_draining(call):
        if call.write and "configmaps" in call.path:
            held.append(call)
            while "draining" not in running.log.read_text():
                await asyncio.sleep(0.02)

    proxy.rule = hold_until_draining
    with controller(w, "--leader-elect", kubeconfig=proxy.kubeconfig) as running:
        addon = put(w, w.addon(w.config_map()), state="enabled")
        eventually(lambda: held)
        running.stop()
    assert w.api.alive(w.config_map())
    assert w.api.get(addon)["status"]["phase"] == "ready"


@pytest.mark.long
@pytest.mark.parametrize("labelled", [False, True])
def test_a_namespace_is_watched_only_where_the_source_sets_something_on_it(home, proxy, labelled):
    w, watched = home, set()

    async def note(call):
        watched.update([call.path] * call.watch)

    proxy.rule, namespace = note, with_meta(w.namespace(), labels={"team": "a"})
    with controller(w, kubeconfig=proxy.kubeconfig):
        reaches(w, put(w, w.addon(w.config_map(), *[namespace] * labelled), state="enabled"), "ready")
        if labelled:
            w.api.label(namespace, {"team": "b"})
            eventually(lambda: w.api.get(namespace)["metadata"]["labels"]["team"] == "a", 10)
        else:
            before = w.api.uid(w.config_map())
            w.api.delete(namespace, wait=False)
            eventually(lambda: w.api.uid(w.config_map()) not in (before, None))
        assert ("/api/v1/namespaces" in watched) is labelled
