"""Preparing a rollback of one cluster or of a Fleet, and recording it for a controller."""

from dataclasses import dataclass
from pathlib import Path

from addonctl.engine.connection import ClusterConnection
from addonctl.fleet import history, live, records, targets
from addonctl.fleet.live import LiveRollout, RolloutHandle
from addonctl.fleet.record import Record, Rollback
from addonctl.model import documents
from addonctl.model.assignment import Assignment
from addonctl.model.errors import RollbackRefused
from addonctl.model.inventory import COMMAND_DRIVER, OWN_DRIVER, Inventory
from addonctl.model.objects import Obj, Ref
from addonctl.model.revision import OWN, HistoryEntry, Pin, Revision, needs_a_pin, spec_of
from addonctl.model.schema import check_name
from addonctl.model.schemas import ADDON
from addonctl.model.state import State
from addonctl.model.text import option

_CHANGED = "it has changed since the plan was shown. Run the command again."


@dataclass(frozen=True, slots=True)
class ClusterRollback:
    entry: HistoryEntry
    revision: Revision
    # The addon, and as unmanaged the ones that it depends on.
    assignments: dict[str, Assignment]
    inventory: Inventory
    # The spec of the enabled Addon that a controller works to, if there is one.
    held_off: Obj | None


async def of_a_cluster(connection: ClusterConnection, name: str, to: str | None, *, force: bool) -> ClusterRollback:
    await connection.discovery()
    inventory = (await connection.store.load(check_name(name, "an addon's name"))).inventory
    if inventory is None or inventory.state is not State.ENABLED:
        raise RollbackRefused(f"it is not installed here. Check its name and {option('owner')}.")
    held_off = await _controllers_spec(connection, inventory, force=force)
    snapshots = connection.snapshots(name)
    entry = history.named(inventory.history, to) if to else await _way_back(connection, inventory, held_off)
    snapshot = await history.snapshot_of(entry, snapshots)
    addon = documents.addon_of(name, snapshot.revision.spec, Path(snapshot.base))
    own = Assignment(
        addon,
        State.ENABLED,
        revision=entry.revision,
        # A stored spec must never bring in whatever lies under its path on this machine.
        pin=entry.pins.get(OWN, Pin("", "")) if needs_a_pin(addon) else None,
        snapshot=snapshots.ref(entry.snapshot).name,
        rollback=True,
    )
    others = {each: Assignment(documents.placeholder(each), State.UNMANAGED) for each in addon.spec.depends_on}
    return ClusterRollback(entry, snapshot.revision, others | {name: own}, inventory, held_off)


async def _controllers_spec(connection: ClusterConnection, inventory: Inventory, *, force: bool) -> Obj | None:
    name, fleet = inventory.addon, inventory.driver.partition("/")[2]
    if fleet:
        command = f'"addonctl rollback --fleet {fleet} {name}"'
        raise RollbackRefused(f"a Fleet drives it. Run {command} on the management cluster, or give it an override.")
    if inventory.driver not in (COMMAND_DRIVER, OWN_DRIVER):
        raise RollbackRefused("a program that embeds addonctl drives it. Roll it back in that program.")
    if inventory.driver == COMMAND_DRIVER and not force:
        return None
    if await connection.client.get(Ref(*ADDON, "", name), metadata_only=True):
        addon = await live.read_addon(connection, name)
        if addon.spec.state is State.ENABLED:
            return spec_of(addon)
    if not force:
        advice = f"Enable that, or give {option('force')}."
        raise RollbackRefused(f"a controller applied it last, and its Addon is not enabled. {advice}")
    return None


async def _way_back(connection: ClusterConnection, inventory: Inventory, held_off: Obj | None) -> HistoryEntry:
    """An Addon whose spec has never reached the cluster goes back to what the cluster has."""
    last = inventory.history[-1] if inventory.history else None
    if held_off is not None and last and last.was_applied_whole and not last.rollback:
        snapshot = await connection.snapshots(inventory.addon).load(last)
        if snapshot and snapshot.revision.spec != held_off:
            return last
    return history.previous(inventory.history)


async def begin(connection: ClusterConnection, shown: ClusterRollback) -> None:
    """Under a controller, this is all that it takes: that follows the record, and the Addon stays as it is."""
    name = shown.inventory.addon
    now = (await connection.store.load(name)).inventory
    if now is None or [each.number for each in now.history] != [each.number for each in shown.inventory.history]:
        raise RollbackRefused(_CHANGED)
    if shown.held_off is None:
        return
    if spec_of(await live.read_addon(connection, name)) != shown.held_off:
        raise RollbackRefused(_CHANGED)
    latest, to = Revision(shown.held_off), shown.entry.revision
    record = Record(to, {}, latest=latest.name, rollback=Rollback(latest.name, to))
    record = record.with_revision(latest.name, latest).with_revision(to, shown.revision)
    await records.save(connection, ("", name), record, await records.load(connection, "", name))


def held_back_warning(revision: str) -> str:
    return f"it is rolled back to revision {revision}, which holds until its spec changes."


@dataclass(frozen=True, slots=True)
class FleetRollback:
    rollout: LiveRollout
    name: str
    revision: Revision

    def applied_to(self, record: Record, now: float) -> Record:
        return targets.rolled_back(record.with_revision(self.name, self.revision), self.name, COMMAND_DRIVER, now)


async def of_a_fleet(handle: RolloutHandle, to: str | None) -> FleetRollback:
    rollout = await handle.read()
    record = rollout.stored.record
    if rollout.latest != record.latest:
        raise RollbackRefused("its newest change is no revision yet. See the Fleet's status, or undo that change.")
    if to is None and record.is_held_back:
        name = record.target
    elif to is None and record.good not in ("", record.target):
        name = record.good
    else:
        entry = history.named(record.history, to) if to else history.previous(record.history)
        if (name := entry.revision) not in record.specs:
            snapshot = await history.snapshot_of(entry, handle.snapshots)
            return FleetRollback(rollout, name, snapshot.revision)
    return FleetRollback(rollout, name, record.revision(name))


async def begin_in_fleet(handle: RolloutHandle, shown: FleetRollback) -> None:
    before = shown.rollout.stored.record

    def change(rollout: LiveRollout) -> Record | None:
        record = rollout.stored.record
        as_shown = rollout.latest == record.latest == before.latest and record.target in (before.target, shown.name)
        return shown.applied_to(record, handle.now()) if as_shown else None

    if not await handle.update(change):
        raise RollbackRefused(_CHANGED)
