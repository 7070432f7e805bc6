"""`status --fleet`: totals, what waits, and the clusters that need attention."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from addonctl.cli import tables, terminal
from addonctl.cli.results import Exit
from addonctl.cli.settings import Settings
from addonctl.cli.terminal import plain
from addonctl.fleet import live
from addonctl.fleet.toggles import IDLE, UNREACHABLE, select
from addonctl.library.cluster import connect
from addonctl.model import wellknown
from addonctl.model.errors import InvalidInput
from addonctl.model.objects import Obj, dig
from addonctl.model.results import Phase, release_name
from addonctl.model.schemas import FLEET, REPORT
from addonctl.model.state import State
from addonctl.model.statuses import FleetAddonStatus, FleetStatus, ReportedAddon, ReportStatus
from addonctl.model.text import counted
from addonctl.planner.plan import listed

Reports = Mapping[str, ReportStatus]
# A Fleet of this size is listed whole. Of a larger one, at most this many problems are.
_SMALL, _MOST_PROBLEMS = 10, 10
_AWAY = (*IDLE, UNREACHABLE)
_TOTALS = ("ADDON", "STAGE", "VERSION", "REVISION", "CLUSTERS", "PHASES")


async def run(
    settings: Settings, name: str, addons: Sequence[str], clusters: Sequence[str], *, everything: bool
) -> Exit:
    async with connect(**settings.connection) as cluster:
        client, fleet = cluster._connection.client, await live.document(cluster._connection, FLEET, name)
        found = await client.list(client.resource(REPORT), selector=f"{wellknown.OWNER_LABEL}={settings.owner}")
    everyone = {ref.name: ReportStatus.of(each) for ref, each in sorted(found.items())}
    own = {cluster: report for cluster, report in everyone.items() if name in report.fleets}
    chosen = select(own.keys(), clusters)
    reports = {cluster: report for cluster, report in own.items() if cluster in chosen}
    columns = [each["name"] for each in dig(fleet, "spec", "addons") or () if not addons or each["name"] in addons]
    if unknown := set(addons).difference(columns):
        raise InvalidInput(f'the Fleet "{name}" does not list {listed(unknown)}. Leave the names out to see all.')
    if settings.output == "json":
        rows = [{"name": cluster} | report.as_obj() for cluster, report in reports.items()]
        print(json.dumps({"fleet": {"name": name} | fleet.get("status", {}), "clusters": rows}, indent=2))
    else:
        terminal.show(*_lines(fleet, reports, columns, whole=everything or bool(clusters), totals=not clusters))
    phases = {each.phase for report in reports.values() for each in report.addons if each.name in columns}
    return Exit.FAILED if Phase.FAILED in phases else Exit.BLOCKED if Phase.BLOCKED in phases else Exit.DONE


def _lines(fleet: Obj, reports: Reports, columns: Sequence[str], *, whole: bool, totals: bool) -> Iterator[str]:
    status = FleetStatus.model_validate(fleet.get("status") or {})
    rollouts = [each for each in status.addons if each.name in columns]
    if whole or len(reports) <= _SMALL:
        yield from (*_clusters(reports, columns, with_versions=whole), "")
    if totals:
        stages = [each.get("name") for each in dig(fleet, "spec", "rollout", "stages") or ()]
        yield from (*tables.table(_TOTALS, [row for name in columns for row in _totals(name, reports, stages)]), "")
    if waits := [line for each in rollouts for line in _rollout(each)]:
        yield from (*waits, "")
    yield from _problems(reports, columns, whole=whole)
    yield from (plain(f"warning: {each}", "yellow") for each in status.warnings or ())
    summary = f"{fleet['metadata']['name']} is {status.phase or 'not seen by a controller yet'}"
    # What the message of a rollout in progress says is above.
    told = "" if status.phase == Phase.PROGRESSING and waits else status.message
    yield plain(": ".join(filter(None, [summary, told])), "bold")


def _entry(report: ReportStatus, addon: str) -> ReportedAddon | None:
    return next((each for each in report.addons if each.name == addon), None)


def _totals(addon: str, reports: Reports, stages: Sequence[str]) -> Iterator[list[str]]:
    groups = defaultdict[tuple[str, str, str], Counter[str]](Counter)
    for report in reports.values():
        if each := _entry(report, addon):
            release = (each.version or "-", each.running or "-") if each.state == State.ENABLED else ("-", "-")
            groups[each.stage or "-", *release][report.phase if report.phase in _AWAY else each.phase] += 1
    for key in sorted(groups, key=lambda key: (stages.index(key[0]) if key[0] in stages else len(stages), key)):
        phases = ", ".join(f"{count} {phase}" for phase, count in groups[key].most_common())
        yield [addon, *key, str(groups[key].total()), phases]


def _rollout(status: FleetAddonStatus) -> Iterator[str]:
    release = f"{status.name} {release_name(status.version, status.revision)}"
    if status.revision and status.rollout != "complete":
        stages = ", ".join(f"{e.name or 'the rest'} {e.updated}/{e.clusters}" for e in status.stages or ())
        yield plain(f"{release} is {status.rollout}: ready on {stages or counted(status.updated, 'cluster')}.")
    if status.waiting:
        yield plain(f"{release} {status.waiting.message}", "yellow")


def _clusters(reports: Reports, columns: Sequence[str], *, with_versions: bool) -> Iterator[str]:
    def cell(each: ReportedAddon | None) -> str:
        return f"{each.phase} {release_name(each.version, each.running) * with_versions}".strip() if each else "-"

    rows = [[name, each.phase, *(cell(_entry(each, addon)) for addon in columns)] for name, each in reports.items()]
    return tables.table(["CLUSTER", "PHASE", *columns], rows, range(1, len(columns) + 2))


def _problems(reports: Reports, columns: Sequence[str], *, whole: bool) -> Iterator[str]:
    """Clusters with the same message share a line. The worst come first."""
    groups = defaultdict[tuple[int, str, str], list[str]](list)
    for name, report in reports.items():
        for problem in _problems_of(report, columns, in_progress=whole or len(reports) <= _SMALL):
            groups[problem].append(name)
    ordered = sorted(groups.items(), key=lambda each: (each[0][0], -len(each[1])))
    for (_, phase, message), names in ordered if whole else ordered[:_MOST_PROBLEMS]:
        yield plain(f"{phase:<12}", tables.PHASES.get(phase, "red")) + plain(
            f"{listed(names, len(names) if whole else 5)}: {message}"
        )
    if rest := {name for _, names in ordered[_MOST_PROBLEMS:] for name in names if not whole}:
        yield plain(f"Left out: {counted(len(rest), 'more cluster')} in need of attention. --all lists them.")


def _problems_of(report: ReportStatus, columns: Sequence[str], *, in_progress: bool) -> Iterator[tuple[int, str, str]]:
    """Each is its rank, a phase and a message."""
    if report.phase in _AWAY:
        yield 3 if report.phase in IDLE else 2, report.phase, report.message
        return
    ranks = {Phase.FAILED.value: 0, Phase.BLOCKED.value: 1} | ({Phase.PROGRESSING.value: 5} if in_progress else {})
    for each in (each for each in report.addons if each.name in columns):
        if each.phase in ranks and each.message:
            yield ranks[each.phase], each.phase, f"{each.name}: {each.message}"
        yield from ((4, "warning", f"{each.name}: {warning}") for warning in each.warnings or ())
