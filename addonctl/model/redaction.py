"""Keeping secret values out of text that others wrote: errors from Helm and the API server, and diffs."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

HIDDEN = "(redacted)"
# Shorter text turns up by chance in every message.
_SHORTEST = 4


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


def _in_base64(text: str) -> Iterator[str]:
    """Alone, and inside longer text such as "user:password", where it can start at any of three offsets."""
    data = text.encode(errors="replace")
    yield base64.b64encode(data).decode()
    for skipped in range(3):
        whole = data[skipped:][: (len(data) - skipped) // 3 * 3]
        if len(whole) > _SHORTEST:
            yield base64.b64encode(whole).decode()


class Redactor:
    """Knows each secret as it is, line by line, in base64 and with JSON's escapes."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.secrets = frozenset(secret for secret in secrets if secret)
        forms: set[str] = set()
        for secret in self.secrets:
            for part in (secret, *map(str.strip, secret.splitlines())):
                if len(part) >= _SHORTEST:
                    forms |= {part, json.dumps(part, ensure_ascii=False)[1:-1], *_in_base64(part)}
        self._forms = sorted(forms, key=len, reverse=True)

    def __repr__(self) -> str:
        return "Redactor()"

    def scrub(self, text: str) -> str:
        for form in self._forms:
            text = text.replace(form, "\0")
        # With the base64 around it, which holds its first and last bytes.
        return re.sub(r"[A-Za-z0-9+/]{0,3}\0+([A-Za-z0-9+/]{1,3}=*)?", HIDDEN, text)

    def finds(self, value: Any) -> bool:
        return bool(self.secrets) and any(
            text in self.secrets or any(form in text for form in self._forms) for text in strings_in(value)
        )
