"""KKP's ApplicationDefinitions and ApplicationInstallations as addons."""

import posixpath
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import semver

from addonctl.importing import helm
from addonctl.importing.draft import Draft, fields, parse_values, present, required
from addonctl.model import files, yamlio
from addonctl.model.errors import InvalidInput
from addonctl.model.objects import Obj, Ref, dig
from addonctl.model.redaction import strings_in
from addonctl.peers.kkp import INSTALLATION, release_name

_GROUP = INSTALLATION[0]
DEFINITION = (_GROUP, "ApplicationDefinition")

_OF_A_VERSION = (
    fields("version")
    | fields("url chartName chartVersion plainHTTP", under="template.source.helm")
    | fields("remote ref path", under="template.source.git")
)
# Beside what is carried over, these have what KKP only shows, and how long it waits.
_OF_A_DEFINITION = (
    fields("method versions defaultVersion defaultValues defaultValuesBlock")
    | fields("displayName description documentationURL sourceURL logo logoFormat")
    | fields("defaultNamespace.name defaultNamespace.create")
    | fields("wait timeout", under="defaultDeployOptions.helm")
)
_OF_AN_INSTALLATION = fields(
    "applicationRef values valuesBlock reconciliationInterval namespace.name namespace.create"
) | fields("wait timeout", under="deployOptions.helm")


def read(paths: list[Path]) -> dict[Ref, Obj]:
    """The definitions and installations in these files and folders. Other objects are passed over."""
    found = dict[Ref, Obj]()
    for file in (each for path in paths for each in files.manifests_at(path)):
        for document in yamlio.parse(files.read(file), str(file)):
            place, listed = f"{file}:{document.line}", dig(document.value, "items")
            for key, line in document.duplicates:
                raise InvalidInput(f'{file}:{line}: the key "{key}" is given twice. Remove one.')
            items = listed if isinstance(listed, list) else [document.value]
            for item in (each for each in items if dig(each, "kind") in (DEFINITION[1], INSTALLATION[1])):
                name, namespace = dig(item, "metadata", "name"), dig(item, "metadata", "namespace") or ""
                if not (isinstance(name, str) and isinstance(namespace, str)):
                    raise InvalidInput(f"{place}: this {item['kind']} needs a metadata.name, as text.")
                ref = Ref(_GROUP, item["kind"], (namespace or "default") * (item["kind"] == INSTALLATION[1]), name)
                if found.setdefault(ref, item) != item:
                    raise InvalidInput(f"{place}: {ref} is given twice. Remove one.")
    return found


def release_of(ref: Ref, obj: Obj) -> Ref | None:
    if ref.group_kind != INSTALLATION:
        return None
    return helm.origin(dig(obj, "spec", "namespace", "name") or ref.namespace, release_name(ref))


def convert(ref: Ref, obj: Obj, related: Mapping[Ref, Obj], record: Obj | None) -> list[Draft]:
    draft = Draft(ref)
    if release := release_of(ref, obj):
        helm.use_record(draft, record)
        _installation(draft, obj, release, related)
    else:
        _definition(draft, obj)
    if any("{{" in text for text in strings_in(draft.values)):
        _templated(draft)
    return [draft]


def _templated(draft: Draft) -> None:
    if draft.record:
        draft.values = draft.record.get("config") or {}
        draft.lose("the templates in its values. The values are as KKP filled them in for this cluster.")
    else:
        draft.lose("filling in the templates in its values. Replace each, as with a Fleet's valuesFromCluster.")


def _definition(draft: Draft, obj: Obj) -> None:
    versions, spec = required(obj, "spec.versions"), obj["spec"]
    draft.lose_others(obj, _OF_A_DEFINITION)
    names = [required(each, "version") for each in versions]
    if not all(isinstance(each, str) for each in names):
        raise InvalidInput("each version in spec.versions must be text. Put a number in quotes.")
    chosen = spec.get("defaultVersion") or max(names, key=_order)
    if others := [each for each in names if each != chosen]:
        draft.lose(f"the versions {', '.join(others)}. This is {chosen}; a Fleet's overrides can give others.")
    draft.spec["namespace"] = dig(spec, "defaultNamespace", "name")
    draft.values = _values(spec, "defaultValues")
    draft.sources = [_source(draft, _version(obj, chosen), None)]


def _order(version: str) -> Any:
    try:
        return semver.Version.parse(version.removeprefix("v"), optional_minor_and_patch=True)
    except ValueError:
        return semver.Version(0)


def _version(definition: Obj, name: str) -> Obj:
    if found := [each for each in required(definition, "spec.versions") if each.get("version") == name]:
        return dict(found[0])
    raise InvalidInput(f'the ApplicationDefinition has no version "{name}".')


def _installation(draft: Draft, obj: Obj, release: Ref, related: Mapping[Ref, Obj]) -> None:
    """Its definition is usually in another cluster, so its status has a copy of the version."""
    draft.lose_others(obj, _OF_AN_INSTALLATION)
    name, version = (required(obj, f"spec.applicationRef.{key}") for key in ("name", "version"))
    draft.spec["namespace"], draft.values = release.namespace, _values(obj["spec"], "values")
    definition = related.get(Ref(*DEFINITION, "", name))
    if not (found := dig(obj, "status", "applicationVersion") or (definition and _version(definition, version))):
        raise InvalidInput(f'it has no status yet, and the ApplicationDefinition "{name}" is not here.')
    draft.sources = [_source(draft, found, release.name)]


def _values(spec: Obj, key: str) -> Obj:
    block = parse_values((spec.get(f"{key}Block") or "").encode(), f"spec.{key}Block")
    if spec.get(key) and block:
        raise InvalidInput(f"it has both spec.{key} and spec.{key}Block, which KKP refuses too. Remove one.")
    if not isinstance(found := spec.get(key) or block, dict):
        raise InvalidInput(f"spec.{key} is not a mapping of values.")
    return found


def _source(draft: Draft, version: Obj, release: str | None) -> Obj:
    draft.lose_others({"spec": {"versions": version}}, {f"versions.{each}" for each in _OF_A_VERSION})
    if git := dig(version, "template", "source", "git"):
        ref = next(({key: name} for key in ("commit", "tag", "branch") if (name := dig(git, "ref", key))), {})
        chart = present(chart=posixpath.normpath(git.get("path") or "."), releaseName=release)
        return {"git": {"url": draft.address(required(git, "remote"))} | ref, "helm": chart}
    url, name, number = (
        required(version, f"template.source.helm.{key}") for key in ("url", "chartName", "chartVersion")
    )
    plain = dig(version, "template", "source", "helm", "plainHTTP")
    found = present(chart=name, repository=draft.address(url), version=number, plainHttp=plain, releaseName=release)
    return {"helm": found}
