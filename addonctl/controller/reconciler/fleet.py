"""For each Fleet: the next step of each of its rollouts, and its status. Only the first shard does this."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from addonctl import crashes
from addonctl.controller.informers.caches import Caches
from addonctl.controller.status import totals
from addonctl.controller.status.report import UNREACHABLE
from addonctl.controller.status.writer import StatusWriter
from addonctl.engine.connection import Installation
from addonctl.fleet import records, rollout
from addonctl.fleet.toggles import UNREADY, Membership
from addonctl.kube.client import Client
from addonctl.metrics.controller import ControllerMetrics
from addonctl.model.errors import ClusterError, InvalidInput
from addonctl.model.fleet import Fleet
from addonctl.model.results import Phase
from addonctl.model.state import State
from addonctl.model.statuses import FleetAddonStatus, ReportedAddon, ReportStatus
from addonctl.planner.plan import listed

_MOST_LISTED = 20
_UNKNOWN = ReportStatus(phase=Phase.PROGRESSING)


@dataclass(frozen=True, slots=True)
class FleetReconciler:
    client: Client
    installation: Installation
    caches: Caches
    writer: StatusWriter
    metrics: ControllerMetrics

    async def reconcile(self, name: str) -> None:
        if (cached := self.caches.fleets.cache.get(name)) is None:
            self.metrics.fleet(name, None)
            return
        if not self.caches.is_listed(name):
            return
        members, found = self.caches.members[name], totals.Findings()
        if members.problem:
            found.problems.append(members.problem)
        elif cached.fleet:
            for addon in (each.name for each in cached.fleet.spec.addons):
                try:
                    await self._advance(cached.fleet, addon, members.clusters, found)
                except ClusterError:
                    raise
                except Exception as error:
                    found.problems.append(crashes.explain(error, fleet=name, addon=addon))
        phases = {cluster: (self.caches.report(cluster) or _UNKNOWN).phase for cluster in members.clusters}
        status = totals.fleet_status(cached.live, phases, found)
        self.metrics.fleet(name, status)
        if written := await self.writer.write(cached.live, status.as_obj()):
            self.caches.fleets.store_written(written, cached)

    async def _advance(
        self, fleet: Fleet, name: str, members: Mapping[str, Membership], found: totals.Findings
    ) -> None:
        if (document := self.caches.addons.cache.get(name)) is None:
            raise InvalidInput(f'there is no Addon "{name}", so it is unmanaged on every cluster.')
        if document.problem:
            raise InvalidInput(f'the Addon "{name}" is invalid, so clusters stay on their revision. See its status.')
        phases, statuses = self._clusters(name, members)
        spec, stored = rollout.spec_of(document.addon), self.caches.rollouts.cache.get((fleet.name, name))
        progress = rollout.advance(stored.record if stored else None, spec, statuses, fleet.spec.rollout)
        if stored is None or stored.record != progress.record:
            written = await records.save(self.client, self.installation, (fleet.name, name), progress.record, stored)
            self.caches.rollouts.store_written(written, stored)
        if progress.absent:
            found.notes.append(f"{name} waits for {listed(progress.absent)}, which left before it was ready on it.")
        found.addons.append(
            FleetAddonStatus(
                name=name,
                phases=dict(sorted(phases.items())),
                rollout=progress.phase,
                revision=rollout.revision_of(spec),
                last_good_revision=progress.record.good,
                updated=progress.updated,
                failed=list(progress.failed[:_MOST_LISTED]) or None,
            )
        )

    def _clusters(
        self, name: str, members: Mapping[str, Membership]
    ) -> tuple[Counter[str], dict[str, rollout.ClusterStatus]]:
        """How many are in each phase, and what each one with the addon enabled has reported."""
        phases, statuses = Counter[str](), {}
        for cluster, membership in members.items():
            report = self.caches.report(cluster) or _UNKNOWN
            entry = next((each for each in report.addons if each.name == name), None) or ReportedAddon(name=name)
            phases[membership.idle or entry.phase or Phase.PROGRESSING] += 1
            if (toggle := membership.selection.toggles.get(name)) and toggle.state is State.ENABLED:
                down = report.phase == UNREACHABLE or membership.idle == UNREADY
                away = down or bool(membership.idle or membership.problem or toggle.problem)
                revision = entry.revision if entry.state == State.ENABLED else ""
                statuses[cluster] = rollout.ClusterStatus(revision, entry.phase, away, down)
        return phases, statuses
