"""Promises 5 and 13: the inventory records who applied an addon last, and that decides who may act on it."""

from addonctl.model.guard import guard
from addonctl.model.inventory import COMMAND_DRIVER, ControllerId, Inventory
from addonctl.model.state import State
from addonctl.model.text import option
from addonctl.planner.observed import Sibling


def describe(inventory: Inventory) -> str:
    if inventory.driver == COMMAND_DRIVER or inventory.controller is None:
        return inventory.driver
    identity, cluster = inventory.controller
    return f"{inventory.driver} as {cluster}" + (f" from {identity}" if identity else "")


@guard
def yields_to_controller(asking: Sibling, inventory: Inventory | None, *, force: bool) -> str:
    """Why a command may not act, if a controller applied the addon last."""
    if inventory and asking.driver == COMMAND_DRIVER != inventory.driver and not force:
        advice = f"Change it there, or give {option('force')}."
        return f"a controller ({inventory.driver}) applied it last, and would undo this. {advice}"
    return ""


def refusal(asking: Sibling, inventory: Inventory | None) -> str:
    """Why a controller may not bring the addon to its state, as the end of a sentence about the inventory."""
    if inventory is None or asking.driver == COMMAND_DRIVER:
        return ""
    if is_another_controllers(inventory, asking.driver, asking.controller):
        return (
            f"records another driver ({_other(inventory)}), so nothing is done. If that one is gone, take the addon "
            f'over with "{_adopt_command(asking.driver, inventory.addon)}" while it is enabled here.'
        )
    if asking.state is State.DISABLED and was_applied_by_command(inventory):
        return (
            "records that a command applied the addon last, and a controller removes only what it has applied itself. "
            'Set it to unmanaged here, remove it with "addonctl apply", or enable it here first.'
        )
    return ""


@guard
def is_another_controllers(inventory: Inventory, driver: str, controller: ControllerId | None) -> bool:
    """An inventory from before controllers had an identity belongs to the one that would have written its driver."""
    if inventory.controller:
        return inventory.controller != controller
    return inventory.driver not in (COMMAND_DRIVER, driver)


@guard
def was_applied_by_command(inventory: Inventory) -> bool:
    return inventory.driver == COMMAND_DRIVER


def changes_hands(inventory: Inventory | None, heir: ControllerId | None) -> bool:
    """Whether `adopt` has to take the addon from a controller: for `heir`, or else for whoever applies it next."""
    if inventory is None or (inventory.driver == COMMAND_DRIVER and inventory.controller is None):
        return False
    return heir is None or inventory.controller != heir


def _other(inventory: Inventory) -> str:
    if inventory.driver == COMMAND_DRIVER and inventory.controller:
        return f"handed to {inventory.controller.identity} as {inventory.controller.cluster}"
    return describe(inventory)


def _adopt_command(driver: str, addon: str) -> str:
    fleet = driver.partition("/")[2]
    return f"addonctl adopt --fleet {fleet} {addon}" if fleet else f"addonctl adopt -f FILE {addon} --force"
