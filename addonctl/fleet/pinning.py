"""Resolving the documents into a revision, once for a whole Fleet."""

from dataclasses import dataclass

from addonctl import crashes
from addonctl.engine import values
from addonctl.engine.snapshots import Snapshot
from addonctl.fleet import entries
from addonctl.kube.client import Client
from addonctl.model.addon import Addon
from addonctl.model.fleet import FleetAddon
from addonctl.model.revision import OWN, Pin, Revision, is_local, needs_a_pin, spec_of, with_version
from addonctl.sources.errors import as_source_error
from addonctl.sources.fetch.fetcher import Fetcher


@dataclass(frozen=True, slots=True)
class Resolved:
    snapshot: Snapshot
    # Why a source has no pin.
    problems: tuple[str, ...] = ()


async def resolve(fetcher: Fetcher, management: Client, addon: Addon, entry: FleetAddon) -> Resolved:
    """It does not raise. The entry fits the addon's source."""
    versions = dict.fromkeys([OWN, *(each.version for each in entry.overrides if each.version)])
    pins, problems, local = dict[str, Pin](), list[str](), None
    for version in versions if needs_a_pin(addon) else ():
        wanted = with_version(addon, version) if version else addon
        try:
            credentials = await values.credentials(addon, management)
            fetcher.expire(wanted)
            with as_source_error(addon, credentials.values()):
                artifact = await fetcher.fetch(wanted, credentials)
        except Exception as error:
            problems.append(crashes.explain(error, addon=addon.name))
        else:
            pins[version], local = await fetcher.remember(addon, artifact), artifact if is_local(addon) else None
    revision = Revision(spec_of(addon), entries.without_toggle(entry), pins)
    return Resolved(Snapshot(revision, str(addon._base), local), tuple(dict.fromkeys(problems)))
