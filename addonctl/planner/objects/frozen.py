"""Promise 11: putting the cluster's values in place of generated ones."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from addonctl.model.guard import guard
from addonctl.model.inventory import Entry, Origin
from addonctl.model.objects import CONFIG_MAP, SECRET, Obj, Ref, dig, version_of
from addonctl.planner.diff import paths
from addonctl.planner.diff.paths import ABSENT, Path
from addonctl.planner.objects import generated
from addonctl.planner.objects.desired import Desired, Wanted
from addonctl.planner.plan import PlanInput, listed

_POD_ANNOTATIONS = (
    ("spec", "template", "metadata", "annotations"),
    ("spec", "jobTemplate", "spec", "template", "metadata", "annotations"),
)
_DIGEST = re.compile(r"[0-9a-f]{32,}")
_ADVICE = 'Renew objects together with "apply --regenerate Kind/namespace/name".'


@dataclass(slots=True)
class Frozen:
    """For the objects with generated fields: the body to apply, and the fields that keep their value."""

    bodies: dict[Ref, Obj] = field(default_factory=dict)
    fields: dict[Ref, tuple[Path, ...]] = field(default_factory=dict)
    checksums: dict[Ref, tuple[str, ...]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    # Those of them that hold until the input changes or the objects are renewed.
    lasting_warnings: tuple[str, ...] = ()


def names_of(ref: Ref) -> set[str]:
    return {str(ref).lower(), f"{ref.kind}/{ref.name}".lower()}


@dataclass(frozen=True, slots=True)
class _Affected:
    """An object with generated fields."""

    wanted: Wanted
    places: tuple[Path, ...]
    # The cluster's values for those of the places that keep theirs.
    held: Mapping[Path, object] = field(repr=False)


def freeze(inputs: PlanInput, desired: Desired) -> Frozen:
    found = [(each, places) for each in _objects_and_hooks(desired) if (places := _places(inputs, desired, each))]
    renewing = {each.ref for each, _ in found if names_of(each.ref) & inputs.regenerate}
    affected = [
        _Affected(each, places, _values_in_use(inputs, desired, each, places, renewing)) for each, places in found
    ]
    known = generated.equivalents(pair for each in affected for pair in _rendered_and_held(each))
    frozen, fresh = Frozen(), set[Ref]()
    for each in affected:
        ref = each.wanted.ref
        frozen.bodies[ref], has_new_values = _body(each, {} if ref in renewing else known)
        frozen.fields[ref] = tuple(each.held)
        frozen.checksums[ref] = _checksum_names(each.places)
        if has_new_values:
            fresh.add(ref)
    frozen.lasting_warnings = _unapplied_change_warnings(affected)
    keeping = _keeping_values(affected)
    frozen.warnings += frozen.lasting_warnings or _changed_input_warnings(inputs, desired, keeping)
    frozen.warnings += _mismatch_warnings(fresh, keeping)
    return frozen


def _objects_and_hooks(desired: Desired) -> tuple[Wanted, ...]:
    return (*desired.objects.values(), *desired.hooks.values())


@guard
def _values_in_use(
    inputs: PlanInput, desired: Desired, wanted: Wanted, places: tuple[Path, ...], renewing: set[Ref]
) -> dict[Path, object]:
    """The cluster's values for an object's generated fields, which a write must not rotate."""
    live = inputs.observed.get(wanted.ref, full=True, version=version_of(wanted.body))
    if not live or wanted.ref in renewing:
        return {}
    # Rewriting the checksums restarts the pods, so that they read what has changed.
    restart = bool(renewing) or _pods_are_outdated(inputs, desired, wanted.ref, places)
    values = {path: generated.live_value(live, wanted.body, wanted.twin, path) for path in places}
    return {
        path: value
        for path, value in values.items()
        if value not in (ABSENT, "") and not (restart and generated.is_checksum(path))
    }


def _pods_are_outdated(inputs: PlanInput, desired: Desired, ref: Ref, places: tuple[Path, ...]) -> bool:
    entry = inputs.entries.get(ref)
    if entry is not None and entry.revision not in ("", desired.input_revision):
        return True
    return (
        _being_adopted(entry)
        and any(map(generated.is_checksum, places))
        and _configuration_changes(inputs, _objects_and_hooks(desired))
    )


def _rendered_and_held(affected: _Affected) -> Iterator[tuple[object, object]]:
    return ((paths.get(affected.wanted.body, path), value) for path, value in affected.held.items())


def _body(affected: _Affected, known: Mapping[str, str]) -> tuple[Obj, bool]:
    """The body to apply, and whether it has a newly generated value. `known` maps rendered values to live ones."""
    body, has_new_values = affected.wanted.body, False
    for path in affected.places:
        rendered = paths.get(body, path)
        if path in affected.held:
            body = paths.put(body, path, affected.held[path])
        elif isinstance(rendered, str) and rendered in known:
            body = paths.put(body, path, known[rendered])
        elif not generated.is_checksum(path):
            has_new_values = True
    return body, has_new_values


def _checksum_names(places: Iterable[Path]) -> tuple[str, ...]:
    return tuple(sorted(str(path[-1]) for path in places if generated.is_checksum(path)))


def _keeping_values(affected: Iterable[_Affected]) -> set[Ref]:
    """The objects that keep a generated value other than a checksum."""
    return {each.wanted.ref for each in affected if not all(map(generated.is_checksum, each.held))}


def _unapplied_change_warnings(affected: Iterable[_Affected]) -> tuple[str, ...]:
    stale = [
        f"{paths.show(path)} of {each.wanted.ref}"
        for each in affected
        for path, value in each.held.items()
        if path in each.wanted.generated and generated.hides_a_change(value, each.wanted.body, each.wanted.twin, path)
    ]
    if not stale:
        return ()
    return (f"a change is not applied, since it is mixed with a generated value: {listed(stale)}. {_ADVICE}",)


def _changed_input_warnings(inputs: PlanInput, desired: Desired, keeping: set[Ref]) -> Iterator[str]:
    if any(inputs.entries[ref].revision not in ("", desired.input_revision) for ref in keeping & inputs.entries.keys()):
        yield f"the input changed, and generated fields of {listed(keeping)} keep their values. {_ADVICE}"


def _mismatch_warnings(fresh: set[Ref], keeping: set[Ref]) -> Iterator[str]:
    if fresh and keeping:
        yield (
            f"{listed(fresh)} gets new generated values, which may not match those kept in {listed(keeping)}. {_ADVICE}"
        )


def _being_adopted(entry: Entry | None) -> bool:
    return entry is None or (entry.origin is Origin.ADOPTED and not entry.revision and not entry.fingerprint)


def _places(inputs: PlanInput, desired: Desired, wanted: Wanted) -> tuple[Path, ...]:
    """With `lookup`, a checksum is random in the first render only, be that ours or Helm's. It must stay."""
    entry = inputs.entries.get(wanted.ref)
    remembered = entry.checksums if entry and entry.revision == desired.input_revision else ()
    inherited = desired.lookups and _being_adopted(entry)
    sticky = (
        (*parent, name)
        for parent in _POD_ANNOTATIONS
        if isinstance(found := dig(wanted.body, *parent), dict)
        for name, value in found.items()
        if name in remembered or (inherited and _DIGEST.fullmatch(str(value)))
    )
    return tuple(dict.fromkeys((*wanted.generated, *sticky)))


def _configuration_changes(inputs: PlanInput, objects: Iterable[Wanted]) -> bool:
    """On adoption there is no earlier input to compare with, so the ConfigMaps and Secrets must tell."""
    for each in (each for each in objects if each.ref.group_kind in (CONFIG_MAP, SECRET) and not each.hook_events):
        live = inputs.observed.get(each.ref, full=True, version=version_of(each.body))
        for key, value in (each.body.get("data") or {}).items():
            if ("data", key) not in (*each.generated, *each.left) and dig(live, "data", key) != value:
                return True
    return False
