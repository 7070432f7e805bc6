"""A chart's hooks: once for a revision, one at a time, by weight and delete policy.

Progress is in the inventory, so a pass never has to stay for a Job, and can be killed at any point.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from addonctl.model.guard import guard
from addonctl.model.inventory import Entry
from addonctl.model.objects import JOB, POD, Obj, Ref, annotations, dig, terminating, uid
from addonctl.model.results import Action, Reason
from addonctl.planner import causes, health
from addonctl.planner.apply.writes import Writer
from addonctl.planner.delete import cascade, keep, removal
from addonctl.planner.diff import others, paths
from addonctl.planner.objects.desired import Desired, Wanted
from addonctl.planner.owners.ownership import Ownership, holder, ownership_of, ways_forward
from addonctl.planner.plan import EXTENSIONS, PlanInput, Stage, Step, blocker

_STARTED, _DONE, _FAILED = "started", "done", "failed"
_RUN_TO_COMPLETION = (JOB, POD)
_TTL = ("spec", "ttlSecondsAfterFinished")
# Helm's order for hooks of one weight, as far as one needs another.
_FIRST = ("ServiceAccount", "Secret", "ConfigMap", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding")


@dataclass(slots=True)
class HookPlan:
    steps: list[Step] = field(default_factory=list)
    progress: dict[str, str] = field(default_factory=dict)


def plan(writer: Writer, steps: Iterable[Step]) -> HookPlan:
    """`steps` are those for the addon's other objects."""
    inputs, desired = writer.inputs, writer.desired
    earlier = inputs.inventory.hooks if inputs.inventory else {}
    hooks = HookPlan(progress={key: state for key, state in earlier.items() if key.startswith(desired.revision)})
    kind = "upgrade" if inputs.installed else "install"
    events = {f"pre-{kind}": Stage.PRE_HOOKS, f"post-{kind}": Stage.POST_HOOKS}
    if runs_no_hook(inputs, desired):
        return HookPlan()
    if inputs.inventory and inputs.inventory.installed and inputs.inventory.revision == desired.revision:
        repair = f"{desired.revision} repair"
        if not (desired.hooks and (repair in hooks.progress or any(map(needs_its_hook_again, steps)))):
            return HookPlan()
        # A hook for upgrades is made to run more than once.
        listed = {event for each in desired.hooks.values() for event in each.hook_events} & set(inputs.addon.spec.hooks)
        events = {"post-upgrade" if "post-upgrade" in listed else "post-install": Stage.POST_HOOKS}
        hooks.progress[repair] = _STARTED
    for event, stage in events.items():
        if event in inputs.addon.spec.hooks and hooks.progress.get(f"{desired.revision} {event}") != _DONE:
            due = list(_event(writer, event, hooks.progress, due=bool(hooks.steps)))
            hooks.steps += [replace(step, stage=stage) for step in due]
    return hooks


@guard
def runs_no_hook(inputs: PlanInput, desired: Desired) -> bool:
    """An older revision's upgrade hooks would migrate data, or write CRDs, as if that revision were the newer one.

    So they do not run for a rotated Secret either, while that revision stays.
    """
    if not (inputs.inventory and inputs.installed and inputs.circumstances.rolled_back):
        return False
    return inputs.circumstances.rolling_back or inputs.inventory.revision != desired.revision


@guard
def needs_its_hook_again(step: Step) -> bool:
    """Whether it puts back a webhook or an APIService whose `caBundle` neither the source nor an injector fills."""
    if not (step.action is Action.CREATE and step.reason is Reason.DRIFT and step.body):
        return False
    return step.ref.group_kind in EXTENSIONS and others.lacks_ca_bundle(step.ref, step.body)


def skipped(desired: Desired) -> Iterator[Step]:
    for ref, events in desired.skipped_hooks.items():
        runnable = "install" in events or "upgrade" in events
        advice = "List the event in spec.hooks to run it." if runnable else "Such hooks are never run."
        yield Step(ref, Action.SKIP, Reason.HOOK, f"is a hook for {events}. {advice}")


def _order(hook: Wanted) -> tuple[int, str, int]:
    weight = annotations(hook.body).get("helm.sh/hook-weight", "").strip()
    number = int(weight) if weight.removeprefix("-").isdecimal() else 0
    return number, hook.ref.name, _FIRST.index(hook.ref.kind) if hook.ref.kind in _FIRST else len(_FIRST)


def _policies(hook: Wanted) -> set[str]:
    listed = annotations(hook.body).get("helm.sh/hook-delete-policy", "before-hook-creation")
    return {each.strip() for each in listed.split(",")} | (
        {"hook-succeeded"} if dig(hook.body, *_TTL) is not None else set()
    )


def _event(writer: Writer, event: str, progress: dict[str, str], *, due: bool) -> Iterator[Step]:
    """The one step that is due, and for the hooks after it, steps that only announce them."""
    inputs, prefix = writer.inputs, f"{writer.desired.revision} {event}"
    every = (*writer.desired.hooks.values(), *writer.desired.namesakes)
    hooks = sorted((each for each in every if event in each.hook_events), key=_order)
    for hook in hooks:
        key, live = f"{prefix} {hook.ref}", inputs.observed.get(hook.ref, full=True)
        if progress.get(key) == _DONE:
            continue
        if live and ownership_of(live, inputs.entries.get(hook.ref), inputs.owner_labels) is Ownership.FOREIGN:
            yield blocker(
                hook.ref,
                Reason.FOREIGN,
                f"{holder(live, inputs.owner_labels)}. {ways_forward(live, inputs.owner_labels)}",
            )
        elif due:
            yield Step(hook.ref, Action.CREATE, Reason.HOOK, f"runs for {event}.", waits=f"the {event} hooks")
        elif step := _advance(writer, hook, live, key, progress):
            due = True
            yield replace(step, reason=step.reason or Reason.HOOK, message=step.message or f"runs for {event}.")
    if due:
        return
    finished = _delete_succeeded(inputs, hooks)
    yield from finished
    if not finished:
        progress[prefix] = _DONE


def _delete_succeeded(inputs: PlanInput, hooks: Iterable[Wanted]) -> list[Step]:
    """Once all hooks of an event are done, the deletes that their policies ask for."""
    steps = [step for hook in hooks if "hook-succeeded" in _policies(hook) for step in _deletion(inputs, hook)]
    return [replace(step, reason=step.reason or Reason.HOOK) for step in steps]


def _deletion(inputs: PlanInput, hook: Wanted) -> list[Step]:
    """Its delete, unless it is absent or a promise protects it."""
    live, entry = inputs.observed.get(hook.ref, full=True), inputs.entries.get(hook.ref)
    if (
        not (live and entry)
        or ownership_of(live, entry, inputs.owner_labels) is not Ownership.OURS
        or keep.forbids_replacing(inputs, entry, live)
    ):
        return []
    return cascade.spare_dependents(inputs, [removal.delete(hook.ref, live, replace(entry, uid=uid(live)))], {}).steps


def _advance(writer: Writer, hook: Wanted, live: Obj | None, key: str, progress: dict[str, str]) -> Step | None:
    """The next step for one hook, or None once it is done."""
    inputs, ref = writer.inputs, hook.ref
    waits = f"the hook {ref}"
    if live is None:
        progress[key] = _STARTED
        step = writer.create(hook)
        # A TTL could remove the Job before anyone has seen how it ended. It is deleted on success instead.
        return replace(step, body=paths.put(step.body, _TTL, paths.ABSENT), waits=waits)
    entry = inputs.entries.get(ref)
    if entry is None or ownership_of(live, entry, inputs.owner_labels) is Ownership.LABELLED:
        step = writer.adopt(hook, live, None)
        return replace(step, body=None, waits=waits)
    if (key not in progress or terminating(live)) and (removing := _remove_earlier_run(inputs, hook, live)):
        return removing
    if ref.group_kind not in _RUN_TO_COMPLETION:
        step = writer.update(hook, live)
        progress[key] = _STARTED if step.writes else _DONE
        return replace(step, waits=waits) if step.writes else None
    outcome = health.job(live) if ref.group_kind == JOB else _pod(live)
    if outcome.status == health.READY:
        progress[key] = _DONE
        return None
    cause = causes.of_workload(inputs.observed, ref, live)
    if outcome.status == health.PROGRESSING:
        waits = f"{waits} to finish{cause}"
        return Step(ref, Action.UNCHANGED, live=live, entry=entry, waits=waits, health=outcome.status)
    progress[key] = _FAILED
    return _failure(inputs, hook, entry, outcome._replace(why=outcome.why + cause))


def _remove_earlier_run(inputs: PlanInput, hook: Wanted, live: Obj) -> Step | None:
    """The delete of a hook's existing object, or what blocks that. None if the object can be updated in place."""
    runs = hook.ref.group_kind in _RUN_TO_COMPLETION
    if (runs or "before-hook-creation" in _policies(hook) or terminating(live)) and (gone := _deletion(inputs, hook)):
        return gone[0]
    if runs:
        message = "is a hook that must run again, but a keep annotation forbids replacing it. Delete it."
        return blocker(hook.ref, Reason.KEEP_POLICY, message)
    return None


def _failure(inputs: PlanInput, hook: Wanted, entry: Entry, outcome: health.Health) -> Step:
    ref = hook.ref
    message = f"is a hook that {outcome.why}."
    if "hook-failed" in _policies(hook) and (gone := _deletion(inputs, hook)):
        return replace(gone[0], message=f"{message} The next pass runs it again.", failed=True)
    advice = f'See "kubectl logs -n {ref.namespace} {ref.kind.lower()}/{ref.name}", then delete it to run it again.'
    return Step(ref, Action.UNCHANGED, message=f"{message} {advice}", entry=entry, failed=True, health=outcome.status)


def _pod(live: Obj) -> health.Health:
    ends = {"Succeeded": health.Health(), "Failed": health.Health(health.FAILED, "failed")}
    return ends.get(dig(live, "status", "phase"), health.Health(health.PROGRESSING))


def spent(inputs: PlanInput, hook: Ref) -> bool:
    """A hook's entry goes with its object, as any other does."""
    entry, live = inputs.entries[hook], inputs.observed.get(hook)
    return bool(entry.uid) if live is None else ownership_of(live, entry, inputs.owner_labels) is Ownership.FOREIGN
