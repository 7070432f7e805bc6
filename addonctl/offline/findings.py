"""What a check has found."""

from enum import StrEnum
from typing import NamedTuple


class Level(StrEnum):
    # The documents are wrong by themselves.
    INVALID = "invalid"
    # A source cannot be fetched or rendered.
    FAILED = "failed"
    WARNING = "warning"
    # It takes a cluster to tell.
    UNKNOWN = "unknown"


class Finding(NamedTuple):
    level: Level
    # An addon, and the Fleet or cluster that it was resolved for. Empty where the message names its own place.
    subject: str
    message: str
