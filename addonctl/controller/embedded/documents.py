"""The addons and the rollout settings that a host gives, and what they make of each of its clusters."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from addonctl.controller.embedded.clusters import HostedCluster
from addonctl.engine.request import check_names
from addonctl.fleet import tailoring
from addonctl.fleet.toggles import MANAGEMENT, ClusterObject, Selection, Toggle
from addonctl.library import arguments
from addonctl.library.arguments import AddonDocuments
from addonctl.model import documents
from addonctl.model.addon import Addon
from addonctl.model.assignment import ReconcileRequests
from addonctl.model.errors import InvalidInput
from addonctl.model.fleet import Fleet, FleetAddon
from addonctl.model.inventory import EMBEDDED_DRIVER
from addonctl.model.objects import Obj
from addonctl.model.schema import API_VERSION
from addonctl.model.state import State
from addonctl.model.yamlio import Document


@dataclass(frozen=True, slots=True)
class HostedDocuments:
    addons: Mapping[str, Addon]
    # For a host that has rollouts: its settings as it gave them, and as a Fleet with an entry for each addon.
    settings: Obj | None = None
    fleet: Fleet | None = None
    # The addons that it has had before. A cluster may go on naming them.
    former: frozenset[str] = field(default_factory=frozenset)

    def replaced(
        self, addons: AddonDocuments, settings: Mapping[str, Any] | None, fleet_name: str
    ) -> "HostedDocuments":
        """Raises InvalidInput. Without `settings`, the present ones stay."""
        found = arguments.by_name(addons)
        former = self.former.union(self.addons).difference(found)
        given = self.settings if settings is None else arguments.as_json(settings, "the fleet's settings")
        if given is None:
            return HostedDocuments(found, former=former)
        # A stored revision has no folder that its relative paths could start at.
        found = arguments.by_name(each.to_dict() for each in found.values())
        return HostedDocuments(found, given, _fleet(fleet_name, given, found, former), former)

    def selection(self, cluster: HostedCluster) -> Selection:
        toggles = {name: self._toggle(cluster, name) for name in self.addons}
        if self.fleet is None:
            return Selection(EMBEDDED_DRIVER, toggles)
        seen = ClusterObject(cluster.labels, json.dumps({"metadata": {"name": cluster.name, "labels": cluster.labels}}))
        return Selection(
            EMBEDDED_DRIVER, toggles, self.fleet.spec.rollout.stage_of(cluster.labels), seen, self.fleet.name
        )

    def _toggle(self, cluster: HostedCluster, name: str) -> Toggle:
        state, asked, entry = State.UNMANAGED, requests_of(cluster), self.fleet.entry(name) if self.fleet else None
        try:
            state = self._state(cluster, name, entry)
            for part in ("states", "values"):
                check_names(self.addons, dict.fromkeys(getattr(cluster, part).keys() - self.former), part)
            if state is State.UNMANAGED:
                return Toggle(reconcile=asked, entry=entry)
            if isinstance(values := cluster.values.get(name, {}), InvalidInput):
                raise InvalidInput(str(values))
        except InvalidInput as error:
            return Toggle(state, problem=str(error), reconcile=asked, entry=entry)
        return Toggle(state, values, supplied={"the provider": bool(values)}, reconcile=asked, entry=entry)

    def _state(self, cluster: HostedCluster, name: str, entry: FleetAddon | None) -> State:
        state = cluster.states.get(name)
        if self.fleet and cluster.name == MANAGEMENT:
            raise InvalidInput(f'rollouts keep the name "{MANAGEMENT}" for themselves. Give the cluster another.')
        if cluster.problem or isinstance(state, InvalidInput):
            raise InvalidInput(cluster.problem or str(state))
        wanted = state if isinstance(state, State) else entry.default if entry else State.UNMANAGED
        return State.DISABLED if cluster.removing and wanted is State.ENABLED else wanted


def requests_of(cluster: HostedCluster) -> ReconcileRequests:
    """A new generation gets a pass, and so a result, even if nothing else has changed."""
    return ReconcileRequests("" if cluster.generation is None else str(cluster.generation), str(cluster.request))


def generation_of(requests: ReconcileRequests) -> int | None:
    return int(requests.addon) if requests.addon else None


def _fleet(name: str, settings: Obj, addons: Mapping[str, Addon], former: frozenset[str]) -> Fleet:
    if "clusters" in settings:
        raise InvalidInput('fleet: leave "clusters" out, since the host gives those.')
    spec = settings | {"clusters": {"provider": "secrets"}}
    document = {"apiVersion": API_VERSION, "kind": "Fleet", "metadata": {"name": name}, "spec": spec}
    fleet = documents.validate(Fleet, Document(document, "fleet", 0))
    given = {each.name: each for each in fleet.spec.addons if each.name not in former}
    check_names(addons, given, "a fleet's settings")
    for entry in given.values():
        if entry.state_from:
            raise InvalidInput(f'fleet: leave the stateFrom of "{entry.name}" out, since each cluster has its states.')
        tailoring.check(addons[entry.name], entry)
    entries = [given.get(each) or FleetAddon.model_validate({"name": each}) for each in addons]
    return fleet.model_copy(update={"spec": fleet.spec.model_copy(update={"addons": entries})})
