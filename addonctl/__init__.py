"""A Kubernetes addon reconciler that never destroys what is not its own.

The names in `__all__`, and those of `addonctl.catalog` and `addonctl.testing`, are the whole public library.
Every other module is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

__all__ = [
    "Action",
    "Addon",
    "AddonResult",
    "AddonctlError",
    "Audit",
    "Cluster",
    "ClusterError",
    "Controller",
    "HistoryItem",
    "InvalidInput",
    "ManagedCluster",
    "Phase",
    "Reason",
    "ResourceResult",
    "Result",
    "RollbackRefused",
    "SourceError",
    "State",
    "Verdict",
    "Waiting",
    "catalog",
    "connect",
    "drop_metrics",
    "load",
    "render",
]

# Loaded on first use, so that "addonctl --help" does not pay for them.
_HOMES = {
    "controller.embedded.controller": ("Controller",),
    "controller.embedded.clusters": ("ManagedCluster",),
    "fleet.approval": ("Waiting",),
    "fleet.history": ("HistoryItem",),
    "library.cluster": ("Cluster", "connect"),
    "library.rendering": ("render",),
    "metrics.addons": ("drop_metrics",),
    "model.addon": ("Addon",),
    "model.audit": ("Audit", "Verdict"),
    "model.documents": ("load",),
    "model.errors": ("AddonctlError", "ClusterError", "InvalidInput", "RollbackRefused", "SourceError"),
    "model.results": ("Action", "AddonResult", "Phase", "Reason", "ResourceResult", "Result"),
    "model.state": ("State",),
}

if TYPE_CHECKING:
    from addonctl import catalog
    from addonctl.controller.embedded.clusters import ManagedCluster
    from addonctl.controller.embedded.controller import Controller
    from addonctl.fleet.approval import Waiting
    from addonctl.fleet.history import HistoryItem
    from addonctl.library.cluster import Cluster, connect
    from addonctl.library.rendering import render
    from addonctl.metrics.addons import drop_metrics
    from addonctl.model.addon import Addon
    from addonctl.model.audit import Audit, Verdict
    from addonctl.model.documents import load
    from addonctl.model.errors import AddonctlError, ClusterError, InvalidInput, RollbackRefused, SourceError
    from addonctl.model.results import Action, AddonResult, Phase, Reason, ResourceResult, Result
    from addonctl.model.state import State
else:
    # A type checker that saw this would accept any name.
    def __getattr__(name: str) -> Any:
        if name == "catalog":
            return import_module("addonctl.catalog")
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"addonctl.{home}"), name)
        raise AttributeError(f"module 'addonctl' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
