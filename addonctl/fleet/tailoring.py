"""What one revision comes to on one cluster: the Addon, with the parts of the Fleet's entry that apply there."""

import json
from dataclasses import replace

from addonctl.engine.values import merged
from addonctl.fleet.toggles import ClusterObject
from addonctl.model import expressions
from addonctl.model.addon import Addon
from addonctl.model.assignment import Assignment, EntryValues
from addonctl.model.errors import InvalidInput
from addonctl.model.fleet import ClusterValuesFrom, FleetAddon, Override
from addonctl.model.objects import Obj
from addonctl.model.revision import OWN, Revision, with_version
from addonctl.model.source import KeyRef, ValuesFrom


def check(addon: Addon, entry: FleetAddon) -> None:
    """Raises InvalidInput if the entry asks for what this source cannot do."""
    if (source := addon.spec.source) is None:
        return
    if not source.helm and (entry.values or entry.values_from or any(each.values for each in entry.overrides)):
        raise InvalidInput(f'the Fleet gives "{addon.name}" values, which are for a helm source. Use patches.')
    if any(each.version for each in entry.overrides) and not (source.helm and source.helm.remote):
        raise InvalidInput(f'the Fleet overrides the version of "{addon.name}", which is for a remote chart.')


def tailored(base: Assignment, revision: Revision, entry: FleetAddon, cluster: ClusterObject) -> Assignment:
    """`base` has the revision's Addon, and `entry` is the revision's. Raises InvalidInput if an expression fails."""
    check(base.addon, entry)
    needed = entry.values_from or entry.values_from_cluster or any(each.when for each in entry.overrides)
    data = {"cluster": cluster.read()} if needed else {}
    addon, values, version = base.addon, entry.values, OWN
    for each in (each for each in entry.overrides if _matches(each, cluster, data)):
        values, version = merged(values, each.values), each.version or version
        if each.patches or each.images:
            more = {"patches": [*addon.spec.patches, *each.patches], "images": [*addon.spec.images, *each.images]}
            addon = addon.model_copy(update={"spec": addon.spec.model_copy(update=more)})
    sources = {_label(each): _source(each, data) for each in entry.values_from}
    single = _from_cluster(entry, data)
    return replace(
        base,
        addon=with_version(addon, version) if version else addon,
        pin=revision.pins.get(version),
        entry=EntryValues(values, {label: each for label, each in sources.items() if each}),
        overrides={path: value for path, value in single.items() if value is not None} | dict(base.overrides),
        supplied={f"valuesFromCluster {path}": value not in (None, "", [], {}) for path, value in single.items()}
        | {label: False for label, each in sources.items() if each is None}
        | dict(base.supplied),
    )


def _matches(override: Override, cluster: ClusterObject, data: Obj) -> bool:
    if override.selector and not override.selector.matches(cluster.labels):
        return False
    try:
        return override.when is None or expressions.boolean(override.when, data)
    except InvalidInput as error:
        raise InvalidInput(f"overrides: {error}.") from None


def _label(source: ClusterValuesFrom) -> str:
    key = source.ref
    place = f"{key.namespace or key.namespace_from}/{key.name or key.name_from}"
    kind, target = "Secret" if source.secret else "ConfigMap", f" for {source.target_path}" * bool(source.target_path)
    return f"the Fleet's {key.key} of {kind}/{place}{target}"


def _source(source: ClusterValuesFrom, data: Obj) -> ValuesFrom | None:
    """None if it is optional, and an expression names no object."""
    key = source.ref
    try:
        namespace, name = (
            given or expressions.name(str(expression), data, optional=source.optional)
            for given, expression in ((key.namespace, key.namespace_from), (key.name, key.name_from))
        )
    except InvalidInput as error:
        raise InvalidInput(f"valuesFrom: {error}.") from None
    found = KeyRef.model_construct(namespace=namespace, name=name, key=key.key)
    secret, config_map = (found, None) if source.secret else (None, found)
    made = ValuesFrom.model_construct(
        secret=secret, config_map=config_map, target_path=source.target_path, optional=source.optional
    )
    return made if namespace and name else None


def _from_cluster(entry: FleetAddon, data: Obj) -> Obj:
    try:
        values = {path: expressions.evaluate(text, data) for path, text in entry.values_from_cluster.items()}
        json.dumps(values, allow_nan=False)
    except (ValueError, TypeError) as error:
        cause = error if isinstance(error, InvalidInput) else "an expression gives something that JSON cannot hold"
        raise InvalidInput(f"valuesFromCluster: {cause}.") from None
    return values
