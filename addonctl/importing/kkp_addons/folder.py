"""Reading a folder of addons, and writing their charts and documents."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from addonctl.importing import go_templates, names, printing
from addonctl.importing.draft import present
from addonctl.importing.kkp_addons import data, templates
from addonctl.model import files, limits
from addonctl.model.errors import InvalidInput
from addonctl.model.objects import Obj, Ref
from addonctl.model.source import ImagePrefix

NOTES = (
    "Not carried over: which clusters have which addon, and KKP's rules for leaving one out, such as kube-proxy with "
    "eBPF. Set the annotation addonctl.dev/NAME on a Cluster, or give the entry a stateFrom.",
    "Not carried over: the label kubermatic-addon, requiredResourceTypes, the migrations that KKP runs around an "
    "addon, and the labels with which it restarts OpenStack's CSI driver.",
)


@dataclass(frozen=True, slots=True)
class Converted:
    name: str
    # By their paths in the chart.
    files: Mapping[str, str] = field(repr=False)
    spec: Obj
    entry: Obj
    notes: Sequence[str]


@dataclass(slots=True)
class Conversion:
    addons: list[Converted] = field(default_factory=list)
    # A line for each addon that could not be converted.
    problems: list[str] = field(default_factory=list)


def convert(folder: Path, only: Sequence[str], registry: str | None) -> Conversion:
    try:
        TypeAdapter(ImagePrefix | None).validate_python(registry)
        found = {Ref("", "addon", "", e.name): e for e in folder.iterdir() if e.is_dir() and e.name[0] != "."}
    except ValidationError:
        raise InvalidInput("--registry takes a host with an optional path, such as mirror.example.com/kkp.") from None
    except OSError as error:
        raise files.unreadable(error) from None
    result, assigned = Conversion(), names.assign(found)
    for ref in names.picked(found, [names.Pick("", "", each) for each in only]):
        try:
            result.addons.append(_addon(assigned[ref], found[ref], registry))
        except InvalidInput as error:
            result.problems.append(f"{ref.name} is not converted: {error}")
    return result


def _read(file: Path) -> str:
    if not file.is_file() or len(content := files.read(file)) > limits.FILE_BYTES:
        raise InvalidInput(f"{file} is not a regular file of at most {limits.FILE_BYTES // limits.MIB} MiB.")
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeError:
        raise InvalidInput(f"{file} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    if line := go_templates.unclosed_line(text):
        raise InvalidInput(f"{file}:{line}: an action has no end. Close it with two braces.")
    return text


def _addon(name: str, folder: Path, registry: str | None) -> Converted:
    paths = {file.relative_to(folder).as_posix(): file for file in files.walk(folder, hidden=True)}
    if not (texts := {path: _read(file) for path, file in paths.items() if path.endswith(".yaml")}):
        raise InvalidInput(f"{folder} has no file that ends in .yaml, and KKP reads no others.")
    whole = "\n".join(texts.values())
    chains = templates.chains(whole)
    notes = [f"Not carried over: {each}" for each in (*templates.losses(whole), *data.losses(chains))]
    notes += (f"{path} is left out, as KKP reads only .yaml files." for path in paths if path.endswith(".yml"))
    mirrors = [{"from": each, "to": registry} for each in sorted(templates.registries(whole)) if registry]
    source = {"helm": {"chart": f"charts/{name}"}}
    # kubectl, with which KKP applies an addon, puts objects that name no namespace into "default".
    spec = present(namespace="default", source=source, whenEmpty="skip", images=mirrors)
    chart = {
        "Chart.yaml": printing.as_yaml({"apiVersion": "v2", "name": name, "version": "0.1.0"}),
        "values.yaml": printing.as_yaml(data.defaults(chains)),
        "templates/_kkp.tpl": templates.HELPERS.read_text(),
        **{f"templates/{_visible(path, texts)}": templates.convert(text) for path, text in texts.items()},
    }
    return Converted(name, chart, spec, {"name": name} | data.feed(chains), notes)


def _visible(path: str, taken: Mapping[str, str]) -> str:
    """Helm renders no file whose name starts with an underscore or a dot."""
    renamed = "/".join(f"x{part}" if part[0] in "_." else part for part in path.split("/"))
    while renamed != path and renamed in taken:
        renamed = f"x{renamed}"
    return renamed


def _outputs(addons: Sequence[Converted]) -> Iterator[tuple[str, str]]:
    for addon in addons:
        yield from ((f"charts/{addon.name}/{path}", text) for path, text in addon.files.items())
    yield "addons.yaml", "".join(printing.document("Addon", each.name, each.spec, each.notes) for each in addons)
    fleet = {"clusters": {"provider": "kkp"}, "addons": [each.entry for each in addons]}
    yield "fleet.yaml", printing.document("Fleet", "kkp-addons", fleet, NOTES)


def write(conversion: Conversion, out: Path) -> None:
    """All of it or nothing, and over no file that is there."""
    charts = [out / "charts" / each.name for each in conversion.addons]
    documents = [out / "addons.yaml", out / "fleet.yaml"]
    for path in filter(os.path.lexists, (*documents, *charts)):
        raise InvalidInput(f"{path} exists, so nothing is written. Remove it, or give another --out.")
    try:
        for name, text in _outputs(conversion.addons):
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (out / name).write_bytes(text.encode())
    except OSError as error:
        for path in filter(os.path.lexists, (*documents, *charts)):
            shutil.rmtree(path, ignore_errors=True) if path in charts else path.unlink()
        raise InvalidInput(f"cannot write {error.filename or out}: {error.strerror}. Give another --out.") from None
