"""Promise 11: putting the cluster's values in place of generated ones."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from addonctl.model.guard import guard
from addonctl.model.inventory import Entry, GeneratedValue, Inventory, Origin
from addonctl.model.objects import CONFIG_MAP, SECRET, Obj, Ref, dig, version_of
from addonctl.planner.diff import paths
from addonctl.planner.diff.paths import ABSENT, Path
from addonctl.planner.objects import generated, hashes, related, stored
from addonctl.planner.objects.desired import Desired, Wanted
from addonctl.planner.objects.related import Place, Values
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
    # What the inventory is to hold of them.
    values: list[GeneratedValue] = field(default_factory=list, repr=False)


def names_of(ref: Ref) -> set[str]:
    return {str(ref).lower(), f"{ref.kind}/{ref.name}".lower()}


def names_in(annotation: str) -> frozenset[str]:
    """The objects are separated by commas. What follows an @ only makes the request a new one."""
    return frozenset(each.strip().lower() for each in annotation.partition("@")[0].split(",")) - {""}


def named_in(inventory: Inventory | None, names: frozenset[str]) -> frozenset[Ref]:
    """The addon's objects with generated values that have one of these names."""
    entries = inventory.entries.values() if inventory and names else ()
    return frozenset(each.ref for each in entries if each.generated and names_of(each.ref) & names)


@dataclass(frozen=True, slots=True)
class _Affected:
    """An object with generated fields."""

    wanted: Wanted
    # The values in use, for the fields that keep theirs.
    held: Mapping[Path, object] = field(repr=False)


def freeze(inputs: PlanInput, desired: Desired) -> Frozen:
    found = [(each, places) for each in _objects_and_hooks(desired) if (places := _places(inputs, desired, each))]
    rendered = {(each.ref, path): paths.get(each.body, path) for each, places in found for path in places}
    in_use = {(each.ref, path): v for each, places in found for path, v in _values_in_use(inputs, each, places).items()}
    renewing = _to_renew(inputs, _without_checksums(rendered), _without_checksums(in_use))
    # Rewriting the checksums restarts the pods, so that they read what has changed.
    restarting = {
        each.ref for each, places in found if renewing or _pods_are_outdated(inputs, desired, each.ref, places)
    }
    renewing |= {(ref, path) for ref, path in rendered if generated.is_checksum(path) and ref in restarting}
    held = {place: value for place, value in in_use.items() if place not in renewing}
    applied = {**rendered, **held, **_applied(_without_checksums(rendered), in_use, renewing)}
    rehashed = _rehashed(desired, [each for each, _ in found], rendered, applied)
    applied, held = applied | rehashed, {place: value for place, value in held.items() if place not in rehashed}

    frozen = Frozen()
    for each, places in found:
        _freeze_object(inputs, each, {path: applied[each.ref, path] for path in places}, in_use, frozen)
    affected = [_Affected(each, {path: held[ref, path] for ref, path in held if ref == each.ref}) for each, _ in found]
    fresh = {place[0] for place, value in _without_checksums(applied).items() if value == rendered[place]}
    keeping, mismatched = _keeping_values(affected), related.mismatched(rendered, applied)
    frozen.lasting_warnings = (
        *_unapplied_change_warnings(affected),
        *map(_certificate_warning, mismatched),
        *(
            f"the certificate in {ref} lacks {listed(names)}. {_ADVICE}"
            for ref, names in related.lacking(rendered, held)
        ),
    )
    frozen.warnings += frozen.lasting_warnings
    frozen.warnings += _mismatch_warnings(
        fresh - {ref for ref, path in held if held[ref, path] == rendered[ref, path]}, keeping
    )
    return frozen


def _objects_and_hooks(desired: Desired) -> tuple[Wanted, ...]:
    return (*desired.objects.values(), *desired.hooks.values())


def _without_checksums(values: Values) -> Values:
    return {place: value for place, value in values.items() if not generated.is_checksum(place[1])}


@guard
def _values_in_use(inputs: PlanInput, wanted: Wanted, places: tuple[Path, ...]) -> dict[Path, object]:
    """The values of an object's generated fields, which a write must not rotate: live ones, or else stored ones."""
    live, values = inputs.observed.get(wanted.ref, full=True, version=version_of(wanted.body)), {}
    for path in places:
        value = generated.live_value(live, wanted.body, wanted.twin, path) if live else ABSENT
        kept = stored.find(inputs.inventory, wanted, path)
        values[path] = kept.value if kept and (kept.renewing or value in (ABSENT, "")) else value
    return {path: value for path, value in values.items() if value not in (ABSENT, "")}


def _to_renew(inputs: PlanInput, rendered: Values, in_use: Values) -> set[Place]:
    named = {place for place in rendered if names_of(place[0]) & inputs.regenerate}
    known = generated.equivalents((rendered[place], value) for place, value in in_use.items())
    absent = (place for place in rendered if place not in in_use)
    lacking = {place for place in absent if generated.substituted(rendered[place], known) == rendered[place]}
    return related.renewed_with(named, rendered) | related.incomplete_certificates(rendered, in_use, lacking)


def _applied(rendered: Values, in_use: Values, renewing: set[Place]) -> Values:
    """A new value that repeats one in use gets that one. One in use that contains a renewed one gets the new part."""
    held = {place: in_use[place] for place in rendered if place in in_use and place not in renewing}
    known = generated.equivalents((rendered[place], value) for place, value in held.items())
    values = {place: held.get(place, generated.substituted(value, known)) for place, value in rendered.items()}
    renewed = generated.equivalents(
        (in_use[place], values[place]) for place in renewing & in_use.keys() & rendered.keys()
    )
    containers = related.containers_of(renewing, rendered) & held.keys()
    return values | {place: generated.substituted(held[place], renewed) for place in containers}


@guard
def _rehashed(desired: Desired, objects: Iterable[Wanted], rendered: Values, applied: Values) -> dict[Place, object]:
    """The values whose salted hashes are not of the passwords in use."""
    if not desired.passwords:
        return {}
    known = generated.equivalents((value, applied[place]) for place, value in rendered.items())
    passwords = {hashed: known.get(password, password) for hashed, password in desired.passwords.items()}
    twins = {(each.ref, path): paths.get(each.twin, path) for each in objects for path in each.generated}
    right = {place: hashes.following(rendered[place], twin, applied[place], passwords) for place, twin in twins.items()}
    return {place: value for place, value in right.items() if value != applied[place]}


def _freeze_object(
    inputs: PlanInput, wanted: Wanted, values: Mapping[Path, object], in_use: Values, frozen: Frozen
) -> None:
    ref, body = wanted.ref, wanted.body
    for path, value in values.items():
        body, earlier = paths.put(body, path, value), stored.find(inputs.inventory, wanted, path)
        renewing = value != in_use.get((ref, path), value) or bool(earlier and earlier.renewing)
        if renewing or not generated.is_checksum(path):
            frozen.values.append(GeneratedValue(ref, stored.key_of(wanted, path), value, renewing))
    frozen.bodies[ref] = body
    frozen.fields[ref] = tuple(path for path, value in values.items() if value == in_use.get((ref, path)))
    frozen.checksums[ref] = _checksum_names(values)


def _pods_are_outdated(inputs: PlanInput, desired: Desired, ref: Ref, places: tuple[Path, ...]) -> bool:
    entry = inputs.entries.get(ref)
    if entry is not None and entry.revision not in ("", desired.input_revision):
        return True
    return (
        _being_adopted(entry)
        and any(map(generated.is_checksum, places))
        and _configuration_changes(inputs, _objects_and_hooks(desired))
    )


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


def _certificate_warning(refs: set[Ref]) -> str:
    return f"the generated certificates and keys of {listed(refs)} do not match each other. {_ADVICE}"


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
