"""A small cache in memory, in which callers that ask for one key together share the work."""

import asyncio
import math
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")


class Memo(Generic[T]):
    def __init__(self, size: int, seconds: float = math.inf) -> None:
        self._size = size
        self._seconds = seconds
        self._values: OrderedDict[Hashable, tuple[float, T]] = OrderedDict()
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    async def get(
        self,
        key: Hashable,
        make: Callable[[], Awaitable[T]],
        keep: Callable[[T], bool] = lambda _: True,
        patience: float | None = None,
    ) -> T:
        """After `patience` seconds behind another caller, this one does the work itself."""
        lock = self._locks.setdefault(key, asyncio.Lock())
        try:
            async with asyncio.timeout(patience):
                await lock.acquire()
        except TimeoutError:
            return await self._get(key, make, keep)
        try:
            return await self._get(key, make, keep)
        finally:
            lock.release()

    async def _get(self, key: Hashable, make: Callable[[], Awaitable[T]], keep: Callable[[T], bool]) -> T:
        if key in self._values and time.monotonic() - self._values[key][0] < self._seconds:
            self._values.move_to_end(key)
            return self._values[key][1]
        value = await make()
        if keep(value):
            self._values[key] = time.monotonic(), value
            if len(self._values) > self._size:
                self._values.popitem(last=False)
        return value
