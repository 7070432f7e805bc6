"""Stored records are gzipped JSON. Anyone who can write a Secret can have written one."""

import gzip
import json
import zlib

from pydantic_core import from_json

from addonctl.model import limits
from addonctl.model.objects import Obj


def write_json(stored: Obj) -> bytes:
    """Without a time in the header, so that the same record gives the same bytes."""
    return gzip.compress(json.dumps(stored, separators=(",", ":")).encode(), compresslevel=6, mtime=0)


def read_json(data: bytes) -> Obj:
    """Raises ValueError for anything but a whole JSON object within the limits on size and nesting."""
    unzip = zlib.decompressobj(wbits=31)
    try:
        stored = from_json(unzip.decompress(data, limits.SOURCE_BYTES))
    except zlib.error as error:
        raise ValueError(error) from None
    if not (unzip.eof and isinstance(stored, dict)):
        raise ValueError("not a whole JSON object")
    return stored
