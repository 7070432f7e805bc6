"""`addonctl history`."""

import json
from dataclasses import asdict

from addonctl.cli import tables, terminal
from addonctl.cli.results import Exit
from addonctl.cli.settings import Settings
from addonctl.cli.terminal import plain
from addonctl.fleet.history import HistoryItem
from addonctl.library.cluster import connect

_HEADER = ("NUMBER", "REVISION", "VERSION", "WHEN", "MANAGER", "OUTCOME", "CHANGED")
_MOST_CHANGES = 4


async def run(settings: Settings, addon: str, fleet: str | None, *, everything: bool) -> Exit:
    async with connect(**settings.connection) as cluster:
        found = await cluster.history(addon, fleet=fleet)
    if settings.output == "json":
        print(json.dumps({"addon": addon, "fleet": fleet or "", "history": list(map(asdict, found))}, indent=2))
    elif found:
        terminal.show(*tables.table(_HEADER, [_row(each, everything) for each in found]))
    else:
        terminal.show(plain(f"{addon} has no history here. Check --owner, or give --fleet for a Fleet's addon."))
    return Exit.DONE


def _row(item: HistoryItem, everything: bool) -> list[str]:
    changes, more = item.changes, len(item.changes) - _MOST_CHANGES
    if more > 0 and not everything:
        changes = (*changes[:_MOST_CHANGES], f"{more} more")
    cells = item.number, item.revision, item.version, item.time, item.manager, item.outcome
    return [*(str(each) or "-" for each in cells), ", ".join(changes)]
