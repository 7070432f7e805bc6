"""One authenticated connection pool, built on kubernetes-asyncio's raw client."""

import asyncio
import importlib
import ssl
import time
import urllib.parse
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from addonctl.kube import credentials
from addonctl.kube.credentials import Credentials
from addonctl.kube.kubeconfig import Access
from addonctl.kube.proxies import proxy_for
from addonctl.model.errors import ClusterError
from addonctl.model.objects import Obj
from addonctl.openfiles import exhaustion
from addonctl.scratch import UnnamedFiles

if TYPE_CHECKING:
    import aiohttp

# A person may have to open a browser and type a code.
_LOGIN_SECONDS = 300


class Transport:
    def __init__(self, access: Access) -> None:
        self.access = access
        self._api: Any = None
        self._loaded, self._expires = 0.0, 0.0
        self._certificate: bytes | None = None
        self._lock = asyncio.Lock()

    async def send(
        self,
        method: str,
        path: str,
        query: dict[str, str],
        headers: dict[str, str],
        body: Any,
        seconds: float,
    ) -> "aiohttp.ClientResponse":
        if time.time() >= self._expires:
            await self.authenticate()
        try:
            response: aiohttp.ClientResponse = await self._api.call_api(
                path,
                method,
                query_params=list(query.items()),
                header_params=headers,
                body=body,
                auth_settings=["BearerToken"],
                _preload_content=False,
                _request_timeout=seconds,
            )
        except _socks_errors(self.access) as error:
            raise ConnectionError(f"its SOCKS proxy says: {error}") from None
        except ValueError as error:
            # A certificate that does not verify is a ValueError too.
            if isinstance(error, OSError):
                raise
            raise ClusterError(
                f"cannot send a request to {self.access.server}: the address is invalid, or a token or name in the "
                "kubeconfig holds a line break. Check the kubeconfig."
            ) from None
        self._api.last_response = None
        return response

    @property
    def renewable(self) -> bool:
        return credentials.is_renewable(self.access)

    async def authenticate(self) -> None:
        """Load the credentials, or load them again. Callers that arrive together share one load."""
        asked = time.monotonic()
        async with self._lock:
            if self._loaded > asked:
                return
            # The import takes most of a second, which must not stall a host's loop.
            await asyncio.to_thread(importlib.import_module, "kubernetes_asyncio.config")
            from kubernetes_asyncio.config import ConfigException

            try:
                with UnnamedFiles() as unnamed:
                    async with asyncio.timeout(_LOGIN_SECONDS):
                        loaded = await credentials.load(self.access, unnamed)
                    await self._install(loaded)
            except (ConfigException, OSError, ValueError, KeyError, TypeError, AttributeError) as error:
                if exhausted := exhaustion(error):
                    raise ClusterError(f"cannot load the credentials for {self.access.server}: {exhausted}") from None
                cause = "a certificate or key is not valid PEM" if isinstance(error, ssl.SSLError) else error
                raise ClusterError(
                    f"cannot load the credentials for {self.access.server}: {str(cause) or 'timed out'}. "
                    "Check the kubeconfig, or log in again."
                ) from None
            self._loaded, self._expires = time.monotonic(), loaded.expires

    async def _install(self, loaded: Credentials) -> None:
        old = self._api
        if old is not None and loaded.certificate == self._certificate:
            old.configuration.api_key = loaded.configuration.api_key
            return
        self._api, self._certificate = await _api_client(self.access, loaded.configuration), loaded.certificate
        if old is not None:
            await old.close()

    async def close(self) -> None:
        if self._api is not None:
            await self._api.close()
            # Sockets close in a callback.
            await asyncio.sleep(0)


async def _api_client(access: Access, configuration: Any) -> Any:
    from kubernetes_asyncio.client import ApiClient

    socks = _socks_proxy(access)
    configuration.proxy = None if socks else proxy_for(access)
    api: Any = ApiClient(configuration)
    api.user_agent = "addonctl"
    # The library builds its TLS context itself, and this is the only way to it.
    context = api.rest_client.pool_manager.connector._ssl
    # As in Go, the authority may be an intermediate one.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    # kubectl accepts CA certificates that lack the extensions which Python 3.13 demands.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    # Else each request would look for a proxy and a .netrc again. Before version 37, the library has no setting for it.
    api.rest_client.pool_manager._trust_env = False
    if socks:
        from aiohttp import ClientSession
        from aiohttp_socks import ProxyConnector

        await api.close()
        connector = ProxyConnector.from_url(socks, rdns=True, ssl=context, limit=0)
        api.rest_client.pool_manager = ClientSession(connector=connector)
    api.rest_client.pool_manager.headers.extend(list(_impersonation(access.user)))
    return api


def _socks_proxy(access: Access) -> str | None:
    scheme, _, rest = (proxy_for(access) or "").partition("://")
    return f"socks5://{rest}" if scheme in ("socks5", "socks5h") else None


def _socks_errors(access: Access) -> tuple[type[Exception], ...]:
    if not _socks_proxy(access):
        return ()
    from aiohttp_socks import ProxyConnectionError, ProxyError, ProxyTimeoutError

    return ProxyConnectionError, ProxyError, ProxyTimeoutError


def _impersonation(user: Obj) -> Iterator[tuple[str, str]]:
    """The library ignores it, and would act with the user's full rights."""
    for key, header in (("as", "Impersonate-User"), ("as-uid", "Impersonate-Uid")):
        if key in user:
            yield header, user[key]
    yield from (("Impersonate-Group", group) for group in user.get("as-groups", ()))
    for key, values in user.get("as-user-extra", {}).items():
        yield from ((f"Impersonate-Extra-{urllib.parse.quote(key, safe='')}", value) for value in values)
