"""What one act of one tool deletes by itself. The audit adds what those deletes cascade to."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from addonctl.model.audit import Verdict
from addonctl.model.objects import Ref
from addonctl.peers.objects import ClusterObjects, Live

# Stands for objects that cannot even be named.
UNNAMED = Ref("", "", "", "")
HOOK_DOUBT = "A delete hook runs with its own rights, and may delete anything."


class Fate(NamedTuple):
    verdict: Verdict
    # The rule, as a sentence that holds for any number of objects.
    why: str


def destroyed(why: str) -> Fate:
    return Fate(Verdict.DESTROYED, why)


def kept(why: str) -> Fate:
    return Fate(Verdict.KEPT, why)


def unknown(why: str) -> Fate:
    return Fate(Verdict.UNKNOWN, why)


@dataclass(frozen=True, slots=True)
class Removal:
    tool: str
    # What is removed, in the tool's own words: a release, a Kustomization, a toggle.
    kind: str
    name: str
    trigger: str
    fates: Mapping[Ref, Fate] = field(default_factory=dict)
    # "{}" stands for those of its own deletes that lead to a loss.
    fix: str = ""
    # What could delete anything, such as a hook, each with the reason.
    doubts: Mapping[Ref, str] = field(default_factory=dict)
    # The way to be rid of them.
    doubts_fix: str = ""
    # The object whose deletion sets it off, whoever deletes that.
    fired_by: Ref | None = None


def judged(cluster: ClusterObjects, refs: Iterable[Ref], rule: Callable[[Live], Fate]) -> dict[Ref, Fate]:
    """Leaves out the objects that are known to be absent."""
    fates = {}
    for ref in refs:
        if live := cluster.objects.get(ref):
            fates[ref] = rule(live)
        elif ref.group_kind in cluster.unread:
            fates[ref] = unknown(f"The tool's record lists it, and {cluster.unread[ref.group_kind]}.")
    return fates


def name_of(ref: Ref) -> str:
    return f"{ref.namespace}/{ref.name}".lstrip("/")
