"""Promises 1, 2 and 4: whose an object is, and what proves it."""

from datetime import datetime, timedelta
from enum import Enum, auto

from addonctl.model import wellknown
from addonctl.model.guard import guard
from addonctl.model.inventory import Entry
from addonctl.model.objects import CRD, NAMESPACE, SERVICE_ACCOUNT, Obj, Ref, annotations, dig, labels, uid
from addonctl.model.wellknown import OwnerLabels
from addonctl.peers import argocd, flux
from addonctl.planner.diff import fields

_NOT_OWNERS = {"kube-controller-manager", "kube-apiserver", "before-first-apply"}
# A create is stamped in managedFields before admission and in creationTimestamp after it. No request takes longer.
_LONGEST_REQUEST = timedelta(seconds=60)


class Ownership(Enum):
    # An entry, its UID and both labels: the three proofs that a delete needs.
    OURS = auto()
    # It carries the addon's label, and nothing more is known.
    LABELLED = auto()
    FOREIGN = auto()


def proves(entry: Entry | None, live: Obj, owner_labels: OwnerLabels) -> bool:
    """Whether the entry was written for this very object. Before its UID is known, the token tells."""
    if entry is None:
        return False
    if entry.uid:
        return _has_recorded_uid(entry, live)
    return carries_token(entry, live) and not _is_copy(live, owner_labels)


@guard
def _has_recorded_uid(entry: Entry, live: Obj) -> bool:
    return entry.uid == uid(live)


@guard
def carries_token(entry: Entry, live: Obj) -> bool:
    return bool(entry.token) and annotations(live).get(wellknown.TOKEN_ANNOTATION) == entry.token


@guard
def _is_copy(live: Obj, owner_labels: OwnerLabels) -> bool:
    """A copy has the token too. But another manager wrote it, or a restore brought back our older write with it."""
    ours = fields.ours(live, owner_labels.manager)
    if not ours.get("time") or not fields.owns(ours, live, ("metadata", "annotations", wellknown.TOKEN_ANNOTATION)):
        return True
    created = datetime.fromisoformat(live["metadata"]["creationTimestamp"])
    return created - datetime.fromisoformat(ours["time"]) > _LONGEST_REQUEST


def ownership_of(live: Obj, entry: Entry | None, owner_labels: OwnerLabels) -> Ownership:
    if _lacks_addon_label(live, owner_labels) or _belongs_to_another_installation(live, owner_labels):
        return Ownership.FOREIGN
    proven = proves(entry, live, owner_labels)
    if any(key.startswith(wellknown.HELM_PREFIX) for key in annotations(live)):
        retaken = _retaken_by_helm(live, entry if proven else None, owner_labels)
        return Ownership.FOREIGN if retaken else Ownership.LABELLED
    return Ownership.OURS if proven and wellknown.OWNER_LABEL in labels(live) else Ownership.LABELLED


@guard
def _lacks_addon_label(live: Obj, owner_labels: OwnerLabels) -> bool:
    return labels(live).get(wellknown.ADDON_LABEL) != owner_labels.addon


@guard
def _belongs_to_another_installation(live: Obj, owner_labels: OwnerLabels) -> bool:
    return labels(live).get(wellknown.OWNER_LABEL, owner_labels.owner) != owner_labels.owner


@guard
def _retaken_by_helm(live: Obj, proven: Entry | None, owner_labels: OwnerLabels) -> bool:
    """For an object with Helm's annotations. Adoption removes those, so if we have written it, they came back."""
    return bool(fields.ours(live, owner_labels.manager) or (proven and proven.fingerprint))


def shareable(ref: Ref) -> bool:
    """Promise 3: what an addon can use although it is someone else's."""
    return ref.group_kind in (NAMESPACE, CRD) or (ref.group_kind == SERVICE_ACCOUNT and ref.name == "default")


def holder(live: Obj, owner_labels: OwnerLabels) -> str:
    """Who manages a foreign object, as the end of a sentence about it."""
    found, notes = labels(live), annotations(live)
    if release := notes.get(wellknown.HELM_RELEASE):
        return f'belongs to Helm release "{release}"'
    if (owner := found.get(wellknown.OWNER_LABEL, owner_labels.owner)) != owner_labels.owner:
        return f'belongs to the addonctl installation "{owner}"'
    if (addon := found.get(wellknown.ADDON_LABEL, owner_labels.addon)) != owner_labels.addon:
        return f'belongs to the addon "{addon}"'
    if application := _application(live):
        return f'belongs to the Argo CD application "{application}"'
    if kustomization := flux.manager(found, flux.KUSTOMIZATION):
        return f'belongs to the Flux Kustomization "{kustomization.name}"'
    for owner in dig(live, "metadata", "ownerReferences") or ():
        return f"belongs to {dig(owner, 'kind')}/{dig(owner, 'name')}"
    writers = {str(each.get("manager")) for each in fields.entries(live) if not each.get("subresource")}
    if named := sorted(writers - _NOT_OWNERS - {owner_labels.manager}):
        return f"is managed by {', '.join(named)}"
    return "does not carry the addon's label"


def _application(live: Obj) -> str:
    return argocd.marked_by(labels(live), annotations(live))


def ways_forward(live: Obj, owner_labels: OwnerLabels) -> str:
    command = f"addonctl adopt -f FILE {owner_labels.addon}"
    if any(flux.manager(labels(live), kind) for kind in flux.KINDS):
        command += " --from-flux"
    elif release := annotations(live).get(wellknown.HELM_RELEASE):
        command += f" --from-helm {release}"
    elif labelled_by_another(live, owner_labels):
        return "Remove it from one of the two, or set this addon to unmanaged."
    elif _application(live):
        command += " --from-argocd"
    return f'Take it over with "{command}", or set the addon to unmanaged.'


def labelled_by_another(live: Obj, owner_labels: OwnerLabels) -> bool:
    """Whether another addon or installation has labelled it."""
    return any(labels(live).get(key, value) != value for key, value in owner_labels.labels.items())
