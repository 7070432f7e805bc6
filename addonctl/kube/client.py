"""The verbs that addonctl uses. Every write names the exact object that it may touch."""

import asyncio
import itertools
from collections.abc import AsyncGenerator, Callable, MutableSequence
from typing import Any
from urllib.parse import quote

from addonctl.kube.discovery import Discovery
from addonctl.kube.errors import AnswerTooLarge, ApiError, understood
from addonctl.kube.http import Http
from addonctl.kube.kubeconfig import Access
from addonctl.kube.transport import Transport
from addonctl.model import limits
from addonctl.model.apis import Apis, Resource
from addonctl.model.errors import ClusterError
from addonctl.model.guard import guard
from addonctl.model.objects import GroupKind, Obj, Ref, dig, version_of
from addonctl.model.yamlio import to_json

CONNECTIONS = 4
_PAGE = 500
_REDISCOVERIES = 5


def accept_metadata(shape: str = "PartialObjectMetadata") -> dict[str, str]:
    return {"Accept": f"application/json;as={shape};g=meta.k8s.io;v=v1,application/json"}


def url(resource: Resource, namespace: str = "", name: str = "", version: str | None = None) -> str:
    parts = ["apis" if resource.group else "api", resource.api_version(version)]
    if namespace and resource.namespaced:
        parts += ["namespaces", quote(namespace, safe="")]
    return "/" + "/".join([*parts, resource.plural, quote(name, safe="")]).rstrip("/")


def _exactly(live: Obj) -> dict[str, str]:
    return {key: live["metadata"][key] for key in ("uid", "resourceVersion")}


@guard
def create_precondition() -> dict[str, str]:
    """No object ever has this resourceVersion, so an apply that carries it can create and cannot overwrite."""
    return {"resourceVersion": "1"}


@guard
def update_precondition(live: Obj) -> dict[str, str]:
    return _exactly(live)


@guard
def patch_precondition(live: Obj) -> dict[str, str]:
    return _exactly(live)


@guard
def delete_precondition(live: Obj) -> dict[str, str]:
    return _exactly(live)


@guard
def proves_absence(error: ApiError, ref: Ref) -> bool:
    """A proxy or a kind that has gone answers 404 too, but does not name the object."""
    return error.status == 404 and error.name == ref.name


class Client:
    def __init__(
        self,
        access: Access,
        timeout: float = 30,
        count: Callable[[str, str], None] = lambda *_: None,
        may_write: Callable[[], bool] = lambda: True,
        connections: int = CONNECTIONS,
    ) -> None:
        """`connections` is how many requests it sends at a time, until the server turns out to be slow."""
        self.access = access
        self.http = Http(Transport(access), timeout, count, may_write, connections)
        self._discovery = Discovery(self.http)

    async def aclose(self) -> None:
        await self.http.transport.close()

    @property
    def apis(self) -> Apis:
        """What the last discovery found."""
        return self._discovery.apis

    async def discovery(self, max_age: float = 0) -> Apis:
        """The cluster's APIs, from a read that began at most `max_age` seconds ago."""
        return await self._discovery.get(max_age)

    async def announces(self, resource: Resource) -> bool:
        """Whether its group lists it. A cheap sign that a discovery would find it."""
        try:
            listed = await self.http.request("GET", f"/apis/{resource.api_version(None)}", "reading the cluster's APIs")
        except ApiError:
            return False
        return any(dig(each, "kind") == resource.kind for each in listed.get("resources") or ())

    def resource(self, group_kind: GroupKind) -> Resource:
        if resource := self.apis.find(group_kind):
            return resource
        raise ClusterError(f"the cluster does not serve {'.'.join(filter(None, reversed(group_kind)))}.")

    def _url(self, ref: Ref, version: str | None = None) -> str:
        return url(self.resource(ref.group_kind), ref.namespace, ref.name, version)

    async def get(self, ref: Ref, version: str | None = None, *, metadata_only: bool = False) -> Obj | None:
        """The object, or None if it is known to be absent. Unreadable raises."""
        headers = accept_metadata() if metadata_only else None
        for attempt in itertools.count():
            if (resource := self.apis.find(ref.group_kind)) is None:
                break
            path = self._url(ref, version if version in resource.versions else None)
            try:
                found = await self.http.request("GET", path, f"reading {ref}", headers=headers)
                with understood(f"reading {ref}"):
                    _exactly(found)
                return found
            except ApiError as error:
                if proves_absence(error, ref):
                    break
                await self.look_again(error, attempt)
        return None

    async def look_again(self, error: ApiError, attempt: int) -> None:
        """Raises, unless a CRD may just have come, gone or changed. Only discovery may say that a kind is gone."""
        if error.status != 404 or attempt == _REDISCOVERIES:
            raise error
        await asyncio.sleep(0.05 * attempt)
        await self.discovery()

    async def pages(
        self,
        resource: Resource,
        namespace: str = "",
        *,
        version: str | None = None,
        selector: str = "",
        metadata_only: bool = False,
        size: int = _PAGE,
        truncate: bool = False,
    ) -> AsyncGenerator[Obj, None]:
        """A list, page by page. If its token expires it starts again, so an item may come twice."""
        path, subject = url(resource, namespace, version=version), f"listing {resource.plural}"
        headers = accept_metadata("PartialObjectMetadataList") if metadata_only else None
        token, restarts, received = "", 0, 0
        for _ in range(limits.LIST_PAGES):
            query = {"limit": str(size), "labelSelector": selector, "continue": token}
            try:
                data = await self.http.read(
                    "GET", path, subject, query={key: text for key, text in query.items() if text}, headers=headers
                )
            except AnswerTooLarge:
                # Each object is far below the limit, so a smaller page may fit.
                if (size := size // 5) < 4:
                    raise
                continue
            except ApiError as error:
                if error.status != 410 or restarts == 3:
                    raise
                token, restarts = "", restarts + 1
                continue
            if (received := received + len(data)) > limits.LIST_BYTES:
                break
            page = self.http.decode(data, subject, truncate=truncate)
            with understood(subject):
                page["items"], token = page.get("items") or [], page["metadata"].get("continue")
            yield page
            if not token:
                return
        raise AnswerTooLarge(
            f"{subject}: the list is over the limit of {limits.LIST_PAGES:,} pages "
            f"or {limits.LIST_BYTES // limits.MIB} MiB."
        )

    async def list(self, resource: Resource, namespace: str = "", **options: Any) -> dict[Ref, Obj]:
        return {
            Ref.of(item, resource.group_kind): item
            async for page in self.pages(resource, namespace, **options)
            for item in page["items"]
        }

    async def apply(
        self,
        body: Obj,
        live: Obj | None,
        manager: str,
        *,
        metadata_only: bool = False,
        dry_run: bool = False,
        warnings: MutableSequence[str] | None = None,
    ) -> Obj:
        """Server-side apply: onto exactly `live`, or create-only when that is None. Adds the server's `warnings`."""
        ref = Ref.of(body)
        guarded = body | {"metadata": body["metadata"] | (update_precondition(live) if live else create_precondition())}
        return await self.http.request(
            "PATCH",
            self._url(ref, version_of(body)),
            f"{'updating' if live else 'creating'} {ref}",
            # An apply refuses unknown fields regardless. Else the server parses it twice, to warn of duplicate keys.
            query={"fieldManager": manager, "force": "true", "fieldValidation": "Ignore"}
            | ({"dryRun": "All"} if dry_run else {}),
            headers={"Content-Type": "application/apply-patch+yaml; charset=utf-8"}
            | (accept_metadata() if metadata_only else {}),
            body=to_json(guarded),
            warnings=warnings,
        )

    async def create(self, body: Obj, *, dry_run: bool = False) -> Obj:
        ref = Ref.of(body)
        path = url(self.resource(ref.group_kind), ref.namespace, version=version_of(body))
        query = {"dryRun": "All"} if dry_run else None
        return await self.http.request("POST", path, f"creating {ref}", query=query, body=body)

    async def patch(self, ref: Ref, live: Obj, changes: Obj, subresource: str = "") -> Obj:
        """A merge patch onto exactly `live`."""
        body = changes | {"metadata": changes.get("metadata", {}) | patch_precondition(live)}
        return await self.http.request(
            "PATCH",
            f"{self._url(ref)}/{subresource}".rstrip("/"),
            f"updating {ref}",
            headers={"Content-Type": "application/merge-patch+json"},
            body=body,
            # A status is written to an object however deep its spec is, and nothing else is taken from the answer.
            truncate=subresource == "status",
        )

    async def delete(self, ref: Ref, live: Obj, propagation: str = "Background") -> None:
        """The one delete call. It removes exactly `live`, or nothing."""
        options = {"propagationPolicy": propagation, "preconditions": delete_precondition(live)}
        try:
            await self.http.read("DELETE", self._url(ref), f"deleting {ref}", body=options)
        except ApiError as error:
            if error.status != 404:
                raise
