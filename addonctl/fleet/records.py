"""Rollout records in the management cluster: a Secret for each Fleet and addon.

An Addon with its own state has one, under an empty Fleet name, for as long as a rollback holds it.
"""

import base64
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from addonctl.engine.connection import ClusterConnection, Installation
from addonctl.fleet import entries
from addonctl.fleet.record import Record
from addonctl.model import documents, limits, wellknown
from addonctl.model.addon import Addon
from addonctl.model.errors import InvalidInput
from addonctl.model.fleet import FleetAddon
from addonctl.model.objects import SECRET, Obj, Ref, dig
from addonctl.model.revision import Revision

_LABEL = "addonctl.dev/rollout"


def selector(installation: Installation) -> str:
    return f"{_LABEL},{wellknown.OWNER_LABEL}={installation.owner}"


def ref_of(installation: Installation, fleet: str, addon: str) -> Ref:
    owner = installation.owner
    name = f"addonctl-rollout.{owner}.{fleet}.{addon}" if fleet else f"addonctl-rollback.{owner}.{addon}"
    return Ref(*SECRET, installation.inventory_namespace, name)


def key_of(installation: Installation, ref: Ref) -> tuple[str, str] | None:
    """Its Fleet and addon. None for a Secret that has a record's labels and not its name, as a copy does."""
    fleet, addon = ["", *ref.name.split(".")][-2:]
    return next((key for key in ((fleet, addon), ("", addon)) if ref == ref_of(installation, *key)), None)


class Built(NamedTuple):
    """A stored revision, read."""

    revision: Revision
    addon: Addon
    entry: FleetAddon


@dataclass(frozen=True, slots=True)
class StoredRollout:
    ref: Ref
    # The Secret's metadata, which the next write must match.
    live: Obj = field(repr=False)
    readable: Record | None
    # Where relative paths start.
    base: Path
    _built: dict[str, Built] = field(default_factory=dict)

    @classmethod
    def of(cls, ref: Ref, secret: Obj, base: Path, earlier: "StoredRollout | None" = None) -> "StoredRollout":
        record = None
        with suppress(ValueError):
            record = Record.decode(base64.b64decode(dig(secret, "data", "rollout") or ""))
        known = earlier._built.items() if earlier else ()
        built = {key: e for key, e in known if record and key in record.specs and e.revision == record.revision(key)}
        return cls(ref, {"metadata": secret["metadata"]}, record, base, built)

    @property
    def record(self) -> Record:
        if self.readable is None:
            raise InvalidInput(
                f"the rollout record {self.ref} is damaged or newer. "
                "Upgrade addonctl, or delete it. A rollout that was under way then halts until it is approved."
            )
        return self.readable

    def built(self, name: str) -> Built:
        if name not in self._built:
            revision, addon = self.record.revision(name), self.ref.name.rpartition(".")[2]
            document = documents.addon_of(addon, revision.spec, self.base)
            self._built[name] = Built(revision, document, entries.of_revision(addon, revision.entry))
        return self._built[name]


async def load(management: ClusterConnection, fleet: str, addon: str) -> StoredRollout | None:
    ref = ref_of(management.installation, fleet, addon)
    return StoredRollout.of(ref, secret, Path()) if (secret := await management.client.get(ref)) else None


async def save(
    management: ClusterConnection, key: tuple[str, str], record: Record, before: StoredRollout | None
) -> Obj:
    """Onto exactly what was read. Returns the Secret."""
    client, installation = management.client, management.installation
    (fleet, addon), ref = key, ref_of(installation, *key)
    if len(data := record.encode()) > limits.INVENTORY_BYTES:
        raise InvalidInput(
            f'the revisions of "{addon}" are too large to store. Move its objects or values out of the Addon.'
        )
    labels = {_LABEL: fleet, wellknown.OWNER_LABEL: installation.owner}
    body = {
        "apiVersion": "v1",
        "kind": "Secret",
        "type": _LABEL,
        "metadata": {"name": ref.name, "namespace": ref.namespace, "labels": labels},
        "data": {"rollout": base64.b64encode(data).decode()},
    }
    return await client.apply(body, before.live if before else None, installation.manager)
