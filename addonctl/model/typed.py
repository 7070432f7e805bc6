"""The keys of an `Addon`, for type checkers. Written by "make generate"."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Required, TypedDict

from addonctl.model.state import State


class MetadataDict(TypedDict, total=False):
    name: Required[str]
    labels: Mapping[str, str]
    annotations: Mapping[str, str]


class SecretRefDict(TypedDict, total=False):
    namespace: Required[str]
    name: Required[str]


class GitSourceDict(TypedDict, total=False):
    url: Required[str]
    branch: str | None
    tag: str | None
    commit: str | None
    secretRef: SecretRefDict | None


class VerifyDict(TypedDict, total=False):
    secretRef: Required[SecretRefDict]


class HelmSourceDict(TypedDict, total=False):
    chart: Required[str]
    repository: str | None
    version: str | None
    releaseName: str | None
    plainHttp: bool | None
    secretRef: SecretRefDict | None


class ManifestsSourceDict(TypedDict, total=False):
    path: str | None
    url: str | None
    sha256: str | None
    objects: Sequence[Mapping[str, Any]] | None
    secretRef: SecretRefDict | None


class KustomizeSourceDict(TypedDict, total=False):
    path: Required[str]


class SourceDict(TypedDict, total=False):
    git: GitSourceDict | None
    verify: VerifyDict | None
    helm: HelmSourceDict | None
    manifests: ManifestsSourceDict | None
    kustomize: KustomizeSourceDict | None
    secretRef: SecretRefDict | None


class KeyRefDict(TypedDict, total=False):
    namespace: Required[str]
    name: Required[str]
    key: str


class ValuesFromDict(TypedDict, total=False):
    secret: KeyRefDict | None
    configMap: KeyRefDict | None
    targetPath: str | None
    optional: bool


class PatchTargetDict(TypedDict, total=False):
    group: str | None
    version: str | None
    kind: str | None
    name: str | None
    namespace: str | None
    labelSelector: str | None
    annotationSelector: str | None


class PatchDict(TypedDict, total=False):
    patch: Required[str]
    target: PatchTargetDict | None


ImageRuleDict = TypedDict("ImageRuleDict", {"from": Required[str], "to": Required[str]}, total=False)


class SelectorDict(TypedDict, total=False):
    kind: Required[str]
    group: str | None
    namespace: str | None
    name: str | None
    labels: Mapping[str, str]


class IgnoreFieldsDict(TypedDict, total=False):
    kind: Required[str]
    group: str | None
    namespace: str | None
    name: str | None
    labels: Mapping[str, str]
    paths: Required[Sequence[str]]


class HealthCheckDict(TypedDict, total=False):
    kind: Required[str]
    group: str | None
    ready: Required[str]
    failed: str | None


class AddonSpecDict(TypedDict, total=False):
    state: State | bool | str | None
    namespace: str | None
    source: SourceDict | None
    values: Mapping[str, Any]
    valuesFiles: Sequence[str]
    valuesFrom: Sequence[ValuesFromDict]
    patches: Sequence[PatchDict]
    images: Sequence[ImageRuleDict]
    whenEmpty: Literal["error", "skip"]
    dependsOn: Sequence[str]
    crds: Literal["manage", "external"]
    cleanup: Literal["keep", "deleteUnused"]
    hooks: Sequence[Literal["pre-install", "post-install", "pre-upgrade", "post-upgrade"]]
    conflictsWith: Sequence[SelectorDict]
    ignoreFields: Sequence[IgnoreFieldsDict]
    recreate: Sequence[SelectorDict]
    alsoRemove: Sequence[SelectorDict]
    allowDelete: Sequence[SelectorDict]
    allowCrdDataLoss: Sequence[str]
    maxPrunePercent: int
    healthChecks: Sequence[HealthCheckDict]
