"""Where checkpoints are kept.

An inventory carries the one of the pass that last wrote it. It is never written for a checkpoint's sake, so a later
one goes to the cache on disk. One for a chart with `lookup` stays in memory, with what the chart read.
"""

import asyncio
import json
from contextlib import suppress
from weakref import WeakKeyDictionary

from pydantic_core import from_json

from addonctl.engine.connection import ClusterConnection
from addonctl.engine.store import Stored
from addonctl.kube.endpoint import Reads, still_answers
from addonctl.model.checkpoint import Checkpoint
from addonctl.model.objects import digest, uid
from addonctl.sources.disk import DiskCache


class Checkpoints:
    def __init__(self, disk: DiskCache) -> None:
        self._disk = disk
        self._with_reads: WeakKeyDictionary[ClusterConnection, dict[str, tuple[Checkpoint, Reads]]] = (
            WeakKeyDictionary()
        )

    async def find(self, connection: ClusterConnection, name: str, stored: Stored, key: str) -> Checkpoint | None:
        checkpoint, reads = self._with_reads.get(connection, {}).get(name, (None, {}))
        if checkpoint and checkpoint.key == key:
            return checkpoint if await still_answers(connection.client, connection.client.apis, reads) else None
        return self._find_stored(stored, key)

    async def keep(
        self, connection: ClusterConnection, name: str, stored: Stored, checkpoint: Checkpoint, reads: Reads
    ) -> None:
        self.forget(connection, name)
        if reads:
            self._with_reads.setdefault(connection, {})[name] = checkpoint, reads
        elif self._find_stored(stored, checkpoint.key) != checkpoint:
            await asyncio.to_thread(self._disk.write, _file(stored), json.dumps(checkpoint.as_obj()).encode())

    def forget(self, connection: ClusterConnection, name: str) -> None:
        self._with_reads.get(connection, {}).pop(name, None)

    def _find_stored(self, stored: Stored, key: str) -> Checkpoint | None:
        assert stored.inventory
        candidates = [stored.inventory.checkpoint]
        with suppress(ValueError):
            candidates.insert(0, from_json(self._disk.read(_file(stored))))
        found = (Checkpoint.from_obj(each) for each in candidates if isinstance(each, dict) and each.get("key") == key)
        return next((each for each in found if each and not each.lookups), None)


def _file(stored: Stored) -> str:
    assert stored.live
    return f"checkpoints/{digest(uid(stored.live))}.json"
