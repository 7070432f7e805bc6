"""Git repositories, and servers for them on loopback. Git's own programs answer behind both."""

import asyncio
import base64
import os
import shlex
import ssl
import subprocess
import threading
from contextlib import asynccontextmanager, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import asyncssh

from tests.support import planes
from tests.support.servers import certificate, need

LOGIN = {"username": "reader", "password": "canary-password"}
TOKEN = "canary-token"
_OWN = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class Repository:
    def __init__(self, folder, filters=True):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.git("init", "--initial-branch=main")
        self.git("config", "uploadpack.allowFilter", str(filters))

    def git(self, *arguments):
        command = [need("git"), "-c", "user.name=test", "-c", "user.email=test@example.com", *map(str, arguments)]
        return subprocess.run(
            command, cwd=self.folder, env=os.environ | _OWN, check=True, capture_output=True, text=True
        ).stdout.strip()

    def commit(self, files=()):
        """`files` has each file's text, or None to delete it. Returns the commit."""
        for name, content in dict(files).items():
            (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=change")
        return self.git("rev-parse", "HEAD")


@contextmanager
def over_https(w, repository):
    """Gives its `url`, a `secret`'s data for it, the `polls` and the bytes `sent` so far, and a switch `down`."""
    server = SimpleNamespace(polls=0, sent=0, down=False)
    allowed = (f"Basic {base64.b64encode(':'.join(LOGIN.values()).encode()).decode()}", f"Bearer {TOKEN}")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if server.down or self.headers.get("Authorization") not in allowed:
                return self.send_error(503 if server.down else 401)
            path, _, query = self.path.partition("?")
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.polls += b"command=ls-refs" in body and b"ref-prefix" not in body
            cgi = {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command, "GIT_HTTP_EXPORT_ALL": "1"}
            cgi |= {
                "GIT_PROJECT_ROOT": str(repository.folder.parent),
                "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            }
            cgi |= {f"HTTP_{key.upper().replace('-', '_')}": value for key, value in self.headers.items()}
            done = subprocess.run(["git", "http-backend"], input=body, env=os.environ | _OWN | cgi, capture_output=True)
            server.sent += len(done.stdout)
            length = len(done.stdout.partition(b"\r\n\r\n")[2])
            return self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n" % length + done.stdout)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listening:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*certificate(w))
        listening.socket = context.wrap_socket(listening.socket, server_side=True)
        threading.Thread(target=listening.serve_forever, args=(0.02,), daemon=True).start()
        server.url = f"https://127.0.0.1:{listening.server_port}/{repository.folder.name}"
        server.secret = LOGIN | {"ca.crt": certificate(w)[0].read_text()}
        try:
            yield server
        finally:
            listening.shutdown()


async def _copy(reader, writer):
    while data := await reader.read(65536):
        writer.write(data)
    writer.write_eof()


@asynccontextmanager
async def _ssh_server(repository):
    host, client = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(2))

    async def upload_pack(session):
        assert shlex.split(session.command) == ["git-upload-pack", "/repository"]
        env = os.environ | _OWN | {"GIT_PROTOCOL": session.env.get("GIT_PROTOCOL", "")}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = await asyncio.create_subprocess_exec("git", "upload-pack", repository.folder, env=env, **pipes)
        feeding = asyncio.create_task(_copy(session.stdin, process.stdin))
        await _copy(process.stdout, session.stdout)
        session.exit(await process.wait())
        feeding.cancel()

    allowed = asyncssh.import_authorized_keys(client.export_public_key().decode())
    options = {"server_host_keys": [host], "authorized_client_keys": allowed, "encoding": None}
    async with asyncssh.listen("127.0.0.1", 0, process_factory=upload_pack, **options) as listening:
        known = f"[127.0.0.1]:{listening.get_port()} {host.export_public_key().decode()}"
        secret = {"identity": client.export_private_key().decode(), "known_hosts": known}
        yield SimpleNamespace(url=f"ssh://git@127.0.0.1:{listening.get_port()}/repository", secret=secret)


def over_ssh(repository):
    need("ssh")
    return planes.entered(_ssh_server(repository))


def source(w, server, name="git", **changes):
    """The `git` of a source, with its Secret made. None in `changes` leaves a key out of that."""
    w.api.apply(w.namespace())
    w.api.delete(w.secret(name), wait=False)
    w.api.apply(w.secret(name, **{key: value for key, value in (server.secret | changes).items() if value is not None}))
    return {"url": server.url, "secretRef": {"namespace": w.name, "name": name}}
