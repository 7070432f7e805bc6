"""Frozen state in, one plan out. The planner is pure, so its tests hand it plain objects."""

import itertools
from dataclasses import replace
from typing import NamedTuple

import pytest

from addonctl.model import documents, objects
from addonctl.model.apis import Apis, Resource
from addonctl.model.objects import Ref, digest, group_kind_of
from addonctl.model.redaction import Redactor
from addonctl.model.rendered import Rendered
from addonctl.model.state import State
from addonctl.model.wellknown import OwnerLabels
from addonctl.peers import argocd, flux
from addonctl.planner import disable, enable
from addonctl.planner.delete import classes
from addonctl.planner.diff import fields
from addonctl.planner.objects import desired
from addonctl.planner.observed import (
    AllRecords,
    ApplyFeedback,
    Listing,
    Observed,
    Read,
    Records,
    Renders,
    RendersOffline,
    Wants,
)
from addonctl.planner.plan import Circumstances, PlanInput
from tests.support.shapes import Shapes, with_meta

s = Shapes("ns")
MARKS = {"addonctl.dev/addon": "app", "addonctl.dev/owner": "us"}
MANAGER = "addonctl-us"
_GLOBAL = (objects.NAMESPACE, objects.CRD, objects.VOLUME, objects.CLUSTER_ROLE, objects.API_SERVICE, *objects.WEBHOOKS)
_GLOBAL += tuple(classes.KINDS)
_LOCAL = ("SECRET", "CONFIG_MAP", "SERVICE", "SERVICE_ACCOUNT", "CLAIM", "POD", "JOB", "DEPLOYMENT", "STATEFUL_SET")
_OTHERS = (objects.AUTOSCALER, ("batch", "CronJob"), ("networking.k8s.io", "Ingress"), *flux.KINDS)
_OTHERS += (argocd.APPLICATION, argocd.APPLICATION_SET)
_RESOURCES = {
    kind: Resource(
        *kind, f"{kind[1].lower()}s", kind not in _GLOBAL, ("v1", "v2") if kind == objects.AUTOSCALER else ("v1",)
    )
    for kind in (*_GLOBAL, *_OTHERS, *(getattr(objects, name) for name in _LOCAL))
}
_uids = (f"uid-{number}" for number in itertools.count())


class Sibling(NamedTuple):
    state: State
    depends_on: tuple = ()
    driver: str = "cli"
    controller: tuple | None = None
    pending: object = None


def field_set(node):
    return {f"f:{key}": field_set(value) for key, value in node.items()} if isinstance(node, dict) else {}


def managed(obj, manager, owned=None, **entry):
    given = {"manager": manager, "operation": "Apply", "fieldsV1": field_set(obj if owned is None else owned)} | entry
    return with_meta(obj, managedFields=[*obj["metadata"].get("managedFields", ()), given])


class Scene:
    def __init__(self, *live):
        self.live, self.inventories, self.siblings, self.feedback = {}, {}, {}, ApplyFeedback()
        self.stale, self.unserved, self.asked, self.offline = frozenset(), set(), [], []
        self.circumstances, self.unlistable, self.own, self.answers = Circumstances(), set(), {}, {}
        self.put(*live)

    def given(self, **circumstances):
        self.circumstances = Circumstances(**circumstances)
        return self

    def put(self, *live):
        """Returns the last one. An object that has no UID gets a new one."""
        obj = None
        for each in live:
            obj = with_meta(each, uid=each["metadata"].get("uid") or next(_uids), resourceVersion="1")
            self.live[Ref.of(obj)] = obj
        return obj

    def get(self, obj):
        return self.live[Ref.of(obj)]

    def edit(self, obj, **metadata):
        """Labels and annotations are merged, and None removes one."""
        live = self.get(obj)
        for key in metadata.keys() & {"labels", "annotations"}:
            metadata[key] = {k: v for k, v in (live["metadata"].get(key, {}) | metadata[key]).items() if v is not None}
        return self.put(with_meta(live, **metadata))

    def remove(self, obj):
        del self.live[Ref.of(obj)]

    def entry(self, obj, name="app", **changes):
        inventory = self.inventories[name]
        self.inventories[name] = inventory.with_entries([replace(inventory.entries[Ref.of(obj)], **changes)])
        return self.inventories[name].entries[Ref.of(obj)]

    def record(self, name="app", **changes):
        self.inventories[name] = replace(self.inventories[name], **changes)

    def have(self, *wanted, name="app", **options):
        """The state after these objects were installed."""
        plan = self.enable(*wanted, name=name, **options)
        assert not plan.blocked, plan
        entries = []
        for step in (step for step in plan.steps if step.body):
            live = self.put(with_meta(managed(step.body, MANAGER), uid=step.live and step.live["metadata"]["uid"]))
            entries.append(
                replace(step.entry, uid=live["metadata"]["uid"], fingerprint=fields.fingerprint(live, MANAGER))
            )
        self.inventories[name] = replace(
            plan.inventory.with_entries(entries), installed=True, revision=plan.revision, hooks={}
        )
        return self

    def sibling(self, name, state, *wanted, depends_on=(), **rest):
        """With no objects, it does not render."""
        self.siblings[name] = Sibling(State(state), tuple(depends_on), **rest), wanted

    @property
    def apis(self):
        crds = [
            obj for ref, obj in self.live.items() if ref.group_kind == objects.CRD and ref.name not in self.unserved
        ]
        return Apis("v1", _RESOURCES, self.stale).with_crds(crds)

    def addon(self, name="app", **spec):
        (addon,) = documents.coerce([s.addon(name=name, **spec)])
        return addon

    def desired(self, *wanted, name="app", twin=None, lookups=False, revision=None, as_upgrade=None, **spec):
        addon = self.addon(name, **spec)
        rendered = Rendered(wanted, revision or digest(wanted), twin, lookups=lookups, as_upgrade=as_upgrade)
        return addon, desired.prepare(addon, rendered, self.apis, OwnerLabels(name, "us")) if wanted else None

    def body(self, obj):
        return self.desired(obj)[1].objects[Ref.of(obj)].body

    def settle(self, addon, planner, state="enabled", regenerate=()):
        own = Sibling(State(state), tuple(addon.spec.depends_on), **self.own)
        siblings = {name: each[0] for name, each in self.siblings.items()} | {addon.name: own}
        observed = Observed(self.apis, siblings, self.feedback, now=100)
        labels, inventory = OwnerLabels(addon.name, "us"), self.inventories.get(addon.name)
        at = PlanInput(addon, labels, observed, inventory, frozenset(regenerate), self.circumstances)
        while True:
            observed.unanswered.clear()
            result = planner(at)
            if not observed.unanswered:
                self.asked = list(observed.answers)
                return result
            observed.answers |= {each: self._answer(each) for each in observed.unanswered}

    def ask(self, planner, **spec):
        """For a function of the planner's input alone."""
        return self.settle(self.addon(**spec), planner)

    def enable(self, *wanted, regenerate=(), secrets=(), **options):
        addon, rendered = self.desired(*wanted, **options)
        return self.settle(addon, lambda at: enable.plan(at, rendered, Redactor(secrets)), regenerate=regenerate)

    def disable(self, *wanted, **options):
        addon, rendered = self.desired(*wanted, **options)
        return self.settle(addon, lambda at: disable.plan(at, rendered), "disabled")

    def _answer(self, question):
        def shown(obj):
            return obj if question.full else {"metadata": obj["metadata"]}

        match question:
            case _ if question in self.answers:
                return self.answers[question]
            case Listing(kind, optional=True) if kind in self.unlistable:
                return None
            case Read(ref):
                self.apis.find(ref.group_kind)
                return shown(self.live[ref]) if ref in self.live else None
            case Listing(kind, namespace):
                terms = [each.split("=") for each in question.selector.split(",") if "=" in each]
                found = {
                    ref: (question.reduce or (lambda each: each))(shown(obj))
                    for ref, obj in self.live.items()
                    if group_kind_of(obj) == kind and namespace in ("", ref.namespace) and kind in self.apis.resources
                    if all(obj["metadata"].get("labels", {}).get(key) == value for key, value in terms)
                }
                return {ref: each for ref, each in found.items() if each}
            case RendersOffline():
                return frozenset(map(Ref.of, self.offline))
            case AllRecords():
                return {OwnerLabels(name, "us"): each for name, each in self.inventories.items()}
            case Records(name):
                return self.inventories.get(name)
            case Wants(name):
                return (supply := self._answer(Renders(name))) and supply.refs
            case Renders(name):
                wanted = self.siblings[name][1]
                return self.desired(*wanted, name=name)[1].supply("ns") if wanted else None


def step_for(plan, obj):
    return next((step for step in plan.steps if step.ref == Ref.of(obj)), None)


def verdict(plan, obj):
    """Such as "delete", "keep crd" or "blocks foreign". None if the plan says nothing of it."""
    step = step_for(plan, obj)
    return step and " ".join(filter(None, ("blocks" if step.blocking else step.action, step.reason)))


def written(plan):
    return {step.ref.name for step in plan.steps if step.writes} - {"ns"}


def tokened(obj, token="t", manager=MANAGER, time="2020-01-01T00:00:00Z", created="2020-01-01T00:00:01Z"):
    """As our create leaves it, or a copy of that."""
    notes = {"annotations": {"addonctl.dev/token": token}}
    obj = with_meta(obj, managedFields=[], creationTimestamp=created, **notes)
    return managed(obj, manager, {"metadata": notes}, time=time)


def edited(scene, obj, **changes):
    """As an outsider's edit leaves it: our entry in managedFields has shrunk."""
    return scene.put(managed(with_meta(scene.get(obj) | changes, managedFields=[]), MANAGER, {"metadata": {}}))


def scale(scene, obj, replicas):
    scene.put(scene.get(obj) | {"spec": obj["spec"] | {"replicas": replicas}})


def body(plan, obj):
    return step_for(plan, obj).body


both_ways = pytest.mark.parametrize("how", ["disable", "prune"])


def leave(scene, how, **spec):
    return (
        scene.disable(**spec)
        if how == "disable"
        else scene.enable(s.account("anchor"), **{"maxPrunePercent": 100} | spec)
    )
