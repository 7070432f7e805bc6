"""Keeping watches on the Secrets and ConfigMaps that values and credentials are read from."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from addonctl.controller.informers.caches import Caches
from addonctl.controller.informers.references import References
from addonctl.controller.reconciler.state import ClusterState
from addonctl.engine import values
from addonctl.model.errors import InvalidInput


@dataclass(frozen=True, slots=True)
class ValueWatches:
    caches: Caches
    clusters: Mapping[str, ClusterState]
    of_addons: References[str]
    # By cluster and addon. Each cluster may have a namespace of its own, so one watch covers all namespaces.
    of_clusters: References[tuple[str, str]]
    # By cluster: the addons that read anything of its own.
    _reading: dict[str, set[str]] = field(default_factory=dict)

    async def reconcile_addon(self, name: str) -> None:
        """For every revision of it that is in use."""
        cached = self.caches.addons.cache.get(name)
        refs = values.reads(cached.addon) if cached else []
        for fleet in ("", *self.caches.fleets_with(name)) if cached else ():
            if stored := self.caches.rollouts.cache.get((fleet, name)):
                with suppress(InvalidInput):
                    for revision in stored.record.specs:
                        refs += values.reads(stored.built(revision).addon)
        self.of_addons.use(name, refs)

    def cluster_assigned(self, cluster: str) -> None:
        state = self.clusters.get(cluster)
        sources = {name: each.entry.values_from for name, each in state.assignments.items()} if state else {}
        reading = {name for name, each in sources.items() if each}
        for name in reading | self._reading.pop(cluster, set()):
            self.of_clusters.use((cluster, name), map(values.ref_of, sources.get(name, {}).values()))
        if reading:
            self._reading[cluster] = reading
