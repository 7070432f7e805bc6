"""A chart's folder or archive as an artifact."""

import hashlib
import io
import tarfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from addonctl.model import files, limits, yamlio
from addonctl.model.errors import AddonctlError, InvalidInput, SourceError
from addonctl.model.objects import dig
from addonctl.sources.fetch import helmignore
from addonctl.sources.fetch.artifact import Artifact
from addonctl.sources.fetch.local import Confinement, Signature, allowed, check_regular, signature

_ARCHIVE = "chart.tgz"
_ARCHIVE_DEPTH = 8


class Listing(NamedTuple):
    """Changes whenever a local chart does."""

    files: Signature
    links: tuple[tuple[Path, Path], ...] = ()
    ignored: Signature = ()


def files_of(path: Path, confinement: Confinement | None) -> Listing:
    if not allowed(path, confinement).is_dir():
        return Listing(signature([path], confinement))
    if not (path / "Chart.yaml").exists():
        raise SourceError(f"{path} has no Chart.yaml, so it is not a chart. Check the path.")
    links = dict[Path, Path]()
    found = list(files.walk(path, hidden=True, repeated=links.__setitem__))
    own_rules = path / ".helmignore"
    rules = helmignore.Rules(files.read(allowed(own_rules, confinement)) if own_rules.is_file() else b"")
    ignored = {file for file in found if file != own_rules and rules.ignores(PurePosixPath(_inside(path, file)))}
    used = signature(check_regular(file for file in found if file not in ignored), confinement)
    with suppress(AddonctlError):
        return Listing(used, tuple(links.items()), signature(check_regular(sorted(ignored)), confinement))
    return Listing(used, tuple(links.items()))


def read(path: Path, listing: Listing) -> Artifact:
    if not path.is_dir():
        return of_archive(files.read(path), str(path))
    links = {_inside(path, link): _inside(path, target) for link, target in listing.links}
    unread = Artifact({}, "", folder=path.resolve().name or "chart", links=links)
    artifact = identified(replace(unread, files=_read_all(path, listing.files)), str(path))
    if listing.ignored:
        with suppress(AddonctlError):
            whole = replace(unread, files={**artifact.files, **_read_all(path, listing.ignored)})
            return replace(artifact, unfiltered_digest=identified(whole, str(path)).digest)
    return artifact


def _read_all(path: Path, listed: Signature) -> dict[str, bytes]:
    if sum(size for _, size, *_ in listed) > limits.SOURCE_BYTES:
        raise _too_large(str(path))
    return {_inside(path, file): files.read(file) for file, *_ in listed}


def _inside(path: Path, file: Path) -> str:
    return "/".join(file.parts[len(path.parts) :])


def with_files(artifact: Artifact, added: Mapping[str, bytes]) -> Artifact:
    """An archive stays one, so that its files' names never reach a file system."""
    if artifact.folder or not added:
        return replace(artifact, files={**artifact.files, **added})
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        for name, data in (*_unpack(artifact.files[_ARCHIVE], "the chart"), *added.items()):
            member = tarfile.TarInfo(f"chart/{name}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return replace(artifact, files={_ARCHIVE: packed.getvalue()})


def of_archive(data: bytes, origin: str) -> Artifact:
    return identified(Artifact({_ARCHIVE: data}, ""), origin)


def contents(artifact: Artifact, origin: str = "the chart") -> Iterator[tuple[str, bytes]]:
    """Each of a chart's files, with all archives unpacked."""
    found = artifact.files.items() if artifact.folder else _unpack(artifact.files[_ARCHIVE], origin)
    return _with_subcharts(found, 0)


def identified(artifact: Artifact, origin: str) -> Artifact:
    """With its version, and a digest that is the same for a folder and for its archive."""
    digests, size, version = [], 0, None
    for name, data in contents(artifact, origin):
        size += len(data) + tarfile.BLOCKSIZE
        if size > limits.SOURCE_BYTES or len(data) > limits.FILE_BYTES:
            raise _too_large(origin)
        digests.append(f"{name} {hashlib.sha256(data).hexdigest()}")
        if name == "Chart.yaml":
            version = dig(manifest(data), "version")
    digest = hashlib.sha256("\n".join(sorted(digests)).encode(errors="replace")).hexdigest()
    return replace(artifact, digest=digest, version=str(version or ""))


def manifest(data: bytes) -> Any:
    """A Chart.yaml. Helm words what is wrong with one that cannot be read."""
    try:
        (document,) = yamlio.parse(data, "Chart.yaml")
    except (InvalidInput, ValueError):
        return None
    return document.value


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
        if unzip.unconsumed_tail or len(data) > limits.FILE_BYTES:
            raise _too_large(origin)
        if not unzip.eof:
            raise tarfile.ReadError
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
