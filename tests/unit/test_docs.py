"""The docs, the catalog and the generated files are current."""

import inspect
import json
import os
import re
import runpy
import subprocess
from pathlib import Path

import jsonschema
import pytest
import yaml

import addonctl
from addonctl import catalog, testing
from addonctl.model import documents, limits
from tests.support.world import ADDONCTL

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]


def run(*arguments, **options):
    return subprocess.run([ADDONCTL, *arguments], capture_output=True, text=True, **options)


def test_generated_files_are_current():
    for name, text in runpy.run_path(str(ROOT / "scripts" / "generate.py"))["generated"]().items():
        assert (ROOT / name).read_text() == text, 'run "make generate"'


def test_every_document_in_the_docs_and_the_catalog_is_valid_also_for_editors():
    blocks = [
        block
        for page in PAGES
        for block in re.findall(r"```yaml\n(apiVersion: addonctl.*?)```", page.read_text(), re.DOTALL)
    ]
    validator = jsonschema.Draft202012Validator(json.loads(run("schema").stdout))
    assert len(blocks) > 3
    for text in (*blocks, *map(catalog.document, catalog.names())):
        assert documents.parse(text.encode(), "docs", ROOT)
        for document in yaml.safe_load_all(text):
            validator.validate(document)
            assert not validator.is_valid(document | {"spec": {"sate": "enabled"}})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE) if anchor else ()
        assert file.exists()
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_manual_has_every_reason_flag_metric_and_limit():
    text = "\n".join(page.read_text() for page in PAGES)
    surface = (ROOT / "tests" / "fixtures" / "public_surface.txt").read_text()
    named = [f"`{reason}`" for reason in addonctl.Reason] + re.findall(r" (--[a-z-]+)$", surface, re.MULTILINE)
    named += re.findall(r"^metrics: (\w+)", surface, re.MULTILINE) + re.findall(r"^names: (\w+)", surface, re.MULTILINE)
    named += [
        f"{limits.FILE_BYTES // limits.MIB} MiB",
        f"{limits.SOURCE_BYTES // limits.MIB} MiB",
        f"{limits.OBJECTS:,}",
        f"{limits.RENDER_SECONDS} s",
    ]
    assert {each for each in named if each not in text} == set()


def test_the_runbook_has_every_reason_that_blocks():
    source = "\n".join(each.read_text() for each in (ROOT / "addonctl" / "planner").rglob("*.py"))
    blocking = {addonctl.Reason[name] for name in re.findall(r"blocker\([\w.]+, Reason\.(\w+)", source)}
    runbook = (ROOT / "docs" / "runbook.md").read_text()
    assert len(blocking) > 8 and {each for each in blocking if f"| `{each}` |" not in runbook} == set()


def test_the_library_page_has_every_signature():
    functions = {
        name: getattr(addonctl, name)
        for name in ("load", "render", "connect", "drop_metrics", "Controller", "ManagedCluster")
    }
    functions |= {f"catalog.{name}": getattr(catalog, name) for name in catalog.__all__}
    functions |= {f"testing.{name}": getattr(testing, name) for name in testing.__all__}
    for owner in (addonctl.Cluster, addonctl.Controller, addonctl.Result):
        functions |= {
            f"{owner.__name__}.{name}": e for name, e in vars(owner).items() if name[0] != "_" and callable(e)
        }
    page = (ROOT / "docs" / "library.md").read_text()
    for name, function in functions.items():
        found = inspect.signature(function).parameters.values()
        bare = inspect.Signature([each.replace(annotation=each.empty) for each in found if each.name != "self"])
        assert f"{name}{bare}`".replace("<factory>", "{}") in page


def test_the_catalog_lists_prints_and_pipes(private_home):
    assert [line.split()[0] for line in run("catalog").stdout.splitlines()] == catalog.names()
    assert len(catalog.names()) == 17
    assert "--state velero=enabled" in run("plan", "-f", "-", input=run("catalog", "velero").stdout).stdout
    assert run("catalog", "../app").returncode == 2


@pytest.mark.parametrize(("typed", "offered"), [("appl", "apply"), ("plan --ch", "--check"), ("catalog vel", "velero")])
def test_shell_completion(typed, offered):
    words = {
        "COMP_WORDS": f"addonctl {typed}",
        "COMP_CWORD": str(len(typed.split())),
        "_ADDONCTL_COMPLETE": "complete_bash",
    }
    assert run(env=os.environ | words).stdout.split() == [offered]
