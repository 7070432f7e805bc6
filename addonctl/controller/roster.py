"""The `Fleet` custom resources, and the clusters that they select."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from addonctl.controller.addons import envelope
from addonctl.controller.home import Home
from addonctl.controller.queue import backoff
from addonctl.fleet import toggles
from addonctl.fleet.providers import Provider, provider_for
from addonctl.fleet.toggles import Membership, cluster_name
from addonctl.model import documents
from addonctl.model.errors import ClusterError, InvalidInput
from addonctl.model.fleet import Fleet
from addonctl.model.objects import SECRET, Obj, Ref, terminating
from addonctl.model.schemas import FLEET
from addonctl.model.yamlio import Document


@dataclass(slots=True)
class Followed:
    live: Obj
    fleet: Fleet | None = None
    problem: str = ""
    # Whether its clusters have been listed, or it is known why they cannot be.
    settled: bool = False
    members: dict[str, Membership] = field(default_factory=dict)
    task: "asyncio.Task[Any] | None" = None


class Roster:
    def __init__(
        self, home: Home, cluster_changed: Callable[[str], None], fleet_changed: Callable[[str], None]
    ) -> None:
        self.fleets: dict[str, Followed] = {}
        self.watch = home.watch(FLEET, self._event)
        self._home, self._cluster_changed, self._fleet_changed = home, cluster_changed, fleet_changed

    @property
    def settled(self) -> bool:
        """Until then a claim may be unknown, and so may be a rival to it."""
        return self.watch.synced.is_set() and all(each.settled for each in self.fleets.values())

    def memberships(self, cluster: str) -> dict[str, Membership]:
        return {name: each.members[cluster] for name, each in sorted(self.fleets.items()) if cluster in each.members}

    def clusters(self) -> set[str]:
        return {cluster for each in self.fleets.values() for cluster in each.members}

    def _event(self, ref: Ref, live: Obj | None) -> None:
        name, old = ref.name, self.fleets.get(ref.name)
        live = None if live and terminating(live) else live
        if old and live and all(old.live["metadata"][key] == live["metadata"][key] for key in ("uid", "generation")):
            old.live = envelope(live)
            return
        if old and old.task:
            old.task.cancel()
        # Its clusters stay until they are listed again, so that an edit does not disconnect them all.
        followed = Followed(envelope(live) if live else {}, members=old.members if old else {})
        if live is None:
            self.fleets.pop(name, None)
            self._give_up(name, followed, "")
            return
        self.fleets[name] = followed
        try:
            fleet = documents.validate(Fleet, Document(live, f"Fleet/{name}", 0))
            provider = provider_for(fleet.spec.clusters, in_cluster=self._home.client.access.in_cluster)
            toggles.compile_all(fleet, provider)
        except InvalidInput as error:
            self._give_up(name, followed, str(error))
            return
        followed.fleet, followed.task = fleet, self._home.tasks.spawn(self._follow(followed, fleet, provider))

    def _give_up(self, name: str, followed: Followed, problem: str) -> None:
        left, followed.members = followed.members, {}
        followed.problem, followed.settled = problem, True
        for cluster in left:
            self._cluster_changed(cluster)
        self._fleet_changed(name)

    async def _follow(self, followed: Followed, fleet: Fleet, provider: Provider) -> None:
        client, failures, present = self._home.client, 0, set[str]()

        def changed(ref: Ref, live: Obj | None) -> None:
            cluster = cluster_name(ref)
            membership = toggles.membership(fleet, provider, ref, live) if live else None
            if not followed.settled:
                present.add(cluster)
            if followed.members.get(cluster) != membership:
                if membership:
                    followed.members[cluster] = membership
                else:
                    del followed.members[cluster]
                self._cluster_changed(cluster)

        while True:
            try:
                await client.discover()
                if provider.version not in (None, *client.resource(provider.group_kind).versions):
                    raise ClusterError(f"the cluster does not serve {provider.group_kind[1]} in {provider.version}.")
                break
            except ClusterError as error:
                self._give_up(fleet.name, followed, str(error))
                await asyncio.sleep(backoff(failures := failures + 1, 0.25, 30))

        def listed() -> None:
            for cluster in followed.members.keys() - present if not followed.settled else ():
                del followed.members[cluster]
                self._cluster_changed(cluster)
            followed.settled, followed.problem = True, ""
            present.clear()
            self._fleet_changed(fleet.name)

        def broken(error: ClusterError) -> None:
            # After a first list, what was last seen stays in force while the platform's API is away.
            if not watch.synced.is_set():
                self._give_up(fleet.name, followed, str(error))

        options = {
            "namespace": provider.namespace,
            "selector": provider.selector,
            "version": provider.version,
        }
        watch = self._home.watch(
            provider.group_kind,
            changed,
            metadata_only=provider.group_kind == SECRET,
            listed=listed,
            broken=broken,
            **options,
        )
        await watch.run()
