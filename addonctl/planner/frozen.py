"""Promise 11: putting the cluster's values in place of generated ones."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from addonctl.model.inventory import Entry
from addonctl.model.objects import Obj, Ref, version_of
from addonctl.planner import generated, paths
from addonctl.planner.desired import Wanted
from addonctl.planner.paths import ABSENT, Path
from addonctl.planner.plan import Situation, listed

_POD_ANNOTATIONS = (
    ("spec", "template", "metadata", "annotations"),
    ("spec", "jobTemplate", "spec", "template", "metadata", "annotations"),
)


@dataclass(slots=True)
class Frozen:
    """For the objects with generated fields: the body to apply, and the fields that keep their value."""

    bodies: dict[Ref, Obj] = field(default_factory=dict)
    fields: dict[Ref, tuple[Path, ...]] = field(default_factory=dict)
    checksums: dict[Ref, tuple[str, ...]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def names_of(ref: Ref) -> set[str]:
    return {str(ref).lower(), f"{ref.kind}/{ref.name}".lower()}


def freeze(at: Situation, objects: Iterable[Wanted], revision: str) -> Frozen:
    frozen = Frozen()
    affected = [
        (each, places) for each in objects if (places := _places(each, at.entries.get(each.ref), revision))
    ]
    renewing = {each.ref for each, _ in affected if names_of(each.ref) & at.regenerate}
    held = dict[tuple[Ref, Path], object]()
    for each, places in affected:
        live = at.observed.get(each.ref, full=True, version=version_of(each.body))
        entry = at.entries.get(each.ref)
        # Rewriting the checksums restarts the pods, so that they read what has changed.
        restart = bool(renewing) or (entry is not None and entry.revision not in ("", revision))
        for path in places if live and each.ref not in renewing else ():
            value = generated.live_value(live or {}, each.body, each.twin, path)
            if value not in (ABSENT, "") and not (restart and generated.is_checksum(path)):
                held[each.ref, path] = value

    known = generated.equivalents(
        (paths.get(each.body, path), held[each.ref, path])
        for each, places in affected
        for path in places
        if (each.ref, path) in held
    )
    fresh, stale = set[Ref](), list[str]()
    for each, places in affected:
        body = each.body
        for path in places:
            rendered = paths.get(body, path)
            if (each.ref, path) in held:
                body = paths.put(body, path, held[each.ref, path])
                if path in each.generated and generated.hides_a_change(
                    held[each.ref, path], each.body, each.twin, path
                ):
                    stale.append(f"{paths.show(path)} of {each.ref}")
            elif isinstance(rendered, str) and rendered in known and each.ref not in renewing:
                body = paths.put(body, path, known[rendered])
            elif not generated.is_checksum(path):
                fresh.add(each.ref)
        frozen.bodies[each.ref] = body
        frozen.fields[each.ref] = tuple(path for path in places if (each.ref, path) in held)
        frozen.checksums[each.ref] = tuple(str(path[-1]) for path in places if generated.is_checksum(path))

    keeping = {ref for ref, path in held if not generated.is_checksum(path)}
    advice = 'Renew objects together with "apply --regenerate Kind/namespace/name".'
    if stale:
        frozen.warnings.append(
            f"a change is not applied, since it is mixed with a generated value: {listed(stale)}. {advice}"
        )
    elif any(at.entries[ref].revision not in ("", revision) for ref in keeping & at.entries.keys()):
        frozen.warnings.append(
            f"the input changed, and generated fields of {listed(keeping)} keep their values. {advice}"
        )
    if fresh and keeping:
        frozen.warnings.append(
            f"{listed(fresh)} gets new generated values, which may not match those kept in {listed(keeping)}. {advice}"
        )
    return frozen


def _places(wanted: Wanted, entry: Entry | None, revision: str) -> tuple[Path, ...]:
    """With `lookup`, a checksum is random in the first render only. It must not change in the second."""
    remembered = entry.checksums if entry and entry.revision == revision else ()
    sticky = ((*parent, name) for parent in _POD_ANNOTATIONS for name in remembered)
    present = (path for path in sticky if paths.get(wanted.body, path) is not ABSENT)
    return tuple(dict.fromkeys((*wanted.generated, *present)))
