"""Where two live objects differ, leaving out what each tool and each server adds for itself."""

from addonctl.model.objects import dig

MARKS = ("addonctl.dev/", "meta.helm.sh/", "app.kubernetes.io/managed-by")
CRD_MARKS = ("helm.sh/resource-policy", "argocd.argoproj.io/sync-options", "kustomize.toolkit.fluxcd.io/prune")
ALLOCATED = {
    "Service": {"clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort"},
    "Job": {"controller-uid", "batch.kubernetes.io/controller-uid"},
}


def without(node, keys):
    if isinstance(node, list):
        return [without(item, keys) for item in node]
    if not isinstance(node, dict):
        return node
    return {key: without(value, keys) for key, value in node.items() if key not in keys}


def essence(obj):
    marks = MARKS + CRD_MARKS * (obj["kind"] == "CustomResourceDefinition")
    meta = {
        section: {
            key: value for key, value in (obj["metadata"].get(section) or {}).items() if not key.startswith(marks)
        }
        for section in ("labels", "annotations")
    }
    body = {key: value for key, value in obj.items() if key not in ("metadata", "status")}
    return without(body | {"metadata": meta}, ALLOCATED.get(obj["kind"], ()))


def differences(one, other):
    """Paths. A rendered Secret's `stringData` counts as the `data` that the server makes of it."""
    return {path.replace("stringData.", "data.", 1) for path in _paths(essence(one), essence(other), "")}


def _paths(one, other, path):
    if isinstance(one, dict) and isinstance(other, dict):
        for key in one.keys() | other.keys():
            yield from _paths(one.get(key), other.get(key), f"{path}.{key}".lstrip("."))
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for index, (left, right) in enumerate(zip(one, other, strict=True)):
            yield from _paths(left, right, f"{path}[{dig(left, 'name') or index}]")
    elif one != other:
        yield path
