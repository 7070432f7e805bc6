"""Kubernetes objects as plain dicts, and their identity."""

import hashlib
import json
from datetime import UTC, datetime
from typing import Any, NamedTuple

Obj = dict[str, Any]
GroupKind = tuple[str, str]

CRD = ("apiextensions.k8s.io", "CustomResourceDefinition")
NAMESPACE = ("", "Namespace")
SECRET = ("", "Secret")
CONFIG_MAP = ("", "ConfigMap")
SERVICE = ("", "Service")
SERVICE_ACCOUNT = ("", "ServiceAccount")
CLAIM = ("", "PersistentVolumeClaim")
VOLUME = ("", "PersistentVolume")
POD = ("", "Pod")
JOB = ("batch", "Job")
DEPLOYMENT = ("apps", "Deployment")
STATEFUL_SET = ("apps", "StatefulSet")
DAEMON_SET = ("apps", "DaemonSet")
REPLICA_SET = ("apps", "ReplicaSet")
AUTOSCALER = ("autoscaling", "HorizontalPodAutoscaler")
CLUSTER_ROLE = ("rbac.authorization.k8s.io", "ClusterRole")
API_SERVICE = ("apiregistration.k8s.io", "APIService")
WEBHOOKS = (
    ("admissionregistration.k8s.io", "MutatingWebhookConfiguration"),
    ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration"),
)

# A suffix cannot tell: gateway.networking.k8s.io and snapshot.storage.k8s.io are CRDs.
_BUILT_IN = frozenset(
    f"{name}.k8s.io"
    for name in (
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "certificates",
        "coordination",
        "discovery",
        "events",
        "flowcontrol.apiserver",
        "internal.apiserver",
        "networking",
        "node",
        "rbac.authorization",
        "resource",
        "scheduling",
        "storage",
        "storagemigration",
    )
)


class Ref(NamedTuple):
    """An object's identity. The namespace is empty for a cluster-scoped kind."""

    group: str
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return "/".join(part for part in (self.kind, self.namespace, self.name) if part)

    @classmethod
    def of(cls, obj: Obj, group_kind: GroupKind | None = None) -> "Ref":
        """List items and metadata-only reads do not carry their kind, so it can be given."""
        meta = obj["metadata"]
        return cls(*(group_kind or group_kind_of(obj)), meta.get("namespace") or "", meta["name"])

    @property
    def group_kind(self) -> GroupKind:
        return self.group, self.kind

    @property
    def custom(self) -> bool:
        return "." in self.group and self.group not in _BUILT_IN


def group_kind_of(obj: Obj) -> GroupKind:
    return obj["apiVersion"].rpartition("/")[0], obj["kind"]


def version_of(obj: Obj) -> str:
    return str(obj["apiVersion"].rpartition("/")[2])


def dig(node: Any, *keys: str) -> Any:
    """The value under nested keys, or None where the way ends early."""
    for key in keys:
        if not isinstance(node, dict):
            return None
        node = node.get(key)
    return node


def labels(obj: Obj) -> dict[str, str]:
    return dig(obj, "metadata", "labels") or {}


def annotations(obj: Obj) -> dict[str, str]:
    return dig(obj, "metadata", "annotations") or {}


def hook_events(obj: Obj) -> frozenset[str]:
    """The events for which Helm would run it as a hook."""
    listed = dig(obj, "metadata", "annotations", "helm.sh/hook")
    return (
        frozenset(each.strip().lower() for each in listed.split(",")) - {""} if isinstance(listed, str) else frozenset()
    )


def uid(obj: Obj) -> str:
    return str(obj["metadata"]["uid"])


def terminating(obj: Obj) -> bool:
    return bool(obj["metadata"].get("deletionTimestamp"))


def condition(obj: Obj, name: str) -> Obj:
    """The status condition of that type, or an empty one."""
    found = dig(obj, "status", "conditions")
    listed = found if isinstance(found, list) else []
    return next((each for each in listed if dig(each, "type") == name), {})


def timestamp(seconds: float) -> str:
    """As Kubernetes writes a time."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def digest(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:24]
