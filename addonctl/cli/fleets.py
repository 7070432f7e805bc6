"""`plan`, `status` and `adopt` across a Fleet's clusters."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rich.table import Table

from addonctl.cli import actions, tables, terminal
from addonctl.cli.results import Exit, exit_code
from addonctl.cli.settings import Settings
from addonctl.cli.terminal import plain
from addonctl.engine import commands
from addonctl.engine.cluster import connect
from addonctl.engine.passes import Pass
from addonctl.engine.target import Batch, Target
from addonctl.fleet.survey import Visited, survey
from addonctl.model import documents, wellknown
from addonctl.model.addon import Addon
from addonctl.model.errors import InvalidInput
from addonctl.model.fleet import Fleet
from addonctl.model.objects import Ref, dig
from addonctl.model.results import AddonResult, Phase, Result
from addonctl.model.schema import check_name
from addonctl.model.schemas import ADDON, FLEET, REPORT
from addonctl.model.state import State
from addonctl.model.statuses import ReportStatus
from addonctl.model.yamlio import Document


async def _stored_fleets(home: Target) -> dict[str, Fleet]:
    await home.client.discover()
    found = await home.client.list(resource) if (resource := home.client.apis.find(FLEET)) else {}
    fleets = {}
    for ref, live in found.items():
        try:
            fleets[ref.name] = documents.validate(Fleet, Document(live, str(ref), 0))
        except InvalidInput:
            # It claims nothing, and its own status says why.
            continue
    return fleets


async def _addons(home: Target, fleets: Sequence[Fleet], given: Sequence[Addon], base: Path | None) -> dict[str, Addon]:
    """An addon that is not among the files is read from the cluster."""
    addons = {addon.name: addon for addon in given}
    for fleet in fleets:
        for name in (each.name for each in fleet.spec.addons if each.name not in addons):
            if (live := await home.client.get(Ref(*ADDON, "", name))) is None:
                raise InvalidInput(
                    f'the Fleet "{fleet.name}" lists "{name}", which is neither in the files nor on the cluster.'
                )
            addons[name] = documents.addon_from(Document(live, f"Addon/{name}", 0), base or Path())
    return addons


def _all(own: Result, visited: Sequence[Visited]) -> Result:
    return Result((*own, *(addon for each in visited for addon in each.result)))


def _show(own: Result, visited: Sequence[Visited], output: str, view: tables.View, *, stderr: bool = False) -> None:
    if output == "json":
        print(json.dumps(own.to_dict() | {"clusters": [each.to_dict() for each in visited]}, indent=2))
        return
    console = terminal.console(stderr=stderr)
    view = replace(view, fold=console.is_terminal)
    sections = [("This cluster", "", own)] * bool(own.addons)
    for title, idle, result in [
        *sections,
        *((f"{each.name} (Fleet {each.fleet})", each.idle, each.result) for each in visited),
    ]:
        console.print(plain(title, "bold underline"))
        console.print(
            *([plain(f"It is {idle}, so it gets no pass.")] if idle else tables.lines(result, view)),
            "",
            sep="\n",
        )
    outcomes = Counter(
        each.idle
        or {Exit.FAILED: "failed", Exit.BLOCKED: "blocked", Exit.CHANGES: "with changes"}.get(
            exit_code(each.result, check=True), "without changes"
        )
        for each in visited
    )
    console.print(
        plain(
            f"{len(visited)} clusters{': ' * bool(visited)}{', '.join(f'{n} {word}' for word, n in outcomes.items())}.",
            "bold",
        )
    )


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
        home, names = cluster._target, {fleet.name for fleet in fleets}
        rivals = [each for each in (await _stored_fleets(home)).values() if each.name not in names]
        addons = await _addons(home, fleets, given, settings.source_root)
        planned = await cluster.plan(given, states, force=True)
        own = Result(tuple(each for each in planned if each.phase is not Phase.UNMANAGED))
        visited = await survey(home, fleets, rivals, addons, lambda _, batch, name: Pass(batch, name).preview())
    _show(own, visited, settings.output, view)
    return exit_code(_all(own, visited), check=check)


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
    """Only where the toggle is enabled. Elsewhere it would write to an unmanaged cluster, or lead to a delete."""
    commands.check_release(release)
    shown: dict[tuple[str, str], AddonResult] = {}

    async def preview(cluster: str, batch: Batch, addon: str) -> AddonResult:
        state = batch.siblings[addon].state
        if state is not State.ENABLED or only not in (None, addon):
            return AddonResult(addon, state, Phase.UNMANAGED, "it is left out of this adoption.")
        result = await commands.adopt(batch, addon, None, preview=True)
        # A cluster that never had the addon has no release to retire either.
        if release and any(each.origin == "adopted" or each.blocking for each in result.resources):
            result = await commands.adopt(batch, addon, release, preview=True)
        shown[cluster, addon] = result
        return result

    async def take(cluster: str, batch: Batch, addon: str) -> AddonResult:
        agreed = shown.get((cluster, addon))
        if agreed is None or not agreed.changed or batch.siblings[addon].state is not State.ENABLED:
            return agreed or AddonResult(
                addon, batch.siblings[addon].state, Phase.UNMANAGED, "it is left out of this adoption."
            )
        return await commands.adopt(batch, addon, release, preview=False, shown=agreed)

    async with connect(**settings.connection) as cluster:
        home = cluster._target
        known = await _stored_fleets(home) | {fleet.name: fleet for fleet in fleets}
        if (fleet := known.pop(name, None)) is None:
            raise InvalidInput(f'there is no valid Fleet "{name}", in the files or on the cluster.')
        if only not in (None, *(each.name for each in fleet.spec.addons)):
            raise InvalidInput(f'the Fleet "{name}" does not list the addon "{only}".')
        if release and not only and len(fleet.spec.addons) > 1:
            raise InvalidInput("--from-helm is for one addon. Name it.")
        addons, rivals = await _addons(home, [fleet], given, settings.source_root), list(known.values())
        visited = await survey(home, [fleet], rivals, addons, preview)
        if _all(Result(()), visited).changed:
            _show(Result(()), visited, "text", tables.View(preview=True), stderr=True)
            if not (
                yes or actions.agreed("Hand these to their addons? Disabling one will then delete them, data aside.")
            ):
                return Exit.FAILED
            visited = await survey(home, [fleet], rivals, addons, take)
    _show(Result(()), visited, settings.output, tables.View())
    return exit_code(_all(Result(()), visited))


async def status(settings: Settings, name: str, only: Sequence[str]) -> Exit:
    async with connect(**settings.connection) as cluster:
        client = cluster._target.client
        await client.discover()
        if (fleet := await client.get(Ref(*FLEET, "", check_name(name, "a Fleet's name")))) is None:
            raise InvalidInput(f'there is no Fleet "{name}". See "kubectl get fleets.addonctl.dev".')
        found = await client.list(client.resource(REPORT), selector=f"{wellknown.OWNER_LABEL}={settings.owner}")
    everyone = {ref.name: ReportStatus.model_validate(live.get("status") or {}) for ref, live in sorted(found.items())}
    reports = {cluster: report for cluster, report in everyone.items() if name in report.fleets}
    columns = [each["name"] for each in dig(fleet, "spec", "addons") or () if not only or each["name"] in only]
    entries = {
        cluster: {each.name: each for each in report.addons if each.name in columns}
        for cluster, report in reports.items()
    }
    if settings.output == "json":
        clusters = [{"name": cluster} | report.as_obj() for cluster, report in reports.items()]
        print(json.dumps({"fleet": {"name": name} | fleet.get("status", {}), "clusters": clusters}, indent=2))
    else:
        table, console = Table("CLUSTER", "PHASE", *columns, box=None, pad_edge=False), terminal.console()
        for cluster_name, report in reports.items():
            phases = [
                report.phase,
                *(entries[cluster_name][each].phase if each in entries[cluster_name] else "-" for each in columns),
            ]
            table.add_row(plain(cluster_name), *(plain(phase, tables.PHASES.get(phase, "red")) for phase in phases))
        if not console.is_terminal:
            console.width = 10_000
        console.print(table, soft_wrap=False)
        console.print(
            *(plain(f"{each}: {report.message}") for each, report in reports.items() if report.message),
            sep="\n",
        )
        summary = f"{name} is {dig(fleet, 'status', 'phase') or 'not seen by a controller yet'}"
        console.print(plain(": ".join(filter(None, [summary, dig(fleet, "status", "message")])), "bold"))
    phases = [each.phase for found_there in entries.values() for each in found_there.values()]
    return Exit.FAILED if Phase.FAILED in phases else Exit.BLOCKED if Phase.BLOCKED in phases else Exit.DONE
