"""While a source in Git or with `verify` cannot be fetched, the revision that the cluster has stays in force.

A Fleet's clusters need none of this, since they work to a pin anyway.
"""

from dataclasses import dataclass, replace

from addonctl.engine.connection import ClusterConnection
from addonctl.engine.events import Failed, Outcome
from addonctl.model import documents
from addonctl.model.assignment import Assignment
from addonctl.model.guard import guard
from addonctl.model.results import AddonResult, Phase
from addonctl.model.revision import OWN, Revision, spec_of
from addonctl.sources.errors import FetchFailed, RemoteDown


@dataclass(frozen=True, slots=True)
class LastGood:
    assignment: Assignment
    failure: Failed
    # Whether the documents have moved on from it.
    outdated: bool

    def concluded(self, outcome: Outcome, result: AddonResult) -> tuple[Outcome, AddonResult]:
        """From the pass that worked to it. An outage is only a warning while there is no change that it holds up."""
        message = f"{self.failure.message} Revision {self.assignment.revision} stays in force."
        if isinstance(outcome, Failed) or (self.failure.error is RemoteDown and not self.outdated):
            return outcome, replace(result, warnings=(*result.warnings, message))
        return Failed(message), replace(result, phase=Phase.FAILED, message=message)


@guard
async def find(connection: ClusterConnection, asked: Assignment, outcome: Outcome) -> LastGood | None:
    addon, source = asked.addon, asked.addon.spec.source
    if not (isinstance(outcome, Failed) and outcome.error in (FetchFailed, RemoteDown)):
        return None
    if asked.revision or not (source and source.keeps_last_good):
        return None
    inventory = (await connection.store.load(addon.name)).inventory
    if not (inventory and inventory.installed and inventory.history):
        return None
    last, snapshots = inventory.history[-1], connection.snapshots(addon.name)
    if outdated := Revision(spec_of(addon), pins=last.pins).name != last.revision:
        if (snapshot := await snapshots.load(last)) is None:
            return None
        addon = documents.addon_of(addon.name, snapshot.revision.spec, addon._base)
    pinned = replace(asked, addon=addon, revision=last.revision, pin=last.pins.get(OWN))
    return LastGood(replace(pinned, snapshot=snapshots.ref(last.snapshot).name), outcome, outdated)
