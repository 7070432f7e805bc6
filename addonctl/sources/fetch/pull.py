"""Downloading a chart with Helm. Credentials travel in unnamed files, never in argv."""

import json
import re
import urllib.parse
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from addonctl import scratch
from addonctl.model import files
from addonctl.model.errors import SourceError
from addonctl.model.source import HelmSource
from addonctl.scratch import UnnamedFiles
from addonctl.sources.fetch.download import basic_auth
from addonctl.sources.programs import ProgramFailed, run

_EXACT = re.compile(r"v?\d+\.\d+\.\d+([-+][-+.\w]+)?")


def pinned(source: HelmSource) -> bool:
    return "@sha256:" in source.chart or bool(_EXACT.fullmatch(source.version or ""))


def takes_a_version(source: HelmSource) -> bool:
    """Whether neither an exact version nor a tag in its address has chosen one."""
    return not (pinned(source) or ":" in source.chart.rpartition("/")[2])


class Pulled(NamedTuple):
    archive: bytes
    # What Helm has said of it.
    said: str


def address_of(source: HelmSource) -> str:
    return f"{source.repository.rstrip('/')}/{source.chart}" if source.repository else source.chart


async def pull(helm: Path, source: HelmSource, credentials: Mapping[str, str], keyring: bytes | None = None) -> Pulled:
    """With a `keyring`, it fails unless the chart's provenance is signed by one of those keys."""
    address = address_of(source)
    with scratch.folder() as folder, UnnamedFiles() as unnamed:
        authority = unnamed.add(credentials["ca.crt"].encode()) if "ca.crt" in credentials else ""
        destination = folder / "chart"
        destination.mkdir()
        try:
            if address.startswith("oci://"):
                arguments = [*_registry(source, credentials, authority, unnamed), "--", address]
            else:
                arguments = await _repository(helm, source, credentials, authority, unnamed, folder / "index")
            version = [f"--version={source.version}"] if source.version else []
            verify = [] if keyring is None else ["--verify", f"--keyring={unnamed.add(keyring)}"]
            command = ["pull", f"--destination={destination}", *version, *verify, *arguments]
            said = await run(helm, command, inherited=unnamed.descriptors, with_stderr=True)
            if (archive := next((each for each in destination.iterdir() if each.suffix != ".prov"), None)) is None:
                raise ProgramFailed("Helm saved no file")
        except ProgramFailed as error:
            what, keys = ("download", "") if keyring is None else ("download and verify", ", signature")
            raise ProgramFailed(
                f"cannot {what} {address}: {str(error).rstrip('.')}. Check the address, version{keys} and credentials"
            ) from None
        return Pulled(files.read(archive), said.decode(errors="replace"))


def is_plain_http(source: HelmSource, credentials: Mapping[str, str]) -> bool:
    loopback = urllib.parse.urlsplit(address_of(source)).hostname in ("localhost", "::1", "127.0.0.1")
    return source.plain_http if source.plain_http is not None else loopback and "ca.crt" not in credentials


def registry_config(source: HelmSource, credentials: Mapping[str, str]) -> bytes | None:
    """In the form of Docker's config.json. None if the credentials have no login."""
    if ".dockerconfigjson" in credentials:
        try:
            # Only the passwords: the rest of such a file names programs to run.
            auths = json.loads(credentials[".dockerconfigjson"])["auths"]
        except (ValueError, KeyError, TypeError):
            raise SourceError('.dockerconfigjson in secretRef is not JSON with "auths".') from None
    elif "username" in credentials:
        auths = {urllib.parse.urlsplit(address_of(source)).netloc: {"auth": basic_auth(credentials)}}
    else:
        return None
    return json.dumps({"auths": auths}).encode()


def _registry(source: HelmSource, credentials: Mapping[str, str], authority: str, unnamed: UnnamedFiles) -> list[str]:
    arguments = ["--plain-http"] * is_plain_http(source, credentials) + [f"--ca-file={authority}"] * bool(authority)
    config = registry_config(source, credentials)
    return [*arguments, f"--registry-config={unnamed.add(config)}"] if config else arguments


async def _repository(
    helm: Path, source: HelmSource, credentials: Mapping[str, str], authority: str, unnamed: UnnamedFiles, index: Path
) -> list[str]:
    url = (source.repository or "").rstrip("/")
    if credentials or not (name := await _known_to_helm(helm, url)):
        name = "source"
        entry = {key: credentials[key].strip() for key in ("username", "password") if key in credentials}
        entry |= {"name": name, "url": url, "caFile": authority}
        own = ["--repository-config=" + unnamed.add(json.dumps({"repositories": [entry]}).encode())]
    else:
        own = []
    flags = [*own, f"--repository-cache={index}"]
    try:
        said = await run(helm, ["repo", "update", *flags, "--", name], inherited=unnamed.descriptors)
        printed = said.decode(errors="replace")
    except ProgramFailed as failure:
        printed = f"{failure.printed}\n\t{failure}"
    # This command prints the cause on stdout, and in Helm 3 it succeeds all the same.
    if not (index / f"{name}-index.yaml").exists():
        raise ProgramFailed(next((line.strip() for line in printed.splitlines() if line.startswith("\t")), printed))
    return [*flags, "--", f"{name}/{source.chart}"]


async def _known_to_helm(helm: Path, url: str) -> str | None:
    """The name under which "helm repo add" stored this repository, and with it its credentials."""
    with suppress(ProgramFailed, ValueError):
        listed = json.loads(await run(helm, ["repo", "list", "--output=json"]))
        return next((each["name"] for each in listed if each["url"].rstrip("/") == url), None)
    return None
