"""Watching the objects that addons have on one cluster: metadata only, by label, one watch for a kind."""

import asyncio
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, NamedTuple

from addonctl import openfiles
from addonctl.controller.runtime.tasks import Tasks
from addonctl.engine.connection import Installation
from addonctl.kube.client import Client
from addonctl.kube.watch import Watch
from addonctl.model import wellknown
from addonctl.model.apis import Resource
from addonctl.model.objects import NAMESPACE, GroupKind, Obj, Ref, annotations, dig, labels, terminating
from addonctl.planner.diff import fields


class Observation(NamedTuple):
    version: str
    # Differs when the object was edited, relabelled, replaced or deleted, and not for its status.
    essentials: int
    uid: str = ""


# The API server's own default. A fleet has thousands of these watches, and a resync finds what a silent one has missed.
DRIFT_WINDOW_SECONDS = 1800.0
_ABSENT = Observation("", 0)
_RESERVED_FILES = 4096


class WatchBudget:
    """Each watch holds a socket for good. Some open files must stay free for requests, programs and the Lease."""

    def __init__(self) -> None:
        self.free = openfiles.limit() - min(openfiles.limit() // 2, _RESERVED_FILES)


def _without_bare_namespaces(objects: Mapping[Ref, Obj | None], manager: str) -> dict[Ref, Obj | None]:
    """A Namespace with only our marks has nothing to repair, and its deletion shows in the objects that it holds."""
    holding = {Ref(*NAMESPACE, "", ref.namespace) for ref, live in objects.items() if live}

    def is_bare(live: Obj) -> bool:
        owned = dig(fields.ours(live, manager), "fieldsV1", "f:metadata") or {}
        return all(key.startswith("f:addonctl.dev/") for keys in owned.values() for key in keys)

    return {ref: live for ref, live in objects.items() if not (live and ref in holding and is_bare(live))}


class DriftInformer:
    """Calls `changed(addon, ref, edited)`, which only enqueues, when an object is not as the last pass saw it."""

    def __init__(
        self,
        client: Client,
        installation: Installation,
        tasks: Tasks,
        changed: Callable[[str, Ref, bool], None],
        window: float,
        budget: WatchBudget,
    ) -> None:
        self._client, self._tasks, self._changed, self._window, self._budget = client, tasks, changed, window, budget
        self._selector = f"{wellknown.OWNER_LABEL}={installation.owner},{wellknown.ADDON_LABEL}"
        self._manager, self._closed = installation.manager, False
        self._watches: dict[GroupKind, tuple[Watch, asyncio.Task[Any]]] = {}
        self._problems: dict[GroupKind, str] = {}
        self._users = Counter[GroupKind]()
        # By addon too: while an object moves between two addons, their passes may end in either order.
        self._seen: dict[Ref, dict[str, Observation]] = {}
        self._refs: dict[str, tuple[Ref, ...]] = {}
        # What arrives during an addon's pass is judged after it: mostly it is the pass's own writes.
        self._held: dict[str, dict[Ref, Observation]] = {}
        # By addon: the UIDs that its last pass deleted. Events from before such a delete may still arrive.
        self._deleted: dict[str, Collection[str]] = {}

    def hold(self, addon: str) -> None:
        self._held.setdefault(addon, {})

    def track(self, addon: str, objects: Mapping[Ref, Obj | None] | None, deleted: Collection[str] = ()) -> str:
        """What a pass saw. None leaves it at what the pass before saw. Returns why that cannot be watched, if so."""
        if self._closed:
            return ""
        self._deleted.pop(addon, None)
        if deleted:
            self._deleted[addon] = deleted
        if objects is not None:
            objects = _without_bare_namespaces(objects, self._manager)
            self._replace(addon, objects)
        for ref, observation in self._held.pop(addon, {}).items():
            self._judge(addon, ref, observation)
        return next(filter(None, map(self._problem, {ref.group_kind for ref in objects or ()})), "")

    def _problem(self, kind: GroupKind) -> str:
        if kind in self._watches:
            return self._watches[kind][0].past_limit
        return openfiles.advice() if self._resource(kind) else ""

    def _status_changed(self, kind: GroupKind) -> None:
        """The addons that have objects of this kind get a pass, whose result tells of a limit or of its end."""
        problem = self._problem(kind)
        if problem != self._problems.pop(kind, ""):
            users = {addon: ref for addon, refs in self._refs.items() for ref in refs if ref.group_kind == kind}
            for addon, ref in users.items():
                self._changed(addon, ref, True)
        if problem:
            self._problems[kind] = problem

    def close(self) -> list["asyncio.Task[Any]"]:
        self._closed = True
        return [self._stop(kind) for kind in list(self._watches)]

    def _replace(self, addon: str, objects: Mapping[Ref, Obj | None]) -> None:
        before = self._refs.pop(addon, ())
        for ref in before:
            del self._seen[ref][addon]
            if not self._seen[ref]:
                del self._seen[ref]
        if objects:
            self._refs[addon] = tuple(objects)
        self._users.update({ref.group_kind for ref in objects})
        self._users.subtract({ref.group_kind for ref in before})
        for kind in [kind for kind, users in self._users.items() if users <= 0]:
            del self._users[kind]
            if kind in self._watches:
                self._stop(kind)
        for ref, live in objects.items():
            self._seen.setdefault(ref, {})[addon] = self._observe(live)
            # So that a list after a break reports it if it has gone.
            if (watch := self._watch(ref.group_kind)) and live:
                watch.known.add(ref)

    def _resource(self, kind: GroupKind) -> Resource | None:
        resource = self._client.apis.resources.get(kind)
        return resource if resource and resource.listable else None

    def _watch(self, kind: GroupKind) -> Watch | None:
        if (resource := self._resource(kind)) is None:
            return None
        if kind in self._watches and self._watches[kind][0].resource != resource:
            self._stop(kind)
        if kind not in self._watches:
            if self._budget.free <= 0:
                return None
            self._budget.free -= 1
            options: Obj = {"selector": self._selector, "metadata_only": True, "window": self._window}
            watch = Watch(
                self._client, resource, self._event, status_changed=partial(self._status_changed, kind), **options
            )
            self._watches[kind] = watch, self._tasks.spawn(watch.run())
        return self._watches[kind][0]

    def _stop(self, kind: GroupKind) -> "asyncio.Task[Any]":
        task = self._watches.pop(kind)[1]
        self._budget.free += 1
        task.cancel()
        return task

    def _observe(self, live: Obj | None) -> Observation:
        if live is None:
            return _ABSENT
        meta = live["metadata"]
        essentials = (
            meta["uid"],
            meta.get("generation"),
            terminating(live),
            labels(live).get(wellknown.ADDON_LABEL),
            wellknown.HELM_RELEASE in annotations(live),
            fields.fingerprint(live, self._manager),
        )
        return Observation(meta["resourceVersion"], hash(essentials), meta["uid"])

    def _event(self, ref: Ref, live: Obj | None) -> None:
        seen = self._seen.get(ref, {})
        # A deleted object names no addon, and the pass that has just made it may still be running.
        named = [labels(live).get(wellknown.ADDON_LABEL, "")] if live else self._held
        for addon in {*named, *(addon for addon, last in seen.items() if last is not _ABSENT)}:
            if live and seen.get(addon, _ABSENT).version == live["metadata"]["resourceVersion"]:
                self._held.get(addon, {}).pop(ref, None)
            elif addon in self._held:
                self._held[addon][ref] = self._observe(live)
            else:
                self._judge(addon, ref, self._observe(live))

    def _judge(self, addon: str, ref: Ref, observation: Observation) -> None:
        last = self._seen.get(ref, {}).get(addon)
        if last and last != observation and observation.uid not in self._deleted.get(addon, ()):
            self._changed(addon, ref, last.essentials != observation.essentials)
