"""`dependsOn`: installed after its dependencies are ready, removed before them."""

from collections.abc import Mapping

from addonctl.model.state import State
from addonctl.planner import status
from addonctl.planner.observed import Sibling
from addonctl.planner.plan import PlanInput, listed


def refusal(name: str, siblings: Mapping[str, Sibling]) -> str:
    """Why the documents do not allow this addon's state, if they do not."""
    if siblings[name].state is State.DISABLED:
        if needing := _dependents(name, siblings, State.ENABLED):
            return f"the enabled addon {listed(needing)} depends on it. Disable that too, or keep this one."
        return ""
    for needed in siblings[name].depends_on:
        if needed not in siblings:
            return (
                f'it depends on "{needed}", which is not among the documents. Add that Addon; '
                "without a state it counts as satisfied."
            )
        if siblings[needed].state is State.DISABLED:
            return f'it depends on "{needed}", which is disabled. Enable that, or set it to unmanaged.'
    if cycle := _cycle(name, siblings, State.ENABLED):
        return f"its dependencies form a cycle: {' -> '.join(cycle)}. Remove one from dependsOn."
    return ""


def needed_by(name: str, siblings: Mapping[str, Sibling]) -> set[str]:
    """The addons that this one depends on, however indirectly."""
    found = [name]
    for each in found:
        found += [needed for needed in siblings[each].depends_on if needed in siblings and needed not in found]
    return set(found[1:])


def _dependents(name: str, siblings: Mapping[str, Sibling], state: State) -> list[str]:
    return [other for other, each in siblings.items() if each.state is state and name in each.depends_on]


def _cycle(name: str, siblings: Mapping[str, Sibling], state: State) -> list[str]:
    """A way from this addon back to itself, among addons in one state."""
    ways, seen = [[name]], set[str]()
    for way in ways:
        for needed in siblings[way[-1]].depends_on:
            if needed == name:
                return [*way, name]
            if needed not in seen and needed in siblings and siblings[needed].state is state:
                seen.add(needed)
                ways.append([*way, needed])
    return []


def unready(inputs: PlanInput) -> dict[str, str]:
    """The enabled dependencies that are not yet installed, current and healthy, by what a message calls them."""

    def ready(name: str) -> bool:
        inventory, supply = inputs.observed.inventory(name), inputs.observed.supply(name)
        if supply and supply.skipped:
            return True
        if inventory is None or not inventory.installed or (supply and supply.revision != inventory.revision):
            return False
        return status.healthy(inputs.observed, inventory)

    siblings = inputs.observed.siblings
    enabled = (name for name in inputs.addon.spec.depends_on if siblings[name].state is State.ENABLED)
    return {f'the addon "{name}"': name for name in enabled if not ready(name)}


def unremoved(inputs: PlanInput) -> list[str]:
    """The disabled addons that depend on this one and are still there. In a cycle, none can go first."""
    siblings = inputs.observed.siblings
    cycle = _cycle(inputs.owner_labels.addon, siblings, State.DISABLED)

    def present(name: str) -> bool:
        inventory = inputs.observed.inventory(name)
        return inventory is not None and any(not entry.kept for entry in inventory.entries.values())

    return [
        name
        for name in _dependents(inputs.owner_labels.addon, siblings, State.DISABLED)
        if name not in cycle and present(name)
    ]
