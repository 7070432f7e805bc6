"""`render`: an addon's objects, with no cluster."""

from collections.abc import Mapping
from typing import Any

from addonctl.engine.connection import DEFAULT_OWNER
from addonctl.library import arguments
from addonctl.model.addon import Addon
from addonctl.model.assignment import Assignment
from addonctl.model.errors import InvalidInput, SourceError
from addonctl.model.schema import check_name
from addonctl.model.state import State
from addonctl.offline import printing
from addonctl.offline.findings import Level
from addonctl.offline.rendering import KUBERNETES, OfflineRenderer, assumed_apis
from addonctl.offline.variants import Variant


async def render(
    addon: Addon | Mapping[str, Any],
    *,
    values: Mapping[str, Any] | None = None,
    kube_version: str = KUBERNETES,
    owner: str = DEFAULT_OWNER,
) -> list[dict[str, Any]]:
    """The addon's objects, whatever its state, with Secrets' values hidden. Raises `SourceError` for a failure."""
    (given,) = arguments.by_name([addon]).values()
    given = arguments.by_name([given], {given.name: {} if values is None else values})[given.name]
    if given.spec.source is None:
        raise InvalidInput(f'"{given.name}" has no source.')
    renderer = OfflineRenderer(assumed_apis(kube_version), check_name(owner, "the owner"))
    outcome = await renderer.render(Variant(Assignment(given, State.ENABLED)))
    if outcome.desired:
        return list(printing.objects(outcome))
    if (last := outcome.findings[-1]).level is Level.WARNING:
        return []
    message = f"it cannot be told {last.message}" if last.level is Level.UNKNOWN else last.message
    raise InvalidInput(message) if last.level is Level.INVALID else SourceError(message)
