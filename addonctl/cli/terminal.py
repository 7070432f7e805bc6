"""Printing. Whatever comes from a user or a cluster is text: never markup, never a control sequence."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object, style: str = "") -> Text:
    return Text(_CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text)), style)


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, highlight=False, markup=False, emoji=False, soft_wrap=True)


@contextmanager
def progress() -> Iterator[Callable[[str, str], None]]:
    """A live line for each addon on a terminal. Elsewhere, a line each time that one starts to wait."""
    errors, latest = console(stderr=True), dict[str, str]()
    if not errors.is_terminal:

        def log(name: str, text: str) -> None:
            if text.endswith(".") and latest.get(name) != text:
                errors.print(plain(f"{name}: {text}"))
                latest[name] = text

        yield log
        return

    from rich.console import Group
    from rich.live import Live
    from rich.spinner import Spinner

    spinners = dict[str, Spinner]()

    def show(name: str, text: str) -> None:
        line = plain(f"{name}: {text}")
        line.truncate(errors.width - 3, overflow="ellipsis")
        spinners.setdefault(name, Spinner("dots")).update(text=line)

    with Live(console=errors, transient=True, get_renderable=lambda: Group(*list(spinners.values()))):
        yield show
