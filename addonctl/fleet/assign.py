"""What each addon on a cluster should be, now and next. The controller, the embedded one and `plan` all ask here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from addonctl.fleet import rollout
from addonctl.fleet.records import StoredRollout
from addonctl.fleet.removals import Removals
from addonctl.fleet.toggles import Selection, Toggle
from addonctl.model.addon import Addon, AddonSpec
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
    # For a command that shows what the documents lead to, without waiting for the controller's records.
    preview: bool = False


def assign(
    cluster: str,
    selections: Sequence[Selection],
    documents: Documents,
    conflict: Callable[[str], str],
    problem: str = "",
) -> dict[str, Assignment]:
    """`conflict(addon)` names its rival drivers, if it has any. `problem` is why the cluster cannot be used."""
    assignments: dict[str, Assignment] = {}
    selections = _without_invalid_rivals(selections)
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
                refusal = blocked_by_rivals(conflict(name)) or assignment.refusal
            assignments[name] = replace(assignment, refusal=refusal, unknown_siblings=unknown)
    return assignments


def _without_invalid_rivals(selections: Sequence[Selection]) -> list[Selection]:
    """One Fleet's invalid entry does not stop another Fleet from keeping the addon enabled. It does stop a removal."""
    enabled = {name for each in selections for name, toggle in each.toggles.items() if toggle.state is State.ENABLED}
    return [
        replace(each, toggles={key: one for key, one in each.toggles.items() if not (one.invalid and key in enabled)})
        for each in selections
    ]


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
        regenerate=toggle.regenerate,
    )
    if not selection.fleet:
        return assignment
    stored = documents.rollouts.get((selection.fleet, name))
    try:
        present = _present(cluster, document, stored)
    except InvalidInput as error:
        return replace(assignment, revision="", refusal=Refusal(Phase.FAILED, str(error)))
    if stored is None and not documents.preview and (refusal := awaits_its_record()):
        return replace(assignment, revision="", refusal=refusal)
    approve = f'"addonctl approve --fleet {selection.fleet} {name}"'
    if toggle.state is not State.ENABLED:
        gated = stored and toggle.state is State.DISABLED and not documents.preview
        unapproved = _unapproved(cluster, stored.record.removals, approve) if stored and gated else None
        return replace(assignment, addon=_for_removal(present, document), revision="", unapproved=unapproved)
    if present is None:
        message = (
            f"its revision was lost with the rollout's record, so nothing is done. Restore that, or run {approve}."
        )
        return replace(assignment, revision="", refusal=Refusal(Phase.BLOCKED, message))
    pending = None if document.problem or document.revision.name == present.name else document.revision
    return replace(assignment, addon=present.addon, revision=present.name, pending=pending)


@guard
def awaits_its_record() -> Refusal | None:
    """A record that is missing may have been deleted in the middle of a rollout. Only the first shard can tell."""
    return Refusal(Phase.PROGRESSING, "waiting for the Fleet's rollout record.")


def _present(cluster: str, document: AddonDocument, stored: StoredRollout | None) -> Revision | None:
    """None if it was lost with an earlier record."""
    if stored is None and document.problem:
        raise InvalidInput(document.problem)
    name = stored.record.revision_for(cluster) if stored else document.revision.name
    if stored is None or (name == document.revision.name and not document.problem):
        return document.revision
    return Revision(name, stored.addon_at(name)) if name else None


def _unapproved(cluster: str, removals: Removals, approve: str) -> Refusal | None:
    if cluster in removals.held:
        message = f"stays, since the removal from this many clusters is held. Undo the change, or run {approve}."
        return Refusal(Phase.BLOCKED, message)
    return None if cluster in removals.allowed else Refusal(Phase.PROGRESSING, "the Fleet to count the removal")


def _for_removal(present: Revision | None, document: AddonDocument) -> Addon:
    if present and present.addon is document.addon:
        return document.addon
    # A revision that is lost or invalid may have had any setting, so it counts as having the safe defaults.
    if present is None:
        return with_safer_settings(document.addon, AddonSpec())
    return with_safer_settings(present.addon, document.addon.spec)


@guard
def with_safer_settings(addon: Addon, other: AddonSpec) -> Addon:
    """While two revisions are in use, a removal deletes only what both would."""
    spec = addon.spec
    safer = {
        "cleanup": "keep" if other.cleanup == "keep" else spec.cleanup,
        "crds": "external" if other.crds == "external" else spec.crds,
        "allow_delete": [each for each in spec.allow_delete if each in other.allow_delete],
        "also_remove": [each for each in spec.also_remove if each in other.also_remove],
    }
    return addon.model_copy(update={"spec": spec.model_copy(update=safer)})
