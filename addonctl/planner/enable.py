"""The plan for an enabled addon."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

from addonctl.model.apis import Resource
from addonctl.model.guard import guard
from addonctl.model.inventory import Entry, Inventory
from addonctl.model.objects import CRD, JOB, Obj, Ref, terminating, uid, version_of
from addonctl.model.redaction import Redactor
from addonctl.model.results import Action, Reason
from addonctl.model.state import State
from addonctl.planner import causes, dependencies, health
from addonctl.planner.apply import crds, hooks, needs, recovery, rollback, scaling
from addonctl.planner.apply.writes import Writer, with_failure
from addonctl.planner.delete import cascade, holds, keep, notices, removal
from addonctl.planner.objects import fitting, images
from addonctl.planner.objects.desired import Desired, Wanted
from addonctl.planner.objects.frozen import freeze
from addonctl.planner.owners import handover
from addonctl.planner.owners.ownership import Ownership, holder, ownership_of, shareable, ways_forward
from addonctl.planner.plan import Plan, PlanInput, Stage, Step, blocker, listed, stage_of
from addonctl.planner.record import recorded


def plan(inputs: PlanInput, desired: Desired, redactor: Redactor) -> Plan:
    recovering = recovery.has_lost_its_inventory(inputs, desired)
    if recovering:
        inputs = replace(inputs, inventory=recovery.inventory(inputs, desired))
    desired = fitting.fitted(inputs, desired)
    frozen = freeze(inputs, desired)
    writer = Writer(inputs, desired, frozen, redactor)
    of_the_source = (
        *desired.warnings,
        *images.warnings(desired.missed_images, chain(redactor.secrets, desired.secrets())),
    )
    warnings = [*of_the_source, *frozen.warnings, *needs.idle_rules(inputs)]
    steps = _rendered_steps(writer, warnings)
    warnings += [*notices.lost_addresses(inputs, steps.values()), *([recovery.WARNING] if recovering else ())]
    running = hooks.plan(writer, steps.values())
    needed = needs.check(inputs, desired, _to_apply(desired, running), steps)
    steps |= needed.blockers | {step.ref: step for step in needs.conflicts(inputs, desired.objects)}
    pruned = _prune(inputs, desired, steps)
    steps |= {step.ref: step for step in pruned.steps if step.ref not in steps or step.entry or step.blocking}

    all_steps = (
        *steps.values(),
        *running.steps,
        *(step for step in hooks.skipped(desired) if step.ref not in steps),
    )
    forgotten = [*pruned.forgotten, *_no_longer_ours(inputs, desired, steps)]
    inventory = _inventory(inputs, desired, _worth_recording(all_steps, pruned), forgotten, running)
    inventory = replace(inventory, values=holds.values_to_record(inputs, pruned.steps))
    changing = not inputs.installed or (
        inventory.revision != desired.revision and not inputs.circumstances.rolling_back
    )
    awaited = needed.awaited | (dependencies.unready(inputs) if changing else {})
    return Plan(
        all_steps,
        inventory,
        desired.revision,
        waits=listed(awaited),
        awaited=frozenset(filter(None, awaited.values())),
        warnings=(*warnings, *pruned.warnings),
        source_warnings=(*of_the_source, *frozen.lasting_warnings),
    )


def skipped(inputs: PlanInput) -> Plan:
    """For an empty render under `whenEmpty: skip`. What an earlier one has installed is neither repaired nor pruned."""
    why, entries = "the source renders nothing for this cluster", inputs.entries.values()
    steps = tuple(Step(each.ref, Action.KEEP, Reason.EMPTY, f"stays, although {why}.", entry=each) for each in entries)
    fate = "its objects stay as they are. To remove them, disable it" if steps else "nothing is installed"
    return Plan(steps, inputs.inventory, warnings=(f"{why}, so {fate}.",))


def _rendered_steps(writer: Writer, warnings: list[str]) -> dict[Ref, Step]:
    """A step for each rendered object other than a hook. Adds to `warnings`."""
    inputs, desired = writer.inputs, writer.desired
    aggregated = needs.aggregated_groups(desired)
    steps = {ref: _external(inputs, desired, each) for ref, each in desired.external_crds.items()}
    for ref, wanted in desired.objects.items():
        steps[ref] = _aggregated(writer, wanted) if ref.group in aggregated else _step(writer, wanted, warnings)
    return steps


def _to_apply(desired: Desired, running: hooks.HookPlan) -> list[Wanted]:
    """The addon's objects, and the hooks that are yet to be created."""
    due = [desired.hooks[step.ref] for step in running.steps if step.action is Action.CREATE]
    return [*desired.objects.values(), *due]


def _prune(inputs: PlanInput, desired: Desired, steps: Mapping[Ref, Step]) -> removal.Removal:
    rendered = desired.objects.keys() | desired.hooks.keys()
    leaving = [entry for ref, entry in inputs.entries.items() if ref not in rendered]
    rewritten = {ref: step.body for ref, step in steps.items() if step.body}
    return removal.plan(inputs, leaving, rewritten=rewritten, lookups=desired.lookups, hooks=desired.skipped_hooks)


def _no_longer_ours(inputs: PlanInput, desired: Desired, steps: Mapping[Ref, Step]) -> list[Ref]:
    """The objects and hooks that are still rendered, but must have no entry in the inventory."""
    lost = [ref for ref in desired.objects if steps[ref].entry is None]
    gone = [ref for ref in desired.hooks if ref in inputs.entries and hooks.spent(inputs, ref)]
    return [*lost, *gone]


def _worth_recording(steps: Sequence[Step], pruned: removal.Removal) -> list[Step]:
    """What left the source and is not ours is reported this once. Stored, it would cost the next pass a write."""
    passing = [step for step in pruned.steps if step.entry is None]
    return [step for step in steps if not any(step is each for each in passing)]


def _inventory(
    inputs: PlanInput, desired: Desired, steps: Sequence[Step], forgotten: Sequence[Ref], running: hooks.HookPlan
) -> Inventory:
    earlier = inputs.inventory or Inventory(inputs.owner_labels.addon)
    return replace(
        recorded(earlier, steps, forgotten),
        state=State.ENABLED,
        crds=tuple(sorted({*earlier.crds, *(each.ref.name for each in desired.crds)})),
        hooks=running.progress,
        health_checks=tuple(inputs.addon.spec.health_checks),
    )


def _external(inputs: PlanInput, desired: Desired, crd: Wanted) -> Step:
    if live := inputs.observed.get(crd.ref, full=True):
        return crds.use_as_it_is(inputs, crd, live, desired.objects.values(), Reason.EXTERNAL)
    return Step(crd.ref, Action.SKIP, Reason.EXTERNAL, "is absent, and left to others by crds: external.")


def _aggregated(writer: Writer, wanted: Wanted) -> Step:
    """An object of the addon's own API server, which cannot even be looked up until that runs."""
    apis, ref = writer.inputs.observed.apis, wanted.ref
    if ref.group in apis.stale or not apis.serves(ref.group_kind, version_of(wanted.body)):
        entry = writer.inputs.entries.get(ref)
        return Step(ref, Action.CREATE, stage=Stage.AGGREGATED, entry=entry, waits=f"the API {ref.group} to answer")
    return replace(_step(writer, wanted, []), stage=Stage.AGGREGATED)


def _step(writer: Writer, wanted: Wanted, warnings: list[str]) -> Step:
    inputs, ref = writer.inputs, wanted.ref
    entry = inputs.entries.get(ref)
    whole = health.needs_body(ref, inputs.addon.spec.health_checks) or ref in writer.frozen.bodies
    live = inputs.observed.get(ref, full=whole, version=version_of(wanted.body))
    if live is None:
        step = writer.create(wanted)
        return replace(step, health=health.PROGRESSING) if step.writes and whole else step

    found = ownership_of(live, entry, inputs.owner_labels)
    inherited = handover.given_up(inputs, ref, live) if found is Ownership.FOREIGN and not wanted.implicit else None
    if terminating(live) and (found is not Ownership.FOREIGN or inherited or shareable(ref)):
        # An apply would succeed and be lost.
        waits = f"{ref}, which is being deleted, to go"
        return Step(ref, Action.CREATE, stage=stage_of(ref), entry=entry, waits=waits)
    if found is Ownership.FOREIGN and not inherited:
        return _foreign(writer, wanted, live)

    if ref.group_kind == CRD and found is Ownership.OURS and rollback.passes_over(inputs, wanted):
        return rollback.keep(inputs, writer.desired, wanted, live)
    step = writer.update(wanted, live) if found is Ownership.OURS else writer.adopt(wanted, live, inherited)
    if ref.group_kind == CRD:
        return _crd(inputs, wanted, step, warnings)
    if claims := writer.claims_at_stake(wanted, live):
        return _not_scaled_down(inputs, wanted, step, live, claims, warnings)
    is_finished_job = ref.group_kind == JOB and health.is_finished(live)
    if step.writes and (is_finished_job or any(rule.matches(ref, wanted.body) for rule in inputs.addon.spec.recreate)):
        step = _recreatable(inputs, step, live, found)
    return _with_health(inputs, step, live)


def _not_scaled_down(
    inputs: PlanInput, wanted: Wanted, step: Step, live: Obj, claims: set[Ref], warnings: list[str]
) -> Step:
    """`Writer` has left `replicas` as it is, and applies the rest. Other ordinals cannot be applied in part."""
    why = (
        f"since whenScaled: Delete would then delete {listed(claims)}. "
        "Scale it yourself, set whenScaled to Retain, or list it in allowDelete."
    )
    if scaling.first_ordinal(wanted.body) != scaling.first_ordinal(live):
        return replace(blocker(step.ref, Reason.SCALE_DOWN, f"cannot get other ordinals, {why}"), entry=step.entry)
    warnings.append(f"{step.ref} is not scaled down, {why}")
    action = step.action if step.writes else Action.KEEP
    return _with_health(
        inputs, replace(step, action=action, reason=Reason.SCALE_DOWN, message="keeps its replicas."), live
    )


def _with_health(inputs: PlanInput, step: Step, live: Obj) -> Step:
    """Only a step that writes nothing gets it, since a write makes the live object's health out of date."""
    if step.writes:
        return step
    state = causes.health_of(inputs.observed, step.ref, live, inputs.addon.spec.health_checks)
    entry = step.entry and with_failure(step.entry, live)
    return replace(step, health=state.status, message=step.message or state.why, entry=entry)


def _foreign(writer: Writer, wanted: Wanted, live: Obj) -> Step:
    inputs, ref = writer.inputs, wanted.ref
    if ref.group_kind == CRD and (whole := inputs.observed.get(ref, full=True)):
        return crds.use_as_it_is(inputs, wanted, whole, writer.desired.objects.values(), Reason.FOREIGN)
    if shareable(ref):
        return Step(ref, Action.SKIP, Reason.FOREIGN, f"{holder(live, inputs.owner_labels)}, and is used as it is.")
    message = f"{holder(live, inputs.owner_labels)}. {ways_forward(live, inputs.owner_labels)}"
    return Step(ref, Action.SKIP, Reason.FOREIGN, message, blocking=_would_half_install(inputs))


@guard
def _would_half_install(inputs: PlanInput) -> bool:
    """Promise 3: a foreign object blocks a first install. Once the addon is installed, it is only skipped."""
    return not inputs.installed


def _crd(inputs: PlanInput, wanted: Wanted, step: Step, warnings: list[str]) -> Step:
    if step.body and step.live and "spec" in step.live:
        refusal, dropped = crds.check_update(inputs, step.ref, step.live, step.body)
        warnings += dropped
        return refusal or step
    resource = Resource.of_crd(wanted.body)
    if not step.writes and not all(
        inputs.observed.apis.serves(resource.group_kind, each) for each in resource.versions
    ):
        if cause := causes.of_crd(inputs.observed.get(step.ref, full=True) or {}):
            return replace(step, message=f"cannot be established: {cause.rstrip('.')}.", failed=True)
        return replace(step, waits=f"{step.ref} to be established")
    return step


def _recreatable(inputs: PlanInput, step: Step, live: Obj, found: Ownership) -> Step:
    """Promise 8: only after the server has refused the update, and never what promise 6 keeps."""
    assert step.entry
    if _must_not_be_recreated(inputs, step.entry, live):
        return step
    if found is Ownership.OURS and uid(live) in inputs.observed.feedback.immutable:
        deletion = replace(removal.delete(step.ref, live, step.entry), stage=step.stage, message="is recreated.")
        return cascade.spare_dependents(inputs, [deletion], {}).steps[0]
    return replace(step, recreatable=True)


@guard
def _must_not_be_recreated(inputs: PlanInput, entry: Entry, live: Obj) -> bool:
    # What the source said until now counts too: the data in the object was written under it.
    old = inputs.entries.get(entry.ref)
    return bool(keep.forbids_replacing(inputs, entry, live) or (old and old.keep))
