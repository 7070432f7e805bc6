"""What is wrong between addons: in `dependsOn`, and in objects that two of them render."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from addonctl.model.addon import Addon
from addonctl.model.assignment import Assignment
from addonctl.model.fleet import Fleet
from addonctl.model.objects import CRD, Ref
from addonctl.model.state import State
from addonctl.offline.findings import Finding, Level
from addonctl.offline.rendering import Outcome
from addonctl.offline.variants import listed_by
from addonctl.planner import dependencies
from addonctl.planner.owners.ownership import shareable
from addonctl.planner.plan import listed


def of_dependencies(addons: Mapping[str, Addon], fleets: Sequence[Fleet]) -> Iterator[Finding]:
    """As if every addon were enabled, since a toggle can make it so. Then as their own states are."""
    enabled = {name: Assignment(addon, State.ENABLED) for name, addon in addons.items()}
    own = {name: replace(each, state=each.addon.spec.state or State.UNMANAGED) for name, each in enabled.items()}
    in_fleets = listed_by(fleets)
    for name, addon in addons.items():
        as_it_is = own[name].state is State.ENABLED and dependencies.refusal(name, own)
        if refusal := dependencies.refusal(name, enabled) or as_it_is:
            yield Finding(Level.INVALID, name, refusal)
        elif name in in_fleets and (missing := set(addon.spec.depends_on) - in_fleets):
            yield Finding(
                Level.INVALID, name, f"it depends on {listed(missing)}, which no Fleet lists. Add that entry."
            )


def of_sources(addons: Mapping[str, Addon], fleets: Sequence[Fleet]) -> Iterator[Finding]:
    """An addon needs none to be disabled, or to stand for a dependency that someone else installs."""
    in_fleets = listed_by(fleets)
    needed = {name for each in addons.values() for name in each.spec.depends_on}
    for name, addon in addons.items():
        is_off = addon.spec.state is State.DISABLED and name not in in_fleets
        if addon.spec.source is None and not (is_off or name in needed):
            yield Finding(Level.INVALID, name, "it has no source, so it cannot be enabled. Add spec.source.")


def of_shared_objects(outcomes: Sequence[Outcome]) -> Iterator[Finding]:
    """Namespaces are meant to be shared. A CRD can be, though only one addon then upgrades it."""
    renderers = defaultdict[tuple[str, Ref], set[str]](set)
    for each in outcomes:
        for ref in (*each.desired.objects, *each.desired.hooks) if each.desired else ():
            renderers[each.variant.place, ref].add(each.variant.assignment.addon.name)
    shared = defaultdict[tuple[str, bool], set[Ref]](set)
    for (_, ref), names in renderers.items():
        if len(names) > 1 and (ref.group_kind == CRD or not shareable(ref)):
            shared[" and ".join(sorted(names)), shareable(ref)].add(ref)
    for (subject, is_crd), refs in shared.items():
        if is_crd:
            yield Finding(Level.WARNING, subject, f"each renders {listed(refs)}. Whichever comes first owns it.")
        else:
            yield Finding(Level.INVALID, subject, f"each renders {listed(refs)}, so the second would be blocked.")
