"""From a draft to a document: its source is fetched and rendered, which shows its hooks and its secret values."""

import posixpath
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from addonctl.engine import values
from addonctl.importing import findings, helm, kustomize, parameters, repeatable, secret_values
from addonctl.importing.cluster import Reader
from addonctl.importing.draft import Draft, ValuesFile, parse_values, present
from addonctl.importing.printing import Imported
from addonctl.importing.secret_values import Verdict
from addonctl.model import documents, files
from addonctl.model.addon import Addon
from addonctl.model.assignment import Assignment
from addonctl.model.errors import AddonctlError, SourceError
from addonctl.model.objects import SECRET, Obj, Ref
from addonctl.model.redaction import Redactor
from addonctl.model.state import State
from addonctl.sources.disk import DiskCache
from addonctl.sources.errors import fetching
from addonctl.sources.fetch.artifact import Artifact
from addonctl.sources.fetch.fetcher import Fetcher
from addonctl.sources.programs import Programs
from addonctl.sources.render import patches
from addonctl.sources.render.helm import Release
from addonctl.sources.render.renderer import RenderInput, render_manifests

_ORDER = ("namespace", "source", "valuesFiles", "valuesFrom", "values")


def _addon(name: str, spec: Obj) -> Addon:
    return documents.addon_of(name, present(**spec), Path())


@dataclass(slots=True)
class Completer:
    reader: Reader
    # Where the Secrets for values go. Default: beside the object that is imported.
    secret_namespace: str | None = None
    _programs: Programs = field(default_factory=Programs)
    _fetcher: Fetcher = field(init=False)

    def __post_init__(self) -> None:
        self._fetcher = Fetcher(self._programs, DiskCache())

    async def complete(self, name: str, draft: Draft) -> Imported:
        artifact = await self._choose_source(name, draft)
        await self._gather_values(name, draft, artifact)
        addon = _addon(name, draft.spec)
        source = addon.spec.source
        is_chart = bool(source.helm if source else draft.record or draft.values)
        if is_chart:
            objects, verdict = await self._render_chart(addon, draft, artifact)
        else:
            objects, verdict = await self._render_manifests(addon, draft, artifact), Verdict()
        findings.add_hooks(draft, objects, is_chart=is_chart)
        findings.add_notes(draft, objects)
        await self._patch_images(addon, draft, objects)
        _drop_secret_patches(draft, verdict.secrets)
        return self._document(name, draft, verdict)

    async def _fetch(self, addon: Addon) -> Artifact:
        access = await self.reader.access(addon)
        with fetching(addon, access.credentials.values()):
            return await self._fetcher.fetch(addon, access)

    async def _choose_source(self, name: str, draft: Draft) -> Artifact | None:
        errors = list[str]()
        for source in draft.sources:
            addon = _addon(name, {"source": source, "valuesFiles": draft.spec.get("valuesFiles")})
            try:
                artifact = await self._fetch(addon)
            except AddonctlError as error:
                errors.append(str(error))
                continue
            if not (errors and "manifests" in source and _has_a_tool(source["manifests"]["path"], artifact)):
                draft.spec["source"] = source
                return artifact
        if errors:
            draft.spec["source"] = draft.sources[0]
            guess = "Its type or its kind of ref is a guess. " * (len(draft.sources) > 1)
            draft.notes.append(f"The source is not checked, since it cannot be fetched from here. {guess}{errors[0]}")
        return None

    async def _gather_values(self, name: str, draft: Draft, artifact: Artifact | None) -> None:
        found: Obj = {}
        for file in draft.files:
            try:
                found = values.merged(found, parse_values(await self._read(name, file, artifact), file.path))
                draft.lose(f"following the values file {file.path}. Its values are copied.")
            except AddonctlError as error:
                draft.lacks_values = True
                draft.lose(f"the values file {file.path}: {error}")
        draft.values = values.merged(found, draft.values)
        for path, value in draft.parameters:
            draft.values = parameters.with_value(draft.values, path, value)

    async def _read(self, name: str, file: ValuesFile, artifact: Artifact | None) -> bytes:
        for git in file.git:
            try:
                fetched = await self._fetch(_addon(name, {"source": {"git": git, "manifests": {"path": file.path}}}))
                return b"\n---\n".join(fetched.files.values())
            except SourceError:
                if git is file.git[-1]:
                    raise
        if (data := repeatable.files_of(artifact).get(file.path) if artifact else None) is None:
            raise SourceError("the chart cannot be fetched, or has no such file.")
        return data

    async def _render_manifests(self, addon: Addon, draft: Draft, artifact: Artifact | None) -> Sequence[Obj] | None:
        if artifact is None:
            return None
        if manifests := draft.spec["source"].get("manifests"):
            findings.check_folder(draft, manifests["path"], artifact)
        try:
            unpatched = _addon(addon.name, draft.spec | {"patches": []})
            return (await render_manifests(self._programs, RenderInput(unpatched, artifact, {}))).objects
        except AddonctlError as error:
            draft.notes.append(f"The source does not render as it is: {error}")
            return None

    async def _render_chart(
        self, addon: Addon, draft: Draft, artifact: Artifact | None
    ) -> tuple[Sequence[Obj] | None, Verdict]:
        found, chart = await self._all_values(addon, draft, artifact), _chart_to_render(draft, artifact)
        known, installed = found.secrets | draft.secrets, list(helm.objects(draft.record or {}))
        source = addon.spec.source
        name = (source and source.helm and source.helm.release_name) or (draft.record or {}).get("name") or addon.name
        async with self.reader.for_helm() as cluster:
            release = Release(name, addon.namespace, {}, cluster)
            renderer = repeatable.Renderer(self._programs, repeatable.archive(chart or {}), release)
            objects = await renderer.render(found.merged) if chart else None
            if not (draft.values or addon.spec.patches):
                return objects, Verdict(secrets=Redactor(known))
            trusted = None if draft.lacks_values else objects
            verdict = await secret_values.judge(found.merged, trusted, renderer.render, known, installed)
        if draft.values and trusted is None:
            draft.notes.append(f"No value is printed, since any might reach a Secret: {_why(draft, chart)}.")
        return objects, verdict

    async def _all_values(self, addon: Addon, draft: Draft, artifact: Artifact | None) -> values.Values:
        """As the addon would get them."""
        whole = Assignment(_addon(addon.name, draft.spec | {"values": draft.values}), State.ENABLED)
        draft.lacks_values |= bool(addon.spec.values_files and not artifact)
        try:
            found = await values.resolve(whole, self.reader.values, artifact.values if artifact else {})
        except AddonctlError as error:
            draft.lacks_values = True
            draft.notes.append(f"Not all of its values can be read: {error}")
            return values.Values(draft.values)
        has_files = draft.files or addon.spec.values_files
        if draft.record and not has_files and found.merged != (draft.record.get("config") or {}):
            draft.notes.append("Its values differ from those of the installed release, so the first plan may too.")
        return found

    async def _patch_images(self, addon: Addon, draft: Draft, objects: Sequence[Obj] | None) -> None:
        if draft.images and objects is not None:
            with suppress(AddonctlError):
                patched = await patches.apply(self._programs, objects, addon.spec.patches)
                draft.spec["patches"] += kustomize.image_patches(patched, draft.images)
                return
        if draft.images:
            listed = ", ".join(each["name"] for each in draft.images)
            draft.lose(f"the new images for {listed}, whose patches need a render. Add them under patches.")

    def _document(self, name: str, draft: Draft, verdict: Verdict) -> Imported:
        public, private = secret_values.split(draft.values, verdict)
        namespace = self.secret_namespace or draft.origin.namespace or "kube-system"
        secret = Ref(*SECRET, namespace, f"{name}-imported-values")
        # Last, since the values that it holds won over the other tool's own references.
        added = [{"secret": {"namespace": secret.namespace, "name": secret.name}}] if private else []
        spec = draft.spec | {"values": public, "valuesFrom": [*draft.spec.get("valuesFrom", ()), *added]}
        spec = present(**dict.fromkeys(_ORDER) | spec)
        _addon(name, spec)
        return Imported(name, draft.origin, spec, tuple(dict.fromkeys(draft.notes)), secret, private)


def _has_a_tool(path: str, artifact: Artifact) -> bool:
    """Whether the folder is an overlay or a chart. One that has failed must not pass for plain manifests."""
    names = (*files.KUSTOMIZATIONS, "Chart.yaml")
    return any(posixpath.normpath(f"{path}/{name}") in artifact.files for name in names)


def _chart_to_render(draft: Draft, artifact: Artifact | None) -> dict[str, bytes] | None:
    """The chart that was installed. Another one may put the values in other places."""
    found = repeatable.files_of(artifact) if artifact else None
    if draft.record and found and (difference := helm.difference(draft.record, found)):
        draft.notes.append(f"{difference} Taking it over would be an upgrade.")
        found = None
    return found or (helm.recorded_chart(draft.record) if draft.record else None)


def _why(draft: Draft, chart: dict[str, bytes] | None) -> str:
    if draft.lacks_values:
        return "some of them cannot be read, so the chart cannot be rendered as it is installed"
    if chart:
        return "Helm is not on PATH, the chart does not render with them, or its Secrets differ from run to run"
    return "the installed chart is not at hand" + ", and Helm's record leaves out its subcharts" * bool(draft.record)


def _drop_secret_patches(draft: Draft, secrets: Redactor) -> None:
    listed = draft.spec.get("patches") or []
    draft.spec["patches"] = [each for each in listed if not kustomize.may_hold_a_secret(each, secrets)]
    if numbers := [str(number) for number, each in enumerate(listed, 1) if each not in draft.spec["patches"]]:
        draft.lose(f"patch {', '.join(numbers)} of {len(listed)}, which may hold a secret value. Add it yourself.")
