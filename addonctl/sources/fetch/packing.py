"""A local source's artifact as bytes, so that it can be rendered after its files have changed."""

import io
import json
import lzma
from dataclasses import replace
from pathlib import PurePosixPath

from pydantic import BaseModel, NonNegativeInt

from addonctl.model import limits
from addonctl.model.addon import Addon
from addonctl.model.guard import guard
from addonctl.model.revision import is_from_files
from addonctl.sources.fetch import chart
from addonctl.sources.fetch.artifact import Artifact

_MEMORY_BYTES = 16 * limits.MIB


class _Header(BaseModel, defer_build=True):
    """One line of JSON. The files follow it one after the other, and then the values files."""

    sizes: dict[str, NonNegativeInt]
    values: dict[str, NonNegativeInt]
    folder: str
    links: dict[str, str]


def worth_storing(addon: Addon, artifact: Artifact) -> Artifact | None:
    """A remote chart can be downloaded again."""
    if is_from_files(addon):
        return artifact
    return Artifact({}, "", values=artifact.values) if artifact.values else None


def pack(artifact: Artifact) -> bytes:
    sizes, values = ({name: len(data) for name, data in each.items()} for each in (artifact.files, artifact.values))
    header = json.dumps({"sizes": sizes, "values": values, "folder": artifact.folder, "links": dict(artifact.links)})
    parts = [header.encode(), b"\n", *artifact.files.values(), *artifact.values.values()]
    return lzma.compress(b"".join(parts), preset=0)


def unpack(data: bytes, *, is_chart: bool) -> Artifact:
    """With the digest of what it holds now. Raises ValueError or SourceError if it is damaged."""
    try:
        plain = io.BytesIO(lzma.LZMADecompressor(memlimit=_MEMORY_BYTES).decompress(data, 2 * limits.SOURCE_BYTES))
    except lzma.LZMAError as error:
        raise ValueError(error) from None
    header = _Header.model_validate(json.loads(plain.readline()))
    files, values = (
        {name: plain.read(min(size, limits.SOURCE_BYTES)) for name, size in each.items()}
        for each in (header.sizes, header.values)
    )
    content = _chart(header, files) if is_chart and files else Artifact.of_manifests(files)
    return replace(content, values=values)


def _chart(header: _Header, files: dict[str, bytes]) -> Artifact:
    if not header.folder:
        return chart.of_archive(b"".join(files.values()), "the stored chart")
    if any(map(leaves_its_folder, (header.folder, *files, *header.links, *header.links.values()))):
        raise ValueError("a name leads outside the chart")
    return chart.identified(Artifact(files, "", folder=header.folder, links=header.links), "the stored chart")


@guard
def leaves_its_folder(name: str) -> bool:
    """A chart is written to disk for Helm, and whoever can write a Secret can have chosen these names."""
    return PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts
