"""Many clusters on one real API server.

Each has a proxy of its own, which puts another name in the place of the test's. That name is the namespace, the API
group and the owner, so the same documents give each cluster its own objects and inventories.
"""

import uuid
from contextlib import ExitStack, contextmanager

from aiohttp import web

from tests.support import planes
from tests.support.fleets import join
from tests.support.proxy import Proxy
from tests.support.world import World


class VirtualCluster(World):
    """Its `kubeconfig` is for documents under the test's name. Its own shapes name its objects on the server."""

    def __init__(self, w):
        super().__init__(w.sandbox, w.folder)
        self.kubeconfig, self.dead, self._uid = w.folder / f"{self.name}.kubeconfig", False, str(uuid.uuid4())
        token = w.sandbox.access("addonctl").user["token"]
        self.proxy = Proxy(w.api, token, self.kubeconfig, (w.name, self.name))
        self.proxy.rule = self._answer

    async def _answer(self, call):
        if self.dead:
            return call.cut()
        if call.path == "/api/v1/namespaces/kube-system":
            meta = {"name": "kube-system", "uid": self._uid, "resourceVersion": "2"}
            return web.json_response({"apiVersion": "v1", "kind": "Namespace", "metadata": meta})
        return None

    def die(self):
        self.dead = True
        planes.in_background(self.proxy.cut_watches())

    def value(self, name="settings"):
        """What a ConfigMap holds under "key", or None if it is absent."""
        return (self.api.get(self.config_map(name)) or {}).get("data", {}).get("key")


@contextmanager
def virtual_fleet(w, count, **toggles):
    """Clusters of the "secrets" provider, c0 and so on. The Secret of each is its `member`."""
    clusters = [VirtualCluster(w) for _ in range(count)]
    with ExitStack() as stack:
        for number, each in enumerate(clusters):
            stack.enter_context(planes.entered(each.proxy.running()))
            each.member = join(w, f"c{number}", each.kubeconfig, **toggles)
        yield clusters
