"""A Helm release as an addon, and what its record says of the chart."""

import base64
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from addonctl import catalog
from addonctl.importing.draft import Draft, present, required
from addonctl.model import files, yamlio
from addonctl.model.errors import InvalidInput
from addonctl.model.objects import Obj, Ref, dig
from addonctl.sources.fetch import chart


def origin(namespace: str, name: str) -> Ref:
    return Ref("", "release", namespace, name)


def convert(ref: Ref, record: Obj, location: str | None, repository: str | None) -> Draft:
    """`location` and `repository` are what the user says of the chart, since Helm does not record where it was."""
    name, version = required(record, "chart.metadata.name"), required(record, "chart.metadata.version")
    draft = Draft(ref, {"namespace": record.get("namespace") or ref.namespace}, values=record.get("config") or {})
    use_record(draft, record)
    if not (location or repository) and (repository := _in_catalog(name)):
        draft.notes.append(
            f"Helm does not record where a chart came from. The catalog has {name} in {repository}: "
            "check that this is the chart that you installed, or give --chart or --repository."
        )
    if repository:
        helm = {"chart": location or name, "repository": draft.address(repository), "version": version}
    elif location and location.startswith("oci://"):
        has_tag = ":" in location.rpartition("/")[2]
        helm = present(chart=draft.address(location), version=not has_tag and version)
    elif location:
        helm = {"chart": str(_local(location))}
    else:
        draft.lose(
            "the source, since Helm does not record where a chart came from. Import again with --chart or "
            f"--repository, or add source: {{helm: {{repository: URL, chart: {name}, version: {version}, "
            f"releaseName: {ref.name}}}}}."
        )
        return draft
    draft.sources = [{"helm": helm | {"releaseName": ref.name}}]
    return draft


def _local(location: str) -> Path:
    """Absolute, since a relative path would start wherever the output is saved."""
    if not ((path := files.expand_home(location)).is_file() or (path / "Chart.yaml").is_file()):
        raise InvalidInput(
            "--chart must be a chart's folder, a .tgz, an oci:// address, or a name beside --repository."
        )
    return path.resolve()


def _in_catalog(name: str) -> str | None:
    entries = (yamlio.parse(catalog.document(each).encode(), each)[0].value for each in catalog.names())
    known = (dig(each, "spec", "source", "helm") or {} for each in entries)
    return next((each.get("repository") for each in known if each.get("chart") == name), None)


def use_record(draft: Draft, record: Obj | None) -> None:
    draft.record = record
    if record and (status := dig(record, "info", "status")) != "deployed":
        draft.notes.append(f"Revision {record.get('version')} of the release is {status}, so it may not be what runs.")


def hook_events(record: Obj) -> set[str]:
    return {event for hook in record.get("hooks") or () for event in hook.get("events") or ()}


def objects(record: Obj) -> Iterator[Obj]:
    """What the release installed, hooks too."""
    for text in (record.get("manifest"), *(hook.get("manifest") for hook in record.get("hooks") or ())):
        with suppress(InvalidInput):
            documents = yamlio.parse((text or "").encode(), "the release")
            yield from (each.value for each in documents if dig(each.value, "kind"))


def _files(record: Obj, part: str) -> dict[str, bytes]:
    return {each["name"]: base64.b64decode(each.get("data") or "") for each in dig(record, "chart", part) or ()}


def recorded_chart(record: Obj) -> dict[str, bytes] | None:
    """The chart's files. None if it has subcharts, which a record leaves out."""
    metadata = dig(record, "chart", "metadata") or {}
    rendered = [record.get("manifest") or "", *(hook.get("path") or "" for hook in record.get("hooks") or ())]
    if metadata.get("dependencies") or any(f"{metadata.get('name')}/charts/" in each for each in rendered):
        return None
    own = {"Chart.yaml": metadata, "values.yaml": dig(record, "chart", "values") or {}}
    return _files(record, "files") | _files(record, "templates") | {k: yamlio.to_json(v) for k, v in own.items()}


def difference(record: Obj, found: Mapping[str, bytes]) -> str | None:
    """How a chart's files differ from the chart that was installed."""
    installed, given = _title(dig(record, "chart", "metadata")), _title(chart.manifest(found.get("Chart.yaml", b"")))
    if installed != given:
        return f"The source has {given}, and the release has {installed}."
    templates = {name: data.removeprefix(b"\xef\xbb\xbf") for name, data in found.items()}
    if {k: v for k, v in templates.items() if k.startswith("templates/")} != _files(record, "templates"):
        return f"The templates of {given} in the source differ from those of the release."
    return None


def _title(metadata: Obj | None) -> str:
    """Without the version's build metadata, which Flux rewrites."""
    return f"{dig(metadata, 'name')} {str(dig(metadata, 'version')).partition('+')[0]}"
