"""Which replica looks after which cluster."""

import hashlib
import re
from dataclasses import dataclass

from addonctl.model.errors import InvalidInput


@dataclass(frozen=True, slots=True)
class Shard:
    index: int = 0
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"([0-9]{1,3})/([0-9]{1,3})", text)
        if not match or int(match[1]) >= int(match[2]):
            raise InvalidInput("--shard takes I/N, with I from 0 to N-1, as in 0/3.")
        return cls(int(match[1]), int(match[2]))

    @property
    def first(self) -> bool:
        """The first shard also looks after the controller's own cluster, rollouts and Fleets' statuses."""
        return self.index == 0

    def has(self, cluster: str) -> bool:
        """By rendezvous hashing: a new shard takes its share from the others, and nothing else moves."""
        scores = [hashlib.sha256(f"{index}/{cluster}".encode()).digest() for index in range(self.count)]
        return scores.index(max(scores)) == self.index
