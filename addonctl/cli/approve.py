"""`addonctl approve`."""

import json
from collections.abc import Iterator
from dataclasses import asdict

from addonctl.cli import terminal
from addonctl.cli.results import Exit, complain
from addonctl.cli.settings import Settings
from addonctl.cli.terminal import plain
from addonctl.fleet import approval
from addonctl.fleet.approval import Waiting
from addonctl.fleet.live import RolloutHandle
from addonctl.library.cluster import connect
from addonctl.model.results import release_name


async def run(settings: Settings, fleet: str, addon: str, revision: str | None, *, yes: bool) -> Exit:
    async with connect(**settings.connection) as cluster:
        waiting = await approval.find(handle := RolloutHandle(cluster._connection, fleet, addon))
        if revision not in (None, waiting.revision):
            complain(f'addonctl: {addon} is at revision {waiting.revision}, not "{revision}". Nothing is approved.')
            return Exit.BLOCKED
        if due := waiting.due:
            terminal.show(*_lines(waiting), stderr=settings.output == "json")
            if not (yes or await terminal.agreed("Approve this?")):
                return Exit.FAILED
            if not await approval.approve(handle, waiting):
                complain(f"addonctl: {addon} has changed since that was shown. Nothing is approved. Run it again.")
                return Exit.BLOCKED
    if settings.output == "json":
        print(json.dumps(asdict(waiting) | {"approved": due}, indent=2))
    else:
        terminal.show(plain("Approved." if due else f"Nothing of {addon} waits for an approval in {fleet}.", "bold"))
    return Exit.DONE


def _lines(waiting: Waiting) -> Iterator[str]:
    if waiting.halted:
        cause = ", since its record was lost" if waiting.lost else ""
        yield plain(f"The rollout of {waiting.addon} revision {waiting.revision} has halted{cause}.", "bold")
        yield from (plain("  failed     ", "red") + plain(name) for name in waiting.failed)
        yield plain("Once approved, it goes on to the other clusters. A new failure halts it again.")
    if waiting.stage:
        release = release_name(waiting.version, waiting.revision)
        yield plain(f"{waiting.addon} {release} waits for an approval of the stage {waiting.stage}.", "bold")
        yield plain("Once approved, its clusters are upgraded, within its windows if it has any.")
    if waiting.removals:
        yield plain(f"The removal of {waiting.addon} is held on these clusters ({len(waiting.removals)}):", "bold")
        yield from (plain("  remove     ", "red") + plain(name) for name in waiting.removals)
