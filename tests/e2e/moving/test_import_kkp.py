"""`import kkp`: applications, and folders of templated addons."""

import hashlib
import json
import os
from pathlib import Path

import pytest

from addonctl.model import yamlio
from tests.support import peers
from tests.support.importing import assert_named, assert_not_printed, create_secrets, specs
from tests.support.repositories import repository

SECRET = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {a: {{ .Values.word | sha1sum }} } }"
EVERYTHING = """# A comment that says join and Image.
{{- define "shared" }}{{ .Cluster.Name }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata: {name: facts}
data:
  name: {{ template "shared" . }}
  blocks: {{ join .Cluster.Network.PodCIDRBlocks "," | quote }}
  piped: {{ "+" | join $.Cluster.Network.ServiceCIDRBlocks }}
  newer: "{{ and (semverCompare .Cluster.Version ">= 1.33") (not (semverCompare "none" ">= 1")) -}}"
  older: "{{ if semverCompare .Cluster.Version "< 1.33" }}yes{{ end }}"
  version: "{{ .Cluster.Version }} {{ .Cluster.MajorMinorVersion }} {{ .Cluster.Version.Minor }}"
  features: "{{ .Cluster.Features.Has "externalCloudProvider" }} {{ "absent" | .Cluster.Features.Has }}"
  strict: "{{ default "true" .Cluster.Network.StrictArp }}"
  dns: "{{ with .Cluster.Network }}{{ .DNSClusterIP }} {{ .DNSResolverIP }} {{ .DualStack }}{{ end }}"
  port: "{{ eq .Cluster.Address.Port 6443 }} {{ .Cluster.MLA.LoggingEnabled }}"
  pool: "{{ (index .Cluster.Network.IPAMAllocations "absent").Type }}{{ .Variables.pool }}"
  hash: {{ .Cluster.Network.ConfigHash }}
"""
POD = """
apiVersion: v1
kind: Pod
metadata: {name: agent}
spec:
  containers:
    - {name: a, image: '{{ Image "alpine:3" }}'}
    - {name: b, image: '{{ Image (print "quay.io/team/agent:v" .Cluster.Version) }}'}
"""
ON_HETZNER = """{{ if eq .Cluster.CloudProviderName "hetzner" }}
{apiVersion: v1, kind: Secret, metadata: {name: cloud}, data: {token: {{ .Credentials.Hetzner.Token | b64enc }} } }
{{ end }}"""
ON_KUBEVIRT = """{{ range .Cluster.KubeVirtInfraStorageClasses }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Name }}}
data: {facts: "{{ default true .IsDefaultClass }} {{ .AllowVolumeExpansion }}{{ range .Zones }} {{ . }}{{ end }}"}
{{ end }}"""
CLOUDS = {
    "hetzner": {"credentialsReference": {"namespace": "kubermatic", "name": "credential"}},
    "kubevirt": {"storageClasses": [{"name": "fast", "isDefaultClass": False, "zones": ["a", "b"]}]},
}


def cluster(provider, addons, cni=("canal", "v3.30")):
    network = {
        "dnsDomain": "cluster.local",
        "proxyMode": "ipvs",
        "ipvs": {"strictArp": False},
        "pods": {"cidrBlocks": ["fd01::/48", "172.25.0.0/16"]},
        "services": {"cidrBlocks": ["10.240.16.0/20", "fd02::/120"]},
    }
    reference = {"credentialsReference": CLOUDS["hetzner"]["credentialsReference"]}
    return {
        "apiVersion": "kubermatic.k8c.io/v1",
        "kind": "Cluster",
        "metadata": {"name": provider, "annotations": {f"addonctl.dev/{each}": "enabled" for each in addons}},
        "spec": {
            "version": "1.35.0",
            "cloud": {"dc": "test", provider: CLOUDS.get(provider, reference)},
            "cniPlugin": {"type": cni[0], "version": cni[1]},
            "clusterNetwork": network,
            "features": {"externalCloudProvider": True},
        },
        "status": {
            "namespaceName": f"cluster-{provider}",
            "versions": {"controlPlane": "1.34.2"},
            "address": {"port": 6443, "ip": "127.0.0.1", "url": "https://127.0.0.1:6443"},
        },
    }


def render(w, *clusters):
    """The objects, by addon and cluster, and then by name."""
    done = w.cli("render", "-f", "out", "--cluster", w.save(*clusters, name="clusters.yaml"), offline=True)
    assert done.returncode == 0, done.stderr
    found = {}
    for text in done.stdout.split("---\n# ")[1:]:
        subject, _, body = text.partition("\n")
        obj = yamlio.parse(body.encode(), "render")[0].value
        found.setdefault(subject.partition(":")[0], {})[obj["metadata"]["name"]] = obj
    return found


def test_addons_become_charts_that_render_what_kkp_would(w):
    files = {"base/facts.yaml": EVERYTHING, "base/in/_pod.yaml": POD, "base/notes.txt": "{{"}
    for name, text in (files | {"cloud/a.yaml": ON_HETZNER, "Storage_Classes/a.yaml": ON_KUBEVIRT}).items():
        (w.folder / "addons" / name).parent.mkdir(parents=True, exist_ok=True)
        (w.folder / "addons" / name).write_text(text)

    done = w.cli("import", "kkp", "--addons=addons", "--out=out", "--registry=mirror.example.com", offline=True)

    assert done.returncode == 0, done.stderr
    assert "Variables.pool" in done.stderr and "Variables.pool" in (w.folder / "out/addons.yaml").read_text()
    found = render(w, cluster("hetzner", ["base", "cloud"]), cluster("kubevirt", ["cloud", "storage-classes"]))
    assert found.keys() == {"base on hetzner", "cloud on hetzner", "storage-classes on kubevirt"}
    hashed = (
        '{"DNSDomain":"cluster.local","DNSClusterIP":"10.240.16.10","DNSResolverIP":"169.254.20.10",'
        '"PodCIDRBlocks":["172.25.0.0/16","fd01::/48"],"ServiceCIDRBlocks":["10.240.16.0/20","fd02::/120"],'
        '"ProxyMode":"ipvs","StrictArp":false,"DualStack":true,"PodCIDRIPv4":"172.25.0.0/16","PodCIDRIPv6":"fd01::/48",'
        '"NodeCIDRMaskSizeIPv4":24,"NodeCIDRMaskSizeIPv6":64,"IPAMAllocations":{},"NodePortRange":""}'
    )
    assert found["base on hetzner"]["facts"]["data"] == {
        "name": "hetzner",
        "blocks": "fd01::/48,172.25.0.0/16",
        "piped": "10.240.16.0/20+fd02::/120",
        "newer": "true",
        "older": "",
        "version": "1.34.2 1.34 34",
        "features": "true false",
        "strict": "false",
        "dns": "10.240.16.10 169.254.20.10 true",
        "port": "true false",
        "pool": "",
        "hash": hashlib.sha1(hashed.encode()).hexdigest(),
    }
    images = [each["image"] for each in found["base on hetzner"]["agent"]["spec"]["containers"]]
    assert images == ["mirror.example.com/library/alpine:3", "mirror.example.com/team/agent:v1.34.2"]
    assert found["storage-classes on kubevirt"]["fast"]["data"] == {"facts": "false false a b"}


@pytest.mark.long
def test_each_stock_addon_converts_and_renders_on_some_cluster(w):
    if not (folder := os.environ.get("TEST_KKP_ADDONS")):
        pytest.skip("TEST_KKP_ADDONS does not name the folder addons/ of kubermatic/kubermatic")
    stock = {each.name for each in Path(folder).iterdir() if each.is_dir()}
    done = w.cli("import", "kkp", "--addons", Path(folder).resolve(), "--out=out", offline=True)
    assert done.returncode == 0, done.stderr
    assert "cannot give" not in done.stderr

    others = ("azure", "digitalocean", "gcp", "hetzner", "kubevirt", "nutanix", "openstack", "vmwareclouddirector")
    by_cloud = ["csi", "default-storage-class"]
    found = render(
        w,
        cluster("aws", stock),
        cluster("vsphere", [*by_cloud, "hubble"], ("cilium", "v1.12")),
        *(cluster(each, [*by_cloud, "azure-cloud-node-manager"]) for each in others),
    )

    assert {each.partition(" on ")[0] for each in found} == stock
    assert {f"csi on {each}" for each in ("aws", "vsphere", *others)} <= found.keys()
    assert "<no value>" not in json.dumps(found)


@pytest.mark.long
def test_a_definition_and_its_installation_from_the_cluster_and_from_a_file(w):
    w.api.create(w.namespace())
    with repository(w) as charts:
        charts.publish("1.10.0", SECRET)
        versions = [
            {"version": v, "template": {"source": {"helm": {"url": charts.url, "chartName": "app", "chartVersion": v}}}}
            for v in ("1.9.0", "1.10.0")
        ]
        spec = {"description": "A shop", "method": "helm", "versions": versions, "enforced": True}
        made = peers.create(
            w, "ApplicationDefinition", w.name, spec | {"defaultValuesBlock": "word: by-default\nsize: 1"}
        )
        installed = {
            "namespace": {"name": w.name, "create": True},
            "applicationRef": {"name": w.name, "version": "1.10.0"},
            "valuesBlock": "word: as-installed\nsize: 2",
        }
        peers.create(w, "ApplicationInstallation", w.name, installed)
        w.writes()

        live = w.cli("import", "kkp", w.name)
        saved = w.cli("import", "kkp", "-f", w.save(made).name, f"--secret-namespace={w.name}", offline=True)

        assert (live.returncode, saved.returncode, w.writes()) == (0, 0, []), live.stderr + saved.stderr
        assert_not_printed(live, "by-default", "as-installed")
        assert_named(saved, "the versions 1.9.0", "spec.enforced")
        definition, installation = specs(live)[w.name], specs(live)[f"{w.name}-{w.name}"]
        assert (definition["values"], installation["values"]) == ({"size": 1}, {"size": 2})
        assert installation["source"]["helm"] == definition["source"]["helm"] | {"releaseName": f"{w.name}-{w.name}"}
        assert specs(saved)[w.name]["source"] == definition["source"]
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("KUBECONFIG", str(w.kubeconfig))
            create_secrets(saved)
    assert w.data(w.secret(f"{w.name}-imported-values")) == {"values.yaml": '{"word":"by-default"}'}
