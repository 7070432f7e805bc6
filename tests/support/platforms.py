"""A cluster object of each platform, with the status that makes it ready and the change that pauses it."""

import yaml

from tests.support.shapes import with_meta

UP = dict.fromkeys(("apiserver", "controller", "scheduler", "etcd"), "HealthStatusUp")


def platform(w, corpus, file):
    crd = yaml.load((corpus / "platforms" / file).read_text(), yaml.CSafeLoader)
    w.api.get(crd) or w.api.create(crd)


def kkp_cluster(w, corpus, target):
    platform(w, corpus, "kkp-cluster-crd.yaml")
    blocks = {"cidrBlocks": ["127.1.0.0/16"]}
    spec = {
        "cloud": {"dc": "test", "providerName": "bringyourown"},
        "clusterNetwork": {"dnsDomain": "cluster.local", "pods": blocks, "services": blocks, "proxyMode": "ipvs"},
        "exposeStrategy": "NodePort",
        "humanReadableName": "Shop",
        "version": "1.34.0",
    }
    cluster = with_meta(w.make("kubermatic.k8c.io/v1", "Cluster", w.name, "", spec=spec), labels={"test": w.name})
    w.api.create(w.namespace(), w.secret("admin-kubeconfig", kubeconfig=target.kubeconfig.read_text()), cluster)
    return cluster, {"namespaceName": w.name, "extendedHealth": UP}, {"spec": {"pause": True}}


def capi_cluster(w, corpus, target):
    platform(w, corpus, "cluster-api-cluster-crd.yaml")
    cluster = with_meta(
        w.make("cluster.x-k8s.io/v1beta2", "Cluster", "shop", spec={"paused": False}), labels={"test": w.name}
    )
    w.api.create(w.namespace(), w.secret("shop-kubeconfig", value=target.kubeconfig.read_text()), cluster)
    return (
        cluster,
        {"initialization": {"controlPlaneInitialized": True}},
        {"metadata": {"annotations": {"cluster.x-k8s.io/paused": ""}}},
    )


def custom_cluster(w, corpus, target):
    cluster = with_meta(w.custom("Tenant", "shop", secret="access"), labels={"test": w.name})
    w.api.create(w.namespace(), w.crd("Tenant"), w.secret("access", admin=target.kubeconfig.read_text()), cluster)
    return cluster, {"up": True}, {"spec": {"frozen": True}}


def variable(value):
    return {"spec": {"topology": {"classRef": {"name": "class"}, "version": "v1.34.0", "variables": value}}}
