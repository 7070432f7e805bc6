"""What users' programs and clusters rely on. These lists may grow. Nothing may leave them or change."""

import asyncio
import dataclasses
import gzip
import inspect
import json
from pathlib import Path

import typer

import addonctl
from addonctl import testing
from addonctl.cli.app import app
from addonctl.cli.results import Exit
from addonctl.cli.settings import Settings
from addonctl.fleet.record import Record
from addonctl.metrics.controller import ControllerMetrics, process_registry
from addonctl.model import inventory, schemas
from addonctl.model.audit import AuditedObject, Finding
from addonctl.model.objects import Ref
from addonctl.model.results import FieldChange

FIXTURES = Path(__file__).parents[1] / "fixtures"


def paths_in(node, prefix=""):
    if isinstance(node, list):
        return [path for item in node for path in paths_in(item, prefix)]
    found = node.items() if isinstance(node, dict) else ()
    return [path for key, child in found for path in (f"{prefix}{key}", *paths_in(child, f"{prefix}{key}."))]


def fields_in(schema):
    inner = schema.get("items", schema).get("properties", {})
    return {key: fields_in(child) for key, child in inner.items()}


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [
        f"{index if each.kind is each.POSITIONAL_OR_KEYWORD else '*'} {each.name}" for index, each in enumerate(found)
    ]


async def metrics():
    registry = process_registry()
    ControllerMetrics.of(registry)
    return [f"{each.name} {each.type}" for each in registry.collect() if not each.name.startswith("process")]


def surface():
    change = addonctl.ResourceResult("", "", "", "", addonctl.Action.SKIP, diff=(FieldChange("", None, None),))
    result = addonctl.Result((addonctl.AddonResult("", addonctl.State.ENABLED, addonctl.Phase.READY, "", (change,)),))
    callables = {
        name: getattr(addonctl, name)
        for name in ("connect", "load", "Controller", "ManagedCluster", "render", "drop_metrics")
    }
    callables |= {name: each for name, each in vars(addonctl.Cluster).items() if name[0] != "_"}
    callables |= {
        f"Controller.{name}": e for name, e in vars(addonctl.Controller).items() if name[0] != "_" and callable(e)
    }
    callables |= {"catalog.load": addonctl.catalog.load, "testing.sandbox": testing.sandbox}
    commands = typer.main.get_command(app).commands
    commands |= {f"import {name}": each for name, each in commands["import"].commands.items()}
    audited = AuditedObject("", "", "", "", addonctl.Verdict.KEPT, "")
    audit = addonctl.Audit((Finding("", "", "", "", "", (audited,)),))
    return {
        "names": addonctl.__all__,
        "arguments": [f"{name} {each}" for name, function in callables.items() for each in parameters(function)],
        "attributes": [
            f"{type(each).__name__}.{field.name}"
            for each in (result, result[""], change, audit, *audit, audited)
            for field in dataclasses.fields(each)
        ],
        "words": [
            f"{kind.__name__}.{each.name}={each}"
            for kind in (addonctl.State, addonctl.Phase, addonctl.Action, addonctl.Reason, addonctl.Verdict, Exit)
            for each in kind
        ],
        "flags": [
            f"{name} {flag}" for name, command in commands.items() for each in command.params for flag in each.opts
        ]
        + list(commands),
        "variables": [f"ADDONCTL_{name.upper()}" for name in Settings.model_fields],
        "json": paths_in(result.to_dict() | audit.to_dict()),
        "metrics": asyncio.run(metrics()),
        "documents": paths_in(
            {
                crd["spec"]["names"]["kind"]: fields_in(crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"])
                for crd in schemas.crds()
            }
        ),
    }


def test_the_public_surface_is_as_promised():
    now = [f"{part}: {each}" for part, listed in surface().items() for each in listed]
    promised = (FIXTURES / "public_surface.txt").read_text().splitlines()
    assert [each for each in promised if each not in now] == [], "this breaks users' programs"
    assert [each for each in now if each not in promised] == [], "if these are worth supporting for good, add them"


def test_an_inventory_of_format_1_opens_whole():
    data = (FIXTURES / "inventory_format_1.json").read_bytes()
    opened = inventory.decode(gzip.compress(data))
    secret = opened.entries[Ref("", "Secret", "velero", "keys")]
    assert (opened.addon, opened.installed, opened.driver, opened.crds) == (
        "velero",
        True,
        "fleet/all",
        ("backups.velero.io",),
    )
    assert (secret.origin, secret.uid, secret.generated, secret.kept) == ("adopted", "u2", True, "generated")
    assert json.loads(gzip.decompress(inventory.encode(opened))) == json.loads(data)


def test_a_rollout_record_of_format_1_opens_whole():
    text = (
        b'{"format": 1, "good": "a", "specs": {"a": {}, "b": {"crds": "external"}}, "reached": {"c": "b"}, '
        b'"excused": ["c"]}'
    )
    assert Record.decode(gzip.compress(text)) == Record("a", {"a": {}, "b": {"crds": "external"}}, {"c": "b"}, ("c",))
