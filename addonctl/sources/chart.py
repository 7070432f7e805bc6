"""What a chart's files tell before it is rendered: its digest, and what besides values it depends on."""

import hashlib
import io
import re
import tarfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from addonctl.model import files, limits, yamlio
from addonctl.model.errors import InvalidInput, SourceError
from addonctl.model.objects import dig
from addonctl.sources.local import Confinement, Signature, allowed, signature

_LOOKUP = re.compile(rb"lookup\s+[\\\"(.$`]")
_PROBE = re.compile(rb'APIVersions(?:\.Has\s+"([^"\\]+)")?')
_SECONDS = (b"unixEpoch", b".Unix", b".UTC", b"dateInZone", b"date_in_zone")
_ARCHIVE_DEPTH = 8


@dataclass(frozen=True, slots=True)
class Traits:
    lookups: bool = False
    probes: frozenset[str] | None = frozenset()
    # It may print whole seconds in a fixed zone, which two renders side by side would agree on.
    seconds: bool = False
    crd_bytes: int = 0

    @classmethod
    def of(cls, text: bytes) -> "Traits":
        found = _PROBE.findall(text)
        probes = None if b"" in found else frozenset(each.decode(errors="replace") for each in found)
        return cls(_LOOKUP.search(text) is not None, probes, any(word in text for word in _SECONDS))

    def __or__(self, other: "Traits") -> "Traits":
        probes = None if self.probes is None or other.probes is None else self.probes | other.probes
        return Traits(
            self.lookups or other.lookups, probes, self.seconds or other.seconds, self.crd_bytes + other.crd_bytes
        )


@dataclass(frozen=True, slots=True)
class Chart:
    path: Path
    digest: str
    # Each subchart's, with the values that switch it on; and the chart's own, with none.
    parts: tuple[tuple[Traits, tuple[str, ...]], ...]

    def traits(self, values: Mapping[str, Any]) -> Traits:
        """Without those of the subcharts that these values switch off. Values can hold templates too."""
        found = Traits.of(yamlio.to_json(values))
        for traits, switches in self.parts:
            if not switches or any(dig(values, *each.split(".")) is not False for each in switches):
                found |= traits
        return found


def files_of(path: Path, confinement: Confinement | None) -> Signature:
    allowed(path, confinement)
    if path.is_dir() and not (path / "Chart.yaml").exists():
        raise SourceError(f"{path} has no Chart.yaml, so it is not a chart. Check the path.")
    return signature(files.walk(path, hidden=True) if path.is_dir() else [path], confinement)


def inspect(path: Path, listed: Signature) -> Chart:
    if path.is_dir():
        found = (("/".join(file.parts[len(path.parts) :]), files.read(file)) for file, *_ in listed)
    else:
        found = ((name, data) for name, data in _unpack(files.read(path), str(path)))
    digests, traits, manifests, size = [], defaultdict[str, Traits](Traits), dict[str, Any](), 0
    for name, data in _with_subcharts(found, 0):
        size += len(data) + tarfile.BLOCKSIZE
        if size > limits.SOURCE_BYTES or len(data) > limits.FILE_BYTES:
            raise _too_large(str(path))
        digests.append(f"{name} {hashlib.sha256(data).hexdigest()}")
        part, _, inner = name.removeprefix("charts/").partition("/") if name.startswith("charts/") else ("", "", name)
        if inner == "Chart.yaml":
            manifests[part] = _manifest(data)
        # Any file can be a template, since `tpl` renders what `.Files.Get` reads.
        traits[part] |= Traits.of(data) | Traits(crd_bytes=len(data) * ("crds" in name.split("/")[-2:]))
    digest = hashlib.sha256("\n".join(sorted(digests)).encode(errors="replace")).hexdigest()
    return Chart(path, digest, tuple((each, _switches(part, manifests)) for part, each in traits.items()))


def _manifest(data: bytes) -> Any:
    """Helm words what is wrong with one that cannot be read."""
    try:
        (document,) = yamlio.parse(data, "Chart.yaml")
    except (InvalidInput, ValueError):
        return None
    return document.value


def _switches(part: str, manifests: Mapping[str, Any]) -> tuple[str, ...]:
    """The first path of the `condition` of each use of a subchart. Empty if Helm might load it regardless."""
    try:
        uses = [each for each in manifests[""]["dependencies"] if each["name"] == manifests[part]["name"]]
        plain = not any("alias" in each for each in uses)
        return tuple(each["condition"].partition(",")[0] for each in uses) if part and plain else ()
    except (LookupError, TypeError, AttributeError):
        return ()


def _with_subcharts(found: Iterable[tuple[str, bytes]], depth: int) -> Iterator[tuple[str, bytes]]:
    for name, data in found:
        if name.endswith(".tgz") and PurePosixPath(name).parent.name == "charts":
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
