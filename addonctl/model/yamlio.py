"""YAML and JSON, read as kubectl reads them.

Stock loaders disagree with kubectl on scalars (`=`, dates, `12:30`, `1e3`) and expand aliases without
bound, so values are built here from libyaml's events.
"""

import json
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from addonctl.model import limits
from addonctl.model.errors import InvalidInput
from addonctl.model.nesting import too_deep

_WORDS: dict[str, bool | None] = {
    spelling: value
    for value, words in ((True, "y yes on true"), (False, "n no off false"), (None, "null ~"))
    for word in words.split()
    for spelling in (word, word.capitalize(), word.upper())
} | {"": None}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[oO]?[0-7]+|0[bB][01]+|0|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}
_JSON_START = re.compile(r'\s*\{\s*"')
_BLANK = re.compile(r"\s*")
# What a YAML parser refuses or folds when JSON is handed to it, as the API server and Helm do.
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


@dataclass(slots=True)
class Document:
    value: Any
    origin: str
    line: int = 1
    # Keys given twice, with the line of the later one, which wins.
    duplicates: list[tuple[str, int]] = field(default_factory=list)
    # The line of each key and list item, by path. Filled only on request.
    lines: dict[tuple[str | int, ...], int] = field(default_factory=dict)


def parse(data: bytes, origin: str, *, with_lines: bool = False) -> list[Document]:
    """Every non-empty document in `data`. Errors give a place and never quote the text."""
    if len(data) > limits.FILE_BYTES:
        raise InvalidInput(f"{origin} is over the limit of {limits.FILE_BYTES // limits.MIB} MiB for a file.")
    try:
        # Files that are joined each bring their byte order mark.
        text = data.decode(json.detect_encoding(data)).replace("\n\ufeff", "\n")
        documents = _json(text, origin) or list(_Builder(text, origin, with_lines).documents())
    except UnicodeError:
        raise InvalidInput(f"{origin} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        tabbed = any(re.match(r"[ -]*\t", each) for each in text.split("\n")[line : line + 1])
        problem = "a tab is used to indent. Use spaces" if tabbed else f"invalid YAML: {error.problem}"
        if "\xa0" in "".join(text.split("\n")[max(0, line - 1) : line + 1]):
            problem += ". This line or the one before has a no-break space; type a plain one"
        if text.lstrip().startswith("```"):
            problem = "it starts with a Markdown fence. Remove that"
        if "nesting depth" in problem:
            problem = f"nested deeper than the limit of {limits.NESTING}"
        raise InvalidInput(f"{origin}:{line + 1}: {problem}.") from None
    except yaml.YAMLError:
        raise InvalidInput(f"{origin} holds a control character, which YAML does not allow.") from None
    return [document for document in documents if document.value is not None]


def advice_on_duplicate(key: str) -> str:
    return 'Put a line "---" between two documents.' if key in ("apiVersion", "kind") else "Remove one."


def to_json(value: Any) -> bytes:
    """JSON that is also valid YAML: raw UTF-8, since YAML has no surrogate escapes for emoji."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    if not text.isascii() or "\x7f" in text:
        text = _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
    return text.encode(errors="replace")


def _scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    digits = text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        return int(digits, 8 if re.match(r"[-+]?0[0-7]", digits) else 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) < 1e21 else number
    return text


def _json(text: str, origin: str) -> list[Document]:
    """A stream of JSON objects, or nothing if the text is not one: it may still be flow-style YAML."""
    if not _JSON_START.match(text):
        return []
    documents: list[Document] = []
    position, line = 0, 1
    while (start := _BLANK.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        document = Document(None, origin, line + text.count("\n", position, start))
        decoder = json.JSONDecoder(object_pairs_hook=_noting_duplicates(document), parse_constant=str)
        try:
            document.value, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            return []
        if too_deep(document.value):
            raise InvalidInput(f"{origin}:{document.line}: nested deeper than the limit of {limits.NESTING}.")
        line = document.line + text.count("\n", start, position)
        documents.append(document)
    return documents


def _noting_duplicates(document: Document) -> Callable[[list[tuple[str, Any]]], dict[str, Any]]:
    def build(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key, value in pairs:
            if key in mapping:
                document.duplicates.append((key, document.line))
            mapping[key] = value
        return mapping

    return build


class _Builder:
    def __init__(self, text: str, origin: str, with_lines: bool) -> None:
        self._next: Callable[[], Any] = yaml.CBaseLoader(text).get_event
        self._origin = origin
        self._with_lines = with_lines
        self._document = Document(None, origin)
        # Each anchor's value, with the nodes, characters and depth that one use of it adds.
        self._anchors: dict[str, tuple[Any, int, int, int]] = {}
        self._nodes = self._characters = self._aliased = self._deepest = 0

    def documents(self) -> Iterator[Document]:
        while (event := self._next()) is not None:
            if isinstance(event, yaml.DocumentStartEvent):
                first = self._next()
                self._document = Document(None, self._origin, first.start_mark.line + 1)
                self._document.value = self._node(first, 0, ())
                yield self._document

    def _refuse(self, event: Any, problem: str) -> InvalidInput:
        return InvalidInput(f"{self._origin}:{event.start_mark.line + 1}: {problem}.")

    def _node(self, event: Any, depth: int, path: tuple[str | int, ...]) -> Any:
        if type(event) is yaml.AliasEvent:
            return self._alias(event, depth)
        if event.anchor is None:
            return self._value(event, depth, path)
        nodes, characters, deepest = self._nodes, self._characters, self._deepest
        self._deepest = depth
        value = self._value(event, depth, path)
        cost = self._nodes - nodes, self._characters - characters, self._deepest - depth
        self._anchors[event.anchor] = (value, *cost)
        self._deepest = max(deepest, self._deepest)
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise self._refuse(event, "an alias has no anchor. Quote a value that starts with *")
        value, nodes, characters, height = self._anchors[event.anchor]
        self._nodes += nodes
        self._characters += characters
        self._aliased += characters
        if self._aliased > limits.ALIAS_BYTES or self._nodes > limits.YAML_NODES:
            raise self._refuse(event, "aliases expand past the limit")
        self._descend(event, depth + height)
        return value

    def _descend(self, event: Any, depth: int) -> None:
        if depth > limits.NESTING:
            raise self._refuse(event, f"nested deeper than the limit of {limits.NESTING}")
        self._deepest = max(self._deepest, depth)

    def _value(self, event: Any, depth: int, path: tuple[str | int, ...]) -> Any:
        self._nodes += 1
        if self._nodes > limits.YAML_NODES:
            raise self._refuse(event, f"more than the limit of {limits.YAML_NODES:,} values in one file")
        if type(event) is yaml.ScalarEvent:
            self._characters += len(event.value)
            typed = event.tag in _TYPED_TAGS if event.tag else not event.style
            return _scalar(event.value) if typed else event.value
        self._descend(event, depth + 1)
        if type(event) is yaml.MappingStartEvent:
            return self._mapping(depth + 1, path)
        items: list[Any] = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.append(self._node(event, depth + 1, self._locate(event, path, len(items))))
        return items

    def _mapping(self, depth: int, path: tuple[str | int, ...]) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        written: set[str] = set()
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key = self._node(event, depth, path)
            if isinstance(key, dict | list):
                raise self._refuse(event, "a key must be text. Quote it, or render the template first")
            key = key if isinstance(key, str) else json.dumps(key)
            value = self._node(self._next(), depth, self._locate(event, path, key))
            if key == "<<" and not getattr(event, "style", None):
                for merged in reversed(value if isinstance(value, list) else [value]):
                    if not isinstance(merged, dict):
                        raise self._refuse(event, "<< merges mappings only")
                    mapping.update(merged)
                continue
            if key in written:
                self._document.duplicates.append((key, event.start_mark.line + 1))
            written.add(key)
            mapping[key] = value
        return mapping

    def _locate(self, event: Any, path: tuple[str | int, ...], key: str | int) -> tuple[str | int, ...]:
        if not self._with_lines:
            return path
        self._document.lines[(*path, key)] = event.start_mark.line + 1
        return (*path, key)
