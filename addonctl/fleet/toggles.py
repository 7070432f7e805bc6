"""What one cluster object says to one Fleet."""

import difflib
import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from addonctl import crashes
from addonctl.fleet.providers import Provider
from addonctl.model import expressions, nesting
from addonctl.model.assignment import ReconcileRequests
from addonctl.model.errors import InvalidInput
from addonctl.model.fleet import Fleet, FleetAddon
from addonctl.model.objects import SECRET, Obj, Ref, annotations, dig, digest, labels, terminating
from addonctl.model.source import keys_of
from addonctl.model.state import State
from addonctl.peers import kkp

PAUSED, UNREADY, DELETING = IDLE = ("paused", "unready", "deleting")
UNREACHABLE = "unreachable"
# The management cluster, in metrics and logs.
MANAGEMENT = "in-cluster"
_OBJECT_NAME = re.compile(r"(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")


@dataclass(frozen=True, slots=True)
class Toggle:
    state: State = State.UNMANAGED
    values: Mapping[str, Any] = field(default_factory=dict, repr=False)
    # Why it could not be read. Nothing is changed then.
    problem: str = ""
    # For each place that `values` are taken from: whether it has a value now.
    supplied: Mapping[str, bool] = field(default_factory=dict)
    # The text of the annotation that asks for new generated values.
    regenerate: str = ""
    # The problem is the Fleet's entry, and not this cluster.
    invalid: bool = False
    # A Fleet's entry as it is now.
    entry: FleetAddon | None = field(default=None, compare=False, repr=False)
    reconcile: ReconcileRequests = field(default_factory=ReconcileRequests)

    @property
    def silent(self) -> bool:
        return self.state is State.UNMANAGED and not self.problem


@dataclass(frozen=True, slots=True)
class ClusterObject:
    """The platform's object, as expressions see it."""

    labels: Mapping[str, str] = field(default_factory=dict)
    # As JSON, which takes a fraction of the memory.
    text: str = field(default="{}", repr=False)

    def read(self) -> Any:
        return json.loads(self.text)


@dataclass(frozen=True, slots=True)
class Selection:
    """What one driver says of one cluster's addons."""

    driver: str
    toggles: Mapping[str, Toggle]
    stage: str = ""
    # A platform changes it often, and mostly to no effect on any addon.
    cluster: ClusterObject = field(default=ClusterObject(), compare=False)
    # For a host that has rollouts: the name under which their records are kept.
    hosted: str = ""

    @property
    def fleet(self) -> str:
        """Empty for a driver that has no rollouts."""
        return self.hosted or self.driver.partition("/")[2]


@dataclass(frozen=True, slots=True)
class Membership:
    ref: Ref
    selection: Selection
    # Why the cluster gets no pass, as one of IDLE.
    idle: str = ""
    problem: str = ""
    secrets: tuple[Ref, ...] = ()
    keys: tuple[str, ...] = ()

    @property
    def kkp_cluster(self) -> Obj | None:
        return self.selection.cluster.read() if self.ref.group_kind == kkp.CLUSTER else None


def cluster_name(ref: Ref) -> str:
    """In reports, metrics and logs. A namespace has no dot, so no two clusters of one kind share a name."""
    name = f"{ref.namespace}.{ref.name}" if ref.namespace else ref.name
    if name != MANAGEMENT and _OBJECT_NAME.fullmatch(name):
        return name
    # That name is taken, or a report cannot have it.
    return f"{re.sub('[^a-z0-9]+', '-', name.lower())[:200]}-{digest(name)[:10]}".lstrip("-")


def select(clusters: Collection[str], asked: Sequence[str]) -> set[str]:
    """Those that --cluster names, with or without their namespace. All if it is not given."""
    chosen = set() if asked else set(clusters)
    for name in asked:
        found = {name} if name in clusters else {each for each in clusters if each.partition(".")[2] == name}
        if not found:
            nearest = difflib.get_close_matches(name, clusters, n=1)
            hint = f'Did you mean "{nearest[0]}"?' if nearest else 'See "kubectl get clusterreports".'
            raise InvalidInput(f'the Fleet has no cluster "{name}". {hint}')
        chosen |= found
    return chosen


def problem_of(memberships: Sequence[Membership]) -> str:
    """Why the cluster that these Fleets select under one name cannot be used, if that shows without trying."""
    if len(refs := {each.ref for each in memberships}) > 1:
        return f"{' and '.join(sorted(map(str, refs)))} have the same name in reports. Rename one."
    return next((each.problem for each in memberships if each.problem), "")


def membership(fleet: Fleet, provider: Provider, ref: Ref, obj: Obj) -> Membership:
    """It does not raise: whatever is wrong with the object is that cluster's problem."""
    try:
        return _membership(fleet, provider, ref, obj)
    except Exception as error:
        problem = crashes.explain(error, cluster=cluster_name(ref))
        unread = dict.fromkeys((addon.name for addon in fleet.spec.addons), Toggle(problem=problem))
        return Membership(ref, Selection(f"fleet/{fleet.name}", unread), problem=problem)


def _membership(fleet: Fleet, provider: Provider, ref: Ref, obj: Obj) -> Membership:
    meta = {key: value for key, value in obj["metadata"].items() if key != "managedFields"}
    if ref.group_kind == SECRET:
        # Expressions must not see a kubeconfig, nor kubectl's copy of it.
        notes = {key: value for key, value in annotations(obj).items() if "last-applied" not in key}
        obj, meta = {}, meta | {"annotations": notes}
    data = {"cluster": obj | {"metadata": meta}}
    if nesting.too_deep(data):
        raise InvalidInput(f"{ref} {nesting.TOO_DEEP}.")
    read = {addon.name: _toggle(addon, data) for addon in fleet.spec.addons}
    invalid = {name: Toggle(problem=problem, invalid=True) for name, problem in fleet._invalid.items()}
    cluster = ClusterObject(labels(data["cluster"]), json.dumps(data["cluster"], separators=(",", ":")))
    selection = Selection(f"fleet/{fleet.name}", read | invalid, fleet.spec.rollout.stage_of(cluster.labels), cluster)
    try:
        if terminating(data["cluster"]):
            return Membership(ref, selection, DELETING)
        if expressions.boolean(provider.paused, data):
            return Membership(ref, selection, PAUSED)
        if not expressions.boolean(provider.ready, data):
            return Membership(ref, selection, UNREADY)
        namespace = expressions.name(provider.secret_namespace, data)
        secrets = tuple(Ref(*SECRET, namespace, expressions.name(each, data)) for each in provider.names)
    except InvalidInput as error:
        return Membership(ref, selection, problem=f"{error}.")
    return Membership(ref, selection, secrets=secrets, keys=provider.keys)


def _toggle(addon: FleetAddon, data: Obj) -> Toggle:
    rule, cluster = addon.state_from, data["cluster"]
    try:
        if rule and rule.expression:
            value = expressions.evaluate(rule.expression, data)
        elif rule and rule.field:
            value = dig(cluster, *keys_of(rule.field))
        else:
            value = annotations(cluster).get((rule and rule.annotation) or f"addonctl.dev/{addon.name}")
        state = State.from_toggle(addon.default if value is None and addon.default is State.ENABLED else value)
    except InvalidInput as error:
        return Toggle(problem=f"its toggle cannot be read: {str(error).rstrip('.')}.")
    return Toggle(state, entry=addon)
