"""Downloading a chart with Helm. Credentials travel in private files, never in argv."""

import base64
import json
import os
import re
import urllib.parse
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from addonctl.model.errors import SourceError
from addonctl.model.source import HelmSource
from addonctl.sources import cache
from addonctl.sources.programs import ProgramFailed, run, scratch

_EXACT = re.compile(r"v?\d+\.\d+\.\d+([-+][-+.\w]+)?")


def pinned(source: HelmSource) -> bool:
    return "@sha256:" in source.chart or bool(_EXACT.fullmatch(source.version or ""))


async def pull(helm: Path, source: HelmSource, credentials: Mapping[str, str], target: Path) -> None:
    address = f"{source.repository.rstrip('/')}/{source.chart}" if source.repository else source.chart
    with scratch() as folder:
        authority = folder / "ca.crt" if "ca.crt" in credentials else None
        if authority:
            authority.write_text(credentials["ca.crt"])
        try:
            if address.startswith("oci://"):
                arguments = [*_registry(address, source, credentials, authority, folder), "--", address]
            else:
                arguments = await _repository(helm, source, credentials, authority, folder)
            version = [f"--version={source.version}"] if source.version else []
            await run(helm, ["pull", f"--destination={folder}", *version, *arguments])
        except ProgramFailed as error:
            raise ProgramFailed(
                f"cannot download {address}: {str(error).rstrip('.')}. Check the address, version and credentials"
            ) from None
        _store(next(folder.glob("*.tgz")), target)


def _store(archive: Path, target: Path) -> None:
    try:
        cache.store(target, archive.read_bytes())
    except OSError as error:
        raise SourceError(
            f"cannot write to the cache {target.parent}: {error.strerror}. Set ADDONCTL_CACHE_DIR."
        ) from None


def _registry(
    address: str, source: HelmSource, credentials: Mapping[str, str], authority: Path | None, folder: Path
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
    (folder / "registry.json").write_text(json.dumps({"auths": auths}))
    return [*arguments, f"--registry-config={folder / 'registry.json'}"]


async def _repository(
    helm: Path, source: HelmSource, credentials: Mapping[str, str], authority: Path | None, folder: Path
) -> list[str]:
    url = (source.repository or "").rstrip("/")
    if credentials or not (name := await _known_to_helm(helm, url)):
        name = "source"
        entry = {key: credentials[key].strip() for key in ("username", "password") if key in credentials}
        entry |= {"name": name, "url": url, "caFile": os.fspath(authority or "")}
        (folder / "repositories.yaml").write_text(json.dumps({"repositories": [entry]}))
        own = [f"--repository-config={folder / 'repositories.yaml'}"]
    else:
        own = []
    flags = [*own, f"--repository-cache={folder / 'index'}"]
    try:
        printed = (await run(helm, ["repo", "update", *flags, "--", name])).decode(errors="replace")
    except ProgramFailed as failure:
        printed = f"{failure.printed}\n\t{failure}"
    # This command prints the cause on stdout, and in Helm 3 it succeeds all the same.
    if not (folder / "index" / f"{name}-index.yaml").exists():
        raise ProgramFailed(next((line.strip() for line in printed.splitlines() if line.startswith("\t")), printed))
    return [*flags, "--", f"{name}/{source.chart}"]


async def _known_to_helm(helm: Path, url: str) -> str | None:
    """The name under which "helm repo add" stored this repository, and with it its credentials."""
    with suppress(ProgramFailed, ValueError):
        listed = json.loads(await run(helm, ["repo", "list", "--output=json"]))
        return next((each["name"] for each in listed if each["url"].rstrip("/") == url), None)
    return None
