"""Breaking a long line between words, where a terminal would break it anywhere. Styles pass through."""

import re
from collections.abc import Iterator

_STYLE = re.compile(r"\x1b\[[0-9;]*m")
# A message may end in a command to paste, which has to stay one command.
_COMMAND = re.compile(r"(?:(?<=:) |^ +)(?=kubectl |argocd app |addonctl (?:import|validate) )")
# With the spaces before it. What is in double quotes, such as a short command, counts as one word.
_WORD = re.compile(r' *(?:"[^"]{1,64}"|\S)+')
_ARGUMENT = re.compile(r"(?:'[^']*'|\S)+")
_PART = re.compile(r"[^/.,:=]*[/.,:=]+|[^/.,:=]+")
# The start of a row: a label such as "  warning    ", or only its indent.
_LABEL = re.compile(r" {0,2}\S{1,11} {2,}| +")
_DEEPEST = 13


def wrapped(line: str, width: int) -> Iterator[str]:
    if _length(line) <= width:
        yield line
        return
    label = _LABEL.match(_STYLE.sub("", line))
    indent = " " * (min(label.end(), _DEEPEST) if label else 2)
    text, *command = _COMMAND.split(line, maxsplit=1)
    yield from _filled(_words(text, width - len(indent)), indent, width)
    for each in command:
        first, *rest = _ARGUMENT.findall(each)
        *continued, last = _filled(iter([indent + first, *(f" {word}" for word in rest)]), f"{indent}  ", width - 2)
        yield from (*(f"{part} \\" for part in continued), last)


def _length(text: str) -> int:
    return len(_STYLE.sub("", text))


def _words(text: str, room: int) -> Iterator[str]:
    """A name or an address that no line can hold breaks after a slash, a dot or the like."""
    for word in _WORD.findall(text):
        yield from [word] if _length(word.lstrip()) <= room else _PART.findall(word)


def _filled(words: Iterator[str], indent: str, width: int) -> Iterator[str]:
    line = ""
    for word in words:
        if _STYLE.sub("", line).strip() and _length(line + word) > width:
            yield line
            line = indent + word.lstrip()
        else:
            line += word
    yield from filter(None, [line])
