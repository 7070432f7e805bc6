"""Handing results to the host: to its callback when they change, and to whoever waits for a cluster."""

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace

from addonctl.controller.embedded.clusters import HostedCluster
from addonctl.controller.embedded.documents import generation_of, requests_of
from addonctl.controller.embedded.inputs import Inputs
from addonctl.controller.reconciler.addon import PassResult
from addonctl.model.assignment import Assignment, ReconcileRequests
from addonctl.model.errors import AddonctlError
from addonctl.model.results import AddonResult, Phase, Result
from addonctl.model.state import State
from addonctl.model.text import printable

log = logging.getLogger(__name__)

OnResult = Callable[[str, AddonResult], Awaitable[object] | None]
# By addon: its last result, and what that was asked for by.
_Seen = dict[str, tuple[ReconcileRequests, AddonResult]]
_POLL_SECONDS = 0.05


class Results:
    def __init__(self, inputs: Inputs, on_result: OnResult | None) -> None:
        self._inputs, self._on_result = inputs, on_result
        # By cluster and addon: the last result that the host has taken, as its assignment and hash.
        self._taken: dict[str, dict[str, tuple[Assignment, int]]] = {}
        # By cluster. Results are large, so they are held only while someone waits.
        self._waiters: dict[str, list[_Seen]] = {}
        # None until the first run, which a caller may wait for.
        self.running: bool | None = None

    def forget(self, *clusters: str) -> None:
        for name in clusters:
            self._taken.pop(name, None)

    def run_ended(self) -> None:
        self._taken.clear()
        self.running = False

    async def publish(self, passed: PassResult) -> bool:
        """False if the host's callback has raised."""
        asked = passed.assignment.reconcile
        result = replace(passed.result, generation=generation_of(asked))
        taken = await self._call(passed.cluster, passed.assignment, result)
        for seen in self._waiters.get(passed.cluster, ()):
            seen[result.name] = asked, result
        return taken

    async def _call(self, cluster: str, assignment: Assignment, result: AddonResult) -> bool:
        taken, this = self._taken.setdefault(cluster, {}), (assignment, hash(result))
        if self._on_result is None or (taken.get(result.name) == this and not result.changed):
            return True
        try:
            if inspect.isawaitable(returned := self._on_result(cluster, result)):
                await returned
        except Exception:
            sentence = f"on_result raised for the addon {result.name} on {cluster}, and will be called again."
            log.exception("%s", printable(sentence), extra={"cluster": cluster, "addon": result.name})
            return False
        taken[result.name] = this
        return True

    async def settled(self, name: str) -> Result:
        """The host may change or drop the cluster from another thread, so this looks again and again."""
        seen: _Seen = {}
        self._waiters.setdefault(name, []).append(seen)
        try:
            self._inputs.ask_for_a_pass(name)
            while (result := self._if_settled(self._inputs.clusters.get(name), seen)) is None:
                if self.running is False:
                    raise AddonctlError("the controller has stopped.")
                await asyncio.sleep(_POLL_SECONDS)
            return result
        finally:
            self._waiters[name] = [each for each in self._waiters[name] if each is not seen]
            if not self._waiters[name]:
                del self._waiters[name]

    def _if_settled(self, cluster: HostedCluster | None, seen: _Seen) -> Result | None:
        names = self._inputs.documents.addons
        if cluster is None or cluster.paused:
            why, generation = (
                ("the cluster is paused.", cluster.generation) if cluster else ("the cluster is dropped.", None)
            )
            return Result(
                tuple(AddonResult(e, State.UNMANAGED, Phase.BLOCKED, why, generation=generation) for e in names)
            )
        current = [seen[each][1] for each in names if each in seen and seen[each][0] == requests_of(cluster)]
        done = len(current) == len(names) and all(each.phase is not Phase.PROGRESSING for each in current)
        # What waits for a sibling that has failed would wait for ever.
        stuck = len(current) == len(names) and not Result(tuple(current)).ok
        return Result(tuple(current)) if done or stuck else None
