"""The order of removal between addons that are disabled together, where `dependsOn` does not give it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from addonctl.model import wellknown
from addonctl.model.guard import guard
from addonctl.model.objects import Obj, Ref, labels
from addonctl.model.results import Action, Reason
from addonctl.model.state import State
from addonctl.planner import dependencies
from addonctl.planner.delete import keep
from addonctl.planner.owners import handover
from addonctl.planner.plan import PlanInput, Stage, Step


def remover_of(inputs: PlanInput, ref: Ref, live: Obj) -> str | None:
    """The disabled sibling that is going to delete this object."""
    name = labels(live).get(wellknown.ADDON_LABEL, "")
    sibling = inputs.observed.siblings.get(name)
    entry = handover.given_up(inputs, ref, live) if sibling and sibling.state is State.DISABLED else None
    return name if entry and not entry.kept and not keep.reason(inputs, entry, live) else None


def awaiting(ref: Ref, remover: str, stage: Stage) -> Step:
    """No later stage begins while the sibling's object is there."""
    waits = f'the addon "{remover}" to remove {ref}'
    return Step(
        ref, Action.SKIP, Reason.WAITING, f"goes first, with {remover}.", stage=stage, waits=waits, awaited=remover
    )


@guard
def instances_first(inputs: PlanInput, deletes: Sequence[Step]) -> Iterator[Step]:
    """A sibling's custom resources need this addon's operator in order to go."""
    observed, own = inputs.observed, inputs.owner_labels
    needed = dependencies.needed_by(own.addon, observed.siblings)
    disabled = {name for name, each in observed.siblings.items() if each.state is State.DISABLED} - needed - {own.addon}
    if not (disabled and any(step.stage > Stage.REMOVE_CUSTOM_RESOURCES for step in deletes)):
        return
    # A chart of CRDs and their operator are often two addons.
    inventories = filter(None, (inputs.inventory, *map(observed.inventory, sorted(needed))))
    crds = {name for each in inventories for name in each.crds}
    for resource in (each for each in observed.apis.resources.values() if each.crd_name in crds):
        for ref, live in observed.list(resource.group_kind, selector=f"{wellknown.OWNER_LABEL}={own.owner}").items():
            if (remover := remover_of(inputs, ref, live)) in disabled:
                yield awaiting(ref, str(remover), Stage.REMOVE_CUSTOM_RESOURCES)


def first_of_all(steps: Iterable[Step], early: set[Ref]) -> tuple[Step, ...]:
    return tuple(replace(step, stage=Stage.UNBLOCK) if step.ref in early else step for step in steps)
