"""Promise 10: what the inventory says before a plan's writes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from addonctl.model.guard import guard
from addonctl.model.inventory import Entry, Inventory
from addonctl.model.objects import Ref
from addonctl.model.results import Action
from addonctl.planner.plan import Step


def recorded(inventory: Inventory, steps: Sequence[Step], forgotten: Iterable[Ref]) -> Inventory:
    """The inventory with all that is true without a write."""
    settled = [step.entry for step in steps if step.entry and not (step.body or step.patch)]
    skipped = sorted(
        {(step.ref, step.reason) for step in steps if step.action is Action.SKIP and step.reason and step.entry is None}
    )
    return replace(inventory.with_entries(settled, forgotten), skipped=tuple(skipped))


def intent(step: Step, earlier: Entry | None, token: str) -> Entry:
    """The entry that must be stored before this write is sent.

    It has no digest, so the next pass writes again whatever became of this write. What protects an
    object is the stricter of the old and the new, since either may turn out to be live.
    """
    assert step.entry
    if step.live is None:
        return replace(step.entry, digest="", token=step.entry.token or token)
    if earlier is None or earlier.uid not in ("", step.entry.uid):
        return replace(step.entry, digest="", fingerprint="", revision="")
    return replace(
        _with_planned_origin(earlier, step.entry),
        uid=step.entry.uid,
        digest="",
        kept=None,
        keep=earlier.keep or step.entry.keep,
        generated=step.entry.generated,
        sensitive=earlier.sensitive or step.entry.sensitive,
    )


@guard
def _with_planned_origin(earlier: Entry, planned: Entry) -> Entry:
    """An earlier entry without a UID may be for a create that never happened, and the live object someone else's."""
    return replace(earlier, origin=planned.origin)
