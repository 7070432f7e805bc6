"""Each form in which an addon can reach a cluster: by itself, through a Fleet, or on a sample cluster."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from addonctl.fleet import tailoring, toggles
from addonctl.fleet.providers import provider_for
from addonctl.fleet.toggles import ClusterObject, Toggle
from addonctl.model import files, yamlio
from addonctl.model.addon import Addon
from addonctl.model.assignment import Assignment
from addonctl.model.errors import InvalidInput
from addonctl.model.fleet import Fleet, FleetAddon, Override
from addonctl.model.objects import Obj, Ref, dig, group_kind_of, labels
from addonctl.model.revision import Revision
from addonctl.model.selectors import LabelSelector
from addonctl.model.state import State
from addonctl.offline.findings import Finding, Level


@dataclass(frozen=True, slots=True)
class Variant:
    assignment: Assignment
    # Those with the same place can meet on one cluster. Empty for the Addons as they are.
    place: str = ""
    # Whether a cluster would give it values that are missing here.
    incomplete: bool = False

    @property
    def subject(self) -> str:
        return f"{self.assignment.addon.name} {self.place}".strip()


def read_samples(paths: Sequence[Path]) -> list[Obj]:
    """Cluster objects, as "kubectl get -o yaml" prints them."""
    found = list[Obj]()
    for path in paths:
        values = [each.value for each in yamlio.parse(files.read(path), str(path))]
        items = [
            item for each in values for item in (each["items"] if isinstance(dig(each, "items"), list) else [each])
        ]
        if not (items and all(map(_is_object, items))):
            raise InvalidInput(
                f"{path} must hold cluster objects: an apiVersion, a kind, a name, and labels in quotes."
            )
        found += items
    return found


def _is_object(value: object) -> bool:
    names = (dig(value, "apiVersion"), dig(value, "kind"), dig(value, "metadata", "name"))
    maps = [dig(value, "metadata", key) or {} for key in ("labels", "annotations")]
    return all(isinstance(each, dict) for each in maps) and all(isinstance(e, str) for e in (*names, *maps[0].values()))


def listed_by(fleets: Sequence[Fleet]) -> set[str]:
    return {entry.name for fleet in fleets for entry in fleet.spec.addons}


def of(
    addons: Mapping[str, Addon], fleets: Sequence[Fleet], samples: Sequence[Obj], *, overrides: bool
) -> Iterator[Variant | Finding]:
    """With `overrides` and no sample, each override is also tried by itself."""
    listed = listed_by(fleets)
    for addon in (each for each in addons.values() if each.name not in listed or each.spec.state is State.ENABLED):
        yield Variant(Assignment(addon, State.ENABLED))
    for fleet in fleets:
        entries = list[FleetAddon]()
        for entry in fleet.spec.addons:
            try:
                if entry.name not in addons:
                    raise InvalidInput(f'it lists "{entry.name}", and no Addon has that name. Add it to the files.')
                tailoring.check(addons[entry.name], entry)
                entries.append(entry)
            except InvalidInput as error:
                yield Finding(Level.INVALID, f"Fleet {fleet.name}", str(error))
        for sample in (each for each in samples if _selects(fleet, each)):
            yield from _on_a_sample(addons, fleet, entries, sample)
        for entry in () if any(_selects(fleet, each) for each in samples) else entries:
            yield from _without_a_cluster(addons[entry.name], fleet, entry, overrides=overrides)
    for sample in (each for each in samples if not any(_selects(fleet, each) for fleet in fleets)):
        yield Finding(Level.WARNING, str(Ref.of(sample)), "no Fleet selects it. Check its kind, namespace and labels.")


def _selects(fleet: Fleet, sample: Obj) -> bool:
    clusters = fleet.spec.clusters
    provider, found = provider_for(clusters, in_cluster=False), labels(sample)
    by_labels = clusters.selector.matches(found) if clusters.selector.as_text() else provider.selector in ("", *found)
    return (
        by_labels
        and group_kind_of(sample) == provider.group_kind
        and provider.namespace in ("", Ref.of(sample).namespace)
    )


def _on_a_sample(
    addons: Mapping[str, Addon], fleet: Fleet, entries: Sequence[FleetAddon], sample: Obj
) -> Iterator[Variant | Finding]:
    ref = Ref.of(sample)
    membership = toggles.membership(fleet, provider_for(fleet.spec.clusters, in_cluster=False), ref, sample)
    place, selection = f"on {toggles.cluster_name(ref)}", membership.selection
    if membership.problem:
        yield Finding(Level.FAILED, f"Fleet {fleet.name} {place}", membership.problem)
    for entry in entries:
        toggle = selection.toggles.get(entry.name, Toggle())
        base = Assignment(addons[entry.name], toggle.state)
        try:
            if toggle.problem:
                raise InvalidInput(toggle.problem)
            yield Variant(tailoring.tailored(base, Revision({}), entry, selection.cluster), place)
        except InvalidInput as error:
            # The values of an addon that is off need not be there.
            is_off = toggle.state is not State.ENABLED and not toggle.problem
            yield Finding(Level.UNKNOWN if is_off else Level.FAILED, f"{entry.name} {place}", str(error))


def _without_a_cluster(
    addon: Addon, fleet: Fleet, entry: FleetAddon, *, overrides: bool
) -> Iterator[Variant | Finding]:
    place, incomplete = f"in {fleet.name}", bool(entry.values_from or entry.values_from_cluster)
    if incomplete or entry.overrides:
        yield Finding(
            Level.UNKNOWN, f"{addon.name} {place}", "what a cluster's own object decides. Give --cluster FILE."
        )

    def variant(chosen: list[Override], where: str) -> Variant:
        static = entry.model_copy(update={"values_from": [], "values_from_cluster": {}, "overrides": chosen})
        assignment = tailoring.tailored(Assignment(addon, State.ENABLED), Revision({}), static, ClusterObject())
        return Variant(assignment, where, incomplete)

    yield variant([], place)
    for index, each in enumerate(entry.overrides) if overrides else ():
        matching = each.model_copy(update={"selector": LabelSelector(), "when": None})
        yield variant([matching], f"{place} with overrides[{index}]")
