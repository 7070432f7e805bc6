"""Going over each of a Fleet's clusters once, for the commands that look before the controller acts."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from addonctl import crashes
from addonctl.concurrency import Limiter, together
from addonctl.engine.connection import ClusterConnection
from addonctl.engine.driver import run_once
from addonctl.engine.reconcile import Reconciler
from addonctl.engine.render_cache import RenderCache
from addonctl.engine.request import Request
from addonctl.fleet import entries, pinning, records, tailoring, toggles
from addonctl.fleet.assign import AddonDocument, Documents, assign
from addonctl.fleet.drivers import DriverIndex
from addonctl.fleet.kubeconfigs import access_to
from addonctl.fleet.providers import Provider, provider_for
from addonctl.fleet.records import StoredRollout
from addonctl.fleet.toggles import Membership, cluster_name, select
from addonctl.kube.client import Client
from addonctl.kube.errors import ApiError
from addonctl.kube.identity import read_uid
from addonctl.kube.kubeconfig import Access
from addonctl.model import documents
from addonctl.model.addon import Addon
from addonctl.model.assignment import Assignment, after_rollouts
from addonctl.model.errors import InvalidInput
from addonctl.model.fleet import Fleet
from addonctl.model.objects import SECRET, Ref
from addonctl.model.results import AddonResult, Phase, Result
from addonctl.model.revision import Revision
from addonctl.model.schemas import ADDON, FLEET

_AT_ONCE, _PATIENCE = 16, 2

# Gives the reconciler for a request on one cluster.
ReconcilerFor = Callable[[Request], Reconciler]
# From a cluster's name, its assignments and the addons that can be acted on, to their results.
ClusterJob = Callable[[str, ReconcilerFor, Mapping[str, Assignment], list[str]], Awaitable[list[AddonResult]]]


@dataclass(frozen=True, slots=True)
class ClusterResult:
    name: str
    fleet: str
    # Why it got no pass: paused, unready or deleting.
    idle: str
    result: Result

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, "fleet": self.fleet, "idle": self.idle, **self.result.to_dict()}


async def stored_fleets(client: Client) -> dict[str, Fleet]:
    """The valid ones. Another drives nothing, and its own status says why."""
    resource, fleets = (await client.discovery()).find(FLEET), {}
    for ref, live in (await client.list(resource, truncate=True) if resource else {}).items():
        with suppress(InvalidInput):
            fleets[ref.name] = entries.read(live)
    return fleets


async def members_of(client: Client, fleet: Fleet, provider: Provider) -> dict[str, Membership]:
    found = await client.list(
        client.resource(provider.group_kind),
        provider.namespace,
        version=provider.version,
        selector=provider.selector,
        metadata_only=provider.group_kind == SECRET,
        truncate=True,
    )
    return {cluster_name(ref): toggles.membership(fleet, provider, ref, found[ref]) for ref in sorted(found)}


class Survey:
    def __init__(self, management: ClusterConnection, cache: RenderCache, base: Path, only: Sequence[str] = ()) -> None:
        """Relative paths in the cluster's own documents start at `base`. With `only`, other clusters are left out."""
        self._only = only
        # By Fleet and cluster, as the last run has found them.
        self.members: dict[str, dict[str, Membership]] = {}
        self._client, self._installation = management.client, management.installation
        self._cache, self._base = cache, base
        self._limiter = Limiter(_AT_ONCE, patience=_PATIENCE, busy=lambda: cache.busy)

    async def run(
        self,
        fleets: Sequence[Fleet],
        rivals: Sequence[Fleet],
        given: Sequence[Addon],
        job: ClusterJob,
        supposed: Mapping[tuple[str, str], StoredRollout] | None = None,
    ) -> list[ClusterResult]:
        """`rivals` are other Fleets, which may drive the same addons. `supposed` records replace the stored ones."""
        known = await self._documents(fleets, given, supposed)
        members = self.members = {fleet.name: await self._members(fleet) for fleet in (*rivals, *fleets)}
        chosen = select({name for fleet in fleets for name in members[fleet.name]}, self._only)
        by_cluster: dict[str, dict[str, Membership]] = {}
        for fleet, found in sorted(members.items()):
            for cluster, membership in found.items():
                by_cluster.setdefault(cluster, {})[fleet] = membership
        accesses = dict(zip(by_cluster, await together(map(self._access, by_cluster.values())), strict=True))
        index = DriverIndex()
        for cluster, memberships in by_cluster.items():
            access = accesses[cluster]
            index.update(cluster, [access.address] if isinstance(access, Access) else [], _selections(memberships))

        async def one(fleet: str, cluster: str) -> ClusterResult:
            access, own = accesses[cluster], members[fleet][cluster]
            if own.idle:
                return ClusterResult(cluster, fleet, own.idle, Result(()))
            problem = access if isinstance(access, str) else ""
            selections = _selections(by_cluster[cluster])
            assignments = assign(cluster, selections, known, partial(index.conflict, cluster), problem)
            return ClusterResult(cluster, fleet, "", await self._cluster(cluster, access, own, assignments, job))

        return await together(one(each.name, name) for each in fleets for name in members[each.name] if name in chosen)

    async def _documents(
        self, fleets: Sequence[Fleet], given: Sequence[Addon], supposed: Mapping[tuple[str, str], StoredRollout] | None
    ) -> Documents:
        """With `supposed`, the records say what is coming, so no source is resolved."""
        addons, resolved = await self._addons(fleets, given), dict[tuple[str, str], Revision]()
        rollouts = await self._rollouts() | dict(supposed or {})
        for fleet, entry in [(each, entry) for each in fleets for entry in each.spec.addons]:
            tailoring.check(addon := addons[entry.name].addon, entry)
            if supposed is None:
                stored = rollouts.get((fleet.name, entry.name))
                record = stored.readable if stored else None
                found = await pinning.resolve(self._cache.fetcher, self._client, addon, entry, record)
                resolved[fleet.name, entry.name] = found.snapshot.revision
        return Documents(addons, await read_uid(self._client), self._installation.owner, rollouts, resolved)

    async def _cluster(
        self, cluster: str, access: Access | str, own: Membership, assignments: dict[str, Assignment], job: ClusterJob
    ) -> Result:
        toggled = own.selection.toggles
        results = {name: AddonResult(name, each.state, Phase.UNMANAGED) for name, each in toggled.items()}
        said = [name for name, each in toggled.items() if not each.silent]
        later = after_rollouts(assignments)
        for name in said:
            if refusal := later[name].refusal:
                results[name] = AddonResult(name, toggled[name].state, *refusal)
        if isinstance(access, Access) and (due := [name for name in said if later[name].needs_the_cluster]):
            async with self._limiter.slot(), aclosing(Client(access, self._client.http.timeout)) as client:
                connection = ClusterConnection(client, self._installation, self._client)
                done = await job(cluster, partial(Reconciler, connection, self._cache), assignments, due)
            results |= {each.name: each for each in done}
        return Result(tuple(results.values()))

    async def _access(self, memberships: Mapping[str, Membership]) -> Access | str:
        """How to reach the cluster, or why that is not known."""
        active = [each for each in memberships.values() if not each.idle]
        if problem := toggles.problem_of(active):
            return problem
        if all(toggle.silent for each in active for toggle in each.selection.toggles.values()):
            return ""
        try:
            return await access_to(self._client, active[0])
        except Exception as error:
            return crashes.explain(error, cluster=cluster_name(active[0].ref))

    async def _members(self, fleet: Fleet) -> dict[str, Membership]:
        provider = provider_for(fleet.spec.clusters, in_cluster=self._client.access.in_cluster)
        return await members_of(self._client, fleet, provider)

    async def _addons(self, fleets: Sequence[Fleet], given: Sequence[Addon]) -> dict[str, AddonDocument]:
        """An addon that is not among the files is read from the cluster."""
        addons = {addon.name: AddonDocument(addon) for addon in given}
        for fleet in fleets:
            for name in (each.name for each in fleet.spec.addons if each.name not in addons):
                if (live := await self._client.get(Ref(*ADDON, "", name))) is None:
                    raise InvalidInput(
                        f'the Fleet "{fleet.name}" lists "{name}", which is neither in the files nor on the cluster.'
                    )
                addons[name] = AddonDocument(documents.addon_of(name, live.get("spec") or {}, self._base))
        return addons

    async def _rollouts(self) -> dict[tuple[str, str], StoredRollout]:
        """Empty for a user who may not read them."""
        client, installation = self._client, self._installation
        try:
            found = await client.list(
                client.resource(SECRET), installation.inventory_namespace, selector=records.selector(installation)
            )
        except ApiError as error:
            if error.status != 403:
                raise
            return {}
        keys = ((records.key_of(installation, ref), ref) for ref in found)
        return {key: StoredRollout.of(ref, found[ref], self._base) for key, ref in keys if key}


def _selections(memberships: Mapping[str, Membership]) -> list[toggles.Selection]:
    return [each.selection for each in memberships.values()]


async def plan(
    cluster: str, reconciler_for: ReconcilerFor, assignments: Mapping[str, Assignment], due: list[str]
) -> list[AddonResult]:
    """A `ClusterJob`: what the documents will do on the cluster once their rollouts have reached it."""
    reconciler = reconciler_for(Request(after_rollouts(assignments), preview=True, force=True))

    async def preview(name: str) -> AddonResult:
        result, assignment = await run_once(reconciler, name), assignments[name]
        if assignment.pending is None:
            return result
        waiting = (
            f"it stays on revision {assignment.revision} until the rollout of {assignment.pending.revision} "
            "reaches it. This is the plan for then."
        )
        return replace(result, warnings=(*result.warnings, waiting))

    return await together(map(preview, due))
