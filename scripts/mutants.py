"""Change each decision in the planner, one at a time, and see whether its unit tests notice.

A survivor fails the run, unless surviving_mutants.txt says why it is harmless.
Arguments narrow the run to some modules or subpackages, such as `removal` or `delete`.
mutmut passes over decorated classes and properties, where several guards live, so this swaps code in a fork.
"""

import ast
import copy
import gc
import importlib
import inspect
import os
import pickle
import signal
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PLANNER = ROOT / "addonctl" / "planner"
TESTS = ROOT / "tests" / "unit" / "planner"
OPPOSITES = {
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
}


def variants(node):
    """Other nodes that could stand in this one's place."""

    def but(**changes):
        other = copy.copy(node)
        vars(other).update(changes)
        return other

    if isinstance(node, ast.BoolOp):
        for index in range(len(node.values)):
            rest = node.values[:index] + node.values[index + 1 :]
            yield but(values=rest) if len(rest) > 1 else rest[0]
    elif isinstance(node, ast.Compare) and type(node.ops[0]) in OPPOSITES:
        yield but(ops=[OPPOSITES[type(node.ops[0])](), *node.ops[1:]])
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        yield node.operand
    elif isinstance(node, ast.If | ast.IfExp):
        yield from (but(test=ast.Constant(value)) for value in (True, False))
    elif isinstance(node, ast.comprehension) and node.ifs:
        yield but(ifs=[])
    elif isinstance(node, ast.Constant) and isinstance(node.value, bool):
        yield ast.Constant(not node.value)
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr | ast.BitAnd | ast.Sub):
        yield from (node.left, node.right)
    elif isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("any", "all"):
        yield but(func=ast.Name({"any": "all", "all": "any"}[node.func.id], ast.Load()))


def places(node):
    """Each node below this one, with a function that puts another in its place. Annotations do not run."""
    for name, value in ast.iter_fields(node):
        for index, child in enumerate(value if isinstance(value, list) else [value]):
            if isinstance(child, ast.AST) and name not in (
                "annotation",
                "returns",
                "decorator_list",
                "args" * isinstance(node, ast.FunctionDef),
            ):
                yield (
                    child,
                    (lambda new, v=value, i=index: v.__setitem__(i, new))
                    if isinstance(value, list)
                    else (lambda new, n=name: setattr(node, n, new)),
                )
                yield from places(child)


def modules(names):
    """The dotted name and the file of each module that `names` selects, or of all."""
    for file in sorted(PLANNER.rglob("[a-z]*.py")):
        parts = file.relative_to(PLANNER).with_suffix("").parts
        if not names or {*parts, ".".join(parts)} & set(names):
            yield ".".join(parts), file


def mutants(dotted, file):
    module = importlib.import_module(f"addonctl.planner.{dotted}")
    for top in ast.parse(file.read_text()).body:
        owner, members = (getattr(module, top.name), top.body) if isinstance(top, ast.ClassDef) else (module, [top])
        for function in (each for each in members if isinstance(each, ast.FunctionDef)):
            live = inspect.getattr_static(owner, function.name)
            live = inspect.unwrap(getattr(live, "fget", live))
            for node, put in list(places(function)):
                for other in variants(node):
                    put(other)
                    compiled = compile(ast.fix_missing_locations(ast.Module([function], [])), str(file), "exec")
                    put(node)
                    before, after = (ast.unparse(getattr(each, "test", each)).strip()[:90] for each in (node, other))
                    code = next(each for each in compiled.co_consts if getattr(each, "co_name", "") == function.name)
                    yield f"{dotted}.{function.name}: {before} -> {after}", live, code


def in_fork(seconds, function, *arguments):
    """What the function returns in a child process, or None if the child dies or runs out of time."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            # CPU time, so that on a busy machine a slow survivor is not taken for an endless loop.
            signal.setitimer(signal.ITIMER_PROF, seconds)
            with os.fdopen(writing, "wb") as pipe:
                pickle.dump(function(*arguments), pipe)
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    return pickle.loads(answer) if answer else None


def fails(item):
    """The planner's tests use no fixtures, and a report from pytest would cost more than the test."""
    try:
        item.function(**item.callspec.params if hasattr(item, "callspec") else {})
    except (Exception, pytest.fail.Exception):
        return True
    return False


def calls_of(items):
    """For each test, the ids of the code objects that it calls. A fork keeps those ids. None if a test fails."""
    calls = []
    for item in items:
        calls.append(set())
        sys.settrace(lambda frame, *_: calls[-1].add(id(frame.f_code)))
        if fails(item):
            return None
    return calls


def first_failing(items, live, code):
    """The index of the first test that fails with this code in the function's place, or -1."""
    live.__code__ = code
    return next((index for index, item in enumerate(items) if fails(item)), -1)


class Runner:
    def __init__(self, names):
        self.names, self.survivors, self.total = names, [], 0

    def pytest_runtestloop(self, session):
        items = [item for item in session.items if not hasattr(item.function, "hypothesis")]
        found = in_fork(120, calls_of, items)
        assert found, "the tests fail as they are"
        calls = dict(zip(items, found, strict=True))
        # A collection in a fork would copy every page.
        gc.freeze()
        for dotted, file in modules(self.names):
            for name, live, code in mutants(dotted, file):
                self.total += 1
                callers = [item for item in items if id(live.__code__) in calls[item]]
                failing = in_fork(30, first_failing, callers, live, code) if callers else -1
                if failing == -1:
                    self.survivors.append(name)
                elif failing is not None:
                    # The tests that failed last are the likeliest to fail again.
                    items.insert(0, items.pop(items.index(callers[failing])))
        return True


if __name__ == "__main__":
    if unknown := [name for name in sys.argv[1:] if not any(modules([name]))]:
        sys.exit(f"the planner has no module or subpackage named {', '.join(unknown)}")
    runner = Runner(sys.argv[1:])
    if pytest.main([str(TESTS), "-q", "--tb=no", "--assert=plain", "--timeout=0", "-p", "no:cacheprovider"], [runner]):
        sys.exit("the tests could not be run")
    explained = (Path(__file__).parent / "surviving_mutants.txt").read_text().splitlines()
    unexplained = [each for each in runner.survivors if each not in explained]
    print("\n".join(f"{'UNEXPLAINED ' * (each in unexplained)}{each}" for each in runner.survivors))
    for line in explained if not runner.names else ():
        if line and not line.startswith("#") and line not in runner.survivors:
            print(f"NO LONGER SURVIVES {line}")
    print(f"{runner.total} mutants, {len(runner.survivors)} survivors, {len(unexplained)} of them unexplained")
    sys.exit(bool(unexplained))
