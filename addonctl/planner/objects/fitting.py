"""The parts of a body that depend on the cluster: the order of what has none, and the nulls that a schema allows."""

from dataclasses import replace

from addonctl.model.guard import guard
from addonctl.model.objects import CRD, Obj, Ref, version_of
from addonctl.planner.objects import nulls, ordering
from addonctl.planner.objects.desired import Desired, Wanted, content_digest
from addonctl.planner.plan import PlanInput


def fitted(inputs: PlanInput, desired: Desired) -> Desired:
    same_input = inputs.inventory is not None and inputs.inventory.revision == desired.revision
    objects = dict(desired.objects)
    for ref, wanted in desired.objects.items():
        entry = inputs.entries.get(ref)
        # An earlier release dropped every null. What it has applied stays as it is until the input changes.
        if wanted.nulls and not (same_input and entry and entry.digest == wanted.digest):
            wanted = _with_nulls(inputs, desired, wanted)
        if entry and entry.digest != wanted.digest and (same_input or wanted.unordered):
            wanted = in_live_order(inputs, wanted, entry.digest if same_input else "")
        objects[ref] = wanted
    return replace(desired, objects=objects)


def _with_nulls(inputs: PlanInput, desired: Desired, wanted: Wanted) -> Wanted:
    names = wanted.ref.group, wanted.ref.kind
    own = (each for each in desired.crds if (each.body["spec"]["group"], each.body["spec"]["names"]["kind"]) == names)
    crd, resource = next(own, None), inputs.observed.apis.resources.get(wanted.ref.group_kind)
    definition = crd.body if crd else None
    if resource and not (crd and crd.ref in inputs.entries):
        definition = inputs.observed.get(Ref(*CRD, "", resource.crd_name), full=True)
    return _with_body(wanted, nulls.restored(wanted.body, wanted.nulls, definition)) if definition else wanted


@guard
def in_live_order(inputs: PlanInput, wanted: Wanted, applied_digest: str) -> Wanted:
    """Two renders may agree on an order by chance. So any order goes, if that gives what this input gave before."""
    if any(isinstance(segment, int) for path in wanted.generated for segment in path):
        return wanted
    live = inputs.observed.get(wanted.ref, full=True, version=version_of(wanted.body))
    places = list(ordering.shuffled(wanted.body, live))
    anywhere = _with_body(wanted, ordering.in_order_of(wanted.body, live, places))
    if anywhere.digest == applied_digest:
        return anywhere
    return _with_body(wanted, ordering.in_order_of(wanted.body, live, [e for e in places if e in wanted.unordered]))


def _with_body(wanted: Wanted, body: Obj) -> Wanted:
    return wanted if body is wanted.body else replace(wanted, body=body, digest=content_digest(body, wanted.left))
