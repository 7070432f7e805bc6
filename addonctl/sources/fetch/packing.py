"""A local source's artifact as bytes, so that it can be rendered after its files have changed."""

import json
import lzma
from itertools import accumulate, pairwise
from pathlib import PurePosixPath

from pydantic import BaseModel

from addonctl.model import limits
from addonctl.model.guard import guard
from addonctl.sources.fetch import chart
from addonctl.sources.fetch.artifact import Artifact

_MEMORY_BYTES = 16 * limits.MIB


class _Header(BaseModel, defer_build=True):
    """One line of JSON. The files follow it, one after the other."""

    sizes: dict[str, int]
    folder: str
    links: dict[str, str]


def pack(artifact: Artifact) -> bytes:
    sizes = {name: len(data) for name, data in artifact.files.items()}
    header = json.dumps({"sizes": sizes, "folder": artifact.folder, "links": dict(artifact.links)})
    return lzma.compress(b"".join([header.encode(), b"\n", *artifact.files.values()]), preset=0)


def unpack(data: bytes, *, is_chart: bool) -> Artifact:
    """With the digest of what it holds now. Raises ValueError or SourceError if it is damaged."""
    try:
        plain = lzma.LZMADecompressor(memlimit=_MEMORY_BYTES).decompress(data, 2 * limits.SOURCE_BYTES)
    except lzma.LZMAError as error:
        raise ValueError(error) from None
    line, _, body = plain.partition(b"\n")
    header = _Header.model_validate(json.loads(line))
    if min(header.sizes.values(), default=0) < 0:
        raise ValueError("a size is negative")
    spans = pairwise(accumulate(header.sizes.values(), initial=0))
    files = {name: body[start:end] for name, (start, end) in zip(header.sizes, spans, strict=True)}
    if not is_chart:
        return Artifact.of_manifests(files)
    if not header.folder:
        return chart.of_archive(b"".join(files.values()), "the stored chart")
    if any(map(leaves_its_folder, (header.folder, *files, *header.links, *header.links.values()))):
        raise ValueError("a name leads outside the chart")
    return chart.identified(Artifact(files, "", folder=header.folder, links=header.links), "the stored chart")


@guard
def leaves_its_folder(name: str) -> bool:
    """A chart is written to disk for Helm, and whoever can write a Secret can have chosen these names."""
    return PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts
