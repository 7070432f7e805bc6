"""`plan`, `status` and `adopt` across a Fleet's clusters."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from addonctl.cli import tables, terminal
from addonctl.cli.results import Exit, exit_code
from addonctl.cli.settings import Settings
from addonctl.cli.terminal import plain
from addonctl.engine.cluster import Cluster, connect
from addonctl.engine.request import Adopt
from addonctl.fleet import forecast, survey
from addonctl.fleet.adoption import FleetAdoption
from addonctl.fleet.survey import ClusterResult, Survey
from addonctl.model import wellknown
from addonctl.model.addon import Addon
from addonctl.model.errors import InvalidInput
from addonctl.model.fleet import Fleet
from addonctl.model.objects import Ref, dig
from addonctl.model.results import Phase, Result
from addonctl.model.schema import check_name
from addonctl.model.schemas import FLEET, REPORT
from addonctl.model.state import State
from addonctl.model.statuses import ReportStatus


def _survey(cluster: Cluster, settings: Settings) -> Survey:
    return Survey(cluster._connection, cluster._cache, settings.source_root or Path())


def _all(own: Result, clusters: Sequence[ClusterResult]) -> Result:
    return Result((*own, *(addon for each in clusters for addon in each.result)))


def _show(
    own: Result,
    clusters: Sequence[ClusterResult],
    output: str,
    view: tables.View,
    warnings: Sequence[str] = (),
    *,
    stderr: bool = False,
) -> None:
    if output == "json":
        across = {"clusters": [each.to_dict() for each in clusters], "warnings": list(warnings)}
        print(json.dumps(own.to_dict() | across, indent=2))
        return
    view = replace(view, fold=terminal.is_terminal(stderr=stderr))
    sections = [("This cluster", "", own)] * bool(own.addons)
    sections += [(f"{each.name} (Fleet {each.fleet})", each.idle, each.result) for each in clusters]
    for title, idle, result in sections:
        body = [f"It is {idle}, so it gets no pass."] if idle else tables.lines(result, view)
        terminal.show(plain(title, "bold underline"), *body, "", stderr=stderr)
    outcomes = Counter(
        each.idle
        or {Exit.FAILED: "failed", Exit.BLOCKED: "blocked", Exit.CHANGES: "with changes"}.get(
            exit_code(each.result, check=True), "without changes"
        )
        for each in clusters
    )
    terminal.show(*(plain(each, "yellow") for each in warnings), stderr=stderr)
    counts = ", ".join(f"{count} {word}" for word, count in outcomes.items())
    terminal.show(plain(f"{len(clusters)} clusters{': ' * bool(clusters)}{counts}.", "bold"), stderr=stderr)


async def plan(
    settings: Settings,
    given: Sequence[Addon],
    fleets: Sequence[Fleet],
    states: dict[str, State],
    view: tables.View,
    *,
    check: bool,
) -> Exit:
    async with connect(**settings.connection) as cluster:
        stored, names = await survey.stored_fleets(cluster._connection.client), {fleet.name for fleet in fleets}
        rivals = [each for each in stored.values() if each.name not in names]
        planned = await cluster.plan(given, states, force=True)
        own = Result(tuple(each for each in planned if each.phase is not Phase.UNMANAGED))
        clusters = await _survey(cluster, settings).run(fleets, rivals, given, survey.plan)
    _show(own, clusters, settings.output, view, [line for each in fleets for line in forecast.warnings(each, clusters)])
    return exit_code(_all(own, clusters), check=check)


async def adopt(
    settings: Settings,
    name: str,
    given: Sequence[Addon],
    fleets: Sequence[Fleet],
    only: str | None,
    release: str | None,
    *,
    yes: bool,
) -> Exit:
    adopt = Adopt(release)
    async with connect(**settings.connection) as cluster:
        known = await survey.stored_fleets(cluster._connection.client) | {fleet.name: fleet for fleet in fleets}
        if (fleet := known.pop(name, None)) is None:
            raise InvalidInput(f'there is no valid Fleet "{name}", in the files or on the cluster.')
        adoption = FleetAdoption(fleet, only, adopt)
        across = partial(_survey(cluster, settings).run, [fleet], list(known.values()), given)
        clusters = await across(adoption.preview)
        if _all(Result(()), clusters).changed:
            _show(Result(()), clusters, "text", tables.View(preview=True), stderr=True)
            question = "Hand these to their addons? Disabling one will then delete them, data aside."
            if not (yes or await terminal.agreed(question)):
                return Exit.FAILED
            clusters = await across(adoption.take)
    _show(Result(()), clusters, settings.output, tables.View())
    return exit_code(_all(Result(()), clusters))


async def status(settings: Settings, name: str, only: Sequence[str]) -> Exit:
    async with connect(**settings.connection) as cluster:
        client = cluster._connection.client
        await client.discovery()
        if (fleet := await client.get(Ref(*FLEET, "", check_name(name, "a Fleet's name")))) is None:
            raise InvalidInput(f'there is no Fleet "{name}". See "kubectl get fleets.addonctl.dev".')
        found = await client.list(client.resource(REPORT), selector=f"{wellknown.OWNER_LABEL}={settings.owner}")
    everyone = {ref.name: ReportStatus.of(live) for ref, live in sorted(found.items())}
    reports = {cluster: report for cluster, report in everyone.items() if name in report.fleets}
    columns = [each["name"] for each in dig(fleet, "spec", "addons") or () if not only or each["name"] in only]
    phases = {
        cluster: {each.name: each.phase for each in report.addons if each.name in columns}
        for cluster, report in reports.items()
    }
    if settings.output == "json":
        clusters = [{"name": cluster} | report.as_obj() for cluster, report in reports.items()]
        print(json.dumps({"fleet": {"name": name} | fleet.get("status", {}), "clusters": clusters}, indent=2))
    else:
        rows = [
            [cluster, report.phase, *(phases[cluster].get(each, "-") for each in columns)]
            for cluster, report in reports.items()
        ]
        terminal.show(*tables.phase_table(["CLUSTER", "PHASE", *columns], rows))
        terminal.show(*(plain(f"{each}: {report.message}") for each, report in reports.items() if report.message))
        terminal.show(*(plain(f"warning: {each}", "yellow") for each in dig(fleet, "status", "warnings") or ()))
        summary = f"{name} is {dig(fleet, 'status', 'phase') or 'not seen by a controller yet'}"
        terminal.show(plain(": ".join(filter(None, [summary, dig(fleet, "status", "message")])), "bold"))
    found_phases = {phase for each in phases.values() for phase in each.values()}
    return Exit.FAILED if Phase.FAILED in found_phases else Exit.BLOCKED if Phase.BLOCKED in found_phases else Exit.DONE
