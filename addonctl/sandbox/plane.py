"""etcd, kube-apiserver and kube-controller-manager, on loopback, with an audit log."""

import asyncio
import base64
import json
import secrets
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path

from addonctl.kube.client import Client
from addonctl.kube.kubeconfig import Access
from addonctl.model.errors import ClusterError
from addonctl.model.objects import NAMESPACE, Ref
from addonctl.sandbox import audit, node
from addonctl.sandbox.process import Server, free_port
from addonctl.sandbox.tools import SandboxError

# All are cluster admins. They differ so that the audit log tells who wrote what.
ADMIN, ADDONCTL, NODE, CONTROLLERS = USERS = ("admin", "addonctl", "simulated-node", "controller-manager")
# Without the first two nothing cascades, and a safety test proves nothing.
_CONTROLLERS = (
    "garbagecollector,namespace,serviceaccount,clusterrole-aggregation,ttl-after-finished,pvc-protection,pv-protection"
)
_WEBHOOK_PLUGINS = "MutatingAdmissionWebhook,ValidatingAdmissionWebhook"
_START_SECONDS = 90


class Sandbox:
    def __init__(self, programs: Mapping[str, Path], folder: Path, call_webhooks: bool = True) -> None:
        self.programs = programs
        self._admission = {} if call_webhooks else {"disable-admission-plugins": _WEBHOOK_PLUGINS}
        self.folder = folder
        self.audit_log = folder / "audit.log"
        self._etcd_port, self._peer_port, self._port = free_port(), free_port(), free_port()
        self._tokens = {user: secrets.token_hex(16) for user in USERS}
        self._servers: dict[str, Server] = {}

    def access(self, user: str = ADMIN) -> Access:
        authority = base64.b64encode((self.folder / "apiserver.crt").read_bytes()).decode()
        return Access(
            {"server": f"https://127.0.0.1:{self._port}", "certificate-authority-data": authority},
            {"token": self._tokens[user]},
        )

    def kubeconfig(self, user: str = ADMIN) -> Path:
        return self.folder / f"{user}.kubeconfig"

    def check(self) -> None:
        for server in self._servers.values():
            server.check()

    def stop(self, *names: str) -> None:
        for name in names or reversed(list(self._servers)):
            self._servers.pop(name).stop()

    def _run(self, name: str, flags: Mapping[str, object]) -> None:
        command = [str(self.programs[name]), *(f"--{flag}={value}" for flag, value in flags.items())]
        self._servers[name] = Server(command, self.folder / f"{name}.log")

    async def start(self) -> None:
        rows = (f"{token},{user},{user},system:masters\n" for user, token in self._tokens.items())
        (self.folder / "tokens.csv").write_text("".join(rows))
        (self.folder / "audit-policy.json").write_text(json.dumps(audit.policy(quiet=[NODE, CONTROLLERS])))
        clients, peers = (f"http://127.0.0.1:{port}" for port in (self._etcd_port, self._peer_port))
        self._run(
            "etcd",
            {
                "data-dir": self.folder / "etcd",
                "listen-client-urls": clients,
                "advertise-client-urls": clients,
                "listen-peer-urls": peers,
                "initial-advertise-peer-urls": peers,
                "initial-cluster": f"default={peers}",
                "heartbeat-interval": 20,
                "election-timeout": 100,
                "unsafe-no-fsync": "true",
            },
        )
        await self.start_api_server()
        for user in USERS:
            self.kubeconfig(user).write_text(json.dumps(self.access(user).as_kubeconfig(), indent=2))
        self._run(
            "kube-controller-manager",
            {
                "kubeconfig": self.kubeconfig(CONTROLLERS),
                "controllers": _CONTROLLERS,
                "leader-elect": "false",
                "secure-port": 0,
            },
        )

    async def start_api_server(self) -> None:
        # The server makes this key for TLS before it reads the service account flags, so it serves for both.
        key = self.folder / "apiserver.key"
        self._run(
            "kube-apiserver",
            {
                "etcd-servers": f"http://127.0.0.1:{self._etcd_port}",
                "cert-dir": self.folder,
                "secure-port": self._port,
                # The server dials addons' webhooks and APIServices. These five keep that on loopback too.
                "bind-address": "127.0.0.1",
                "advertise-address": "127.0.0.1",
                "endpoint-reconciler-type": "none",
                "service-cluster-ip-range": "127.77.0.0/16",
                "enable-aggregator-routing": "true",
                "token-auth-file": self.folder / "tokens.csv",
                "authorization-mode": "RBAC",
                "allow-privileged": "true",
                "service-account-issuer": "https://kubernetes.default.svc",
                "service-account-key-file": key,
                "service-account-signing-key-file": key,
                "audit-policy-file": self.folder / "audit-policy.json",
                "audit-log-path": self.audit_log,
                "audit-log-maxsize": 10_000,
                **self._admission,
            },
        )
        try:
            async with asyncio.timeout(_START_SECONDS):
                while not await self._ready():
                    self.check()
                    await asyncio.sleep(0.1)
        except TimeoutError:
            raise SandboxError(f"kube-apiserver was not ready within {_START_SECONDS}s.") from None

    async def _ready(self) -> bool:
        with suppress(ClusterError, FileNotFoundError):
            async with aclosing(Client(self.access(NODE), timeout=2)) as client:
                async with client.http.open("GET", "/readyz", "starting", None, None):
                    await client.discovery()
                return await client.get(Ref(*NAMESPACE, "", "default")) is not None
        return False


@asynccontextmanager
async def running(
    programs: Mapping[str, Path], *, simulate_node: bool = True, call_webhooks: bool = True
) -> AsyncIterator[Sandbox]:
    """A started sandbox. Its processes and files are gone when the block ends."""
    with tempfile.TemporaryDirectory(prefix="addonctl-sandbox-") as folder:
        sandbox = Sandbox(programs, Path(folder), call_webhooks)
        simulation = None
        try:
            await sandbox.start()
            if simulate_node:
                simulation = asyncio.create_task(node.simulate(sandbox.access(NODE)))
            yield sandbox
        finally:
            if simulation:
                simulation.cancel()
            sandbox.stop()
            if simulation:
                await asyncio.wait([simulation])
