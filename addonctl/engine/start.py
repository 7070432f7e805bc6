"""The start of a pass on a new connection: Helm first, and while it runs the client's import and the reads."""

import asyncio
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from addonctl.concurrency import together
from addonctl.engine import values
from addonctl.engine.observe import settle
from addonctl.engine.store import Stored
from addonctl.engine.target import Batch
from addonctl.kube.errors import ApiError
from addonctl.model.errors import SourceError
from addonctl.model.state import State
from addonctl.planner import health
from addonctl.planner.observed import Observed
from addonctl.planner.plan import Plan


@dataclass(frozen=True, slots=True)
class Early:
    """An inventory and its objects, as they were before the render ended."""

    stored: Stored
    answers: Mapping[Hashable, Any]

    def suffices_for(self, plan: Plan) -> bool:
        """A render can take long, so these reads may show that nothing is to do, and never justify a write."""
        due = plan.blocked or plan.waits or any(step.writes or step.waits for step in plan.steps)
        return not due and plan.inventory == self.stored.inventory


async def start(batch: Batch, name: str, since: float, tell: Callable[[str], None]) -> Early | None:
    """Ends with a discovery that is no older than `since`."""
    addon, target = batch.addons[name], batch.target
    enabled = batch.siblings[name].state is State.ENABLED
    if target.client.apis.resources or not enabled or addon.spec.depends_on or values.reads(addon):
        await target.discover(since)
        return None
    under_way = asyncio.Event()

    async def render() -> None:
        tell("rendering")
        # The batch holds the error for its turn.
        with suppress(SourceError):
            await batch.product(name, under_way=under_way.set)
        under_way.set()

    async def read() -> Early | None:
        await under_way.wait()
        await target.discover(since)
        return await _read(batch, name) if addon.spec.source and addon.spec.source.helm else None

    _, early = await together([render(), read()])
    product = batch.products.get(name)
    inventory = early.stored.inventory if early else None
    return early if inventory and product and inventory.revision == product.desired.revision else None


async def _read(batch: Batch, name: str) -> Early | None:
    """What the planner is likely to ask. It asks for the rest itself, and reports what cannot be read."""
    observed, checks = Observed(batch.target.client.apis), batch.addons[name].spec.health_checks
    stored = await batch.target.store.load(name)
    if not (stored.inventory and stored.inventory.installed):
        return None
    refs = stored.inventory.entries

    def ask() -> None:
        for ref in refs:
            if (resource := observed.apis.find(ref.group_kind)) and ref.group not in observed.apis.stale:
                observed.get(ref, full=health.needs_body(ref, checks), version=resource.versions[0])

    with suppress(ApiError):
        await settle(batch, observed, ask)
    return Early(stored, observed.answers)
