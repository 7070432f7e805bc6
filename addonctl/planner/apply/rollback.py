"""A rollback keeps the newer CRDs, since stored resources may use what only those have."""

from dataclasses import replace

from addonctl.model.apis import Resource
from addonctl.model.guard import guard
from addonctl.model.objects import Obj
from addonctl.model.results import Action, Reason
from addonctl.planner.apply import crds
from addonctl.planner.objects.desired import Desired, Wanted, content_digest
from addonctl.planner.plan import PlanInput, Step, blocker, listed


@guard
def passes_over(inputs: PlanInput, crd: Wanted) -> bool:
    """Whether the source's copy of this CRD is one that a rollback brings, or has brought."""
    entry = inputs.entries.get(crd.ref)
    if entry is None or entry.digest == crd.digest:
        return False
    return inputs.circumstances.rolling_back or entry.passed_over == _lasting_digest(crd)


def _lasting_digest(crd: Wanted) -> str:
    """A generated `caBundle` differs with each render."""
    return content_digest(crd.body, (*crd.left, *crd.generated))


def keep(inputs: PlanInput, desired: Desired, crd: Wanted, live: Obj) -> Step:
    entry = replace(inputs.entries[crd.ref], passed_over=_lasting_digest(crd), kept=None)
    whole = inputs.observed.get(crd.ref, full=True)
    if whole and (lacking := _lacking(desired, crd, whole)):
        message = f"is newer, and no longer has {lacking}. Serve that again, or go to a revision that does without it."
        return replace(blocker(crd.ref, Reason.NEWER, message), entry=entry)
    message = "stays as it is, since a rollback keeps the newer CRDs."
    return Step(crd.ref, Action.KEEP, Reason.NEWER, message, live=live, entry=entry)


@guard
def _lacking(desired: Desired, crd: Wanted, live: Obj) -> str:
    """What the older objects need of it."""
    if found := crds.first_unmet_need(crd, live, desired.objects.values()):
        return f"{listed(found[1])}, which {found[0]} needs"
    known = Resource.of_crd(crd.body).versions
    if known and not set(known) & set(Resource.of_crd(live).versions):
        return f"{listed(known)}, which is all that the older workloads know"
    return ""
