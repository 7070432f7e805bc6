"""Many cluster objects on one real API server, on which the addon is installed once.

An inventory names the one cluster that its controller may know it as. So a proxy shows each simulated cluster a copy
that names it. Everything else passes through, over TLS.
"""

import base64
import gzip
import json
import ssl
from contextlib import contextmanager

from aiohttp import web

from tests.support import planes
from tests.support.proxy import Proxy


@contextmanager
def clusters_on(world):
    """Gives a function from a cluster's name to its kubeconfig."""
    folder, inventory = world.sandbox.folder, world.api.path(world.inventory())
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(folder / "apiserver.crt", folder / "apiserver.key")
    proxy = Proxy(world.api, world.sandbox.access("addonctl").user["token"], folder / "unused.kubeconfig")

    async def own_inventory(call):
        if call.path != inventory or call.write:
            return None
        if (answer := await call.forward()).status != 200:
            return answer
        secret, name = json.loads(answer.body), call.request.headers["Authorization"].split()[1]
        stored = json.loads(gzip.decompress(base64.b64decode(secret["data"]["inventory"])))
        stored["controller"][1] = f"{world.name}.{name}"
        secret["data"]["inventory"] = base64.b64encode(gzip.compress(json.dumps(stored).encode())).decode()
        return web.json_response(secret)

    def kubeconfig(name):
        config = json.loads(world.kubeconfig.read_text())
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{proxy.port}"
        config["users"][0]["user"] = {"token": name}
        return config

    proxy.rule = own_inventory
    with planes.entered(proxy.running(tls)):
        yield kubeconfig
