"""A kubeconfig that works under kubectl works here."""

import asyncio
import base64
import json
import socket
import ssl
import time
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

import addonctl
from addonctl.kube.kubeconfig import Access
from addonctl.kube.proxies import proxy_for
from addonctl.sandbox.process import free_port
from tests.support import planes, servers
from tests.support.proxy import Proxy

VERSION = "client.authentication.k8s.io/v1"


def use(w, user=None, **cluster):
    config = json.loads(w.sandbox.kubeconfig("addonctl").read_text())
    config["users"][0]["user"] = user or config["users"][0]["user"]
    config["clusters"][0]["cluster"] |= cluster
    w.kubeconfig = w.save(config, name="kubeconfig")
    return config


def token_of(w):
    return w.sandbox.access("addonctl").user["token"]


def plugin(w, script, **options):
    w.save({"apiVersion": VERSION, "kind": "ExecCredential", "status": {"token": token_of(w)}}, name="issued")
    arguments = ["-c", f"cd {w.folder}; {script}; cat issued"]
    return {"exec": {"apiVersion": VERSION, "command": "sh", "args": arguments, "interactiveMode": "Never"} | options}


def test_a_plugin_shows_its_device_code_and_gets_the_cluster(w):
    script = 'echo "enter ABCD-1234" >&2; printf %s "$KUBERNETES_EXEC_INFO" > info'
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "shop"}}]
    use(w, plugin(w, script, provideClusterInfo=True), extensions=extensions)
    done = w.cli("status")
    assert (done.returncode, done.stderr) == (0, "enter ABCD-1234\n")
    cluster = json.loads((w.folder / "info").read_text())["spec"]["cluster"]
    assert (cluster["server"], cluster["config"]) == (w.api.server, {"audience": "shop"})
    assert cluster["certificate-authority-data"]


def test_an_interactive_plugin_reads_the_terminal_once_for_a_chart(w):
    use(w, plugin(w, 'printf "go on [y/N]" >&2; read -r word; echo "$word" >> typed', interactiveMode="Always"))
    file = w.save(w.chart(w.config_map(), state="enabled"))
    assert "there is no terminal" in w.cli("apply", "-f", file).stdout
    with w.asking("apply", "-f", file) as answer:
        assert answer("yes") == 0
    assert (w.folder / "typed").read_text() == "yes\n"


def test_a_plugin_that_is_not_installed_is_named_with_its_hint(w):
    use(w, plugin(w, "", command="cloud-login", installHint="Install it with\n  get cloud-login."))
    assert '"cloud-login" is not installed. Install it with get cloud-login.' in w.cli("status").stderr


def test_a_token_wins_over_a_plugin(w):
    use(w, plugin(w, "touch ran") | {"token": token_of(w)})
    assert w.cli("status").returncode == 0
    assert not (w.folder / "ran").exists()


def issue(name, issuer=None, *, authority=False):
    """A certificate and its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    builder = x509.CertificateBuilder(
        issuer[0].subject if issuer else subject,
        subject,
        key.public_key(),
        x509.random_serial_number(),
        now - timedelta(hours=1),
        now + timedelta(hours=1),
    )
    builder = builder.add_extension(x509.BasicConstraints(authority, None), True)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
    return builder.sign(issuer[1] if issuer else key, hashes.SHA256()), key


def pem(pair):
    plain = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return pair[0].public_bytes(serialization.Encoding.PEM).decode(), pair[1].private_bytes(*plain).decode()


@pytest.fixture
def front(w):
    """The server behind a certificate from an intermediate authority. It notes its clients' certificates."""
    middle = issue("middle", issue("root", authority=True), authority=True)
    (w.folder / "server.pem").write_text("".join(pem(issue("server", middle))))
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cadata=pem(middle)[0])
    tls.load_cert_chain(w.folder / "server.pem")
    tls.verify_mode, tls.verify_flags = ssl.CERT_OPTIONAL, ssl.VERIFY_X509_PARTIAL_CHAIN
    proxy = Proxy(w.api, token_of(w), w.folder / "unused")
    proxy.authority, proxy.clients = middle, []

    async def note(call):
        if peer := call.request.get_extra_info("peercert"):
            proxy.clients.append(peer["subject"][0][0][1])

    proxy.rule = note
    with planes.entered(proxy.running(tls)):
        authority = base64.b64encode(pem(middle)[0].encode()).decode()
        proxy.cluster = {"server": f"https://127.0.0.1:{proxy.port}", "certificate-authority-data": authority}
        yield proxy


def test_the_authority_may_be_an_intermediate_one(w, front):
    w.enable(w.addon(w.config_map()), via=use(w, **front.cluster))


def test_a_plugins_certificate_is_renewed_when_it_expires(w, front):
    user = plugin(w, "true")

    def issues(name, seconds):
        expiry = (datetime.now(UTC) + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")
        status = dict(zip(("clientCertificateData", "clientKeyData"), pem(issue(name, front.authority)), strict=True))
        w.save({"apiVersion": VERSION, "status": status | {"expirationTimestamp": expiry}}, name="issued")

    async def twice(cluster):
        issues("first", 2)
        await cluster.status()
        issues("second", 600)
        await asyncio.sleep(2)
        await cluster.status()

    w.call(twice, use(w, user, **front.cluster))
    assert (front.clients[0], front.clients[-1]) == ("first", "second")


def jwt(seconds):
    claims = json.dumps({"exp": int(time.time()) + seconds, "name": "???>>>~~~"}).encode()
    return f"head.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.signature"


def test_an_oidc_token_is_read_in_url_safe_base64_and_its_successors_are_saved(w, proxy):
    old, new, sent = jwt(-60), jwt(600), []
    assert set(new) & set("-_")

    async def note(call):
        sent.append(call.request.headers["Authorization"])

    proxy.rule = note
    with servers.file_server(w.folder, tls=servers.certificate(w)) as (url, served):
        (w.folder / ".well-known").mkdir()
        w.save({"token_endpoint": f"{url}/token"}, name=".well-known/openid-configuration")
        w.save({"id_token": new, "refresh_token": "second"}, name="token")
        text = (
            "# mine\ncurrent-context: c\ncontexts: [{name: c, context: {cluster: c, user: u}}]\n"
            f"clusters: [{{name: c, cluster: {{server: 'http://127.0.0.1:{proxy.port}'}}}}]\n"
            "users:\n- name: u\n  user:\n    auth-provider:\n      name: oidc\n      config:\n"
            f"        client-id: first\n        idp-issuer-url: {url}\n        id-token: {old}\n"
            f"        idp-certificate-authority: {servers.certificate(w)[0]}\n        refresh-token: first\n"
        )
        w.kubeconfig = w.folder / "kubeconfig"
        w.kubeconfig.write_text(text)
        w.kubeconfig.chmod(0o600)
        assert [w.cli("status").returncode for _ in range(2)] == [0, 0]
    assert (served.count("/token"), set(sent)) == (1, {f"Bearer {new}"})
    assert w.kubeconfig.read_text() == text.replace(old, f'"{new}"').replace("token: first", 'token: "second"')
    assert w.kubeconfig.stat().st_mode & 0o777 == 0o600


@asynccontextmanager
async def socks_server(targets):
    async def copy(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def serve(reader, writer):
        await reader.readexactly((await reader.readexactly(2))[1])
        writer.write(b"\x05\x00")
        request = await reader.readexactly(10)
        targets.append((socket.inet_ntoa(request[4:8]), int.from_bytes(request[8:])))
        theirs = await asyncio.open_connection("127.0.0.1", targets[-1][1])
        writer.write(b"\x05\x00\x00\x01" + bytes(6))
        await asyncio.gather(copy(reader, theirs[1]), copy(theirs[0], writer), return_exceptions=True)

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    yield server.sockets[0].getsockname()[1]
    server.close()


def test_a_socks_proxy_is_used(w):
    targets = []
    with planes.entered(socks_server(targets)) as port:
        w.enable(w.chart(w.config_map()), via=use(w, **{"proxy-url": f"socks5://127.0.0.1:{port}"}))
    assert {f"https://{host}:{port}" for host, port in targets} == {w.api.server}
    assert "cannot reach the cluster" in w.cli("status").stderr


@pytest.mark.parametrize(
    ("exempt", "direct"),
    [("10.0.0.0/8", True), ("a.example, 10.1.2.3", True), ("*", True), ("10.1.2.3:6443", True), ("10.2.0.0/16", False)],
)
def test_no_proxy_takes_networks(monkeypatch, exempt, direct):
    for name, value in (("https_proxy", "proxy.example:3128"), ("no_proxy", exempt)):
        monkeypatch.setenv(name, value)
    proxy = proxy_for(Access({"server": "https://10.1.2.3:6443"}, {}))
    assert proxy == (None if direct else "http://proxy.example:3128")


def test_an_exempt_network_gets_no_proxy_and_a_netrc_is_not_read(w, monkeypatch):
    (netrc := w.folder / "netrc").write_text("machine 127.0.0.1 login someone password else")
    variables = {"https_proxy": f"http://127.0.0.1:{free_port()}", "no_proxy": "127.0.0.0/8", "NETRC": netrc}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    assert w.call(lambda cluster: cluster.status()).ok


def test_the_servers_certificate_must_have_the_tls_server_name(w):
    config = json.loads(w.kubeconfig.read_text())
    config["clusters"][0]["cluster"]["tls-server-name"] = "another-name"
    with pytest.raises(addonctl.ClusterError, match="another-name"):
        w.call(lambda cluster: cluster.status(), config)


def test_impersonation_carries_groups_and_extras(w):
    extras = {"example.com/scopes": ["a", "b"]}
    config = use(w, {"token": token_of(w), "as": w.name, "as-groups": ["system:masters", "x"], "as-user-extra": extras})
    w.enable(w.addon(w.config_map()), via=config)
    w.requests()
    events = (json.loads(line) for line in w.sandbox.audit_log.read_text().splitlines() if w.name in line)
    (seen, *_) = (each["impersonatedUser"] for each in events if "impersonatedUser" in each)
    assert (seen["extra"], seen["groups"][:2]) == (extras, ["system:masters", "x"])


def test_six_429s_in_a_row_are_waited_out(w, proxy):
    refused = []

    async def busy(call):
        return None if len(refused) == 6 else refused.append(call) or call.refuse(429)

    proxy.rule = busy
    w.enable(w.addon(w.config_map()), via=proxy.kubeconfig)
