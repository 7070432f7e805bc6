"""A result as text: a change table for each addon, diffs, and a totals line."""

import difflib
import json
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from addonctl.cli.terminal import plain
from addonctl.model.objects import CRD
from addonctl.model.results import (
    PAST,
    Action,
    AddonResult,
    FieldChange,
    Phase,
    Reason,
    ResourceResult,
    Result,
    ref_of,
    release_name,
)
from addonctl.model.text import counted

_ACTIONS = {
    Action.CREATE: "green",
    Action.UPDATE: "yellow",
    Action.ADOPT: "cyan",
    Action.DELETE: "red",
    Action.KEEP: "blue",
    Action.SKIP: "magenta",
    Action.UNCHANGED: "dim",
}
PHASES: dict[str, str] = {
    Phase.READY: "green",
    Phase.REMOVED: "green",
    Phase.PROGRESSING: "yellow",
    Phase.UNMANAGED: "dim",
}
_FOLD_FROM = 4
_LONGEST_VALUE = 160
_INDENT = " " * 13


@dataclass(frozen=True, slots=True)
class View:
    # Nothing has been written: the actions are what a pass would do.
    preview: bool = False
    fold: bool = False
    everything: bool = False
    full_diff: bool = False


def lines(result: Result, view: View) -> Iterator[str]:
    for addon in result:
        yield from _addon(addon, view)
    rows = [each for addon in result for each in addon.resources]
    totals, blocking = Counter(each.action for each in rows if not each.blocking), sum(each.blocking for each in rows)
    words = [f"{blocking} blocking"] * bool(blocking) + [
        f"{totals[action]} {f'to {action.value}' if view.preview and action is not Action.UNCHANGED else done}"
        for action, done in PAST.items()
        if totals[action]
    ]
    nothing = "Nothing to write" if view.preview else "Nothing written"
    yield plain(". ".join(filter(None, ["" if result.changed else nothing, ", ".join(words)])) + ".", "bold")


def _addon(addon: AddonResult, view: View) -> Iterator[str]:
    state = "" if addon.phase is Phase.UNMANAGED else f" ({addon.state})"
    phase = (
        "has changes" if view.preview and addon.changed and addon.phase is Phase.PROGRESSING else f"is {addon.phase}"
    )
    yield (
        plain(addon.name, "bold")
        + plain(f"{state} ")
        + plain(phase, PHASES.get(addon.phase, "bold red"))
        + plain(f": {addon.message}" if addon.message else "")
    )
    if addon.driver:
        yield plain("  driver     ", "dim") + plain(addon.driver)
    if addon.revision:
        yield plain("  revision   ", "dim") + plain(release_name(addon.version, addon.revision))
    shown = [each for each in addon.resources if view.everything or _notable(each)]
    order = list(_ACTIONS)
    shown.sort(
        key=lambda each: (
            not each.blocking,
            order.index(each.action),
            each.reason or "",
            each.kind,
            each.message,
        )
    )
    for _, alike in groupby(shown, key=lambda each: (each.action, each.reason, _note(each, addon))):
        rows = list(alike)
        for _, same_kind in groupby(rows, key=lambda each: each.kind):
            yield from _rows(list(same_kind), view)
        if note := _note(rows[0], addon):
            yield plain(f"{_INDENT}{'Each' if len(rows) > 1 else 'It'} {note.rstrip('.')}.", "dim")
    for warning in addon.warnings:
        yield plain("  warning    ", "yellow") + plain(warning)
    for number, line in enumerate(addon.notes.splitlines()):
        yield (plain(_INDENT if number else "  notes      ", "dim") + plain(line.expandtabs())).rstrip()
    yield ""


def _notable(resource: ResourceResult) -> bool:
    return resource.action is not Action.UNCHANGED or bool(resource.frozen or resource.message)


def _note(resource: ResourceResult, addon: AddonResult) -> str:
    """The addon's own message already says why an object blocks or was rejected."""
    return (
        ""
        if resource.blocking or (resource.reason is Reason.REJECTED and resource.message in addon.message)
        else resource.message
    )


def _rows(rows: Sequence[ResourceResult], view: View) -> Iterator[str]:
    first = rows[0]
    word, style = ("blocks", "bold red") if first.blocking else (first.action.value, _ACTIONS[first.action])
    action, reason = (
        plain(f"  {word:<11}", style),
        plain(f"  ({first.reason})" if first.reason else "", "dim"),
    )
    plainly = [each for each in rows if not (each.diff or each.frozen or each.blocking)]
    if view.fold and not view.everything and len(plainly) >= _FOLD_FROM:
        yield (action + plain(f"{len(plainly)} x {first.kind}: {plainly[0].name}, {plainly[1].name}, ...") + reason)
        rows = [each for each in rows if each.diff or each.frozen or each.blocking]
    for each in rows:
        yield action + plain(each) + reason
        if ref_of(each).group_kind == CRD and len(each.diff) > _FOLD_FROM and not view.full_diff:
            added, removed = (sum(getattr(c, side) is None for c in each.diff) for side in ("before", "after"))
            summary = f"{counted(added, 'field')} added, {removed} removed, {len(each.diff) - added - removed} changed"
            yield plain(f"{_INDENT}{summary}; --full-diff shows them.", "dim")
        else:
            for change in each.diff:
                yield from _change(change, view)
        if each.frozen:
            yield plain(f"{_INDENT}= generated, and left as it is: {', '.join(each.frozen)}", "dim")


def _change(change: FieldChange, view: View) -> Iterator[str]:
    sides: list[Any] = [json.loads(side) if side and side[0] == '"' else None for side in (change.before, change.after)]
    if all(isinstance(side, str) for side in sides) and any("\n" in side for side in sides):
        yield plain(f"{_INDENT}~ {change.path}:", "yellow")
        for line in list(difflib.unified_diff(sides[0].splitlines(), sides[1].splitlines(), n=1, lineterm=""))[2:]:
            yield plain(f"{_INDENT}  {_cut(line, view)}", {"+": "green", "-": "red"}.get(line[0], "dim"))
    elif change.before is None:
        yield plain(f"{_INDENT}+ {change.path}: {_cut(change.after, view)}", "green")
    elif change.after is None:
        yield plain(f"{_INDENT}- {change.path}: {_cut(change.before, view)}", "red")
    else:
        yield plain(f"{_INDENT}~ {change.path}: {_cut(change.before, view)} -> {_cut(change.after, view)}", "yellow")


def _cut(text: str | None, view: View) -> str:
    text = text or ""
    return text if view.full_diff or len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."


def table(header: Sequence[str], rows: Sequence[Sequence[str]], phases: Container[int] = ()) -> Iterator[str]:
    """`phases` are the columns whose cells begin with a phase."""
    widths = [max(len(plain(cell)) for cell in column) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        colours = (PHASES.get(cell.partition(" ")[0], "red") * (index in phases) for index, cell in enumerate(row))
        cells = zip(row, ["bold"] * len(row) if row is header else colours, widths, strict=True)
        yield "  ".join(plain(cell, style) + " " * (width - len(plain(cell))) for cell, style, width in cells).rstrip()
