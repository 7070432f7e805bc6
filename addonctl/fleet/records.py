"""Rollout records in the management cluster: a Secret for each Fleet and addon."""

import base64
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from addonctl.engine.connection import Installation
from addonctl.engine.store import make_namespace
from addonctl.fleet.rollout import Record
from addonctl.kube.client import Client
from addonctl.model import documents, limits, wellknown
from addonctl.model.addon import Addon
from addonctl.model.errors import InvalidInput
from addonctl.model.objects import SECRET, Obj, Ref, dig

_LABEL = "addonctl.dev/rollout"


def selector(installation: Installation) -> str:
    return f"{_LABEL},{wellknown.OWNER_LABEL}={installation.owner}"


def ref_of(installation: Installation, fleet: str, addon: str) -> Ref:
    return Ref(*SECRET, installation.inventory_namespace, f"addonctl-rollout.{installation.owner}.{fleet}.{addon}")


def key_of(installation: Installation, ref: Ref) -> tuple[str, str] | None:
    """Its Fleet and addon. None for a Secret that has a record's labels and not its name, as a copy does."""
    fleet, addon = ["", *ref.name.split(".")][-2:]
    return (fleet, addon) if ref == ref_of(installation, fleet, addon) else None


@dataclass(frozen=True, slots=True)
class StoredRollout:
    ref: Ref
    # The Secret's metadata, which the next write must match.
    live: Obj = field(repr=False)
    readable: Record | None
    # Where relative paths start.
    base: Path
    _addons: dict[str, Addon] = field(default_factory=dict)

    @classmethod
    def of(cls, ref: Ref, secret: Obj, base: Path, earlier: "StoredRollout | None" = None) -> "StoredRollout":
        record = None
        with suppress(ValueError):
            record = Record.decode(base64.b64decode(dig(secret, "data", "rollout") or ""))
        built = (
            {key: each for key, each in earlier._addons.items() if key in record.specs} if earlier and record else {}
        )
        return cls(ref, {"metadata": secret["metadata"]}, record, base, built)

    @property
    def record(self) -> Record:
        if self.readable is None:
            raise InvalidInput(
                f"the rollout record {self.ref} is damaged or newer. "
                "Upgrade addonctl, or delete it. A rollout that was under way then halts until it is approved."
            )
        return self.readable

    def addon_at(self, revision: str) -> Addon:
        if revision not in self._addons:
            name = self.ref.name.rpartition(".")[2]
            self._addons[revision] = documents.addon_of(name, self.record.specs[revision], self.base)
        return self._addons[revision]


async def save(
    client: Client, installation: Installation, key: tuple[str, str], record: Record, before: StoredRollout | None
) -> Obj:
    """Onto exactly what was read. Returns the Secret."""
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
    if before is None:
        await make_namespace(client, ref.namespace)
    return await client.apply(body, before.live if before else None, installation.manager)
