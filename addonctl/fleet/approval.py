"""Promise 16: an approval names exactly what was shown, and works once."""

from dataclasses import dataclass, replace

from addonctl.fleet import removals, rollout
from addonctl.fleet.live import LiveRollout, RolloutHandle
from addonctl.fleet.record import Record
from addonctl.model.guard import guard


@dataclass(frozen=True, slots=True)
class Waiting:
    """What waits for a person, for one addon of one Fleet."""

    fleet: str
    addon: str
    revision: str
    halted: bool = False
    # Of a halted rollout: whether its record was lost, and the clusters that fail.
    lost: bool = False
    failed: tuple[str, ...] = ()
    removals: tuple[str, ...] = ()
    # The stage that waits, with the chart's version.
    stage: str = ""
    version: str = ""

    @property
    def due(self) -> bool:
        """Whether anything waits."""
        return self.halted or bool(self.removals or self.stage)


async def find(handle: RolloutHandle) -> Waiting:
    return _waiting(await handle.read(), handle.addon)


async def approve(handle: RolloutHandle, shown: Waiting) -> bool:
    """False if the revision has changed since it was shown. Nothing is written then."""

    def change(found: LiveRollout) -> Record | None:
        agreed = as_shown(_waiting(found, shown.addon), shown)
        return _approved(found.stored.record, agreed, handle.now()) if agreed else None

    return await handle.update(change)


def _approved(record: Record, agreed: Waiting, now: float) -> Record:
    record = rollout.approved(record, agreed.failed) if agreed.halted else record
    if state := record.stages.get(agreed.stage) if agreed.stage else None:
        record = replace(record, stages={**record.stages, agreed.stage: replace(state, asked=False, approved=True)})
    return replace(record, removals=removals.approved(record.removals, agreed.removals, now))


@guard
def as_shown(waiting: Waiting, shown: Waiting) -> Waiting | None:
    """Whatever has begun to wait since then goes on waiting."""
    return shown if (waiting.revision, waiting.lost) == (shown.revision, shown.lost) else None


def _waiting(found: LiveRollout, addon: str) -> Waiting:
    fleet, record = found.fleet.name, found.stored.record
    if record.latest not in ("", found.latest):
        # The controller has yet to see the change, so nothing of its rollout can wait.
        return Waiting(fleet, addon, found.latest, removals=record.removals.held)
    record = replace(record, latest=found.latest)
    halted, target = rollout.is_halted(record, found.fleet.spec.rollout), record.target
    return Waiting(
        fleet,
        addon,
        target,
        halted,
        record.lost == target,
        rollout.failures(record) if halted else (),
        record.removals.held,
        next((name for name, each in record.stages.items() if each.asked), ""),
        record.revision(target).version if target in record.specs else "",
    )
