"""A plan: what to do with each object, in stages."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum, auto

from addonctl.model import objects
from addonctl.model.addon import Addon
from addonctl.model.assignment import Refusal
from addonctl.model.guard import guard
from addonctl.model.inventory import Entry, Inventory
from addonctl.model.objects import Obj, Ref
from addonctl.model.results import Action, Reason
from addonctl.model.wellknown import OwnerLabels
from addonctl.planner.diff import fields
from addonctl.planner.observed import Observed


class Stage(IntEnum):
    """The objects of one stage are written together, once the stage before it is done."""

    UNBLOCK = auto()
    FOUNDATIONS = auto()
    FOR_HOOKS = auto()
    PRE_HOOKS = auto()
    CONFIGURATION = auto()
    WORKLOADS = auto()
    # Before the webhooks, which would refuse them until their pods run.
    CUSTOM_RESOURCES = auto()
    EXTENSIONS = auto()
    AGGREGATED = auto()
    POST_HOOKS = auto()
    # Promise 9: the order of removal.
    REMOVE_CUSTOM_RESOURCES = auto()
    REMOVE_EXTENSIONS = auto()
    REMOVE_WORKLOADS = auto()
    REMOVE_LEFTOVERS = auto()
    # Kubernetes rewrites such a ClusterRole when one of its parts goes, and so may create it again without our labels.
    REMOVE_AGGREGATING_ROLES = auto()
    REMOVE_REST = auto()
    REMOVE_CRDS = auto()


# The ends of the finalizers that Kubernetes itself removes.
_KUBERNETES_OWN = ("kubernetes.io", "k8s.io", "orphan", "foregroundDeletion")
EXTENSIONS = (*objects.WEBHOOKS, objects.API_SERVICE)
WORKLOADS = (
    objects.DEPLOYMENT,
    objects.STATEFUL_SET,
    objects.DAEMON_SET,
    objects.REPLICA_SET,
    objects.JOB,
    objects.POD,
    ("batch", "CronJob"),
    ("", "ReplicationController"),
)


def stage_of(ref: Ref) -> Stage:
    if ref.group_kind in (objects.NAMESPACE, objects.CRD):
        return Stage.FOUNDATIONS
    if ref.group_kind in EXTENSIONS or ref.group == "admissionregistration.k8s.io":
        return Stage.EXTENSIONS
    # Without the right to escalate, a binding is refused while its role is absent.
    if ref.group_kind in WORKLOADS or ref.kind in ("RoleBinding", "ClusterRoleBinding"):
        return Stage.WORKLOADS
    return Stage.CUSTOM_RESOURCES if ref.custom else Stage.CONFIGURATION


def removal_stage_of(ref: Ref, live: Obj) -> Stage:
    if ref.group_kind == objects.CRD:
        return Stage.REMOVE_CRDS
    if ref.group_kind in WORKLOADS:
        return Stage.REMOVE_WORKLOADS
    if stage_of(ref) is Stage.EXTENSIONS:
        return Stage.REMOVE_EXTENSIONS
    if _needs_its_operator(ref, live):
        return Stage.REMOVE_CUSTOM_RESOURCES
    aggregates = any("f:aggregationRule" in each.get("fieldsV1", ()) for each in fields.entries(live))
    return Stage.REMOVE_AGGREGATING_ROLES if aggregates else Stage.REMOVE_REST


@guard
def _needs_its_operator(ref: Ref, live: Obj) -> bool:
    """Only the addon's running operator may remove a finalizer, which any custom resource can get at any time."""
    domains = (each.partition("/")[0] for each in live["metadata"].get("finalizers") or ())
    return ref.custom or any(not each.endswith(_KUBERNETES_OWN) for each in domains)


@dataclass(frozen=True, slots=True)
class Step:
    ref: Ref
    action: Action
    reason: Reason | None = None
    message: str = ""
    blocking: bool = False
    stage: Stage = Stage.FOUNDATIONS
    # The exact object that a write may touch. None makes an apply create-only.
    live: Obj | None = field(default=None, repr=False)
    # The writes, in this order: a merge patch, an apply, a delete with this propagation policy.
    patch: Obj | None = field(default=None, repr=False)
    body: Obj | None = field(default=None, repr=False)
    propagation: str = ""
    # The inventory's entry once the step is done.
    entry: Entry | None = None
    # What later stages wait for.
    waits: str = ""
    # The sibling that can bring that about.
    awaited: str = ""
    failed: bool = False
    # May be deleted and created again if the server refuses the update.
    recreatable: bool = False
    health: str = ""
    frozen: tuple[str, ...] = ()

    @property
    def writes(self) -> bool:
        return bool(self.patch or self.body or self.propagation)


@dataclass(frozen=True, slots=True)
class Plan:
    steps: tuple[Step, ...] = ()
    # The inventory before any write: without the entries that are gone, with what is kept and skipped.
    inventory: Inventory | None = None
    # Recorded as applied once every stage before the removals is done.
    revision: str | None = None
    # Why nothing may be written, other than a blocking step.
    refusal: str = ""
    # What the first write waits for, and the addons that can bring it.
    waits: str = ""
    awaited: frozenset[str] = frozenset()
    warnings: tuple[str, ...] = ()
    # Those of them that only a render can give, and that every later pass would repeat.
    source_warnings: tuple[str, ...] = ()
    # What a controller does only once it has been due for the removal delay.
    due: frozenset[Ref] = frozenset()

    @property
    def blocked(self) -> bool:
        return bool(self.refusal) or any(step.blocking for step in self.steps)


@dataclass(frozen=True, slots=True)
class Circumstances:
    """What the driver knows that may hold a delete back."""

    unknown_siblings: tuple[str, ...] = ()
    unapproved: Refusal | None = None
    # For each outside source of values: whether it has any now.
    supplied: Mapping[str, bool] = field(default_factory=dict)
    # What has been due for the removal delay. None for a command, which has no delay.
    overdue: frozenset[Ref] | None = None
    # A command may act on what a controller applied last.
    force: bool = False
    # The revision is one that is rolled back to; and it is that, and not applied whole yet.
    rolled_back: bool = False
    rolling_back: bool = False


@dataclass(frozen=True, slots=True)
class PlanInput:
    """Everything that a plan depends on, except what the addon renders."""

    addon: Addon
    owner_labels: OwnerLabels
    observed: Observed
    inventory: Inventory | None
    # Objects to renew, as "Kind/namespace/name" or "Kind/name" in lower case.
    regenerate: frozenset[str] = frozenset()
    circumstances: Circumstances = field(default_factory=Circumstances)

    @property
    def entries(self) -> Mapping[Ref, Entry]:
        return self.inventory.entries if self.inventory else {}

    @property
    def installed(self) -> bool:
        return self.inventory is not None and self.inventory.installed


def blocker(ref: Ref, reason: Reason, message: str) -> Step:
    return Step(ref, Action.SKIP, reason, message, blocking=True)


def listed(names: Iterable[object], most: int = 5) -> str:
    texts = sorted(map(str, names))
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")
