"""For each Fleet: keeping a watch on the cluster objects that it selects."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from addonctl import crashes
from addonctl.controller.informers.caches import Caches, FleetMembers
from addonctl.controller.informers.informer import Informer
from addonctl.controller.runtime.tasks import Tasks
from addonctl.fleet import toggles
from addonctl.fleet.providers import provider_for
from addonctl.fleet.toggles import Membership, cluster_name
from addonctl.kube.client import Client
from addonctl.model.errors import ClusterError
from addonctl.model.fleet import Fleet
from addonctl.model.objects import SECRET


class MembersReconciler:
    def __init__(
        self,
        client: Client,
        caches: Caches,
        tasks: Tasks,
        window: float,
        cluster_changed: Callable[[str, str, Membership | None, Membership | None], None],
        list_changed: Callable[[str], None],
        reconciled: Callable[[str], None],
    ) -> None:
        """The callbacks get a Fleet's name, the first also a cluster's and its change, and only enqueue."""
        self._client, self._caches, self._tasks, self._window = client, caches, tasks, window
        self._cluster_changed, self._list_changed, self._reconciled = cluster_changed, list_changed, reconciled
        self._watches: dict[str, asyncio.Task[Any]] = {}

    async def reconcile(self, name: str) -> None:
        cached, members = self._caches.fleets.cache.get(name), self._caches.members.setdefault(name, FleetMembers())
        try:
            if cached is None or cached.version != members.version:
                self._stop(name)
                members.version, members.running, members.problem = cached.version if cached else "", False, ""
            if cached is None:
                _give_up(self._caches.members.pop(name), "")
            elif cached.fleet is None:
                _give_up(members, cached.problem)
            elif not members.running:
                await self._start(cached.fleet, members)
            elif members.informer:
                _judge(members, members.informer)
        except Exception as error:
            _give_up(members, crashes.explain(error, fleet=name))
            raise
        finally:
            self._reconciled(name)

    def _stop(self, name: str) -> None:
        if watch := self._watches.pop(name, None):
            watch.cancel()

    async def _start(self, fleet: Fleet, members: FleetMembers) -> None:
        provider = provider_for(fleet.spec.clusters, in_cluster=self._client.access.in_cluster)
        await self._client.discovery()
        if provider.version not in (None, *self._client.resource(provider.group_kind).versions):
            raise ClusterError(f"the cluster does not serve {provider.group_kind[1]} in {provider.version}.")
        informer = Informer[str, Membership](
            self._client,
            provider.group_kind,
            cluster_name,
            lambda ref, live, _: toggles.membership(fleet, provider, ref, live),
            partial(self._cluster_changed, fleet.name),
            namespace=provider.namespace,
            selector=provider.selector,
            version=provider.version,
            metadata_only=provider.group_kind == SECRET,
            window=self._window,
            status_changed=partial(self._list_changed, fleet.name),
        )
        # Its clusters stay until they are listed again, so that an edit does not disconnect them all.
        if members.informer:
            informer.inherit(members.informer)
        members.informer, members.running, members.problem = informer, True, ""
        self._watches[fleet.name] = self._tasks.spawn(informer.watch.run())


def _judge(members: FleetMembers, informer: Informer[str, Membership]) -> None:
    """After a first list, what was last seen stays in force while the platform's API is away."""
    if informer.watch.synced:
        members.problem = ""
    elif informer.watch.error:
        _give_up(members, informer.watch.error)


def _give_up(members: FleetMembers, problem: str) -> None:
    members.problem = problem
    if members.informer:
        members.informer.clear()
