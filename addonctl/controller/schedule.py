"""When an addon gets its next pass, if no event brings one sooner."""

import random

from addonctl.controller.member import Memory
from addonctl.controller.queue import backoff
from addonctl.engine.passes import Passed
from addonctl.model.results import Action, Phase, Reason


def _holds_for_a_sibling(passed: Passed) -> bool:
    return any(each.action is Action.KEEP and each.reason is Reason.HANDOVER for each in passed.result.resources)


def stalled(passed: Passed) -> bool:
    """Whether a change in a sibling may set it free."""
    return bool(passed.awaited) or _holds_for_a_sibling(passed) or passed.result.phase is Phase.BLOCKED


def next_pass(memory: Memory, passed: Passed, resync: float, *, unreachable: bool) -> tuple[float, bool]:
    """The delay, and whether this is a retry. Counts the pass in `memory`."""
    result = passed.result
    memory.polls = memory.polls + 1 if result.phase is Phase.PROGRESSING and not result.changed else 0
    if result.phase in (Phase.FAILED, Phase.BLOCKED):
        memory.failures += 1
        # A block and a dead cluster end without an event. A broken source is costly to try.
        return backoff(memory.failures - 1, 0.5, 300 if result.phase is Phase.FAILED and not unreachable else 30), True
    if result.phase is Phase.PROGRESSING:
        return backoff(memory.polls, 0.5, 15) if passed.pending else backoff(memory.polls, 10, 120), False
    memory.failures = 0
    if result.changed and result.warnings:
        # Some warnings hold only for the pass that wrote. One more pass lets the status settle.
        return 1, False
    soon = 60 if _holds_for_a_sibling(passed) else memory.fights.truce()
    return soon or resync * random.uniform(0.8, 1.2), False
