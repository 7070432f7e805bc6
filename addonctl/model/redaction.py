"""Keeping secret values out of text that others wrote: errors from Helm and the API server, and diffs."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from addonctl.model.guard import guard

HIDDEN = "(redacted)"
# Shorter text turns up by chance in every message.
_SHORTEST = 4
_LONGEST_ESCAPED = 4096
_WORD = re.compile(r"[A-Za-z0-9]+")
_ESCAPED = r"(?:\\(?:[uUx][0-9a-fA-F]{2,8}|[abfnrtv])|%[0-9a-fA-F]{2}|&#?\w{2,6};|[^A-Za-z0-9])"


def strings_in(value: Any) -> Iterator[str]:
    """Every text and number among the values of nested data."""
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from strings_in(child)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def decoded(text: str) -> str:
    """The text inside a Secret's base64, or nothing if it is not base64."""
    try:
        return base64.b64decode(text).decode(errors="replace")
    except ValueError:
        return ""


def secrets_of(secret: dict[str, Any]) -> Iterator[str]:
    yield from strings_in(secret.get("stringData"))
    for text in strings_in(secret.get("data")):
        yield from (text, decoded(text))


def with_bare_urls(text: str) -> str:
    """For a library's error. A URL in it may have a proxy's password, or a signature in its query."""
    return re.sub(r"(?<=://)(?:[^/\s]*@)?([^\s?'\"]*)(?:\?\S*[^\s'\",)])?", r"\1", text)


def _in_base64(text: str) -> Iterator[str]:
    """Alone, and inside longer text such as "user:password", where it can start at any of three offsets."""
    data = text.encode(errors="replace")
    yield base64.b64encode(data).decode()
    for skipped in range(3):
        whole = data[skipped:][: (len(data) - skipped) // 3 * 3]
        if len(whole) > _SHORTEST:
            yield base64.b64encode(whole).decode()


def _with_any_escapes(secret: str) -> str:
    """A pattern for the secret's letters and digits, with its other characters escaped in any way."""
    runs = re.findall(r"[A-Za-z0-9]+|[^A-Za-z0-9]+", secret)

    def pattern(index: int, run: str) -> str:
        # A character can become four escapes. At either end, that would take the quotes around it too.
        most = len(run) * (4 if 0 < index < len(runs) - 1 else 1)
        return run if _WORD.match(run) else f"{_ESCAPED}{{1,{most}}}"

    return "".join(pattern(*each) for each in enumerate(runs))


class Redactor:
    """Knows each secret as it is, line by line, in base64, and with the escapes of JSON, Go, URLs and HTML."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.secrets = frozenset(secret for secret in secrets if secret)
        lines = (part for secret in self.secrets for part in (secret, *map(str.strip, secret.splitlines())))
        parts = sorted({part for part in lines if len(part) >= _SHORTEST}, key=len, reverse=True)
        forms = {form for part in parts for form in (part, json.dumps(part)[1:-1], *_in_base64(part))}
        self._forms = sorted(forms, key=len, reverse=True)
        words = {part: _WORD.findall(part) for part in parts if len(part) <= _LONGEST_ESCAPED}
        self._words = {part: each for part, each in words.items() if _SHORTEST <= len("".join(each)) < len(part)}

    def __repr__(self) -> str:
        return "Redactor()"

    def _patterns(self, text: str) -> Iterator[str]:
        """Only those that could match, since compiling one is slow."""
        return (_with_any_escapes(part) for part, words in self._words.items() if all(each in text for each in words))

    @guard
    def _without_escaped_secrets(self, text: str) -> str:
        """The text with a NUL in place of each secret that it quotes with escapes."""
        for pattern in list(self._patterns(text)):
            text = re.sub(pattern, "\0", text)
        return text

    def scrub(self, text: str) -> str:
        text = self._without_escaped_secrets(text)
        for form in self._forms:
            text = text.replace(form, "\0")
        # With the base64 around it, which holds its first and last bytes.
        return re.sub(r"[A-Za-z0-9+/]{0,3}\0+([A-Za-z0-9+/]{1,3}=*)?", HIDDEN, text)

    def finds(self, value: Any) -> bool:
        return bool(self.secrets) and any(
            text in self.secrets
            or any(form in text for form in self._forms)
            or any(re.search(pattern, text) for pattern in self._patterns(text))
            for text in strings_in(value)
        )
