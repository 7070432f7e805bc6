"""The corpus of upstream manifests, as addons."""

from tests.support.planes import KUBERNETES

# No pod runs, so a fail-closed webhook would refuse every write that it matches.
FAIL_OPEN = [
    {
        "target": {"kind": "(Mutating|Validating)WebhookConfiguration"},
        "patch": "- {op: add, path: /webhooks/0/failurePolicy, value: Ignore}",
    }
]
NAMESPACES = {
    "velero": "velero",
    "psmdb": "psmdb",
    "cert-manager": "cert-manager",
    "moco": "moco-system",
    "kube-prometheus-stack": "monitoring",
    "metrics-server": "kube-system",
}
# cert-manager's CRDs have selectableFields, which that version does not know, and moco needs cert-manager.
TOO_NEW = ("cert-manager", "moco") if KUBERNETES == "1.29" else ()


def corpus_addons(w, corpus):
    addons = [
        w.document({"manifests": {"path": str(corpus / name)}}, name, namespace=namespace)
        for name, namespace in NAMESPACES.items()
    ]
    addons[2]["spec"]["patches"] = FAIL_OPEN
    addons[3]["spec"]["dependsOn"] = ["cert-manager"]
    return [each for each in addons if each["metadata"]["name"] not in TOO_NEW]
