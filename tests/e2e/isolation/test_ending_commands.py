"""A command ends when it is told to, and leaves no process and no secret behind, even if it is killed."""

import base64
import json
import os
import pty
import secrets
import select
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.support.api import eventually
from tests.support.marks import long

MEMORY = Path("/dev/shm")


def ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Hanging:
    """A program that never ends, and has a child. Each run notes both, and the kubeconfig that it was given."""

    def __init__(self, w, program):
        self.notes, self._seen = w.folder / "notes", {}
        self.notes.mkdir()
        line = (
            f'for a; do case "$a" in --kubeconfig=*) cat "${{a#*=}}" > {self.notes}/$$.kubeconfig;; esac; done\n'
            f"sleep 120 & echo $$ $! >> {self.notes}/pids; wait"
        )
        (self.notes / "pids").touch()
        with pytest.MonkeyPatch.context() as patch:
            w.wrap(patch, program, line)
            self.environment = dict(os.environ)

    def processes(self):
        for pid in map(int, (self.notes / "pids").read_text().split()):
            # Each is looked up once, since its number may later be another's.
            if pid not in self._seen:
                self._seen[pid] = None
                with suppress(psutil.NoSuchProcess):
                    self._seen[pid] = psutil.Process(pid)
        return list(filter(None, self._seen.values()))

    def ends(self):
        eventually(lambda: all(map(ended, self.processes())), 10, "the program and its child have ended")


@contextmanager
def hanging(w, program):
    found = Hanging(w, program)
    try:
        yield found
    finally:
        for each in found.processes():
            with suppress(psutil.NoSuchProcess):
                each.kill()


@contextmanager
def started(command, **options):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A shell's background job ignores SIGINT, and the command would inherit that.
    with subprocess.Popen(["env", "--default-signal=INT", *command], text=True, **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def slow_addon(w, program, **spec):
    if program == "helm":
        return w.chart(w.config_map(), state="enabled", **spec)
    w.save(w.config_map(), name="objects.yaml")
    (w.folder / "kustomization.yaml").write_text("resources: [objects.yaml]\n")
    return w.document({"kustomize": {"path": str(w.folder)}}, state="enabled")


def flag(process, name):
    with suppress(psutil.NoSuchProcess):
        return next((each.partition("=")[2] for each in process.cmdline() if each.startswith(f"--{name}=")), None)
    return None


def scratch_folders(processes):
    outputs = [Path(found) for each in processes if (found := flag(each, "output-dir"))]
    return {next(each for each in (output, *output.parents) if each.name.startswith("addonctl-")) for output in outputs}


@contextmanager
def rendering(w, addon):
    """An apply, at the moment when its Helm runs. Yields both, and Helm's scratch folders."""
    with hanging(w, "helm") as helm:
        environment = helm.environment | {"TMPDIR": str(w.folder / "tmp")}
        (w.folder / "tmp").mkdir()
        with started(w.command("apply", "-f", w.save(addon)), env=environment) as command:
            folders = eventually(lambda: scratch_folders(helm.processes()), 60, "Helm runs")
            try:
                yield command, helm, folders
            finally:
                folders |= scratch_folders(helm.processes())
                command.kill()
                for each in folders:
                    shutil.rmtree(each, ignore_errors=True)


def test_no_token_or_value_is_in_a_file_or_shown_to_others_during_a_render_or_after_a_kill(w):
    inline, stored = (f"canary-{secrets.token_hex(8)}" for _ in range(2))
    token = json.loads(w.kubeconfig.read_text())["users"][0]["user"]["token"]
    hidden = [form for each in (token, inline, stored) for form in (each.encode(), base64.b64encode(each.encode()))]
    w.api.create(w.namespace(), w.secret("given", **{"values.yaml": f"stored: {stored}"}))
    given = [{"secret": {"namespace": w.name, "name": "given"}}]
    earlier = set(MEMORY.glob("addonctl-*"))

    def tells(data):
        return any(each in data for each in hidden)

    def telling_files():
        found = []
        for root in {*MEMORY.glob("addonctl-*"), w.folder / "tmp"} - earlier:
            for file in [root, *(Path(folder, name) for folder, _, names in os.walk(root) for name in names)]:
                # Those of other tests come and go.
                with suppress(OSError):
                    found += [file] if file.is_file() and tells(file.read_bytes()) else []
        return found

    with rendering(w, slow_addon(w, "helm", values={"inline": inline}, valuesFrom=given)) as (command, helm, _):
        assert telling_files() == []
        for each in helm.processes():
            assert not tells(repr([each.cmdline(), each.environ()]).encode())
            assert (flag(each, "kubeconfig") or "/dev/fd/").startswith("/dev/fd/")
        configs = [each.read_bytes() for each in helm.notes.glob("*.kubeconfig")]
        assert any(b"clusters" in each for each in configs) and not any(map(tells, configs))
        command.kill()
        command.wait()
        assert telling_files() == []


def test_a_killed_commands_helm_ends_and_the_next_command_sweeps_up(w):
    other = w.save(w.chart(w.account(), name="other", state="enabled"), name="other.yaml")
    with rendering(w, slow_addon(w, "helm")) as (command, helm, folders):
        assert w.cli("apply", "-f", other).returncode == 0
        folders |= scratch_folders(helm.processes())
        assert all(each.exists() for each in folders), "what a living command uses is not swept"
        command.kill()
        command.wait()
        helm.ends()
        assert w.cli("apply", "-f", other).returncode == 0
        assert [each for each in folders if each.exists()] == []


@pytest.mark.long
def test_a_killed_commands_kustomize_ends(w):
    apply = w.command("apply", "-f", w.save(slow_addon(w, "kustomize")))
    with hanging(w, "kustomize") as kustomize, started(apply, env=kustomize.environment) as command:
        eventually(kustomize.processes, 60)
        command.kill()
        kustomize.ends()


@pytest.mark.parametrize("program", ["helm", *long("kustomize")])
def test_the_timeout_ends_a_render_that_hangs(w, program):
    file = w.save(slow_addon(w, program), w.addon(w.account(), name="other", state="enabled"))
    apply = w.command("apply", "-f", file, "--timeout=2s", "-o", "json")
    with hanging(w, program) as hangs, started(apply, env=hangs.environment) as command:
        try:
            output, errors = command.communicate(timeout=20)
        finally:
            command.terminate()
            command.wait(30)
        assert command.returncode == 1, errors
        slow, other = json.loads(output)["addons"]
        assert (slow["timedOut"], "timed out" in slow["message"], other["phase"]) == (True, True, "ready")
        assert (hangs.notes / "pids").read_text()
        hangs.ends()


@pytest.mark.long
def test_the_timeout_ends_a_request_that_hangs(w, proxy):
    async def hang(call):
        if "configmaps" in call.path:
            await call.stall()

    proxy.rule, w.kubeconfig = hang, proxy.kubeconfig
    file = w.save(w.addon(w.config_map(), state="enabled"))
    done = w.cli("apply", "-f", file, "--timeout=2s", "-o", "json", timeout=20)
    assert (done.returncode, json.loads(done.stdout)["addons"][0]["timedOut"]) == (1, True)


@pytest.mark.parametrize("number", [signal.SIGINT, *long(signal.SIGTERM)], ids=lambda each: each.name)
def test_a_signal_at_adopts_question_ends_the_command(w, number):
    w.api.create(w.namespace(), w.config_map())
    adopt = w.command("adopt", "app", "-f", w.save(w.addon(w.config_map())))
    screen, terminal = pty.openpty()
    shown = bytearray()

    def read():
        while select.select([screen], [], [], 0)[0]:
            shown.extend(os.read(screen, 65536))
        return shown

    try:
        with started(adopt, stdin=terminal, stdout=terminal, stderr=terminal) as command:
            eventually(lambda: b"[y/N]" in read(), 60, "it asks")
            command.send_signal(number)
            assert command.wait(10) == 128 + number
        assert b"Traceback" not in read() and b"Fatal Python error" not in shown
    finally:
        os.close(screen)
        os.close(terminal)
    assert w.writes() == []


@pytest.mark.parametrize("name", ["apply", *long("plan")])
def test_ctrl_c_ends_a_command_that_waits_for_its_input(w, name):
    with started(w.command(name, "-f", "-"), stdin=subprocess.PIPE) as command:
        # More than a pipe holds, so that this returns only once the command reads.
        command.stdin.write(json.dumps(w.addon(w.config_map(), state="enabled")) + "\n# more to come" * 20_000)
        command.stdin.flush()
        command.send_signal(signal.SIGINT)
        assert command.wait(10) == 130
        assert "Traceback" not in command.stderr.read()
    assert w.writes() == []
