"""Asking the API server what it would make of a plan's writes. Nothing is stored."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from addonctl.concurrency import together
from addonctl.engine import refusals
from addonctl.engine.planning import Decision
from addonctl.kube.client import Client
from addonctl.kube.errors import ApiError
from addonctl.model.apis import Resource
from addonctl.model.guard import guard
from addonctl.model.inventory import Origin
from addonctl.model.objects import CRD, NAMESPACE, POD, Obj, Ref, version_of
from addonctl.model.redaction import Redactor
from addonctl.model.results import Action, Reason
from addonctl.planner.observed import Read
from addonctl.planner.plan import Plan, Step

# Their admission looks at objects that the same plan may create first: an account, a class, a role.
_DEPENDENT_KINDS = (POD[1], "RoleBinding", "ClusterRoleBinding")


@guard
async def checked(client: Client, decision: Decision, *, preview: bool) -> Plan:
    """The plan, with a failed step for each write that is sure to be refused. A preview also gets the warnings."""
    plan, rendered = decision.plan, decision.rendered
    if rendered is None or not (due := _checkable(decision, plan.steps)):
        return plan
    run = _DryRun(client, decision, rendered.redactor(decision.inputs.inventory, plan.inventory), preview)
    steps = await run.judge_all(plan.steps, due)
    # A CRD that has turned out to be unchanged lets its resources be checked too.
    judged = {step.ref for step in due}
    steps = await run.judge_all(steps, [step for step in _checkable(decision, steps) if step.ref not in judged])
    return replace(plan, steps=steps, warnings=(*plan.warnings, *(sorted(run.warnings) if preview else ())))


def _checkable(decision: Decision, steps: Sequence[Step]) -> list[Step]:
    """The applies whose kind and namespace exist, and whose schema this plan does not change."""
    observed, writes = decision.inputs.observed, [(step, step.body) for step in steps if step.body]
    crds = {step.ref for step in steps if step.ref.group_kind == CRD and step.action is not Action.UNCHANGED}
    planned = (step.body for step in decision.plan.steps if step.ref in crds)
    changing = {Resource.of_crd(body).group_kind for body in planned if body}

    def has_namespace(step: Step) -> bool:
        namespace = Read(Ref(*NAMESPACE, "", step.ref.namespace), False)
        return bool(step.live or not step.ref.namespace or observed.answers.get(namespace))

    return [
        step
        for step, body in writes
        if observed.apis.serves(step.ref.group_kind, version_of(body)) and step.ref.group_kind not in changing
        if has_namespace(step) and not step.patch
    ]


@dataclass(slots=True)
class _DryRun:
    client: Client
    decision: Decision
    redactor: Redactor
    preview: bool
    warnings: list[str] = field(default_factory=list)

    async def judge_all(self, steps: Sequence[Step], due: Sequence[Step]) -> tuple[Step, ...]:
        judged = dict(zip(map(id, due), await together(map(self.judge, due)), strict=True))
        return tuple(judged.get(id(step), step) for step in steps)

    async def judge(self, step: Step) -> Step:
        assert step.body
        said, manager, compared = list[str](), self.decision.inputs.owner_labels.manager, self._is_first_write(step)
        try:
            result = await self.client.apply(
                step.body, step.live, manager, metadata_only=not compared, dry_run=True, warnings=said
            )
        except ApiError as error:
            if not await self._is_sure(step, error):
                return step
            cause = refusals.explain(step, error, self.redactor).removeprefix(f"{error.subject}: ")
            message = f"would be refused: {cause}{refusals.advice(step, error)}"
            return Step(step.ref, Action.SKIP, Reason.REJECTED, message, stage=step.stage, failed=True)
        self.warnings += refusals.warnings(step, said, self.redactor)
        if compared and step.live and _content(result) == _content(step.live):
            return replace(step, action=Action.UNCHANGED, body=None)
        return step

    def _is_first_write(self, step: Step) -> bool:
        """After `adopt`, each object is written once to record its fields. That is no change to show."""
        entry = self.decision.inputs.entries.get(step.ref)
        return bool(self.preview and entry and entry.origin is Origin.ADOPTED and not entry.fingerprint)

    async def _is_sure(self, step: Step, error: ApiError) -> bool:
        """Whether the real write would be refused too."""
        assert step.body and self.decision.rendered
        if error.raced or error.transient or error.dead_webhook is not None or error.status in (401, 404):
            return False
        if "admission webhook" in error.said and (step.ref.custom or "does not support dry run" in error.said):
            return False
        # Someone who may only read can still plan.
        if error.status == 403 and (step.ref.kind in _DEPENDENT_KINDS or (self.preview and error.lacks_permission)):
            return False
        if step.live and refusals.resolving_patch(step.live, step.body, error):
            return False
        return not await refusals.needs_recreating(self.client, step, error, self.decision.rendered.desired)


def _content(obj: Obj) -> Obj:
    """An item of a list comes without its kind."""
    meta = {key: obj["metadata"].get(key) or None for key in ("labels", "annotations", "finalizers")}
    return obj | {"apiVersion": None, "kind": None, "status": None, "metadata": meta}
