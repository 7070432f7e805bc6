"""For each of this shard's clusters: writing its `ClusterReport`."""

from collections.abc import Callable, Mapping

from addonctl.controller.informers.caches import Caches
from addonctl.controller.informers.resources import CachedReport
from addonctl.controller.reconciler.addon import PassResult
from addonctl.controller.reconciler.state import ClusterState
from addonctl.controller.status import summaries
from addonctl.engine.connection import Installation
from addonctl.fleet.toggles import UNREACHABLE, Membership
from addonctl.kube.client import Client
from addonctl.model import wellknown
from addonctl.model.objects import Obj, Ref
from addonctl.model.results import Phase
from addonctl.model.schema import API_VERSION
from addonctl.model.schemas import REPORT
from addonctl.model.state import State
from addonctl.model.statuses import ReportedAddon, ReportStatus

_WORST_FIRST = (Phase.FAILED, Phase.BLOCKED, Phase.PROGRESSING)
_MOST_LISTED = 5


def _status(
    cluster: Ref,
    identity: str,
    fleets: list[str],
    addons: Mapping[str, ReportedAddon],
    phase: str = "",
    message: str = "",
) -> ReportStatus:
    """`phase` is given for a cluster that gets no pass."""
    managed = [each for each in addons.values() if each.phase != Phase.UNMANAGED]
    worst = next((each for bad in _WORST_FIRST for each in managed if each.phase == bad), None)
    if worst and not phase:
        phase, message = worst.phase, f"{worst.name}: {worst.message}".removesuffix(": ")
    return ReportStatus(
        cluster=str(cluster),
        id=identity,
        fleets=fleets,
        phase=phase or (Phase.READY if managed else Phase.UNMANAGED),
        message=message,
        ready=f"{sum(each.phase in (Phase.READY, Phase.REMOVED) for each in managed)}/{len(managed)}",
        versions=summaries.versions((name, addons[name].version, addons[name].running) for name in sorted(addons)),
        addons=[addons[name] for name in sorted(addons)],
    )


def _cluster_report(installation: Installation, cluster: str, status: Obj) -> Obj:
    meta = {"name": cluster, "labels": {wellknown.OWNER_LABEL: installation.owner}}
    return {"apiVersion": API_VERSION, "kind": REPORT[1], "metadata": meta, "status": status}


class ReportReconciler:
    def __init__(
        self,
        client: Client,
        installation: Installation,
        caches: Caches,
        clusters: Mapping[str, ClusterState],
        stored_as: Callable[[Installation, str, Obj], Obj] = _cluster_report,
    ) -> None:
        """`stored_as` gives the object that holds a cluster's status."""
        self._client, self._installation, self._caches, self._clusters = client, installation, caches, clusters
        self._stored_as = stored_as
        # By cluster and addon: what the last pass found.
        self._results: dict[str, dict[str, ReportedAddon]] = {}
        # By cluster and addon: the report's request for a pass now that the last pass came after.
        self._requests: dict[str, dict[str, str]] = {}

    def note(self, passed: PassResult) -> None:
        assignment, summary = passed.assignment, summaries.summary(passed.result, _MOST_LISTED)
        if assignment.refusal and assignment.refusal.phase is Phase.PROGRESSING:
            # While a rollout record is missing, the stored revisions are what shows whether one was lost.
            return
        name, fleet = passed.result.name, assignment.fleet
        entry = ReportedAddon(**dict(summary), name=name, fleet=fleet, revision=assignment.revision)
        known = {"running": passed.result.revision or None, "installed": passed.installed}
        if passed.installed is None and assignment.state is not State.UNMANAGED:
            # The pass did not get as far as the inventory, so the cluster still runs what it did.
            stored = self._caches.report(passed.cluster) or ReportStatus()
            last = self._results.get(passed.cluster, {}).get(name) or _by_name(stored).get(name)
            known = last.model_dump(include={"version", "running", "installed"}) if last else {}
        self._results.setdefault(passed.cluster, {})[name] = entry.model_copy(update=known)
        self._requests.setdefault(passed.cluster, {})[name] = assignment.reconcile.report

    async def reconcile(self, cluster: str) -> None:
        if cluster not in self._clusters:
            self._results.pop(cluster, None)
            self._requests.pop(cluster, None)
        status, cached = self._wanted(cluster), self._caches.reports.cache.get(cluster)
        if status and cached:
            status = status.model_copy(update={"last_handled_reconcile": self._handled(cluster, cached)})
        if status is None and cached:
            await self._client.delete(Ref.of(self._stored_as(self._installation, cluster, {})), cached.live)
        elif status and not (cached and cached.status == status):
            body = self._stored_as(self._installation, cluster, status.as_obj())
            written = await self._client.apply(body, cached.live if cached else None, self._installation.manager)
            self._caches.reports.store_written(written, cached)

    def _handled(self, cluster: str, cached: CachedReport) -> str | None:
        state, requests = self._clusters.get(cluster), self._requests.get(cluster, {})
        if state and all(requests.get(name) == cached.reconcile for name in state.assignments):
            return cached.reconcile or None
        return cached.status.last_handled_reconcile

    def _wanted(self, cluster: str) -> ReportStatus | None:
        """Until an addon has had its pass, what was stored stands, so that a restart writes nothing."""
        memberships, state = self._caches.memberships(cluster), self._clusters.get(cluster)
        stored, results = self._caches.report(cluster), self._results.get(cluster, {})
        if not memberships:
            return None if self._caches.synced else stored
        ref, fleets = next(iter(memberships.values())).ref, list(memberships)
        before = _by_name(stored) if stored else {}
        identity = (state.uid if state else None) or (stored.id if stored else "")
        if idle := next((each.idle for each in memberships.values() if each.idle), ""):
            return _status(
                ref, identity, fleets, _staged(before, memberships), idle, f"it is {idle}, so it gets no pass."
            )
        if state is None or (state.assignments and not results and before.keys() == state.assignments.keys()):
            return stored
        addons = {
            name: results.get(name)
            or before.get(name)
            or ReportedAddon(name=name, state=assignment.state, phase=Phase.PROGRESSING)
            for name, assignment in state.assignments.items()
        }
        failure = next((each.message for each in addons.values() if each.phase == Phase.FAILED), "")
        away = (UNREACHABLE, failure) if failure and (state.unreachable or not state.connection) else ("", "")
        return _status(ref, identity, fleets, _staged(addons, memberships), *away)


def _by_name(status: ReportStatus) -> dict[str, ReportedAddon]:
    return {each.name: each for each in status.addons}


def _staged(addons: Mapping[str, ReportedAddon], memberships: Mapping[str, Membership]) -> dict[str, ReportedAddon]:
    stages = {fleet: each.selection.stage or None for fleet, each in memberships.items()}
    return {name: each.model_copy(update={"stage": stages.get(each.fleet)}) for name, each in addons.items()}
