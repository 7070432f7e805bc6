"""One pass of the loop over one addon on one cluster. Whatever goes wrong in it is a result."""

import logging
import time
import traceback
from collections.abc import Callable

from addonctl.controller.member import Member
from addonctl.engine.passes import Pass, Passed
from addonctl.engine.target import Batch
from addonctl.kube.client import Client
from addonctl.kube.errors import ApiError
from addonctl.model.errors import ClusterError
from addonctl.model.objects import NAMESPACE, Ref, uid
from addonctl.model.results import AddonResult, Phase

log = logging.getLogger(__name__)

_DISCOVERY_SECONDS = 60


async def identity_of(client: Client) -> str:
    try:
        found = await client.get(Ref(*NAMESPACE, "", "kube-system"), metadata_only=True)
    except ApiError as error:
        if error.status != 403:
            raise
        found = None
    return uid(found) if found else ""


async def reach(member: Member, identified: Callable[[Member], None]) -> str:
    """Why the cluster cannot be used, if it cannot."""
    assert member.target
    try:
        await member.target.discover(time.monotonic() - (0 if member.unreachable else _DISCOVERY_SECONDS))
        if member.identity is None:
            member.identity = await identity_of(member.target.client)
            identified(member)
    except ClusterError as error:
        member.unreachable = True
        return str(error)
    member.unreachable = False
    return ""


async def run(member: Member, name: str, trouble: str, home: Client | None, resync: float) -> Passed:
    order, memory, now = member.orders[name], member.memories[name], time.monotonic()
    if not order.needs_the_cluster or trouble:
        phase, message = order.refusal or ((Phase.FAILED, trouble) if trouble else (Phase.UNMANAGED, ""))
        return Passed(AddonResult(name, order.state, phase, message))
    assert member.target
    if memory.failures or now - memory.rendered_at > resync / 2:
        member.products.pop(name, None)
        memory.rendered_at = now
    orders, rendered_at = member.orders, memory.rendered_at
    # Only a Fleet gives overrides, and the controller's own cluster may have thousands of orders to go through.
    overrides = {} if member.keeps_renders else {each: found.overrides for each, found in orders.items()}
    batch = Batch(
        member.target,
        *member.view(),
        home,
        order.driver,
        overrides=overrides,
        trusted_since=now - _DISCOVERY_SECONDS * 2,
        lent=member.products,
    )
    try:
        passed = await Pass(batch, name).run()
    except Exception as error:
        # Its text may quote a value, so only its kind and place are told.
        place = "".join(traceback.format_tb(error.__traceback__))
        log.error(
            "a pass crashed",
            extra={"cluster": member.name, "addon": name, "error": f"{type(error).__name__}\n{place}"},
        )
        message = f"addonctl met an internal error ({type(error).__name__}). See the controller's log."
        return Passed(AddonResult(name, order.state, Phase.FAILED, message))
    if (
        member.keeps_renders
        and name in batch.products
        and orders.get(name) is order
        and memory.rendered_at == rendered_at
    ):
        member.products[name] = batch.products[name]
    if passed.result.phase is Phase.FAILED and member.target.client.http.cut_off:
        member.unreachable = True
    return passed
