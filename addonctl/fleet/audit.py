"""`audit` on each of a fleet's clusters. On KKP, also what its toggles would destroy there."""

from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import get_args

from addonctl import crashes
from addonctl.audit.findings import audit_of, worst_first
from addonctl.audit.read import read
from addonctl.concurrency import Limiter, together
from addonctl.fleet import survey, toggles
from addonctl.fleet.kubeconfigs import access_to
from addonctl.fleet.providers import provider_for
from addonctl.fleet.toggles import Membership
from addonctl.kube.client import Client
from addonctl.model.audit import Audit, AuditedObject, Finding, Verdict
from addonctl.model.errors import InvalidInput
from addonctl.model.fleet import Clusters, Fleet
from addonctl.model.schema import API_VERSION
from addonctl.model.text import counted
from addonctl.peers.removal import UNNAMED

# Each holds the metadata of a whole cluster. A dead one stops counting after the patience.
_AT_ONCE, _MOST_AT_ONCE, _PATIENCE = 4, 16, 10


async def audit(
    management: Client, name: str, given: Sequence[Fleet], only: Sequence[str], progress: Callable[[str], None]
) -> Audit:
    fleet = _find(name, await survey.stored_fleets(management) | {each.name: each for each in given})
    provider = provider_for(fleet.spec.clusters, in_cluster=management.access.in_cluster)
    # Reading does a paused or unready cluster no harm.
    members = await survey.members_of(management, fleet, replace(provider, paused="false", ready="true"))
    chosen = toggles.select(members, only)
    due = {cluster: each for cluster, each in members.items() if cluster in chosen and not each.idle}
    limiter, done = Limiter(_AT_ONCE, patience=_PATIENCE, most=_MOST_AT_ONCE), list[str]()

    async def one(cluster: str) -> list[Finding]:
        async with limiter.slot():
            findings = await _findings(management, cluster, due[cluster])
        done.append(cluster)
        progress(f"read {len(done):,} of {counted(len(due), 'cluster')}")
        return [replace(each, cluster=cluster) for each in findings]

    if not due:
        raise InvalidInput(f'"{name}" selects no cluster, so there is nothing to audit.')
    return worst_first([each for findings in await together(map(one, due)) for each in findings])


def _find(name: str, fleets: dict[str, Fleet]) -> Fleet:
    """A provider's name stands for all of its clusters, so that no document is needed."""
    providers = [each for each in get_args(Clusters.model_fields["provider"].annotation) if each != "custom"]
    if name in fleets:
        return fleets[name]
    if name not in providers:
        raise InvalidInput(
            f'there is no valid Fleet "{name}", in the files or on the cluster. '
            f"For all of a platform's clusters, give one of: {', '.join(providers)}."
        )
    document = {"metadata": {"name": name}, "spec": {"clusters": {"provider": name}, "addons": []}}
    return Fleet.model_validate({"apiVersion": API_VERSION, "kind": "Fleet"} | document)


async def _findings(management: Client, cluster: str, membership: Membership) -> Sequence[Finding]:
    problem = membership.problem
    try:
        if not problem:
            async with aclosing(Client(await access_to(management, membership), management.http.timeout)) as client:
                reading = await read(client, lambda _: None)
            return audit_of(reading, membership.kkp_cluster).findings
    except Exception as error:
        problem = crashes.explain(error, cluster=cluster)
    return [Finding("", "", "", "", "", (AuditedObject(*UNNAMED, Verdict.UNKNOWN, problem),))]
