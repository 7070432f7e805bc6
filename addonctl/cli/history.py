"""`addonctl history`."""

import json

from addonctl.cli import tables, terminal
from addonctl.cli.results import Exit
from addonctl.cli.settings import Settings
from addonctl.cli.terminal import plain
from addonctl.engine.cluster import Cluster, connect
from addonctl.fleet import history, live
from addonctl.fleet.history import Described
from addonctl.model import revision as revisions
from addonctl.model.objects import Obj, timestamp
from addonctl.model.results import Phase
from addonctl.model.revision import Ending, History
from addonctl.model.schema import check_name

_HEADER = ("NUMBER", "REVISION", "VERSION", "WHEN", "MANAGER", "OUTCOME", "CHANGED")
_MOST_CHANGES = 4
_HEALTH = {Phase.READY: Ending.READY, Phase.PROGRESSING: Ending.UNREADY, Phase.FAILED: Ending.FAILED}


async def run(settings: Settings, addon: str, fleet: str | None, *, everything: bool) -> Exit:
    async with connect(**settings.connection) as cluster:
        connection = cluster._connection
        if fleet is None:
            entries = await _of_the_cluster(cluster, check_name(addon, "an addon's name"))
        else:
            entries = (await live.read_record(connection, fleet, addon)).record.history
        found = await history.described(entries, connection.snapshots(addon, fleet or ""))
    if settings.output == "json":
        print(json.dumps({"addon": addon, "fleet": fleet or "", "history": list(map(_as_obj, found))}, indent=2))
    elif found:
        terminal.show(*tables.table(_HEADER, [_row(each, everything) for each in found]))
    else:
        terminal.show(plain(f"{addon} has no history here. Check --owner, or give --fleet for a Fleet's addon."))
    return Exit.DONE


async def _of_the_cluster(cluster: Cluster, addon: str) -> History:
    """The newest revision's health is not stored, so it is read now."""
    await cluster._connection.discovery()
    inventory = (await cluster._connection.store.load(addon)).inventory
    entries = inventory.history if inventory else ()
    if entries and entries[-1].ending == Ending.APPLIED:
        return revisions.ended(entries, _HEALTH.get((await cluster.status(addon))[addon].phase, Ending.APPLIED))
    return entries


def _as_obj(described: Described) -> Obj:
    entry = described.entry
    return {
        "number": entry.number,
        "revision": entry.revision,
        "version": entry.version,
        "time": timestamp(entry.time),
        "manager": entry.manager,
        "outcome": entry.ending,
        "rollback": entry.rollback,
        "changes": list(described.changes),
    }


def _row(described: Described, everything: bool) -> list[str]:
    changes, more = described.changes, len(described.changes) - _MOST_CHANGES
    if more > 0 and not everything:
        changes = (*changes[:_MOST_CHANGES], f"{more} more")
    found = _as_obj(described)
    return [
        *(str(found[key]) or "-" for key in ("number", "revision", "version", "time", "manager", "outcome")),
        ", ".join(changes),
    ]
