"""The data that KKP gives to an addon's template, and where a Fleet finds each field of it."""

import json
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from addonctl.importing import parameters
from addonctl.importing.draft import present
from addonctl.model.objects import Obj


class Field(NamedTuple):
    zero: Any
    # CEL over `cluster`. Empty for a field that is derived in the chart, or is not in the Cluster object.
    expression: str = ""


def _at(path: str, otherwise: str = "null", start: str = "cluster") -> str:
    return f"{start}.?{path.replace('.', '.?')}.orValue({otherwise})"


def _flag(path: str, start: str = "cluster") -> str:
    """A pointer to a boolean. As text, false is not empty, and so it is not replaced by a template's `default`."""
    return f"string({_at(path, json.dumps(''), start)})"


def _copied(under: str, start: str, zero: Any, **paths: str) -> dict[str, Field]:
    return {f"Cluster.{under}{name}": Field(zero, _at(start + path)) for name, path in paths.items()}


def _structs(path: str, **zeros: Any) -> Field:
    """A list whose items get the keys of KKP's Go types. None stands for a pointer to a boolean."""

    def value(key: str, zero: Any) -> str:
        return _flag(key, "each") if zero is None else _at(key, json.dumps(zero), "each")

    pairs = ", ".join(f'"{name}": dyn({value(name[0].lower() + name[1:], zero)})' for name, zero in zeros.items())
    return Field([], f"{_at(path, '[]')}.map(each, {{{pairs}}})")


_NETWORK, _CLOUD = "spec.clusterNetwork.", "spec.cloud."
_PODS = _at(f"{_NETWORK}pods.cidrBlocks", "[]")
_PODS_4, _PODS_6 = (f'{_PODS}.filter(each, {sign}each.contains(":"))' for sign in ("!", ""))
# The tenth address of the first block of services.
_DNS = (
    f'({_at(f"{_NETWORK}services.cidrBlocks", "[]")}.map(each, each.split("/")[0]).map(ip, ip.contains(":") ? ip + "a" '
    ': ip.substring(0, ip.lastIndexOf(".") + 1) + string(int(ip.split(".")[3]) + 10)) + [""])[0]'
)
_PROVIDERS = (
    "alibaba anexia aws azure baremetal bringyourown digitalocean edge gcp hetzner kubevirt nutanix openstack "
    "vmwareclouddirector vsphere"
)
_MIGRATION = (
    f'"csi-migration.k8c.io/migration-needed" in {_at("metadata.annotations", "{}")} || '
    f'{_at("status.conditions.CSIKubeletMigrationCompleted.status", json.dumps(""))} == "True"'
)
_STATUS_VERSION = _at("status.versions.controlPlane", '""')

FIELDS = {
    "DatacenterName": Field("", _at(f"{_CLOUD}dc")),
    "SeedName": Field(""),
    "Cluster.Type": Field("kubernetes"),
    "Cluster.Kubeconfig": Field(""),
    "Cluster.Version": Field("0.0.0", f'{_STATUS_VERSION} != "" ? {_STATUS_VERSION} : cluster.spec.version'),
    "Cluster.MajorMinorVersion": Field(""),
    "Cluster.CloudProviderName": Field(
        "",
        f'("{_PROVIDERS}".split(" ").filter(each, each in cluster.spec.cloud) + [{_at(_CLOUD + "providerName")}])[0]',
    ),
    "Cluster.CSIMigration": Field(False, _MIGRATION),
    **_copied("", "", "", Name="metadata.name", HumanReadableName="spec.humanReadableName"),
    **_copied("", "status.", "", Namespace="namespaceName", OwnerName="userName", OwnerEmail="userEmail"),
    **_copied("", "", {}, Labels="metadata.labels", Annotations="metadata.annotations", Features="spec.features"),
    **_copied("", "spec.", False, DisableCSIDriver="disableCsiDriver"),
    **_copied("Address.", "status.address.", 0, Port="port"),
    **_copied("Address.", "status.address.", "", URL="url", IP="ip", AdminToken="adminToken"),
    **_copied("Address.", "status.address.", "", ExternalName="externalName", InternalName="internalURL"),
    **_copied("Address.", "status.address.", "", APIServerExternalAddress="apiServerExternalAddress"),
    **_copied("CNIPlugin.", "spec.cniPlugin.", "", Type="type", Version="version"),
    **_copied("MLA.", "spec.mla.", False, MonitoringEnabled="monitoringEnabled", LoggingEnabled="loggingEnabled"),
    **_copied("Network.", _NETWORK, "", DNSDomain="dnsDomain", ProxyMode="proxyMode"),
    **_copied("Network.", _NETWORK, [], PodCIDRBlocks="pods.cidrBlocks", ServiceCIDRBlocks="services.cidrBlocks"),
    **_copied("Network.", _NETWORK, 24, NodeCIDRMaskSizeIPv4="nodeCidrMaskSizeIPv4"),
    **_copied("Network.", _NETWORK, 64, NodeCIDRMaskSizeIPv6="nodeCidrMaskSizeIPv6"),
    **_copied("Network.", "spec.componentsOverride.apiserver.", "", NodePortRange="nodePortRange"),
    "Cluster.Network.DNSClusterIP": Field("", _DNS),
    "Cluster.Network.DNSResolverIP": Field(
        "", f'{_at(f"{_NETWORK}nodeLocalDNSCacheEnabled", "true")} ? "169.254.20.10" : {_DNS}'
    ),
    "Cluster.Network.StrictArp": Field("", _flag(f"{_NETWORK}ipvs.strictArp")),
    "Cluster.Network.DualStack": Field(False, f"size({_PODS_4}) > 0 && size({_PODS_6}) > 0"),
    "Cluster.Network.PodCIDRIPv4": Field("", f'({_PODS_4} + [""])[0]'),
    "Cluster.Network.PodCIDRIPv6": Field("", f'({_PODS_6} + [""])[0]'),
    "Cluster.Network.IPAMAllocations": Field({}),
    "Cluster.Network.ConfigHash": Field(""),
    **_copied("CSI.", _CLOUD, "", StoragePolicy="vsphere.storagePolicy"),
    **_copied("CSI.", f"{_CLOUD}nutanix.csi.", "", StorageContainer="storageContainer", Fstype="fstype"),
    **_copied(
        "CSI.", f"{_CLOUD}vmwareclouddirector.csi.", "", StorageProfile="storageProfile", Filesystem="filesystem"
    ),
    **_copied("CSI.", _CLOUD, False, CinderTopologyEnabled="openstack.cinderTopologyEnabled"),
    **_copied("CSI.", _CLOUD, "", OverwriteRegistry="kubevirt.csiDriverOperator.overwriteRegistry"),
    "Cluster.CSI.SsSegmentedIscsiNetwork": Field("", _flag(f"{_CLOUD}nutanix.csi.ssSegmentedIscsiNetwork")),
    "Cluster.KubeVirtInfraStorageClasses": _structs(
        f"{_CLOUD}kubevirt.storageClasses",
        **dict.fromkeys(("Name", "VolumeBindingMode", "VolumeProvisioner", "ReclaimPolicy"), ""),
        IsDefaultClass=None,
        AllowVolumeExpansion=False,
        Labels={},
        Zones=[],
        Regions=[],
    ),
    "Cluster.KubeVirtInfraVolumeSnapshotClasses": _structs(
        f"{_CLOUD}kubevirt.volumeSnapshotClasses", InfraVolumeSnapshotClass="", DeletionPolicy="", IsDefaultClass=None
    ),
}
# The chart computes these from the fields that start with the second path.
_DERIVED = {"Cluster.MajorMinorVersion": "Cluster.Version", "Cluster.Network.ConfigHash": "Cluster.Network"}

# Each provider's fields, which are in the Secret that a Cluster's credentialsReference names. The key is the field's
# name with a small first letter, unless another follows a colon.
_CREDENTIALS = {
    "AWS": "AccessKeyID:accessKeyId SecretAccessKey",
    "Alibaba": "AccessKeyID:accessKeyId AccessKeySecret",
    "Anexia": "Token",
    "Azure": "TenantID SubscriptionID ClientID ClientSecret",
    "Digitalocean": "Token",
    "GCP": "ServiceAccount",
    "Hetzner": "Token",
    "Kubevirt": "KubeConfig",
    "Nutanix": "Username Password CSIUsername:csiUsername CSIPassword:csiPassword ProxyURL",
    "Openstack": "Username Password Project ProjectID Domain ApplicationCredentialID ApplicationCredentialSecret",
    "VMwareCloudDirector": "Username Password APIToken:apiToken Organization VDC:vdc",
    "VSphere": "Username Password",
}


def _in_secrets() -> Iterator[tuple[str, Obj]]:
    kubeconfig = {"namespaceFrom": "cluster.status.namespaceName", "name": "admin-kubeconfig", "key": "kubeconfig"}
    yield "Cluster.Kubeconfig", {"secret": kubeconfig}
    for provider, listed in _CREDENTIALS.items():
        reference = f"{_CLOUD}{provider.lower()}.credentialsReference"
        place = {"namespaceFrom": _at(f"{reference}.namespace"), "nameFrom": _at(f"{reference}.name")}
        for name, _, key in (each.partition(":") for each in listed.split()):
            secret = place | {"key": key or name[0].lower() + name[1:]}
            yield f"Credentials.{provider}.{name}", {"secret": secret, "optional": True}


_SECRETS = dict(_in_secrets())
_SET_METHODS = (".HasAll", ".HasAny", ".Len", ".UnsortedList")
_SENSITIVE = {*_SECRETS, "Cluster.Address.AdminToken"}


def _within(path: str, start: str) -> bool:
    return f"{path}.".startswith(f"{start}.")


def _used(chains: Collection[str]) -> list[str]:
    """A template that takes a whole group, as `with` does, may read any field of it. A credential must be named."""
    starts = {*chains, *(source for path, source in _DERIVED.items() if any(_within(path, each) for each in chains))}
    named = {part for chain in chains for part in chain.split(".")}
    return [
        path
        for path in FIELDS | _SECRETS
        if any(_within(path, each) or _within(each, path) for each in starts)
        and (path not in _SENSITIVE or path.rpartition(".")[2] in named)
    ]


def defaults(chains: Collection[str]) -> Obj:
    """The chart's values. Go gives a field that is not set its zero, where Helm would fail on it."""
    # KKP's default for its flag -node-access-network.
    variables = {"NodeAccessNetwork": "10.254.0.0/16"} if "Variables.NodeAccessNetwork" in chains else {}
    values: Obj = {"Variables": variables, "Credentials": {}}
    zeros = {path: each.zero for path, each in FIELDS.items() if path not in _DERIVED}
    for path, zero in (zeros | {path: "" for path in _used(chains) if path in _SECRETS}).items():
        values = parameters.with_value(values, path, zero)
    return values


def feed(chains: Collection[str]) -> Obj:
    """The part of a Fleet's entry that gives a chart the fields that it reads."""
    used = _used(chains)
    return present(
        valuesFrom=[_SECRETS[path] | {"targetPath": path} for path in used if path in _SECRETS],
        valuesFromCluster={path: text for path in used if path in FIELDS and (text := FIELDS[path].expression)},
    )


def losses(chains: Collection[str]) -> Iterator[str]:
    used, known = _used(chains), FIELDS | _SECRETS
    if variables := sorted(each for each in chains if _within(each, "Variables")):
        yield f"what KKP's Addon objects and flags give for {', '.join(variables)}. Set it in values or overrides."
    if "Cluster.Network.IPAMAllocations" in used:
        yield "Cluster.Network.IPAMAllocations, which are objects of their own. Set any under overrides."
    if any(each.startswith("Credentials.") for each in used):
        yield "credentials that are written in a Cluster itself. Only its credentialsReference is read."
    ours = (each for each in chains if each.startswith(("Cluster.", "Credentials.")))
    unknown = [each for each in ours if not any(_within(each, path) or _within(path, each) for path in known)]
    methods = [each for each in chains if _within(each, "Cluster.Features") and each.endswith(_SET_METHODS)]
    if lacking := sorted([*unknown, *methods]):
        yield f"{', '.join(lacking)}, which the Fleet cannot give. Set it in values, or change the template."
