"""scripts/guards.py, on this project's table and on a small project of its own."""

import asyncio
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
script = runpy.run_path(str(ROOT / "scripts" / "guards.py"))

SOURCE = """
def guard(function):
    return function

@guard
def is_crd(kind):
    return kind == "CRD"

def unmarked():
    return True

class Client:
    @guard
    async def exact(self, body):
        def nested():
            yield
        return body | {"uid": 1}

    @staticmethod
    @guard
    def blockers(names):
        yield from names

    @guard
    async def pages(self):
        yield "page"
"""
TESTS = """
import subprocess, sys
import pytest

def test_a_crd_stays():
    code = "from addonctl.keep import is_crd; assert is_crd('CRD')"
    assert subprocess.run([sys.executable, "-c", code], cwd="/").returncode == 0

def test_in_process():
    from addonctl.keep import is_crd
    assert is_crd("CRD")

def test_anything():
    pass

def test_broken():
    assert False

def test_skipped():
    pytest.skip()
"""
CRD = ("keep.is_crd", "False", "crd_stays")
METHODS = [
    ("keep.Client.exact", "body", "anything"),
    ("keep.Client.blockers", "names[:1]", "anything"),
    ("keep.Client.pages", "()", "anything"),
]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    files = {
        "addonctl/__init__.py": "",
        "addonctl/keep.py": SOURCE,
        "tests/e2e/test_it.py": TESTS,
        "scripts/guard_table.py": "",
        "pyproject.toml": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def run(project, rows, *arguments):
    """What the script exits with, or None if it succeeds."""
    (project / "scripts" / "guard_table.py").write_text(f"GUARDS = {[*rows, *METHODS]!r}")
    try:
        return script["main"](arguments, project)
    except SystemExit as stop:
        return stop.code


@pytest.mark.long
def test_every_guard_has_a_row_and_a_test():
    script["main"](["--check"])


def test_the_check_runs_no_test(project):
    assert run(project, [("keep.is_crd", "False", "broken")], "--check") is None


@pytest.mark.parametrize(
    ("rows", "problem"),
    [
        ([CRD, ("keep.gone", "False", "anything")], "keep.gone has a row, but is not a @guard function"),
        ([CRD, ("keep.unmarked", "False", "anything")], "keep.unmarked has a row, but is not a @guard function"),
        ([], "keep.is_crd is a @guard function, but has no row"),
        ([("keep.is_crd", "False", "renamed")], "which select no test"),
        ([("keep.is_crd", "False", "crd_stays and not crd")], "which select no test"),
        ([("keep.is_crd", "False", "crd_stays and")], "which select no test"),
        ([("keep.is_crd", "False", "")], "which select no test"),
        ([("keep.is_crd", "return False", "crd_stays")], "which is not an expression"),
        ([CRD, CRD], "keep.is_crd has 2 rows"),
    ],
)
def test_the_check_fails_on(project, rows, problem):
    found, _advice = run(project, rows, "--check").splitlines()
    assert problem in found


def test_methods_async_functions_and_generators_stay_what_they_are_when_off(project):
    for row in METHODS:
        script["switch_off"](project, script["Row"](*row))
    module = runpy.run_path(str(project / "addonctl" / "keep.py"))
    client = module["Client"]()

    async def results():
        return await client.exact({}), [page async for page in client.pages()]

    assert asyncio.run(results()) == ({}, [])
    blockers = client.blockers(["first", "second"])
    assert (next(blockers), list(blockers)) == ("first", [])
    assert module["is_crd"]("CRD")


def test_a_guard_is_off_in_subprocesses_too_and_only_in_a_copy(project, capsys):
    assert run(project, [CRD], "is_crd") is None
    assert capsys.readouterr().out.splitlines()[1:] == [
        "noticed keep.is_crd",
        "1 of 1 guards' tests fail without them",
    ]
    assert (project / "addonctl" / "keep.py").read_text() == SOURCE


def test_a_guard_whose_test_passes_without_it_fails_the_run_and_a_shared_test_is_one_control(project, capsys):
    assert run(project, [CRD], "Client", "--jobs", "1") == 1
    printed = capsys.readouterr().out
    assert "control run: 1 tests pass" in printed
    assert printed.count("NOT NOTICED") == len(METHODS)


def test_a_misspelt_expression_does_not_count_as_noticed(project, capsys):
    assert run(project, [("keep.is_crd", "knid", "in_process")], "is_crd") == 1
    assert "BAD EXPRESSION keep.is_crd" in capsys.readouterr().out


@pytest.mark.parametrize("test", ["broken", "skipped", "anything or skipped"])
def test_a_test_that_does_not_pass_with_its_guard_on_stops_the_run(project, capsys, test):
    assert "the control run failed" in run(project, [("keep.is_crd", "False", test)], "is_crd")
    assert not capsys.readouterr().out


def test_words_that_match_no_row_are_an_error(project):
    assert run(project, [CRD], "nothing") == "no guard's name holds any of: nothing"
