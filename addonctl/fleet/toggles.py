"""What one cluster object says to one Fleet."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from addonctl.fleet.providers import Provider
from addonctl.model import expressions
from addonctl.model.errors import InvalidInput
from addonctl.model.fleet import Fleet, FleetAddon
from addonctl.model.objects import SECRET, Obj, Ref, annotations, dig, terminating
from addonctl.model.schema import SUBDOMAIN_PATTERN
from addonctl.model.source import keys_of
from addonctl.model.state import State

PAUSED, UNREADY, DELETING = IDLE = ("paused", "unready", "deleting")


@dataclass(frozen=True, slots=True)
class Toggle:
    state: State = State.UNMANAGED
    values: Mapping[str, Any] = field(default_factory=dict, repr=False)
    # Why it could not be read. Nothing is changed then.
    problem: str = ""


@dataclass(frozen=True, slots=True)
class Membership:
    ref: Ref
    toggles: Mapping[str, Toggle]
    # Why the cluster gets no pass, as one of IDLE.
    idle: str = ""
    problem: str = ""
    secrets: tuple[Ref, ...] = ()
    keys: tuple[str, ...] = ()


def cluster_name(ref: Ref) -> str:
    """In reports, metrics and logs. A namespace has no dot, so no two clusters of one kind share a name."""
    return f"{ref.namespace}.{ref.name}" if ref.namespace else ref.name


def compile_all(fleet: Fleet, provider: Provider) -> None:
    """Raises InvalidInput for an expression that could never work."""
    texts = [*provider.names, provider.secret_namespace, provider.paused, provider.ready]
    for addon in fleet.spec.addons:
        texts += addon.values_from_cluster.values()
        if addon.state_from and addon.state_from.expression:
            texts.append(addon.state_from.expression)
    for text in texts:
        expressions.compiled(text, ("cluster",))


def membership(fleet: Fleet, provider: Provider, ref: Ref, obj: Obj) -> Membership:
    meta = {key: value for key, value in obj["metadata"].items() if key != "managedFields"}
    if ref.group_kind == SECRET:
        # Expressions must not see a kubeconfig, nor kubectl's copy of it.
        notes = {key: value for key, value in annotations(obj).items() if "last-applied" not in key}
        obj, meta = {}, meta | {"annotations": notes}
    data = {"cluster": obj | {"metadata": meta}}
    toggles = {addon.name: _toggle(addon, data) for addon in fleet.spec.addons}
    try:
        if terminating(data["cluster"]):
            return Membership(ref, toggles, DELETING)
        if _boolean(provider.paused, data):
            return Membership(ref, toggles, PAUSED)
        if not _boolean(provider.ready, data):
            return Membership(ref, toggles, UNREADY)
        namespace = _name(provider.secret_namespace, data)
        secrets = tuple(Ref(*SECRET, namespace, _name(each, data)) for each in provider.names)
    except InvalidInput as error:
        return Membership(ref, toggles, problem=f"{error}.")
    return Membership(ref, toggles, secrets=secrets, keys=provider.keys)


def _boolean(expression: str, data: Obj) -> bool:
    if isinstance(value := expressions.evaluate(expression, data), bool):
        return value
    raise InvalidInput(f'the CEL expression "{expression}" must give true or false')


def _name(expression: str, data: Obj) -> str:
    if isinstance(value := expressions.evaluate(expression, data), str) and re.fullmatch(SUBDOMAIN_PATTERN, value):
        return value
    raise InvalidInput(f'the CEL expression "{expression}" must give a name')


def _toggle(addon: FleetAddon, data: Obj) -> Toggle:
    rule, cluster = addon.state_from, data["cluster"]
    try:
        if rule and rule.expression:
            value = expressions.evaluate(rule.expression, data)
        elif rule and rule.field:
            value = dig(cluster, *keys_of(rule.field))
        else:
            value = annotations(cluster).get((rule and rule.annotation) or f"addonctl.dev/{addon.name}")
        state = State.from_toggle(value)
    except InvalidInput as error:
        return Toggle(problem=f"its toggle cannot be read: {str(error).rstrip('.')}.")
    if state is not State.ENABLED:
        return Toggle(state)
    try:
        values = {path: expressions.evaluate(text, data) for path, text in addon.values_from_cluster.items()}
        json.dumps(values, allow_nan=False)
    except (ValueError, TypeError) as error:
        cause = error if isinstance(error, InvalidInput) else "an expression gives something that JSON cannot hold"
        return Toggle(state, problem=f"valuesFromCluster: {cause}.")
    return Toggle(state, {path: value for path, value in values.items() if value is not None})
