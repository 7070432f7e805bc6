"""One test's corner of a sandbox: its own namespace, API group and installation, and the audit log."""

import asyncio
import base64
import json
import os
import pty
import secrets
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import addonctl
from addonctl.sandbox.audit import AuditLog
from tests.support import planes
from tests.support.api import Api, eventually
from tests.support.shapes import Shapes

ADDONCTL = str(Path(sys.executable).parent / "addonctl")


class World(Shapes):
    def __init__(self, sandbox, folder, name=None):
        super().__init__(name or f"t{secrets.token_hex(4)}", folder)
        self.sandbox = sandbox
        self.api = Api(sandbox.kubeconfig())
        self.kubeconfig = sandbox.kubeconfig("addonctl")
        self.marks = {"addonctl.dev/addon": "app", "addonctl.dev/owner": self.name}
        self._audit = AuditLog(sandbox.audit_log)

    def call(self, use, kubeconfig=None, **options):
        """Run `use(cluster)` on a new connection, as a new process would."""

        async def run():
            async with addonctl.connect(kubeconfig or self.kubeconfig, **{"owner": self.name} | options) as cluster:
                return await use(cluster)

        return asyncio.run(run())

    def reconcile(self, *addons, via=None, **options):
        return self.call(lambda cluster: cluster.reconcile(addons, **{"timeout": 30} | options), via)

    def attempt(self, addon, state="enabled", **options):
        name = addon["metadata"]["name"]
        return self.reconcile(addon, states={name: state}, **options)[name]

    def enable(self, addon, **options):
        result = self.attempt(addon, **options)
        assert result.phase in ("ready", "progressing") and not result.timed_out, result.message
        return result

    def disable(self, addon, **options):
        result = self.attempt(addon, "disabled", **options)
        assert result.phase == "removed", result.message
        return result

    def plan(self, addon, state="enabled", **options):
        name = addon["metadata"]["name"]
        return self.call(lambda cluster: cluster.plan([addon], {name: state}, **options))[name]

    def status(self, name="app"):
        return self.call(lambda cluster: cluster.status(name))[name]

    def impersonating(self, user):
        """A kubeconfig."""
        config = json.loads(self.kubeconfig.read_text())
        config["users"][0]["user"]["as"] = user
        return self.save(config, name=f"{user}.kubeconfig")

    def command(self, *arguments):
        return [ADDONCTL, *map(str, arguments), f"--kubeconfig={self.kubeconfig}", f"--owner={self.name}"]

    def cli(self, *arguments, offline=False, **options):
        return subprocess.run(
            [ADDONCTL, *arguments] if offline else self.command(*arguments),
            capture_output=True,
            text=True,
            cwd=self.folder,
            **{"input": ""} | options,
        )

    @contextmanager
    def asking(self, *arguments):
        """Runs a command on a terminal up to its question. Gives a function that answers, and returns the exit code."""
        ours, theirs = pty.openpty()
        with subprocess.Popen(self.command(*arguments), stdin=theirs, stdout=theirs, stderr=theirs) as process:
            os.close(theirs)
            shown = b""
            while b"[y/" not in shown:
                shown += os.read(ours, 4096)

            def answer(text):
                os.write(ours, f"{text}\n".encode())
                return process.wait(30)

            try:
                yield answer
            finally:
                process.kill()
                os.close(ours)

    def helm(self, *arguments, check=True):
        command = [
            "helm",
            *map(str, arguments),
            f"--kubeconfig={self.sandbox.kubeconfig()}",
            f"--namespace={self.name}",
        ]
        done = subprocess.run(command, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done

    def wrap(self, monkeypatch, program, line):
        """Each run of the program begins with this line of shell."""
        wrapper = self.folder / "bin" / program
        wrapper.parent.mkdir(exist_ok=True)
        wrapper.write_text(f'#!/bin/sh\n{line}\nexec {planes.programs()[program]} "$@"\n')
        wrapper.chmod(0o755)
        monkeypatch.setenv("PATH", str(wrapper.parent), prepend=os.pathsep)

    def requests(self, user="addonctl"):
        """That user's requests since the last call."""
        marker, seen = self.config_map(f"marker-{secrets.token_hex(4)}"), []
        self.api.get(marker)
        eventually(
            lambda: seen.extend(self._audit.read()) or any(each.name == marker["metadata"]["name"] for each in seen)
        )
        return [each for each in seen if each.user == user]

    def writes(self, user="addonctl"):
        """As (verb, resource, name), refused ones too."""
        return [(each.verb, each.resource, each.name) for each in self.requests(user) if each.write]

    def object_writes(self):
        """The same without addonctl's own records."""
        return [each for each in self.writes() if not each[2].startswith(("addonctl.", "addonctl-system"))]

    def settles(self, addon, state="enabled"):
        """Asserts that one more pass writes nothing."""
        self.writes()
        result = self.attempt(addon, state)
        assert self.writes() == []
        assert not result.changed
        return result

    def inventory(self, addon="app"):
        return self.secret(f"addonctl.{self.name}.{addon}", namespace="addonctl-system")

    def rollout_record(self, addon="app"):
        return self.secret(f"addonctl-rollout.{self.name}.fleet.{addon}", namespace="addonctl-system")

    def data(self, secret):
        return {key: base64.b64decode(value).decode() for key, value in self.api.get(secret)["data"].items()}

    def save(self, *documents, name="addon.yaml"):
        (self.folder / name).write_text("---\n" * (len(documents) > 1) + "\n---\n".join(map(json.dumps, documents)))
        return self.folder / name


def rows(result):
    """Each object's action and reason, by kind and name."""
    return {f"{each.kind}/{each.name}": " ".join(filter(None, (each.action, each.reason))) for each in result.resources}


def row(result, obj):
    return rows(result).get(f"{obj['kind']}/{obj['metadata']['name']}")


def exported(live):
    """As a backup or a replicator would create it again: with its labels and annotations, and without its UID."""
    kept = ("name", "namespace", "labels", "annotations")
    meta = {key: value for key, value in live["metadata"].items() if key in kept}
    return {key: value for key, value in live.items() if key != "status"} | {"metadata": meta}
