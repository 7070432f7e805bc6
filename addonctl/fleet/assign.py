"""What each addon on a cluster should be, now and next. The controller, the embedded one and `plan` all ask here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from addonctl.engine import snapshots
from addonctl.fleet import entries, tailoring
from addonctl.fleet.records import Built, StoredRollout
from addonctl.fleet.removals import Removals
from addonctl.fleet.toggles import Selection, Toggle
from addonctl.model.addon import Addon, AddonSpec
from addonctl.model.assignment import Assignment, Refusal
from addonctl.model.errors import InvalidInput
from addonctl.model.guard import guard
from addonctl.model.inventory import COMMAND_DRIVER, ControllerId
from addonctl.model.objects import Obj
from addonctl.model.results import Phase
from addonctl.model.revision import OWN, Revision, spec_of
from addonctl.model.state import State
from addonctl.model.text import fleet_command


@dataclass(frozen=True)
class AddonDocument:
    # For an invalid document, one with its name and no source.
    addon: Addon
    problem: str = ""
    # Tells its edits apart, for its own status.
    version: str = ""
    # Who has changed it last.
    manager: str = ""

    @cached_property
    def spec(self) -> Obj:
        return spec_of(self.addon)


@dataclass(frozen=True, slots=True)
class Documents:
    addons: Mapping[str, AddonDocument]
    # Of the controller that has them, as inventories record it.
    identity: str
    owner: str
    # By Fleet and addon.
    rollouts: Mapping[tuple[str, str], StoredRollout]
    # For a command that shows what the documents lead to: by Fleet and addon, their revision as it has resolved it.
    preview: Mapping[tuple[str, str], Revision] | None = None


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
            assignment = _Assigner(cluster, selection, documents, name).assignment()
            if toggle.state is State.ENABLED and any(map(_cannot_render, (assignment, assignment.pending))):
                unknown.add(name)
            if toggle.silent:
                refusal = None
            elif toggle.problem or problem:
                refusal = Refusal(Phase.FAILED, toggle.problem or problem)
            else:
                refusal = blocked_by_rivals(conflict(name))
            as_it_is = not (refusal or toggle.silent)
            assignments[name] = assignment if as_it_is else _refused(assignment, refusal)
    return {name: _beside(each, tuple(sorted(unknown))) for name, each in assignments.items()}


def _refused(assignment: Assignment, refusal: Refusal | None) -> Assignment:
    return replace(assignment, refusal=refusal, pending=assignment.pending and _refused(assignment.pending, refusal))


def _cannot_render(assignment: Assignment | None) -> bool:
    """Whether an expression of its revision fails on this cluster."""
    return bool(assignment and assignment.revision and assignment.refusal)


def _beside(assignment: Assignment, unknown: tuple[str, ...]) -> Assignment:
    pending = assignment.pending and replace(assignment.pending, unknown_siblings=unknown)
    return replace(assignment, unknown_siblings=unknown, pending=pending)


def _without_invalid_rivals(selections: Sequence[Selection]) -> list[Selection]:
    """One Fleet's invalid entry does not stop another Fleet from keeping the addon enabled. It does stop a removal."""
    enabled = {name for each in selections for name, toggle in each.toggles.items() if toggle.state is State.ENABLED}
    return [
        replace(each, toggles={key: one for key, one in each.toggles.items() if not (one.invalid and key in enabled)})
        for each in selections
    ]


def _unknown(selections: Sequence[Selection], documents: Documents) -> set[str]:
    """The addons that may be meant to be enabled, and whose document or toggle is missing or cannot be read."""

    def is_unknown(name: str, toggle: Toggle) -> bool:
        document = documents.addons.get(name)
        if toggle.state is State.ENABLED:
            return document is None or bool(document.problem or toggle.problem)
        return toggle.state is State.UNMANAGED and bool(toggle.problem) and not (document and document.problem)

    return {name for each in selections for name, toggle in each.toggles.items() if is_unknown(name, toggle)}


@guard
def blocked_by_rivals(conflict: str) -> Refusal | None:
    """Promise 5: two drivers of one addon on one cluster would undo each other's work."""
    return Refusal(Phase.BLOCKED, conflict) if conflict else None


@dataclass(frozen=True)
class _Assigner:
    """For one addon on one cluster, as one driver has it."""

    cluster: str
    selection: Selection
    documents: Documents
    name: str

    @property
    def toggle(self) -> Toggle:
        return self.selection.toggles[self.name]

    @property
    def document(self) -> AddonDocument:
        return self.documents.addons[self.name]

    @property
    def stored(self) -> StoredRollout | None:
        return self.documents.rollouts.get((self.selection.fleet, self.name))

    @property
    def _resolved(self) -> Revision | None:
        return (self.documents.preview or {}).get((self.selection.fleet, self.name))

    @cached_property
    def base(self) -> Assignment:
        toggle, document = self.toggle, self.document
        return Assignment(
            document.addon,
            toggle.state,
            self.selection.driver,
            toggle.values,
            controller=ControllerId(self.documents.identity, self.cluster),
            supplied=toggle.supplied,
            regenerate=toggle.regenerate,
            reconcile=toggle.reconcile,
            fleet=self.selection.fleet,
            manager=document.manager,
            generation="" if self.selection.fleet else document.version,
        )

    def assignment(self) -> Assignment:
        try:
            return self._in_a_fleet() if self.selection.fleet else self._with_its_own_state()
        except InvalidInput as error:
            return replace(self.base, refusal=Refusal(Phase.FAILED, str(error)))

    def _with_its_own_state(self) -> Assignment:
        stored = self.stored
        if not (stored and self.toggle.state is State.ENABLED and is_held_back(stored, self.document)):
            return self.base
        built = stored.built(stored.record.target)
        return replace(self._at(stored.record.target, built), pin=built.revision.pins.get(OWN), manager=COMMAND_DRIVER)

    def _in_a_fleet(self) -> Assignment:
        stored, document, preview = self.stored, self.document, self.documents.preview is not None
        if stored is None and document.problem:
            raise InvalidInput(document.problem)
        if stored is None and not preview and (refusal := awaits_its_record()):
            return replace(self.base, refusal=refusal)
        approve = fleet_command("approve", self.selection.fleet, self.name)
        name, present = self._present()
        if self.toggle.state is not State.ENABLED:
            gated = self.toggle.state is State.DISABLED and not preview
            unapproved = _unapproved(self.cluster, stored.record.removals, approve) if stored and gated else None
            return replace(self.base, addon=_for_removal(present, document), unapproved=unapproved)
        if present is None:
            message = "its revision was lost with the rollout's record, so nothing is done. Restore that, or run"
            return replace(self.base, refusal=Refusal(Phase.BLOCKED, f"{message} {approve}."))
        now, coming = self._tailored(name, present), self._coming()
        if coming is None or (coming[0] == name and not preview):
            return now
        return self._tailored(*coming) if coming[0] == name else replace(now, pending=self._tailored(*coming))

    def _present(self) -> tuple[str, Built | None]:
        """None if it was lost with an earlier record."""
        if (stored := self.stored) is None:
            return self._latest() or ("", None)
        name = stored.record.revision_for(self.cluster, self.selection.stage)
        return name, self._stored(stored, name) if name else None

    def _coming(self) -> tuple[str, Built] | None:
        """What the cluster gets in the end. The documents may be ahead of the record."""
        stored, latest = self.stored, self._latest()
        if stored is None or (latest and latest[0] != stored.record.latest):
            return latest
        if self._resolved and not stored.record.is_held_back:
            return latest
        return (name, self._stored(stored, name)) if (name := stored.record.target) else None

    def _latest(self) -> tuple[str, Built] | None:
        """The documents' revision, if they are valid."""
        if self.document.problem or (entry := self.toggle.entry) is None:
            return None
        revision = self._resolved or Revision(self.document.spec, entries.without_toggle(entry))
        name = self.stored.record.name_of(revision) if self.stored else revision.name
        return name, Built(revision, self.document.addon, entry)

    def _stored(self, stored: StoredRollout, name: str) -> Built:
        built = stored.built(name)
        # An earlier release stored no entry, and used the Fleet's present one.
        return built if name in stored.record.entries else built._replace(entry=self.toggle.entry or built.entry)

    def _at(self, name: str, built: Built) -> Assignment:
        record, fleet = self.stored.record if self.stored else None, self.selection.fleet
        managers = (each.manager for each in reversed(record.history if record else ()) if each.revision == name)
        return replace(
            self.base,
            addon=built.addon,
            revision=name,
            snapshot=snapshots.name_of(self.documents.owner, fleet, self.name, built.revision.snapshot),
            rollback=bool(record and record.rollback and record.rollback.to == name),
            manager=next(managers, self.base.manager),
        )

    def _tailored(self, name: str, built: Built) -> Assignment:
        assignment = self._at(name, built)
        try:
            return tailoring.tailored(assignment, built.revision, built.entry, self.selection.cluster)
        except InvalidInput as error:
            return replace(assignment, refusal=Refusal(Phase.FAILED, str(error)))


@guard
def is_held_back(stored: StoredRollout, document: AddonDocument) -> bool:
    """A rollback of an Addon with its own state holds until its spec changes."""
    record = stored.record
    return record.is_held_back and record.specs[record.latest] == document.spec


@guard
def awaits_its_record() -> Refusal | None:
    """A record that is missing may have been deleted in the middle of a rollout. Only the first shard can tell."""
    return Refusal(Phase.PROGRESSING, "waiting for the Fleet's rollout record.")


def _unapproved(cluster: str, removals: Removals, approve: str) -> Refusal | None:
    if cluster in removals.held:
        message = f"stays, since the removal from this many clusters is held. Undo the change, or run {approve}."
        return Refusal(Phase.BLOCKED, message)
    return None if cluster in removals.allowed else Refusal(Phase.PROGRESSING, "the Fleet to count the removal")


def _for_removal(present: Built | None, document: AddonDocument) -> Addon:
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
