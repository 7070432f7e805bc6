"""Rendering an addon with no cluster, and saying what that leaves unknown."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from addonctl import crashes
from addonctl.concurrency import Limiter
from addonctl.engine import values
from addonctl.model.apis import Apis, Resource
from addonctl.model.errors import InvalidInput, SourceError
from addonctl.model.redaction import strings_in
from addonctl.model.revision import with_source
from addonctl.model.source import ValuesFrom
from addonctl.model.text import option
from addonctl.model.wellknown import OwnerLabels
from addonctl.offline.findings import Finding, Level
from addonctl.offline.variants import Variant
from addonctl.planner import health
from addonctl.planner.objects import desired, images
from addonctl.planner.objects.desired import Desired
from addonctl.sources.disk import DiskCache
from addonctl.sources.errors import EmptyRender, FetchFailed, RemoteDown, as_source_error, fetching
from addonctl.sources.fetch import chart
from addonctl.sources.fetch.access import SourceAccess
from addonctl.sources.fetch.artifact import Artifact
from addonctl.sources.fetch.fetcher import Fetcher
from addonctl.sources.programs import Programs
from addonctl.sources.render.renderer import RenderInput, render_chart, render_manifests

KUBERNETES = "1.34"
STAND_IN = "(unknown)"
_AT_ONCE = 4
_LOOKUP = re.compile(rb'\{\{[^}]*\blookup\s+["$.(]')
_LOGIN_REFUSED = re.compile(r"\b40[13]\b|unauthori[sz]ed|credential not found|no basic auth|certificate", re.IGNORECASE)
# Helm's words for `required` or `fail`, for a value that is absent, and for the chart's schema. A parse error is none.
_MAY_LACK_VALUES = re.compile(
    "execution error|nil pointer|invalid value|specifications of the schema|renders no objects"
)
# Kubernetes' own kinds that are in no namespace. Any other kind counts as namespaced, unless a rendered CRD has it.
_CLUSTER_SCOPED = {
    "": "Namespace Node PersistentVolume",
    "admissionregistration.k8s.io": (
        "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration "
        "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration"
    ),
    "apiextensions.k8s.io": "CustomResourceDefinition",
    "apiregistration.k8s.io": "APIService",
    "certificates.k8s.io": "CertificateSigningRequest ClusterTrustBundle",
    "flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
    "networking.k8s.io": "IPAddress IngressClass ServiceCIDR",
    "node.k8s.io": "RuntimeClass",
    "rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding",
    "resource.k8s.io": "DeviceClass ResourceSlice",
    "scheduling.k8s.io": "PriorityClass",
    "storage.k8s.io": "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
}


def assumed_apis(version: str) -> Apis:
    if not (match := re.fullmatch(r"v?(\d{1,3}\.\d{1,3})(\.\d{1,3}([-+][-+.\w]+)?)?", version.strip())):
        raise InvalidInput(f'{option("kube_version")} takes a version such as {KUBERNETES}, and not "{version}".')
    kinds = ((group, kind) for group, listed in _CLUSTER_SCOPED.items() for kind in listed.split())
    return Apis(f"v{match[1]}{match[2] or '.0'}", {each: Resource(*each, "", False, ()) for each in kinds})


@dataclass(frozen=True, slots=True)
class Outcome:
    variant: Variant
    findings: list[Finding]
    # Both None if it does not render. The second is from before `images`.
    desired: Desired | None = None
    unmirrored: Desired | None = None


class OfflineRenderer:
    def __init__(self, apis: Apis, owner: str) -> None:
        self._apis, self._owner, self._programs = apis, owner, Programs()
        self._fetcher, self._access = Fetcher(self._programs, DiskCache()), SourceAccess()
        self._limiter = Limiter(_AT_ONCE)

    async def render(self, variant: Variant) -> Outcome:
        """It does not raise."""
        addon, said = variant.assignment.addon, list[tuple[Level, str]]()
        found: tuple[Desired, ...] = ()
        try:
            health.compile_checks(addon.spec.health_checks)
            async with self._limiter.slot():
                found = await self._render(variant, said) if addon.spec.source else ()
        except EmptyRender:
            said.append((Level.WARNING, "it renders nothing, which whenEmpty takes as not for this cluster."))
        except Exception as error:
            said.append(_verdict(variant, error))
        return Outcome(variant, [Finding(level, variant.subject, text) for level, text in said], *found)

    async def _render(self, variant: Variant, said: list[tuple[Level, str]]) -> tuple[Desired, Desired]:
        addon, apis = variant.assignment.addon, self._apis
        if addon.spec.source and addon.spec.source.verify:
            said.append((Level.UNKNOWN, "whether the chart is signed, since the keys are in a Secret."))
        with fetching(addon, ()):
            artifact = await self._fetcher.fetch(with_source(addon, verify=None), self._access)

        async def stand_in(source: ValuesFrom) -> Any:
            what = f'{source.target_path}, for which "{STAND_IN}" stands in' if source.target_path else "the values"
            said.append((Level.UNKNOWN, f"{what}, from {values.ref_of(source)}."))
            return STAND_IN if source.target_path else None

        given = RenderInput(
            addon, artifact, (await values.resolve(variant.assignment, stand_in, artifact.values)).merged
        )
        labels, plain = OwnerLabels(addon.name, self._owner), addon.spec.model_copy(update={"images": []})
        with as_source_error(addon, strings_in(dict(given.values))):
            if given.release_name is None:
                rendered = await render_manifests(self._programs, given)
            else:
                rendered, _ = await render_chart(self._programs, given, apis, None, {})
                said += _asked_of_a_cluster(
                    artifact, rendered.capabilities is not None and rendered.capabilities.probes != ()
                )
            prepared = desired.prepare(addon, rendered, apis, labels)
            missed = images.warnings(prepared.missed_images, prepared.secrets())
            before = addon.model_copy(update={"spec": plain})
            said += ((Level.WARNING, each) for each in (*prepared.warnings, *missed))
            return prepared, desired.prepare(before, rendered, apis, labels) if addon.spec.images else prepared


def _asked_of_a_cluster(artifact: Artifact, probes: bool) -> Iterator[tuple[Level, str]]:
    if probes:
        yield Level.UNKNOWN, "which APIs a cluster serves. The chart asks, and was told only Helm's built-in ones."
    if any(b"lookup" in data and _LOOKUP.search(data) for _, data in chart.contents(artifact)):
        yield Level.UNKNOWN, "what the chart's lookup would find. It has found nothing."


def _verdict(variant: Variant, error: Exception) -> tuple[Level, str]:
    """A failure that a Secret might have prevented proves nothing."""
    addon, message = variant.assignment.addon, crashes.explain(error, addon=variant.subject)
    if isinstance(error, InvalidInput):
        return Level.INVALID, message
    if isinstance(error, FetchFailed):
        private = addon.spec.source and addon.spec.source.credentials
        cause = message.partition(". Check the")[0]
        if private and (isinstance(error, RemoteDown) or _LOGIN_REFUSED.search(cause)):
            return Level.UNKNOWN, f"what it renders, since its credentials are in a Secret: {message}"
        return Level.FAILED, message
    sources = (*addon.spec.values_from, *variant.assignment.entry.values_from.values())
    lacking = variant.incomplete or any(not (each.target_path or each.optional) for each in sources)
    if lacking and isinstance(error, SourceError) and _MAY_LACK_VALUES.search(message):
        return Level.UNKNOWN, f"whether it renders with the values that a cluster gives. Without them: {message}"
    return Level.FAILED, message
