"""Printing a result, and the exit code that it gives."""

import json
from enum import IntEnum

from addonctl.cli import tables, terminal
from addonctl.model.results import Phase, Result


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    BLOCKED = 3
    CHANGES = 4


def exit_code(result: Result, *, check: bool = False) -> Exit:
    if any(addon.phase is Phase.FAILED or addon.timed_out for addon in result):
        return Exit.FAILED
    if any(addon.phase is Phase.BLOCKED for addon in result):
        return Exit.BLOCKED
    return Exit.CHANGES if check and result.changed else Exit.DONE


def show(
    result: Result,
    output: str,
    *,
    preview: bool = False,
    everything: bool = False,
    full_diff: bool = False,
    stderr: bool = False,
) -> None:
    if output == "json":
        print(json.dumps(result.to_dict(), indent=2))
        for addon in (addon for addon in result if addon.timed_out or addon.phase in (Phase.FAILED, Phase.BLOCKED)):
            complain(f"{addon.name} is {addon.phase}: {addon.message}")
        return
    view = tables.View(preview, terminal.is_terminal(stderr=stderr), everything, full_diff)
    terminal.show(*tables.lines(result, view), stderr=stderr)


def complain(*lines: str) -> None:
    terminal.show(*map(terminal.plain, lines), stderr=True)
