"""The library in typed code, and the arguments that it refuses."""

import json
import pickle
import subprocess
import sys

import pytest
import yaml

import addonctl
from addonctl import AddonResult, Phase, Result, State
from addonctl.model import documents

TYPED = """
import addonctl

addon = addonctl.Addon(
    apiVersion="addonctl.dev/v1alpha1",
    kind="Addon",
    metadata={"name": "velero"},
    spec={"state": addonctl.State.ENABLED, "dependsOn": ["a"], "source": {"helm": {"chart": "./chart"}}},
)
names: list[str] = addonctl.catalog.names()
version: str = addonctl.__version__
"""
MISSPELT = """
addonctl.conect()
addonctl.Addon(apiVersion="addonctl.dev/v1alpha1", kind="Addon", metadata={"name": "a"}, spec={"sate": "enabled"})
"""


@pytest.mark.long
def test_an_addon_is_built_in_code_that_passes_mypy_and_a_misspelt_name_does_not(tmp_path):
    (tmp_path / "host.py").write_text(TYPED + MISSPELT)
    root = {"MYPYPATH": addonctl.__path__[0].rpartition("/")[0]}
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "host.py"]
    errors = subprocess.run(command, cwd=tmp_path, env=root, capture_output=True, text=True).stdout.splitlines()
    assert len(errors) == 3 and '"conect"' in errors[0] and '"sate"' in errors[1], errors


@pytest.mark.parametrize("name", [None, *addonctl.catalog.names()])
def test_an_addon_survives_a_dump_and_a_load(name, tmp_path):
    exec(TYPED, typed := {})
    addon = addonctl.catalog.load(name) if name else typed["addon"]
    dumps = [addon.model_dump(), addon.model_dump(by_alias=True), json.loads(addon.model_dump_json())]
    loaded = [*map(addonctl.Addon.model_validate, dumps), *(documents.coerce([each])[0] for each in dumps)]
    assert all(each.spec == addon.spec for each in (*loaded, pickle.loads(pickle.dumps(addon))))
    (tmp_path / "addon.yaml").write_text(yaml.safe_dump(addon.to_dict()))
    assert addonctl.load(tmp_path / "addon.yaml")[0].to_dict() == addon.to_dict()


def test_a_saved_addon_still_finds_its_files_and_a_file_has_only_one_spelling(tmp_path):
    text = (
        "apiVersion: addonctl.dev/v1alpha1\nkind: Addon\nmetadata: {name: a}\nspec:\n  source: {helm: {chart: chart}}\n"
    )
    (tmp_path / "a.yaml").write_text(f"{text}  valuesFiles: [v.yaml]")
    spec = addonctl.load(tmp_path / "a.yaml")[0].to_dict()["spec"]
    assert spec == {"source": {"helm": {"chart": str(tmp_path / "chart")}}, "valuesFiles": [str(tmp_path / "v.yaml")]}
    (tmp_path / "a.yaml").write_text(f"{text}  values_files: [v.yaml]")
    with pytest.raises(addonctl.InvalidInput, match='mean "valuesFiles"'):
        addonctl.load(tmp_path / "a.yaml")


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"workers": 0}, "workers"),
        ({"workers": 1.5}, "workers"),
        ({"resync": 0}, "resync"),
        ({"removal_delay": -1}, "removal_delay"),
        ({"clusters": []}, "watch"),
        ({"on_result": "print"}, "on_result"),
        ({"fleet": {"rolout": {}}}, 'mean "rollout"'),
        ({"fleet": {"addons": [{"name": "velro"}]}}, 'mean "velero"'),
        ({"fleet": {"addons": [{"name": "velero", "stateFrom": {"field": "a"}}]}}, "stateFrom"),
    ],
)
def test_a_controllers_wrong_argument_is_named(given, named):
    with pytest.raises(addonctl.InvalidInput, match=named):
        addonctl.Controller([addonctl.catalog.load("velero")], **given)


def test_conditions_are_those_of_the_worst_addon_and_keep_their_time():
    ready, slow, blocked = (
        AddonResult(e, State.ENABLED, e, f"{e}.") for e in (Phase.READY, Phase.PROGRESSING, Phase.BLOCKED)
    )

    def shown(*addons):
        return [(e["type"], e["status"], e["reason"], e["message"]) for e in Result(addons).conditions()]

    assert shown(ready) == shown() == [("Ready", "True", "Ready", "")]
    assert shown(ready, slow)[1] == ("Reconciling", "True", "Progressing", "progressing: progressing.")
    assert shown(slow, blocked)[1] == ("Stalled", "True", "Blocked", "blocked: blocked. progressing: progressing.")
    before = [each | {"lastTransitionTime": "then"} for each in slow.conditions()]
    after = blocked.conditions(before, generation=4)
    assert [(e["lastTransitionTime"] == "then", e["observedGeneration"]) for e in after] == [(True, 4), (False, 4)]


def test_without_cel_only_what_uses_it_fails_and_says_why(tmp_path):
    block = (
        "import sys, runpy; sys.modules['cel_expr_python'] = None; runpy.run_module('addonctl', run_name='__main__')"
    )
    addon = {
        "source": {"manifests": {"objects": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}]}}
    }

    def validate(spec):
        document = {"apiVersion": "addonctl.dev/v1alpha1", "kind": "Addon", "metadata": {"name": "a"}, "spec": spec}
        return subprocess.run(
            [sys.executable, "-c", block, "validate", "-f", "-"],
            input=json.dumps(document),
            capture_output=True,
            text=True,
        )

    assert validate(addon).returncode == 0
    done = validate(addon | {"healthChecks": [{"kind": "ConfigMap", "ready": "true"}]})
    assert done.returncode == 2 and "cel-expr-python is not installed" in done.stdout
