"""Switch each safety guard off, in a copy of the source, and see its test against a real API server fail.

The guards are the functions marked `@guard`, and guard_table.py has a row for each.
"""

import argparse
import ast
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
# Collects once, then asks pytest's own -k filter about each expression: a collection for each would take minutes.
SELECT = """
import json, sys, pytest
from _pytest.mark import deselect_by_keyword

class Select:
    def pytest_collection_finish(self, session):
        selected = {}
        for words in json.loads(sys.argv[1]):
            items, session.config.option.keyword = list(session.items), words
            try:
                deselect_by_keyword(items, session.config)
            except pytest.UsageError:
                items = []
            selected[words] = [item.nodeid for item in items]
        print("\\nSELECTED", json.dumps(selected))

sys.exit(pytest.main(["--collect-only", "-qq", "-p", "no:cacheprovider", "tests/e2e"], [Select()]))
"""


class Row(NamedTuple):
    name: str
    off: str
    test: str


def table(root):
    return [Row(*row) for row in runpy.run_path(str(root / "scripts" / "guard_table.py"))["GUARDS"]]


def marked(node, prefix):
    """The dotted name and the node of each `@guard` function below this node."""
    for child in ast.iter_child_nodes(node):
        name = (*prefix, child.name) if isinstance(child, (*FUNCTIONS, ast.ClassDef)) else prefix
        if isinstance(child, FUNCTIONS) and any(
            ast.unparse(each).rpartition(".")[2] == "guard" for each in child.decorator_list
        ):
            yield ".".join(name), child
        yield from marked(child, name)


def guards_in(root):
    """For each guard's name: its file, that file's syntax tree, and its node in that tree."""
    found, package = {}, root / "addonctl"
    for file in sorted(package.rglob("*.py")):
        module = tuple(part for part in file.relative_to(package).with_suffix("").parts if part != "__init__")
        tree = ast.parse(file.read_text())
        found |= {name: (file, tree, function) for name, function in marked(tree, module)}
    return found


def yields(node):
    """Whether a function is a generator. A yield in a function nested in it does not count."""
    return any(
        isinstance(child, ast.Yield | ast.YieldFrom)
        or (not isinstance(child, (*FUNCTIONS, ast.Lambda)) and yields(child))
        for child in ast.iter_child_nodes(node)
    )


def switch_off(root, row):
    """Rewrites the guard's file, so that the commands which a test starts lack the guard too."""
    file, tree, function = guards_in(root)[row.name]
    body = f"for _item in ({row.off}): yield _item" if yields(function) else f"return ({row.off})"
    function.body = ast.parse(body).body
    file.write_text(ast.unparse(tree))


def python(root, *arguments):
    environment = os.environ | {"PYTHONPATH": str(root)}
    return subprocess.run([sys.executable, *arguments], cwd=root, env=environment, capture_output=True, text=True)


def selected_tests(root, rows):
    """For each row's -k expression, the IDs of the tests that it selects."""
    done = python(root, "-c", SELECT, json.dumps([row.test for row in rows]))
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}\nthe tests in tests/e2e could not be collected")
    return json.loads(re.search(r"^SELECTED (.*)", done.stdout, re.MULTILINE)[1])


def problems(root, rows, tests):
    """Where the table, the source and the tests disagree."""
    guards, counts = guards_in(root), Counter(row.name for row in rows)
    yield from (f"{name} has a row, but is not a @guard function" for name in counts if name not in guards)
    yield from (f"{name} is a @guard function, but has no row" for name in guards if name not in counts)
    yield from (f"{name} has {count} rows" for name, count in counts.items() if count > 1)
    for row in rows:
        if not row.test.strip() or not tests[row.test]:
            yield f'{row.name} has the words "{row.test}", which select no test in tests/e2e'
        try:
            ast.parse(row.off, mode="eval")
        except SyntaxError:
            yield f'{row.name} returns "{row.off}" when off, which is not an expression'


@contextmanager
def copy_of(root):
    with tempfile.TemporaryDirectory() as folder:
        for part in ("addonctl", "tests", "config", "examples"):
            if (root / part).exists():
                shutil.copytree(root / part, Path(folder, part), ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(root / "pyproject.toml", folder)
        yield Path(folder)


def control_run(source, tests):
    """A test that fails with every guard on would seem to notice any guard, and one that is skipped notices none."""
    with copy_of(source) as root:
        done = python(root, "-m", "pytest", "-q", "-rfEs", *tests)
    passed = re.search(r"^(\d+) passed", done.stdout, re.MULTILINE)
    if done.returncode or not passed or int(passed[1]) != len(tests):
        sys.exit(f"{done.stdout}{done.stderr}\nthe control run failed: with every guard on, each test must pass")


def is_noticed(source, row, tests):
    with copy_of(source) as root:
        switch_off(root, row)
        done = python(root, "-m", "pytest", "-x", "-q", "-rfE", *tests)
    # An error in setting up is not the test noticing, and nor is a misspelt name in the row's expression.
    failed = re.search(r"^FAILED ", done.stdout, re.MULTILINE)
    misspelt = re.search(r"NameError|name '\w+' is not defined", done.stdout)
    verdict = "BAD EXPRESSION" if misspelt else "noticed" if failed else "NOT NOTICED"
    print(f"{verdict} {row.name}\n", end="", flush=True)
    return verdict == "noticed"


def run(root, rows, tests, jobs):
    """Whether each row's test passes with its guard on and fails with it off."""
    distinct = sorted({test for row in rows for test in tests[row.test]})
    shares = [distinct[start::jobs] for start in range(min(jobs, len(distinct)))]
    # One copy at the start, so that an edit made during the run reaches neither the control run nor the others.
    with copy_of(root) as source, ThreadPoolExecutor(jobs) as pool:
        list(pool.map(lambda share: control_run(source, share), shares))
        print(f"control run: {len(distinct)} tests pass with every guard on", flush=True)
        outcomes = list(pool.map(lambda row: is_noticed(source, row, tests[row.test]), rows))
    print(f"{sum(outcomes)} of {len(outcomes)} guards' tests fail without them")
    return all(outcomes)


def main(arguments=None, root=ROOT):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the guards whose name holds one of these")
    parser.add_argument("--jobs", type=int, default=2, help="how many to run at a time (default: 2)")
    parser.add_argument("--check", action="store_true", help="run no test; compare the table with source and tests")
    parser.add_argument("--test", metavar="WORDS", help="the -k expression to run, in place of each guard's own")
    options = parser.parse_args(arguments)
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    rows = [row._replace(test=options.test or row.test) for row in table(root)]
    tests = selected_tests(root, rows)
    if found := list(problems(root, rows, tests)):
        sys.exit("\n".join([*found, "Bring scripts/guard_table.py in line with the source and the tests."]))
    if options.check:
        print(f"{len(rows)} guards, each with a row and a test")
        return
    chosen = [row for row in rows if not options.words or any(word in row.name for word in options.words)]
    if not chosen:
        sys.exit(f"no guard's name holds any of: {' '.join(options.words)}")
    if not run(root, chosen, tests, options.jobs):
        sys.exit(1)


if __name__ == "__main__":
    main()
