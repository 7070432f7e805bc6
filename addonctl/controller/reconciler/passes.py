"""One pass of the controller over one addon on one cluster. Whatever goes wrong in it is a result."""

from collections.abc import Mapping
from dataclasses import replace

from addonctl import crashes
from addonctl.controller.reconciler import last_good
from addonctl.controller.reconciler.state import ClusterState
from addonctl.engine.driver import run_pass
from addonctl.engine.events import Done, Ended, Event, Failed, Outcome, Planned, Written
from addonctl.engine.reconcile import Reconciler, without_the_cluster
from addonctl.engine.render_cache import RenderCache
from addonctl.engine.request import Request
from addonctl.engine.results import ResultBuilder
from addonctl.kube.identity import read_uid
from addonctl.model.objects import Obj, Ref
from addonctl.model.results import Action, AddonResult, Phase, Reason
from addonctl.planner.owners.ownership import shareable
from addonctl.planner.plan import Plan

_DISCOVERY_SECONDS = 60


async def reach(state: ClusterState) -> Failed | None:
    """Discover the cluster and learn its UID, unless that is done. Returns why it cannot be used, if it cannot."""
    assert state.connection
    try:
        await state.connection.discovery(0 if state.unreachable else _DISCOVERY_SECONDS)
        if state.uid is None:
            state.uid = await read_uid(state.connection.client)
    except Exception as error:
        state.unreachable = True
        return Failed(crashes.explain(error, cluster=state.name))
    state.unreachable = False
    return None


class _Seen:
    """Folds a pass's events into the objects that are worth watching, as it last saw them."""

    def __init__(self) -> None:
        # None if it did not get that far.
        self.objects: dict[Ref, Obj | None] | None = None
        # The UIDs of failed hooks that it has deleted.
        self.deleted: list[str] = []

    def add(self, event: Event) -> None:
        match event:
            case Planned(plan):
                self.objects = None if plan.blocked or (plan.waits and not plan.steps) else _worth_watching(plan)
            case Written(step) if self.objects is not None and step.entry and step.live:
                # The delete of a failed hook is our own, and must not cut the back-off short.
                self.objects[step.ref] = None if step.failed else step.live
                if step.failed and step.action is Action.DELETE:
                    self.deleted.append(step.live["metadata"]["uid"])


def _worth_watching(plan: Plan) -> dict[Ref, Obj | None]:
    # A foreign object shows in a watch once it gets our labels.
    foreign = (step.ref for step in plan.steps if step.reason is Reason.FOREIGN and not shareable(step.ref))
    seen: dict[Ref, Obj | None] = dict.fromkeys(foreign if plan.revision else ())
    return seen | {step.ref: step.live for step in plan.steps if step.entry and step.live}


async def run(
    state: ClusterState, name: str, cache: RenderCache, failure: Failed | None
) -> tuple[Outcome, AddonResult, bool | None]:
    """`failure` is what `reach` has found. The last part is whether the addon is installed, if that was seen."""
    assignment, connection, drift = state.assignments[name], state.connection, state.drift
    delay = state.requeues[name].delay
    request = Request(state.assignments, discovery_max_age=_DISCOVERY_SECONDS * 2, overdue=delay.overdue())
    builder, seen = ResultBuilder(name, assignment.state), _Seen()
    if ended := failure if assignment.needs_the_cluster else without_the_cluster(request, name):
        builder.add(Ended(ended))
        if drift and not assignment.needs_the_cluster:
            drift.track(name, {})
        return ended, builder.result, None

    def emit(event: Event) -> None:
        builder.add(event)
        seen.add(event)
        if isinstance(event, Planned):
            delay.note(event.plan.due)

    assert connection and drift
    drift.hold(name)
    watched: Mapping[Ref, Obj | None] | None = None
    try:
        outcome: Outcome = await run_pass(Reconciler(connection, cache, request), name, emit)
        if last := await last_good.find(connection, assignment, outcome):
            request = replace(request, assignments={**request.assignments, name: last.assignment})
            outcome = await run_pass(Reconciler(connection, cache, request), name, emit)
            outcome, builder.result = last.concluded(outcome, builder.result)
        watched = seen.objects
    finally:
        unwatched = drift.track(name, watched, seen.deleted)
    if isinstance(outcome, Failed) and connection.client.http.cut_off:
        state.unreachable = True
    if unwatched and isinstance(outcome, Done) and builder.result.phase is not Phase.REMOVED:
        outcome = Failed(f"its objects cannot be watched for drift: {unwatched}")
        return outcome, replace(builder.result, phase=outcome.phase, message=outcome.message), builder.installed
    return outcome, builder.result, builder.installed
