"""Promise 16: an approval names exactly what was shown, and works once."""

from dataclasses import dataclass, replace
from pathlib import Path

from addonctl.engine.connection import ClusterConnection
from addonctl.fleet import entries, records, removals, rollout
from addonctl.fleet.records import StoredRollout
from addonctl.kube.errors import ApiError
from addonctl.model import documents
from addonctl.model.errors import ClusterError, InvalidInput
from addonctl.model.guard import guard
from addonctl.model.objects import Obj, Ref
from addonctl.model.schema import check_name
from addonctl.model.schemas import ADDON, FLEET

# The controller writes the same record.
_ATTEMPTS = 10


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


async def find(management: ClusterConnection, fleet: str, addon: str) -> Waiting:
    return (await _read(management, check_name(fleet, "a Fleet's name"), check_name(addon, "an addon's name")))[0]


async def approve(management: ClusterConnection, shown: Waiting) -> bool:
    """False if the Addon has changed since it was shown. Nothing is written then."""
    client, key = management.client, (shown.fleet, shown.addon)
    for _ in range(_ATTEMPTS):
        waiting, stored = await _read(management, *key)
        if (agreed := as_shown(waiting, shown)) is None:
            return False
        record = rollout.approved(stored.record, agreed.failed) if agreed.halted else stored.record
        record = replace(
            record, removals=removals.approved(record.removals, agreed.removals, client.http.server_time())
        )
        try:
            await records.save(client, management.installation, key, record, stored)
            return True
        except ApiError as error:
            if not error.raced:
                raise
    raise ClusterError("the rollout record keeps changing. Run the command again.")


@guard
def as_shown(waiting: Waiting, shown: Waiting) -> Waiting | None:
    """Whatever has begun to wait since then goes on waiting."""
    return shown if (waiting.revision, waiting.lost) == (shown.revision, shown.lost) else None


async def _read(management: ClusterConnection, name: str, addon: str) -> tuple[Waiting, StoredRollout]:
    await management.discovery()
    fleet = entries.read(await _document(management, Ref(*FLEET, "", name)))
    if addon not in (each.name for each in fleet.spec.addons):
        raise InvalidInput(f'the Fleet "{name}" does not list the addon "{addon}".')
    spec = (await _document(management, Ref(*ADDON, "", addon))).get("spec") or {}
    target = rollout.revision_of(rollout.spec_of(documents.addon_of(addon, spec, Path())))
    ref = records.ref_of(management.installation, name, addon)
    if (secret := await management.client.get(ref)) is None:
        raise InvalidInput(f"there is no rollout record {ref}. Check --owner, and that the controller runs.")
    stored = StoredRollout.of(ref, secret, Path())
    record = stored.record
    halted = rollout.is_halted(record, target, fleet.spec.rollout)
    failed = rollout.failures(record, target) if halted else ()
    return Waiting(name, addon, target, halted, record.lost == target, failed, record.removals.held), stored


async def _document(management: ClusterConnection, ref: Ref) -> Obj:
    if (live := await management.client.get(ref)) is None:
        raise InvalidInput(f'there is no {ref.kind} "{ref.name}". See "kubectl get {ref.kind.lower()}s.addonctl.dev".')
    return live
