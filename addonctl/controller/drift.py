"""Watching the objects that addons have on one cluster: metadata only, by label, one watch for a kind."""

import asyncio
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from addonctl.controller.tasks import Tasks
from addonctl.kube.client import Client
from addonctl.kube.watch import Watch
from addonctl.model import wellknown
from addonctl.model.objects import GroupKind, Obj, Ref, annotations, labels, terminating
from addonctl.planner.diff import fields


class Sighting(NamedTuple):
    version: str
    # Differs when the object was edited, relabelled, replaced or deleted, and not for its status.
    substance: int


_ABSENT = Sighting("", 0)


class Drift:
    """Calls `changed(addon, ref, edited)` when an object is no longer as the addon's last pass saw it."""

    def __init__(
        self,
        client: Client,
        owner: str,
        tasks: Tasks,
        changed: Callable[[str, Ref, bool], None],
        window: float,
    ) -> None:
        self._client, self._owner, self._tasks, self._changed, self._window = (
            client,
            owner,
            tasks,
            changed,
            window,
        )
        self._manager = wellknown.OwnerLabels("", owner).manager
        self._watches: dict[GroupKind, tuple[Watch, asyncio.Task[Any]]] = {}
        self._users = Counter[GroupKind]()
        self._seen: dict[Ref, tuple[str, Sighting]] = {}
        self._refs: dict[str, tuple[Ref, ...]] = {}
        # What arrives during an addon's pass is judged after it: mostly it is the pass's own writes.
        self._held: dict[str, dict[Ref, Sighting]] = {}

    def hold(self, addon: str) -> None:
        self._held.setdefault(addon, {})

    def track(self, addon: str, objects: Mapping[Ref, Obj | None] | None) -> None:
        """What a pass saw. None leaves it at what the pass before saw."""
        if objects is not None:
            before = self._refs.pop(addon, ())
            for ref in (ref for ref in before if self._seen.get(ref, ("",))[0] == addon):
                del self._seen[ref]
            if objects:
                self._refs[addon] = tuple(objects)
            self._users.update({ref.group_kind for ref in objects})
            self._users.subtract({ref.group_kind for ref in before})
            for ref, live in objects.items():
                if live or ref not in self._seen:
                    self._seen[ref] = addon, self._sighting(live)
                # So that a list after a break reports it if it has gone.
                if (watch := self._watch(ref.group_kind)) and live:
                    watch.known.add(ref)
            for kind in [kind for kind, users in self._users.items() if users <= 0]:
                del self._users[kind]
                if kind in self._watches:
                    self._watches.pop(kind)[1].cancel()
        for ref, sighting in self._held.pop(addon, {}).items():
            self._judge(ref, sighting)

    def close(self) -> list["asyncio.Task[Any]"]:
        tasks = [task for _, task in self._watches.values()]
        for task in tasks:
            task.cancel()
        self._watches.clear()
        return tasks

    def _watch(self, kind: GroupKind) -> Watch | None:
        resource = self._client.apis.resources.get(kind)
        if resource is None or not resource.listable:
            return None
        if kind in self._watches and self._watches[kind][0].resource != resource:
            self._watches.pop(kind)[1].cancel()
        if kind not in self._watches:
            selector = f"{wellknown.OWNER_LABEL}={self._owner},{wellknown.ADDON_LABEL}"
            watch = Watch(
                self._client,
                resource,
                self._event,
                selector=selector,
                metadata_only=True,
                window=self._window,
            )
            self._watches[kind] = watch, self._tasks.spawn(watch.run())
        return self._watches[kind][0]

    def _sighting(self, live: Obj | None) -> Sighting:
        if live is None:
            return _ABSENT
        meta = live["metadata"]
        substance = (
            meta["uid"],
            meta.get("generation"),
            terminating(live),
            labels(live).get(wellknown.ADDON_LABEL),
            wellknown.HELM_RELEASE in annotations(live),
            fields.fingerprint(live, self._manager),
        )
        return Sighting(meta["resourceVersion"], hash(substance))

    def _event(self, ref: Ref, live: Obj | None) -> None:
        known = self._seen.get(ref)
        named = labels(live).get(wellknown.ADDON_LABEL) if live else None
        if known and live and known[1].version == live["metadata"]["resourceVersion"]:
            for held in self._held.values():
                held.pop(ref, None)
            return
        sighting = self._sighting(live)
        # A deleted object names no addon, and the pass that has just made it may still be running.
        holders = [
            each for each in (self._held if not (known or named) else (known and known[0], named)) if each in self._held
        ]
        for addon in holders:
            self._held[str(addon)][ref] = sighting
        if not holders:
            self._judge(ref, sighting)

    def _judge(self, ref: Ref, sighting: Sighting) -> None:
        if (known := self._seen.get(ref)) and known[1] != sighting:
            self._changed(known[0], ref, known[1].substance != sighting.substance)
