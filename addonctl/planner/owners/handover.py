"""An object that leaves one addon for an enabled sibling changes hands and keeps its UID."""

from collections.abc import Iterator

from addonctl.model import wellknown
from addonctl.model.inventory import Entry
from addonctl.model.objects import Obj, Ref, labels
from addonctl.model.state import State
from addonctl.planner.observed import Supply
from addonctl.planner.owners.ownership import Ownership, ownership_of
from addonctl.planner.plan import PlanInput


def enabled_siblings(inputs: PlanInput) -> Iterator[tuple[str, Supply | None]]:
    for name, sibling in inputs.observed.siblings.items():
        if name != inputs.owner_labels.addon and sibling.state is State.ENABLED:
            yield name, inputs.observed.supply(name)


def takers(inputs: PlanInput) -> tuple[dict[Ref, str], list[str]]:
    """The sibling that renders each of the addon's objects, and the siblings that do not render."""
    supplies = list(enabled_siblings(inputs))
    wanted = {ref: name for name, supply in supplies if supply for ref in supply.refs if ref in inputs.entries}
    return wanted, [name for name, supply in supplies if supply is None]


def given_up(inputs: PlanInput, ref: Ref, live: Obj) -> Entry | None:
    """The entry of the sibling that has this object and no longer wants it, if there is one."""
    name = labels(live).get(wellknown.ADDON_LABEL, "")
    sibling = inputs.observed.siblings.get(name)
    if name == inputs.owner_labels.addon or sibling is None or sibling.state is State.UNMANAGED:
        return None
    if sibling.state is State.ENABLED:
        supply = inputs.observed.supply(name)
        if supply is None or ref in supply.refs or ref == Ref("", "Namespace", "", supply.namespace):
            return None
    inventory = inputs.observed.inventory(name)
    entry = inventory.entries.get(ref) if inventory else None
    return (
        entry
        if ownership_of(live, entry, wellknown.OwnerLabels(name, inputs.owner_labels.owner)) is Ownership.OURS
        else None
    )


def taken(inputs: PlanInput, live: Obj) -> bool:
    """Whether a sibling has the object now."""
    found = labels(live)
    name = found.get(wellknown.ADDON_LABEL)
    return (
        name != inputs.owner_labels.addon
        and name in inputs.observed.siblings
        and found.get(wellknown.OWNER_LABEL) == inputs.owner_labels.owner
    )
