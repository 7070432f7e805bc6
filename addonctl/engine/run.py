"""Passes over several addons side by side, each repeated until it is done or the time is up."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from addonctl.concurrency import together
from addonctl.engine import report
from addonctl.engine.passes import Pass
from addonctl.engine.target import Batch
from addonctl.model.errors import InvalidInput
from addonctl.model.results import Action, AddonResult, Phase, Reason
from addonctl.model.state import State
from addonctl.planner.objects.frozen import names_of
from addonctl.planner.plan import listed

_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0


class Run:
    def __init__(self, batch: Batch, wait: bool, timeout: float, progress: Callable[[str, str], None]) -> None:
        self._batch, self._wait, self._timeout, self._progress = batch, wait, timeout, progress
        self._deadline = time.monotonic() + timeout
        self._finished: dict[str, AddonResult] = {}

    async def results(self) -> list[AddonResult]:
        await together(map(self._addon, self._batch.addons))
        # An addon that gave objects away forgets them once they are taken.
        rows = [each for result in self._finished.values() for each in result.resources]
        if any(each.reason is Reason.HANDOVER and each.action is Action.ADOPT for each in rows):
            kept = (
                name
                for name, result in self._finished.items()
                if any(each.action is Action.KEEP for each in result.resources)
            )
            await together(map(self._addon, [name for name in kept if self._finished[name].phase is not Phase.FAILED]))
        return [self._finished[name] for name in self._batch.addons]

    async def _addon(self, name: str) -> None:
        result, pause = self._finished.get(name), _FIRST_PAUSE
        a_pass = Pass(self._batch, name, partial(self._progress, name))
        while True:
            passed = await a_pass.run()
            result = report.merged(result, passed.result)
            if not passed.pending and not (self._wait and result.phase is Phase.PROGRESSING):
                break
            if lost := [each for each in passed.awaited if each in self._finished and _given_up(self._finished[each])]:
                message = f"it waits for {listed(lost)}, which did not get through. Mend that first."
                result = replace(result, phase=Phase.BLOCKED, message=message)
                break
            if time.monotonic() >= self._deadline:
                message = f"timed out after {self._timeout:g}s, {result.message}"
                result = replace(result, timed_out=True, message=f"{message} Run it again, or raise --timeout.")
                break
            self._progress(name, result.message)
            pause = _FIRST_PAUSE if passed.result.changed else min(pause * 1.5, _LONGEST_PAUSE)
            await asyncio.sleep(min(pause, self._deadline - time.monotonic()))
        self._finished[name] = result
        self._progress(name, result.phase.value)


def _given_up(result: AddonResult) -> bool:
    return result.phase in (Phase.FAILED, Phase.BLOCKED)


async def check_regenerate(batch: Batch) -> None:
    """Before any write: each name must be that of an object with generated fields."""
    if not batch.regenerate:
        return
    await batch.target.discover(batch.trusted_since)
    generated = []
    for name in (name for name, each in batch.siblings.items() if each.state is State.ENABLED):
        desired = (await batch.product(name)).desired
        generated += [each.ref for each in (*desired.objects.values(), *desired.hooks.values()) if each.generated]
    if unknown := batch.regenerate - {name for ref in generated for name in names_of(ref)}:
        known = f"These have some: {listed(generated)}." if generated else "No enabled addon renders any."
        raise InvalidInput(f"cannot regenerate {listed(unknown)}: no such object has generated fields. {known}")
