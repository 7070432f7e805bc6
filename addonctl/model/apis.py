"""What a cluster serves, as discovery tells it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from addonctl.model.errors import ClusterError
from addonctl.model.objects import GroupKind, Obj, dig


@dataclass(frozen=True, slots=True)
class Resource:
    group: str
    kind: str
    plural: str
    namespaced: bool
    # Served versions, the preferred one first.
    versions: tuple[str, ...]
    listable: bool = True

    @property
    def group_kind(self) -> GroupKind:
        return self.group, self.kind

    @property
    def crd_name(self) -> str:
        return f"{self.plural}.{self.group}"

    def api_version(self, version: str | None = None) -> str:
        return f"{self.group}/{version or self.versions[0]}".lstrip("/")

    @classmethod
    def of_crd(cls, crd: Obj) -> "Resource":
        """The storage version comes first: reading it needs no conversion webhook."""
        spec = crd["spec"]
        served = sorted((v for v in spec["versions"] if v.get("served")), key=lambda v: not v.get("storage"))
        return cls(
            spec["group"],
            spec["names"]["kind"],
            dig(spec, "names", "plural"),
            spec.get("scope") != "Cluster",
            tuple(version["name"] for version in served),
        )


@dataclass(frozen=True, slots=True)
class Apis:
    server_version: str = ""
    resources: Mapping[GroupKind, Resource] = field(default_factory=dict)
    # Groups whose APIService does not answer: what they serve is unknown, not gone.
    stale: frozenset[str] = frozenset()
    # The server's own answers by path, compressed, for Helm.
    documents: Mapping[str, bytes] = field(default_factory=dict, repr=False)

    def find(self, group_kind: GroupKind) -> Resource | None:
        """The kind's resource, or None if the cluster is known not to serve it."""
        if group_kind not in self.resources and group_kind[0] in self.stale:
            raise ClusterError(
                f"the API {group_kind[0]} does not answer, so its objects cannot be read. "
                'See "kubectl get apiservices".'
            )
        return self.resources.get(group_kind)

    def serves(self, group_kind: GroupKind, version: str) -> bool:
        resource = self.resources.get(group_kind)
        return resource is not None and version in resource.versions

    def with_crds(self, crds: Iterable[Obj]) -> "Apis":
        added = {resource.group_kind: resource for resource in map(Resource.of_crd, crds)}
        return Apis(self.server_version, {**self.resources, **added}, self.stale)

    def answers(self, probes: frozenset[str] | None) -> frozenset[str]:
        """The probes that Helm's `.Capabilities.APIVersions.Has` answers true to. None asks all."""
        if probes is not None and not probes:
            return probes
        served = frozenset(
            resource.api_version(version) + suffix
            for resource in self.resources.values()
            for version in resource.versions
            for suffix in ("", f"/{resource.kind}")
        )
        return served if probes is None else served & probes
