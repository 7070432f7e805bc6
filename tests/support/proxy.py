"""A loopback proxy in front of a real API server, through which a test injects faults and races."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import aiohttp
from aiohttp import web


@dataclass
class Call:
    """One request. A rule may answer it, forward it, or cut its connection."""

    proxy: "Proxy"
    request: web.Request
    body: bytes

    @property
    def method(self):
        return self.request.method

    @property
    def path(self):
        return self.request.path

    @property
    def write(self):
        return self.method != "GET" and "dryRun" not in self.request.query

    @property
    def watch(self):
        return "watch" in self.request.query

    def _upstream(self):
        headers = {
            key: self.request.headers[key]
            for key in ("Accept", "Content-Type", "User-Agent")
            if key in self.request.headers
        }
        headers["Authorization"] = f"Bearer {self.proxy.token}"
        url = self.proxy.upstream + self.proxy.inward(self.request.path_qs.encode()).decode()
        body = self.proxy.inward(self.body) or None
        return self.proxy.session.request(self.method, url, headers=headers, data=body, ssl=self.proxy.tls)

    async def forward(self, deliver=lambda: True):
        """A watch's events are dropped while `deliver()` is false, and then it never ends."""
        async with self._upstream() as answer:
            headers = {"Content-Type": answer.headers.get("Content-Type", "application/json")}
            if not self.watch or answer.status != 200:
                return web.Response(status=answer.status, body=self.proxy.outward(await answer.read()), headers=headers)
            stream = web.StreamResponse(headers=headers)
            await stream.prepare(self.request)
            self.proxy.watches.add(self.request.transport)
            unfinished = b""
            async for chunk in answer.content.iter_any():
                if not deliver():
                    await self.stall()
                events, end, unfinished = (unfinished + chunk).rpartition(b"\n")
                await stream.write(self.proxy.outward(events + end))
            if not deliver():
                await self.stall()
            return stream

    def cut(self):
        if self.request.transport:
            self.request.transport.abort()
        return web.Response()

    def refuse(self, status, message="injected", **headers):
        return web.json_response({"kind": "Status", "message": message, "code": status}, status=status, headers=headers)

    async def stall(self):
        await asyncio.Event().wait()


class Proxy:
    def __init__(self, api, token, kubeconfig, renames=None):
        """`renames` is a name as clients know it, and the one that the server gets in its place."""
        self.renames = renames and [each.encode() for each in renames]
        self.upstream, self.tls, self.token, self.kubeconfig = api.server, api.tls, token, kubeconfig
        # `await rule(call)` gives the response, or None to forward the request.
        self.rule = None
        self.watches = set()
        self.session = self.port = None
        # The writes that it has passed on and that are not answered yet.
        self.writing = 0

    def inward(self, data):
        return data.replace(*self.renames) if self.renames else data

    def outward(self, data):
        return data.replace(*reversed(self.renames)) if self.renames else data

    async def cut_watches(self):
        while self.watches:
            if transport := self.watches.pop():
                transport.abort()

    async def _handle(self, request):
        call = Call(self, request, await request.read())
        with suppress(aiohttp.ClientError, ConnectionError):
            response = await self.rule(call) if self.rule else None
            if response is not None:
                return response
            self.writing += call.write
            try:
                return await call.forward()
            finally:
                self.writing -= call.write
        return call.cut()

    @asynccontextmanager
    async def running(self, tls=None):
        app = web.Application(client_max_size=16 * 1024 * 1024)
        app.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls, backlog=4096).start()
        self.port = runner.addresses[0][1]
        config = {
            "clusters": [{"name": "proxy", "cluster": {"server": f"http://127.0.0.1:{self.port}"}}],
            "users": [{"name": "proxy", "user": {"token": "unused"}}],
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "proxy"}}],
            "current-context": "proxy",
        }
        self.kubeconfig.write_text(json.dumps(config))
        connector = aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout()) as self.session:
            try:
                yield self
            finally:
                await runner.cleanup()
