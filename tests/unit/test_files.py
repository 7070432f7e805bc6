"""Files as people save them, and the limits on them."""

import gzip
import io
import json
import resource
import subprocess
import sys
import tarfile

import pytest
import yaml

import addonctl
from addonctl.model import limits, yamlio
from addonctl.model.errors import SourceError
from addonctl.sources.fetch import chart
from addonctl.sources.render.collect import Collected

CLEAN = """apiVersion: addonctl.dev/v1alpha1
kind: Addon
metadata:
  name: app
spec:
  state: enabled
  source:
    helm: {chart: ./chart}
  values:
    greeting: |
      Grüße
      again
    first: {size: 1}
    second: {size: 1}
"""
VALUE = yaml.safe_load(CLEAN)
EXPORTED = VALUE | {
    "metadata": {"name": "app", "uid": "u", "resourceVersion": "7", "generation": 2, "managedFields": []},
    "status": {"phase": "ready"},
}
FORMS = {
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16 from PowerShell": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "no last newline": CLEAN.rstrip().encode(),
    "JSON": json.dumps(VALUE).encode(),
    "JSON with tabs, in UTF-16": json.dumps(VALUE, indent="\t").encode("utf-16"),
    "comments and empty documents": f"# Ours.\n---\n---\n{CLEAN}  # The end.\n...\n---\n".encode(),
    "anchors": CLEAN.replace("first: {", "first: &same {").replace("second: {size: 1}", "second: {<<: *same}").encode(),
    "a List": json.dumps({"apiVersion": "v1", "kind": "List", "items": [VALUE]}).encode(),
    "from kubectl get": yaml.safe_dump(EXPORTED).encode(),
    "empty keys": f"{CLEAN}  hooks:\n  namespace:\n".encode(),
    "a state of true": CLEAN.replace("enabled", "True").encode(),
    "a state in capitals": CLEAN.replace("enabled", "ENABLED").encode(),
}


def load(tmp_path, data, name="addon.yaml"):
    (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return addonctl.load(tmp_path)


@pytest.mark.parametrize("form", FORMS)
def test_an_ordinary_file_reads_as_the_clean_one(tmp_path, form):
    (addon,) = load(tmp_path, FORMS[form], "ADDON.YML")
    assert (addon.name, addon.spec.state, addon.spec.values) == ("app", "enabled", VALUE["spec"]["values"])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (CLEAN.replace("  name", "\tname"), "addon.yaml:4: a tab"),
        (CLEAN + "  state: disabled\n", 'addon.yaml:15: the key "state" is given twice'),
        (
            "apiVersion: addonctl.dev/v1alpha1\nkind: Fleet\nkind: Fleet\n",
            'addon.yaml:3: the key "kind" is given twice',
        ),
        (
            FORMS["a List"].replace(b'"state": ', b'"state": "disabled", "state": '),
            'addon.yaml:1: the key "state" is given twice',
        ),
        (CLEAN.replace("chart:", "chrat:"), 'addon.yaml:8: spec.source.helm.chrat: unknown key. Did you mean "chart"?'),
        (CLEAN.replace("enabled", "enable"), "addon.yaml:6: spec.state: 'enable' is not a state"),
        (CLEAN.replace("enabled", '""'), "'' is not a state"),
        (
            CLEAN.replace("./chart}", "a, repository: 'https://a', version: 1.10}"),
            "must be text. Put the value in quotes",
        ),
        (CLEAN.replace("name: app", "name: --help"), "metadata.name: must be at most 63"),
        (CLEAN + "  hooks: [pre-delete]\n", "spec.hooks[0]: must be 'pre-install'"),
        (CLEAN.replace("kind: Addon", "kind: Deployment"), "addon.yaml:1: not an Addon"),
        (f"{CLEAN}---\n{CLEAN}", 'two Addon documents are named "app"'),
        (CLEAN.encode("latin-1"), "Save it as UTF-8"),
        (CLEAN + "  conflictsWith: [{kind: deployment}]\n", "such as Deployment"),
        (CLEAN.replace("apiVersion: ", "apiVersion:\xa0"), "no-break space"),
        (f"```yaml\n{CLEAN}```\n", "Markdown fence"),
        ("# nothing\n", "holds no Addon"),
    ],
)
def test_a_wrong_file_gets_its_place_and_cause(tmp_path, text, said):
    with pytest.raises(addonctl.InvalidInput) as error:
        load(tmp_path, text)
    assert said in str(error.value)


def test_scalars_read_as_kubectl_reads_them(programs):
    scalars = "= 2024-01-01 12:30 0644 0o644 08 1e3 y on No ~ 0x1F 1_000 .5 1. +1 -0 1.0 0b11 1e 1.2.3 '1' !!str"
    lines = "".join(f"  k{number}: {text}\n" for number, text in enumerate(scalars.split()))
    text = (
        f"apiVersion: a/v1\nkind: A\nmetadata: {{name: a}}\nspec:\n{lines}  1: a\n  true: b\n  twice: 1\n  twice: 2\n"
    )
    command = ["kubectl", "label", "--local", "--kubeconfig=/dev/null", "-f", "-", "a=b", "-o", "json"]
    theirs = json.loads(subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout)
    assert json.dumps(yamlio.parse(text.encode(), "t")[0].value["spec"], sort_keys=True) == json.dumps(
        theirs["spec"], sort_keys=True
    )


def test_lists_in_manifests_are_opened():
    one, collected = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}, Collected()
    typed = {"apiVersion": "v1", "kind": "ConfigMapList", "items": [{"metadata": {"name": "a"}}]}
    for value in (
        {"apiVersion": "v1", "kind": "List", "items": [one, typed]},
        {"apiVersion": "v1", "kind": "List", "items": None},
        {},
    ):
        collected.add_text(json.dumps(value).encode(), "file")
    assert collected.objects == [one, one]


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [({"name": name}, "metadata.name") for name in ("..", "a/b", "a%2Fb", "", 7, "a\nb")]
    + [
        ({"name": "a", "namespace": "../x"}, "namespace"),
        ({"name": "a", "labels": {"version": 1.0}}, "quotes"),
        ({"name": "a", "labels": ["a"]}, "mapping"),
    ],
)
def test_a_name_that_could_be_a_path_is_refused(metadata, cause):
    with pytest.raises(SourceError, match=cause):
        Collected().add_value({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}, "file:1")


def archive(name, size):
    """A small .tgz with one large file of zeros."""
    member = tarfile.TarInfo(name)
    member.size = size
    packed = io.BytesIO()
    with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=1) as file:
        file.write(member.tobuf())
        for _ in range(size // limits.MIB):
            file.write(bytes(limits.MIB))
    return packed.getvalue()


OBJECT = '{"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"}}\n'
PAST_A_LIMIT = {
    "file size": lambda: b"#" * (limits.FILE_BYTES + 1),
    "nesting": lambda: b"a: " + b"[" * 100_000,
    "nesting in JSON": lambda: b'{"a":' * 100_000 + b"1" + b"}" * 100_000,
    "nesting by aliases": lambda: (
        "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 500))
    ).encode(),
    "aliases": lambda: ("a0: &a0 x\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12))).encode(),
    "long aliases": lambda: b"a: &a " + b"x" * limits.MIB + b"\nb: [" + b"*a," * 5000 + b"]",
    "objects": lambda: (OBJECT * (limits.OBJECTS + 1)).encode(),
    "archive": lambda: archive("chart/values.yaml", 600 * limits.MIB),
}
READ = """
import sys
from pathlib import Path
from addonctl import AddonctlError
from addonctl.model import files
from addonctl.sources.fetch import chart
from addonctl.sources.render import collect
path = Path(sys.argv[1])
try:
    chart.read(path, ()) if path.name == "archive" else collect.Collected().add_text(files.read(path), "file")
except AddonctlError as error:
    print(error)
"""


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused_under_caps_on_memory_and_cpu(tmp_path, limit):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (500 * limits.MIB,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    (tmp_path / limit).write_bytes(PAST_A_LIMIT[limit]())
    done = subprocess.run(
        [sys.executable, "-c", READ, tmp_path / limit], capture_output=True, text=True, preexec_fn=cap
    )
    assert "limit" in done.stdout, done.stderr[-500:]


def test_what_is_no_archive_says_so(tmp_path):
    (tmp_path / "chart.tgz").write_text("<html>")
    with pytest.raises(SourceError, match="not a chart archive"):
        chart.read(tmp_path / "chart.tgz", ())


def test_a_cel_expression_past_the_limit_is_refused(tmp_path):
    text = CLEAN.split("spec:")[0].replace("Addon", "Fleet") + "spec:\n  clusters:\n    provider: kkp\n"
    assert load(tmp_path, f"{text}    ready: {'cluster.'.ljust(limits.EXPRESSION_CHARS, 'a')}\n") == []
    with pytest.raises(addonctl.InvalidInput, match="at most 4096"):
        load(tmp_path, f"{text}    ready: {'a' * (limits.EXPRESSION_CHARS + 1)}\n")
