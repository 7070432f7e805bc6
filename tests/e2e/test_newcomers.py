"""What a newcomer types, and what a terminal of 80 columns then shows."""

import json
import os
import pty
import re
import shlex
import subprocess
import termios
from contextlib import suppress

import pytest
import typer

from addonctl.cli.app import app
from addonctl.cli.wrapping import wrapped
from tests.support.fleets import over_secrets
from tests.support.shapes import with_meta
from tests.support.world import ADDONCTL


def on_a_terminal(*command):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    shown, environment = b"", {key: value for key, value in os.environ.items() if key != "COLUMNS"}
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        with suppress(OSError):
            while more := os.read(ours, 65536):
                shown += more
    os.close(ours)
    return re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", shown.decode()).splitlines()


def test_a_terminal_gets_whole_words_and_totals_that_agree_with_the_rows(w):
    w.api.create(w.namespace(), w.config_map(), w.account())
    command = w.command("plan", "-f", w.save(w.addon(w.config_map(), w.account(), state="enabled")))
    lines, piped = on_a_terminal(*command), subprocess.run(command, capture_output=True, text=True).stdout
    assert max(map(len, lines)) <= 80 < max(map(len, piped.splitlines()))
    assert " ".join(lines).split() == piped.split()
    rows = [line.split()[0] for line in lines if re.match(r"  (blocks|skip) ", line)]
    assert (rows, lines[-1]) == (["blocks", "blocks", "skip"], "Nothing to write. 2 blocking, 1 to skip.")


def test_a_command_at_the_end_of_a_message_can_still_be_pasted():
    command = 'kubectl -n flux-system patch kustomization/a --type=merge -p \'{"a b": "c d"}\' && ' * 2 + "kubectl x"
    text, *rest = wrapped(f"It is blocked. Stop it with: {command}", 80)
    assert (text, max(map(len, rest)) <= 80) == ("It is blocked. Stop it with:", True)
    assert shlex.split("\n".join(rest).replace("\\\n", "")) == shlex.split(command)


@pytest.mark.long
def test_help_is_grouped_by_job_lists_every_command_and_fits():
    commands = typer.main.get_command(app).commands
    lines = on_a_terminal(ADDONCTL, "--help")
    assert "Run a fleet:" in lines and {line.split()[0] for line in lines if line.strip()} >= commands.keys()
    asked = [[name, "--help"] for name in commands] + [
        ["import", name, "--help"] for name in commands["import"].commands
    ]
    lines += (line for each in (*asked, ["catalog"]) for line in on_a_terminal(ADDONCTL, *each))
    assert [line for line in lines if len(line) > 80 or re.search(r"[a-z]-$|[a-z,]\.\.\.$", line)] == []


@pytest.mark.parametrize(
    ("typed", "way"),
    [
        ("uninstall app", "NAME=disabled"),
        ("apply --dry-run", "addonctl plan"),
        ("apply --values=v.yaml", "valuesFiles"),
    ],
)
def test_a_habit_from_helm_is_pointed_to_the_right_way(typed, way):
    done = subprocess.run([ADDONCTL, *typed.split()], capture_output=True, text=True)
    assert done.returncode == 2 and way in done.stderr and "Did you mean" not in done.stderr


def test_release_asks_on_a_terminal(w):
    w.enable(w.addon(w.config_map()))
    for answer, code in (("n", 1), ("y", 0)):
        with w.asking("release", "app") as reply:
            assert reply(answer) == code
        assert bool(w.api.get(w.inventory())) == bool(code)


def test_a_slip_in_a_document_is_named_and_joined_files_are_read(w):
    addon, overlay = w.addon(w.config_map()), w.folder / "overlay"
    overlay.mkdir()
    (overlay / "kustomization.yaml").write_text("resources: []")
    fleet = over_secrets(w, {"name": "app", "stateFrom": {"field": "cluster.spec.on"}})
    text = "apiVersion: addonctl.dev/v1alpha1\nkind: Addon\nmetadata: {name: %s}\n"
    w.save(with_meta(addon, namespace="a"), name="1.yaml")
    w.save(w.document({"manifests": {"path": str(overlay)}}), name="2.yaml")
    w.save(fleet, name="3.yaml")
    (w.folder / "4.yaml").write_text(text % "b" + text % "c")
    (w.folder / "5.yaml").write_text("---\n".join(f"\ufeff{text % name}" for name in "de"))
    said = w.cli("validate", *(f"-f{number}.yaml" for number in range(1, 6)), offline=True).stdout
    for cause in ("set spec.namespace", "source.kustomize", 'leave "cluster." out', '"---" between', "3 Addons and"):
        assert cause in said


def test_a_slip_on_the_command_line_is_named_and_an_empty_toggle_is_unmanaged(w):
    w.enable(addon := w.addon(w.config_map(), state="disabled"))
    assert 'Did you mean "app"' in w.cli("status", "apq").stdout
    for variable, said in (("/typo", "there is no file /typo"), (w.kubeconfig.read_text(), "may be a kubeconfig's")):
        told = w.cli("status", offline=True, env=os.environ | {"KUBECONFIG": variable}).stderr
        assert said in told and "token" not in told
    for empty in ("", "null"):
        done = w.cli("apply", "-f", w.save(addon), f"--state=app={empty}", "-ojson")
        assert json.loads(done.stdout)["addons"][0]["phase"] == "unmanaged"
