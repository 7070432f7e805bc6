"""Printing. Whatever comes from a user or a cluster is text: never markup, a control sequence or a new line."""

import asyncio
import re
import select
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from addonctl.engine.events import Event, Polling, describe
from addonctl.model.errors import InvalidInput

_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object, style: str = "") -> Text:
    return Text(_CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text)), style)


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, highlight=False, markup=False, emoji=False, soft_wrap=True)


async def agreed(question: str) -> bool:
    """It does not block the event loop, which is what acts on Ctrl-C."""
    if not sys.stdin.isatty():
        raise InvalidInput("there is no terminal to ask on. Give --yes to go ahead.")
    while True:
        print(f"{question} [y/N]: ", end="", file=sys.stderr, flush=True)
        while not select.select([sys.stdin], [], [], 0)[0]:
            await asyncio.sleep(0.05)
        if (answer := sys.stdin.readline().strip().lower()) in ("y", "yes", "n", "no", ""):
            return answer.startswith("y")


@contextmanager
def progress() -> Iterator[Callable[[str, Event], None]]:
    """A live line for each addon on a terminal. Elsewhere, a line each time that one starts to wait."""
    errors, latest = console(stderr=True), dict[str, str]()
    if not errors.is_terminal:

        def log(name: str, event: Event) -> None:
            if isinstance(event, Polling) and latest.get(name) != event.message:
                errors.print(plain(f"{name}: {event.message}"))
                latest[name] = event.message

        yield log
        return

    from rich.console import Group
    from rich.live import Live
    from rich.spinner import Spinner

    spinners = dict[str, Spinner]()

    def show(name: str, event: Event) -> None:
        if not (text := describe(event)):
            return
        line = plain(f"{name}: {text}")
        line.truncate(errors.width - 3, overflow="ellipsis")
        spinners.setdefault(name, Spinner("dots")).update(text=line)

    with Live(console=errors, transient=True, get_renderable=lambda: Group(*list(spinners.values()))):
        yield show
