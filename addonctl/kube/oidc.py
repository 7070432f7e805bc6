"""A kubeconfig's `oidc` auth provider.

Left to itself, the library misreads tokens with `-` or `_`, and sends the refresh token to an unverified issuer.
"""

import asyncio
import base64
import json
import logging
import os
import re
import shutil
import ssl
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from aiohttp import ClientError
from kubernetes_asyncio.config.openid import OpenIDRequestor

from addonctl.kube import kubeconfig
from addonctl.kube.kubeconfig import Access
from addonctl.model.guard import guard

log = logging.getLogger(__name__)

_MARGIN_SECONDS = 10


@guard
def issuer_trust(given: dict[str, str]) -> ssl.SSLContext:
    return ssl.create_default_context(
        cafile=given.get("idp-certificate-authority"),
        cadata=base64.b64decode(given.get("idp-certificate-authority-data", "")).decode() or None,
    )


async def token(access: Access) -> str:
    """Refreshes it if it has expired. An issuer may accept each refresh token once, so the new one is saved."""
    given: dict[str, str] = access.user["auth-provider"]["config"]
    if not _is_valid(given.get("id-token", "")) and access.origin:
        # kubectl or another command may have refreshed it since.
        given |= await asyncio.to_thread(kubeconfig.provider_config, access.origin)
    if _is_valid(given.get("id-token", "")):
        return given["id-token"]
    if not given.get("refresh-token"):
        raise ValueError("the OIDC token has expired, and there is no refresh token")
    before = dict(given)
    given |= await _refresh(given)
    if access.origin:
        _save(access.origin.file, before, given)
    return given["id-token"]


def _is_valid(id_token: str) -> bool:
    with suppress(ValueError, LookupError, TypeError):
        claims = json.loads(base64.urlsafe_b64decode(id_token.split(".")[1] + "=="))
        return bool(claims["exp"] > time.time() + _MARGIN_SECONDS)
    return False


async def _refresh(given: dict[str, str]) -> dict[str, str]:
    trust = await asyncio.to_thread(issuer_trust, given)
    issuer = OpenIDRequestor(given["client-id"], given.get("client-secret", ""), given["idp-issuer-url"], trust)
    try:
        issued = await issuer.refresh_token(given["refresh-token"])
    except ClientError as error:
        raise ValueError(f"the OIDC issuer did not refresh the token: {error}") from None
    return {"id-token": issued["id_token"], "refresh-token": issued.get("refresh_token") or given["refresh-token"]}


def _save(file: Path, before: dict[str, str], after: dict[str, str]) -> None:
    """Only the two values are replaced, so the rest of the file stays as its owner wrote it."""
    try:
        text = file.read_bytes()
        for key in (key for key in ("id-token", "refresh-token") if before.get(key)):
            old = rb"""(\b%s["']?\s*:\s*)(["']?)%s\2(?![^\s,}])""" % (key.encode(), re.escape(before[key].encode()))
            text = re.sub(old, rb"\1" + json.dumps(after[key]).encode().replace(b"\\", b"\\\\"), text)
        _replace(file.resolve(), text)
    except OSError as error:
        log.warning("cannot save the new OIDC tokens in %s: %s. You may have to log in again.", file, error.strerror)


def _replace(file: Path, content: bytes) -> None:
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        new = Path(folder, file.name)
        new.write_bytes(content)
        shutil.copymode(file, new)
        os.chown(new, file.stat().st_uid, -1)
        new.replace(file)
