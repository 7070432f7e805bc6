"""`plan` and `adopt` across a Fleet's clusters."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from addonctl.cli import tables, terminal
from addonctl.cli.results import Exit, exit_code
from addonctl.cli.settings import Settings
from addonctl.cli.terminal import plain
from addonctl.engine.request import Adopt
from addonctl.fleet import forecast, survey
from addonctl.fleet.adoption import FleetAdoption
from addonctl.fleet.forecast import alike, differ_in_values
from addonctl.fleet.survey import ClusterResult, Survey
from addonctl.library.cluster import Cluster, connect
from addonctl.model.addon import Addon
from addonctl.model.errors import InvalidInput
from addonctl.model.fleet import Fleet
from addonctl.model.results import Phase, Result
from addonctl.model.state import State
from addonctl.model.text import counted
from addonctl.planner.plan import listed

_MOST_NAMES = 20


def survey_of(cluster: Cluster, settings: Settings, only: Sequence[str] = ()) -> Survey:
    return Survey(cluster._connection, cluster._cache, settings.source_root or Path(), only)


async def rivals_of(cluster: Cluster, fleets: Sequence[Fleet]) -> list[Fleet]:
    """The cluster's other Fleets, which may drive the same addons."""
    stored, names = await survey.stored_fleets(cluster._connection.client), {fleet.name for fleet in fleets}
    return [each for each in stored.values() if each.name not in names]


def _all(own: Result, clusters: Sequence[ClusterResult]) -> Result:
    return Result((*own, *(addon for each in clusters for addon in each.result)))


def show(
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
    if own.addons:
        terminal.show(plain("This cluster", "bold underline"), *tables.lines(own, view), "", stderr=stderr)
    for group in alike(clusters):
        terminal.show(*_section(group, view), "", stderr=stderr)
    outcomes = Counter(
        each.idle
        or {Exit.FAILED: "failed", Exit.BLOCKED: "blocked", Exit.CHANGES: "with changes"}.get(
            exit_code(each.result, check=True), "without changes"
        )
        for each in clusters
    )
    terminal.show(*(plain(each, "yellow") for each in warnings), stderr=stderr)
    counts = ", ".join(f"{count} {word}" for word, count in outcomes.items())
    terminal.show(plain(f"{counted(len(clusters), 'cluster')}{': ' * bool(clusters)}{counts}.", "bold"), stderr=stderr)


def _section(group: Sequence[ClusterResult], view: tables.View) -> Iterator[str]:
    first, names = group[0], [each.name for each in group]
    title = f"{listed(names, len(names) if view.everything else _MOST_NAMES)} (Fleet {first.fleet})"
    yield plain(f"{len(names)} clusters: " * (len(names) > 1) + title, "bold underline")
    if differ_in_values(group):
        yield plain(f"Their values differ, and these are those of {first.name}. --cluster shows another's.", "dim")
    yield from [f"It is {first.idle}, so it gets no pass."] if first.idle else tables.lines(first.result, view)


async def plan(
    settings: Settings,
    given: Sequence[Addon],
    fleets: Sequence[Fleet],
    states: dict[str, State],
    view: tables.View,
    only: Sequence[str],
    *,
    check: bool,
) -> Exit:
    async with connect(**settings.connection) as cluster:
        rivals = await rivals_of(cluster, fleets)
        planned = await cluster.plan(() if only else given, {} if only else states, force=True)
        own = Result(tuple(each for each in planned if each.phase is not Phase.UNMANAGED))
        clusters = await survey_of(cluster, settings, only).run(fleets, rivals, given, survey.plan)
    # What a part of a Fleet comes to says nothing of the whole.
    warnings = [line for each in fleets if not only for line in forecast.warnings(each, clusters)]
    show(own, clusters, settings.output, view, warnings)
    return exit_code(_all(own, clusters), check=check)


async def adopt(
    settings: Settings,
    name: str,
    given: Sequence[Addon],
    fleets: Sequence[Fleet],
    only: str | None,
    adopt: Adopt,
    *,
    yes: bool,
) -> Exit:
    async with connect(**settings.connection) as cluster:
        known = await survey.stored_fleets(cluster._connection.client) | {fleet.name: fleet for fleet in fleets}
        if (fleet := known.pop(name, None)) is None:
            raise InvalidInput(f'there is no valid Fleet "{name}", in the files or on the cluster.')
        adoption = FleetAdoption(surveyor := survey_of(cluster, settings), fleet, only, adopt)
        across = partial(surveyor.run, [fleet], list(known.values()), given)
        clusters = await across(adoption.preview)
        if _all(Result(()), clusters).changed:
            show(Result(()), clusters, "text", tables.View(preview=True), stderr=True)
            question = "Hand these to their addons? Disabling one will then delete them, data aside."
            if not (yes or await terminal.agreed(question)):
                return Exit.FAILED
            clusters = await across(adoption.take)
    show(Result(()), clusters, settings.output, tables.View())
    return exit_code(_all(Result(()), clusters))
