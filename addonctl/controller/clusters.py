"""This shard's clusters: their kubeconfigs, their orders and their reports."""

from collections.abc import Iterable
from functools import partial

from addonctl.controller import reports, summaries
from addonctl.controller.home import Home
from addonctl.controller.loop import Loop
from addonctl.controller.member import Member, Order
from addonctl.controller.orders import OWN, Orders
from addonctl.controller.references import References
from addonctl.fleet.kubeconfigs import access_to
from addonctl.fleet.shards import Shard
from addonctl.kube.kubeconfig import Access
from addonctl.model.errors import ClusterError, InvalidInput
from addonctl.model.objects import Ref
from addonctl.model.results import AddonResult, Phase
from addonctl.model.statuses import ReportedAddon, ReportStatus

_MOST_LISTED = 5


class Clusters:
    def __init__(self, loop: Loop, home: Home, orders: Orders, stored: reports.Reports, shard: Shard) -> None:
        self._loop, self._home, self._orders, self._reports, self._shard = loop, home, orders, stored, shard
        self._roster, self._claims = orders.roster, orders.claims
        self._kubeconfigs = References(home, self._load_kubeconfig, by_namespace=False)
        # For each cluster: the Secrets that were read, and the access or why there is none.
        self._access: dict[str, tuple[object, Access | str]] = {}
        self._results: dict[str, dict[str, ReportedAddon]] = {}

    def identified(self, member: Member) -> None:
        if member.name != OWN and member.target:
            self.assign(self._claims.identify(member.name, [member.identity or "", member.target.client.access.server]))

    def assign(self, clusters: Iterable[str]) -> None:
        for cluster in list(clusters):
            if cluster != OWN and self._shard.has(cluster):
                self._assign(cluster)
            elif cluster == OWN and self._shard.first:
                for name in self._orders.addons.known:
                    self._loop.order(OWN, name, self._orders.own(name))

    def _assign(self, cluster: str) -> None:
        memberships = list(self._roster.memberships(cluster).values())
        self.write_report(cluster)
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
                self.assign([cluster, *same])

        self._home.later(("kubeconfig", cluster), load)

    def note(self, member: Member, order: Order, result: AddonResult) -> None:
        summary, fleet = summaries.summary(result, _MOST_LISTED), order.driver.partition("/")[2]
        entry = ReportedAddon(**dict(summary), name=result.name, fleet=fleet, revision=str(order.tag or ""))
        self._results.setdefault(member.name, {})[result.name] = entry
        self.write_report(member.name)

    def write_report(self, cluster: str) -> None:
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
        if member is None or (member.orders and not results and before.keys() == member.orders.keys()):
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
