"""Checking a chart's signature, with Helm or cosign. Whatever is in doubt is a failure."""

import base64
import re
from collections.abc import Mapping
from pathlib import Path

from addonctl import scratch
from addonctl.model import files
from addonctl.model.errors import SourceError
from addonctl.model.guard import guard
from addonctl.model.source import HelmSource
from addonctl.sources.fetch import chart, pull
from addonctl.sources.fetch.access import SourceAccess
from addonctl.sources.fetch.artifact import Artifact
from addonctl.sources.fetch.local import Confinement, allowed
from addonctl.sources.programs import ProgramFailed, Programs, run

_ARMOURED = re.compile(r"-----BEGIN PGP PUBLIC KEY BLOCK-----(.*?)-----END", re.DOTALL)
_PEM = re.compile(r"-----BEGIN PUBLIC KEY-----(.*?)-----END PUBLIC KEY-----", re.DOTALL)
_BASE64_LINE = re.compile(r"[A-Za-z0-9+/]+=*")
_DIGEST = re.compile(r"^Digest: (sha256:[0-9a-f]{64})$", re.MULTILINE)
# The first byte of a PGP public key packet, in the old formats and in the new one.
_KEY_PACKETS = (b"\x98", b"\x99", b"\xc6")


def _blocks(pattern: re.Pattern[str], keys: Mapping[str, bytes]) -> list[str]:
    """The base64 in each armoured block, without its headers and checksum."""
    texts = (data.decode("utf-16" if data[:2] == b"\xff\xfe" else "utf-8", "replace") for data in keys.values())
    lines = (map(str.strip, block.splitlines()) for text in texts for block in pattern.findall(text))
    return ["\n".join(filter(_BASE64_LINE.fullmatch, each)) for each in lines]


def _keyring(keys: Mapping[str, bytes]) -> bytes:
    """Helm reads only the binary form."""
    try:
        armoured = [base64.b64decode(each) for each in _blocks(_ARMOURED, keys)]
    except ValueError:
        raise SourceError("verify: a PGP key in the Secret is damaged. Export it again.") from None
    if found := b"".join([*(data for data in keys.values() if data.startswith(_KEY_PACKETS)), *armoured]):
        return found
    raise SourceError(
        'verify: the Secret has no PGP public key, as "gpg --export" gives one. A cosign key is for an OCI chart.'
    )


@guard
async def remote_chart(programs: Programs, source: HelmSource, access: SourceAccess) -> Artifact:
    helm, keys = programs.locate("helm"), _blocks(_PEM, access.keys)
    if keys and pull.address_of(source).startswith("oci://"):
        pulled = await pull.pull(helm, await _signed(programs, source, access, keys), access.credentials)
    else:
        pulled = await pull.pull(helm, source, access.credentials, _keyring(access.keys))
    artifact = chart.of_archive(pulled.archive, source.chart)
    if is_another_version(source, artifact):
        raise SourceError(
            f"verify: {source.chart} {source.version} holds version {artifact.version}, so it is not used."
        )
    return artifact


@guard
def is_another_version(source: HelmSource, artifact: Artifact) -> bool:
    """A signature holds for an old version too, under whatever tag someone has put that."""
    asked, found = ((each or "").removeprefix("v").partition("+")[0] for each in (source.version, artifact.version))
    return bool(asked) and pull.pinned(source) and asked != found


async def _signed(programs: Programs, source: HelmSource, access: SourceAccess, keys: list[str]) -> HelmSource:
    """The same chart by the digest that has been verified, since its tag may move at any time."""
    cosign, said = (
        programs.locate("cosign"),
        (await pull.pull(programs.locate("helm"), source, access.credentials)).said,
    )
    if len(digests := set(_DIGEST.findall(said))) != 1:
        raise SourceError(f"verify: Helm did not tell the digest of {source.chart}.")
    folder, _, name = pull.address_of(source).partition("@")[0].rpartition("/")
    address, cause = f"{folder}/{name.partition(':')[0]}@{digests.pop()}", ""
    for key in keys:
        try:
            await _cosign(cosign, address.removeprefix("oci://"), key, source, access.credentials)
            return source.model_copy(update={"chart": address, "repository": None, "version": None})
        except ProgramFailed as error:
            cause = str(error).partition("\nerror during")[0]
    raise ProgramFailed(f"verify: none of the Secret's keys has signed {address}: {cause}")


async def _cosign(cosign: Path, address: str, key: str, source: HelmSource, credentials: Mapping[str, str]) -> None:
    """The key alone decides, so it needs no transparency log and works where there is no internet."""
    with scratch.folder() as folder:
        (folder / "key.pub").write_text(f"-----BEGIN PUBLIC KEY-----\n{key}\n-----END PUBLIC KEY-----\n")
        flags = [f"--key={folder / 'key.pub'}", "--insecure-ignore-tlog"]
        flags += ["--allow-http-registry"] * pull.is_plain_http(source, credentials)
        env = {"TUF_ROOT": str(folder / "tuf")}
        if config := pull.registry_config(source, credentials):
            (folder / "config.json").write_bytes(config)
            env["DOCKER_CONFIG"] = str(folder)
        if "ca.crt" in credentials:
            (folder / "ca.crt").write_text(credentials["ca.crt"])
            flags.append(f"--registry-cacert={folder / 'ca.crt'}")
        await run(cosign, ["verify", *flags, "--", address], env=env)


@guard
async def local_chart(
    programs: Programs, path: Path, access: SourceAccess, confinement: Confinement | None
) -> Artifact:
    """It verifies a copy of the very bytes that are used. The provenance names the archive, so the name stays."""
    archive, provenance = (files.read(allowed(each, confinement)) for each in (path, Path(f"{path}.prov")))
    with scratch.folder() as folder, scratch.UnnamedFiles() as unnamed:
        (folder / path.name).write_bytes(archive)
        (folder / f"{path.name}.prov").write_bytes(provenance)
        arguments = ["verify", f"--keyring={unnamed.add(_keyring(access.keys))}", "--", str(folder / path.name)]
        try:
            await run(programs.locate("helm"), arguments, inherited=unnamed.descriptors)
        except ProgramFailed as error:
            raise ProgramFailed(f"cannot verify {path}: {error}") from None
    return chart.of_archive(archive, str(path))
