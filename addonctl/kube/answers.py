"""Reading what a cluster answers, within the limits on size and nesting."""

import re
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from typing import Any

from pydantic_core import from_json

from addonctl.kube.errors import AnswerTooDeep, AnswerTooLarge
from addonctl.model import limits
from addonctl.model.guard import guard
from addonctl.model.nesting import too_deep
from addonctl.model.objects import dig

_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', re.DOTALL)


@guard
def check_size(size: int, subject: str) -> None:
    if size > limits.ANSWER_BYTES:
        raise AnswerTooLarge(f"{subject}: the answer is over the limit of {limits.ANSWER_BYTES // limits.MIB} MiB.")


async def whole(chunks: AsyncIterator[bytes], subject: str) -> bytes:
    parts, size = [], 0
    async for chunk in chunks:
        check_size(size := size + len(chunk), subject)
        parts.append(chunk)
    return b"".join(parts)


async def lines(chunks: AsyncIterator[bytes], subject: str) -> AsyncGenerator[bytes, None]:
    """aiohttp's own line reader stops at 4 MiB, and a legal ConfigMap can give 6."""
    begun = bytearray()
    async for chunk in chunks:
        first, *others = chunk.split(b"\n")
        begun += first
        check_size(len(begun), subject)
        if others:
            for line in filter(None, (bytes(begun), *others[:-1])):
                yield line
            begun = bytearray(others[-1])


def decode(data: bytes, subject: str, *, truncate: bool = False) -> Any:
    """Raises ValueError for what is not JSON.

    With `truncate`, whatever lies past the limit on nesting becomes null, so that one object does not spoil a whole
    list or watch. Nothing of such an object may be written back.
    """
    try:
        return from_json(data)
    except ValueError as error:
        # The parser has no error type of its own for this, and its limit is ANSWER_NESTING.
        if not str(error).startswith("recursion limit"):
            raise
    if truncate:
        return from_json(_truncated(data))
    raise AnswerTooDeep(
        f"{subject}: {_deepest_item(data)} is nested deeper than the limit of {limits.ANSWER_NESTING}. "
        "Remove that part of it."
    )


def _deepest_item(data: bytes) -> str:
    """Its name, if the answer is a list."""
    try:
        items = [each for each in dig(from_json(_truncated(data)), "items") if too_deep(each)]
        return "/".join(filter(None, (items[0]["metadata"].get("namespace"), items[0]["metadata"]["name"])))
    except (ValueError, TypeError, LookupError, AttributeError):
        return "the answer"


def _truncated(data: bytes) -> bytes:
    parts, depth, kept_from = [], 0, 0
    for token in _TOKEN.finditer(data):
        if token[0] in b"[{":
            depth += 1
            if depth == limits.ANSWER_NESTING:
                parts += [data[kept_from : token.start()], b"null"]
        elif token[0] in b"]}":
            if depth == limits.ANSWER_NESTING:
                kept_from = token.end()
            depth -= 1
    return b"".join([*parts, data[kept_from:] if depth == 0 else b""])


def warnings(headers: Iterable[str]) -> list[str]:
    """The texts of `Warning` headers, which look like `299 - "text"`."""
    found = (text for header in headers for text in re.findall(r'299 \S+ "((?:[^"\\]|\\.)*)"', header))
    return [re.sub(r"\\(.)", r"\1", text) for text in found]
