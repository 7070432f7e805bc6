"""Aggregated discovery: everything that a cluster serves, in three requests."""

from dataclasses import replace
from functools import lru_cache

from addonctl.concurrency import together
from addonctl.kube.http import Http
from addonctl.model.apis import Apis, Resource
from addonctl.model.errors import ClusterError
from addonctl.model.objects import GroupKind

# Kubernetes 1.29 serves only v2beta1.
_ACCEPT = ",".join(
    f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList" for version in ("v2", "v2beta1")
)


async def discover(http: Http) -> Apis:
    subject = "reading the cluster's APIs"
    # Alone first, so that a dead cluster or a bad credential costs one attempt and not three.
    version = await http.request("GET", "/version", subject)
    answers = await together(
        http.request("GET", path, subject, headers={"Accept": _ACCEPT}) for path in ("/api", "/apis")
    )
    resources: dict[GroupKind, Resource] = {}
    stale: set[str] = set()
    for answer in answers:
        if answer.get("kind") != "APIGroupDiscoveryList":
            raise ClusterError("the cluster has no aggregated discovery. addonctl needs Kubernetes 1.29 or later.")
        for group in answer["items"]:
            name = group["metadata"].get("name", "")
            for served in group.get("versions") or ():
                if served.get("freshness") == "Stale":
                    stale.add(name)
                for each in served.get("resources") or ():
                    if kind := (each.get("responseKind") or {}).get("kind"):
                        namespaced, listable = each["scope"] == "Namespaced", "list" in each["verbs"]
                        blank = Resource(name, kind, each["resource"], namespaced, (), listable)
                        known = resources.get((name, kind), blank)
                        resources[name, kind] = replace(known, versions=(*known.versions, served["version"]))
    return Apis(str(version.get("gitVersion", "")), dict(map(_shared, resources.values())), frozenset(stale))


@lru_cache(maxsize=4096)
def _shared(resource: Resource) -> tuple[GroupKind, Resource]:
    """A fleet's clusters serve much the same, so they hold one copy of it."""
    return resource.group_kind, resource
