"""All that an import reads from a cluster. It writes nothing."""

from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

from addonctl.engine import values
from addonctl.importing import helm
from addonctl.importing.names import Pick
from addonctl.kube.client import Client
from addonctl.kube.endpoint import Endpoint
from addonctl.kube.errors import ApiError
from addonctl.model.addon import Addon
from addonctl.model.errors import ClusterError, InvalidInput
from addonctl.model.objects import CONFIG_MAP, SECRET, GroupKind, Obj, Ref, labels
from addonctl.model.source import ValuesFrom
from addonctl.offline.rendering import KUBERNETES
from addonctl.peers import helm_records
from addonctl.sources.fetch.access import SourceAccess


@dataclass(frozen=True, slots=True)
class Reader:
    """Without a client, it finds nothing."""

    client: Client | None = None

    async def _list(self, kind: GroupKind, namespace: str = "", **options: Any) -> dict[Ref, Obj]:
        resource = self.client and self.client.apis.find(kind)
        return await self.client.list(resource, namespace, **options) if self.client and resource else {}

    async def objects(self, kinds: Sequence[GroupKind], picks: Sequence[Pick]) -> dict[Ref, Obj]:
        """All of these kinds, so that an addon's name does not depend on what else is picked."""
        found = dict[Ref, Obj]()
        for kind in kinds:
            try:
                found |= await self._list(kind)
            except ApiError as error:
                if error.status != 403 or not (picks and all(each.namespace for each in picks)):
                    raise
                for namespace in {each.namespace for each in picks if each.kind in ("", kind[1])}:
                    found |= await self._list(kind, namespace)
        return found

    async def related(self, ref: Ref, obj: Obj, references: Callable[[Ref, Obj], Iterable[Ref]]) -> dict[Ref, Obj]:
        """What the object refers to, and so on. What is absent or may not be read is left out."""
        found, waiting = dict[Ref, Obj](), list(references(ref, obj))
        while self.client and waiting:
            with suppress(ApiError):
                if (wanted := waiting.pop()) not in found and (live := await self.client.get(wanted)):
                    found[wanted] = live
                    waiting += references(wanted, live)
        return found

    async def labelled_secrets(self, namespace: str, label: str) -> dict[Ref, Obj]:
        with suppress(ApiError):
            return await self._list(SECRET, namespace, selector=label)
        return {}

    async def _records(self, namespace: str, name: str) -> dict[Ref, Obj]:
        for kind in (SECRET, CONFIG_MAP):
            listed = await self._list(kind, namespace, selector=helm_records.SELECTOR, metadata_only=True)
            if found := {ref: each for ref, each in listed.items() if labels(each).get("name") == name}:
                return found
        return {}

    async def release(self, pick: Pick) -> tuple[Ref, Obj]:
        """The revision that is deployed, or else the last one."""
        records = await self._records(pick.namespace, pick.name)
        deployed = {ref: each for ref, each in records.items() if labels(each).get("status") == "deployed"}
        if len(found := helm_records.latest(records) | helm_records.latest(deployed)) > 1:
            raise InvalidInput(f"give one of the releases {', '.join(sorted(map('/'.join, found)))}.")
        for (namespace, name), ref in found.items():
            try:
                record = helm_records.decode(ref, (self.client and await self.client.get(ref)) or {})
            except ValueError as error:
                raise ClusterError(f"{error}.") from None
            return helm.origin(namespace, name), record
        raise ClusterError(f'there is no Helm release "{pick}". "helm list --all-namespaces" shows the releases.')

    async def namesakes(self, release: Ref) -> set[Ref]:
        """The releases of this name in all namespaces, as far as they may be listed."""
        with suppress(ApiError):
            found = helm_records.latest(await self._records("", release.name))
            return {release, *(helm.origin(*each) for each in found)}
        return {release}

    async def record(self, release: Ref | None) -> Obj | None:
        """For a release that another tool drives, which can be imported without it."""
        with suppress(ClusterError):
            return (await self.release(Pick("", release.namespace, release.name)))[1] if release else None
        return None

    async def values(self, source: ValuesFrom) -> Any:
        return await values.read_from(self.client, source)

    async def access(self, addon: Addon) -> SourceAccess:
        return await values.access_to_source(addon, self.client)

    @asynccontextmanager
    async def for_helm(self) -> AsyncIterator[Obj | str]:
        """The cluster's APIs and none of its objects: a chart that looks up its old Secret would ignore a value."""
        if self.client is None:
            yield f"v{KUBERNETES}.0"
            return
        async with aclosing(Endpoint(None, self.client.apis)) as endpoint, endpoint.serving():
            yield endpoint.kubeconfig
