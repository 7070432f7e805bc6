"""An object that leaves one addon for an enabled sibling changes hands and keeps its UID."""

from collections.abc import Iterator

from addonctl.model import marks
from addonctl.model.inventory import Entry
from addonctl.model.objects import Obj, Ref, labels
from addonctl.model.state import State
from addonctl.planner.observed import Supply
from addonctl.planner.ownership import Standing, standing
from addonctl.planner.plan import Situation


def enabled_siblings(at: Situation) -> Iterator[tuple[str, Supply | None]]:
    for name, sibling in at.observed.siblings.items():
        if name != at.marks.addon and sibling.state is State.ENABLED:
            yield name, at.observed.supply(name)


def takers(at: Situation) -> tuple[dict[Ref, str], list[str]]:
    """The sibling that renders each of the addon's objects, and the siblings that do not render."""
    supplies = list(enabled_siblings(at))
    wanted = {ref: name for name, supply in supplies if supply for ref in supply.refs if ref in at.entries}
    return wanted, [name for name, supply in supplies if supply is None]


def given_up(at: Situation, ref: Ref, live: Obj) -> Entry | None:
    """The entry of the sibling that has this object and no longer wants it, if there is one."""
    name = labels(live).get(marks.ADDON_LABEL, "")
    sibling = at.observed.siblings.get(name)
    if name == at.marks.addon or sibling is None or sibling.state is State.UNMANAGED:
        return None
    if sibling.state is State.ENABLED:
        supply = at.observed.supply(name)
        if supply is None or ref in supply.refs or ref == Ref("", "Namespace", "", supply.namespace):
            return None
    inventory = at.observed.inventory(name)
    entry = inventory.entries.get(ref) if inventory else None
    return entry if standing(live, entry, marks.Marks(name, at.marks.owner)) is Standing.OURS else None


def taken(at: Situation, live: Obj) -> bool:
    """Whether a sibling has the object now."""
    found = labels(live)
    name = found.get(marks.ADDON_LABEL)
    return name != at.marks.addon and name in at.observed.siblings and found.get(marks.OWNER_LABEL) == at.marks.owner
