"""Wording that messages share."""

import re
from contextvars import ContextVar

# The CLI sets this, so that a message names its flags. Elsewhere a message names the library's arguments.
IN_A_COMMAND = ContextVar("in_a_command", default=False)

_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def option(name: str) -> str:
    """An argument of the library, or the flag of the same name."""
    return f"--{name.replace('_', '-')}" if IN_A_COMMAND.get() else f'the argument "{name}"'


def fleet_command(verb: str, fleet: str, addon: str) -> str:
    return f'"addonctl {verb} --fleet {fleet} {addon}"' if IN_A_COMMAND.get() else f'"Controller.{verb}"'


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def printable(text: str) -> str:
    """One line, with escapes in place of control characters."""
    return text if text.isprintable() else _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)
