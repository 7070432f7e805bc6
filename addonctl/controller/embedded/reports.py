"""A host has no CRDs, so what a `ClusterReport` would hold is kept in a Secret beside the rollout records.

A soak, a halt and a held removal then outlast a restart of the host.
"""

import base64
import json
from collections.abc import Callable

from addonctl.controller.informers import resources
from addonctl.controller.informers.informer import Cache, Informer
from addonctl.controller.informers.resources import CachedReport
from addonctl.engine.connection import Installation
from addonctl.kube.client import Client
from addonctl.model import wellknown
from addonctl.model.objects import SECRET, Obj, Ref, dig, digest

KIND = "ManagedCluster"
_LABEL = "addonctl.dev/report"


def secret(fleet: str, installation: Installation, cluster: str, status: Obj) -> Obj:
    meta = {
        "name": f"addonctl-report.{installation.owner}.{fleet}.{digest(cluster)}",
        "namespace": installation.inventory_namespace,
        "labels": {_LABEL: fleet, wellknown.OWNER_LABEL: installation.owner},
    }
    data = {"report": base64.b64encode(json.dumps(status).encode()).decode()}
    return {"apiVersion": "v1", "kind": "Secret", "type": _LABEL, "metadata": meta, "data": data}


class StoredReports(Cache[str, CachedReport]):
    """By cluster. A cluster's name can be any text, so only the Secret's content tells it."""

    def __init__(
        self,
        client: Client,
        installation: Installation,
        fleet: str,
        changed: Callable[[str, CachedReport | None, CachedReport | None], None],
    ) -> None:
        super().__init__()
        self._installation, self._fleet, self._changed = installation, fleet, changed
        self._informer = Informer[str, CachedReport](
            client,
            SECRET,
            lambda ref: ref.name,
            self._read,
            self._store,
            namespace=installation.inventory_namespace,
            selector=f"{_LABEL}={fleet},{wellknown.OWNER_LABEL}={installation.owner}",
        )
        self.watches = self._informer.watches

    def store_written(self, written: Obj, before: CachedReport | None) -> None:
        self._informer.store_written(written, before)

    def _read(self, ref: Ref, live: Obj, old: CachedReport | None) -> CachedReport | None:
        """None for a copy under another name, and for what cannot be read."""
        try:
            status = json.loads(base64.b64decode(dig(live, "data", "report") or ""))
        except (ValueError, RecursionError):
            return None
        report = resources.report(ref, live | {"status": status}, old)
        return report if ref == Ref.of(secret(self._fleet, self._installation, _cluster(report), {})) else None

    def _store(self, _: str, old: CachedReport | None, new: CachedReport | None) -> None:
        if new:
            self.cache[_cluster(new)] = new
        elif old:
            self.cache.pop(_cluster(old), None)
        if either := new or old:
            self._changed(_cluster(either), old, new)


def _cluster(report: CachedReport) -> str:
    return report.status.cluster.removeprefix(f"{KIND}/")
