"""Snapshots: a Secret for each revision in a history, with its documents and its local files.

It is written once. What `valuesFrom` supplies is no part of a revision, so none of that is in it.
"""

import asyncio
import base64
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, field

from addonctl.kube.client import Client
from addonctl.kube.errors import ApiError
from addonctl.model import compressed, limits, selectors, wellknown
from addonctl.model.errors import SourceError
from addonctl.model.objects import SECRET, Obj, Ref, dig
from addonctl.model.revision import HistoryEntry, Revision
from addonctl.sources.fetch import packing
from addonctl.sources.fetch.artifact import Artifact

FORMAT = 1
_LABEL = "addonctl.dev/snapshot"


@dataclass(frozen=True, slots=True)
class Snapshot:
    revision: Revision
    # Where its relative paths started.
    base: str = ""
    # Of a local source.
    artifact: Artifact | None = field(default=None, repr=False)


def name_of(owner: str, fleet: str, addon: str, key: str) -> str:
    """`fleet` is empty for the history of one cluster."""
    return f"addonctl-snapshot.{owner}.{fleet}.{key}.{addon}" if fleet else f"addonctl.{owner}.{key}.{addon}"


@dataclass(frozen=True, slots=True)
class Snapshots:
    """Those of one history."""

    client: Client
    namespace: str
    owner: str
    addon: str
    fleet: str = ""

    def ref(self, key: str) -> Ref:
        return Ref(*SECRET, self.namespace, name_of(self.owner, self.fleet, self.addon, key))

    async def ensure(self, snapshot: Snapshot) -> None:
        """A refusal is no error: only a later rollback or repair needs it, and says so if it is missing."""
        ref = self.ref(snapshot.revision.snapshot)
        try:
            if await self.client.get(ref, metadata_only=True) is None:
                meta = {"name": ref.name, "namespace": ref.namespace, "labels": self._labels()}
                data = await asyncio.to_thread(_encode, snapshot)
                body = {"apiVersion": "v1", "kind": "Secret", "type": _LABEL, "metadata": meta, "data": data}
                await self.client.apply(body, None, wellknown.OwnerLabels("", self.owner).manager, metadata_only=True)
        except ApiError as error:
            if error.transient:
                raise

    async def load(self, entry: HistoryEntry) -> Snapshot | None:
        """Without its files. None if it is missing or damaged."""
        secret = await self.client.get(self.ref(entry.snapshot)) if entry.snapshot else None
        with suppress(ValueError, KeyError):
            stored = compressed.read_json(_data(secret, "revision"))
            revision = Revision(stored["spec"], stored["entry"], entry.pins)
            if stored["format"] == FORMAT and revision.snapshot == entry.snapshot:
                return Snapshot(revision, str(stored["base"]))
        return None

    async def delete_all_but(self, keys: Container[str]) -> None:
        selector = selectors.matching_all(self._labels())
        with suppress(ApiError):
            found = await self.client.list(
                self.client.resource(SECRET), self.namespace, selector=selector, metadata_only=True
            )
            for ref, live in found.items():
                if ref == self.ref(key := ref.name.rpartition(".")[0].rpartition(".")[2]) and key not in keys:
                    await self.client.delete(ref, live)

    def _labels(self) -> dict[str, str]:
        return {_LABEL: self.addon, wellknown.OWNER_LABEL: self.owner}


async def files_in(client: Client, ref: Ref, *, is_chart: bool) -> Artifact | None:
    """None if they are missing or damaged."""
    secret = await client.get(ref)
    with suppress(ValueError, SourceError, RecursionError):
        return await asyncio.to_thread(packing.unpack, _data(secret, "files"), is_chart=is_chart)
    return None


def _data(secret: Obj | None, key: str) -> bytes:
    return base64.b64decode(dig(secret, "data", key) or "")


def _encode(snapshot: Snapshot) -> dict[str, str]:
    """What does not fit is left out: the files first."""
    revision, room, data = snapshot.revision, limits.INVENTORY_BYTES, dict[str, str]()
    stored = {"format": FORMAT, "spec": revision.spec, "entry": revision.entry, "base": snapshot.base}
    parts = {"revision": compressed.write_json(stored)}
    if snapshot.artifact:
        parts["files"] = packing.pack(snapshot.artifact)
    for key, part in parts.items():
        if (room := room - len(part)) >= 0:
            data[key] = base64.b64encode(part).decode()
    return data
