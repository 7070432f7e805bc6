"""Write the files that follow from the code: the CRDs, the typed keys, the reference page and the dashboard."""

import json
import keyword
import re
import subprocess
import sys
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

from pydantic import BaseModel

from addonctl.model.addon import Addon, AddonSpec
from addonctl.model.documents import models_in
from addonctl.model.fleet import Fleet
from addonctl.model.schema import Metadata
from addonctl.model.state import State
from addonctl.model.statuses import AddonStatus, FleetStatus, ReportStatus

ROOT = Path(__file__).parent.parent

ADDONS = '{cluster=~"$cluster", addon=~"$addon"%s}'
BY_ADDON = '{addon=~"$addon"%s}'
OWN = '{job="$job"}'
RATE = "[$__rate_interval]"
# Each row's panels: title, type, unit and query.
ROWS = {
    "Addons": [
        ("States", "stat", "none", f"sum by (state) (addonctl_addon_info{ADDONS % ''})"),
        ("Phases", "timeseries", "none", f"sum by (phase) (addonctl_addon_info{ADDONS % ''})"),
        (
            "Blocked and failed",
            "table",
            "none",
            "max by (cluster, addon, phase) (addonctl_addon_info" + ADDONS % ', phase=~"blocked|failed"' + ")",
        ),
    ],
    "Versions": [
        (
            "Clusters, by version",
            "timeseries",
            "none",
            f"count by (addon, version) (addonctl_addon_version_info{ADDONS % ''})",
        ),
        (
            "Who runs what",
            "table",
            "none",
            f"max by (cluster, addon, version, revision) (addonctl_addon_version_info{ADDONS % ''})",
        ),
        (
            "Waiting for a person",
            "table",
            "none",
            f"max by (fleet, addon, reason) (addonctl_fleet_stalled{BY_ADDON % ''})",
        ),
    ],
    "Objects": [
        (
            "Skipped, by reason",
            "timeseries",
            "none",
            "sum by (reason) (addonctl_resources" + ADDONS % ', status="skipped"' + ")",
        ),
        (
            "Adopted, by addon",
            "timeseries",
            "none",
            "sum by (addon) (addonctl_resources" + ADDONS % ', status="adopted"' + ")",
        ),
        (
            "Kept, by reason",
            "timeseries",
            "none",
            "sum by (reason) (addonctl_resources" + ADDONS % ', status="kept"' + ")",
        ),
    ],
    "Work": [
        (
            "Drift repairs and fights",
            "timeseries",
            "ops",
            f"sum by (result) (rate(addonctl_drift_repairs_total{BY_ADDON % ''}{RATE}))",
        ),
        ("Passes", "timeseries", "ops", f"sum by (result) (rate(addonctl_reconcile_total{BY_ADDON % ''}{RATE}))"),
        (
            "Pass duration, 95th percentile",
            "timeseries",
            "s",
            f"histogram_quantile(0.95, sum by (le, result) "
            f"(rate(addonctl_reconcile_duration_seconds_bucket{BY_ADDON % ''}{RATE})))",
        ),
    ],
    "Fleets": [
        ("Clusters, by phase", "timeseries", "none", "max by (fleet, phase) (addonctl_fleet_clusters)"),
        ("Rollouts", "table", "none", f"max by (fleet, addon, phase) (addonctl_rollout_info{BY_ADDON % ''})"),
        (
            "Clusters on the newest revision",
            "timeseries",
            "none",
            f"max by (fleet, addon) (addonctl_rollout_updated_clusters{BY_ADDON % ''})",
        ),
    ],
    "Controller": [
        ("Queue depth", "timeseries", "none", f"sum by (name) (workqueue_depth{OWN})"),
        (
            "Time in the queue, 95th percentile",
            "timeseries",
            "s",
            f"histogram_quantile(0.95, sum by (le, name) (rate(workqueue_queue_duration_seconds_bucket{OWN}{RATE})))",
        ),
        ("API requests", "timeseries", "reqps", f"sum by (code) (rate(rest_client_requests_total{OWN}{RATE}))"),
        ("Leaders", "stat", "none", f"sum by (name) (leader_election_master_status{OWN})"),
        ("Memory", "timeseries", "bytes", f"sum by (instance) (process_resident_memory_bytes{OWN})"),
        (
            "Longest since a success",
            "table",
            "s",
            f"topk(10, time() - max by (cluster, addon) (addonctl_last_success_timestamp_seconds{ADDONS % ''}))",
        ),
    ],
}


def dashboard():
    source, panels, y = {"type": "prometheus", "uid": "${datasource}"}, [], 0
    for row, listed in ROWS.items():
        panels.append({"type": "row", "title": row, "gridPos": {"x": 0, "y": y, "w": 24, "h": 1}})
        for index, (title, kind, unit, query) in enumerate(listed):
            labels = [each for each in re.search(r"by \((.*?)\)", query)[1].split(", ") if each != "le"]
            target = {"refId": "A", "expr": query, "legendFormat": " ".join(f"{{{{{each}}}}}" for each in labels)}
            shape = {"table": {"instant": True, "format": "table"}, "stat": {"instant": True}}.get(kind, {})
            panels.append(
                {
                    "type": kind,
                    "title": title,
                    "datasource": source,
                    "gridPos": {"x": index % 3 * 8, "y": y + 1 + index // 3 * 8, "w": 8, "h": 8},
                    "fieldConfig": {"defaults": {"unit": unit, "min": 0}, "overrides": []},
                    "targets": [target | shape],
                }
            )
        y += 1 + (len(listed) + 2) // 3 * 8

    def variable(name, metric, **more):
        return {
            "name": name,
            "type": "query",
            "datasource": source,
            "refresh": 2,
            "query": f"label_values({metric}, {name})",
            **more,
        }

    everything = {"includeAll": True, "multi": True, "allValue": ".*", "current": {"text": "All", "value": "$__all"}}
    variables = [
        {"name": "datasource", "type": "datasource", "query": "prometheus"},
        variable("job", "addonctl_addon_info"),
        variable("cluster", "addonctl_addon_info", **everything),
        variable("addon", "addonctl_addon_info", **everything),
    ]
    return {
        "uid": "addonctl",
        "title": "addonctl",
        "schemaVersion": 39,
        "time": {"from": "now-6h", "to": "now"},
        "refresh": "1m",
        "templating": {"list": variables},
        "panels": [{"id": number, **panel} for number, panel in enumerate(panels, 1)],
    }


def type_of(annotation):
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return type_of(arguments[0])
    if origin in (Union, UnionType):
        return " or ".join(type_of(each) for each in arguments if each is not NoneType)
    if origin is Literal:
        return " or ".join(f"`{each}`" for each in arguments)
    if origin is list:
        return f"list of {type_of(arguments[0])}"
    if origin is dict:
        return "mapping"
    if issubclass(annotation, BaseModel):
        return f"[{annotation.__name__}](#{annotation.__name__.lower()})"
    return {bool: "boolean", int: "integer"}.get(annotation, "text")


def reference():
    lines = [
        "# Documents",
        "",
        "Every key of `Addon` and `Fleet`, and the statuses that the controller writes. A key that is not here is an",
        "error. `make generate` writes this page from the models.",
    ]
    seen = set()

    def describe(model):
        seen.add(model)
        lines.extend(["", f"## {model.__name__}", "", *([model.__doc__, ""] if model.__doc__ else [])])
        lines.extend(["| Key | Type | Default | Meaning |", "|---|---|---|---|"])
        for field in model.model_fields.values():
            plain = field.default_factory is None and field.default not in (None, "")
            default = "required" if field.is_required() else f"`{json.dumps(field.default)}`" if plain else ""
            lines.append(f"| `{field.alias}` | {type_of(field.annotation)} | {default} | {field.description} |")
        for field in model.model_fields.values():
            for inner in models_in(field.annotation):
                if inner not in seen:
                    describe(inner)

    for model in (Addon, Fleet, AddonStatus, FleetStatus, ReportStatus):
        describe(model)
    return "\n".join(lines) + "\n"


def hint_of(annotation):
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return hint_of(arguments[0])
    if origin in (Union, UnionType):
        return " | ".join(dict.fromkeys(map(hint_of, arguments)))
    if origin is Literal:
        return f"Literal[{', '.join(map(json.dumps, arguments))}]"
    if origin:
        return f"{'Sequence' if origin is list else 'Mapping'}[{', '.join(map(hint_of, arguments))}]"
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return f"{annotation.__name__}Dict"
    return {State: "State | bool | str", NoneType: "None"}.get(annotation, annotation.__name__)


def typed_dicts(model):
    """Each definition comes after those that it uses."""
    for field in model.model_fields.values():
        for inner in models_in(field.annotation):
            yield from typed_dicts(inner)
    name, fields = f"{model.__name__}Dict", model.model_fields.values()
    hints = {
        e.alias: f"Required[{hint_of(e.annotation)}]" if e.is_required() else hint_of(e.annotation) for e in fields
    }
    if any(map(keyword.iskeyword, hints)):
        pairs = ", ".join(f'"{key}": {hint}' for key, hint in hints.items())
        yield f'{name} = TypedDict("{name}", {{{pairs}}}, total=False)\n'
    else:
        yield f"class {name}(TypedDict, total=False):\n" + "".join(
            f"    {key}: {hint}\n" for key, hint in hints.items()
        )


def typed():
    head = (
        '"""The keys of an `Addon`, for type checkers. Written by "make generate"."""\n\n'
        "from collections.abc import Mapping, Sequence\nfrom typing import Any, Literal, Required, TypedDict\n\n"
        "from addonctl.model.state import State\n"
    )
    return "\n\n".join([head, *dict.fromkeys([*typed_dicts(Metadata), *typed_dicts(AddonSpec)])])


def printed_by(command):
    return subprocess.check_output([Path(sys.executable).parent / "addonctl", command], text=True)


def generated():
    return {
        "config/crd/crds.yaml": '# Written by "make generate".\n' + printed_by("crds"),
        "config/grafana/addonctl.json": json.dumps(dashboard(), indent=2) + "\n",
        "addonctl/model/typed.py": typed(),
        "docs/documents.md": reference(),
    }


if __name__ == "__main__":
    for name, text in generated().items():
        (ROOT / name).write_text(text)
