"""Which TLS servers the CLI believes: the cluster, a URL's host and an OIDC issuer."""

import base64
import hashlib
import json
import os

import pytest

from tests.support import servers


def trusting(w, trusted=True):
    """An environment whose system store holds the sandbox's CA, or nothing."""
    store = servers.certificate(w)[0] if trusted else os.devnull
    return os.environ | {"SSL_CERT_FILE": str(store), "SSL_CERT_DIR": str(w.folder / "none")}


def test_the_systems_authorities_decide_on_a_url_and_on_a_cluster_that_names_none(w):
    checksum = hashlib.sha256(w.save(w.config_map(), name="all.yaml").read_bytes()).hexdigest()
    config = json.loads(w.kubeconfig.read_text())
    config["clusters"][0]["cluster"] = {"server": w.api.server}
    with servers.file_server(w.folder, tls=servers.certificate(w)) as (url, served):
        file = w.save(w.document({"manifests": {"url": f"{url}/all.yaml", "sha256": checksum}}, state="enabled"))
        said = w.cli("apply", "-f", file, env=trusting(w, False)).stdout
        assert "cannot download" in said and "certificate verify failed" in said and served == []
        w.kubeconfig = w.save(config, name="kubeconfig")
        assert "certificate verify failed" in w.cli("status", env=trusting(w, False)).stderr
        assert w.cli("apply", "-f", file, env=trusting(w)).returncode == 0
    assert w.api.alive(w.config_map())


@pytest.mark.parametrize("authority", ["unknown", "system", "file", "inline"])
def test_an_oidc_refresh_token_goes_only_to_a_verified_issuer(w, authority):
    config, certificate = json.loads(w.kubeconfig.read_text()), servers.certificate(w)[0]
    named = {
        "file": {"idp-certificate-authority": str(certificate)},
        "inline": {"idp-certificate-authority-data": base64.b64encode(certificate.read_bytes()).decode()},
    }.get(authority, {})
    with servers.file_server(w.folder, tls=servers.certificate(w)) as (url, served):
        (w.folder / ".well-known").mkdir()
        (w.folder / ".well-known" / "openid-configuration").write_text(json.dumps({"token_endpoint": f"{url}/token"}))
        (w.folder / "token").write_text(
            json.dumps({"id_token": config["users"][0]["user"]["token"], "refresh_token": "2"})
        )
        client = {"idp-issuer-url": url, "client-id": "cli", "client-secret": "canary", "refresh-token": "canary"}
        config["users"][0]["user"] = {"auth-provider": {"name": "oidc", "config": client | named}}
        w.kubeconfig = w.save(config, name="kubeconfig")
        done = w.cli("status", env=trusting(w, authority == "system"))
    assert "canary" not in done.stderr and "Traceback" not in done.stderr
    if authority == "unknown":
        assert done.returncode == 1 and "certificate verify failed" in done.stderr and served == []
    else:
        assert done.returncode == 0 and served[-1] == "/token", done.stderr
