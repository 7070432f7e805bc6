"""An object that leaves one addon for an enabled sibling changes hands and keeps its UID."""

from collections.abc import Iterator

from addonctl.model import wellknown
from addonctl.model.guard import guard
from addonctl.model.inventory import Entry, Inventory
from addonctl.model.objects import Obj, Ref, labels
from addonctl.model.state import State
from addonctl.planner.observed import Sibling, Supply
from addonctl.planner.owners import drivers
from addonctl.planner.owners.ownership import Ownership, ownership_of
from addonctl.planner.plan import PlanInput


def _enabled(inputs: PlanInput) -> list[str]:
    siblings = inputs.observed.siblings.items()
    return [name for name, each in siblings if name != inputs.owner_labels.addon and each.state is State.ENABLED]


@guard
def _may_want(inputs: PlanInput) -> list[str]:
    """The enabled siblings, and the addon itself if a later revision is on its way: an object may have moved back."""
    name = inputs.owner_labels.addon
    own = inputs.observed.siblings.get(name)
    return _enabled(inputs) + ([name] if own and own.pending else [])


def enabled_siblings(inputs: PlanInput) -> Iterator[tuple[str, Supply | None]]:
    return ((name, inputs.observed.supply(name)) for name in _enabled(inputs))


def wanted(inputs: PlanInput) -> Iterator[tuple[str, frozenset[Ref]]]:
    """What each sibling renders, now or once a rollout has reached it. Empty where that cannot be told."""
    return ((name, inputs.observed.wanted_by(name) or frozenset()) for name in _may_want(inputs))


def takers(inputs: PlanInput) -> dict[Ref, str]:
    """The sibling that wants each of the addon's objects, now or once a rollout has reached it."""
    return {ref: name for name, refs in wanted(inputs) for ref in refs if ref in inputs.entries}


@guard
def unknown_siblings(inputs: PlanInput) -> set[str]:
    """Promise 14: those that may want any object, for all that can be told."""
    broken = {name for name in _may_want(inputs) if inputs.observed.wanted_by(name) is None}
    return broken | (set(inputs.circumstances.unknown_siblings) - {inputs.owner_labels.addon})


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
    if not (inventory and entry) or _is_another_drivers(inputs, sibling, inventory):
        return None
    theirs = wellknown.OwnerLabels(name, inputs.owner_labels.owner)
    return entry if ownership_of(live, entry, theirs) is Ownership.OURS else None


@guard
def _is_another_drivers(inputs: PlanInput, sibling: Sibling, inventory: Inventory) -> bool:
    """Promise 13: our documents cannot give away what someone else has installed under the sibling's name."""
    yielding = drivers.yields_to_controller(sibling, inventory, force=inputs.circumstances.force)
    return inventory.state is State.ENABLED and bool(yielding or drivers.refusal(sibling, inventory))


def taken(inputs: PlanInput, live: Obj) -> bool:
    """Whether a sibling has the object now."""
    found = labels(live)
    name = found.get(wellknown.ADDON_LABEL)
    return (
        name != inputs.owner_labels.addon
        and name in inputs.observed.siblings
        and found.get(wellknown.OWNER_LABEL) == inputs.owner_labels.owner
    )
