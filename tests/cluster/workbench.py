"""A pod in the cluster that serves a Git repository over HTTPS, and sends the tests' requests to Services."""

import io
import secrets
import subprocess
import tarfile
from contextlib import contextmanager
from pathlib import Path

from tests.cluster.throwaway import Corner
from tests.support.controllers import put
from tests.support.fleets import reconcile_now

PROGRAMS = Path(__file__).parent / "programs"
_COMMIT = """
git init -q -b main /tmp/git/addons; cd /tmp/git/addons; rm -rf "$0"; tar -x
git add -A; git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m change
"""


class Workbench(Corner):
    def __init__(self, cluster):
        super().__init__(cluster, f"workbench-{secrets.token_hex(4)}")
        host, key = f"git.{self.name}.svc", cluster.folder / "git.key"
        request = [
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:P-256",
            "-nodes",
            "-days",
            "1",
            "-subj",
            "/CN=git",
        ]
        extra = ["-addext", f"subjectAltName=DNS:{host}", "-keyout", key]
        certificate = subprocess.run([*request, *extra], check=True, capture_output=True, text=True).stdout
        server = self.python("git", (PROGRAMS / "git_server.py").read_text())
        container = server["spec"]["template"]["spec"]["containers"][0]
        container["env"] = [{"name": "KEY_AND_CERTIFICATE", "value": key.read_text() + certificate}]
        self.api.create(self.secret("git", **{"ca.crt": certificate}), self.exposed("git"), server)
        self.rolled_out(server)
        self.git = {"url": f"https://{host}:8000/addons", "secretRef": {"namespace": self.name, "name": "git"}}

    def _exec(self, *command):
        return ["exec", "-i", "-n", self.name, "deployment/git", "--", *command]

    def commit(self, name, folder):
        """Makes that folder the repository's folder `name`."""
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            archive.add(folder, name)
        self.cluster.kubectl(*self._exec("sh", "-ec", _COMMIT, name), stdin=packed.getvalue())

    def enable(self, w, chart, **spec):
        """An Addon of that chart, from Git."""
        self.commit(w.name, chart)
        document = w.document({"git": self.git, "helm": {"chart": w.name}}, w.name, **spec)
        put(w, document, state="enabled")
        return document

    def upgrade(self, w, document, chart):
        self.commit(w.name, chart)
        reconcile_now(w, document)

    def get(self, url):
        """The answer's text, or the error's name."""
        with self.requesting(url) as answers:
            pass
        return answers[0]

    @contextmanager
    def requesting(self, url):
        """Asks ten times a second, and at least once. The list has the answers once the block has ended."""
        command = self.cluster.command(*self._exec("python", "-uc", (PROGRAMS / "client.py").read_text(), url))
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as client:
            answers = [client.stdout.readline().strip()]
            yield answers
            client.stdin.close()
            answers += client.stdout.read().splitlines()
