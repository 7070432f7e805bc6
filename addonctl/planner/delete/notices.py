"""Warnings for what a plan may do, and cannot undo."""

from collections.abc import Iterable, Iterator, Mapping

from addonctl.model.objects import SERVICE, Obj, Ref, dig
from addonctl.planner.delete.lineage import data_claims
from addonctl.planner.plan import PlanInput, Step, listed


def lost_addresses(inputs: PlanInput, steps: Iterable[Step]) -> Iterator[str]:
    """For each Service that is deleted, or stops being a load balancer."""
    for step in (step for step in steps if step.ref.group_kind == SERVICE and step.live):
        retyped = step.body is not None and dig(step.body, "spec", "type") != "LoadBalancer"
        live = inputs.observed.get(step.ref, full=True) if step.propagation else step.live if retyped else None
        if dig(live, "spec", "type") == "LoadBalancer":
            given = (
                each.get("ip") or each.get("hostname") for each in dig(live, "status", "loadBalancer", "ingress") or ()
            )
            address = f"load balancer's address {listed(filter(None, given))}".rstrip()
            yield f"{step.ref} gives up its {address}. A new one may get another, unless it is reserved."


def left_behind(
    inputs: PlanInput, leaving: Iterable[Ref], kept: Iterable[Ref], rewritten: Mapping[Ref, Obj]
) -> Iterator[str]:
    """For each namespace that objects move out of."""
    new = {ref._replace(namespace=""): ref.namespace for ref in rewritten if ref not in inputs.entries}
    moves = {ref.namespace: to for ref in leaving if ref.namespace and (to := new.get(ref._replace(namespace="")))}
    for old, to in sorted(moves.items()):
        if data := {*data_claims(inputs.observed, old), *(ref for ref in kept if ref.namespace == old)}:
            yield (
                f'the move from the namespace "{old}" to "{to}" leaves {listed(data)} behind. '
                "The addon starts without that data, unless you copy it."
            )
