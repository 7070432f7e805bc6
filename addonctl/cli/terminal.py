"""Printing. Whatever comes from a user or a cluster is text: never markup, a control sequence or a new line."""

import asyncio
import os
import select
import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import typer

from addonctl.cli.wrapping import wrapped
from addonctl.engine.events import Event, Polling, describe
from addonctl.model.errors import InvalidInput
from addonctl.model.text import printable

# It leaves room for the answer in 80 columns.
_QUESTION_WIDTH = 74
_EFFECTS = ("bold", "dim", "underline")


def plain(text: object, style: str = "") -> str:
    """`style` is any of bold, dim and underline, and a colour."""
    safe = printable(str(text))
    options: dict[str, Any] = dict((word, True) if word in _EFFECTS else ("fg", word) for word in style.split())
    return typer.style(safe, **options) if options and safe else safe


def is_terminal(*, stderr: bool = False) -> bool:
    return bool(os.environ.get("FORCE_COLOR")) or (sys.stderr if stderr else sys.stdout).isatty()


def show(*lines: str, stderr: bool = False) -> None:
    """The lines are made of `plain` parts, so every control sequence in them is a style."""
    styled = is_terminal(stderr=stderr) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    stream = sys.stderr if stderr else sys.stdout
    if stream.isatty() and (width := os.get_terminal_size(stream.fileno()).columns):
        lines = tuple(part for each in lines for part in wrapped(each, width))
    if lines:
        typer.echo("\n".join(lines), err=stderr, color=styled)


async def agreed(question: str) -> bool:
    """It does not block the event loop, which is what acts on Ctrl-C."""
    if not sys.stdin.isatty():
        raise InvalidInput("there is no terminal to ask on. Give --yes to go ahead.")
    while True:
        *earlier, last = textwrap.wrap(f"{question} [y/N]:", _QUESTION_WIDTH, break_on_hyphens=False)
        print(*earlier, f"{last} ", sep="\n", end="", file=sys.stderr, flush=True)
        while not select.select([sys.stdin], [], [], 0)[0]:
            await asyncio.sleep(0.05)
        if (answer := sys.stdin.readline().strip().lower()) in ("y", "yes", "n", "no", ""):
            return answer.startswith("y")


@contextmanager
def progress() -> Iterator[Callable[[str, Event], None]]:
    """A live line for each addon on a terminal. Elsewhere, a line each time that one starts to wait."""
    latest = dict[str, str]()
    if not is_terminal(stderr=True):

        def log(name: str, event: Event) -> None:
            if isinstance(event, Polling) and latest.get(name) != event.message:
                show(plain(f"{name}: {event.message}"), stderr=True)
                latest[name] = event.message

        yield log
        return

    from rich.console import Console, Group
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    errors, spinners = Console(stderr=True), dict[str, Spinner]()

    def update(name: str, event: Event) -> None:
        if not (text := describe(event)):
            return
        line = Text(plain(f"{name}: {text}"))
        line.truncate(errors.width - 3, overflow="ellipsis")
        spinners.setdefault(name, Spinner("dots")).update(text=line)
        # Not before there is something to show: it would erase the prompt of a credential plugin.
        live.start()

    live = Live(console=errors, transient=True, get_renderable=lambda: Group(*list(spinners.values())))
    try:
        yield update
    finally:
        live.stop()
