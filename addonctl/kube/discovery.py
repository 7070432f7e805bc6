"""Aggregated discovery: everything that a cluster serves, in three requests."""

import asyncio
import math
import time
import zlib
from dataclasses import replace
from functools import lru_cache

from addonctl.concurrency import together
from addonctl.kube import answers
from addonctl.kube.errors import understood
from addonctl.kube.http import Http
from addonctl.model.apis import Apis, Resource
from addonctl.model.errors import ClusterError
from addonctl.model.objects import GroupKind, Obj

# Kubernetes 1.29 serves only v2beta1.
_ACCEPT = ",".join(
    f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList" for version in ("v2", "v2beta1")
)
_SUBJECT = "reading the cluster's APIs"
PATHS = ("/version", "/api", "/apis")


class Discovery:
    """One cluster's APIs. Callers that ask together share one read."""

    def __init__(self, http: Http) -> None:
        self.apis = Apis()
        self._http = http
        # When the last read that succeeded began, and when the last failure ended.
        self._read_at = -math.inf
        self._failure = -math.inf, ""
        self._lock = asyncio.Lock()

    async def get(self, max_age: float) -> Apis:
        asked = time.monotonic()
        async with self._lock:
            if self._read_at >= asked - max_age:
                return self.apis
            # They share its failure too, or each addon would wait out a dead cluster in turn.
            if self._failure[0] > asked:
                raise ClusterError(self._failure[1])
            began = time.monotonic()
            try:
                found = await self._read()
            except ClusterError as error:
                self._failure = time.monotonic(), str(error)
                raise
            self.apis, self._read_at = self.apis if found == self.apis else found, began
            return self.apis

    async def _read(self) -> Apis:
        # Alone first, so that a dead cluster or a bad credential costs one attempt and not three.
        version = await self._http.read("GET", PATHS[0], _SUBJECT)
        lists = await together(
            self._http.read("GET", path, _SUBJECT, headers={"Accept": _ACCEPT}) for path in PATHS[1:]
        )
        with understood(_SUBJECT):
            return _parse(tuple(zlib.compress(each, 1) for each in (version, *lists)))


@lru_cache(maxsize=16)
def _parse(documents: tuple[bytes, ...]) -> Apis:
    """Clusters that answer alike share the result."""
    version, *lists = (answers.decode(zlib.decompress(each), _SUBJECT) for each in documents)
    if any(each.get("kind") != "APIGroupDiscoveryList" for each in lists):
        raise ClusterError("the cluster has no aggregated discovery. addonctl needs Kubernetes 1.29 or later.")
    resources: dict[GroupKind, Resource] = {}
    stale: set[str] = set()
    for group in (group for each in lists for group in each["items"]):
        name = group["metadata"].get("name", "")
        for served in group.get("versions") or ():
            if served.get("freshness") == "Stale":
                stale.add(name)
            _add(resources, name, served)
    return Apis(
        str(version.get("gitVersion", "")),
        dict(map(_shared, resources.values())),
        frozenset(stale),
        dict(zip(PATHS, documents, strict=True)),
    )


def _add(resources: dict[GroupKind, Resource], group: str, served: Obj) -> None:
    for each in served.get("resources") or ():
        if kind := (each.get("responseKind") or {}).get("kind"):
            blank = Resource(group, kind, each["resource"], each["scope"] == "Namespaced", (), "list" in each["verbs"])
            known = resources.get((group, kind), blank)
            resources[group, kind] = replace(known, versions=(*known.versions, served["version"]))


@lru_cache(maxsize=4096)
def _shared(resource: Resource) -> tuple[GroupKind, Resource]:
    """A fleet's clusters serve much the same, so they hold one copy of it."""
    return resource.group_kind, resource
