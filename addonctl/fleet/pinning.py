"""Resolving the documents into a revision, once for a whole Fleet."""

from dataclasses import dataclass, replace

from addonctl import crashes
from addonctl.engine import values
from addonctl.engine.snapshots import Snapshot
from addonctl.fleet import entries
from addonctl.fleet.record import Record
from addonctl.kube.client import Client
from addonctl.model.addon import Addon
from addonctl.model.fleet import FleetAddon
from addonctl.model.revision import OWN, Revision, needs_a_pin, spec_of, tags_in, with_version
from addonctl.sources.errors import RemoteDown, fetching
from addonctl.sources.fetch.artifact import Artifact
from addonctl.sources.fetch.fetcher import Fetcher
from addonctl.sources.fetch.packing import worth_storing


@dataclass(frozen=True, slots=True)
class Resolved:
    snapshot: Snapshot
    # Why a source has no pin.
    problems: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    # Whether a problem is more than a Git server's outage.
    refused: bool = False


async def resolve(
    fetcher: Fetcher, management: Client, addon: Addon, entry: FleetAddon, record: Record | None
) -> Resolved:
    """It does not raise. The entry fits the addon's source."""
    versions = dict.fromkeys([OWN, *(each.version for each in entry.overrides if each.version)])
    tags = tags_in([*(each.pins for each in record.history), *record.pins.values()] if record else ())
    found, errors = dict[str, Artifact](), list[Exception]()
    for version in versions if needs_a_pin(addon) else ():
        try:
            access = replace(await values.access_to_source(addon, management), tags=tags)
            with fetching(addon, access.credentials.values()):
                found[version] = await fetcher.fetch(with_version(addon, version) if version else addon, access)
            await fetcher.remember(addon, found[version])
        except Exception as error:
            errors.append(error)
    revision = Revision(spec_of(addon), entries.without_toggle(entry), {key: each.pin for key, each in found.items()})
    return Resolved(
        Snapshot(revision, str(addon._base), worth_storing(addon, found[OWN]) if OWN in found else None),
        tuple(dict.fromkeys(crashes.explain(each, addon=addon.name) for each in errors)),
        tuple(warning for each in found.values() for warning in each.warnings),
        any(not isinstance(each, RemoteDown) for each in errors),
    )


def expire(fetcher: Fetcher, addon: Addon, entry: FleetAddon) -> None:
    """The next `resolve` asks its sources anew."""
    fetcher.expire(addon)
    for version in (each.version for each in entry.overrides if each.version):
        fetcher.expire(with_version(addon, version))
