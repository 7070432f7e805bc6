"""The read-only loopback endpoint through which Helm sees a cluster.

Helm gets its address and no credential. Discovery is answered from memory, and objects are read by our own client,
so a render knows what it has read.
"""

import asyncio
import hashlib
import re
import secrets
import zlib
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from addonctl.concurrency import cancel_all, together
from addonctl.kube import answers
from addonctl.kube.client import Client, url
from addonctl.kube.errors import ApiError, understood
from addonctl.kube.kubeconfig import Access
from addonctl.model.apis import Apis
from addonctl.model.guard import guard
from addonctl.model.objects import Obj, Ref, digest
from addonctl.model.redaction import secrets_of
from addonctl.model.yamlio import to_json

if TYPE_CHECKING:
    from aiohttp import web

# A group's resource list, a list of objects, or one object. Never a subresource, such as a pod's exec or proxy.
_PATH = re.compile(
    r"/(?:api|apis/(?P<group>[^/]+))/(?P<version>[^/]+)"
    r"(?:(?:/namespaces/(?!\.\.?/)[^/]+)?/(?P<plural>[^/]+)(?:/(?!\.\.?$)[^/]+)?)?"
)
# After this long Helm is told to give up, so that no process waits for a cluster that hangs. The read goes on.
_PATIENCE = 1.0

# For each path that a render asked for, a digest of the answer.
Reads = Mapping[str, str]


class Answer(NamedTuple):
    status: int
    body: bytes

    @classmethod
    def error(cls, status: int, message: str) -> "Answer":
        reason = {403: "Forbidden", 404: "NotFound"}.get(status, "")
        body = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": status, "reason": reason}
        return cls(status, to_json(body | {"message": message}))


_NOT_FOUND = Answer.error(404, "not found")


class Endpoint:
    """It gives one answer for each path, so the runs of one render see the same cluster."""

    def __init__(self, client: Client | None, apis: Apis, hidden: Iterable[Ref] = ()) -> None:
        """Without a client, it finds no object. Nor does it find those that are `hidden` by their names."""
        self.url = ""
        # Set by the first request that is not discovery.
        self.looked_up = asyncio.Event()
        self._client, self._apis = client, apis
        self._hidden = {
            url(resource, ref.namespace, ref.name, version)
            for ref in hidden
            if (resource := apis.resources.get(ref.group_kind))
            for version in resource.versions
        }
        self._prefix = f"/{secrets.token_urlsafe(24)}"
        self._lookups: dict[str, asyncio.Task[Answer]] = {}
        # Whether an answer came too late for Helm, or never.
        self.late = False

    @property
    def kubeconfig(self) -> Obj:
        return Access({"server": self.url}, {}).as_kubeconfig()

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """Listens for as long as the block lasts."""
        # Imported on first use: a pass that renders nothing needs no server.
        from aiohttp import web

        runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            self.url = f"http://127.0.0.1:{runner.addresses[0][1]}{self._prefix}"
            yield
        finally:
            await runner.cleanup()

    async def catch_up(self) -> None:
        """Wait for the late answers, which Helm then gets on its next run. Raises if a read has failed."""
        self.late = False
        for lookup in list(self._lookups.values()):
            await lookup

    async def aclose(self) -> None:
        await cancel_all(self._lookups.values())

    def reads(self) -> Reads:
        return {path: _digest(lookup.result()) for path, lookup in self._lookups.items()}

    def secrets(self) -> Iterator[str]:
        """The contents of the Secrets that the render has read."""
        for path, lookup in self._lookups.items():
            if path.startswith("/api/v1/") and "/secrets" in path and _has_answered(lookup):
                found = answers.decode(lookup.result().body, "a chart's lookup")
                yield from (text for each in found.get("items") or [found] for text in secrets_of(each))

    async def _handle(self, request: "web.BaseRequest") -> "web.Response":
        from aiohttp import web

        path, accept = request.rel_url.raw_path, request.headers.get("Accept", "")
        if not is_read(request.method):
            answer = Answer.error(405, "this endpoint only reads")
        elif not has_prefix(path, self._prefix):
            answer = Answer.error(403, "forbidden")
        elif _is_for_unknown_kind(path := path.removeprefix(self._prefix), accept):
            answer = _NOT_FOUND
        elif path in self._apis.documents:
            return web.Response(**self._discovery(path, accept))
        else:
            answer = await self._look_up(path)
        return web.Response(status=answer.status, body=answer.body, content_type="application/json")

    def _discovery(self, path: str, accept: str) -> Obj:
        body, content_type = zlib.decompress(self._apis.documents[path]), "application/json"
        if path != "/version":
            # Both versions have the same fields, and Helm may know only the one that this cluster lacks.
            version = "v2" if "v=v2;" in accept else "v2beta1"
            body = to_json(answers.decode(body, path) | {"apiVersion": f"apidiscovery.k8s.io/{version}"})
            content_type += f";g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList"
        return {"body": body, "headers": {"Content-Type": content_type}}

    async def _look_up(self, path: str) -> Answer:
        self.looked_up.set()
        if path not in self._lookups:
            client = None if path in self._hidden else self._client
            self._lookups[path] = asyncio.create_task(_answer(client, self._apis, path))
        lookup = self._lookups[path]
        await asyncio.wait([lookup], timeout=_PATIENCE)
        if _has_answered(lookup):
            return lookup.result()
        self.late = True
        return Answer.error(504, "the cluster has not answered")


def _has_answered(lookup: "asyncio.Task[Answer]") -> bool:
    return lookup.done() and not lookup.cancelled() and not lookup.exception()


def _is_for_unknown_kind(path: str, accept: str) -> bool:
    """Helm looks such a kind up with an empty group, version and resource, which gives "/api" or "/api/NAME"."""
    root, _, rest = path.strip("/").partition("/")
    return root == "api" and ("APIGroupDiscoveryList" not in accept if not rest else rest.partition("/")[0] != "v1")


@guard
def is_read(method: str) -> bool:
    return method == "GET"


@guard
def has_prefix(path: str, prefix: str) -> bool:
    """Any process on the machine can connect. Only the one that was given the prefix gets an answer."""
    return secrets.compare_digest(path[: len(prefix) + 1].encode(errors="replace"), f"{prefix}/".encode())


@guard
async def still_answers(client: Client, apis: Apis, reads: Reads) -> bool:
    """Whether a render would be told the same again."""
    now = await together(_answer(client, apis, path) for path in reads)
    return list(map(_digest, now)) == list(reads.values())


async def _answer(client: Client | None, apis: Apis, path: str) -> Answer:
    if (match := _PATH.fullmatch(unquote(path))) is None:
        return _NOT_FOUND
    group, version = match["group"] or "", match["version"]
    served = [each for each in apis.resources.values() if each.group == group and version in each.versions]
    if group in apis.stale and not served and client:
        return Answer.error(503, f"the API {group} does not answer")
    if match["plural"] is None:
        # Also for a group that is not served: a lookup of a kind that does not exist yet then finds nothing.
        listed = [{"name": each.plural, "kind": each.kind, "namespaced": each.namespaced} for each in served]
        head = {"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": f"{group}/{version}".lstrip("/")}
        return Answer(200, to_json(head | {"resources": listed}))
    if client is None or not any(each.plural == match["plural"] for each in served):
        return _NOT_FOUND
    try:
        return Answer(200, await client.http.read("GET", path, f"looking up {match['plural']}"))
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return _NOT_FOUND if error.status == 404 else Answer.error(error.status, error.said)


def _digest(answer: Answer) -> str:
    with understood("a chart's lookup"):
        found = answers.decode(answer.body, "a chart's lookup")
        # A list's own resourceVersion moves with every write to the cluster.
        listed = found.get("kind", "").endswith("List") and "items" in found
    return digest(found["items"]) if listed else hashlib.sha256(answer.body).hexdigest()
