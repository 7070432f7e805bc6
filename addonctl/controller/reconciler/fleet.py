"""For each Fleet: the next step of its rollouts and removals, and its status. Only the first shard does this."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace

from addonctl import crashes
from addonctl.controller.informers.caches import Caches
from addonctl.controller.informers.resources import CachedAddon, CachedFleet
from addonctl.controller.reconciler import reports
from addonctl.controller.reconciler.reports import UNREPORTED, Reported
from addonctl.controller.status import rollouts, totals
from addonctl.engine.connection import ClusterConnection
from addonctl.engine.snapshots import Snapshot
from addonctl.engine.store import make_namespace
from addonctl.fleet import entries, records, removals, rollout, tailoring, targets
from addonctl.fleet.pinning import Resolved
from addonctl.fleet.record import Record
from addonctl.fleet.records import StoredRollout
from addonctl.fleet.rollout import Progress
from addonctl.fleet.toggles import Membership
from addonctl.metrics.controller import ControllerMetrics
from addonctl.model.errors import ClusterError, InvalidInput
from addonctl.model.fleet import Fleet, FleetAddon
from addonctl.model.guard import guard
from addonctl.model.objects import Obj
from addonctl.model.results import Reason
from addonctl.model.revision import Revision, needs_a_pin
from addonctl.model.statuses import FleetAddonStatus

# In a history, in place of a manager: the documents are the same, and their content is not.
_SOURCE = "source"


@dataclass(frozen=True, slots=True)
class FleetReconciler:
    management: ClusterConnection
    caches: Caches
    # Gets the Fleet as it is cached and its new status. Returns the object, if it has written one.
    write_status: Callable[[Obj, Obj], Awaitable[Obj | None]]
    metrics: ControllerMetrics
    # Enqueues a Fleet after some seconds.
    enqueue: Callable[[str, float], None]

    async def reconcile(self, name: str) -> None:
        if (cached := self.caches.fleets.cache.get(name)) is None:
            self.metrics.fleet(name, None)
            return
        if not self.caches.is_listed(name):
            return
        members, found = self.caches.members[name], totals.Findings(name, handled=self._handled(name, cached))
        # A copy, so that the toggles are those of this version of the Fleet whatever arrives meanwhile.
        clusters = dict(members.clusters)
        if members.problem:
            found.invalid = members.problem
        elif cached.fleet:
            found.warnings = removals.warnings(cached.fleet.spec.removal, len(clusters))
            if problem := cached.fleet._invalid_rollout:
                found.invalid = f"{problem} No rollout goes on until that is mended. Toggles and repairs do."
            for entry in cached.fleet.spec.addons:
                await self._addon(cached, entry, clusters, found)
        phases = {cluster: (self.caches.report(cluster) or UNREPORTED).phase for cluster in clusters}
        status = totals.fleet_status(cached.live, phases, found)
        self.metrics.fleet(name, status)
        if written := await self.write_status(cached.live, status.as_obj()):
            self.caches.fleets.store_written(written, cached)

    def _handled(self, name: str, cached: CachedFleet) -> str | None:
        """A request for a pass now is handled once every source has been resolved anew."""
        requests = {each.reconcile.fleet for key, each in self.caches.revisions.items() if key[0] == name}
        handled: str | None = cached.live["status"].get("lastHandledReconcile")
        return (cached.reconcile or None) if requests <= {cached.reconcile} else handled

    async def _addon(
        self, cached: CachedFleet, entry: FleetAddon, clusters: Mapping[str, Membership], found: totals.Findings
    ) -> None:
        name = entry.name
        reported, last_good = reports.of_addon(self.caches, found.fleet, name, clusters), _last_good(cached, name)
        plain = FleetAddonStatus(name=name, phases=dict(reported.phases), last_good_revision=last_good)
        try:
            if not await self._advance(cached, entry, reported, found):
                found.addons.append(plain.model_copy(update={"rollout": rollout.PROGRESSING}))
                found.notes.append(f"the source of {name} is being fetched.")
        except ClusterError:
            raise
        except Exception as error:
            found.problems.append(crashes.explain(error, fleet=found.fleet, addon=name))
            found.addons.append(plain.model_copy(update={"reasons": [Reason.INVALID]}))

    async def _advance(
        self, cached: CachedFleet, entry: FleetAddon, reported: Reported, found: totals.Findings
    ) -> bool:
        """False while its revision is not known."""
        fleet, name, now = cached.fleet, entry.name, self.management.client.http.server_time()
        assert fleet
        if problem := fleet._invalid.get(name):
            raise InvalidInput(problem)
        if (document := self.caches.addons.cache.get(name)) is None:
            raise InvalidInput(f'there is no Addon "{name}", so it is unmanaged on every cluster.')
        stored = self.caches.rollouts.cache.get((fleet.name, name))
        resolved = self._resolved(fleet, document, entry, stored)
        problem = _problem(document, entry) or _makes_no_revision(document, resolved, stored)
        if problem or resolved is None:
            # A removal needs no valid Addon, and no source.
            if stored:
                await self._save(fleet, name, _with_removals(stored.record, cached, reported, now), stored)
            if problem:
                raise InvalidInput(problem)
            return False
        revision, last_good = resolved.snapshot.revision, _last_good(cached, name)
        record = stored.record if stored else targets.first_record(revision, reported.revisions, last_good)
        record = targets.with_latest(record, revision, _author(record, revision, document, cached), now)
        progress = _progress(_with_removals(record, cached, reported, now), fleet, reported, now)
        await self._save(fleet, name, progress.record, stored, resolved.snapshot)
        if at := rollout.next_change(progress, fleet.spec.rollout):
            self.enqueue(fleet.name, max(at - now, 0) + 0.2)
        rollouts.add(found, name, progress, reported, fleet.spec.rollout)
        unfetched = [f"the source of {name} cannot be fetched: {each}" for each in resolved.problems]
        is_failure = resolved.refused and _keeps_last_good(document)
        (found.problems if is_failure else found.warnings).extend(unfetched)
        found.warnings += [f"{name}: {each}" for each in resolved.warnings]
        return True

    def _resolved(
        self, fleet: Fleet, document: CachedAddon, entry: FleetAddon, stored: StoredRollout | None
    ) -> Resolved | None:
        """None while a changed source is being fetched. After a restart, a rollout does not wait for that."""
        unpinned = Revision(document.spec, entries.without_toggle(entry))
        cached = self.caches.revisions.get((fleet.name, entry.name))
        if cached and cached.resolved.snapshot.revision.agrees_with(unpinned):
            return cached.resolved
        known = stored and stored.record.name_of(unpinned) == stored.record.latest
        return Resolved(Snapshot(unpinned)) if known or not needs_a_pin(document.addon) else None

    async def _save(
        self, fleet: Fleet, name: str, record: Record, stored: StoredRollout | None, latest: Snapshot | None = None
    ) -> None:
        """A snapshot is there before the record names it, and until the record no longer does."""
        if stored and stored.record == record:
            return
        management, snapshots = self.management, self.management.snapshots(name, fleet.name)
        before = stored.record.snapshots() if stored else set()
        if stored is None:
            await make_namespace(management.client, management.installation.inventory_namespace)
        for revision in (each for each in map(record.revision, record.specs) if each.snapshot not in before):
            await snapshots.ensure(
                latest if latest and latest.revision.snapshot == revision.snapshot else Snapshot(revision)
            )
        written = await records.save(management, (fleet.name, name), record, stored)
        self.caches.rollouts.store_written(written, stored)
        if before - record.snapshots():
            await snapshots.delete_all_but(record.snapshots())


def _problem(document: CachedAddon, entry: FleetAddon) -> str:
    if document.problem:
        return f'the Addon "{entry.name}" is invalid, so clusters stay on their revision. See its status.'
    try:
        tailoring.check(document.addon, entry)
    except InvalidInput as error:
        return f"{error} Clusters stay on their revision."
    return ""


def _keeps_last_good(document: CachedAddon) -> bool:
    source = document.addon.spec.source
    return bool(source and source.keeps_last_good)


@guard
def _makes_no_revision(document: CachedAddon, resolved: Resolved | None, stored: StoredRollout | None) -> str:
    """What cannot be verified or read from Git reaches no cluster, so that each is still repaired. Gives the cause."""
    if not (stored and resolved and resolved.problems and _keeps_last_good(document)):
        return ""
    if stored.record.name_of(resolved.snapshot.revision) in stored.record.specs:
        return ""
    name, cause = document.addon.name, resolved.problems[0]
    return f"the source of {name} cannot be fetched, so clusters stay on their revision: {cause}"


def _author(record: Record, revision: Revision, document: CachedAddon, cached: CachedFleet) -> str:
    """Who has made the change from the record's revision to this one."""
    before = record.revision(record.latest) if record.latest else None
    if before is None or before.spec != revision.spec:
        return document.manager
    return cached.manager if before.entry != revision.entry else _SOURCE


def _progress(record: Record, fleet: Fleet, reported: Reported, now: float) -> Progress:
    """Without a valid policy, only the way back is open."""
    if fleet._invalid_rollout and not record.is_held_back and (record.target != record.good or record.staying):
        return Progress(record.without_unused(), rollout.PROGRESSING)
    return rollout.advance(record, reported.enabled, fleet.spec.rollout, now, reported.disabled)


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
