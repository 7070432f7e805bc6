"""History and rollback on one cluster."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from addonctl.engine.events import Event, Polling
from addonctl.engine.request import Request
from addonctl.fleet import history, live, rollback
from addonctl.fleet.history import HistoryItem
from addonctl.fleet.rollback import ClusterRollback
from addonctl.model import revision as revisions
from addonctl.model.results import AddonResult, Phase, Result
from addonctl.model.revision import Ending
from addonctl.model.schema import check_name
from addonctl.model.schemas import ADDON

if TYPE_CHECKING:
    from addonctl.library.cluster import Cluster

_HEALTH = {Phase.READY: Ending.READY, Phase.PROGRESSING: Ending.UNREADY, Phase.FAILED: Ending.FAILED}
_POLL_SECONDS = 0.25


async def history_of(cluster: "Cluster", addon: str, fleet: str | None) -> list[HistoryItem]:
    connection = cluster._connection
    if fleet is not None:
        entries = (await live.read_record(connection, fleet, addon)).record.history
        return await history.described(entries, connection.snapshots(addon, fleet))
    await connection.discovery()
    inventory = (await connection.store.load(check_name(addon, "an addon's name"))).inventory
    entries = inventory.history if inventory else ()
    # The newest revision's health is not stored, so it is read now.
    if entries and entries[-1].ending == Ending.APPLIED:
        entries = revisions.ended(entries, _HEALTH.get((await cluster.status(addon))[addon].phase, Ending.APPLIED))
    return await history.described(entries, connection.snapshots(addon))


async def preview(cluster: "Cluster", found: ClusterRollback) -> Result:
    return only(found.inventory.addon, await cluster._run_once(Request(found.assignments, preview=True, force=True)))


def is_hopeless(planned: Result) -> bool:
    """A revision that has failed shows as failed in the plan that would replace it."""
    return any(each.phase is Phase.BLOCKED or (each.phase is Phase.FAILED and not each.changed) for each in planned)


async def roll_back(
    cluster: "Cluster",
    found: ClusterRollback,
    listener: Callable[[str, Event], None],
    *,
    wait: bool,
    timeout: float,
    force: bool,
) -> Result:
    name = found.inventory.addon
    await rollback.begin(cluster._connection, found)
    if found.held_off is None or force:
        return only(
            name, await cluster._run(Request(found.assignments, force=force), listener, wait=wait, timeout=timeout)
        )
    listener(name, Polling("waiting for the controller."))
    return Result((await _by_the_controller(cluster, found, timeout, wait=wait),))


def only(name: str, result: Result) -> Result:
    return Result(tuple(each for each in result if each.name == name))


async def _by_the_controller(cluster: "Cluster", found: ClusterRollback, timeout: float, *, wait: bool) -> AddonResult:
    """The Addon's status shows when the controller has followed the record."""
    name, revision = found.inventory.addon, found.entry.revision
    warning, ends = rollback.held_back_warning(revision), asyncio.get_running_loop().time() + timeout
    while True:
        status = (await live.document(cluster._connection, ADDON, name)).get("status") or {}
        settled = status.get("phase") != Phase.PROGRESSING or (status.get("revision") == revision and not wait)
        done = settled and warning in status.get("warnings", ())
        if done or asyncio.get_running_loop().time() >= ends:
            break
        await asyncio.sleep(_POLL_SECONDS)
    result = replace((await cluster.status(name))[name], warnings=(warning,))
    if done:
        return replace(result, phase=Phase(status["phase"]), message=status["message"])
    message = f"timed out after {timeout:g}s. The rollback is recorded, and goes on while the controller runs."
    return replace(result, phase=Phase.PROGRESSING, timed_out=True, message=message)
