"""A kubeconfig's `oidc` auth provider. Left to itself, the library sends the refresh token to an unverified issuer."""

import asyncio
import base64
import ssl
from typing import Any

from aiohttp import ClientError
from kubernetes_asyncio.config import ConfigException
from kubernetes_asyncio.config.kube_config import KubeConfigLoader
from kubernetes_asyncio.config.openid import OpenIDRequestor

from addonctl.model.guard import guard


@guard
def issuer_trust(given: dict[str, str]) -> ssl.SSLContext:
    return ssl.create_default_context(
        cafile=given.get("idp-certificate-authority"),
        cadata=base64.b64decode(given.get("idp-certificate-authority-data", "")).decode() or None,
    )


class VerifyingLoader(KubeConfigLoader):
    async def _refresh_oidc(self, provider: Any) -> None:
        config = provider["config"]
        given = config.value
        trust = await asyncio.to_thread(issuer_trust, given)
        issuer = OpenIDRequestor(config["client-id"], given.get("client-secret", ""), config["idp-issuer-url"], trust)
        try:
            issued = await issuer.refresh_token(config["refresh-token"])
        except ClientError as error:
            raise ConfigException(f"the OIDC issuer did not refresh the token: {error}") from None
        given["id-token"] = issued["id_token"]
        given["refresh-token"] = issued.get("refresh_token", given["refresh-token"])
