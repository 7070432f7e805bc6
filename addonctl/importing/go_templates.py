"""Reading and replacing the words in a Go template's actions. Its text, strings and comments stay as they are."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

_QUOTED = r"""/\*.*?\*/|"(?:\\.|[^"\\\n])*"|`[^`]*`|'(?:\\.|[^'\\\n])+'"""
# An atomic group, since Python before 3.11.5 gets a possessive repeat of this wrong.
_ACTION = re.compile(rf"\{{\{{((?>(?:{_QUOTED}|(?!\s+-\}}\}}|\s*\}}\}}).)*))(\s+-\}}\}}|\s*\}}\}})", re.DOTALL)
_TOKEN = re.compile(rf"{_QUOTED}|[\w.$]+|\s*\||.", re.DOTALL)


class Call(NamedTuple):
    """What takes the place of a function's name, and what follows its last argument."""

    name: str
    after: str = ""


def words(template: str) -> Iterator[str]:
    """Functions, keywords, chains of fields, and strings with their quotes."""
    return (token for body, _ in _ACTION.findall(template) for token in _TOKEN.findall(body) if len(token) > 1)


def unclosed_line(template: str) -> int | None:
    """The line of the first action that does not end."""
    outside = _ACTION.sub(lambda match: "\n" * match[0].count("\n"), template)
    return outside.count("\n", 0, outside.index("{{")) + 1 if "{{" in outside else None


def rewrite(template: str, replace: Callable[[str], Call | None]) -> str:
    return _ACTION.sub(lambda match: "{{" + "".join(_rewritten(match[1], replace)) + match[2], template)


def _rewritten(action: str, replace: Callable[[str], Call | None]) -> Iterator[str]:
    # For each open parenthesis, what is due where its current command ends.
    due = [""]
    for token in _TOKEN.findall(action):
        if token.lstrip() in ("|", ")"):
            yield due.pop() + token
            due += [""] * (token != ")" or not due)
        elif call := replace(token):
            due[-1] += call.after
            yield call.name
        else:
            due += [""] * (token == "(")
            yield token
    yield due[-1]
