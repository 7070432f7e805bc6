"""A source's content, pinned."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from addonctl.model import limits
from addonctl.model.errors import SourceError
from addonctl.model.objects import digest
from addonctl.model.revision import Pin


@dataclass(frozen=True, eq=False)
class Artifact:
    """It holds its bytes, so what is rendered is what was hashed, whatever happens to the place that it came from."""

    # By name. A chart's folder has its files; a chart's archive, a download or an overlay's output is one file.
    files: Mapping[str, bytes] = field(repr=False)
    digest: str
    # A chart's version. Empty for a source that has none.
    version: str = ""
    # The name of a chart's folder. Empty for anything else.
    folder: str = ""
    # The folders in it that are links to another one in it.
    links: Mapping[str, str] = field(default_factory=dict)
    # The digest with the files that .helmignore leaves out, if there are any. Older inventories are of that.
    unfiltered_digest: str = ""
    # The addon's `valuesFiles`, by name and in order.
    values: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    # As in a `Pin`.
    commit: str = ""
    tag: str = ""
    warnings: tuple[str, ...] = ()

    @cached_property
    def pin(self) -> Pin:
        """Its digest is that of the content, after that of the values files and a plus sign if there are any."""
        of_values = [hashlib.sha256(data).hexdigest() for data in self.values.values()]
        both = f"{digest([self.digest, *of_values])}+{self.digest}" if of_values else self.digest
        return Pin(self.version, both, self.commit, self.tag)

    @property
    def size(self) -> int:
        return sum(map(len, (*self.files.values(), *self.values.values())))

    @classmethod
    def of_manifests(cls, files: Mapping[str, bytes]) -> "Artifact":
        content = hashlib.sha256()
        for data in files.values():
            content.update(data)
        return cls(files, content.hexdigest())


def check_size(size: int) -> None:
    if size > limits.SOURCE_BYTES:
        raise SourceError(f"the source is over the limit of {limits.SOURCE_BYTES // limits.MIB} MiB.")
