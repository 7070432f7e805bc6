"""Promise 18: the first revision renders as an install while it is in force, and each later one as an upgrade."""

from dataclasses import replace

from addonctl.model.addon import Addon
from addonctl.model.guard import guard
from addonctl.model.inventory import Inventory
from addonctl.model.objects import digest


def with_hooks(addon: Addon, input_revision: str) -> str:
    """The revision that an inventory records."""
    return digest([input_revision, sorted(addon.spec.hooks)])


@guard
def number_for(inventory: Inventory | None, revision: str) -> int:
    """A revision that was never applied whole does not count."""
    if inventory is None:
        return 1
    return max(inventory.number, 1) + (inventory.installed and inventory.revision != revision)


def renamed(inventory: Inventory | None, addon: Addon, old: str, new: str) -> Inventory | None:
    """The inventory, if it is of the input revision `old`, with that called `new`."""
    if inventory is None or inventory.revision != with_hooks(addon, old):
        return inventory
    entries = (replace(each, revision=new) for each in inventory.entries.values() if each.revision == old)
    return replace(inventory.with_entries(entries), revision=with_hooks(addon, new))
