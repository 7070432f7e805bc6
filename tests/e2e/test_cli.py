"""The commands as a user runs them: output, exit codes and bad input."""

import json
import os
import pty
import re
import signal
import subprocess

import pytest

from addonctl.sandbox.process import free_port
from tests.support.api import eventually
from tests.support.shapes import RBAC, fields, simulated, version
from tests.support.world import ADDONCTL


def on_a_terminal(command):
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        command, stdout=terminal, stderr=terminal, env=os.environ | {"TERM": "xterm", "NO_COLOR": ""}
    ):
        os.close(terminal)
        shown = b""
        with pytest.raises(OSError):
            while True:
                shown += os.read(screen, 65536)
    os.close(screen)
    return shown.decode()


def test_plan_apply_and_status(w):
    file = w.save(w.addon(w.config_map(), w.deployment(), state="enabled"))
    assert w.cli("plan", "-f", file).returncode == 0
    checked = w.cli("plan", "-f", file, "--check")
    assert checked.returncode == 4
    assert checked.stdout.endswith("3 to create.\n")
    assert w.writes() == []
    applied = w.cli("apply", "-f", "-", "--wait", "-o", "json", input=file.read_text())
    assert applied.returncode == 0
    (addon,) = json.loads(applied.stdout)["addons"]
    assert addon.items() >= {"name": "app", "state": "enabled", "phase": "ready", "message": ""}.items()
    expected = {
        "group": "apps",
        "kind": "Deployment",
        "namespace": w.name,
        "name": "server",
        "action": "create",
        "reason": "",
    }
    assert any(each.items() >= expected.items() for each in addon["resources"])
    assert w.cli("plan", "-f", file, "--check").returncode == 0
    assert "app (enabled) is ready" in w.cli("status").stdout
    assert "2 deleted, 1 kept." in w.cli("apply", "-f", file, "--state", "app=FALSE").stdout
    assert "app (disabled) is removed" in w.cli("status", "app").stdout


def test_the_first_of_usage_failed_blocked_and_changes_wins(w):
    w.api.create(w.namespace(), w.config_map())
    documents = [
        w.addon(w.account(), name="changes", state="enabled"),
        w.addon(w.config_map(), name="blocked", state="enabled"),
        w.document({"manifests": {"path": "gone"}}, "failed", state="enabled"),
        w.addon(w.account(), name="invalid", state="maybe"),
    ]
    assert [w.cli("plan", "--check", "-f", w.save(*documents[:count])).returncode for count in (1, 2, 3, 4)] == [
        4,
        3,
        1,
        2,
    ]
    assert w.cli("apply", "-f", w.save(*documents)).returncode == 2
    assert w.writes() == []


def test_a_timeout_exits_with_1(w):
    file = w.save(w.addon(simulated(w.deployment(), "hang"), state="enabled"))
    done = w.cli("apply", "-f", file, "--wait", "--timeout", "200ms")
    assert done.returncode == 1
    assert "timed out after 0.2s" in done.stdout


def test_an_addon_without_a_state_says_how_to_enable_it_and_needs_no_cluster(w):
    done = subprocess.run([ADDONCTL, "apply", "-f", w.save(w.addon(w.config_map()))], capture_output=True, text=True)
    assert done.returncode == 0
    assert "--state app=enabled" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["-f", "gone.yaml"], "cannot read gone.yaml"),
        (["--state", "app=off"], "'off' is not a state"),
        (["--state", "ap=enabled"], 'Did you mean "app"?'),
        (["--state", "enabled"], "NAME=STATE"),
        (["--timeout", "soon"], "--timeout must be a duration"),
        (["-o", "xml"], "--output must be"),
        (["--context", "gone"], 'no context "gone"'),
        (["--inventory-namespace", "../x"], "lower-case"),
    ],
)
def test_bad_usage(w, arguments, said):
    done = w.cli("apply", "-f", w.save(w.addon(w.config_map(), state="enabled")), *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("fault", ["unreachable", "expired", "forbidden", "certificate"])
def test_a_cluster_that_cannot_be_used(w, fault):
    config = json.loads(w.kubeconfig.read_text())
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    if fault == "unreachable":
        cluster["server"], said = (
            f"https://127.0.0.1:{free_port()}",
            "connection refused. Check that it is up",
        )
    elif fault == "expired":
        user["token"], said = "stale", "log in again"
    elif fault == "forbidden":
        user["as"], said = "nobody", "Grant that permission"
    else:
        del cluster["certificate-authority-data"]
        said = "certificate"
    w.kubeconfig = w.save(config, name="kubeconfig")
    done = w.cli("apply", "-f", w.save(w.addon(w.config_map(), state="enabled")))
    assert done.returncode == 1
    assert said in done.stdout
    assert "Traceback" not in done.stderr
    assert w.writes() == []


def test_unreadable_does_not_count_as_absent(w):
    addon = w.addon(w.config_map(), w.service())
    w.enable(addon)
    rules = [
        {
            "apiGroups": [""],
            "resources": ["secrets", "namespaces", "configmaps", "persistentvolumeclaims"],
            "verbs": ["*"],
        }
    ]
    role = w.cluster_role(rules=rules)
    binding = w.make(
        RBAC,
        "ClusterRoleBinding",
        w.name,
        "",
        subjects=[{"kind": "User", "name": w.name}],
        roleRef={"kind": "ClusterRole", "name": role["metadata"]["name"]},
    )
    w.api.create(role, binding)
    config = json.loads(w.kubeconfig.read_text())
    config["users"][0]["user"]["as"] = w.name
    narrow = w.save(config, name="kubeconfig")
    w.writes()
    for state in ("enabled", "disabled"):
        eventually(lambda state=state: "services" in w.attempt(addon, state, via=narrow).message, 10)
    assert w.writes() == []


def test_settings_come_from_variables(w):
    variables = {
        "ADDONCTL_KUBECONFIG": str(w.kubeconfig),
        "ADDONCTL_OWNER": w.name,
        "addonctl_output": "json",
        "ADDONCTL_TIMEOUT": "",
    }
    file = w.save(w.addon(w.config_map(), state="enabled"))
    done = subprocess.run([ADDONCTL, "apply", "-f", file], capture_output=True, text=True, env=os.environ | variables)
    assert json.loads(done.stdout)["addons"][0]["phase"] == "ready"
    assert w.api.get(w.config_map())["metadata"]["labels"] == w.marks


def test_the_diff_is_by_field_and_a_crds_is_a_summary(w):
    many = {f"f{number}": "string" for number in range(9)}
    changed = [
        w.deployment(image="server:2"),
        w.config_map(new="1", file="a\nB\nc\n"),
        w.secret(password="new-canary"),
        w.crd("Backup", version(spec=fields(**many) | {"description": "x"})),
    ]
    w.enable(
        w.addon(
            w.deployment(),
            w.config_map(gone="1", file="a\nb\nc\n"),
            w.secret(password="old-canary"),
            w.crd("Backup", version(spec=fields(first="string"))),
        )
    )
    file = w.save(w.addon(*changed, state="enabled"))
    shown = [line.strip() for line in w.cli("plan", "-f", file).stdout.splitlines()]
    for line in (
        '~ spec.template.spec.containers[main].image: "server:1" -> "server:2"',
        '- data.gone: "1"',
        '+ data.new: "1"',
        "-b",
        "+B",
        "~ data.password: (redacted) -> (redacted)",
        "10 fields added, 1 removed, 0 changed; --full-diff shows them.",
    ):
        assert line in shown
    assert sum(line[:2] in ("~ ", "+ ", "- ") for line in shown) == 5
    assert "properties.f8" in w.cli("plan", "-f", file, "--full-diff").stdout


def test_a_terminal_gets_progress_colour_and_folded_rows_and_text_stays_text(w):
    hostile = w.cluster_role("[bold]:smile:")
    w.enable(w.addon(w.config_map(key="plain")))
    file = w.save(
        w.addon(hostile, w.config_map(key="\x1b[2J\x9b"), *(w.account(f"a{n}") for n in range(9)), state="enabled")
    )
    planned = on_a_terminal(w.command("plan", "-f", file))
    assert "\x1b[32m" in planned
    assert "\x1b[2J" not in planned and "\x9b" not in planned
    assert "[bold]:smile:" in planned
    assert "9 x ServiceAccount" in planned
    assert re.search(r"app: (rendering|create|ready)", on_a_terminal(w.command("apply", "-f", file)))


def test_an_interrupt_ends_it_without_a_traceback(w):
    file = w.save(w.addon(simulated(w.deployment(), "hang"), state="enabled"))
    with subprocess.Popen(w.command("apply", "-f", file, "--wait"), stderr=subprocess.PIPE, text=True) as running:
        eventually(lambda: w.api.get(w.deployment()))
        running.send_signal(signal.SIGINT)
        said = running.stderr.read()
    assert running.returncode == 130
    assert "interrupted" in said and "Traceback" not in said


def test_an_exec_plugin_gives_the_token(w):
    config = json.loads(w.kubeconfig.read_text())
    version = "client.authentication.k8s.io/v1"
    issued = {"apiVersion": version, "kind": "ExecCredential", "status": config["users"][0]["user"]}
    config["users"][0]["user"] = {
        "exec": {"apiVersion": version, "command": "echo", "args": [json.dumps(issued)], "interactiveMode": "Never"}
    }
    w.kubeconfig = w.save(config, name="kubeconfig")
    assert w.cli("apply", "-f", w.save(w.chart(w.config_map(), state="enabled"))).returncode == 0
    assert w.api.alive(w.config_map())
