"""Helm reads the cluster through a loopback endpoint, and gets no credential."""

import asyncio
import json
from contextlib import aclosing

import pytest
import urllib3

from addonctl.kube.client import Client
from addonctl.kube.endpoint import Endpoint
from tests.support.templates import REMEMBERING


async def status(method, url):
    return (await asyncio.to_thread(urllib3.request, method, url, retries=False)).status


@pytest.fixture
async def endpoint(w):
    w.api.create(w.namespace(), w.config_map())
    async with aclosing(Client(w.sandbox.access("addonctl"))) as client:
        made = Endpoint(client, await client.discovery())
        yield made
        await made.aclose()


async def test_the_endpoint_refuses_every_write(w, endpoint):
    async with endpoint.serving():
        url = endpoint.url + w.api.path(w.config_map())
        assert await status("GET", url) == 200
        assert {await status(method, url) for method in ("POST", "PUT", "PATCH", "DELETE")} == {405}
    assert w.writes() == []


async def test_the_endpoint_answers_only_under_its_prefix_and_only_while_it_serves(w, endpoint):
    path = w.api.path(w.config_map())
    async with endpoint.serving():
        root = endpoint.url.rpartition("/")[0]
        assert {await status("GET", each + path) for each in (root, f"{root}/other", f"{endpoint.url}x")} == {403}
        assert await status("GET", f"{endpoint.url}/api/v1/namespaces/{w.name}/pods/a/log") == 404
    with pytest.raises(urllib3.exceptions.NewConnectionError):
        await status("GET", endpoint.url + path)


def test_a_credential_plugin_runs_once_for_a_command_and_helm_sends_no_request(w):
    config, calls = json.loads(w.kubeconfig.read_text()), w.folder / "calls"
    version = "client.authentication.k8s.io/v1"
    answer = {"apiVersion": version, "kind": "ExecCredential", "status": config["users"][0]["user"]}
    script = f"echo >> {calls}; echo '{json.dumps(answer)}'"
    plugin = {"apiVersion": version, "command": "sh", "args": ["-c", script], "interactiveMode": "Never"}
    config["users"][0]["user"] = {"exec": plugin}
    w.kubeconfig = w.save(config, name="plugin.kubeconfig")
    done = w.cli("apply", "-f", w.save(w.chart(REMEMBERING, state="enabled")))
    assert done.returncode == 0, done.stderr
    assert calls.read_text() == "\n"
    assert not [each for each in w.requests() if "openapi" in each.uri]
