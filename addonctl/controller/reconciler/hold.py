"""For each `Addon` with its own state: ending a rollback's hold. Only the first shard does this."""

from dataclasses import dataclass

from addonctl.controller.informers.caches import Caches
from addonctl.fleet.assign import is_held_back
from addonctl.kube.client import Client
from addonctl.model.state import State


@dataclass(frozen=True, slots=True)
class HoldReconciler:
    client: Client
    caches: Caches

    async def reconcile(self, name: str) -> None:
        """A record that stayed would hold the same spec off again, should that ever come back."""
        stored, document = self.caches.rollouts.cache.get(("", name)), self.caches.addons.cache.get(name)
        if not (stored and stored.readable and document) or document.problem:
            return
        if document.toggle.state is State.DISABLED or not is_held_back(stored, document):
            await self.client.delete(stored.ref, stored.live)
