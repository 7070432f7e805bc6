"""The content that an assignment is rendered from."""

from collections.abc import Mapping

from addonctl.engine import snapshots
from addonctl.engine.connection import ClusterConnection
from addonctl.model.assignment import Assignment
from addonctl.model.objects import SECRET, Ref
from addonctl.sources.fetch.artifact import Artifact
from addonctl.sources.fetch.fetcher import Fetcher


async def fetch(
    fetcher: Fetcher, connection: ClusterConnection, assignment: Assignment, credentials: Mapping[str, str]
) -> Artifact:
    addon = assignment.addon
    if assignment.pin is None:
        return await fetcher.fetch(addon, credentials)

    async def stored() -> Artifact | None:
        assert connection.management and addon.spec.source
        ref = Ref(*SECRET, connection.installation.inventory_namespace, assignment.snapshot)
        return await snapshots.files_in(connection.management, ref, is_chart=bool(addon.spec.source.helm))

    return await fetcher.fetch_pinned(addon, credentials, assignment.pin, stored)
