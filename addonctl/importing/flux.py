"""Flux's HelmRelease and Kustomization as addons."""

import posixpath
from collections.abc import Iterator, Mapping
from typing import Any

from addonctl.engine.values import merged
from addonctl.importing import flux_sources, helm, kustomize, parameters
from addonctl.importing.draft import Draft, ValuesFile, fields, parse_values, present, required
from addonctl.model.objects import SECRET, Obj, Ref, dig
from addonctl.model.redaction import decoded, strings_in
from addonctl.peers import flux

# Beside what is carried over, these lists have what only says when Flux works, and how long it waits.
_BOTH = fields("interval timeout suspend targetNamespace commonMetadata dependsOn.name dependsOn.namespace") | fields(
    "apiVersion kind current failed", under="healthCheckExprs"
)
_CHART = "chart version sourceRef interval suspend reconcileStrategy valuesFiles verify"
_ACTION = "crds disableHooks disableWait disableWaitForJobs timeout"
_OF_A_RELEASE = (
    _BOTH
    | fields("chartRef chart.metadata releaseName storageNamespace maxHistory persistentClient values valuesFrom")
    | fields("postRenderers.kustomize.patches postRenderers.kustomize.images driftDetection.mode")
    | fields(_CHART, under="chart.spec")
    | fields(_ACTION, "createNamespace skipCRDs", under="install")
    | fields(_ACTION, under="upgrade")
)
_OF_A_KUSTOMIZATION = _BOTH | fields("sourceRef path prune patches images retryInterval wait")


def references(ref: Ref, obj: Obj) -> Iterator[Ref]:
    """The objects that converting this one reads."""
    for path in (("sourceRef",), ("chartRef",), ("chart", "spec", "sourceRef")):
        if reference := dig(obj, "spec", *path):
            yield flux_sources.ref_to(reference, ref.namespace)
    yield from (Ref("", each["kind"], ref.namespace, each["name"]) for each in dig(obj, "spec", "valuesFrom") or ())


def release_of(ref: Ref, obj: Obj) -> Ref | None:
    """Its name, and the namespace of its records. None if it is in another cluster, or is no release."""
    if ref.group_kind != flux.HELM_RELEASE or flux.is_remote(obj):
        return None
    key, _ = flux.release_of(ref, obj)
    return helm.origin(*key)


def convert(ref: Ref, obj: Obj, related: Mapping[Ref, Obj], record: Obj | None) -> list[Draft]:
    spec = required(obj, "spec")
    draft = Draft(ref, {"namespace": spec.get("targetNamespace") or ref.namespace})
    draft.depends_on = [
        ref._replace(namespace=each.get("namespace") or ref.namespace, name=each["name"])
        for each in spec.get("dependsOn") or ()
    ]
    draft.spec["healthChecks"] = [_health_check(each) for each in spec.get("healthCheckExprs") or ()]
    if ref.group_kind == flux.HELM_RELEASE:
        helm.use_record(draft, record)
        _release(draft, obj, related)
    else:
        _kustomization(draft, obj, related)
    draft.spec["patches"] += kustomize.common_metadata(spec.get("commonMetadata"))
    if spec.get("suspend"):
        draft.notes.append("It is suspended, so its spec may be ahead of what runs.")
    return [draft]


def _health_check(check: Obj) -> Obj:
    group = check["apiVersion"].rpartition("/")[0]
    return {"group": group} | present(kind=check.get("kind"), ready=check["current"], failed=check.get("failed"))


def _kustomization(draft: Draft, obj: Obj, related: Mapping[Ref, Obj]) -> None:
    spec = obj["spec"]
    draft.lose_others(obj, _OF_A_KUSTOMIZATION)
    draft.spec["patches"] = kustomize.patches(spec.get("patches"))
    draft.images, draft.forces_namespace = spec.get("images") or [], bool(spec.get("targetNamespace"))
    if not spec.get("prune"):
        draft.lose("prune: false. addonctl prunes what leaves the source.")
    source_ref = flux_sources.ref_to(required(obj, "spec.sourceRef"), draft.origin.namespace)
    if source := flux_sources.find(draft, source_ref, related, "GitRepository"):
        git, path = flux_sources.git(draft, source), _inside(spec.get("path") or ".")
        draft.sources = [{"git": git, kind: {"path": path}} for kind in ("kustomize", "manifests")]


def _inside(path: str) -> str:
    return posixpath.normpath(path.lstrip("/"))


def _release(draft: Draft, obj: Obj, related: Mapping[Ref, Obj]) -> None:
    spec = obj["spec"]
    (_, name), draft.spec["namespace"] = flux.release_of(draft.origin, obj)
    draft.lose_others(obj, _OF_A_RELEASE)
    renderers = [each.get("kustomize") or {} for each in spec.get("postRenderers") or ()]
    draft.spec["patches"] = [patch for each in renderers for patch in kustomize.patches(each.get("patches"))]
    draft.images = [image for each in renderers for image in each.get("images") or ()]
    for action in (each for each in ("install", "upgrade") if dig(spec, each, "disableHooks")):
        draft.disabled_hooks |= {f"pre-{action}", f"post-{action}"}
    _crds(draft, spec)
    if (mode := dig(spec, "driftDetection", "mode")) not in (None, "enabled"):
        draft.lose(f"spec.driftDetection.mode: {mode}. addonctl repairs what has drifted.")
    _values(draft, spec, related)
    if source := _chart(draft, obj, related):
        source["helm"]["releaseName"] = name
        draft.sources = [source]


def _crds(draft: Draft, spec: Obj) -> None:
    on_install = dig(spec, "install", "crds") == "Skip" or dig(spec, "install", "skipCRDs")
    if on_install and dig(spec, "upgrade", "crds") in (None, "Skip"):
        draft.spec["crds"] = "external"
    elif on_install or dig(spec, "upgrade", "crds") in ("Skip", "Create"):
        draft.lose("leaving out CRDs on an install or on an upgrade alone. addonctl creates and upgrades them.")


def _chart(draft: Draft, obj: Obj, related: Mapping[Ref, Obj]) -> Obj | None:
    if not (reference := obj["spec"].get("chartRef")):
        return _from_template(draft, obj, required(obj, "spec.chart.spec"), draft.origin.namespace, related)
    ref = flux_sources.ref_to(reference, draft.origin.namespace)
    if not (found := flux_sources.find(draft, ref, related, "OCIRepository", "HelmChart")):
        return None
    if ref.kind == "HelmChart":
        draft.lose_others(found, fields(_CHART), ref)
        return _from_template(draft, obj, found["spec"], ref.namespace, related)
    verify = flux_sources.verify(draft, found["spec"].get("verify"), ref.namespace)
    return present(helm=flux_sources.chart_in_registry(draft, found), verify=verify)


def _from_template(draft: Draft, obj: Obj, chart: Obj, namespace: str, related: Mapping[Ref, Obj]) -> Obj | None:
    ref = flux_sources.ref_to(chart["sourceRef"], namespace)
    if not (source := flux_sources.find(draft, ref, related, "HelmRepository", "GitRepository")):
        return None
    paths = [_inside(each) for each in chart.get("valuesFiles") or ()]
    folder = _inside(chart["chart"]) if ref.kind == "GitRepository" else "."
    if paths and _inside(f"{folder}/values.yaml") not in paths:
        draft.lose("that valuesFiles take the place of the chart's values.yaml. They are now merged over it.")
    if ref.kind == "GitRepository":
        draft.spec["valuesFiles"] = paths
        return {"git": flux_sources.git(draft, source), "helm": {"chart": folder}}
    draft.files = [ValuesFile(each) for each in paths if each != "values.yaml"]
    if draft.files and draft.spec.get("valuesFrom"):
        # Copied into `values`, the files would win over `valuesFrom`, which wins over them in Flux.
        _copy_values(draft, obj["spec"], related, "so that they still win over valuesFiles")
    found = flux_sources.chart_in_repository(draft, source, chart["chart"], _version(draft, obj, chart))
    return present(helm=found, verify=flux_sources.verify(draft, chart.get("verify"), ref.namespace))


def _version(draft: Draft, obj: Obj, chart: Obj) -> str:
    """The one that is installed, so that taking over is no upgrade."""
    history = (each for each in dig(obj, "status", "history") or () if each.get("status") == "deployed")
    asked: str = chart.get("version") or "*"
    installed: str = dig(draft.record, "chart", "metadata", "version") or dig(next(history, None), "chartVersion") or ""
    if chart.get("valuesFiles") and "+" not in asked:
        # Flux packs such a chart anew, with build metadata that the repository does not know.
        installed = installed.partition("+")[0]
    if installed and installed.lstrip("v") != asked.lstrip("v"):
        draft.lose(f'the version "{asked}". The source stays on {installed}, which is installed.')
    return installed or asked


def _values(draft: Draft, spec: Obj, related: Mapping[Ref, Obj]) -> None:
    draft.values, entries = spec.get("values") or {}, spec.get("valuesFrom") or []
    draft.spec["valuesFrom"] = [_values_from(each, draft.origin.namespace) for each in entries]
    targeted = ((each, _text(draft, each, related)) for each in entries if each.get("targetPath"))
    if any("[" in each["targetPath"] or (text and _single(each, text) != text) for each, text in targeted):
        _copy_values(draft, spec, related, "since Flux reads a targetPath as Helm's --set does, and addonctl as text")


def _values_from(entry: Obj, namespace: str) -> Obj:
    key = present(namespace=namespace, name=entry["name"], key=entry.get("valuesKey"))
    kind = "secret" if entry["kind"] == "Secret" else "configMap"
    return {kind: key} | present(targetPath=entry.get("targetPath"), optional=entry.get("optional"))


def _text(draft: Draft, entry: Obj, related: Mapping[Ref, Obj]) -> str | None:
    ref = Ref("", entry["kind"], draft.origin.namespace, entry["name"])
    text: str | None = dig(related.get(ref), "data", entry.get("valuesKey") or "values.yaml")
    return decoded(text) if text and ref.group_kind == SECRET else text


def _single(entry: Obj, text: str) -> Any:
    if entry.get("literal"):
        return text
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return parameters.value_of(text.strip("'\"") if quoted else text, as_text=quoted)


def _copy_values(draft: Draft, spec: Obj, related: Mapping[Ref, Obj], why: str) -> None:
    """Puts the content of `valuesFrom` in the place of the references."""
    documents: Obj = {}
    for entry in spec["valuesFrom"]:
        if (text := _text(draft, entry, related)) is None:
            if not entry.get("optional"):
                draft.lacks_values = True
                draft.lose(f"the values from the {entry['kind']} {entry['name']}, which cannot be read.")
            continue
        if path := entry.get("targetPath"):
            draft.parameters.append((path, found := _single(entry, text)))
        else:
            documents = merged(documents, found := parse_values(text.encode(), f"{entry['kind']} {entry['name']}"))
        draft.secrets.update(strings_in(found) if entry["kind"] == "Secret" else ())
    draft.values, draft.spec["valuesFrom"] = merged(documents, draft.values), []
    draft.lose(f"following valuesFrom. Its values are copied, {why}.")
