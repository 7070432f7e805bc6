"""What the Kubermatic Kubernetes Platform deletes in a user cluster: mostly by name, whoever installed it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from addonctl.model.objects import CRD, NAMESPACE, Obj, Ref, dig
from addonctl.peers import helm
from addonctl.peers.objects import ClusterObjects
from addonctl.peers.removal import Fate, Removal, destroyed, judged, name_of, unknown

CLUSTER = ("kubermatic.k8c.io", "Cluster")
INSTALLATION = ("apps.kubermatic.k8c.io", "ApplicationInstallation")

_ADDON_LABEL = "kubermatic-addon"
_BACKUP_LABEL = ("apps.kubermatic.k8c.io/managed-by", "cluster-backup-velero-controller")
_LONGEST_RELEASE_NAME = 53
_GATEKEEPER = {
    "config.gatekeeper.sh": "configs",
    "expansion.gatekeeper.sh": "expansiontemplate",
    "externaldata.gatekeeper.sh": "providers",
    "mutations.gatekeeper.sh": "assign assignimage assignmetadata modifyset",
    "status.gatekeeper.sh": "constraintpodstatuses constrainttemplatepodstatuses mutatorpodstatuses",
    "templates.gatekeeper.sh": "constrainttemplates",
}
_KYVERNO = {
    "kyverno.io": "cleanuppolicies clustercleanuppolicies clusterpolicies globalcontextentries policies "
    "policyexceptions updaterequests",
    "policies.kyverno.io": "deletingpolicies generatingpolicies imagevalidatingpolicies mutatingpolicies "
    "policyexceptions validatingpolicies",
    "reports.kyverno.io": "clusterephemeralreports ephemeralreports",
    "wgpolicyk8s.io": "clusterpolicyreports policyreports",
}
_BY_NAME = "KKP deletes it by its name, whoever installed it."
_ELSEWHERE = unknown(
    'It has KKP\'s label, and what decides is in the seed cluster. Run "addonctl audit --fleet kkp" there.'
)


def _crds(plurals: Mapping[str, str]) -> list[Ref]:
    return [Ref(*CRD, "", f"{plural}.{group}") for group, listed in plurals.items() for plural in listed.split()]


def _namespace(name: str | None) -> Ref:
    return Ref(*NAMESPACE, "", name or "")


def removals(
    cluster: ClusterObjects, uninstalls: Mapping[helm.ReleaseKey, Removal], in_the_seed: Obj | None
) -> Iterator[Removal]:
    """`in_the_seed` is this cluster's Cluster object in the seed, if that is at hand."""
    yield from _applications(cluster, uninstalls)
    yield from _addons(cluster, in_the_seed is not None)
    found = _toggles(cluster, in_the_seed) if in_the_seed else [_backup_by_labels(cluster, _ELSEWHERE)]
    yield from (each for each in found if each.fates)


def _toggles(cluster: ClusterObjects, kkp_cluster: Obj) -> Iterator[Removal]:
    spec = kkp_cluster.get("spec") or {}
    gatekeeper = [*_crds(_GATEKEEPER), _namespace("gatekeeper-system")]
    yield _on_every_reconcile(cluster, "opaIntegration", dig(spec, "opaIntegration", "enabled"), gatekeeper)
    monitored = any(dig(spec, "mla", key) for key in ("monitoringEnabled", "loggingEnabled"))
    yield _on_every_reconcile(cluster, "mla", monitored, [_namespace("mla-system")])
    dashboard = spec.get("kubernetesDashboard") is None or dig(spec, "kubernetesDashboard", "enabled")
    yield _on_every_reconcile(cluster, "kubernetesDashboard", dashboard, [_namespace("kubernetes-dashboard")])
    kyverno = [*_crds(_KYVERNO), _namespace(dig(kkp_cluster, "status", "namespaceName"))]
    yield _after_being_on(cluster, "kyverno", dig(spec, "kyverno", "enabled"), kyverno, _BY_NAME)
    if dig(spec, "backupConfig", "backupStorageLocation", "name"):
        yield _backup_by_labels(cluster, destroyed("KKP deletes what has its Velero controller's label."))
    else:
        velero = [*(Ref(*CRD, "", name) for name in cluster.crds if name.endswith(".velero.io")), _namespace("velero")]
        why = "Switching it on labels what exists, and switching it off deletes what has the label."
        yield _after_being_on(cluster, "backupConfig", False, velero, why)


def _on_every_reconcile(cluster: ClusterObjects, toggle: str, on: object, refs: Iterable[Ref]) -> Removal:
    why = _BY_NAME if on else f"The toggle is off or was never set, so on its next reconcile {_BY_NAME}"
    fix = f"Keep spec.{toggle} on, or set spec.pause while you save {{}} elsewhere. KKP honours no annotation."
    return Removal("kkp", "toggle", toggle, "off", judged(cluster, refs, lambda _: destroyed(why)), fix)


def _after_being_on(cluster: ClusterObjects, toggle: str, on: object, refs: Iterable[Ref], why: str) -> Removal:
    fix = f"Leave spec.{toggle} {'on' if on else 'off'}, or save {{}} elsewhere first. KKP honours no annotation."
    return Removal(
        "kkp", "toggle", toggle, "off" if on else "on, then off", judged(cluster, refs, lambda _: destroyed(why)), fix
    )


def _backup_by_labels(cluster: ClusterObjects, fate: Fate) -> Removal:
    key, value = _BACKUP_LABEL
    labelled = {ref: fate for ref, live in cluster.objects.items() if live.labels.get(key) == value}
    fix = f'Set spec.pause, switch it off, take the label "{key}" from {{}}, and resume.'
    return Removal("kkp", "toggle", "backupConfig", "off", labelled, fix)


def _addons(cluster: ClusterObjects, from_the_seed: bool) -> Iterator[Removal]:
    estimate = destroyed("KKP deletes all that the addon renders, and its label is the estimate of that.")
    marked = defaultdict[str, dict[Ref, Fate]](dict)
    for live in cluster.objects.values():
        if (name := live.labels.get(_ADDON_LABEL)) and not live.owners:
            marked[name][live.ref] = estimate if from_the_seed else _ELSEWHERE
    fix = "Take {} out of the addon's templates before you delete the Addon."
    return (Removal("kkp", "Addon", name, "delete", fates, fix) for name, fates in marked.items())


def _applications(cluster: ClusterObjects, uninstalls: Mapping[helm.ReleaseKey, Removal]) -> Iterator[Removal]:
    for ref, body in cluster.bodies_of(INSTALLATION):
        if uninstall := uninstalls.get((dig(body, "spec", "namespace", "name"), release_name(ref))):
            yield replace(uninstall, tool="kkp", kind=ref.kind, name=name_of(ref), trigger="delete", fired_by=ref)


def release_name(ref: Ref) -> str:
    if len(name := f"{ref.namespace}-{ref.name}") <= _LONGEST_RELEASE_NAME:
        return name
    return f"{ref.name[:43]}-{hashlib.sha1(ref.namespace.encode(), usedforsecurity=False).hexdigest()[:9]}"
