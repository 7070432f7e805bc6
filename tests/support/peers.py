"""The CRDs of Flux, Argo CD, OLM and KKP. No controller of theirs runs, so a test writes what one would have written.

With `TEST_PEER_CRDS`, a folder of the upstream CRDs, the API server checks each document against the real schema.
Without it, a stand-in with the same names accepts anything.
"""

import os
from functools import cache
from pathlib import Path

import yaml

from tests.support.shapes import OPEN

# The API version, and whether it is namespaced and has a status subresource.
KINDS = {
    "Kustomization": ("kustomize.toolkit.fluxcd.io/v1", True, True),
    "HelmRelease": ("helm.toolkit.fluxcd.io/v2", True, True),
    "GitRepository": ("source.toolkit.fluxcd.io/v1", True, True),
    "HelmRepository": ("source.toolkit.fluxcd.io/v1", True, True),
    "OCIRepository": ("source.toolkit.fluxcd.io/v1", True, True),
    "HelmChart": ("source.toolkit.fluxcd.io/v1", True, True),
    "Bucket": ("source.toolkit.fluxcd.io/v1", True, True),
    "Application": ("argoproj.io/v1alpha1", True, False),
    "ApplicationSet": ("argoproj.io/v1alpha1", True, True),
    "ClusterExtension": ("olm.operatorframework.io/v1", False, True),
    "ApplicationDefinition": ("apps.kubermatic.k8c.io/v1", False, False),
    "ApplicationInstallation": ("apps.kubermatic.k8c.io/v1", True, True),
    "Addon": ("kubermatic.k8c.io/v1", True, True),
}


@cache
def _upstream():
    files = Path(os.environ["TEST_PEER_CRDS"]).glob("*.yaml")
    crds = (yaml.load(each.read_bytes(), yaml.CSafeLoader) for each in files)
    return {each["spec"]["names"]["kind"]: each for each in crds}


def _stand_in(kind):
    api_version, namespaced, status = KINDS[kind]
    (group, name), plural = api_version.split("/"), f"{kind.lower()}s".replace("ys", "ies")
    served = {"name": name, "served": True, "storage": True, "schema": {"openAPIV3Schema": OPEN}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced" if namespaced else "Cluster",
            "names": {"kind": kind, "plural": plural},
            "versions": [served | ({"subresources": {"status": {}}} if status else {})],
        },
    }


def create(w, kind, name, spec, status=None, namespace=None, **metadata):
    """Creates the object, and first its CRD. Fields that the schema does not know are refused."""
    api_version, namespaced, subresource = KINDS[kind]
    crd = _upstream()[kind] if os.environ.get("TEST_PEER_CRDS") else _stand_in(kind)
    if w.api.get(crd) is None:
        w.api.create(crd)
    body = w.make(api_version, kind, name, namespace if namespaced else "", spec=spec)
    body["metadata"] |= metadata
    body |= {"status": status} if status and not subresource else {}
    made = w.api.call("POST", f"{w.api.path(body, named=False)}?fieldValidation=Strict", body)
    return w.api.patch(made, {"status": status}, "status?fieldValidation=Strict") if status and subresource else made
