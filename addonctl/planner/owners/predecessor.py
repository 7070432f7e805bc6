"""The tool that `adopt` takes over from, and whether that can still write or delete."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from addonctl.model.errors import InvalidInput
from addonctl.model.guard import guard
from addonctl.model.objects import Obj
from addonctl.model.schema import SUBDOMAIN_PATTERN
from addonctl.model.text import option
from addonctl.peers import argocd, flux
from addonctl.planner.observed import Observed
from addonctl.planner.owners import gitops
from addonctl.planner.owners.gitops import Manager, Obstacle


@dataclass(frozen=True, slots=True)
class Predecessor:
    """With none of these, `adopt` takes the objects whoever manages them, and only warns."""

    # As "NAME", or "NAMESPACE/NAME" with the namespace of its records.
    helm: str | None = None
    flux: bool = False
    argocd: bool = False

    def __post_init__(self) -> None:
        parts = [] if self.helm is None else self.helm.split("/", 1)
        if not all(re.fullmatch(SUBDOMAIN_PATTERN, each) for each in parts):
            raise InvalidInput(
                f'"{self.helm}" is not the name of a Helm release, or NAMESPACE/NAME. See "helm list -A".'
            )

    def __bool__(self) -> bool:
        return bool(self.helm or self.flux or self.argocd)

    @property
    def release(self) -> str:
        return (self.helm or "").rpartition("/")[2]

    @property
    def records_namespace(self) -> str:
        return (self.helm or "").rpartition("/")[0]


def _obstacles(observed: Observed, managers: Sequence[Manager], rendered: Sequence[Obj]) -> list[Obstacle]:
    """In the order in which to remove them: a parent would undo what is done to its child."""
    above = [each for manager in managers for each in gitops.obstacles_above(observed, manager)]
    own = [
        e for manager in managers for e in (*gitops.own_obstacles(manager), *gitops.lasting_label(manager, rendered))
    ]
    return list({each.command: each for each in (*above, *own)}.values())


def still_active(observed: Observed, managers: Sequence[Manager], rendered: Sequence[Obj]) -> str:
    """It ends with one line of shell."""
    if not (found := _obstacles(observed, managers, rendered)):
        return ""
    reasons, commands = "; ".join(each.why for each in found), " && ".join(each.command for each in found)
    return f"another tool can still write or delete these objects: {reasons}. Stop it with: {commands}"


@guard
def unseen(observed: Observed, managers: Sequence[Manager]) -> list[Manager]:
    """Those of them, and of their parents, of which only marks show."""
    return [
        each for manager in managers for each in (manager, *gitops.parents_of(observed, manager)) if each.body is None
    ]


def refusal(observed: Observed, predecessor: Predecessor, managers: Sequence[Manager], rendered: Sequence[Obj]) -> str:
    if not predecessor:
        return ""
    if active := still_active(observed, managers, rendered):
        return active
    for each in unseen(observed, [each for each in managers if getattr(predecessor, each.tool)]):
        return (
            f"{each.ref} is gone, unreadable or in another cluster, so it cannot be told whether it still writes. "
            f"Make sure that it does not. Then run a plain adopt, or for a release one with {option('from_helm')}."
        )
    return ""


def warnings(observed: Observed, managers: Sequence[Manager], rendered: Sequence[Obj]) -> list[str]:
    """What is left to do in the other tool."""
    if active := still_active(observed, managers, rendered):
        return [active]
    return list(dict.fromkeys(_next_step(each) for each in managers))


def _next_step(manager: Manager) -> str:
    ref = manager.ref
    if manager.body is None:
        return f"the objects had the marks of {ref}. If that runs in another cluster, stop it there."
    if ref.group_kind == flux.KUSTOMIZATION:
        return f"{ref} would take the objects back if it were resumed. Take them out of its source first, or delete it."
    state = "has no finalizer" if ref.group_kind == argocd.APPLICATION else "is suspended"
    return f"take {ref} out of any source that lists it, and delete it while it {state}: {gitops.delete(ref)}"
