"""Visiting each of a Fleet's clusters once, for the commands that look before the controller acts."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from addonctl.concurrency import together
from addonctl.engine.target import Batch, Target
from addonctl.fleet import toggles
from addonctl.fleet.claims import claims_in, clash
from addonctl.fleet.kubeconfigs import access_to
from addonctl.fleet.providers import provider_for
from addonctl.fleet.toggles import Membership, cluster_name
from addonctl.kube.client import Client
from addonctl.model.addon import Addon
from addonctl.model.errors import AddonctlError
from addonctl.model.fleet import Fleet
from addonctl.model.objects import SECRET
from addonctl.model.results import AddonResult, Phase, Result
from addonctl.model.state import State
from addonctl.planner.observed import Sibling

_AT_ONCE = 16

Visit = Callable[[str, Batch, str], Awaitable[AddonResult]]


@dataclass(frozen=True, slots=True)
class Visited:
    name: str
    fleet: str
    # Why it was not visited: paused, unready or deleting.
    idle: str
    result: Result

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, "fleet": self.fleet, "idle": self.idle, **self.result.to_dict()}


async def members(home: Client, fleet: Fleet) -> dict[str, Membership]:
    provider = provider_for(fleet.spec.clusters, in_cluster=home.access.in_cluster)
    toggles.compile_all(fleet, provider)
    found = await home.list(
        home.resource(provider.group_kind),
        provider.namespace,
        version=provider.version,
        selector=provider.selector,
        metadata_only=provider.group_kind == SECRET,
    )
    return {cluster_name(ref): toggles.membership(fleet, provider, ref, live) for ref, live in sorted(found.items())}


async def survey(
    home: Target, fleets: Sequence[Fleet], rivals: Sequence[Fleet], addons: Mapping[str, Addon], visit: Visit
) -> list[Visited]:
    """`visit(cluster, batch, addon)` is called for each addon that is enabled or disabled, and can be acted on."""
    rosters = {fleet.name: await members(home.client, fleet) for fleet in (*rivals, *fleets)}
    slots = asyncio.Semaphore(_AT_ONCE)

    async def one(fleet: str, cluster: str) -> Visited:
        memberships = {name: roster[cluster] for name, roster in rosters.items() if cluster in roster}
        if idle := memberships[fleet].idle:
            return Visited(cluster, fleet, idle, Result(()))
        async with slots:
            return Visited(cluster, fleet, "", await _visit(home, cluster, fleet, memberships, addons, visit))

    return await together(one(fleet.name, cluster) for fleet in fleets for cluster in rosters[fleet.name])


async def _visit(
    home: Target,
    cluster: str,
    fleet: str,
    memberships: Mapping[str, Membership],
    addons: Mapping[str, Addon],
    visit: Visit,
) -> Result:
    own, results = memberships[fleet], dict[str, AddonResult]()
    for name, toggle in own.toggles.items():
        if toggle.problem or (own.problem and toggle.state is not State.UNMANAGED):
            results[name] = AddonResult(name, toggle.state, Phase.FAILED, toggle.problem or own.problem)
        elif toggle.state is State.UNMANAGED:
            results[name] = AddonResult(name, toggle.state, Phase.UNMANAGED)
        elif message := clash(claims_in(cluster, memberships, name)):
            results[name] = AddonResult(name, toggle.state, Phase.BLOCKED, message)
    if due := [name for name in own.toggles if name not in results]:
        # Other Fleets' addons on this cluster are its siblings too.
        every = [
            (name, each) for found in memberships.values() for name, each in found.toggles.items() if name in addons
        ]
        said = dict(sorted(every, key=lambda pair: pair[1].state is not State.UNMANAGED))
        siblings = {name: Sibling(each.state, tuple(addons[name].spec.depends_on)) for name, each in said.items()}
        try:
            async with aclosing(Client(await access_to(home.client, own), home.client.http.timeout)) as client:
                target = Target(client, home.owner, home.store.namespace, home.workshop)
                overrides = {name: each.values for name, each in said.items()}
                batch = Batch(target, addons, siblings, home.client, force=True, overrides=overrides)
                await target.discover(batch.trusted_since)
                results |= {name: await visit(cluster, batch, name) for name in due}
        except AddonctlError as error:
            results |= {name: AddonResult(name, own.toggles[name].state, Phase.FAILED, str(error)) for name in due}
    return Result(tuple(results[name] for name in own.toggles))
