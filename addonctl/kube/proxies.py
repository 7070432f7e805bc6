"""Which proxy a cluster is reached through, by Go's rules."""

import ipaddress
import urllib.parse
import urllib.request
from contextlib import suppress

from addonctl.kube.kubeconfig import Access


def proxy_for(access: Access) -> str | None:
    if "proxy-url" in access.cluster:
        return str(access.cluster["proxy-url"])
    server, proxies = urllib.parse.urlsplit(access.server), urllib.request.getproxies_environment()
    host, exempt = server.hostname or "", [each.strip() for each in proxies.get("no", "").split(",")]
    names = ",".join(each.removeprefix("*") for each in exempt)
    direct = (
        host == "localhost"
        or "*" in exempt
        or any(_is_in(host, network) for network in ("127.0.0.0/8", "::1", *exempt))
        or urllib.request.proxy_bypass_environment(server.netloc, {"no": names})  # type: ignore[attr-defined]
    )
    proxy = None if direct else proxies.get(server.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _is_in(host: str, network: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(network, strict=False)
    return False
