"""Rollout records: a Secret for each Fleet and addon, which the first shard writes and every shard obeys."""

import base64
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from addonctl.controller.addons import build
from addonctl.controller.home import Home
from addonctl.engine.store import make_namespace
from addonctl.fleet.rollout import Record
from addonctl.model import limits, wellknown
from addonctl.model.addon import Addon
from addonctl.model.errors import InvalidInput
from addonctl.model.objects import SECRET, Obj, Ref, dig

_LABEL = "addonctl.dev/rollout"


@dataclass(slots=True)
class _Stored:
    record: Record | None
    live: Obj
    addons: dict[str, Addon] = field(default_factory=dict)


class Rollouts:
    """`changed(fleet, clusters)` names the clusters whose revision moved; None is all."""

    def __init__(
        self,
        home: Home,
        namespace: str,
        owner: str,
        base: Path,
        changed: Callable[[str, set[str] | None], None],
    ) -> None:
        self.watch = home.watch(
            SECRET, self._event, namespace=namespace, selector=f"{_LABEL},{wellknown.OWNER_LABEL}={owner}"
        )
        self._home, self._namespace, self._owner, self._base, self._changed = (
            home,
            namespace,
            owner,
            base,
            changed,
        )
        self._stored: dict[str, _Stored] = {}

    def _name(self, fleet: str, addon: str) -> str:
        return f"addonctl-rollout.{self._owner}.{fleet}.{addon}"

    def record(self, fleet: str, addon: str) -> Record | None:
        stored = self._stored.get(name := self._name(fleet, addon))
        if stored and stored.record is None:
            raise InvalidInput(
                f"the rollout record Secret/{self._namespace}/{name} is damaged or newer. "
                "Upgrade addonctl, or delete it to give every cluster the Addon as it is now."
            )
        return stored.record if stored else None

    def addon_for(self, fleet: str, addon: str, cluster: str) -> tuple[str, Addon] | None:
        """The revision that this cluster is to have. None before the first record."""
        if (record := self.record(fleet, addon)) is None:
            return None
        revision, built = record.revision_for(cluster), self._stored[self._name(fleet, addon)].addons
        if revision not in built:
            built[revision] = build(addon, record.specs[revision], self._base)
        return revision, built[revision]

    async def save(self, fleet: str, addon: str, record: Record) -> None:
        stored = self._stored.get(name := self._name(fleet, addon))
        if stored and stored.record == record:
            return
        if len(data := record.encode()) > limits.INVENTORY_BYTES:
            raise InvalidInput(
                f'the revisions of "{addon}" are too large to store. Move its objects or values out of the Addon.'
            )
        body = {
            "apiVersion": "v1",
            "kind": "Secret",
            "type": _LABEL,
            "metadata": {
                "name": name,
                "namespace": self._namespace,
                "labels": {_LABEL: fleet, wellknown.OWNER_LABEL: self._owner},
            },
            "data": {"rollout": base64.b64encode(data).decode()},
        }
        if stored is None:
            await make_namespace(self._home.client, self._namespace)
        written = await self._home.client.apply(
            body, stored.live if stored else None, wellknown.OwnerLabels("", self._owner).manager
        )
        if self._stored.get(name) is stored:
            self._event(Ref.of(body), written)

    def _event(self, ref: Ref, live: Obj | None) -> None:
        old, new = self._stored.pop(ref.name, None), None
        if live:
            new = Record.decode(base64.b64decode(dig(live, "data", "rollout") or ""))
            built = {key: each for key, each in old.addons.items() if key in new.specs} if old and new else {}
            self._stored[ref.name] = _Stored(new, {"metadata": live["metadata"]}, built)
        before, moved = old.record if old else None, None
        if before and new and before.good == new.good:
            moved = {cluster for cluster, _ in before.reached.items() ^ new.reached.items()}
        self._changed(ref.name.split(".")[-2], moved)
