"""When an addon gets its next pass, if no event brings one sooner."""

import random
import time
from dataclasses import dataclass, field, replace

from addonctl.controller.reconciler.contention import Contention
from addonctl.controller.reconciler.delay import RemovalDelay
from addonctl.controller.runtime.queue import backoff
from addonctl.engine.events import Failed, Outcome, Wait
from addonctl.model.objects import Ref
from addonctl.model.results import Action, AddonResult, Phase, Reason, ResourceResult


@dataclass(slots=True)
class RequeueState:
    """Of one addon's passes on one cluster, since its assignment last changed."""

    delay: RemovalDelay
    phase: Phase | None = None
    failures: int = 0
    polls: int = 0
    # When the first of those polls was, by the monotonic clock.
    polling_since: float = 0
    contention: Contention = field(default_factory=Contention)
    # The message of a failed hook that is being run again.
    failed_hook: str = ""
    # The objects that the last pass kept for a sibling.
    offered: frozenset[Ref] = frozenset()

    def as_shown(self, outcome: Outcome, result: AddonResult) -> AddonResult:
        """Promise 17: a hook that fails again and again shows as failed while it runs, too."""
        if isinstance(outcome, Failed):
            self.failed_hook = result.message if any(map(_is_deleted_hook, result.resources)) else ""
        elif not isinstance(outcome, Wait):
            self.failed_hook = ""
        return replace(result, phase=Phase.FAILED, message=self.failed_hook) if self.failed_hook else result

    def next_pass(
        self, outcome: Outcome, result: AddonResult, resync: float, *, unreachable: bool
    ) -> tuple[float, bool]:
        """The delay, and whether this is a retry. Counts the pass. `resync` is the seconds until the next resync."""
        self.polls = self.polls + 1 if result.phase is Phase.PROGRESSING and not result.changed else 0
        if self.polls <= 1:
            self.polling_since = time.monotonic()
        if result.phase in (Phase.FAILED, Phase.BLOCKED):
            self.failures += 1
            # A block and a dead cluster end without an event. A broken source is costly to try.
            longest = 300 if result.phase is Phase.FAILED and not unreachable else 30
            return backoff(self.failures - 1, 0.5, longest), True
        if isinstance(outcome, Wait) and (left := self.delay.remaining()) > 0:
            self.polls = 0
            return left + 0.01, False
        if result.phase is Phase.PROGRESSING:
            return backoff(self.polls, 0.5, 15) if isinstance(outcome, Wait) else self._look_at_pods(), False
        self.failures = 0
        if result.changed and result.warnings:
            # Some warnings hold only for the pass that wrote. One more pass lets the status settle.
            return 1, False
        soon = 60 if _holds_for_a_sibling(result) else self.contention.pause()
        return soon or resync, False

    def _look_at_pods(self) -> float:
        """No event tells of a pod's trouble. This backs off by time, since a workload's events come in bursts."""
        return min(max(time.monotonic() - self.polling_since, 10), 120) * random.uniform(0.8, 1)


def _is_deleted_hook(resource: ResourceResult) -> bool:
    """One that the same pass has created keeps that action in its row, and loses its origin."""
    gone = resource.action is Action.DELETE or (resource.action is Action.CREATE and not resource.origin)
    return resource.reason is Reason.HOOK and gone


def is_offered(resource: ResourceResult) -> bool:
    return resource.action is Action.KEEP and resource.reason is Reason.HANDOVER


def _holds_for_a_sibling(result: AddonResult) -> bool:
    return any(map(is_offered, result.resources))


def is_stalled(outcome: Outcome, result: AddonResult) -> bool:
    """Whether a change in a sibling may set it free."""
    awaits = isinstance(outcome, Wait) and bool(outcome.awaited)
    return awaits or _holds_for_a_sibling(result) or result.phase is Phase.BLOCKED
