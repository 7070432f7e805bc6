"""Stored records are gzipped JSON. Anyone who can write a Secret can have written one."""

import zlib

from pydantic_core import from_json

from addonctl.model import limits
from addonctl.model.objects import Obj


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
