"""The plans of `adopt` and `release`. They change marks, and never an object's content."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from addonctl.model import wellknown
from addonctl.model.guard import guard
from addonctl.model.inventory import Entry, Inventory, Origin
from addonctl.model.objects import (
    CRD,
    SECRET,
    SERVICE_ACCOUNT,
    Obj,
    Ref,
    annotations,
    labels,
    terminating,
    uid,
)
from addonctl.model.results import Action, Reason
from addonctl.model.text import option
from addonctl.peers import flux
from addonctl.peers.objects import Live
from addonctl.planner.objects import generated
from addonctl.planner.objects.desired import Desired, Wanted
from addonctl.planner.owners import adoption, gitops, helm_release
from addonctl.planner.owners import predecessor as predecessors
from addonctl.planner.owners.gitops import Manager
from addonctl.planner.owners.ownership import Ownership, holder, labelled_by_another, ownership_of, proves, shareable
from addonctl.planner.owners.predecessor import Predecessor
from addonctl.planner.plan import Plan, PlanInput, Step, blocker, listed


def adopt(inputs: PlanInput, desired: Desired, predecessor: Predecessor) -> Plan:
    observed, release = inputs.observed, predecessor.release
    candidates = [each for each in (*desired.objects.values(), *desired.hooks.values()) if not each.implicit]
    namesakes = of_a_namesake(inputs, [each.ref for each in candidates], release)
    found = {
        each.ref: (each, step)
        for each in candidates
        if (step := _adopt(inputs, desired, each, release, is_namesakes=each.ref in namesakes))
    }
    taken = {
        ref: Live.of(ref, observed.get(ref) or {}, observed.apis) for ref, (_, step) in found.items() if step.entry
    }
    managers = gitops.managers_of(observed, list(taken.values()), {(inputs.addon.namespace, release)})
    rendered = [found[ref][0].body for ref in taken]
    steps = [
        _without_marks(inputs, step, gitops.without_marks(taken[ref], wanted.body, managers)) if ref in taken else step
        for ref, (wanted, step) in found.items()
    ]
    refusal = predecessors.refusal(observed, predecessor, managers, rendered) or _mismatch(predecessor, managers, steps)
    if refusal:
        return Plan(refusal=refusal)
    base = inputs.inventory or Inventory(inputs.owner_labels.addon)
    inventory = replace(base, crds=tuple(sorted({*base.crds, *(each.ref.name for each in desired.crds)})))
    plan = Plan(tuple(steps), inventory, warnings=tuple(predecessors.warnings(observed, managers, rendered)))
    if release:
        return _from_helm(inputs, desired, predecessor, plan, inventory)
    releases = {annotations(step.live).get(wellknown.HELM_RELEASE) for step in steps if step.live} - {None}
    warning = f'"helm uninstall {listed(releases)}" would still delete these objects. Give {option("from_helm")}.'
    return replace(plan, warnings=(warning, *plan.warnings)) if releases else plan


@guard
def of_a_namesake(inputs: PlanInput, refs: Sequence[Ref], release: str) -> set[Ref]:
    """Where the addon's namespace has this release: the objects of a release of that name in another namespace."""
    marks = {ref: annotations(inputs.observed.get(ref) or {}) for ref in refs}
    homes = {
        ref: each.get(wellknown.HELM_NAMESPACE, inputs.addon.namespace)
        for ref, each in marks.items()
        if each.get(wellknown.HELM_RELEASE) == release
    }
    others = {ref for ref, home in homes.items() if home != inputs.addon.namespace}
    return others if len(others) < len(homes) else set()


def _mismatch(predecessor: Predecessor, managers: Sequence[Manager], steps: Sequence[Step]) -> str:
    """Why the objects are not those of the tool that was named."""
    if not any(step.action is Action.ADOPT for step in steps):
        return ""
    if predecessor.argocd and not any(each.tool == "argocd" for each in managers):
        return (
            "no Application that can be seen here tracks its objects. One in another cluster may track them by a "
            "chart's own label. Make sure that none does, and then run a plain adopt."
        )
    if not predecessor.flux:
        return ""
    if not (predecessor.helm or any(each.tool == "flux" for each in managers)):
        return "none of the objects that the addon renders has Flux's labels. Check its source and namespace."
    for each in (each for each in managers if each.body and each.ref.group_kind == flux.HELM_RELEASE):
        (_, name), namespace = flux.release_of(each.ref, each.body or {})
        if name != predecessor.release:
            return f'{each.ref} has the release "{name}" in {namespace}. Give the addon that releaseName and namespace.'
    return ""


@guard
def _without_marks(inputs: PlanInput, step: Step, marks: Obj) -> Step:
    """Flux and Argo CD delete only what has their marks. An object that is ours already can have got them back."""
    if not marks:
        return step
    meta = step.patch["metadata"] if step.patch else {}
    patch = {"metadata": meta | {part: meta.get(part, {}) | keys for part, keys in marks.items()}}
    if step.patch:
        return replace(step, patch=patch)
    message = "has another tool's marks, which are removed."
    return replace(step, action=Action.UPDATE, message=message, live=inputs.observed.get(step.ref), patch=patch)


def _from_helm(inputs: PlanInput, desired: Desired, predecessor: Predecessor, plan: Plan, inventory: Inventory) -> Plan:
    """The adoption's steps, followed by those that hide the release from Helm."""
    observed, release = inputs.observed, predecessor.release
    marks = (annotations(step.live) for step in plan.steps if step.live)
    homes = {
        each.get(wellknown.HELM_NAMESPACE, inputs.addon.namespace)
        for each in marks
        if each.get(wellknown.HELM_RELEASE) == release
    } or {inputs.addon.namespace}
    stores = {predecessor.records_namespace} - {""} or homes
    records = {
        ref: live for each in sorted(stores) for ref, live in helm_release.records(observed, each, release).items()
    }
    if not records:
        others = {f"{ref.namespace}/{release}" for ref in helm_release.records_anywhere(observed, release)}
        hint = f"Its records' namespace comes first, as in {listed(others)}." if others else 'See "helm list -A".'
        return Plan(refusal=f'there is no Helm release "{release}" in {listed(stores)}. {hint}')
    is_another = stores != homes and not helm_release.has_its_objects_in(observed, records, homes)
    if is_another or not any(step.entry for step in plan.steps):
        advice = "Check releaseName and namespace."
        return Plan(refusal=f'the addon renders no object of the Helm release "{predecessor.helm}". {advice}')
    inventory = replace(inventory, number=helm_release.number(inputs, predecessor), release=(min(homes), release))
    # As installed at this revision, so that the chart's install hooks do not run again.
    steps = (*plan.steps, *helm_release.retire(records, homes))
    return replace(plan, steps=steps, inventory=inventory, revision=desired.revision)


def _adopt(inputs: PlanInput, desired: Desired, wanted: Wanted, release: str, *, is_namesakes: bool) -> Step | None:
    ref = wanted.ref
    live, old = inputs.observed.get(ref), inputs.entries.get(ref)
    if live is None or terminating(live) or (ref.group_kind == SERVICE_ACCOUNT and ref.name == "default"):
        return None
    if ownership_of(live, old, inputs.owner_labels) is Ownership.OURS:
        return Step(ref, Action.UNCHANGED, entry=old)
    found = annotations(live).get(wellknown.HELM_RELEASE)
    if labelled_by_another(live, inputs.owner_labels) or is_namesakes or (release and found not in (None, release)):
        if shareable(ref):
            return Step(ref, Action.SKIP, Reason.FOREIGN, f"{holder(live, inputs.owner_labels)}, and is used as it is.")
        return blocker(ref, Reason.FOREIGN, f"{holder(live, inputs.owner_labels)}. Release it there first.")
    entry = replace(
        old if old and proves(old, live, inputs.owner_labels) else Entry(ref, Origin.ADOPTED),
        uid=uid(live),
        digest="",
        keep=wanted.keep,
        generated=(ref.group_kind == SECRET and desired.lookups)
        or not all(map(generated.is_checksum, wanted.generated)),
        hook=bool(wanted.hook_events),
    )
    patch = _with_source_marks(adoption.take(live, wanted.body, inputs.owner_labels), live, wanted)
    note = " It will be upgraded, and never deleted." if ref.group_kind == CRD else ""
    return Step(
        ref, Action.ADOPT, None, f"{holder(live, inputs.owner_labels)}.{note}", live=live, patch=patch, entry=entry
    )


def _with_source_marks(patch: Obj, live: Obj, wanted: Wanted) -> Obj:
    """Also a CRD's keep annotations, and not the label that Helm adds, so that the first pass has nothing to change."""
    meta, own = patch["metadata"], annotations(wanted.body)
    if wanted.ref.group_kind == CRD:
        held = annotations(live)
        stamps = {key: own[key] for key in wellknown.KEEP_ANNOTATIONS if key in own and held.get(key) != own[key]}
        meta = adoption.with_annotations(meta, stamps)
    if labels(live).get(wellknown.HELM_MANAGED_BY) == "Helm" and wellknown.HELM_MANAGED_BY not in labels(wanted.body):
        meta = meta | {"labels": meta["labels"] | {wellknown.HELM_MANAGED_BY: None}}
    return {"metadata": meta}


def release(inputs: PlanInput) -> Plan:
    patches = {ref: (live, adoption.give_back(live, inputs.owner_labels)) for ref, live in _labelled(inputs)}
    return Plan(tuple(_released(ref, *each) for ref, each in patches.items()))


def release_to_helm(inputs: PlanInput) -> Plan:
    if inputs.inventory is None:
        return Plan()
    if (found := inputs.inventory.release or _retired_release(inputs)) is None:
        advice = f"Apply a change to its chart first, or omit {option('to_helm')}."
        return Plan(refusal=f"its inventory names no Helm release. {advice}")
    records = helm_release.records_for(inputs.observed, *found)
    steps = list(helm_release.restore(records))
    for ref, live in _labelled(inputs):
        steps.append(_released(ref, live, adoption.give_to_helm(live, inputs.owner_labels, *found)))
    unknown = f'Helm has no record of "{found[1]}", so the next command is "helm upgrade --install".'
    return Plan(tuple(steps), warnings=() if records else (unknown,))


def _retired_release(inputs: PlanInput) -> tuple[str, str] | None:
    """For an inventory that names none: one of the addon's name that was retired where the addon has objects."""
    name, namespaces = inputs.owner_labels.addon, sorted({ref.namespace for ref in inputs.entries} - {""})
    return next(
        ((namespace, name) for namespace in namespaces if helm_release.records(inputs.observed, namespace, name)), None
    )


def _labelled(inputs: PlanInput) -> Iterator[tuple[Ref, Obj]]:
    own = inputs.owner_labels
    for ref in inputs.entries:
        live = inputs.observed.get(ref)
        if live and labels(live).get(wellknown.ADDON_LABEL) == own.addon and not labelled_by_another(live, own):
            yield ref, live


def _released(ref: Ref, live: Obj, patch: Obj) -> Step:
    return Step(ref, Action.UPDATE, Reason.RELEASED, live=live, patch=patch)
