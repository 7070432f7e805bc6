"""What each addon on a cluster should be, now and next. The controller, the embedded one and `plan` all ask here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from addonctl.fleet import rollout
from addonctl.fleet.records import StoredRollout
from addonctl.fleet.toggles import Selection, Toggle
from addonctl.model.addon import Addon
from addonctl.model.assignment import Assignment, Refusal, Revision
from addonctl.model.errors import InvalidInput
from addonctl.model.guard import guard
from addonctl.model.inventory import ControllerId
from addonctl.model.results import Phase
from addonctl.model.state import State


@dataclass(frozen=True)
class AddonDocument:
    # For an invalid document, one with its name and no source.
    addon: Addon
    problem: str = ""
    # Tells its edits apart, for its own status.
    version: str = ""

    @cached_property
    def revision(self) -> Revision:
        return Revision(rollout.revision_of(rollout.spec_of(self.addon)), self.addon)


@dataclass(frozen=True, slots=True)
class Documents:
    addons: Mapping[str, AddonDocument]
    # Of the controller that has them, as inventories record it.
    identity: str
    # By Fleet and addon.
    rollouts: Mapping[tuple[str, str], StoredRollout] = field(default_factory=dict)


def assign(
    cluster: str,
    selections: Sequence[Selection],
    documents: Documents,
    conflict: Callable[[str], str],
    problem: str = "",
) -> dict[str, Assignment]:
    """`conflict(addon)` names its rival drivers, if it has any. `problem` is why the cluster cannot be used."""
    assignments: dict[str, Assignment] = {}
    unknown = _unknown(selections, documents)
    for selection in selections:
        for name, toggle in selection.toggles.items():
            earlier = assignments.get(name)
            if name not in documents.addons or (earlier and (earlier.refusal or toggle.silent)):
                continue
            assignment = _at_its_revision(cluster, selection, toggle, documents, name)
            if toggle.silent:
                refusal = None
            elif toggle.problem or problem:
                refusal = Refusal(Phase.FAILED, toggle.problem or problem)
            else:
                refusal = assignment.refusal or blocked_by_rivals(conflict(name))
            assignments[name] = replace(assignment, refusal=refusal, unknown_siblings=unknown)
    return assignments


def _unknown(selections: Sequence[Selection], documents: Documents) -> tuple[str, ...]:
    """The addons that may be meant to be enabled, and whose document or toggle is missing or cannot be read."""

    def is_unknown(name: str, toggle: Toggle) -> bool:
        document = documents.addons.get(name)
        if toggle.state is State.ENABLED:
            return document is None or bool(document.problem or toggle.problem)
        return toggle.state is State.UNMANAGED and bool(toggle.problem) and not (document and document.problem)

    return tuple(
        sorted({name for each in selections for name, toggle in each.toggles.items() if is_unknown(name, toggle)})
    )


@guard
def blocked_by_rivals(conflict: str) -> Refusal | None:
    """Promise 5: two drivers of one addon on one cluster would undo each other's work."""
    return Refusal(Phase.BLOCKED, conflict) if conflict else None


def _at_its_revision(cluster: str, selection: Selection, toggle: Toggle, documents: Documents, name: str) -> Assignment:
    document = documents.addons[name]
    assignment = Assignment(
        document.addon,
        toggle.state,
        selection.driver,
        toggle.values,
        revision=document.version,
        controller=ControllerId(documents.identity, cluster),
        supplied=toggle.supplied,
    )
    if not selection.fleet:
        return assignment
    try:
        present = _present(cluster, document, documents.rollouts.get((selection.fleet, name)))
    except InvalidInput as error:
        return replace(assignment, revision="", refusal=Refusal(Phase.FAILED, str(error)))
    if toggle.state is not State.ENABLED:
        return replace(assignment, addon=present.addon, revision="")
    pending = None if document.problem or document.revision.name == present.name else document.revision
    return replace(assignment, addon=present.addon, revision=present.name, pending=pending)


def _present(cluster: str, document: AddonDocument, stored: StoredRollout | None) -> Revision:
    """Before a rollout's first record, every cluster gets the document as it is."""
    if stored is None and document.problem:
        raise InvalidInput(document.problem)
    name = stored.record.revision_for(cluster) if stored else document.revision.name
    if stored is None or (name == document.revision.name and not document.problem):
        return document.revision
    return Revision(name, stored.addon_at(name))
