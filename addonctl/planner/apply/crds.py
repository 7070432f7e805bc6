"""Promise 7: a CRD's update loses nothing, and promise 3: a foreign CRD is good enough."""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from addonctl.model.apis import Resource
from addonctl.model.guard import guard
from addonctl.model.objects import Obj, Ref, dig, version_of
from addonctl.model.results import Action, Reason
from addonctl.planner.apply import schemas
from addonctl.planner.objects.desired import Wanted
from addonctl.planner.owners import ownership
from addonctl.planner.plan import PlanInput, Step, blocker, listed


@dataclass(frozen=True, slots=True)
class _Erased:
    """Tells which of a stored resource's values a new schema would erase."""

    versions: tuple[str, str]
    old: Obj = field(compare=False)
    new: Obj = field(compare=False)

    def __call__(self, resource: Obj) -> list[str]:
        return list(schemas.erased(resource, self.old, self.new))


def check_update(inputs: PlanInput, ref: Ref, live: Obj, body: Obj) -> tuple[Step | None, list[str]]:
    """The step that blocks this update, if it must not happen, and warnings."""
    if gone := _dropped_stored_versions(live, body):
        message = (
            f"would lose {listed(gone)}, in which resources may be stored. "
            "Migrate them and remove that from status.storedVersions first."
        )
        return blocker(ref, Reason.STORED_VERSION, message), []

    resource = Resource.of_crd(live)
    unserved = set(resource.versions) - set(Resource.of_crd(body).versions)
    warnings = [f"{ref} no longer serves {listed(unserved)}."] if unserved else []
    narrowed = list(_narrowed_schemas(live, body))
    if narrowed and not resource.versions:
        message = "serves no version, so its stored resources cannot be checked. Serve one first."
        return blocker(ref, Reason.DATA_LOSS, message), []
    warnings += [f"{ref} drops {listed(fields)} from {erased.versions[1]}." for erased, fields in narrowed if fields]
    losses = _erased_values(inputs, resource, [erased for erased, _ in narrowed])
    if not losses:
        return None, warnings
    what = listed(f"{listed(held)} of {holder}" for holder, held in losses.items())
    if ref.name in inputs.addon.spec.allow_crd_data_loss:
        return None, [f"{ref} erases {what}, as allowCrdDataLoss permits."]
    message = f"would erase {what}. Remove those values, or list {ref.name} in allowCrdDataLoss."
    return blocker(ref, Reason.DATA_LOSS, message), []


@guard
def _dropped_stored_versions(live: Obj, body: Obj) -> list[str]:
    new = schemas.by_version(body)
    return [version for version in dig(live, "status", "storedVersions") or () if version not in new]


def _narrowed_schemas(live: Obj, body: Obj) -> Iterator[tuple[_Erased, list[str]]]:
    """Each change from an old to a new schema that may erase values, and the fields that it drops."""
    old, new = schemas.by_version(live), schemas.by_version(body)
    for before, after in _compared(live, body):
        if schemas.may_erase(old[before], new[after]):
            yield _Erased((before, after), old[before], new[after]), list(schemas.dropped(old[before], new[after]))


@guard
def _erased_values(inputs: PlanInput, resource: Resource, changes: Iterable[_Erased]) -> dict[Ref, set[str]]:
    """For each stored resource that these changes of schema would take values from, the paths of those values."""
    losses = dict[Ref, set[str]]()
    for erased in changes:
        before, _ = erased.versions
        version = before if before in resource.versions else resource.versions[0]
        stored = inputs.observed.list(resource.group_kind, full=True, version=version, reduce=erased)
        for holder, held in stored.items():
            losses.setdefault(holder, set()).update(held)
    return losses


def _compared(live: Obj, body: Obj) -> Iterator[tuple[str, str]]:
    """The pairs of an old and a new version between which a resource is pruned."""
    old, new = schemas.by_version(live), schemas.by_version(body)
    yield from ((version, version) for version in old if version in new)
    stored = schemas.storage_version(body)
    # Without a webhook, the next write of a resource just stores it under the new version's schema.
    if dig(body, "spec", "conversion", "strategy") != "Webhook" and stored not in (
        "",
        schemas.storage_version(live),
    ):
        yield from ((version, stored) for version in dig(live, "status", "storedVersions") or () if version in old)


def use_as_it_is(inputs: PlanInput, crd: Wanted, live: Obj, wanted: Iterable[Wanted], reason: Reason) -> Step:
    """The step for a CRD that exists and is not ours to write."""
    have, want = schemas.by_version(live), schemas.by_version(crd.body)
    served, resource = Resource.of_crd(live).versions, Resource.of_crd(crd.body)
    lacking = [version for version in resource.versions if version not in served]
    for version in resource.versions:
        lacking += schemas.dropped(want[version], have[version]) if version in served else ()
    whose = (
        "is left to others by crds: external"
        if reason is Reason.EXTERNAL
        else ownership.holder(live, inputs.owner_labels)
    )
    if not lacking:
        return Step(crd.ref, Action.SKIP, reason, f"{whose}, and is used as it is.")
    if unmet := first_unmet_need(crd, live, wanted):
        message = f"{whose}, and lacks {listed(unmet[1])}, which {unmet[0]} needs. Upgrade or adopt the CRD."
        return blocker(crd.ref, Reason.OUTDATED, message)
    message = f"{whose}, and is used as it is although it lacks {listed(set(lacking), 3)}. Upgrade or adopt it."
    return Step(crd.ref, Action.SKIP, Reason.OUTDATED, message)


def first_unmet_need(crd: Wanted, live: Obj, wanted: Iterable[Wanted]) -> tuple[Ref, list[str]] | None:
    """A rendered resource that fits the source's copy of the CRD and not the cluster's, and what that lacks."""
    have, want = schemas.by_version(live), schemas.by_version(crd.body)
    served, kind = Resource.of_crd(live).versions, Resource.of_crd(crd.body).group_kind
    needs = ((e.ref, _needed_but_lacking(e.body, served, want, have)) for e in wanted if e.ref.group_kind == kind)
    return next((each for each in needs if each[1]), None)


@guard
def _needed_but_lacking(
    body: Obj, served: Container[str], want: Mapping[str, Obj], have: Mapping[str, Obj]
) -> list[str]:
    """The version or the fields of a rendered resource that are in the source's CRD, but not in the cluster's."""
    version = version_of(body)
    if version not in served:
        return [version]
    return list(schemas.erased(body, want.get(version, {}), have[version]))
