"""A host's rollouts: the reconcilers of a Fleet, on caches that the host's calls fill."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from addonctl.controller.embedded import reports
from addonctl.controller.embedded.inputs import Said
from addonctl.controller.fleets import FleetWiring
from addonctl.controller.informers.caches import Caches, FleetMembers
from addonctl.controller.informers.informer import Cache
from addonctl.controller.informers.resources import CachedAddon, CachedFleet
from addonctl.controller.reconciler.addon import AddonReconciler, PassResult
from addonctl.controller.status.report import ReportReconciler
from addonctl.fleet.toggles import PAUSED, Membership, Selection, Toggle
from addonctl.model.fleet import Fleet
from addonctl.model.guard import guard
from addonctl.model.inventory import EMBEDDED_DRIVER
from addonctl.model.objects import Obj, Ref, digest
from addonctl.model.state import State
from addonctl.sources.fetch.fetcher import Fetcher

# How long after its start the host has to give the clusters that it had before, one by one.
RETURN_SECONDS = 60.0


@dataclass(slots=True)
class _Members(FleetMembers):
    given: dict[str, Membership] = field(default_factory=dict)

    @property
    def clusters(self) -> dict[str, Membership]:
        return self.given

    @property
    def listed(self) -> bool:
        return self.running


class HostedRollouts:
    def __init__(
        self, wiring: FleetWiring, name: str, addons: Cache[str, CachedAddon], passes: AddonReconciler, manager: str
    ) -> None:
        client, installation, on = wiring.client, wiring.options.installation, wiring.on
        self._wiring, self._name, self._passes, self._manager, self._members = wiring, name, passes, manager, _Members()
        stored = reports.StoredReports(client, installation, name, on.report_changed)
        self.caches = on.caches = Caches(
            addons, Cache(), stored, wiring.rollout_informer(Path()), {name: self._members}
        )
        self._reports = ReportReconciler(
            client, installation, self.caches, passes.clusters, partial(reports.secret, name)
        )
        # The clusters that it had before the restart, and has neither given nor dropped since.
        self._missing, self._overdue = set[str](), False
        self.status: Obj = {}

    async def start(self, fetcher: Fetcher, wake: Callable[[], None]) -> Callable[[str], None]:
        """Once the records are read. Gives the function to call when a cluster has been assigned."""
        wiring = self._wiring
        for watch in self.caches.watches:
            wiring.runtime.tasks.spawn(watch.run())
        while not all(watch.synced for watch in self.caches.watches):
            await asyncio.sleep(0.02)
        self._missing = set(self.caches.reports.cache)
        wiring.runtime.tasks.spawn(self._stop_waiting(wake))
        wiring.start_rollouts(fetcher, self._note_status)
        return wiring.start_value_watches(self._passes)

    async def _stop_waiting(self, wake: Callable[[], None]) -> None:
        await asyncio.sleep(RETURN_SECONDS)
        self._overdue = True
        wake()

    async def _note_status(self, live: Obj, status: Obj) -> None:
        self.status = live["status"] = status

    def set_fleet(self, fleet: Fleet) -> None:
        old, version = self.caches.fleets.cache.get(self._name), digest(fleet.spec.model_dump(mode="json"))
        if old is None:
            # Not before: with no Fleet in the cache, every stored report would pass for that of a cluster that is gone.
            self._wiring.queues.reports.start(self._reports.reconcile)
        if old is None or old.version != version:
            live = {
                "metadata": {"generation": old.live["metadata"]["generation"] + 1 if old else 1},
                "status": self.status,
            }
            new = self.caches.fleets.cache[self._name] = CachedFleet(version, live, fleet, manager=self._manager)
            self._members.version = version
            self._wiring.on.fleet_changed(self._name, old, new)

    def set_members(self, said: Said, selections: Mapping[str, Selection], *, awaits_a_snapshot: bool) -> None:
        """`selections` are those of the clusters that have changed."""
        members, on = self._members, self._wiring.on
        self._missing = set() if said.complete else self._missing - said.dropped - said.clusters.keys()
        gone = members.given.keys() - said.clusters.keys() - self._missing
        changed = {name: _member(name, each, said.clusters[name].paused) for name, each in selections.items()}
        changed |= {name: self._as_reported(name) for name in self._missing - members.given.keys() if self._overdue}
        members.given = {name: each for name, each in members.given.items() if name not in gone} | changed
        listed = knows_all_clusters(
            missing=bool(self._missing) and not self._overdue, awaits_a_snapshot=awaits_a_snapshot
        )
        if listed != members.running:
            members.running = listed
            on.members_reconciled(self._name)
        for name in (*gone, *changed, *said.dropped):
            on.report(name)
        on.fleet(self._name)

    def _as_reported(self, name: str) -> Membership:
        """It keeps its place and its stage, as a paused cluster does."""
        addons = report.addons if (report := self.caches.report(name)) else []
        toggles = {each.name: Toggle(State(each.state)) for each in addons if each.state in tuple(State)}
        stage = next((each.stage for each in addons if each.stage), "")
        return _member(name, Selection(EMBEDDED_DRIVER, toggles, stage, hosted=self._name), True)

    def passed(self, passed: PassResult) -> None:
        self._reports.note(passed)
        self._wiring.on.report(passed.cluster)


def _member(name: str, selection: Selection, paused: bool) -> Membership:
    return Membership(Ref("", reports.KIND, "", name), selection, PAUSED if paused else "")


@guard
def knows_all_clusters(*, missing: bool, awaits_a_snapshot: bool) -> bool:
    """With only some of its clusters known, a rollout would take a stage for empty, and go on to the next."""
    return not (missing or awaits_a_snapshot)
