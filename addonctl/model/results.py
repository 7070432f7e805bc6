"""What a pass did or would do. These types and their JSON are public."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from addonctl.model import conditions
from addonctl.model.objects import Ref
from addonctl.model.state import State

Conditions = Iterable[Mapping[str, Any]]


class Phase(StrEnum):
    READY = "ready"
    PROGRESSING = "progressing"
    BLOCKED = "blocked"
    FAILED = "failed"
    REMOVED = "removed"
    UNMANAGED = "unmanaged"


class Action(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    ADOPT = "adopt"
    UNCHANGED = "unchanged"
    DELETE = "delete"
    KEEP = "keep"
    SKIP = "skip"


WRITES = frozenset({Action.CREATE, Action.UPDATE, Action.ADOPT, Action.DELETE})
PAST = {
    Action.CREATE: "created",
    Action.UPDATE: "updated",
    Action.ADOPT: "adopted",
    Action.DELETE: "deleted",
    Action.KEEP: "kept",
    Action.SKIP: "skipped",
    Action.UNCHANGED: "unchanged",
}


class Reason(StrEnum):
    """Why an object is kept, skipped or written again: the same word in the CLI, JSON and metrics."""

    # Skipped.
    FOREIGN = "foreign"
    OUTDATED = "outdated"
    EXTERNAL = "external"
    HOOK = "hook"
    FINISHED = "finished"
    UNPROVEN = "unproven"
    WAITING = "waiting"
    REJECTED = "rejected"
    DELAY = "delay"
    # Blocking.
    CONFLICT = "conflict"
    MISSING_API = "missing-api"
    MISSING_NAMESPACE = "missing-namespace"
    STORED_VERSION = "stored-version"
    DATA_LOSS = "data-loss"
    PRUNE_LIMIT = "prune-limit"
    CASCADE = "cascade"
    NEEDS_SERVICE = "needs-service"
    DRIVER = "driver"
    APPROVAL = "approval"
    # Kept.
    CRD = "crd"
    NAMESPACE = "namespace"
    VOLUME = "volume"
    ADOPTED = "adopted"
    GENERATED = "generated"
    BESIDE_CLAIM = "beside-claim"
    KEEP_POLICY = "keep-policy"
    IN_USE = "in-use"
    HANDOVER = "handover"
    LOOKUP = "lookup"
    VALUES = "values"
    OTHERS_KEYS = "others-keys"
    FINALIZER = "finalizer"
    OWNS_DATA = "owns-data"
    SCALE_DOWN = "scale-down"
    NEWER = "newer"
    EMPTY = "empty"
    # Of a Fleet, or of one of its addons.
    HALTED = "halted"
    INVALID = "invalid"
    STAGE_APPROVAL = "stage-approval"
    ROLLED_BACK = "rolled-back"
    # Written.
    DRIFT = "drift"
    RELEASED = "released"


@dataclass(frozen=True, slots=True)
class FieldChange:
    """One field of a diff, as JSON text with secrets redacted. None stands for absent."""

    path: str
    before: str | None
    after: str | None


@dataclass(frozen=True, slots=True)
class ResourceResult:
    group: str
    kind: str
    namespace: str
    name: str
    action: Action
    reason: Reason | None = None
    message: str = ""
    # Whether this object is why the addon is blocked.
    blocking: bool = False
    # "created" or "adopted" for an object in the inventory, else empty.
    origin: str = ""
    # "ready", "progressing" or "failed" for an object whose health was read, else empty.
    health: str = ""
    # Generated fields that keep their live value.
    frozen: tuple[str, ...] = ()
    diff: tuple[FieldChange, ...] = ()

    def __str__(self) -> str:
        return str(ref_of(self))

    def to_dict(self) -> dict[str, Any]:
        return {
            "group": self.group,
            "kind": self.kind,
            "namespace": self.namespace,
            "name": self.name,
            "action": self.action.value,
            "reason": self.reason.value if self.reason else "",
            "message": self.message,
            "blocking": self.blocking,
            "origin": self.origin,
            "health": self.health,
            "frozen": list(self.frozen),
            "diff": [{"path": each.path, "before": each.before, "after": each.after} for each in self.diff],
        }


def ref_of(resource: ResourceResult) -> Ref:
    return Ref(resource.group, resource.kind, resource.namespace, resource.name)


def status_of(resource: ResourceResult) -> tuple[str, str] | None:
    """Whether it counts as created, adopted, skipped or kept, with the reason for the last two."""
    if resource.action in (Action.SKIP, Action.KEEP) and resource.reason is not Reason.WAITING:
        return PAST[resource.action], str(resource.reason or "")
    # A hook shows only in the passes that run it.
    passing = resource.action is Action.DELETE or resource.reason is Reason.HOOK
    return (resource.origin, "") if resource.origin and not passing else None


def release_name(version: str | None, revision: str | None) -> str:
    """As "11.4.0 (3f2a9c41d07b)", or the revision alone for a source that has no version."""
    return f"{version} ({revision})" if version and revision else version or revision or ""


def written(result: "AddonResult") -> str:
    totals = Counter(each.action for each in result.resources if each.action in WRITES)
    return ", ".join(f"{count} {PAST[action]}" for action, count in totals.items())


@dataclass(frozen=True, slots=True)
class AddonResult:
    name: str
    state: State
    phase: Phase
    message: str = ""
    resources: tuple[ResourceResult, ...] = ()
    warnings: tuple[str, ...] = ()
    # The time ran out while writes remained or, with `wait`, before the addon was healthy.
    timed_out: bool = False
    # In a status: who applied it last.
    driver: str = ""
    # A chart's notes, with secrets hidden, once this call has installed or upgraded it.
    notes: str = ""
    # The chart's version and the revision that the cluster has last received or, in a plan, would receive.
    version: str = ""
    revision: str = ""
    # From an embedded controller: the `generation` of the `ManagedCluster` that this is the result of.
    generation: int | None = None

    def conditions(self, previous: Conditions = (), *, generation: int | None = None) -> list[dict[str, Any]]:
        """For a status, as kstatus reads it. Those that are in `previous` keep their time."""
        phase = Phase.FAILED if self.timed_out else self.phase
        return conditions.of(phase, self.message, self.generation if generation is None else generation, previous)

    @property
    def changed(self) -> bool:
        """Whether an object was written or, in a plan, would be."""
        return any(resource.action in WRITES for resource in self.resources)

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "state": self.state.value,
            "phase": self.phase.value,
            "message": self.message,
            "resources": [resource.to_dict() for resource in self.resources],
            "warnings": list(self.warnings),
            "timedOut": self.timed_out,
            "driver": self.driver,
            "notes": self.notes,
            "version": self.version,
            "revision": self.revision,
        }


@dataclass(frozen=True, slots=True)
class Result:
    """One `AddonResult` for each addon, in the order given. `result["velero"]` picks one."""

    addons: tuple[AddonResult, ...]

    def __iter__(self) -> Iterator[AddonResult]:
        return iter(self.addons)

    def __getitem__(self, name: str) -> AddonResult:
        return {addon.name: addon for addon in self.addons}[name]

    def __contains__(self, wanted: object) -> bool:
        return any(wanted in (addon.name, addon) for addon in self.addons)

    def __len__(self) -> int:
        return len(self.addons)

    def __bool__(self) -> bool:
        """True also for no addons. Success is `ok`."""
        return True

    def conditions(self, previous: Conditions = (), *, generation: int | None = None) -> list[dict[str, Any]]:
        """Those of the worst addon, with the messages of all that are not done."""
        order = (Phase.FAILED, Phase.BLOCKED, Phase.PROGRESSING)
        undone = [each for phase in order for each in self if (Phase.FAILED if each.timed_out else each.phase) is phase]
        worst = next(iter((*undone, *self)), AddonResult("", State.UNMANAGED, Phase.READY))
        message = " ".join(f"{each.name}: {each.message or each.phase}" for each in undone)
        summary = replace(worst, phase=worst.phase if undone else Phase.READY, message=message)
        return summary.conditions(previous, generation=generation)

    @property
    def ok(self) -> bool:
        """Whether no addon failed, is blocked or timed out."""
        return not any(addon.timed_out or addon.phase in (Phase.FAILED, Phase.BLOCKED) for addon in self.addons)

    @property
    def changed(self) -> bool:
        return any(addon.changed for addon in self.addons)

    def to_dict(self) -> dict[str, Any]:
        """What `-o json` prints."""
        return {"addons": [addon.to_dict() for addon in self.addons]}
