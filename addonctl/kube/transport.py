"""One authenticated connection pool, built on kubernetes-asyncio's raw client."""

import asyncio
import base64
import importlib
import logging
import ssl
import time
import urllib.parse
import urllib.request
from pathlib import Path
from typing import TYPE_CHECKING, Any

from addonctl.kube.kubeconfig import Access
from addonctl.model.errors import ClusterError
from addonctl.openfiles import exhaustion
from addonctl.scratch import UnnamedFiles

if TYPE_CHECKING:
    import aiohttp

# How long a token from a file is used before the file is read again.
_TOKEN_FILE_SECONDS = 60
_PLUGIN_SECONDS = 120
_INLINE = ("certificate-authority", "client-certificate", "client-key")


class Transport:
    def __init__(self, access: Access) -> None:
        self.access = access
        self._api: Any = None
        self._loaded = 0.0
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
        if self._api is None or ("tokenFile" in self.access.user and self._age() > _TOKEN_FILE_SECONDS):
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
        return bool(self.access.user.keys() & {"tokenFile", "exec", "auth-provider"})

    def _age(self) -> float:
        return time.monotonic() - self._loaded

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
                    async with asyncio.timeout(_PLUGIN_SECONDS):
                        configuration = await self._configuration(unnamed)
                    self._install(configuration)
            except (ConfigException, OSError, ValueError, KeyError, TypeError) as error:
                if exhausted := exhaustion(error):
                    raise ClusterError(f"cannot load the credentials for {self.access.server}: {exhausted}") from None
                cause = "a certificate or key is not valid PEM" if isinstance(error, ssl.SSLError) else error
                raise ClusterError(
                    f"cannot load the credentials for {self.access.server}: {str(cause) or 'timed out'}. "
                    "Check the kubeconfig, or log in again."
                ) from None
            self._loaded = time.monotonic()

    async def _configuration(self, unnamed: UnnamedFiles) -> Any:
        from kubernetes_asyncio.config.exec_provider import ExecProvider
        from kubernetes_asyncio.config.kube_config import ConfigNode

        from addonctl.kube.oidc import VerifyingLoader

        cluster, user = dict(self.access.cluster), dict(self.access.user)
        if "tokenFile" in user:
            user["token"] = Path(user.pop("tokenFile")).read_text().strip()
        # The loader would put inline keys in files that it never closes and shares across the process.
        inline = {
            key: base64.b64decode(section.pop(f"{key}-data"))
            for section in (cluster, user)
            for key in _INLINE
            if f"{key}-data" in section
        }
        if "exec" in user:
            issued = await ExecProvider(ConfigNode("exec", user.pop("exec"))).run()
            user["token"] = issued.get("token")
            if issued.get("clientCertificateData"):
                inline["client-certificate"] = issued["clientCertificateData"].encode()
                inline["client-key"] = issued["clientKeyData"].encode()
        for key, content in inline.items():
            (cluster if key == "certificate-authority" else user)[key] = unnamed.add(content)
        if not user.get("token"):
            user.pop("token", None)
        configuration = _blank_configuration()
        await VerifyingLoader(Access(cluster, user).as_kubeconfig()).load_and_set(configuration)
        return configuration

    def _install(self, configuration: Any) -> None:
        from kubernetes_asyncio.client import ApiClient

        if self._api is not None:
            self._api.configuration.api_key = configuration.api_key
            return
        server = urllib.parse.urlsplit(self.access.server)
        if not configuration.proxy and not _direct(server.hostname or ""):
            configuration.proxy = urllib.request.getproxies().get(server.scheme)
        self._api = ApiClient(configuration)
        self._api.user_agent = "addonctl"
        # The library ignores impersonation, and would act with the user's full rights.
        for key, header in (("as", "Impersonate-User"), ("as-uid", "Impersonate-Uid")):
            if key in self.access.user:
                self._api.set_default_header(header, self.access.user[key])
        for group in self.access.user.get("as-groups", ()):
            self._api.rest_client.pool_manager.headers.add("Impersonate-Group", group)

    async def close(self) -> None:
        if self._api is not None:
            await self._api.close()
            # Sockets close in a callback.
            await asyncio.sleep(0)


def _direct(host: str) -> bool:
    return host in ("localhost", "::1") or host.startswith("127.") or bool(urllib.request.proxy_bypass(host))


def _blank_configuration() -> Any:
    from kubernetes_asyncio.client import Configuration

    # The constructor resets the levels of two loggers that belong to the host.
    levels = {logger: logger.level for logger in map(logging.getLogger, ("client", "urllib3"))}
    configuration: Any = Configuration()
    for logger, level in levels.items():
        logger.setLevel(level)
    configuration.trust_env = False
    # Unbounded, so that open watches cannot starve requests. The client bounds those itself.
    configuration.connection_pool_maxsize = 0
    # kubectl accepts CA certificates that lack the extensions which Python 3.13 demands.
    configuration.disable_strict_ssl_verification = True
    return configuration
