"""Promise 11: putting the cluster's values in place of generated ones."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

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


def freeze(inputs: PlanInput, desired: Desired) -> Frozen:
    frozen, revision = Frozen(), desired.input_revision
    objects = (*desired.objects.values(), *desired.hooks.values())
    affected = [(each, places) for each in objects if (places := _places(inputs, desired, each))]
    renewing = {each.ref for each, _ in affected if names_of(each.ref) & inputs.regenerate}
    held = dict[tuple[Ref, Path], object]()
    for each, places in affected:
        live = inputs.observed.get(each.ref, full=True, version=version_of(each.body))
        entry = inputs.entries.get(each.ref)
        # Rewriting the checksums restarts the pods, so that they read what has changed.
        restart = bool(renewing) or (entry is not None and entry.revision not in ("", revision))
        if live and _being_adopted(entry) and any(map(generated.is_checksum, places)):
            restart = restart or _configuration_changes(inputs, objects)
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
        frozen.checksums[each.ref] = tuple(sorted(str(path[-1]) for path in places if generated.is_checksum(path)))

    keeping = {ref for ref, path in held if not generated.is_checksum(path)}
    advice = 'Renew objects together with "apply --regenerate Kind/namespace/name".'
    if stale:
        frozen.warnings.append(
            f"a change is not applied, since it is mixed with a generated value: {listed(stale)}. {advice}"
        )
        frozen.lasting_warnings = tuple(frozen.warnings)
    elif any(inputs.entries[ref].revision not in ("", revision) for ref in keeping & inputs.entries.keys()):
        frozen.warnings.append(
            f"the input changed, and generated fields of {listed(keeping)} keep their values. {advice}"
        )
    if fresh and keeping:
        frozen.warnings.append(
            f"{listed(fresh)} gets new generated values, which may not match those kept in {listed(keeping)}. {advice}"
        )
    return frozen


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
