"""What a fetch is given beside the document."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class SourceAccess:
    credentials: Mapping[str, str] = field(default_factory=dict, repr=False)
    # For `verify`, by their names in the Secret.
    keys: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    # The commit at which each Git tag was found before.
    tags: Mapping[str, str] = field(default_factory=dict)
    # A command asks a Git server unless that has been done since this time, by the monotonic clock.
    since: float = field(default_factory=time.monotonic)
