"""What the -f, --state and --regenerate options say."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from addonctl.model import documents, limits
from addonctl.model.addon import Addon
from addonctl.model.errors import InvalidInput
from addonctl.model.state import State


def addons(paths: Sequence[Path]) -> list[Addon]:
    found: list[Addon] = []
    for path in paths:
        found += _from_stdin() if str(path) == "-" else documents.read(path)
    return documents.unique(found)


def _from_stdin() -> list[Addon]:
    if found := documents.parse(sys.stdin.buffer.read(limits.FILE_BYTES + 1), "stdin", Path()):
        return found
    raise InvalidInput("stdin holds no Addon document.")


def states(given: Iterable[str] | None) -> dict[str, State]:
    found: dict[str, State] = {}
    for pair in given or ():
        name, sign, word = pair.partition("=")
        if not sign:
            raise InvalidInput(f'--state takes NAME=STATE, as in "--state velero=enabled", not "{pair}".')
        if found.setdefault(name, State.from_toggle(word)) is not State.from_toggle(word):
            raise InvalidInput(f'--state gives "{name}" two states. Give one.')
    return found


def names(given: Iterable[str] | None) -> list[str]:
    return [name.strip() for listed in given or () for name in listed.split(",")]
