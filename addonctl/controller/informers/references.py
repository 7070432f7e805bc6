"""Noticing changes to the Secrets and ConfigMaps that documents point at."""

import asyncio
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Generic, TypeVar

from addonctl.controller.runtime.tasks import Tasks
from addonctl.kube.client import Client
from addonctl.kube.watch import Watch
from addonctl.model.objects import GroupKind, Obj, Ref

Scope = tuple[GroupKind, str]
K = TypeVar("K", bound=Hashable)


class References(Generic[K]):
    """Calls `changed(user)`, which only enqueues. Watches metadata only, so no Secret's content is held."""

    def __init__(
        self, client: Client, tasks: Tasks, window: float, changed: Callable[[K], None], *, by_namespace: bool
    ) -> None:
        self._client, self._tasks, self._window = client, tasks, window
        self._changed, self._by_namespace = changed, by_namespace
        self._users: dict[Scope, dict[Ref, set[K]]] = {}
        self._used: dict[K, frozenset[Ref]] = {}
        self._versions: dict[Ref, str] = {}
        self._watches: dict[Scope, asyncio.Task[Any]] = {}

    def use(self, user: K, refs: Iterable[Ref]) -> None:
        before, after = self._used.pop(user, frozenset()), frozenset(refs)
        if after:
            self._used[user] = after
        for ref in after - before:
            scope = self._scope(ref)
            self._users.setdefault(scope, {}).setdefault(ref, set()).add(user)
            if scope not in self._watches:
                resource = self._client.resource(scope[0])
                watch = Watch(
                    self._client, resource, self._event, namespace=scope[1], metadata_only=True, window=self._window
                )
                self._watches[scope] = self._tasks.spawn(watch.run())
        for ref in before - after:
            users = self._users[scope := self._scope(ref)]
            users[ref].discard(user)
            if not users[ref]:
                del users[ref]
                self._versions.pop(ref, None)
            if not users:
                del self._users[scope]
                self._watches.pop(scope).cancel()

    def _scope(self, ref: Ref) -> Scope:
        return ref.group_kind, ref.namespace if self._by_namespace else ""

    def _event(self, ref: Ref, live: Obj | None) -> None:
        version = live["metadata"]["resourceVersion"] if live else ""
        if (users := self._users.get(self._scope(ref), {}).get(ref)) and self._versions.get(ref) != version:
            self._versions[ref] = version
            for user in list(users):
                self._changed(user)
