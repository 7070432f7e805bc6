"""One rollout's documents and record on the management cluster, as a command or a host reads and changes them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from addonctl.engine.connection import ClusterConnection
from addonctl.engine.snapshots import Snapshots
from addonctl.fleet import entries, records
from addonctl.fleet.record import Record
from addonctl.fleet.records import StoredRollout
from addonctl.kube.errors import ApiError
from addonctl.model import documents
from addonctl.model.addon import Addon
from addonctl.model.errors import ClusterError, InvalidInput
from addonctl.model.fleet import Fleet
from addonctl.model.objects import GroupKind, Obj, Ref
from addonctl.model.revision import Revision, spec_of
from addonctl.model.schema import check_name
from addonctl.model.schemas import ADDON, FLEET
from addonctl.model.text import option

# The controller writes the same record.
_ATTEMPTS = 10


@dataclass(frozen=True, slots=True)
class LiveRollout:
    fleet: Fleet
    stored: StoredRollout
    # The documents' revision, which may be ahead of the record's.
    latest: str


@dataclass(frozen=True, slots=True)
class RolloutHandle:
    management: ClusterConnection
    fleet: str
    addon: str
    # Gives the documents as they are now. Default: from the management cluster.
    documents: Callable[[], tuple[Fleet, Addon]] | None = None

    @property
    def snapshots(self) -> Snapshots:
        return self.management.snapshots(self.addon, self.fleet)

    def now(self) -> float:
        return self.management.client.http.server_time()

    async def read(self) -> LiveRollout:
        fleet, addon = self.documents() if self.documents else await self._stored_documents()
        entry, stored = fleet.entry(self.addon), await read_record(self.management, self.fleet, self.addon)
        # An invalid entry makes no revision.
        if entry is None or self.addon in fleet._invalid:
            return LiveRollout(fleet, stored, stored.record.latest)
        return LiveRollout(
            fleet, stored, stored.record.name_of(Revision(spec_of(addon), entries.without_toggle(entry)))
        )

    async def _stored_documents(self) -> tuple[Fleet, Addon]:
        fleet = entries.read(await document(self.management, FLEET, self.fleet))
        if fleet.entry(check_name(self.addon, "an addon's name")) is None:
            raise InvalidInput(f'the Fleet "{self.fleet}" does not list the addon "{self.addon}".')
        return fleet, await read_addon(self.management, self.addon)

    async def update(self, change: Callable[[LiveRollout], Record | None]) -> bool:
        """False if `change` gives None. Nothing is written then."""
        for _ in range(_ATTEMPTS):
            rollout = await self.read()
            if (record := change(rollout)) is None:
                return False
            try:
                if record != rollout.stored.record:
                    await records.save(self.management, (self.fleet, self.addon), record, rollout.stored)
                return True
            except ApiError as error:
                if not error.raced:
                    raise
        raise ClusterError("the rollout record keeps changing. Try again.")


async def read_record(management: ClusterConnection, fleet: str, addon: str) -> StoredRollout:
    await management.discovery(60)
    names = check_name(fleet, "a Fleet's name"), check_name(addon, "an addon's name")
    if stored := await records.load(management, *names):
        return stored
    ref = records.ref_of(management.installation, *names)
    advice = f"Check the names and {option('owner')}, and that the controller runs."
    raise InvalidInput(f"there is no rollout record {ref}. {advice}")


async def read_addon(management: ClusterConnection, name: str) -> Addon:
    return documents.addon_of(name, (await document(management, ADDON, name)).get("spec") or {}, Path())


async def document(management: ClusterConnection, kind: GroupKind, name: str) -> Obj:
    await management.discovery(60)
    whose = "a Fleet's name" if kind == FLEET else "an addon's name"
    if (live := await management.client.get(Ref(*kind, "", check_name(name, whose)))) is None:
        raise InvalidInput(f'there is no {kind[1]} "{name}". See "kubectl get {kind[1].lower()}s.addonctl.dev".')
    return live
