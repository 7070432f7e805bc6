"""Promise 3: what must be there, and what must not, before an addon's first write."""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from addonctl.model.addon import Selector
from addonctl.model.apis import Resource
from addonctl.model.guard import guard
from addonctl.model.objects import API_SERVICE, CRD, NAMESPACE, GroupKind, Ref, dig, terminating, version_of
from addonctl.model.results import Action, Reason
from addonctl.model.selectors import matching_all
from addonctl.planner.objects.desired import Desired, Wanted
from addonctl.planner.owners import handover
from addonctl.planner.owners.ownership import Ownership, holder, ownership_of
from addonctl.planner.plan import PlanInput, Step, blocker

_UNWRITTEN = (Action.SKIP, Action.KEEP)


@dataclass(slots=True)
class Needs:
    blockers: dict[Ref, Step] = field(default_factory=dict)
    # What is not there yet, and the sibling that brings it; none for a namespace that is being deleted.
    awaited: dict[str, str | None] = field(default_factory=dict)


def aggregated_groups(desired: Desired) -> set[str]:
    """The API groups that the addon's own server provides, once it runs."""
    services = (each.body for each in desired.objects.values() if each.ref.group_kind == API_SERVICE)
    return {str(dig(body, "spec", "group")) for body in services}


def check(inputs: PlanInput, desired: Desired, wanted: Iterable[Wanted], steps: Mapping[Ref, Step]) -> Needs:
    """Whether each object's kind and namespace exist, or come with this plan or a sibling's."""
    needs, aggregated = Needs(), aggregated_groups(desired)
    own = [Resource.of_crd(each.body) for each in desired.crds if steps[each.ref].action not in _UNWRITTEN]
    supplied = {resource.group_kind: resource.versions for resource in own}
    for each in wanted:
        kind, version = each.ref.group_kind, version_of(each.body)
        served = version in supplied[kind] if kind in supplied else inputs.observed.apis.serves(kind, version)
        if not served and each.ref.group not in aggregated:
            _await_or_block_api(inputs, each, needs)
        elif each.ref.namespace and (each.ref not in steps or steps[each.ref].action is Action.CREATE):
            _require_namespace(inputs, desired, each.ref, needs)
    return needs


@guard
def _await_or_block_api(inputs: PlanInput, wanted: Wanted, needs: Needs) -> None:
    """For an object whose API is not served: the addon waits for the sibling that brings it, or is blocked."""
    kind, api = (wanted.ref.group_kind, version_of(wanted.body)), f"{wanted.body['apiVersion']} {wanted.ref.kind}"
    siblings = handover.enabled_siblings(inputs)
    if giver := next((name for name, supply in siblings if supply and kind in supply.kinds), None):
        needs.awaited[f"the API {api}"] = giver
    else:
        message = f"needs the API {api}, which the cluster does not serve. Install what provides it first."
        needs.blockers[wanted.ref] = blocker(wanted.ref, Reason.MISSING_API, message)


@guard
def _require_namespace(inputs: PlanInput, desired: Desired, ref: Ref, needs: Needs) -> None:
    namespace = Ref(*NAMESPACE, "", ref.namespace)
    if live := inputs.observed.get(namespace):
        if terminating(live):
            needs.awaited[f"{namespace}, which is being deleted, to go"] = None
    elif namespace not in desired.objects:
        for name, supply in handover.enabled_siblings(inputs):
            if supply and (namespace in supply.refs or supply.namespace == ref.namespace):
                needs.awaited[str(namespace)] = name
                return
        message = f"needs {namespace}, which does not exist. Create it, or add it to the source."
        needs.blockers[ref] = blocker(ref, Reason.MISSING_NAMESPACE, message)


def idle_rules(inputs: PlanInput) -> Iterator[str]:
    """A misspelt kind looks like one whose CRD is absent, so it can only be a warning."""
    for rule in inputs.addon.spec.conflicts_with:
        if not _kinds_of(inputs, rule):
            yield f"conflictsWith names the kind {rule.kind}, which the cluster does not serve in that group."


def _kinds_of(inputs: PlanInput, rule: Selector) -> list[GroupKind]:
    return [kind for kind in inputs.observed.apis.resources if kind[1] == rule.kind and rule.group in (None, kind[0])]


@guard
def conflicts(inputs: PlanInput, rendered: Container[Ref]) -> Iterator[Step]:
    """The matches of `conflictsWith` that are not ours. A rendered object is judged as such."""
    for rule in inputs.addon.spec.conflicts_with:
        selector = matching_all(rule.labels)
        for kind in _kinds_of(inputs, rule):
            for ref, live in inputs.observed.list(kind, rule.namespace or "", selector=selector).items():
                judged = ref in rendered and ref.group_kind not in (CRD, NAMESPACE)
                if judged or not rule.matches(ref, live):
                    continue
                if ownership_of(live, inputs.entries.get(ref), inputs.owner_labels) is Ownership.FOREIGN:
                    message = (
                        f"{holder(live, inputs.owner_labels)}, and matches conflictsWith: it is another installation. "
                        "Remove that, or set the addon to unmanaged."
                    )
                    yield Step(ref, Action.SKIP, Reason.CONFLICT, message, blocking=not inputs.installed)
