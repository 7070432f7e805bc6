"""One cluster's history: which plan adds an entry to it, and how the entry before that has ended."""

from dataclasses import replace

from addonctl.model import revision as revisions
from addonctl.model.inventory import Inventory
from addonctl.model.results import Action
from addonctl.model.revision import Ending, History, HistoryEntry
from addonctl.planner import health, status
from addonctl.planner.plan import Plan, PlanInput

_UNFINISHED = (Ending.PROGRESSING, Ending.FAILED)


def is_rolling_back(inventory: Inventory | None, revision: str) -> bool:
    """For a revision that is rolled back to: whether this cluster has yet to get there."""
    if inventory is None or not inventory.history:
        return inventory is not None
    last = inventory.history[-1]
    return last.revision != revision or (last.rollback and last.ending in _UNFINISHED)


def has_seen(inventory: Inventory | None, tag: str) -> bool:
    """Whether a Git tag's commit is on record, so that it will show if the tag moves. True for no tag."""
    return not tag or tag in revisions.tags_in(each.pins for each in (inventory.history if inventory else ()))


def with_entry(inputs: PlanInput, plan: Plan, entry: HistoryEntry, *, named: bool) -> Plan:
    """A change of settings alone is worth no write, unless a Fleet or a rollback has `named` the revision."""
    assert plan.inventory
    history = plan.inventory.history
    if history and history[-1].revision == entry.revision:
        return plan
    applied = inputs.installed and plan.inventory.revision == plan.revision
    new_tag = not all(has_seen(plan.inventory, each.tag) for each in entry.pins.values())
    if history and applied and not (named or new_tag or history[-1].ending in _UNFINISHED):
        return plan
    if plan.blocked:
        return plan
    if applied and not any(step.writes for step in plan.steps):
        entry = replace(entry, ending=Ending.APPLIED)
    history = revisions.appended(_with_last_health(inputs, history), entry)
    return replace(plan, inventory=replace(plan.inventory, history=history))


def _with_last_health(inputs: PlanInput, history: History) -> History:
    """Health is judged only now, since a pass at rest writes nothing."""
    if not (inputs.inventory and history and history[-1].ending == Ending.APPLIED):
        return history
    checks, read = inputs.inventory.health_checks, status.read_for_health(inputs.observed, inputs.inventory)
    found = {health.of(entry.ref, live, checks).status for entry, live in read if live}
    worst = Ending.FAILED if health.FAILED in found else Ending.UNREADY if found - {health.READY} else Ending.READY
    return revisions.ended(history, worst)


def concluded(inventory: Inventory, ending: Ending) -> Inventory:
    """A revision that has been applied whole stays so, whatever becomes of a later repair."""
    if inventory.history and inventory.history[-1].ending in _UNFINISHED:
        return replace(inventory, history=revisions.ended(inventory.history, ending))
    return inventory


def after_removal(plan: Plan) -> Plan:
    """The history ends with the addon's last delete."""
    if plan.inventory is None or any(step.action is Action.DELETE or step.blocking for step in plan.steps):
        return plan
    return replace(plan, inventory=replace(plan.inventory, history=()))
