"""`addonctl rollback`."""

import asyncio
import json
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import replace

from addonctl.cli import fleets, tables, terminal
from addonctl.cli.results import Exit, complain, exit_code, show
from addonctl.cli.settings import Settings
from addonctl.cli.terminal import plain
from addonctl.engine.cluster import Cluster, connect
from addonctl.engine.request import Request
from addonctl.fleet import live, rollback, survey
from addonctl.fleet.history import RollbackRefused
from addonctl.fleet.rollback import ClusterRollback, FleetRollback
from addonctl.fleet.survey import ClusterResult, ReconcilerFor
from addonctl.model.assignment import Assignment
from addonctl.model.results import AddonResult, Phase, Reason, Result, release_name
from addonctl.model.schemas import ADDON

_POLL_SECONDS = 0.25


async def reporting(addon: str, command: Awaitable[Exit]) -> Exit:
    try:
        return await command
    except RollbackRefused as refused:
        complain(f"addonctl: {addon} is not rolled back: {refused}")
        return Exit.BLOCKED


async def one_cluster(settings: Settings, name: str, to: str | None, *, yes: bool, force: bool, wait: bool) -> Exit:
    async with connect(**settings.connection) as cluster:
        found = await rollback.of_a_cluster(cluster._connection, name, to, force=force)
        result = _only(name, await cluster._run_once(Request(found.assignments, preview=True, force=True)))
        if exit_code(result) is Exit.BLOCKED or (exit_code(result) is Exit.FAILED and not result.changed):
            show(result, settings.output, preview=True)
            return exit_code(result)
        show(result, "text", preview=True, stderr=True)
        release = release_name(found.entry.version, found.entry.revision)
        if not (yes or await terminal.agreed(plain(f"Roll {name} back to number {found.entry.number}, {release}?"))):
            return Exit.FAILED
        await rollback.begin(cluster._connection, found)
        if found.held_off is None or force:
            with terminal.progress() as progress:
                request = Request(found.assignments, force=force)
                result = _only(name, await cluster._run(request, progress, wait=wait, timeout=settings.timeout))
        else:
            result = Result((await _by_the_controller(cluster, found, settings.timeout, wait=wait),))
    show(result, settings.output)
    return exit_code(result)


def _only(name: str, result: Result) -> Result:
    return Result(tuple(each for each in result if each.name == name))


async def _by_the_controller(cluster: Cluster, found: ClusterRollback, timeout: float, *, wait: bool) -> AddonResult:
    """The Addon's status shows when the controller has followed the record."""
    name, revision = found.inventory.addon, found.entry.revision
    warning, ends = rollback.held_back_warning(revision), asyncio.get_running_loop().time() + timeout
    complain(f"{name}: waiting for the controller.")
    while True:
        status = (await live.document(cluster._connection, ADDON, name)).get("status") or {}
        settled = status.get("phase") != Phase.PROGRESSING or (status.get("revision") == revision and not wait)
        done = settled and warning in status.get("warnings", ())
        if done or asyncio.get_running_loop().time() >= ends:
            break
        await asyncio.sleep(_POLL_SECONDS)
    result = replace((await cluster.status(name))[name], warnings=(warning,))
    if done:
        return replace(result, phase=Phase(status["phase"]), message=status["message"])
    message = f"timed out after {timeout:g}s. The rollback is recorded, and goes on while the controller runs."
    return replace(result, phase=Phase.PROGRESSING, timed_out=True, message=message)


async def fleet(settings: Settings, name: str, addon: str, to: str | None, *, yes: bool) -> Exit:
    async with connect(**settings.connection) as cluster:
        found = await rollback.of_a_fleet(cluster._connection, name, addon, to)
        release, clusters = release_name(found.revision.version, found.name), list[ClusterResult]()
        if due := found.name != found.rollout.stored.record.target:
            clusters = await _plan(cluster, settings, found, addon)
            fleets.show(Result(()), clusters, "text", tables.View(preview=True), stderr=True)
            _refuse_if_impossible(clusters)
            if not (yes or await terminal.agreed(plain(f"Roll {addon} back to {release} in {name}?"))):
                return Exit.FAILED
            await rollback.begin_in_fleet(cluster._connection, addon, found)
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

    rivals = [
        each for each in (await survey.stored_fleets(cluster._connection.client)).values() if each.name != own.name
    ]
    clusters = await fleets.survey_of(cluster, settings).run([own], rivals, [], job, {(own.name, addon): supposed})
    return [replace(each, result=_only(addon, each.result)) for each in clusters]


def _refuse_if_impossible(clusters: Sequence[ClusterResult]) -> None:
    """Some clusters that cannot go back do not keep the others from it."""
    rows = (row for each in clusters for addon in each.result for row in addon.resources)
    if any(row.blocking and row.reason is Reason.NEWER for row in rows) and not any(e.result.changed for e in clusters):
        raise RollbackRefused("its objects need what the newer CRDs no longer have.")
