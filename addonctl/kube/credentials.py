"""From a kubeconfig's user to the library's configuration, with client-go's order of precedence."""

import base64
import logging
import math
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from addonctl.kube import plugin
from addonctl.kube.kubeconfig import Access
from addonctl.model.objects import dig
from addonctl.scratch import UnnamedFiles

# How long a token from a file or an auth provider is used before it is looked at again.
_TOKEN_SECONDS = 60
_PAIR = ("client-certificate", "client-key")
# With any of these, client-go runs no plugin.
_STATIC = {"token", "tokenFile", "username", "client-certificate", "client-certificate-data"}


@dataclass(frozen=True, slots=True)
class Credentials:
    configuration: Any = field(repr=False)
    # The client certificate. Another one needs new connections.
    certificate: bytes | None
    # In seconds since the epoch.
    expires: float


def is_renewable(access: Access) -> bool:
    return bool(access.user.keys() & {"tokenFile", "exec", "auth-provider", "client-certificate"})


async def load(access: Access, unnamed: UnnamedFiles) -> Credentials:
    """The configuration names files in `unnamed`."""
    from kubernetes_asyncio.config.kube_config import KubeConfigLoader

    cluster, user, expires = dict(access.cluster), dict(access.user), math.inf
    # The loader would put inline keys in files that it never closes and shares across the process.
    inline = {
        key: base64.b64decode(section.pop(f"{key}-data"))
        for section, keys in ((cluster, ("certificate-authority",)), (user, _PAIR))
        for key in keys
        if f"{key}-data" in section
    }
    if user.pop("exec", None) and not access.user.keys() & _STATIC:
        issued = await plugin.run(access)
        user["token"], expires = issued.token, issued.expires or math.inf
        inline |= dict(zip(_PAIR, issued.pair, strict=True)) if issued.pair else {}
    if dig(user, "auth-provider", "name") == "oidc":
        from addonctl.kube import oidc

        del user["auth-provider"]
        user["token"], expires = await oidc.token(access), time.time() + _TOKEN_SECONDS
    if "tokenFile" in user:
        user["token"], expires = Path(user.pop("tokenFile")).read_text().strip(), time.time() + _TOKEN_SECONDS
    for key, content in inline.items():
        (user if key in _PAIR else cluster)[key] = unnamed.add(content)
    configuration, user = _blank_configuration(), {key: value for key, value in user.items() if value}
    await KubeConfigLoader(Access(cluster, user).as_kubeconfig()).load_and_set(configuration)
    certificate = Path(user[_PAIR[0]]).read_bytes() if _PAIR[0] in user else None
    # A plugin whose clock is behind ours must not be run for each request.
    return Credentials(configuration, certificate, max(expires, time.time() + 1))


def _blank_configuration() -> Any:
    from kubernetes_asyncio.client import Configuration

    # The constructor resets the levels of two loggers that belong to the host.
    levels = {logger: logger.level for logger in map(logging.getLogger, ("client", "urllib3"))}
    configuration: Any = Configuration()
    for logger, level in levels.items():
        logger.setLevel(level)
    # Unbounded, so that open watches cannot starve requests. The client bounds those itself.
    configuration.connection_pool_maxsize = 0
    return configuration
