"""One term as leader: the loop, driven by the `Addon`s and `Fleet`s of the cluster that it talks to."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NoReturn

from addonctl.controller import reports, summaries, totals
from addonctl.controller.addons import Addons, envelope
from addonctl.controller.home import Home
from addonctl.controller.loop import Hooks, Loop, Options, identity_of
from addonctl.controller.member import Member, Order
from addonctl.controller.orders import OWN, Orders
from addonctl.controller.references import References
from addonctl.controller.rollouts import Rollouts
from addonctl.controller.roster import Roster
from addonctl.engine import values
from addonctl.engine.workshop import Workshop
from addonctl.fleet.claims import Claim, Claims
from addonctl.fleet.kubeconfigs import access_to
from addonctl.fleet.shards import Shard
from addonctl.kube.client import Client
from addonctl.kube.kubeconfig import Access
from addonctl.metrics.controller import ControllerMetrics
from addonctl.model.errors import ClusterError, InvalidInput
from addonctl.model.objects import Ref
from addonctl.model.results import AddonResult, Phase
from addonctl.model.schemas import FLEET
from addonctl.model.state import State
from addonctl.model.statuses import ReportedAddon, ReportStatus
from addonctl.sources.local import Confinement
from addonctl.sources.renderer import Renderer

_MOST_LISTED = 5
_TOTALS_SECONDS = 0.2


@dataclass(frozen=True, slots=True)
class Setup:
    options: Options
    shard: Shard
    source_root: Path | None
    metrics: ControllerMetrics
    may_write: Callable[[], bool]


class Operator:
    def __init__(self, client: Client, setup: Setup) -> None:
        """The client has discovered addonctl's CRDs."""
        options, base = setup.options, setup.source_root or Path()
        self._shard, self._metrics = setup.shard, setup.metrics
        workshop = Workshop(Renderer(confinement=Confinement(setup.source_root)))
        self._loop = Loop(
            options, Hooks(self._result, self._identified, setup.may_write), workshop, client, setup.metrics
        )
        self._home = Home(client, self._loop.tasks, setup.metrics, options.watch_window)
        self._addons = Addons(self._home, base, self._addon_changed)
        self._roster = Roster(self._home, self._cluster_changed, self._fleet_changed)
        self._reports = reports.Reports(self._home, options.owner, self._report_changed)
        self._rollouts = Rollouts(self._home, options.inventory_namespace, options.owner, base, self._rollout_changed)
        self._values = References(self._home, self._loop.refresh, by_namespace=True)
        self._kubeconfigs = References(self._home, self._load_kubeconfig, by_namespace=False)
        self._claims = Claims()
        self._orders = Orders(self._addons, self._roster, self._rollouts, self._claims)
        self._watches = [each.watch for each in (self._addons, self._roster, self._reports, self._rollouts)]
        # For each of this shard's clusters: the Secrets that were read, and the access or why there is none.
        self._access: dict[str, tuple[object, Access | str]] = {}
        self._results: dict[str, dict[str, ReportedAddon]] = {}
        self._started = False

    def unready(self) -> str:
        errors = (str(watch.error) for watch in self._watches if watch.error)
        return next(errors, "" if self._started else "it is reading its documents")

    async def run(self) -> NoReturn:
        async with self._loop.running():
            try:
                for watch in self._watches:
                    self._loop.tasks.spawn(watch.run())
                self._loop.tasks.spawn(self._start())
                await self._loop.tasks.until_one_fails()
            finally:
                self._home.close()
                for name in self._roster.fleets:
                    self._metrics.fleet(name, None)

    async def drain(self) -> None:
        await self._loop.drain()
        await self._home.flush()

    async def _start(self) -> None:
        """Nothing is done on half of the documents: a sibling or a rival claim could be in the other half."""
        client, identity = self._home.client, None
        while identity is None or not (self._roster.settled and all(each.synced.is_set() for each in self._watches)):
            await asyncio.sleep(0.02)
            try:
                identity = await identity_of(client) if identity is None else identity
            except ClusterError:
                await asyncio.sleep(1)
        for name, report in self._reports.stored.items():
            self._claims.identify(name, [report.id])
        self._claims.identify(OWN, [identity, client.access.server])
        self._started = True
        if self._shard.first:
            self._loop.assign(OWN, client.access, {}, own=True)
        for name in self._addons.known:
            self._addon_changed(name)
        for cluster in self._roster.clusters() | self._reports.stored.keys():
            self._cluster_changed(cluster)
        for fleet in self._roster.fleets:
            self._fleet_changed(fleet)

    def _addon_changed(self, name: str) -> None:
        if not self._started:
            return
        known = self._addons.known.get(name)
        self._values.use(name, values.reads(known.addon) if known else ())
        claims = [Claim("", OWN, known.state)] if known and known.state is not State.UNMANAGED else []
        self._assign_all(self._claims.claim(OWN, name, claims))
        if self._shard.first:
            self._loop.order(OWN, name, self._orders.own(name))
        for fleet, followed in self._roster.fleets.items():
            if followed.fleet and any(each.name == name for each in followed.fleet.spec.addons):
                self._assign_all(followed.members)
                self._fleet_changed(fleet)

    def _cluster_changed(self, cluster: str) -> None:
        if self._started and cluster != OWN:
            self._assign_all({cluster, *self._claims.claim_all(cluster, self._roster.memberships(cluster))})
            for fleet in self._roster.fleets:
                self._fleet_changed(fleet)

    def _rollout_changed(self, fleet: str, moved: set[str] | None) -> None:
        if self._started and fleet in self._roster.fleets:
            self._assign_all(self._roster.fleets[fleet].members if moved is None else moved)
            self._fleet_changed(fleet)

    def _report_changed(self, cluster: str) -> None:
        if not self._started or cluster == OWN:
            return
        if self._shard.has(cluster):
            self._write_report(cluster)
        else:
            self._assign_all(self._claims.identify(cluster, [self._reports.stored.get(cluster, ReportStatus()).id]))
        for fleet in self._roster.memberships(cluster):
            self._fleet_changed(fleet)

    def _identified(self, member: Member) -> None:
        if member.name != OWN and member.target:
            self._assign_all(
                self._claims.identify(member.name, [member.identity or "", member.target.client.access.server])
            )

    def _assign_all(self, clusters: Iterable[str]) -> None:
        for cluster in list(clusters):
            if cluster != OWN and self._shard.has(cluster):
                self._assign(cluster)
            elif cluster == OWN and self._shard.first:
                for name in self._addons.known:
                    self._loop.order(OWN, name, self._orders.own(name))

    def _assign(self, cluster: str) -> None:
        memberships = list(self._roster.memberships(cluster).values())
        self._write_report(cluster)
        if not memberships or any(each.idle for each in memberships):
            self._loop.remove(cluster)
            self._kubeconfigs.use(cluster, ())
            self._access.pop(cluster, None)
            self._results.pop(cluster, None)
            if not memberships:
                self._claims.identify(cluster, ())
            return
        first, trouble = memberships[0], next((each.problem for each in memberships if each.problem), "")
        if len(refs := {each.ref for each in memberships}) > 1:
            trouble = f"{' and '.join(sorted(map(str, refs)))} have the same name in reports. Rename one."
        self._kubeconfigs.use(cluster, first.secrets)
        read, access = self._access.get(cluster, (None, ""))
        if not trouble and read != (first.secrets, first.keys):
            self._loop.remove(cluster)
            self._load_kubeconfig(cluster)
            return
        trouble = trouble or (access if isinstance(access, str) else "")
        self._loop.assign(
            cluster,
            None if trouble or isinstance(access, str) else access,
            self._orders.of_cluster(cluster, trouble),
        )

    def _load_kubeconfig(self, cluster: str) -> None:
        async def load() -> None:
            first = next(iter(self._roster.memberships(cluster).values()), None)
            if first is None or not first.secrets:
                return
            access: Access | str
            try:
                access = await access_to(self._home.client, first)
            except InvalidInput as error:
                access = str(error)
            except ClusterError as error:
                # What was read before stays in use while the platform's API is away.
                if cluster not in self._access:
                    self._access[cluster] = (first.secrets, first.keys), str(error)
                    self._assign(cluster)
                raise
            if self._access.get(cluster) != ((first.secrets, first.keys), access):
                self._access[cluster] = (first.secrets, first.keys), access
                known = (
                    self._reports.stored.get(cluster, ReportStatus()).id if cluster not in self._loop.members else ""
                )
                same = self._claims.identify(cluster, [known, access.server] if isinstance(access, Access) else [known])
                self._assign_all([cluster, *same])

        self._home.later(("kubeconfig", cluster), load)

    async def _result(self, member: Member, order: Order, result: AddonResult) -> None:
        if member.name == OWN:
            self._addons.report(order.tag, result)
            return
        summary, fleet = summaries.summary(result, _MOST_LISTED), order.driver.partition("/")[2]
        entry = ReportedAddon(**dict(summary), name=result.name, fleet=fleet, revision=str(order.tag or ""))
        self._results.setdefault(member.name, {})[result.name] = entry
        self._write_report(member.name)

    def _write_report(self, cluster: str) -> None:
        self._reports.write(cluster, partial(self._report, cluster))

    def _report(self, cluster: str) -> ReportStatus | None:
        """Until an addon has had its pass, what was stored stands, so that a restart writes nothing."""
        memberships, member = self._roster.memberships(cluster), self._loop.members.get(cluster)
        stored, results = self._reports.stored.get(cluster), self._results.get(cluster, {})
        if not memberships:
            return None if self._roster.settled else stored
        ref: Ref = next(iter(memberships.values())).ref
        before = {each.name: each for each in stored.addons} if stored else {}
        identity = (member.identity if member else None) or (stored.id if stored else "")
        if idle := next((each.idle for each in memberships.values() if each.idle), ""):
            return reports.status_of(
                ref, identity, list(memberships), before, idle, f"it is {idle}, so it gets no pass."
            )
        if member is None or (
            member.orders.keys() - results.keys() and before.keys() == member.orders.keys() and not results
        ):
            return stored
        addons = {
            name: results.get(name)
            or before.get(name)
            or ReportedAddon(name=name, state=order.state, phase=Phase.PROGRESSING)
            for name, order in member.orders.items()
        }
        failure = next((each.message for each in addons.values() if each.phase == Phase.FAILED), "")
        away = (reports.UNREACHABLE, failure) if failure and (member.unreachable or not member.target) else ("", "")
        return reports.status_of(ref, identity, list(memberships), addons, *away)

    def _fleet_changed(self, name: str) -> None:
        async def advance() -> None:
            followed = self._roster.fleets.get(name)
            if followed is None:
                self._metrics.fleet(name, None)
            elif followed.settled:
                status = await totals.advance(followed, self._addons.known, self._reports.stored, self._rollouts)
                self._metrics.fleet(name, status)
                live = followed.live
                written = await self._home.write_status(live, status.as_obj())
                if followed.live is live:
                    followed.live = envelope(written)

        if self._started and self._shard.first:
            self._home.later((FLEET, name), advance, _TOTALS_SECONDS)
