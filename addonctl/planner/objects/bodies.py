"""Sorting a render's objects into those to apply and the hooks that are not run, with one body for each name."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from addonctl.model import wellknown
from addonctl.model.addon import Addon
from addonctl.model.apis import Apis
from addonctl.model.errors import SourceError
from addonctl.model.guard import guard
from addonctl.model.objects import CRD, NAMESPACE, Obj, Ref, group_kind_of, hook_events
from addonctl.planner.diff.paths import Path
from addonctl.planner.objects import duplicates, images, nulls
from addonctl.planner.objects.normalise import normalise, ref_of


@dataclass(slots=True)
class Bodies:
    by_ref: dict[Ref, Obj] = field(default_factory=dict)
    # Further hooks with the name of one in `by_ref`, for other events.
    namesakes: list[Obj] = field(default_factory=list)
    # Plain objects that are also hooks before the install or upgrade, so that other hooks can use them.
    early: set[Ref] = field(default_factory=set)
    # The events of each hook that is not run.
    skipped: dict[Ref, frozenset[str]] = field(default_factory=dict)
    nulls: dict[Ref, tuple[Path, ...]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    missed_images: list[images.Missed] = field(default_factory=list)


def events_of(obj: Obj) -> frozenset[str]:
    """The events for which an object is a hook. CRDs and Namespaces are never replaced as hooks are."""
    events = hook_events(obj)
    runnable = events.intersection((*wellknown.RUNNABLE_EVENTS, "crd-install"))
    return frozenset() if group_kind_of(obj) in (CRD, NAMESPACE) and runnable else events


@guard
def _is_unlisted_hook(addon: Addon, events: frozenset[str]) -> bool:
    """A hook runs with its own credentials, outside every promise, so it runs only if the addon lists its event."""
    return bool(events) and not events & set(addon.spec.hooks)


def of(addon: Addon, objects: Iterable[Obj], apis: Apis, owner_labels: wellknown.OwnerLabels) -> Bodies:
    found = Bodies()
    for obj in objects:
        ref, events = ref_of(obj, addon.namespace, apis), events_of(obj)
        if _is_unlisted_hook(addon, events):
            found.skipped[ref] = found.skipped.get(ref, frozenset()) | events
            continue
        body = duplicates.without(ref, normalise(obj, addon.namespace, apis, owner_labels), found.warnings)
        if rules := addon.spec.images:
            found.missed_images += images.missed(ref, body, rules)
            body = images.rewritten(body, rules)
        if ref.custom:
            found.nulls[ref] = tuple(nulls.places(obj))
        if found.by_ref.setdefault(ref, body) != body:
            _add_namesake(found, ref, body)
    found.skipped = {ref: events for ref, events in found.skipped.items() if ref not in found.by_ref}
    return found


def _add_namesake(found: Bodies, ref: Ref, body: Obj) -> None:
    earlier = found.by_ref[ref]
    before, events = events_of(earlier), events_of(body)
    if bool(before) != bool(events):
        found.by_ref[ref] = earlier if events else body
        found.early |= {ref} if any(each.startswith("pre-") for each in before | events) else set()
    elif events and not events & before:
        found.namesakes.append(body)
    elif ref.group_kind == CRD:
        found.warnings.append(f"the source renders {ref} twice, with different content. The first one counts.")
    else:
        raise SourceError(f"the source renders {ref} twice, with different content. Remove one.")


def hook_warnings(addon: Addon, skipped: Iterable[frozenset[str]]) -> list[str]:
    events = frozenset[str]().union(*skipped)
    if not events & {"pre-install", "post-install"}:
        return []
    line = ", ".join(each for each in wellknown.RUNNABLE_EVENTS if each in {*events, *addon.spec.hooks})
    return [f'its install hooks are not run, and it may not work without them. To run them, add "hooks: [{line}]".']
