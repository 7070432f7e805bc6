"""/metrics, /healthz and /readyz."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web

from addonctl.metrics.addons import Registry, exposition
from addonctl.metrics.controller import CONTENT_TYPE
from addonctl.model.errors import AddonctlError, InvalidInput

log = logging.getLogger(__name__)


@asynccontextmanager
async def serving(listen: str, registry: Registry, unready: Callable[[], str]) -> AsyncIterator[str]:
    """Yields its URL. `unready` says why the controller is not ready, if it is not."""
    match = re.fullmatch(r"\[?([^\s\[\]]*?)\]?:([0-9]{1,5})", listen)
    if not match or int(match[2]) > 65535:
        raise InvalidInput("--listen takes HOST:PORT, as in 127.0.0.1:8080. An empty host is every interface.")

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=await asyncio.to_thread(exposition, registry), headers={"Content-Type": CONTENT_TYPE})

    async def healthy(_: web.Request) -> web.Response:
        # An API server that is away is no reason to be restarted.
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        why = unready()
        return web.Response(text=f"{why or 'ok'}\n", status=503 if why else 200)

    app = web.Application()
    app.add_routes([web.get("/metrics", metrics), web.get("/healthz", healthy), web.get("/readyz", ready)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, match[1] or None, int(match[2])).start()
        except OSError as error:
            raise AddonctlError(f"cannot listen on {listen}: {error.strerror}. Give another --listen.") from None
        url = f"http://{listen.rpartition(':')[0] or 'localhost'}:{runner.addresses[0][1]}"
        log.info("serving", extra={"url": f"{url}/metrics"})
        yield url
    finally:
        await runner.cleanup()
