"""A provider says which objects are clusters, and where each one's kubeconfig is. Presets are data."""

from dataclasses import dataclass, replace

from addonctl.model.fleet import Clusters
from addonctl.model.objects import SECRET, GroupKind

CLUSTER_LABEL = "addonctl.dev/cluster"
_OWN_NAMESPACE = "cluster.metadata.namespace"
_KKP_PARTS = '["apiserver", "controller", "scheduler", "etcd"]'


@dataclass(frozen=True, slots=True)
class Provider:
    group_kind: GroupKind
    # CEL for the names that the Secret may have. The first that exists is used.
    names: tuple[str, ...]
    secret_namespace: str = _OWN_NAMESPACE
    keys: tuple[str, ...] = ("kubeconfig", "value", "config")
    paused: str = "false"
    ready: str = "true"
    version: str | None = None
    namespace: str = ""
    selector: str = ""


_PRESETS = {
    "kkp": Provider(
        ("kubermatic.k8c.io", "Cluster"),
        ('"admin-kubeconfig"', '"internal-admin-kubeconfig"'),
        "cluster.status.namespaceName",
        paused="has(cluster.spec.pause) && cluster.spec.pause",
        ready=(
            f"has(cluster.status) && has(cluster.status.extendedHealth) && {_KKP_PARTS}.all(part, "
            'part in cluster.status.extendedHealth && cluster.status.extendedHealth[part] == "HealthStatusUp")'
        ),
    ),
    "cluster-api": Provider(
        ("cluster.x-k8s.io", "Cluster"),
        ('cluster.metadata.name + "-kubeconfig"',),
        paused=(
            "(has(cluster.spec) && has(cluster.spec.paused) && cluster.spec.paused) || "
            '(has(cluster.metadata.annotations) && "cluster.x-k8s.io/paused" in cluster.metadata.annotations)'
        ),
        ready=(
            "has(cluster.status) && ((has(cluster.status.controlPlaneReady) && cluster.status.controlPlaneReady) || "
            "(has(cluster.status.initialization) && has(cluster.status.initialization.controlPlaneInitialized) && "
            "cluster.status.initialization.controlPlaneInitialized) || "
            # Without a controlPlaneRef, only this condition is set.
            "(has(cluster.status.conditions) && cluster.status.conditions.exists(each, "
            'each.type == "ControlPlaneInitialized" && each.status == "True")))'
        ),
    ),
    "secrets": Provider(SECRET, ("cluster.metadata.name",), selector=CLUSTER_LABEL),
    "custom": Provider(("", ""), ()),
}


def provider_for(clusters: Clusters, *, in_cluster: bool) -> Provider:
    preset, secret = _PRESETS[clusters.provider], clusters.kubeconfig
    group, _, version = (clusters.api_version or "").rpartition("/")
    # KKP's internal address works only from inside the seed.
    names = preset.names[::-1] if in_cluster else preset.names
    return replace(
        preset,
        group_kind=(group if version else preset.group_kind[0], clusters.kind or preset.group_kind[1]),
        version=version or None,
        names=(secret.name,) if secret.name else names,
        secret_namespace=secret.namespace or preset.secret_namespace,
        keys=(secret.key,) if secret.key else preset.keys,
        paused=clusters.paused or preset.paused,
        ready=clusters.ready or preset.ready,
        namespace=clusters.namespace or "",
        selector=clusters.selector.as_text() or preset.selector,
    )
