"""Downloading a chart with Helm. Credentials travel in unnamed files, never in argv."""

import base64
import json
import re
import urllib.parse
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from addonctl import scratch
from addonctl.model import files
from addonctl.model.errors import SourceError
from addonctl.model.source import HelmSource
from addonctl.scratch import UnnamedFiles
from addonctl.sources.programs import ProgramFailed, run

_EXACT = re.compile(r"v?\d+\.\d+\.\d+([-+][-+.\w]+)?")


def pinned(source: HelmSource) -> bool:
    return "@sha256:" in source.chart or bool(_EXACT.fullmatch(source.version or ""))


def takes_a_version(source: HelmSource) -> bool:
    """Whether neither an exact version nor a tag in its address has chosen one."""
    return not (pinned(source) or ":" in source.chart.rpartition("/")[2])


async def pull(helm: Path, source: HelmSource, credentials: Mapping[str, str]) -> bytes:
    """The chart's archive."""
    address = f"{source.repository.rstrip('/')}/{source.chart}" if source.repository else source.chart
    with scratch.folder() as folder, UnnamedFiles() as unnamed:
        authority = unnamed.add(credentials["ca.crt"].encode()) if "ca.crt" in credentials else ""
        destination = folder / "chart"
        destination.mkdir()
        try:
            if address.startswith("oci://"):
                arguments = [*_registry(address, source, credentials, authority, unnamed), "--", address]
            else:
                arguments = await _repository(helm, source, credentials, authority, unnamed, folder / "index")
            version = [f"--version={source.version}"] if source.version else []
            await run(
                helm, ["pull", f"--destination={destination}", *version, *arguments], inherited=unnamed.descriptors
            )
            if (archive := next(destination.iterdir(), None)) is None:
                raise ProgramFailed("Helm saved no file")
        except ProgramFailed as error:
            raise ProgramFailed(
                f"cannot download {address}: {str(error).rstrip('.')}. Check the address, version and credentials"
            ) from None
        return files.read(archive)


def _registry(
    address: str, source: HelmSource, credentials: Mapping[str, str], authority: str, unnamed: UnnamedFiles
) -> list[str]:
    host = urllib.parse.urlsplit(address)
    loopback = host.hostname in ("localhost", "::1", "127.0.0.1")
    plain = source.plain_http if source.plain_http is not None else loopback and not authority
    arguments = ["--plain-http"] * plain + [f"--ca-file={authority}"] * bool(authority)
    if ".dockerconfigjson" in credentials:
        try:
            # Only the passwords: the rest of such a file names programs to run.
            auths = json.loads(credentials[".dockerconfigjson"])["auths"]
        except (ValueError, KeyError, TypeError):
            raise SourceError('.dockerconfigjson in secretRef is not JSON with "auths".') from None
    elif "username" in credentials:
        pair = f"{credentials['username'].strip()}:{credentials.get('password', '').strip()}"
        auths = {host.netloc: {"auth": base64.b64encode(pair.encode()).decode()}}
    else:
        return arguments
    return [*arguments, "--registry-config=" + unnamed.add(json.dumps({"auths": auths}).encode())]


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
