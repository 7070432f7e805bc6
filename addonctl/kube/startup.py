"""What addonctl's own process leaves out of the client's import. A host's process is left as it is."""

import importlib.util
import ssl
import sys
from typing import Any


def shorten() -> None:
    if "kubernetes_asyncio" not in sys.modules:
        _leave_out_generated_classes()
        _leave_out_default_authorities()


def _leave_out_generated_classes() -> None:
    """The library's packages import its 900 typed models and APIs, so they are put in place without being run."""
    for name in ("kubernetes_asyncio", "kubernetes_asyncio.client", "kubernetes_asyncio.client.models"):
        spec = importlib.util.find_spec(name)
        assert spec
        sys.modules[name] = importlib.util.module_from_spec(spec)

    def on_demand(name: str) -> Any:
        homes = {"ApiClient": "api_client", "Configuration": "configuration"}
        if name not in homes:
            raise AttributeError(name)
        return getattr(importlib.import_module(f"kubernetes_asyncio.client.{homes[name]}"), name)

    vars(sys.modules["kubernetes_asyncio.client"])["__getattr__"] = on_demand


def _leave_out_default_authorities() -> None:
    """aiohttp's import reads the system's CAs twice, for default TLS contexts. Each request here brings its own.

    One that did not would trust no server.
    """
    read = ssl.SSLContext.set_default_verify_paths

    def unless_aiohttp_is_loading(context: ssl.SSLContext) -> None:
        connector = sys.modules.get("aiohttp.connector")
        if connector is None or hasattr(connector, "TCPConnector"):
            read(context)

    ssl.SSLContext.set_default_verify_paths = unless_aiohttp_is_loading  # type: ignore[method-assign, assignment]
