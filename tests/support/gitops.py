"""Objects as Flux and Argo CD leave them: applied, marked, and listed in a status."""

import base64
import gzip
import json

from tests.support import peers

ARGO_FINALIZER = "resources-finalizer.argocd.argoproj.io"


def _parts(obj):
    group, _, version = obj["apiVersion"].rpartition("/")
    return group, version, obj["kind"], obj["metadata"].get("namespace", ""), obj["metadata"]["name"]


def _mark(w, obj, manager, **marks):
    if not w.api.get(obj):
        w.api.create(obj, manager=manager)
    w.api.patch(obj, {"metadata": marks}, manager=manager)


def kustomization(w, name, *objects, **spec):
    labels = {"kustomize.toolkit.fluxcd.io/name": name, "kustomize.toolkit.fluxcd.io/namespace": w.name}
    for each in objects:
        _mark(w, each, "kustomize-controller", labels=labels)
    entries = [
        {"id": f"{namespace}_{called.replace(':', '__')}_{group}_{kind}", "v": version}
        for group, version, kind, namespace, called in map(_parts, objects)
    ]
    base = {"interval": "10m", "prune": True, "sourceRef": {"kind": "GitRepository", "name": "platform"}}
    return peers.create(w, "Kustomization", name, base | spec, {"inventory": {"entries": entries}})


def helm_release(w, name, chart, storage):
    """Helm's CLI cannot keep records in another namespace, so they are moved there."""
    w.helm("install", name, chart, "--create-namespace")
    (record,) = w.api.list("v1", "Secret", w.name, f"owner=helm,name={name}")
    w.api.apply(w.namespace(storage))
    w.api.create(
        record | {"metadata": {key: record["metadata"][key] for key in ("name", "labels")} | {"namespace": storage}}
    )
    w.api.delete(record)
    release = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(record["data"]["release"]))))
    labels = {"helm.toolkit.fluxcd.io/name": name, "helm.toolkit.fluxcd.io/namespace": w.name}
    for text in release["manifest"].split("---\n")[1:]:
        _mark(w, json.loads(text[text.index("{") :]), "helm-controller", labels=labels)
    chart = {"spec": {"chart": "app", "sourceRef": {"kind": "HelmRepository", "name": "charts"}}}
    spec = {"interval": "10m", "chart": chart, "storageNamespace": storage}
    return peers.create(w, "HelmRelease", name, spec, {"storageNamespace": storage})


def application(w, name, *objects, by_label=False, **spec):
    """With automated sync and the finalizer. Argo CD does not mark a CRD."""
    resources = []
    for each in objects:
        group, version, kind, namespace, called = _parts(each)
        resources.append({"group": group, "version": version, "kind": kind, "namespace": namespace, "name": called})
        if kind == "CustomResourceDefinition":
            marks = {}
        elif by_label:
            marks = {"labels": {"app.kubernetes.io/instance": name}}
        else:
            marks = {"annotations": {"argocd.argoproj.io/tracking-id": f"{name}:{group}/{kind}:{w.name}/{called}"}}
        _mark(w, each, "argocd-controller", **marks)
    base = {
        "project": "default",
        "source": {"repoURL": "https://git.invalid/platform", "path": "app"},
        "destination": {"server": "https://kubernetes.default.svc", "namespace": w.name},
        "syncPolicy": {"automated": {"prune": True}},
    }
    return peers.create(w, "Application", name, base | spec, {"resources": resources}, finalizers=[ARGO_FINALIZER])
