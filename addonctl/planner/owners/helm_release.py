"""Hiding a release's records from Helm, so that it cannot uninstall what addonctl has taken, and showing them again."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from addonctl.model import wellknown
from addonctl.model.guard import guard
from addonctl.model.objects import CONFIG_MAP, SECRET, Obj, Ref, labels
from addonctl.model.results import Action
from addonctl.peers import flux, helm_records
from addonctl.peers.helm_records import OWNER, RETIRED
from addonctl.planner.observed import Observed
from addonctl.planner.owners import gitops
from addonctl.planner.owners.predecessor import Predecessor
from addonctl.planner.plan import PlanInput, Stage, Step


def _selector(release: str) -> str:
    return f"name={release},owner in ({OWNER},{RETIRED})"


def records(observed: Observed, namespace: str, release: str) -> dict[Ref, Obj]:
    selector = _selector(release)
    in_config_maps = observed.list_if_allowed(CONFIG_MAP, namespace, selector=selector) or {}
    return {**in_config_maps, **observed.list(SECRET, namespace, selector=selector)}


def records_anywhere(observed: Observed, release: str) -> Mapping[Ref, Obj]:
    return observed.list_if_allowed(SECRET, selector=_selector(release)) or {}


def records_for(observed: Observed, namespace: str, release: str) -> dict[Ref, Obj]:
    """Of the release whose objects are in this namespace, wherever they were retired."""
    elsewhere = records_anywhere(observed, release).items()
    return records(observed, namespace, release) | {
        ref: live for ref, live in elsewhere if labels(live).get(wellknown.RELEASE_NAMESPACE_LABEL) == namespace
    }


@guard
def has_its_objects_in(observed: Observed, found: Mapping[Ref, Obj], namespaces: set[str]) -> bool:
    """As the latest of these records has it. Two releases in two namespaces can have one name."""
    for ref in helm_records.latest(found).values():
        with suppress(ValueError):
            return helm_records.decode(ref, observed.get(ref, full=True) or {}).get("namespace") in namespaces
    return False


def with_release_of_flux(inputs: PlanInput, predecessor: Predecessor) -> Predecessor:
    """For --from-flux: the release of the HelmRelease that has the addon's release name and namespace, if one has."""
    addon, source = inputs.addon, inputs.addon.spec.source
    if predecessor.helm or not predecessor.flux:
        return predecessor
    wanted = (source and source.helm and source.helm.release_name) or addon.name
    for ref, body in gitops.bodies(inputs.observed, flux.HELM_RELEASE).items():
        (storage, name), namespace = flux.release_of(ref, body)
        if (name, namespace) == (wanted, addon.namespace) and not flux.is_remote(body):
            return replace(predecessor, helm=f"{storage}/{name}")
    return predecessor


def number(inputs: PlanInput, predecessor: Predecessor) -> int:
    """The `.Release.Revision` of what Helm has deployed last."""
    namespace = predecessor.records_namespace or inputs.addon.namespace
    found = map(labels, records(inputs.observed, namespace, predecessor.release).values())
    numbered = [(each.get("status") == "deployed", each.get("version", "")) for each in found]
    return max(((deployed, int(text)) for deployed, text in numbered if text.isdecimal()), default=(True, 1))[1]


def retire(found: Mapping[Ref, Obj], namespaces: set[str]) -> Iterator[Step]:
    """Last, so that an interrupted take-over still finds the release. The records themselves stay."""
    for ref, live in found.items():
        if labels(live).get("owner") == OWNER:
            home = {} if ref.namespace in namespaces else {wellknown.RELEASE_NAMESPACE_LABEL: min(namespaces)}
            patch = {"metadata": {"labels": {"owner": RETIRED} | home}}
            message = "is Helm's record of the release, and is hidden from Helm."
            yield Step(ref, Action.UPDATE, None, message, stage=Stage.POST_HOOKS, live=live, patch=patch)


def restore(found: Mapping[Ref, Obj]) -> Iterator[Step]:
    """First, so that an interrupted release can be run again."""
    patch = {"metadata": {"labels": {"owner": OWNER, wellknown.RELEASE_NAMESPACE_LABEL: None}}}
    message = "is Helm's record of the release, and is shown to Helm again."
    for ref, live in found.items():
        if labels(live)["owner"] == RETIRED:
            yield Step(ref, Action.UPDATE, None, message, stage=Stage.UNBLOCK, live=live, patch=patch)
