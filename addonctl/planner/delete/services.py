"""Promise 9: a Service does not go while the API server still calls it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from addonctl.model.apis import Resource
from addonctl.model.guard import guard
from addonctl.model.objects import CRD, SERVICE, WEBHOOKS, Obj, Ref, dig, terminating
from addonctl.model.results import Action, Reason
from addonctl.planner.apply import schemas
from addonctl.planner.delete import keep, order
from addonctl.planner.delete.lineage import lineage
from addonctl.planner.diff import fields
from addonctl.planner.plan import EXTENSIONS, PlanInput, Stage, Step, blocker, listed

_ADDRESS = re.compile(r"https://(?P<name>[-\w]+)\.(?P<namespace>[-\w]+)\.svc(?![-\w])")


def _service(client: Obj | None) -> set[Ref]:
    """The Service that a webhook's `clientConfig` or an APIService's `spec` names, by reference or by address."""
    if reference := dig(client, "service"):
        return {Ref(*SERVICE, reference["namespace"], reference["name"])}
    return _service_at_url(dig(client, "url") or "")


@guard
def _service_at_url(url: str) -> set[Ref]:
    address = _ADDRESS.match(url)
    return {Ref(*SERVICE, address["namespace"], address["name"])} if address else set()


def called_by(extension: Obj) -> set[Ref]:
    """The Services behind a webhook configuration or an APIService."""
    hooks = extension.get("webhooks") or ()
    return _service(extension.get("spec")).union(*(_service(dig(hook, "clientConfig")) for hook in hooks))


def _may_convert(crd: Obj) -> bool:
    """From its metadata, since a cluster's CRDs can be a hundred megabytes."""
    managers = fields.entries(crd)
    return not managers or any(dig(each, "fieldsV1", "f:spec", "f:conversion", "f:webhook") for each in managers)


def check_callers(inputs: PlanInput, deletes: list[Step], rewritten: Mapping[Ref, Obj]) -> Iterator[Step]:
    """For whatever calls a Service that goes: a delete if `alsoRemove` lists it, or else a step that blocks.

    `rewritten` is what this plan applies first.
    """
    doomed = {step.ref for step in deletes}
    services = {ref for ref in doomed if ref.group_kind == SERVICE}
    if not services:
        return
    for ref, live, needed in _extensions_that_call(inputs, services, rewritten):
        if ref not in doomed:
            yield _remove_or_block(inputs, ref, live, needed)
    yield from _conversion_blockers(inputs, services, doomed, rewritten)


@guard
def _extensions_that_call(
    inputs: PlanInput, services: set[Ref], rewritten: Mapping[Ref, Obj]
) -> Iterator[tuple[Ref, Obj, set[Ref]]]:
    """Each webhook configuration and APIService that calls some of these Services, and which."""
    for group_kind in EXTENSIONS:
        for ref, live in inputs.observed.list(group_kind, full=True).items():
            if needed := called_by(rewritten.get(ref, live)) & services:
                yield ref, live, needed


def _remove_or_block(inputs: PlanInput, ref: Ref, live: Obj, needed: set[Ref]) -> Step:
    if ref not in inputs.entries and any(each.matches(ref, live) for each in inputs.addon.spec.also_remove):
        if keep.is_kept_by_live_annotation(live):
            message = f"carries a keep annotation, and needs {listed(needed)}. Remove the annotation, or delete it."
            return blocker(ref, Reason.NEEDS_SERVICE, message)
        return Step(
            ref,
            Action.DELETE,
            message="matches alsoRemove.",
            stage=Stage.REMOVE_LEFTOVERS,
            live=live,
            propagation="" if terminating(live) else "Background",
            waits=f"{ref} to go",
        )
    if remover := order.remover_of(inputs, ref, live):
        return order.awaiting(ref, remover, Stage.REMOVE_EXTENSIONS)
    message = (
        f"would stay, and needs {listed(needed)}. Delete it, or list it in alsoRemove if the addon made it at run time."
    )
    return blocker(ref, Reason.NEEDS_SERVICE, message)


def _conversion_blockers(
    inputs: PlanInput, services: set[Ref], doomed: set[Ref], rewritten: Mapping[Ref, Obj]
) -> Iterator[Step]:
    """A step for each CRD that stays, and whose stored resources could not be read without one of these Services."""
    rendered = (Ref(*CRD, "", name) for name in (inputs.inventory.crds if inputs.inventory else ()))
    for ref in sorted({*rendered, *_crds_that_may_convert(inputs)} - doomed):
        live = inputs.observed.get(ref, full=True)
        webhook = dig(rewritten.get(ref, live), "spec", "conversion", "webhook", "clientConfig")
        if live and (needed := _service(webhook) & services) and _needs_converting(inputs, live):
            message = (
                f"would stay, and reading its stored resources needs conversion by {listed(needed)}. "
                "Migrate them to the newest version and trim status.storedVersions, or delete them."
            )
            yield blocker(ref, Reason.NEEDS_SERVICE, message)


@guard
def _crds_that_may_convert(inputs: PlanInput) -> Iterable[Ref]:
    """From the whole cluster, since an operator may have made CRDs at run time."""
    return inputs.observed.list(CRD, reduce=_may_convert)


@guard
def _needs_converting(inputs: PlanInput, crd: Obj) -> bool:
    resource = inputs.observed.apis.resources.get(Resource.of_crd(crd).group_kind)
    if resource is None:
        return False
    # The garbage collector and kubectl read the preferred version.
    versions = {
        *(dig(crd, "status", "storedVersions") or ()),
        schemas.storage_version(crd),
        resource.versions[0],
    }
    return len(versions) > 1 and bool(inputs.observed.list(resource.group_kind, reduce=lineage))


@guard
def calling_dependents(inputs: PlanInput, steps: Iterable[Step], dependents: Iterable[str]) -> set[Ref]:
    """Our doomed webhooks and APIServices that call these addons' Services. Those addons cannot go before them."""
    theirs = {ref for each in map(inputs.observed.inventory, dependents) if each for ref in each.entries}
    extensions = (step.ref for step in steps if step.propagation and step.ref.group_kind in EXTENSIONS)
    return {ref for ref in extensions if called_by(inputs.observed.get(ref, full=True) or {}) & theirs}


def hurried(inputs: PlanInput, step: Step) -> Step:
    """The addon's own webhook goes first once it has refused a write by being dead."""
    if not (
        inputs.observed.feedback.dead_webhooks and step.action is Action.DELETE and step.ref.group_kind in WEBHOOKS
    ):
        return step
    hooks = dig(inputs.observed.get(step.ref, full=True), "webhooks") or ()
    dead = any(hook["name"] in inputs.observed.feedback.dead_webhooks for hook in hooks)
    return replace(step, stage=Stage.UNBLOCK) if dead else step
