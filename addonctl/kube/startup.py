"""What addonctl's own process leaves out of the client's import. A host's process is left as it is."""

import importlib.util
import sys
from typing import Any


def leave_out_generated_classes() -> None:
    """The library's packages import its 900 typed models and APIs, so they are put in place without being run."""
    if "kubernetes_asyncio" in sys.modules:
        return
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
