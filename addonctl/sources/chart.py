"""What a chart's files tell before it is rendered: its digest, and what besides values it depends on."""

import hashlib
import io
import re
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from addonctl.model import files, limits
from addonctl.model.errors import SourceError
from addonctl.sources.local import Confinement, Signature, allowed, signature

_LOOKUP = re.compile(rb"lookup\s+[\\\"(.$`]")
_PROBE = re.compile(rb'APIVersions(?:\.Has\s+"([^"\\]+)")?')
_ARCHIVE_DEPTH = 8


@dataclass(frozen=True, slots=True)
class Traits:
    lookups: bool = False
    probes: frozenset[str] | None = frozenset()
    # It prints whole seconds, which two renders side by side would agree on.
    seconds: bool = False

    def with_text(self, text: bytes) -> "Traits":
        found = _PROBE.findall(text)
        known = None if b"" in found else self.probes
        return Traits(
            self.lookups or _LOOKUP.search(text) is not None,
            None if known is None else known | {each.decode(errors="replace") for each in found},
            self.seconds or b"unixEpoch" in text,
        )


@dataclass(frozen=True, slots=True)
class Chart:
    path: Path
    digest: str
    traits: Traits


def files_of(path: Path, confinement: Confinement | None) -> Signature:
    allowed(path, confinement)
    if path.is_dir() and not (path / "Chart.yaml").exists():
        raise SourceError(f"{path} has no Chart.yaml, so it is not a chart. Check the path.")
    return signature(files.walk(path, hidden=True) if path.is_dir() else [path], confinement)


def inspect(path: Path) -> Chart:
    if path.is_dir():
        found = ((file.relative_to(path).as_posix(), files.read(file)) for file in files.walk(path, hidden=True))
    else:
        found = ((name, data) for name, data in _unpack(files.read(path), str(path)))
    digests, traits, size = [], Traits(), 0
    for name, data in _with_subcharts(found, 0):
        size += len(data) + tarfile.BLOCKSIZE
        if size > limits.SOURCE_BYTES or len(data) > limits.FILE_BYTES:
            raise _too_large(str(path))
        digests.append(f"{name} {hashlib.sha256(data).hexdigest()}")
        if not name.endswith(".md") and "crds" not in name.split("/")[-2:]:
            traits = traits.with_text(data)
    return Chart(path, hashlib.sha256("\n".join(sorted(digests)).encode(errors="replace")).hexdigest(), traits)


def _with_subcharts(found: Iterable[tuple[str, bytes]], depth: int) -> Iterator[tuple[str, bytes]]:
    for name, data in found:
        if PurePosixPath(name).match("charts/*.tgz"):
            if depth == _ARCHIVE_DEPTH:
                raise SourceError(f"{name}: subcharts are nested deeper than the limit of {_ARCHIVE_DEPTH}.")
            inner = _with_subcharts(_unpack(data, name), depth + 1)
            yield from ((f"{name}/{each}", content) for each, content in inner)
        else:
            yield name, data


def _unpack(data: bytes, origin: str) -> Iterator[tuple[str, bytes]]:
    try:
        unzip = zlib.decompressobj(wbits=31)
        plain = unzip.decompress(data, limits.SOURCE_BYTES)
        if unzip.unconsumed_tail:
            raise _too_large(origin)
        with tarfile.open(fileobj=io.BytesIO(plain), mode="r:") as archive:
            for member in archive:
                if member.isfile() and not member.issparse() and (file := archive.extractfile(member)):
                    yield member.name.partition("/")[2], file.read()
    except (zlib.error, tarfile.TarError):
        raise SourceError(f"{origin} is not a chart archive (.tgz). Check the path.") from None


def _too_large(origin: str) -> SourceError:
    return SourceError(
        f"{origin} is over the limits for a chart: {limits.SOURCE_BYTES // limits.MIB} MiB unpacked, "
        f"and {limits.FILE_BYTES // limits.MIB} MiB for a file."
    )
