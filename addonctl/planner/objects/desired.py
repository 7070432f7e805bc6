"""What an addon wants on one cluster: its rendered objects, ready to compare and apply."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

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
from addonctl.planner.objects import generated
from addonctl.planner.objects.normalise import normalise
from addonctl.planner.observed import Supply

HOOK = "helm.sh/hook"
_RUNNABLE = {"pre-install", "post-install", "pre-upgrade", "post-upgrade", "crd-install"}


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

    @property
    def crds(self) -> Iterator[Wanted]:
        return (each for each in (*self.objects.values(), *self.external_crds.values()) if each.ref.group_kind == CRD)

    def supply(self, namespace: str) -> Supply:
        resources = [Resource.of_crd(each.body) for each in self.crds if each.ref in self.objects]
        kinds = frozenset((each.group_kind, version) for each in resources for version in each.versions)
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
    bodies, skipped_hooks = _bodies(addon, rendered.objects, apis, owner_labels)
    twins = _bodies(addon, rendered.twin, apis, owner_labels)[0] if rendered.twin else bodies
    for ref in bodies.keys() - twins.keys():
        raise SourceError(
            f"a {ref.kind} gets another name on each render, so it can never be found again. "
            "Fix its name with the chart's values or a patch."
        )
    own = Ref(*NAMESPACE, "", addon.namespace)
    implicit = own not in bodies
    if implicit:
        blank = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": own.name}}
        bodies = {own: normalise(blank, "", apis, owner_labels), **bodies}

    objects, hooks, external = dict[Ref, Wanted](), dict[Ref, Wanted](), dict[Ref, Wanted]()
    for ref, body in bodies.items():
        wanted = _wanted(addon, ref, body, twins.get(ref, body), implicit=implicit and ref == own)
        if _is_external_crd(addon, ref):
            external[ref] = wanted
        elif wanted.hook_events:
            hooks[ref] = wanted
        else:
            objects[ref] = wanted
    if not (len(objects) > implicit or hooks or external):
        raise SourceError("the source renders only hooks that are not run. To remove the addon, disable it.")
    revision = digest([rendered.revision, sorted(addon.spec.hooks)])
    return Desired(
        objects,
        hooks,
        skipped_hooks,
        external,
        rendered.revision,
        revision,
        rendered.lookups,
        rendered.warnings,
    )


def _wanted(addon: Addon, ref: Ref, body: Obj, twin: Obj, *, implicit: bool) -> Wanted:
    # Both come before the stamp on a CRD, which is neither generated nor the source's own wish.
    differing = tuple(generated.detect(body, twin))
    keep = asks_to_stay(annotations(body)) or (ref.group_kind == CRD and has_gitops_keep_mark(body))
    if ref.group_kind == CRD and addon.spec.cleanup == "keep":
        body = body | {"metadata": body["metadata"] | {"annotations": _stamped(annotations(body))}}
    left = tuple(others.left_to_others(ref, body, addon.spec.ignore_fields))
    return Wanted(ref, body, content_digest(body, left), twin, differing, left, keep, implicit, _events(body))


@guard
def _is_external_crd(addon: Addon, ref: Ref) -> bool:
    return ref.group_kind == CRD and addon.spec.crds == "external"


@guard
def _is_unlisted_hook(addon: Addon, events: frozenset[str]) -> bool:
    """A hook runs with its own credentials, outside every promise, so it runs only if the addon lists its event."""
    return bool(events) and not events & set(addon.spec.hooks)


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


def _events(body: Obj) -> frozenset[str]:
    """The events for which an object is a hook. CRDs and Namespaces are never replaced as hooks are."""
    events = frozenset(filter(None, (each.strip().lower() for each in annotations(body).get(HOOK, "").split(","))))
    return frozenset() if group_kind_of(body) in (CRD, NAMESPACE) and events & _RUNNABLE else events


def _bodies(
    addon: Addon, objects: Iterable[Obj], apis: Apis, owner_labels: wellknown.OwnerLabels
) -> tuple[dict[Ref, Obj], dict[Ref, str]]:
    bodies, skipped = dict[Ref, Obj](), dict[Ref, str]()
    for obj in objects:
        body = normalise(obj, addon.namespace, apis, owner_labels)
        ref, events = Ref.of(body), _events(body)
        if _is_unlisted_hook(addon, events):
            skipped[ref] = ", ".join(sorted(events))
            continue
        earlier = bodies.setdefault(ref, body)
        if earlier is body or earlier == body:
            continue
        # Charts render one object as a hook, so that other hooks can use it, and again as itself.
        if bool(events) == bool(_events(earlier)):
            raise SourceError(f"the source renders {ref} twice, with different content. Remove one.")
        bodies[ref] = earlier if events else body
    return bodies, {ref: events for ref, events in skipped.items() if ref not in bodies}
