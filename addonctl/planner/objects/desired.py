"""What an addon wants on one cluster: its rendered objects, ready to compare and apply."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain

from addonctl.model import wellknown
from addonctl.model.addon import Addon
from addonctl.model.apis import Apis, Resource
from addonctl.model.errors import SourceError
from addonctl.model.guard import guard
from addonctl.model.objects import CRD, NAMESPACE, SECRET, Obj, Ref, annotations, digest, group_kind_of, labels
from addonctl.model.redaction import secrets_of, strings_in
from addonctl.model.rendered import Rendered
from addonctl.planner.diff import others, paths
from addonctl.planner.diff.paths import Path
from addonctl.planner.objects import bodies, generated, hashes, images, ordering, revisions
from addonctl.planner.objects.normalise import normalise
from addonctl.planner.observed import Supply


@dataclass(frozen=True, slots=True)
class Wanted:
    ref: Ref
    body: Obj = field(repr=False)
    digest: str
    twin: Obj = field(repr=False)
    generated: tuple[Path, ...] = ()
    # Set on creation, and left to others from then on.
    left: tuple[Path, ...] = ()
    # The source itself asks that it is never deleted.
    keep: bool = False
    # The addon's namespace, where the source does not render it.
    implicit: bool = False
    hook_events: frozenset[str] = frozenset()
    # Hooks need it, so it is written before them.
    early: bool = False
    # Only an install renders the object, or these fields of it. They are written once.
    once: bool = False
    once_fields: tuple[Path, ...] = ()
    # The lists and texts whose order differs between renders, and the nulls that the body is without.
    unordered: tuple[Path, ...] = ()
    nulls: tuple[Path, ...] = ()


@dataclass(frozen=True, slots=True)
class Desired:
    objects: Mapping[Ref, Wanted]
    # Hooks of the events that the addon lists.
    hooks: Mapping[Ref, Wanted]
    skipped_hooks: Mapping[Ref, str]
    external_crds: Mapping[Ref, Wanted]
    # Of the input alone, and of the input with the hooks that are listed.
    input_revision: str
    revision: str
    lookups: bool
    warnings: tuple[str, ...]
    # Hooks that share a name with one in `hooks`, and are for other events.
    namesakes: tuple[Wanted, ...] = ()
    # For each salted hash, what it was made of.
    passwords: Mapping[str, str] = field(default_factory=dict, repr=False)
    missed_images: tuple[images.Missed, ...] = field(default=(), repr=False)

    @property
    def crds(self) -> Iterator[Wanted]:
        return (each for each in (*self.objects.values(), *self.external_crds.values()) if each.ref.group_kind == CRD)

    @property
    def own_resources(self) -> list[Resource]:
        """What its CRDs define, the external ones aside."""
        return [Resource.of_crd(each.body) for each in self.crds if each.ref in self.objects]

    def supply(self, namespace: str) -> Supply:
        kinds = frozenset((each.group_kind, version) for each in self.own_resources for version in each.versions)
        refs = frozenset(ref for ref, each in (*self.objects.items(), *self.hooks.items()) if not each.implicit)
        return Supply(self.revision, refs, namespace, kinds)

    def secrets(self) -> Iterator[str]:
        for each in (*self.objects.values(), *self.hooks.values()):
            if each.ref.group_kind == SECRET:
                yield from secrets_of(each.body)
            for path in each.generated:
                yield from strings_in(paths.get(each.body, path))


def content_digest(body: Obj, left: Iterable[Path]) -> str:
    """Of what we insist on. `replicas` is compared by value, so only its presence counts."""
    for path in (*left, others.REPLICAS):
        if paths.get(body, path) is not paths.ABSENT:
            body = paths.put(body, path, None)
    return digest(body)


def prepare(addon: Addon, rendered: Rendered, apis: Apis, owner_labels: wellknown.OwnerLabels) -> Desired:
    apis = apis.with_crds(obj for obj in rendered.objects if group_kind_of(obj) == CRD)
    found = bodies.of(addon, rendered.objects, apis, owner_labels)
    twins = bodies.of(addon, rendered.twin, apis, owner_labels).by_ref if rendered.twin else found.by_ref
    upgraded = bodies.of(addon, rendered.as_upgrade, apis, owner_labels).by_ref if rendered.as_upgrade else None
    for ref in found.by_ref.keys() - twins.keys():
        raise SourceError(
            f"a {ref.kind} gets another name on each render, so it can never be found again. "
            "Fix its name with the chart's values or a patch."
        )
    every = _implicit_namespace(addon, found, apis, owner_labels)
    for ref, body in found.by_ref.items():
        wanted = replace(_wanted(addon, body, twins[ref]), early=ref in found.early, nulls=found.nulls.get(ref, ()))
        every[ref] = wanted if upgraded is None or wanted.hook_events else _compared(wanted, body, upgraded.get(ref))
    if all(each.implicit for each in every.values()):
        raise SourceError("the source renders only hooks that are not run. To remove the addon, disable it.")
    external = {ref: each for ref, each in every.items() if _is_external_crd(addon, ref)}
    hooks = {ref: each for ref, each in every.items() if each.hook_events and ref not in external}
    desired = Desired(
        {ref: each for ref, each in every.items() if ref not in external and ref not in hooks},
        hooks,
        {ref: ", ".join(sorted(events)) for ref, events in found.skipped.items()},
        external,
        rendered.revision,
        revisions.with_hooks(addon, rendered.revision),
        rendered.lookups,
        (*rendered.warnings, *found.warnings, *bodies.hook_warnings(addon, found.skipped.values())),
        tuple(_wanted(addon, body, body) for body in found.namesakes if Ref.of(body) in hooks),
        missed_images=tuple(found.missed_images),
    )
    values = (paths.get(each.body, path) for each in every.values() for path in each.generated)
    candidates = chain(map(generated.plain, desired.secrets()), rendered.passwords)
    return replace(desired, passwords=hashes.inputs_of(values, candidates))


def _implicit_namespace(
    addon: Addon, found: bodies.Bodies, apis: Apis, owner_labels: wellknown.OwnerLabels
) -> dict[Ref, Wanted]:
    if (own := Ref(*NAMESPACE, "", addon.namespace)) in found.by_ref:
        return {}
    body = normalise({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": own.name}}, "", apis, owner_labels)
    return {own: replace(_wanted(addon, body, body), implicit=True)}


def _wanted(addon: Addon, body: Obj, twin: Obj) -> Wanted:
    # These come before the stamp on a CRD, which is neither generated nor the source's own wish.
    ref, unordered = Ref.of(body), list(ordering.shuffled(twin, body))
    twin = ordering.in_order_of(twin, body, unordered)
    differing = tuple(generated.detect(body, twin))
    keep = asks_to_stay(annotations(body)) or (ref.group_kind == CRD and has_gitops_keep_mark(body))
    if ref.group_kind == CRD and addon.spec.cleanup == "keep":
        body = body | {"metadata": body["metadata"] | {"annotations": _stamped(annotations(body))}}
    left = tuple(others.left_to_others(ref, body, addon.spec.ignore_fields))
    wanted = Wanted(ref, body, content_digest(body, left), twin, differing, left, keep)
    return replace(wanted, hook_events=bodies.events_of(body), unordered=tuple(unordered))


@guard
def _compared(wanted: Wanted, installed: Obj, upgraded: Obj | None) -> Wanted:
    """With what the install renders and an upgrade would not. A CRD or a Namespace is needed regardless."""
    if upgraded is None:
        return replace(wanted, once=wanted.ref.group_kind not in (CRD, NAMESPACE))
    upgraded = ordering.in_order_of(upgraded, installed, list(ordering.shuffled(upgraded, installed)))
    differing = (path for path in paths.not_in(installed, upgraded) if path not in wanted.generated)
    return replace(wanted, once_fields=tuple(differing))


@guard
def _is_external_crd(addon: Addon, ref: Ref) -> bool:
    return ref.group_kind == CRD and addon.spec.crds == "external"


def asks_to_stay(found: Mapping[str, str]) -> bool:
    return found.get(wellknown.HELM_KEEP, "").strip().lower() == "keep"


def has_gitops_keep_mark(obj: Obj) -> bool:
    """Whether Argo CD or Flux would not delete it unasked. Flux also reads a label."""
    options = annotations(obj).get(wellknown.ARGO_OPTIONS, "").replace(" ", "").lower().split(",")
    argo = not {"prune=false", "delete=false", "prune=confirm", "delete=confirm"}.isdisjoint(options)
    return argo or any(
        each.get(wellknown.FLUX_PRUNE, "").lower() == "disabled" for each in (annotations(obj), labels(obj))
    )


def _stamped(found: dict[str, str]) -> dict[str, str]:
    options = wellknown.ARGO_OPTIONS
    given = [each for each in found.get(options, "").split(",") if each and not each.startswith(("Prune", "Delete"))]
    return found | wellknown.KEEP_ANNOTATIONS | {options: ",".join([*given, wellknown.KEEP_ANNOTATIONS[options]])}
