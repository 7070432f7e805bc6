"""`addonctl validate` and `addonctl render`."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from addonctl.cli import inputs, terminal
from addonctl.cli.results import Exit
from addonctl.cli.settings import Settings
from addonctl.cli.terminal import plain
from addonctl.concurrency import together
from addonctl.model.addon import Addon
from addonctl.model.errors import InvalidDocument
from addonctl.model.fleet import Fleet
from addonctl.model.schema import check_name
from addonctl.model.state import State
from addonctl.model.text import counted
from addonctl.offline import printing, relations, rendering, variants
from addonctl.offline.findings import Finding, Level
from addonctl.offline.rendering import OfflineRenderer, Outcome
from addonctl.offline.variants import Variant

_STYLES = {Level.INVALID: "red", Level.FAILED: "red", Level.WARNING: "yellow", Level.UNKNOWN: "dim"}


@dataclass(frozen=True, slots=True)
class Given:
    files: Sequence[Path]
    clusters: Sequence[Path]
    kube_version: str | None


async def validate(settings: Settings, given: Given) -> Exit:
    addons, fleets, errors = inputs.read_all(given.files)
    problems = (
        text for each in errors for text in (each.problems if isinstance(each, InvalidDocument) else [str(each)])
    )
    findings, by_name = [Finding(Level.INVALID, "", each) for each in problems], {each.name: each for each in addons}
    outcomes, more = await _render(settings, given, by_name, fleets, overrides=True, only_enabled=False)
    between = [*relations.of_dependencies(by_name, fleets), *relations.of_sources(by_name, fleets)]
    findings += [*more, *between, *relations.of_shared_objects(outcomes)]
    code, counts = _exit_code(findings), Counter(each.level for each in set(findings))
    if settings.output == "json":
        print(json.dumps({"valid": code is Exit.DONE, "findings": [each._asdict() for each in findings]}, indent=2))
        _show([each for each in findings if each.level in (Level.INVALID, Level.FAILED)], stderr=True)
        return code
    _show(findings, stderr=False)
    totals = (
        ", ".join(counted(counts[e], e) if e is Level.WARNING else f"{counts[e]} {e}" for e in Level if counts[e])
        or "nothing found"
    )
    terminal.show(plain(f"{counted(len(addons), 'Addon')} and {counted(len(fleets), 'Fleet')}: {totals}.", "bold"))
    return code


async def render(settings: Settings, given: Given, *, images: bool) -> Exit:
    addons, fleets = inputs.read(given.files)
    by_name = {each.name: each for each in addons}
    outcomes, findings = await _render(settings, given, by_name, fleets, overrides=images, only_enabled=True)
    _show(findings, stderr=True)
    if code := _exit_code(findings):
        # Half of the output would look, in a diff, as if the rest were deleted.
        return code
    rendered = sorted((each for each in outcomes if each.desired), key=lambda each: each.variant.subject)
    if images and settings.output == "json":
        print(json.dumps({"images": [{"image": a, "mirror": b} for a, b in printing.images_of(rendered)]}, indent=2))
    elif images:
        terminal.show(*(plain(" ".join(each).strip()) for each in printing.images_of(rendered)))
    elif settings.output == "json":
        items = [obj for each in rendered for obj in printing.objects(each)]
        print(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}, indent=2, sort_keys=True))
    else:
        print("".join(text for each in rendered for text in printing.as_yaml(each)), end="")
    return Exit.DONE


async def _render(
    settings: Settings,
    given: Given,
    addons: dict[str, Addon],
    fleets: Sequence[Fleet],
    *,
    overrides: bool,
    only_enabled: bool,
) -> tuple[list[Outcome], list[Finding]]:
    """`only_enabled` leaves out what a sample cluster's toggle does not enable."""
    apis = rendering.assumed_apis(given.kube_version or rendering.KUBERNETES)
    renderer = OfflineRenderer(apis, check_name(settings.owner, "the owner"))
    findings, forms, left_out = list[Finding](), list[Variant](), list[Finding]()
    for each in variants.of(addons, fleets, variants.read_samples(given.clusters), overrides=overrides):
        if isinstance(each, Finding):
            findings.append(each)
        elif only_enabled and (state := each.assignment.state) is not State.ENABLED:
            left_out.append(Finding(Level.WARNING, each.subject, f"it is {state} there, so it is left out."))
        else:
            forms.append(each)
    outcomes = await together(renderer.render(each) for each in forms)
    findings += left_out
    findings += (finding for each in outcomes for finding in each.findings)
    if outcomes:
        assumed = f" Charts were told that it is {apis.server_version}; see --kube-version." * (not given.kube_version)
        findings.append(
            Finding(Level.UNKNOWN, "", f"what a cluster holds, and whether it accepts these objects.{assumed}")
        )
    return outcomes, _once_each(findings)


def _once_each(findings: Sequence[Finding]) -> list[Finding]:
    """What several forms of one addon share is said for the first."""
    first = {(each.subject.partition(" ")[0], each.level, each.message): each for each in reversed(findings)}
    kept = set(first.values())
    return [each for each in findings if each in kept]


def _show(findings: Sequence[Finding], *, stderr: bool) -> None:
    ordered = sorted(dict.fromkeys(findings), key=lambda each: list(Level).index(each.level))
    lines = (plain(f"{e.level:<9}", _STYLES[e.level]) + plain(": ".join(filter(None, e[1:]))) for e in ordered)
    terminal.show(*lines, stderr=stderr)


def _exit_code(findings: Sequence[Finding]) -> Exit:
    levels = {each.level for each in findings}
    return Exit.USAGE if Level.INVALID in levels else Exit.FAILED if Level.FAILED in levels else Exit.DONE
