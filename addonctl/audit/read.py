"""Reading a cluster for an audit: every object's metadata in pages, and whole objects only where a rule needs them."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from addonctl.concurrency import Limiter, together
from addonctl.kube.client import Client
from addonctl.kube.errors import ApiError, understood
from addonctl.model.apis import Resource
from addonctl.model.errors import ClusterError
from addonctl.model.objects import CONFIG_MAP, CRD, NAMESPACE, SECRET, STATEFUL_SET, GroupKind, Obj, Ref
from addonctl.model.text import counted
from addonctl.peers import argocd, flux, helm, helm_records, kkp, olm
from addonctl.peers.objects import ClusterObjects, Live

_WHOLE = (*flux.KINDS, argocd.APPLICATION, kkp.INSTALLATION, STATEFUL_SET)
_ALWAYS = (*_WHOLE, olm.EXTENSION, NAMESPACE, SECRET, CONFIG_MAP)
# No tool installs these, and they own nothing.
_NEVER = (("", "Event"), ("events.k8s.io", "Event"), ("", "ComponentStatus"))
_WHOLE_PAGE = 50
# A record is decoded whole, which can take tens of megabytes.
_RECORDS_AT_ONCE = 4


@dataclass(slots=True)
class Reading:
    cluster: ClusterObjects
    releases: dict[helm.ReleaseKey, helm.Release] = field(default_factory=dict)


async def read(client: Client, progress: Callable[[str], None], only: Iterable[GroupKind] | None = None) -> Reading:
    """With `only`, it reads just what decides the fate of objects of those kinds."""
    reader = _Reader(client, Reading(ClusterObjects(await client.discovery())), progress)
    await reader.crds()
    await together([reader.releases(), reader.kinds(client.apis.resources if only is None else (*only, *_ALWAYS))])
    await reader.kinds_of_owners()
    await reader.argocd_settings()
    return reader.reading


class _Reader:
    def __init__(self, client: Client, reading: Reading, progress: Callable[[str], None]) -> None:
        self.reading, self._cluster, self._client, self._progress = reading, reading.cluster, client, progress
        self._begun, self._records = {*_NEVER, SECRET, CONFIG_MAP}, Limiter(_RECORDS_AT_ONCE)

    async def crds(self) -> None:
        """If CRDs cannot be listed, every API that is not Kubernetes' own counts as one."""
        await self.kinds([CRD])
        cluster = self._cluster
        for each in cluster.apis.resources.values():
            crd = Ref(*CRD, "", f"{each.plural}.{each.group}")
            if crd in cluster.objects or (CRD in cluster.unread and not _is_built_in(each)):
                cluster.crds[crd.name], cluster.crd_of[each.group_kind] = each.group_kind, crd

    async def kinds(self, kinds: Iterable[GroupKind]) -> None:
        """Aggregated APIs, such as metrics, are left out."""
        served = filter(None, map(self._cluster.apis.resources.get, set(kinds) - self._begun))
        due = [each for each in served if each.group_kind in self._cluster.crd_of or _is_built_in(each)]
        self._begun.update(each.group_kind for each in due)
        await together(self._kind(each) for each in due if each.listable)

    async def kinds_of_owners(self) -> None:
        asked = set[GroupKind]()
        while new := {owner.ref.group_kind for e in self._cluster.objects.values() for owner in e.owners} - asked:
            asked |= new
            await self.kinds(new)

    async def _kind(self, resource: Resource) -> None:
        """With its conversion webhook dead, a kind can still be listed in the version that it is stored in."""
        for version in resource.versions:
            try:
                await self._list(resource, version)
                self._cluster.unread.pop(resource.group_kind, None)
                return
            except ClusterError as error:
                self._cluster.unread[resource.group_kind] = _cause(
                    error, f"{resource.plural}.{resource.group}".rstrip(".")
                )
                if not (isinstance(error, ApiError) and error.dead_webhook is not None):
                    return

    async def _list(self, resource: Resource, version: str) -> None:
        cluster, whole = self._cluster, resource.group_kind in _WHOLE
        options: Obj = {"size": _WHOLE_PAGE} if whole else {"metadata_only": True}
        async for page in self._client.pages(resource, version=version, truncate=True, **options):
            with understood(f"listing {resource.plural}"):
                for item in page["items"]:
                    cluster.add(Live.of(ref := Ref.of(item, resource.group_kind), item, cluster.apis))
                    if whole:
                        cluster.bodies[ref] = item | {"metadata": {"finalizers": item["metadata"].get("finalizers")}}
            self._report()

    def _report(self) -> None:
        objects, releases = len(self._cluster.objects), len(self.reading.releases)
        self._progress(f"read {counted(objects, 'object')} and {counted(releases, 'Helm release')}")

    async def releases(self) -> None:
        await together(self._kind(self._client.resource(kind)) for kind in (SECRET, CONFIG_MAP))
        stored = (each for kind in (CONFIG_MAP, SECRET) for each in self._cluster.by_kind[kind])
        records = {
            e.ref: {"metadata": {"labels": e.labels}} for e in stored if e.labels.get("owner") == helm_records.OWNER
        }
        await together(self._release(*each) for each in helm_records.latest(records).items())

    async def _release(self, key: helm.ReleaseKey, ref: Ref) -> None:
        async with self._records.slot():
            try:
                live = await self._client.get(ref)
                release = helm.release_of(helm_records.decode(ref, live or {}), self._cluster.apis)
            except ClusterError as error:
                release = helm.Release(key[0], problem=f"The release's record is needed, and {_cause(error, str(ref))}")
            except (ValueError, LookupError, TypeError, AttributeError):
                release = helm.Release(key[0], problem=f"The release's record {ref} is damaged, or has just gone")
        self.reading.releases[key] = release
        self._report()

    async def argocd_settings(self) -> None:
        for ref in {argocd.settings_of(*each) for each in self._cluster.bodies_of(argocd.APPLICATION)}:
            with suppress(ApiError):
                if found := await self._client.get(ref):
                    self._cluster.bodies[ref] = found


def _is_built_in(resource: Resource) -> bool:
    return not Ref(*resource.group_kind, "", "").custom


def _cause(error: ClusterError, what: str) -> str:
    """Never the server's own text, which may quote an object."""
    if not isinstance(error, ApiError):
        return f"{what} got no answer that can be read"
    return f"you may not read {what} (403)" if error.status == 403 else f"{what} cannot be read ({error.status})"
