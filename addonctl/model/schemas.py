"""The documents' models as a JSON Schema for editors, and as CRDs."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from addonctl.model.addon import Addon, AddonSpec
from addonctl.model.fleet import Fleet, FleetSpec
from addonctl.model.objects import Obj
from addonctl.model.schema import API_VERSION, NAME_PATTERN
from addonctl.model.statuses import AddonStatus, FleetStatus, ReportStatus

GROUP, _, _VERSION = API_VERSION.partition("/")
ADDON, FLEET, REPORT = ((GROUP, kind) for kind in ("Addon", "Fleet", "ClusterReport"))

_OPEN = {"x-kubernetes-preserve-unknown-fields": True}
_KEPT = ("type", "description", "enum", "pattern", "required", "minimum", "maximum", "minLength", "maxLength")
_EXACTLY_ONE = {
    "Source": ("helm", "manifests", "kustomize"),
    "ManifestsSource": ("path", "url", "objects"),
    "ValuesFrom": ("secret", "configMap"),
    "ClusterValuesFrom": ("secret", "configMap"),
    "StateFrom": ("annotation", "field", "expression"),
}


def for_editors() -> Obj:
    references, definitions = models_json_schema([(Addon, "validation"), (Fleet, "validation")], by_alias=True)
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "addonctl documents",
        "oneOf": list(references.values()),
        **definitions,
    }


def crds() -> list[Obj]:
    counts = [
        (word.capitalize(), "integer", f".status.counts.{word}") for word in ("created", "adopted", "skipped", "kept")
    ]
    totals = [
        (w.capitalize(), "integer", f".status.{w}")
        for w in ("clusters", "ready", "progressing", "blocked", "failed", "paused")
    ]
    phase = ("Phase", "string", ".status.phase")
    runs = [("Version", "string", ".status.version"), ("Revision", "string", ".status.revision")]
    versions = ("Versions", "string", ".status.versions")
    return [
        _crd(
            "Addon",
            Addon.__doc__,
            AddonSpec,
            AddonStatus,
            [("State", "string", ".status.state"), phase, *counts, *runs],
        ),
        _crd("Fleet", Fleet.__doc__, FleetSpec, FleetStatus, [phase, *totals, versions]),
        _crd(
            "ClusterReport",
            "How a fleet's cluster stands. The controller writes it, and reads only its annotations.",
            None,
            ReportStatus,
            [("Fleet", "string", ".status.fleets[0]"), phase, ("Ready", "string", ".status.ready"), versions],
        ),
    ]


def _crd(
    kind: str,
    description: str | None,
    spec: type[BaseModel] | None,
    status: type[BaseModel],
    columns: list[tuple[str, str, str]],
) -> Obj:
    columns = [
        *columns,
        ("Age", "date", ".metadata.creationTimestamp"),
        ("Message", "string", ".status.message"),
    ]
    schema: Obj = {"type": "object", "description": description, "properties": {"status": _of(status)}}
    version = {
        "name": _VERSION,
        "served": True,
        "storage": True,
        "additionalPrinterColumns": [{"name": name, "type": kind, "jsonPath": path} for name, kind, path in columns],
        "schema": {"openAPIV3Schema": schema},
    }
    if spec:
        name = {"type": "object", "properties": {"name": {"type": "string", "pattern": NAME_PATTERN}}}
        # So that kstatus takes a document that the controller has not seen yet as not ready.
        unseen = {"default": {"observedGeneration": -1}}
        schema["properties"] = {"metadata": name, "spec": _of(spec), "status": _of(status) | unseen}
        version["subresources"] = {"status": {}}
    plural = f"{kind.lower()}s"
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{GROUP}"},
        "spec": {
            "group": GROUP,
            "scope": "Cluster",
            "names": {"kind": kind, "plural": plural, "singular": kind.lower(), "categories": ["addonctl"]},
            "versions": [version],
        },
    }


def _of(model: type[BaseModel]) -> Obj:
    schema = model.model_json_schema(by_alias=True)
    return _structural(schema, schema.get("$defs", {}))


def _structural(node: Any, definitions: Obj) -> Obj:
    """Kubernetes' subset of JSON Schema: no references, no unions, and a type on everything."""
    if not isinstance(node, dict):
        return dict(_OPEN)
    described = {key: node[key] for key in ("description",) if key in node}
    if "$ref" in node:
        return _structural(definitions[node["$ref"].rpartition("/")[2]], definitions) | described
    if "anyOf" in node:
        options = [each for each in node["anyOf"] if each.get("type") != "null"]
        if len(options) == 1:
            return _structural(options[0], definitions) | described
        numeric = any(each.get("type") == "integer" for each in options)
        return ({"x-kubernetes-int-or-string": True} if numeric else _OPEN) | described
    result = {key: node[key] for key in _KEPT if key in node}
    if "items" in node:
        result["items"] = _structural(node["items"], definitions)
    if "properties" in node:
        result["properties"] = {key: _structural(child, definitions) for key, child in node["properties"].items()}
    elif node.get("type") == "object":
        values = next(iter(node.get("patternProperties", {}).values()), node.get("additionalProperties"))
        result |= {"additionalProperties": _structural(values, definitions)} if isinstance(values, dict) else _OPEN
    if keys := _EXACTLY_ONE.get(node.get("title", "")):
        rule = " + ".join(f"(has(self.{key}) ? 1 : 0)" for key in keys) + " == 1"
        result["x-kubernetes-validations"] = [{"rule": rule, "message": f"give exactly one of {', '.join(keys)}"}]
    return result
