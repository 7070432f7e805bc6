"""Remembering what was fetched. Callers that ask for one location together share the work."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

from addonctl.lru import Lru

T = TypeVar("T")


class Memo(Generic[T]):
    def __init__(self, capacity: int, weight: Callable[[T], int]) -> None:
        # By location: the state that it was in, when its fetch began, and the result.
        self._known: Lru[tuple[Hashable, float, T]] = Lru(capacity)
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()
        self._weight = weight

    async def once(
        self, location: Hashable, fetch: Callable[[], Awaitable[T]], *, state: Hashable = None, since: float = -math.inf
    ) -> T:
        """What was fetched before `since`, by the monotonic clock, is fetched again."""
        async with self._locks.setdefault(location, asyncio.Lock()):
            known, began = self._known.get(location), time.monotonic()
            if known and known[0] == state and known[1] >= since:
                return known[2]
            found = await fetch()
            self._known.put(location, (state, began, found), self._weight(found))
            return found

    def get(self, location: Hashable) -> T | None:
        return known[2] if (known := self._known.get(location)) else None

    def put(self, location: Hashable, found: T) -> None:
        self._known.put(location, (None, time.monotonic(), found), self._weight(found))

    def forget(self, location: Hashable, before: float = math.inf) -> None:
        """Only if its fetch began before that time."""
        if (known := self._known.get(location)) and known[1] <= before:
            self._known.pop(location)
