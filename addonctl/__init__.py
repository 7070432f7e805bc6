"""A Kubernetes addon reconciler that never destroys what is not its own.

The names in `__all__` are the whole public library. Every module below this one is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from addonctl.controller.embedded import Controller, ManagedCluster
    from addonctl.engine.cluster import Cluster, connect
    from addonctl.model.addon import Addon
    from addonctl.model.audit import Audit, Verdict
    from addonctl.model.documents import load
    from addonctl.model.errors import AddonctlError, InvalidInput
    from addonctl.model.results import Action, AddonResult, Phase, Reason, ResourceResult, Result
    from addonctl.model.state import State

__all__ = [
    "Action",
    "Addon",
    "AddonResult",
    "AddonctlError",
    "Audit",
    "Cluster",
    "Controller",
    "InvalidInput",
    "ManagedCluster",
    "Phase",
    "Reason",
    "ResourceResult",
    "Result",
    "State",
    "Verdict",
    "connect",
    "load",
]

# Loaded on first use, so that "addonctl --help" does not pay for them.
_HOMES = {
    "controller.embedded": ("Controller", "ManagedCluster"),
    "engine.cluster": ("Cluster", "connect"),
    "model.addon": ("Addon",),
    "model.audit": ("Audit", "Verdict"),
    "model.documents": ("load",),
    "model.errors": ("AddonctlError", "InvalidInput"),
    "model.results": ("Action", "AddonResult", "Phase", "Reason", "ResourceResult", "Result"),
    "model.state": ("State",),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"addonctl.{home}"), name)
    raise AttributeError(f"module 'addonctl' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
