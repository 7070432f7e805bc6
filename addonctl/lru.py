"""A mapping of bounded size."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Lru(Generic[T]):
    """Once the weights of its values exceed `capacity`, those that were used longest ago are dropped."""

    def __init__(self, capacity: int) -> None:
        self._free = capacity
        self._values: OrderedDict[Hashable, tuple[T, int]] = OrderedDict()

    def get(self, key: Hashable) -> T | None:
        if key not in self._values:
            return None
        self._values.move_to_end(key)
        return self._values[key][0]

    def pop(self, key: Hashable) -> None:
        self._free += self._values.pop(key, (None, 0))[1]

    def put(self, key: Hashable, value: T, weight: int = 1) -> None:
        self.pop(key)
        self._free -= weight
        self._values[key] = value, weight
        while self._free < 0:
            self._free += self._values.popitem(last=False)[1][1]
