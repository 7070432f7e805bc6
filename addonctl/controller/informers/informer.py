"""A watch with a cache."""

from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

from addonctl.kube.client import Client
from addonctl.kube.watch import Watch
from addonctl.model.objects import GroupKind, Obj, Ref

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")


class Cache(Generic[K, T]):
    """What reconcilers read. This one has no watch, since a host's calls fill it."""

    def __init__(self) -> None:
        self.cache: dict[K, T] = {}
        self.watches: list[Watch] = []

    def store_written(self, written: Obj, before: T | None) -> None:
        """Our own write, unless the watch has brought something since `before`."""


class Informer(Cache[K, T]):
    """Holds what `transform` makes of each object, under the key that `key` gives. None from either leaves it out.

    `transform` also gets what it made last, and does not raise. `changed(key, old, new)` only enqueues.
    """

    def __init__(
        self,
        client: Client,
        kind: GroupKind,
        key: Callable[[Ref], K | None],
        transform: Callable[[Ref, Obj, T | None], T | None],
        changed: Callable[[K, T | None, T | None], None],
        **options: Any,
    ) -> None:
        super().__init__()
        self.watch = Watch(client, client.resource(kind), self._store, **options)
        self.watches = [self.watch]
        self._key, self._transform, self._changed = key, transform, changed
        self._refs: dict[K, Ref] = {}

    def inherit(self, other: "Informer[K, T]") -> None:
        """Go on with the other's cache. What the first list does not show is dropped then."""
        self.cache, self._refs = other.cache, other._refs
        self.watch.known.update(self._refs.values())

    def clear(self) -> None:
        for ref in list(self._refs.values()):
            self._store(ref, None)
        self.watch.known.clear()

    def store_written(self, written: Obj, before: T | None) -> None:
        ref = Ref.of(written)
        if (key := self._key(ref)) is not None and self.cache.get(key) is before:
            self.watch.known.add(ref)
            self._store(ref, written)

    def _store(self, ref: Ref, live: Obj | None) -> None:
        if (key := self._key(ref)) is None or (live is None and self._refs.get(key) != ref):
            return
        old = self.cache.get(key)
        new = self._transform(ref, live, old) if live else None
        if new is None:
            self.cache.pop(key, None)
            self._refs.pop(key, None)
        else:
            self.cache[key], self._refs[key] = new, ref
        self._changed(key, old, new)
