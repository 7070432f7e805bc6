"""`addonctl audit`."""

import json
from collections.abc import Sequence

from addonctl.cli import audit_text, terminal
from addonctl.cli.results import Exit
from addonctl.cli.settings import Settings
from addonctl.engine.events import Polling
from addonctl.library.cluster import connect
from addonctl.model.fleet import Fleet


async def run(
    settings: Settings, fleet: str | None, given: Sequence[Fleet], only: Sequence[str], *, check: bool, everything: bool
) -> Exit:
    async with connect(**settings.connection) as cluster:
        with terminal.progress() as show:

            def progress(text: str) -> None:
                if terminal.is_terminal(stderr=True):
                    show("audit", Polling(text))

            if fleet is None:
                audit = await cluster.audit(progress=progress)
            else:
                from addonctl.fleet import audit as across

                audit = await across.audit(cluster._connection.client, fleet, given, only, progress)
    if settings.output == "json":
        print(json.dumps(audit.to_dict(), indent=2))
    else:
        terminal.show(*audit_text.lines(audit, everything=everything))
    return Exit.CHANGES if check and not audit.ok else Exit.DONE
