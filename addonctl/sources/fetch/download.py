"""Manifests from a URL."""

import asyncio
import base64
import hashlib
import ssl
import urllib.parse
from collections.abc import Mapping

from addonctl.model import limits
from addonctl.model.errors import SourceError
from addonctl.model.redaction import with_bare_urls
from addonctl.sources.fetch.artifact import Artifact


def shown(url: str) -> str:
    """A query often holds a signature."""
    return urllib.parse.urlsplit(url)._replace(query="", fragment="").geturl()


def basic_auth(credentials: Mapping[str, str]) -> str:
    pair = f"{credentials.get('username', '').strip()}:{credentials.get('password', '').strip()}"
    return base64.b64encode(pair.encode()).decode()


async def download(url: str, sha256: str, credentials: Mapping[str, str]) -> Artifact:
    import aiohttp

    headers = {}
    if "token" in credentials:
        headers["Authorization"] = f"Bearer {credentials['token'].strip()}"
    elif "username" in credentials:
        headers["Authorization"] = f"Basic {basic_auth(credentials)}"
    data = bytearray()
    try:
        trust = await asyncio.to_thread(ssl.create_default_context, cadata=credentials.get("ca.crt"))
        timeout = aiohttp.ClientTimeout(total=limits.RENDER_SECONDS, sock_connect=15, sock_read=30)
        async with (
            aiohttp.ClientSession(timeout=timeout, trust_env=True) as session,
            session.get(url, headers=headers, ssl=trust) as response,
        ):
            if response.status != 200:
                raise SourceError(f"{shown(url)} answered {response.status}. Check the URL and secretRef.")
            async for chunk in response.content.iter_any():
                data += chunk
                if len(data) > limits.FILE_BYTES:
                    raise SourceError(
                        f"{shown(url)} is over the limit of {limits.FILE_BYTES // limits.MIB} MiB for a file."
                    )
    except (aiohttp.ClientError, OSError, ValueError) as error:
        cause = with_bare_urls(str(error).replace(url, shown(url))) or "timed out"
        raise SourceError(f"cannot download {shown(url)}: {cause}. Check the URL and the network.") from None
    if (actual := hashlib.sha256(data).hexdigest()) != sha256.lower():
        raise SourceError(
            f"{shown(url)} has the checksum {actual}, not the sha256 in the document. "
            "If you trust the new content, update sha256."
        )
    return Artifact({shown(url): bytes(data)}, actual)
