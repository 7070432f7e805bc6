"""Inventories in the cluster: one Secret for each installation and addon."""

import base64
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace

from addonctl.kube.client import Client
from addonctl.kube.errors import ApiError
from addonctl.model import inventory as stored_form
from addonctl.model import limits, wellknown
from addonctl.model.errors import AddonctlError
from addonctl.model.inventory import Inventory, NewerInventory
from addonctl.model.objects import SECRET, Obj, Ref, dig, labels
from addonctl.model.schema import NAME_PATTERN
from addonctl.planner.plan import Plan

TYPE = "addonctl.dev/inventory"
_KEY = "inventory"
# What a UID, a digest and a fingerprint add to an entry, compressed.
_ENTRY_GROWTH = 48


class InventoryError(AddonctlError):
    """The inventory cannot be trusted or cannot be stored. Nothing was written."""


@dataclass(frozen=True, slots=True)
class Stored:
    inventory: Inventory | None = None
    # The Secret's metadata, which the next write must match.
    live: Obj | None = field(default=None, repr=False)


@dataclass(slots=True)
class Store:
    client: Client
    namespace: str
    owner: str
    _seen_namespace: bool = False

    def ref(self, addon: str) -> Ref:
        return Ref(*SECRET, self.namespace, f"addonctl.{self.owner}.{addon}")

    async def load(self, addon: str) -> Stored:
        ref = self.ref(addon)
        secret = await self.client.get(ref)
        if secret is None:
            return Stored()
        if secret.get("type") != TYPE:
            raise _unusable(ref, "is some other Secret")
        try:
            inventory = _decode(secret)
        except NewerInventory:
            raise InventoryError(f"its inventory {ref} was written by a newer addonctl. Upgrade addonctl.") from None
        except ValueError:
            raise _unusable(ref, "is damaged") from None
        if inventory.addon != addon:
            raise _unusable(ref, "belongs to another addon")
        return Stored(inventory, {"metadata": {key: secret["metadata"][key] for key in ("uid", "resourceVersion")}})

    async def addons(self) -> list[str]:
        selector = f"{wellknown.INVENTORY_LABEL},{wellknown.OWNER_LABEL}={self.owner}"
        found = await self.client.list(
            self.client.resource(SECRET), self.namespace, selector=selector, metadata_only=True
        )
        named = ((ref, labels(secret)[wellknown.INVENTORY_LABEL]) for ref, secret in found.items())
        return sorted(addon for ref, addon in named if ref == self.ref(addon) and re.fullmatch(NAME_PATTERN, addon))

    async def of_all_installations(self) -> dict[wellknown.OwnerLabels, Inventory | None]:
        """None for one that cannot be read. A copy under another name is left out."""
        secrets = await self.client.list(
            self.client.resource(SECRET), self.namespace, selector=wellknown.INVENTORY_LABEL
        )
        found = dict[wellknown.OwnerLabels, Inventory | None]()
        for ref, secret in secrets.items():
            addon, owner = (labels(secret).get(key, "") for key in (wellknown.INVENTORY_LABEL, wellknown.OWNER_LABEL))
            if ref == replace(self, owner=owner).ref(addon):
                found[wellknown.OwnerLabels(addon, owner)] = None
                with suppress(ValueError):
                    found[wellknown.OwnerLabels(addon, owner)] = _decode(secret)
        return found

    def check_size(self, plan: Plan) -> None:
        """Of the inventory as it will be once the whole plan is carried out."""
        written = [step.entry for step in plan.steps if step.entry and step.writes]
        if plan.inventory is None or plan.blocked or all(entry.ref in plan.inventory.entries for entry in written):
            return
        inventory = replace(plan.inventory.with_entries(written), checkpoint=None)
        unfilled = sum(not entry.uid for entry in inventory.entries.values())
        if len(stored_form.encode(inventory)) + unfilled * _ENTRY_GROWTH > limits.INVENTORY_BYTES:
            raise InventoryError(
                f"its inventory of {len(inventory.entries):,} objects would be over the limit of "
                f"{limits.INVENTORY_BYTES // 1024} KiB. Split the addon."
            )

    async def save(self, inventory: Inventory, before: Stored) -> Stored:
        """Onto exactly what was read. Writes nothing if nothing changed."""
        if inventory == before.inventory:
            return before
        if len(data := stored_form.encode(inventory)) > limits.INVENTORY_BYTES and inventory.checkpoint:
            return await self.save(replace(inventory, checkpoint=None), before)
        ref, manager = self.ref(inventory.addon), wellknown.OwnerLabels(inventory.addon, self.owner).manager
        body = {
            "apiVersion": "v1",
            "kind": "Secret",
            "type": TYPE,
            "metadata": {
                "name": ref.name,
                "namespace": ref.namespace,
                "labels": {wellknown.INVENTORY_LABEL: inventory.addon, wellknown.OWNER_LABEL: self.owner},
            },
            "data": {_KEY: base64.b64encode(data).decode()},
        }
        if not (before.live or self._seen_namespace):
            await make_namespace(self.client, self.namespace)
        try:
            written = await self.client.apply(body, before.live, manager)
        except ApiError:
            self._seen_namespace = False
            raise
        self._seen_namespace = True
        return Stored(inventory, {"metadata": written["metadata"]})

    async def delete(self, addon: str, before: Stored) -> Stored:
        if before.live:
            await self.client.delete(self.ref(addon), before.live)
        return Stored()


def _decode(secret: Obj) -> Inventory:
    return stored_form.decode(base64.b64decode(dig(secret, "data", _KEY) or ""))


def _unusable(ref: Ref, problem: str) -> InventoryError:
    advice = "Restore it, or delete it and enable the addon to adopt its objects again"
    return InventoryError(f"its inventory {ref} {problem}. {advice}.")


async def make_namespace(client: Client, name: str) -> None:
    """A narrow role may neither read nor create it, and two passes may race. The write into it tells."""
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
    with suppress(ApiError):
        if await client.get(Ref.of(namespace), metadata_only=True) is None:
            await client.create(namespace)
