"""Calling the reconcile again: at once within a pass, and after a pause within a command."""

import asyncio
import random
from collections.abc import Callable
from dataclasses import replace

from addonctl.concurrency import together
from addonctl.engine.events import Done, Emit, Ended, Event, Failed, Finished, PlanAgain, Polling, Rendering, Wait
from addonctl.engine.reconcile import Reconciler
from addonctl.engine.request import Request
from addonctl.engine.results import ResultBuilder
from addonctl.model.results import Action, AddonResult, Phase, Reason
from addonctl.model.text import option
from addonctl.planner.plan import listed

_MOST_CONFLICTS = 10
_MOST_PLANS = 500
# Once the time is up, a pass may still go on for as long as it gets somewhere this often.
_SILENCE_SECONDS = 6
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0


async def run_pass(reconciler: Reconciler, name: str, emit: Emit) -> Done | Wait | Failed:
    """A pass never waits long. Where a later write has to wait, it ends, and its caller comes back."""
    previous, conflicts = None, 0
    for _ in range(_MOST_PLANS):
        outcome = await reconciler.reconcile(name, emit, previous)
        if not isinstance(outcome, PlanAgain):
            return outcome
        previous, conflicts = outcome, conflicts + outcome.conflict
        if conflicts > _MOST_CONFLICTS:
            failed = Failed(f"another writer keeps changing its objects: {outcome.why} Try again.")
            emit(Ended(failed))
            return failed
        if outcome.conflict:
            await asyncio.sleep(random.uniform(0, 0.02 * conflicts**2))
    return Wait("another look")


async def run_once(reconciler: Reconciler, name: str) -> AddonResult:
    """The result of one pass."""
    builder = ResultBuilder(name, reconciler.request.assignments[name].state)
    await run_pass(reconciler, name, builder.add)
    return builder.result


def deadline(request: Request, timeout: float) -> float | None:
    """By the event loop's clock. A timeout of zero only forbids waiting between passes."""
    seconds = max(timeout - request.age, _SILENCE_SECONDS)
    return asyncio.get_running_loop().time() + seconds if timeout > 0 else None


class _ListenerRaised(BaseException):
    """Carries a caller's own exception past the reconcile, which would take it for the addon's failure."""


class Command:
    """Passes over all addons of a request, side by side, each repeated until it is done or the time is up."""

    def __init__(
        self, reconciler: Reconciler, *, wait: bool, timeout: float, listener: Callable[[str, Event], None]
    ) -> None:
        """With `wait`, it also waits until the addons are healthy."""
        self._reconciler, self._wait, self._listener = reconciler, wait, listener
        self._request, self._timeout = reconciler.request, timeout
        self._builders = {name: ResultBuilder(name, each.state) for name, each in self._request.assignments.items()}
        self._finished: dict[str, AddonResult] = {}

    async def run(self) -> list[AddonResult]:
        try:
            await together(map(self._finish, self._builders))
            await together(map(self._finish, self._givers()))
        except _ListenerRaised as carrier:
            raise carrier.args[0] from None
        return [self._finished[name] for name in self._builders]

    def _givers(self) -> list[str]:
        """The addons that may have given objects away. One more pass makes them forget those that were taken."""
        rows = (each for result in self._finished.values() for each in result.resources)
        if not any(each.reason is Reason.HANDOVER and each.action is Action.ADOPT for each in rows):
            return []
        return [
            name
            for name, result in self._finished.items()
            if result.phase is not Phase.FAILED and any(each.action is Action.KEEP for each in result.resources)
        ]

    def _emit(self, name: str, event: Event) -> None:
        self._builders[name].add(event)
        try:
            self._listener(name, event)
        except Exception as error:
            raise _ListenerRaised(error) from None

    async def _finish(self, name: str) -> None:
        self._finished[name] = await self._poll(name)
        self._emit(name, Finished(self._finished[name].phase))

    async def _poll(self, name: str) -> AddonResult:
        builder, pause, timeout = self._builders[name], _FIRST_PAUSE, self._timeout
        while True:
            writes = builder.writes
            outcome = await self._pass(name)
            result, left = builder.result, timeout - self._request.age
            pending = isinstance(outcome, Wait) or (self._wait and result.phase is Phase.PROGRESSING)
            if isinstance(outcome, Wait) and (lost := self._given_up(outcome.awaited)):
                message = f"it waits for {listed(lost)}, which did not get through. Mend that first."
                return replace(result, phase=Phase.BLOCKED, message=message)
            if result.timed_out or (pending and left <= 0):
                message = f"timed out after {timeout:g}s, {result.message} Run it again, or raise {option('timeout')}."
                return replace(result, timed_out=True, message=message)
            if not pending:
                return result
            self._emit(name, Polling(result.message))
            pause = _FIRST_PAUSE if builder.writes > writes else min(pause * 1.5, _LONGEST_PAUSE)
            await asyncio.sleep(min(pause, left))

    async def _pass(self, name: str) -> Done | Wait | Failed:
        rendering = False

        def emit(event: Event) -> None:
            nonlocal rendering
            rendering = isinstance(event, Rendering)
            if not limit.expired():
                limit.reschedule(deadline(self._request, self._timeout))
            self._emit(name, event)

        try:
            async with asyncio.timeout_at(deadline(self._request, self._timeout)) as limit:
                return await run_pass(self._reconciler, name, emit)
        except TimeoutError:
            what = "its source to render" if rendering else "a source or the cluster to answer"
            failed = Failed(f"waiting for {what}.", timed_out=True)
            self._emit(name, Ended(failed))
            return failed

    def _given_up(self, names: frozenset[str]) -> list[str]:
        ended = (self._finished[name] for name in names if name in self._finished)
        return [each.name for each in ended if each.phase in (Phase.FAILED, Phase.BLOCKED)]
