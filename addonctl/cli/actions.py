"""The commands that act on one cluster, as clients of the library."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace

from addonctl.cli import terminal
from addonctl.cli.results import Exit, exit_code, show
from addonctl.cli.settings import Settings
from addonctl.engine.request import Adopt, assignments_of
from addonctl.library.cluster import connect
from addonctl.model.addon import Addon
from addonctl.model.errors import InvalidInput
from addonctl.model.results import AddonResult, Phase, Result, ref_of
from addonctl.model.state import State


def _with_hints(result: Result, addons: Iterable[Addon], states: dict[str, State]) -> Result:
    stateless = {addon.name for addon in addons if addon.spec.state is None} - states.keys()
    hint = 'it has no state, so nothing is done. Enable it with "state: enabled" in its spec, or --state {}=enabled.'
    return Result(
        tuple(replace(each, message=hint.format(each.name)) if each.name in stateless else each for each in result)
    )


def _all_unmanaged(addons: Sequence[Addon], states: dict[str, State]) -> Result | None:
    """The result if every addon is unmanaged, which takes no cluster and no kubeconfig."""
    assignments = assignments_of({addon.name: addon for addon in addons}, states)
    if any(each.state is not State.UNMANAGED for each in assignments.values()):
        return None
    return Result(tuple(AddonResult(name, State.UNMANAGED, Phase.UNMANAGED) for name in assignments))


async def plan(
    settings: Settings,
    addons: Sequence[Addon],
    states: dict[str, State],
    regenerate: list[str],
    *,
    force: bool,
    check: bool,
    everything: bool,
    full_diff: bool,
) -> Exit:
    result = _all_unmanaged(addons, states)
    if result is None:
        async with connect(**settings.connection) as cluster:
            result = await cluster.plan(addons, states, regenerate=regenerate, force=force)
    show(
        _with_hints(result, addons, states),
        settings.output,
        preview=True,
        everything=everything,
        full_diff=full_diff,
    )
    return exit_code(result, check=check)


async def apply(
    settings: Settings,
    addons: Sequence[Addon],
    states: dict[str, State],
    regenerate: list[str],
    *,
    force: bool,
    wait: bool,
    everything: bool,
) -> Exit:
    result = _all_unmanaged(addons, states)
    if result is None:
        async with connect(**settings.connection) as cluster:
            with terminal.progress() as progress:
                result = await cluster._reconcile(
                    addons, states, regenerate, progress, wait=wait, timeout=settings.timeout, force=force
                )
    show(_with_hints(result, addons, states), settings.output, everything=everything)
    return exit_code(result)


async def status(settings: Settings, names: Sequence[str], *, everything: bool) -> Exit:
    async with connect(**settings.connection) as cluster:
        result = await cluster.status(*names)
    if result.addons or settings.output == "json":
        show(result, settings.output, preview=True, everything=everything)
    else:
        print(f'The installation "{settings.owner}" has no addon on this cluster.')
    return exit_code(result)


def pick(addons: Sequence[Addon], name: str | None) -> Addon:
    by_name = {addon.name: addon for addon in addons}
    if name is None or not addons:
        raise InvalidInput("adopt needs -f and an addon's name, or --fleet.")
    if name not in by_name:
        raise InvalidInput(f'no Addon is named "{name}". The documents have: {", ".join(by_name)}.')
    return by_name[name]


async def adopt(settings: Settings, addon: Addon, adopt: Adopt, *, yes: bool, force: bool) -> Exit:
    async with connect(**settings.connection) as cluster:
        result = await cluster._adopt(addon, adopt, preview=not yes, force=force)
        if result.changed and not yes:
            show(result, "text", preview=True, stderr=True)
            question = f"Hand these to the addon {addon.name}? Disabling it will then delete them, data aside."
            if not await terminal.agreed(question):
                return Exit.FAILED
            shown = replace(adopt, agreed=frozenset(map(ref_of, result[addon.name].resources)))
            result = await cluster._adopt(addon, shown, preview=False, force=force)
    show(result, settings.output)
    return exit_code(result)


async def release(settings: Settings, name: str, *, yes: bool, force: bool, to_helm: bool) -> Exit:
    """It asks only on a terminal, so that a script needs no --yes."""
    async with connect(**settings.connection) as cluster:
        if sys.stdin.isatty() and not yes:
            planned = await cluster.release(name, preview=True, force=force, to_helm=to_helm)
            if planned.changed:
                show(planned, "text", preview=True, stderr=True)
                if not await terminal.agreed(f"Give {name} up? Its objects stay, and its history goes."):
                    return Exit.FAILED
        result = await cluster.release(name, force=force, to_helm=to_helm)
    show(result, settings.output)
    return exit_code(result)
