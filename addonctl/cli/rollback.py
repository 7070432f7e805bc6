"""`addonctl rollback`."""

import json
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import replace

from addonctl.cli import fleets, tables, terminal
from addonctl.cli.results import Exit, complain, exit_code, show
from addonctl.cli.settings import Settings
from addonctl.cli.terminal import plain
from addonctl.fleet import rollback, survey
from addonctl.fleet.live import RolloutHandle
from addonctl.fleet.rollback import FleetRollback
from addonctl.fleet.survey import ClusterResult, ReconcilerFor
from addonctl.library import revisions
from addonctl.library.cluster import Cluster, connect
from addonctl.model.assignment import Assignment
from addonctl.model.errors import RollbackRefused
from addonctl.model.results import AddonResult, Reason, Result, release_name


async def reporting(addon: str, command: Awaitable[Exit]) -> Exit:
    try:
        return await command
    except RollbackRefused as refused:
        complain(f"addonctl: {addon} is not rolled back: {refused}")
        return Exit.BLOCKED


async def one_cluster(settings: Settings, name: str, to: str | None, *, yes: bool, force: bool, wait: bool) -> Exit:
    async with connect(**settings.connection) as cluster:
        found = await rollback.of_a_cluster(cluster._connection, name, to, force=force)
        if revisions.is_hopeless(result := await revisions.preview(cluster, found)):
            show(result, settings.output, preview=True)
            return exit_code(result)
        show(result, "text", preview=True, stderr=True)
        release = release_name(found.entry.version, found.entry.revision)
        if not (yes or await terminal.agreed(plain(f"Roll {name} back to number {found.entry.number}, {release}?"))):
            return Exit.FAILED
        with terminal.progress() as progress:
            result = await revisions.roll_back(
                cluster, found, progress, wait=wait, timeout=settings.timeout, force=force
            )
    show(result, settings.output)
    return exit_code(result)


async def fleet(settings: Settings, name: str, addon: str, to: str | None, *, yes: bool) -> Exit:
    async with connect(**settings.connection) as cluster:
        found = await rollback.of_a_fleet(handle := RolloutHandle(cluster._connection, name, addon), to)
        release, clusters = release_name(found.revision.version, found.name), list[ClusterResult]()
        if due := found.name != found.rollout.stored.record.target:
            clusters = await _plan(cluster, settings, found, addon)
            fleets.show(Result(()), clusters, "text", tables.View(preview=True), stderr=True)
            _refuse_if_impossible(clusters)
            if not (yes or await terminal.agreed(plain(f"Roll {addon} back to {release} in {name}?"))):
                return Exit.FAILED
            await rollback.begin_in_fleet(handle, found)
    if settings.output == "json":
        done = {"fleet": name, "addon": addon, "revision": found.name, "version": found.revision.version}
        print(json.dumps(done | {"changed": due, "clusters": [each.to_dict() for each in clusters]}, indent=2))
    else:
        news = f"The controller takes {addon} to {release}" if due else f"{addon} is already set to {release}"
        terminal.show(plain(f'{news}. Follow it with "addonctl status --fleet {name}".', "bold"))
    return Exit.DONE


async def _plan(cluster: Cluster, settings: Settings, found: FleetRollback, addon: str) -> list[ClusterResult]:
    own, stored = found.rollout.fleet, found.rollout.stored
    supposed = replace(stored, readable=found.applied_to(stored.record, 0), _built={})

    async def job(
        name: str, reconciler_for: ReconcilerFor, assignments: Mapping[str, Assignment], due: list[str]
    ) -> list[AddonResult]:
        return await survey.plan(name, reconciler_for, assignments, [each for each in due if each == addon])

    rivals = await fleets.rivals_of(cluster, [own])
    clusters = await fleets.survey_of(cluster, settings).run([own], rivals, [], job, {(own.name, addon): supposed})
    return [replace(each, result=revisions.only(addon, each.result)) for each in clusters]


def _refuse_if_impossible(clusters: Sequence[ClusterResult]) -> None:
    """Some clusters that cannot go back do not keep the others from it."""
    rows = (row for each in clusters for addon in each.result for row in addon.resources)
    if any(row.blocking and row.reason is Reason.NEWER for row in rows) and not any(e.result.changed for e in clusters):
        raise RollbackRefused("its objects need what the newer CRDs no longer have.")
