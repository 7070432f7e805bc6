"""The content that an assignment is rendered from."""

from dataclasses import replace

from addonctl.engine import snapshots, values
from addonctl.engine.connection import ClusterConnection
from addonctl.model.assignment import Assignment
from addonctl.model.objects import SECRET, Ref
from addonctl.model.revision import tags_in, with_source
from addonctl.sources.errors import fetching
from addonctl.sources.fetch.artifact import Artifact
from addonctl.sources.fetch.fetcher import Fetcher


async def fetch(fetcher: Fetcher, connection: ClusterConnection, assignment: Assignment, since: float) -> Artifact:
    """`since` is when the request was made."""
    addon, pin, source = assignment.addon, assignment.pin, assignment.addon.spec.source

    async def stored() -> Artifact | None:
        if connection.management is None or source is None:
            return None
        ref = Ref(*SECRET, connection.installation.inventory_namespace, assignment.snapshot)
        return await snapshots.files_in(connection.management, ref, is_chart=bool(source.helm))

    # What has a pin was verified when it got that, so it needs no keys.
    access = await values.access_to_source(with_source(addon, verify=None) if pin else addon, connection.management)
    if pin is None and source and source.git and source.git.tag:
        inventory = (await connection.store.load(addon.name)).inventory
        access = replace(access, tags=tags_in(each.pins for each in (inventory.history if inventory else ())))
    with fetching(addon, access.credentials.values()):
        if pin:
            return await fetcher.fetch_pinned(addon, access, pin, stored)
        return await fetcher.fetch(addon, replace(access, since=since))
