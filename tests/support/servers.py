"""A chart repository, an OCI registry and Debian's other servers, on loopback."""

import base64
import os
import shutil
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from addonctl.sandbox.process import free_port
from tests.support.api import eventually


def listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def need(program):
    """CI sets TEST_REQUIRE_ALL, so that there a missing program fails."""
    if not shutil.which(program):
        give_up = pytest.fail if os.environ.get("TEST_REQUIRE_ALL") else pytest.skip
        give_up(f"{program} is not on PATH; see CONTRIBUTING.md")
    return shutil.which(program)


@contextmanager
def process(command, port, log):
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as running:
        try:
            eventually(lambda: listening(port) or running.poll() is not None)
            assert running.poll() is None, log.read_text()
            yield running
        finally:
            running.kill()


def certificate(w):
    """The API server's own serves: it is for 127.0.0.1, and its file holds its CA."""
    return w.sandbox.folder / "apiserver.crt", w.sandbox.folder / "apiserver.key"


@contextmanager
def file_server(folder, login=None, tls=None):
    """Yields its URL and the paths that it has served. `tls` is a certificate's and a key's file."""
    served = []

    class Handler(SimpleHTTPRequestHandler):
        def guess_type(self, path):
            return super().guess_type(path) if Path(path).suffix else "application/json"

        def do_GET(self):
            if login and self.headers.get("Authorization") != f"Basic {base64.b64encode(login.encode()).decode()}":
                return self.send_error(401)
            served.append(self.path)
            return super().do_GET()

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}", served
        finally:
            server.shutdown()


@contextmanager
def registry(folder, login, tls=None):
    import bcrypt

    user, password = login.split(":")
    (folder / "htpasswd").write_text(f"{user}:{bcrypt.hashpw(password.encode(), bcrypt.gensalt(4)).decode()}\n")
    port = free_port()
    secure = f", tls: {{certificate: {tls[0]}, key: {tls[1]}}}" if tls else ""
    (folder / "registry.yaml").write_text(
        f"version: 0.1\nhttp: {{addr: '127.0.0.1:{port}'{secure}}}\n"
        f"storage: {{filesystem: {{rootdirectory: {folder / 'blobs'}}}}}\n"
        f"auth: {{htpasswd: {{realm: test, path: {folder / 'htpasswd'}}}}}\n"
    )
    with process([need("docker-registry"), "serve", folder / "registry.yaml"], port, folder / "registry.log"):
        yield f"127.0.0.1:{port}"
