"""Confirming, without a render, that an enabled addon has nothing to do.

A full pass leaves a `Checkpoint`. While the input, the inventory and the live objects are as it describes, a full plan
would write nothing. This module only ever says that, or that it is in doubt.
"""

from dataclasses import replace

from addonctl.model import inventory as stored_form
from addonctl.model.checkpoint import Checkpoint, OwnedObject, SkippedObject
from addonctl.model.guard import guard
from addonctl.model.inventory import Entry, Inventory
from addonctl.model.objects import CRD, Obj, Ref, dig, digest, terminating, uid, version_of
from addonctl.model.rendered import Capabilities
from addonctl.model.results import Action, Reason
from addonctl.planner import causes, health
from addonctl.planner.apply import hooks, needs, writes
from addonctl.planner.delete import removal
from addonctl.planner.diff import fields, others, paths
from addonctl.planner.objects.desired import Desired, Wanted
from addonctl.planner.observed import Read, Supply
from addonctl.planner.owners import handover
from addonctl.planner.owners.ownership import Ownership, holder, ownership_of, ways_forward
from addonctl.planner.plan import Plan, PlanInput, Step
from addonctl.planner.record import recorded

# Raise this when the same input would get other bodies or verdicts. Every stored checkpoint is then passed over.
_RULES = 2
_SKIPS = (Reason.FOREIGN, Reason.OUTDATED, Reason.EXTERNAL)
_JUDGED_ANEW = (Reason.SCALE_DOWN, Reason.NEWER)


def input_key(inputs: PlanInput, render_digest: str) -> str:
    """`render_digest` stands for the source and the values."""
    elsewhere: Obj = {"metadata": True, "spec": {"state", "source", "values", "values_from"}}
    spec = inputs.addon.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude=elsewhere).get("spec", {})
    return digest([_RULES, render_digest, spec, inputs.owner_labels.labels, dict(inputs.circumstances.supplied)])


@guard
def checkpoint_key(input_key: str, inventory: Inventory) -> str:
    """Any change to the input or the inventory voids a checkpoint, whoever makes it."""
    return digest([input_key, stored_form.as_obj(inventory)])


def draft(
    inputs: PlanInput, desired: Desired, plan: Plan, key: str, capabilities: Capabilities | None
) -> Checkpoint | None:
    """The checkpoint for once this plan is carried out whole. Its key still lacks the inventory, which `seal` adds."""
    if (
        plan.blocked
        or plan.waits
        or any(step.waits or step.failed or step.reason in _JUDGED_ANEW for step in plan.steps)
    ):
        return None
    objects: list[OwnedObject | SkippedObject] = []
    for step in plan.steps:
        wanted = desired.objects.get(step.ref)
        if wanted and step.entry:
            found: OwnedObject | SkippedObject | None = _owned(inputs, wanted, step)
        elif wanted or (step.ref in desired.external_crds and step.entry is None):
            found = _skipped(inputs, desired, step)
        elif step.action is Action.SKIP and step.reason is Reason.HOOK:
            found = SkippedObject(step.ref, step.reason, step.message, evidence="")
        else:
            # What left the source, and what conflicts with the addon, is judged anew each time.
            continue
        if found is None:
            return None
        objects.append(found)
    return Checkpoint(
        key, tuple(objects), tuple(desired.hooks), _apis(desired), capabilities, desired.lookups, plan.source_warnings
    )


def seal(checkpoint: Checkpoint, inventory: Inventory) -> Checkpoint:
    return replace(checkpoint, key=checkpoint_key(checkpoint.key, inventory))


def _apis(desired: Desired) -> tuple[tuple[str, str, str], ...]:
    used = {(*ref.group_kind, version_of(each.body)) for ref, each in desired.objects.items()}
    own = {(*each.group_kind, version) for each in desired.own_resources for version in each.versions}
    return tuple(sorted(used | own))


def _owned(inputs: PlanInput, wanted: Wanted, step: Step) -> OwnedObject | None:
    assert step.entry
    replicas = None if others.REPLICAS in wanted.left else dig(wanted.body, "spec", "replicas")
    if replicas is not None and type(replicas) is not int:
        return None
    compared = step.live if step.live and not step.writes and _may_be_edited(inputs, step.entry, step.live) else None
    # A generated value that this step writes is kept from then on.
    frozen = tuple(dict.fromkeys((*map(paths.show, wanted.generated if step.writes else ()), *step.frozen)))
    return OwnedObject(
        step.ref,
        version_of(wanted.body),
        replicas,
        frozen,
        expires=wanted.once or writes.expires(step.ref, wanted.body),
        compared_at=compared["metadata"]["resourceVersion"] if compared else "",
    )


def _skipped(inputs: PlanInput, desired: Desired, step: Step) -> SkippedObject | None:
    if step.reason is None or step.reason not in _SKIPS:
        return None
    wanted = desired.objects.get(step.ref) or desired.external_crds[step.ref]
    reads = (Read(step.ref, False), Read(step.ref, True), Read(step.ref, True, version_of(wanted.body)))
    live = next(inputs.observed.answers[each] for each in reads if each in inputs.observed.answers)
    takes_over = not wanted.implicit and step.ref in desired.objects
    return SkippedObject(step.ref, step.reason, step.message, _evidence(inputs, step.ref, live), takes_over)


def _evidence(inputs: PlanInput, ref: Ref, live: Obj | None) -> str:
    if live is None:
        return "absent"
    labels, schema = inputs.owner_labels, live["metadata"].get("generation") if ref.group_kind == CRD else None
    whose = ownership_of(live, None, labels).name, holder(live, labels), ways_forward(live, labels)
    return digest([uid(live), schema, terminating(live), *whose])


def supply(checkpoint: Checkpoint, namespace: str) -> Supply:
    """The objects that a sibling renders, which is all that `plan` asks about it."""
    wanted = (each.ref for each in checkpoint.objects if isinstance(each, OwnedObject) or each.takes_over)
    return Supply(refs=frozenset((*wanted, *checkpoint.hooks)), namespace=namespace)


def plan(inputs: PlanInput, checkpoint: Checkpoint) -> Plan | None:
    """The plan that a full pass would make, if that is sure to write nothing. The checkpoint's key has matched."""
    inventory = inputs.inventory
    if inventory is None or not serves_alike(inputs, checkpoint):
        return None
    # Every object is asked for before any doubt ends this, so that they are read together.
    found = [
        _confirm_owned(inputs, each) if isinstance(each, OwnedObject) else _confirm_skipped(inputs, each)
        for each in checkpoint.objects
    ]
    owned = {each.ref for each in checkpoint.objects if isinstance(each, OwnedObject)}
    rendered = owned | {each.ref for each in checkpoint.objects if isinstance(each, SkippedObject) and each.evidence}
    leaving = [entry for ref, entry in inputs.entries.items() if ref not in owned and ref not in checkpoint.hooks]
    pruned = removal.plan(inputs, leaving, rewritten={}, lookups=checkpoint.lookups)
    spent = [ref for ref in checkpoint.hooks if ref in inputs.entries and hooks.spent(inputs, ref)]
    every = (*filter(None, found), *needs.conflicts(inputs, rendered), *pruned.steps)
    steps = tuple({step.ref: step for step in every}.values())
    if None in found or has_work(inventory, steps, [*pruned.forgotten, *spent]):
        return None
    warnings = (*checkpoint.warnings, *needs.idle_rules(inputs), *pruned.warnings)
    return Plan(steps, inventory, inventory.revision, warnings=warnings)


@guard
def serves_alike(inputs: PlanInput, checkpoint: Checkpoint) -> bool:
    apis = inputs.observed.apis
    served = all(group not in apis.stale and apis.serves((group, kind), each) for group, kind, each in checkpoint.apis)
    return served and (checkpoint.capabilities is None or checkpoint.capabilities.hold_on(apis))


@guard
def has_work(inventory: Inventory, steps: tuple[Step, ...], forgotten: list[Ref]) -> bool:
    due = any(step.writes or step.waits or step.blocking for step in steps)
    return due or recorded(inventory, steps, forgotten) != inventory


def _confirm_owned(inputs: PlanInput, known: OwnedObject) -> Step | None:
    ref, entry, checks = known.ref, inputs.entries.get(known.ref), inputs.addon.spec.health_checks
    whole = health.needs_body(ref, checks) or known.replicas is not None
    live = inputs.observed.get(ref, full=whole, version=known.version)
    if entry and live is None and known.expires:
        return writes.not_made_again(entry)
    if entry is None or live is None or has_drifted(inputs, known, entry, live):
        return None
    state, entry = causes.health_of(inputs.observed, ref, live, checks), writes.with_failure(entry, live)
    return Step(
        ref, Action.UNCHANGED, message=state.why, live=live, entry=entry, health=state.status, frozen=known.frozen
    )


@guard
def has_drifted(inputs: PlanInput, known: OwnedObject, entry: Entry, live: Obj) -> bool:
    """Each sign on which `Writer.update` would write or look closer."""
    if terminating(live) or ownership_of(live, entry, inputs.owner_labels) is not Ownership.OURS:
        return True
    if _may_be_edited(inputs, entry, live) and live["metadata"]["resourceVersion"] != known.compared_at:
        return True
    scaled = known.replicas is not None and dig(live, "spec", "replicas") not in (known.replicas, None)
    return scaled and not others.autoscaled(known.ref, inputs.observed, ())


def _may_be_edited(inputs: PlanInput, entry: Entry, live: Obj) -> bool:
    moved = fields.fingerprint(live, inputs.owner_labels.manager) != entry.fingerprint
    return moved or fields.has_string_data(entry.ref, live)


def _confirm_skipped(inputs: PlanInput, known: SkippedObject) -> Step | None:
    if known.evidence and has_changed_hands(inputs, known):
        return None
    return Step(known.ref, Action.SKIP, known.reason, known.message)


@guard
def has_changed_hands(inputs: PlanInput, known: SkippedObject) -> bool:
    live = inputs.observed.get(known.ref)
    if _evidence(inputs, known.ref, live) != known.evidence:
        return True
    return bool(live and known.takes_over and handover.given_up(inputs, known.ref, live))
