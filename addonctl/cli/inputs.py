"""What the -f, --state, --cluster and --regenerate options say."""

import os
import select
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from addonctl.model import documents, limits
from addonctl.model.addon import Addon
from addonctl.model.errors import InvalidInput
from addonctl.model.fleet import Fleet
from addonctl.model.state import State


def read(paths: Sequence[Path] | None) -> tuple[list[Addon], list[Fleet]]:
    found, fleets, problems = read_all(paths)
    for problem in problems:
        raise problem
    return found, fleets


def read_all(paths: Sequence[Path] | None) -> tuple[list[Addon], list[Fleet], list[InvalidInput]]:
    """The valid documents, and all that is wrong with the others."""
    found, problems = dict[tuple[str, str], Addon | Fleet](), list[InvalidInput]()
    for path in paths or ():
        try:
            valid, errors = (_from_stdin(), []) if str(path) == "-" else documents.read_all(path)
        except InvalidInput as error:
            valid, errors = [], [error]
        problems += errors
        problems += (documents.named_twice(e) for e in valid if found.setdefault((e.kind, e.name), e) is not e)
    every = found.values()
    return [each for each in every if isinstance(each, Addon)], [e for e in every if isinstance(e, Fleet)], problems


def addons(paths: Sequence[Path] | None) -> list[Addon]:
    found, fleets = read(paths)
    for fleet in fleets:
        raise InvalidInput(
            f'"{fleet.name}" is a Fleet, which only the controller applies. '
            'Preview it with "addonctl plan", then hand it over with "kubectl apply".'
        )
    return found


def _from_stdin() -> list[Addon | Fleet]:
    data = bytearray()
    while len(data) <= limits.FILE_BYTES and (piece := _next_piece()):
        data += piece
    if found := documents.parse(bytes(data), "stdin", Path()):
        return found
    raise InvalidInput("stdin holds no Addon document.")


def states(given: Iterable[str] | None) -> dict[str, State]:
    found: dict[str, State] = {}
    for pair in given or ():
        name, sign, word = pair.partition("=")
        if not sign:
            raise InvalidInput(f'--state takes NAME=STATE, as in "--state velero=enabled", not "{pair}".')
        # A script's variable or a jq filter gives these for a toggle that is absent.
        state = State.from_toggle(None if word.strip().lower() in ("", "null") else word)
        if found.setdefault(name, state) is not state:
            raise InvalidInput(f'--state gives "{name}" two states. Give one.')
    return found


def names(given: Iterable[str] | None) -> list[str]:
    return [name.strip() for listed in given or () for name in listed.split(",")]


def refuse_without_a_fleet(clusters: Sequence[str] | None) -> None:
    if clusters:
        raise InvalidInput("--cluster picks among a Fleet's clusters. For one cluster, give --kubeconfig or --context.")


def _next_piece() -> bytes:
    """Never blocks for long, since Python acts on a Ctrl-C that comes just before a call only after that call."""
    while not select.select([sys.stdin], [], [], 0.2)[0]:
        pass
    return os.read(sys.stdin.fileno(), limits.MIB)
