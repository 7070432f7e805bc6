"""What a test of isolation needs around the failure: other clusters, and proof that work goes on."""

import json
import uuid
from contextlib import ExitStack, contextmanager

from aiohttp import web

from tests.support import planes
from tests.support.api import eventually
from tests.support.controllers import VERSION
from tests.support.fleets import fleet, report_of
from tests.support.proxy import Proxy

FAILING = ("failed", "unreachable")


def repairs(w, obj, seconds=30):
    """Asserts that someone puts the object back."""
    assert w.api.alive(obj)
    w.api.delete(obj)
    eventually(lambda: w.api.get(obj), seconds, f"{obj['metadata']['name']} is put back")


def arrives(w, config_map, seconds=30):
    wanted = config_map["data"]
    eventually(lambda: (w.api.get(config_map) or {}).get("data") == wanted, seconds, f"the data is {wanted}")


def reports(w):
    """The statuses of all ClusterReports, by the platform's object."""
    return {each["status"]["cluster"]: each["status"] for each in w.api.list(VERSION, "ClusterReport")}


def fails(w, cluster, saying, seconds=30):
    """Waits until the cluster is reported as failed or unreachable, with these words."""

    def status():
        return (w.api.get(report_of(cluster)) or {}).get("status", {})

    try:
        eventually(lambda: (now := status()).get("phase") in FAILING and saying in now["message"], seconds)
    except AssertionError:
        raise AssertionError(f'not failing with "{saying}": {status()}') from None


def logged(running, level):
    lines = running.log.read_text().split("\n")[:-1]
    return [line for line in lines if json.loads(line)["level"] == level]


def over_tenants(w, *addons, **spec):
    """A Fleet over the kind Tenant, whose `spec.secret` names a Secret in the test's namespace."""
    secret = {"name": "cluster.spec.secret", "namespace": json.dumps(w.name)}
    clusters = {"provider": "custom", "apiVersion": f"{w.group}/v1", "kind": "Tenant", "kubeconfig": secret}
    return fleet(*addons, clusters=clusters, **spec)


def tenant(w, name, target, **spec):
    w.api.apply(w.namespace())
    w.api.apply(w.secret(name, kubeconfig=target.kubeconfig.read_text()))
    return w.custom("Tenant", name, secret=name, **spec)


@contextmanager
def stand_ins(w, count, rule=None):
    """The kubeconfigs of many clusters, each with its own address and identity. One server is behind them all."""

    def with_identity(uid):
        async def answer(call):
            if call.path == "/api/v1/namespaces/kube-system":
                meta = {"name": "kube-system", "uid": uid, "resourceVersion": "2"}
                return web.json_response({"apiVersion": "v1", "kind": "Namespace", "metadata": meta})
            return await rule(call) if rule else None

        return answer

    token = w.sandbox.access("addonctl").user["token"]
    proxies = [Proxy(w.api, token, w.folder / f"stand-in-{number}.kubeconfig") for number in range(count)]
    with ExitStack() as stack:
        for proxy in proxies:
            proxy.rule = with_identity(str(uuid.uuid4()))
            stack.enter_context(planes.entered(proxy.running()))
        yield [proxy.kubeconfig for proxy in proxies]
