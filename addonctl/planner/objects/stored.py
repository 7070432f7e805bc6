"""Promise 15: the inventory holds each generated value, so that it outlives its field and its object."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from addonctl.model.guard import guard
from addonctl.model.inventory import GeneratedValue, Inventory
from addonctl.model.objects import SECRET, Ref, dig
from addonctl.model.redaction import strings_in
from addonctl.planner.diff import paths
from addonctl.planner.diff.paths import ABSENT, Named, Path
from addonctl.planner.objects import generated
from addonctl.planner.objects.desired import Wanted
from addonctl.planner.owners.ownership import Ownership, ownership_of
from addonctl.planner.plan import PlanInput, Step


def key_of(wanted: Wanted, path: Path) -> Path:
    """A list item such as `--key=…` is stored under its start, since its index may change."""
    start = generated.start_of_item(wanted.body, wanted.twin, path)
    return (*path[:-1], Named(start)) if start else path


@guard
def find(inventory: Inventory | None, wanted: Wanted, path: Path) -> GeneratedValue | None:
    key = wanted.ref, key_of(wanted, path)
    return next((each for each in inventory.generated if each[:2] == key), None) if inventory else None


def with_values(inventory: Inventory, values: Iterable[GeneratedValue]) -> Inventory:
    """A later value takes the place of an earlier one. None is ever dropped."""
    merged = {each[:2]: each for each in (*inventory.generated, *values)}
    return replace(inventory, generated=tuple(merged.values()))


def refreshed(inputs: PlanInput, wanted: Iterable[Ref]) -> Iterator[GeneratedValue]:
    """The stored values as these objects hold them. A render does not show one that `lookup` repeats as generated."""
    refs = set(wanted)
    for each in inputs.inventory.generated if inputs.inventory else ():
        live = inputs.observed.get(each.ref, full=True) if each.ref in refs and not each.renewing else None
        if live and ownership_of(live, inputs.entries.get(each.ref), inputs.owner_labels) is not Ownership.FOREIGN:
            value = paths.get(live, tuple(Named(*key) if isinstance(key, tuple) else key for key in each.path))
            if value not in (ABSENT, ""):
                yield each._replace(value=value)


def dropped_keys(inputs: PlanInput, steps: Iterable[Step]) -> Iterator[GeneratedValue]:
    """What an update takes out of a Secret with generated values, while none of those is stored yet."""
    known = {each.ref for each in inputs.inventory.generated} if inputs.inventory else set()
    for step in steps:
        if step.ref.group_kind == SECRET and step.body and step.entry and step.entry.generated:
            staying, before = step.body.get("data") or {}, dig(step.live, "data") or {}
            gone = (key for key in before if key not in staying and step.ref not in known)
            yield from (GeneratedValue(step.ref, ("data", key), before[key]) for key in gone)


def settled(inventory: Inventory) -> Inventory:
    """Once every object is written, the live values count again. A checksum was stored only for the renewal."""
    lasting = (each for each in inventory.generated if not generated.is_checksum(each.path))
    return replace(inventory, generated=tuple(each._replace(renewing=False) for each in lasting))


def secrets(inventory: Inventory | None) -> Iterator[str]:
    for each in inventory.generated if inventory else ():
        for text in strings_in(each.value):
            yield from (text, generated.plain(text))
