"""Many clusters on a few real API servers, behind proxies that run in processes of their own.

A request's token is the name of its cluster. Each cluster has its own TLS connections and its own watches.
"""

import asyncio
import json
import multiprocessing
import re
import ssl
from contextlib import contextmanager
from copy import copy

import uvloop
from aiohttp import web

from tests.support.api import Api
from tests.support.proxy import Call, Proxy
from tests.support.records import decoded, encoded

# A list or watch of a whole cluster: the API's path, and the kind's plural.
_EVERYWHERE = re.compile(r"(/api/v1|/apis/[^/]+/[^/]+)/([a-z]+)")


def _cluster_of(call):
    return call.request.headers["Authorization"].split()[1]


class OwnNamespaces:
    """Each cluster installs for itself. Its name takes the place of the platform's, as the namespace and the owner.

    So an addon may have no cluster-scoped object but its Namespace.
    """

    def __init__(self, platform, hanging):
        self._platform, self._hanging = platform.encode(), hanging

    async def __call__(self, call):
        name, request = _cluster_of(call), call.request
        if name.startswith("hanging") and self._hanging.value:
            await call.stall()
        if call.path == "/api/v1/namespaces/kube-system":
            meta = {"name": "kube-system", "uid": name, "resourceVersion": "2"}
            return web.json_response({"apiVersion": "v1", "kind": "Namespace", "metadata": meta})
        if call.method == "GET" and (found := _EVERYWHERE.fullmatch(call.path)):
            request = request.clone(rel_url=self._narrowed(request.rel_url, *found.groups()))
        own = copy(call.proxy)
        own.renames = self._platform, f"simulated-{name}-ns".encode()
        return await Call(own, request, call.body).forward()

    def _narrowed(self, url, api, plural):
        """Else the server would go through the objects of every cluster for each of them."""
        namespace = self._platform.decode()
        if plural == "namespaces":
            return url.update_query(fieldSelector=f"metadata.name={namespace}")
        return url.with_path(f"{api}/namespaces/{namespace}/{plural}").with_query(url.query)


class OneInstall:
    """The first cluster installs, and the others find that install. Any addon can be simulated so, but not changed.

    An inventory names the one cluster that its controller may know it as. So each cluster gets a copy that names it.
    """

    def __init__(self, platform, inventory):
        self._platform, self._inventory = platform, inventory

    async def __call__(self, call):
        if call.path != self._inventory or call.write:
            return None
        if (answer := await call.forward()).status != 200:
            return answer
        secret = json.loads(answer.body)
        stored = decoded(secret["data"]["inventory"])
        stored["controller"][1] = f"{self._platform}.{_cluster_of(call)}"
        secret["data"]["inventory"] = encoded(stored)
        secret["metadata"]["uid"] += _cluster_of(call)
        return web.json_response(secret)


def _serve(kubeconfig, rule, parent):
    tls, api = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), Api(kubeconfig)
    tls.load_cert_chain(kubeconfig.with_name("apiserver.crt"), kubeconfig.with_name("apiserver.key"))
    proxy = Proxy(api, api.token, kubeconfig.with_name("unused.kubeconfig"))
    proxy.rule = rule

    async def run():
        async with proxy.running(tls):
            parent.send(proxy.port)
            await asyncio.Event().wait()

    uvloop.run(run())


PROCESSES = multiprocessing.get_context("spawn")


@contextmanager
def clusters_on(world, rule):
    """Gives a function from a cluster's name to its kubeconfig."""
    ours, theirs = PROCESSES.Pipe()
    process = PROCESSES.Process(target=_serve, args=(world.kubeconfig, rule, theirs))
    process.start()
    theirs.close()

    def kubeconfig(name):
        config = json.loads(world.kubeconfig.read_text())
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{port}"
        config["users"][0]["user"] = {"token": name}
        return config

    try:
        port = ours.recv()
        yield kubeconfig
    finally:
        process.kill()
        process.join()
