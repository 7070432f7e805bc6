"""For each Fleet: the next step of its rollouts and removals, and its status. Only the first shard does this."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from addonctl import crashes
from addonctl.controller.informers.caches import Caches
from addonctl.controller.informers.resources import CachedFleet
from addonctl.controller.reconciler import reports
from addonctl.controller.reconciler.reports import UNREPORTED, Reported
from addonctl.controller.status import totals
from addonctl.controller.status.writer import StatusWriter
from addonctl.engine.connection import Installation
from addonctl.fleet import records, removals, rollout
from addonctl.fleet.records import StoredRollout
from addonctl.fleet.rollout import Record
from addonctl.fleet.toggles import Membership
from addonctl.kube.client import Client
from addonctl.metrics.controller import ControllerMetrics
from addonctl.model.errors import ClusterError, InvalidInput
from addonctl.model.fleet import Fleet
from addonctl.model.results import Reason
from addonctl.model.statuses import FleetAddonStatus


@dataclass(frozen=True, slots=True)
class FleetReconciler:
    client: Client
    installation: Installation
    caches: Caches
    writer: StatusWriter
    metrics: ControllerMetrics
    # Enqueues a Fleet after some seconds.
    enqueue: Callable[[str, float], None]

    async def reconcile(self, name: str) -> None:
        if (cached := self.caches.fleets.cache.get(name)) is None:
            self.metrics.fleet(name, None)
            return
        if not self.caches.is_listed(name):
            return
        members, found = self.caches.members[name], totals.Findings(name)
        # A copy, so that the toggles are those of this version of the Fleet whatever arrives meanwhile.
        clusters = dict(members.clusters)
        if members.problem:
            found.invalid = members.problem
        elif cached.fleet:
            found.warnings = removals.warnings(cached.fleet.spec.removal, len(clusters))
            for entry in cached.fleet.spec.addons:
                await self._addon(cached, entry.name, clusters, found)
        phases = {cluster: (self.caches.report(cluster) or UNREPORTED).phase for cluster in clusters}
        status = totals.fleet_status(cached.live, phases, found)
        self.metrics.fleet(name, status)
        if written := await self.writer.write(cached.live, status.as_obj()):
            self.caches.fleets.store_written(written, cached)

    async def _addon(
        self, cached: CachedFleet, name: str, clusters: Mapping[str, Membership], found: totals.Findings
    ) -> None:
        reported, last_good = reports.of_addon(self.caches, found.fleet, name, clusters), _last_good(cached, name)
        try:
            await self._advance(cached, name, reported, found)
        except ClusterError:
            raise
        except Exception as error:
            found.problems.append(crashes.explain(error, fleet=found.fleet, addon=name))
            found.addons.append(
                FleetAddonStatus(
                    name=name, phases=dict(reported.phases), last_good_revision=last_good, reasons=[Reason.INVALID]
                )
            )

    async def _advance(self, cached: CachedFleet, name: str, reported: Reported, found: totals.Findings) -> None:
        fleet, now = cached.fleet, self.client.http.server_time()
        assert fleet
        if problem := fleet._invalid.get(name):
            raise InvalidInput(problem)
        if (document := self.caches.addons.cache.get(name)) is None:
            raise InvalidInput(f'there is no Addon "{name}", so it is unmanaged on every cluster.')
        stored = self.caches.rollouts.cache.get((fleet.name, name))
        if document.problem:
            # A removal needs no valid Addon.
            if stored:
                await self._save(fleet, name, _with_removals(stored.record, cached, reported, now), stored)
            raise InvalidInput(f'the Addon "{name}" is invalid, so clusters stay on their revision. See its status.')
        spec = rollout.spec_of(document.addon)
        record = stored.record if stored else rollout.first_record(spec, reported.revisions, _last_good(cached, name))
        record = _with_removals(record, cached, reported, now)
        progress = rollout.advance(record, spec, reported.enabled, fleet.spec.rollout, now)
        await self._save(fleet, name, progress.record, stored)
        if deadline := rollout.next_deadline(progress.record, fleet.spec.rollout):
            self.enqueue(fleet.name, deadline - now + 0.5)
        found.add(name, rollout.revision_of(spec), progress, reported.phases)

    async def _save(self, fleet: Fleet, name: str, record: Record, stored: StoredRollout | None) -> None:
        if stored is None or stored.record != record:
            written = await records.save(self.client, self.installation, (fleet.name, name), record, stored)
            self.caches.rollouts.store_written(written, stored)


def _with_removals(record: Record, cached: CachedFleet, reported: Reported, now: float) -> Record:
    assert cached.fleet
    policy, size = cached.fleet.spec.removal, reported.phases.total()
    return replace(
        record, removals=removals.decide(record.removals, cached.version, reported.disabled, policy, size, now)
    )


def _last_good(cached: CachedFleet, name: str) -> str:
    """As the Fleet's stored status has it."""
    entries = cached.live["status"].get("addons") or ()
    return next((str(each.get("lastGoodRevision", "")) for each in entries if each.get("name") == name), "")
