"""From Helm's output files to objects. Most of the text is CRDs that never change, so those are parsed once."""

import hashlib
import json
from collections.abc import Callable, Mapping
from contextlib import suppress

from pydantic_core import from_json

from addonctl.model import limits
from addonctl.model.objects import CRD, Obj, group_kind_of
from addonctl.sources import cache
from addonctl.sources.collect import Collected, check_size

Files = Mapping[str, bytes]
_MOST_FILES = 256
_SLOW_BYTES = 2 * limits.MIB


class Reader:
    def __init__(self) -> None:
        self._parsed: dict[str, list[Obj]] = {}

    def collect(self, first: Files, second: Files) -> tuple[Collected, Collected | None]:
        """The objects, and the second render's if they differ."""
        check_size(sum(map(len, first.values())))
        collected, twin = Collected(), Collected()
        parsed = {name: self._add(collected, name, data) for name, data in first.items()}
        if first == second:
            return collected, None
        for name, data in second.items():
            if first.get(name) == data:
                twin.add(parsed[name])
            else:
                twin.add_text(data, name)
        return collected, twin

    def head_start(self, chart: str, crd_bytes: int) -> Callable[[Files], None] | None:
        """What parses the CRDs ahead of `collect`, if the chart is new and they take as long as a run of Helm."""
        mark = f"crds/{chart}.parsed"

        def parse(files: Files) -> None:
            copied = {name: data for name, data in files.items() if _copied(name)}
            self.collect(copied, copied)
            cache.remember(mark, b"yes")

        return parse if crd_bytes > _SLOW_BYTES and not cache.recall(mark) else None

    def _add(self, collected: Collected, name: str, data: bytes) -> list[Obj]:
        if not _copied(name):
            return collected.add_text(data, name)
        key = f"crds/{hashlib.sha256(data).hexdigest()}.json"
        objects = self._parsed.pop(key, None)
        with suppress(ValueError):
            objects = objects or from_json(cache.recall(key))
        if objects:
            collected.add(objects)
        else:
            warnings = len(collected.warnings)
            objects = collected.add_text(data, name)
            if len(collected.warnings) > warnings or any(group_kind_of(each) != CRD for each in objects):
                return objects
            cache.remember(key, json.dumps(objects).encode())
        # The newest last. Renders that differ in their values then share these objects in memory too.
        self._parsed = dict(list(self._parsed.items())[-_MOST_FILES:]) | {key: objects}
        return objects


def _copied(name: str) -> bool:
    """Helm copies these from the chart as they are, so they hold no value."""
    return "/crds/" in name and "/templates/" not in name


def digest_of(files: Files) -> bytes:
    """To compare renders of one chart."""
    whole = hashlib.sha256()
    for name, data in files.items():
        whole.update(f"{name} {len(data)}\n".encode(errors="replace"))
        whole.update(b"" if _copied(name) else data)
    return whole.hexdigest().encode()
