"""One term as leader: the loop, driven by the `Addon`s and `Fleet`s of the cluster that it talks to."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from addonctl.controller import reports, totals
from addonctl.controller.addons import Addons, envelope
from addonctl.controller.clusters import Clusters
from addonctl.controller.home import Home
from addonctl.controller.loop import Hooks, Loop, Options
from addonctl.controller.member import Member, Order
from addonctl.controller.orders import OWN, Orders
from addonctl.controller.references import References
from addonctl.controller.rollouts import Rollouts
from addonctl.controller.roster import Roster
from addonctl.controller.visit import identity_of
from addonctl.engine import values
from addonctl.engine.workshop import Workshop
from addonctl.fleet.claims import Claim, Claims
from addonctl.fleet.shards import Shard
from addonctl.kube.client import Client
from addonctl.metrics.controller import ControllerMetrics
from addonctl.model.errors import ClusterError
from addonctl.model.results import AddonResult
from addonctl.model.schemas import FLEET
from addonctl.model.state import State
from addonctl.model.statuses import ReportStatus
from addonctl.sources.local import Confinement
from addonctl.sources.renderer import Renderer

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
            options,
            Hooks(self._result, lambda member: self._clusters.identified(member), setup.may_write),
            workshop,
            client,
            setup.metrics,
        )
        self._home = Home(client, self._loop.tasks, setup.metrics, options.watch_window)
        self._addons = Addons(self._home, base, self._addon_changed)
        self._roster = Roster(self._home, self._cluster_changed, self._fleet_changed)
        self._reports = reports.Reports(self._home, options.owner, self._report_changed)
        self._rollouts = Rollouts(self._home, options.inventory_namespace, options.owner, base, self._rollout_changed)
        self._values = References(self._home, self._loop.refresh, by_namespace=True)
        self._claims = Claims()
        self._orders = Orders(self._addons, self._roster, self._rollouts, self._claims)
        self._watches = [each.watch for each in (self._addons, self._roster, self._reports, self._rollouts)]
        self._clusters: Clusters = Clusters(self._loop, self._home, self._orders, self._reports, setup.shard)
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
        self._clusters.assign(self._claims.claim(OWN, name, claims))
        if self._shard.first:
            self._loop.order(OWN, name, self._orders.own(name))
        for fleet, followed in self._roster.fleets.items():
            if followed.fleet and any(each.name == name for each in followed.fleet.spec.addons):
                self._clusters.assign(followed.members)
                self._fleet_changed(fleet)

    def _cluster_changed(self, cluster: str) -> None:
        if self._started and cluster != OWN:
            self._clusters.assign({cluster, *self._claims.claim_all(cluster, self._roster.memberships(cluster))})
            for fleet in self._roster.fleets:
                self._fleet_changed(fleet)

    def _rollout_changed(self, fleet: str, moved: set[str] | None) -> None:
        if self._started and fleet in self._roster.fleets:
            self._clusters.assign(self._roster.fleets[fleet].members if moved is None else moved)
            self._fleet_changed(fleet)

    def _report_changed(self, cluster: str) -> None:
        if not self._started or cluster == OWN:
            return
        if self._shard.has(cluster):
            self._clusters.write_report(cluster)
        else:
            self._clusters.assign(
                self._claims.identify(cluster, [self._reports.stored.get(cluster, ReportStatus()).id])
            )
        for fleet in self._roster.memberships(cluster):
            self._fleet_changed(fleet)

    async def _result(self, member: Member, order: Order, result: AddonResult) -> None:
        if member.name == OWN:
            self._addons.report(order.tag, result)
        else:
            self._clusters.note(member, order, result)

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
