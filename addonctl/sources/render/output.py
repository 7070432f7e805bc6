"""From Helm's output files to objects."""

import hashlib
from collections.abc import Mapping
from typing import NamedTuple

from addonctl.model.objects import CRD, Obj, group_kind_of
from addonctl.sources.render import hooks
from addonctl.sources.render.collect import Collected

Files = Mapping[str, bytes]
# The objects in files that Helm copies from a chart's `crds/`, by each file's digest. They are most of its text, and
# the same in every render of the chart, so one render's parsing serves the next.
ParsedCrds = Mapping[bytes, list[Obj]]


class Output(NamedTuple):
    collected: Collected
    # The second render's objects, if they differ.
    twin: Collected | None
    crds: ParsedCrds


def collect(first: Files, second: Files, known: ParsedCrds) -> Output:
    collected, crds = Collected(), dict(known)
    parsed = {
        name: _copied(collected, name, data, crds) if _is_copied(name) else collected.add_text(data, name)
        for name, data in first.items()
    }
    if first == second:
        return Output(collected, None, crds)
    twin = Collected()
    for name, data in second.items():
        if first.get(name) == data:
            twin.add(parsed[name])
        else:
            twin.add_text(data, name)
    collected.objects, twin.objects = hooks.with_fixed_names(collected.objects, twin.objects)
    return Output(collected, None if twin.objects == collected.objects else twin, crds)


def collect_beside(files: Files, crds: ParsedCrds) -> list[Obj]:
    """A further render of the same chart."""
    return collect(files, files, crds).collected.objects


def _is_copied(name: str) -> bool:
    return "/crds/" in name and "/templates/" not in name


def _copied(collected: Collected, name: str, data: bytes, crds: dict[bytes, list[Obj]]) -> list[Obj]:
    key = hashlib.sha256(data).digest()
    if key in crds:
        collected.add(crds[key])
        return crds[key]
    warnings = len(collected.warnings)
    objects = collected.add_text(data, name)
    if len(collected.warnings) == warnings and all(group_kind_of(each) == CRD for each in objects):
        crds[key] = objects
    return objects
