"""Makes every small mutation of the state machine, and runs its unit tests alone on each."""

import ast
import importlib
import os
import signal
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType

import pytest

REPOSITORY = Path(__file__).parents[2]
MODULES = (
    *(
        "machine",
        "table",
        "review",
        "changes",
        "task",
        "check",
        "retry",
        "attribution",
        "freshness",
        "queue",
    ),
    *("budget", "precautions"),
)
TESTS = (
    *(
        "state",
        "state_loops",
        "state_project",
        "state_precautions",
        "state_cases",
        "freshness_rule",
    ),
    *("retry", "queue", "state_properties"),
)
"""The quickest first, since the first failure ends a mutant's run."""
_CPU_SECONDS_FOR_A_MUTANT = 15
"""Ends an endless loop. By the clock, a busy machine would make a mutant look caught."""
_PAIRS = (ast.Lt, ast.GtE), (ast.Gt, ast.LtE), (ast.Eq, ast.NotEq), (ast.In, ast.NotIn)
_OPPOSITES: dict[type, type] = {a: b for pair in _PAIRS for a, b in (pair, pair[::-1])}


@dataclass(frozen=True)
class Mutant:
    path: Path
    line: int
    change: str
    tree: ast.Module

    def __str__(self) -> str:
        return f"{self.path.name}:{self.line}: {self.change}"


def mutants(module: str) -> Iterator[Mutant]:
    path = REPOSITORY / f"eb_daemon/engine/state/{module}.py"
    source = path.read_text()
    for position, node in enumerate(ast.walk(ast.parse(source))):
        for change, replacement in _changes(node):
            mutated = ast.parse(source)
            _Replace(list(ast.walk(mutated))[position], replacement).visit(mutated)
            line = getattr(node, "lineno", 0)
            yield Mutant(path, line, change, ast.fix_missing_locations(mutated))


def _changes(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    match node:
        case ast.If(test, body, orelse):
            yield f"always `{ast.unparse(test)}`", ast.If(_forced(test, True), body, orelse)
            yield f"never `{ast.unparse(test)}`", ast.If(_forced(test, False), body, orelse)
        case ast.IfExp(_, body, orelse):
            yield from ((f"always `{ast.unparse(arm)}`", arm) for arm in (body, orelse))
        case ast.BoolOp(op, values):
            for value in values:
                rest = [each for each in values if each is not value]
                yield f"without `{ast.unparse(value)}`", ast.BoolOp(op, rest * 2)
        case ast.Compare(left, [op], right) if type(op) in _OPPOSITES:
            yield f"not `{ast.unparse(node)}`", ast.Compare(left, [_OPPOSITES[type(op)]()], right)
        case (
            ast.AugAssign()
            | ast.Assign([ast.Attribute() | ast.Subscript()])
            | ast.Assign([ast.Tuple([ast.Attribute(), *_])])
            | ast.Expr(ast.Call())
        ):
            yield f"without `{ast.unparse(node)}`", ast.Pass()
        case ast.Expr(ast.Yield() | ast.YieldFrom()):
            yield f"without `{ast.unparse(node)}`", ast.parse("yield from ()").body[0]


def _forced(test: ast.expr, value: bool) -> ast.expr:
    """The test is still evaluated, since it may bind a name."""
    return ast.BoolOp(ast.Or() if value else ast.And(), [test, ast.Constant(value)])


class _Replace(ast.NodeTransformer):
    def __init__(self, old: ast.AST, new: ast.AST) -> None:
        self._old, self._new = old, new

    def visit(self, node: ast.AST) -> ast.AST:
        return self._new if node is self._old else self.generic_visit(node)


def passes(mutant: Mutant | None) -> bool:
    """In a fork, so that all else is imported once and nothing on disk changes."""
    for module in ("hypothesis.stateful", "eb_daemon.kinds.base", "tests.support.project"):
        importlib.import_module(module)
    if pid := os.fork():
        return os.waitpid(pid, 0)[1] == 0
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_SECONDS_FOR_A_MUTANT)
        for descriptor in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        if mutant is not None:
            _import_instead(mutant)
        options = ["-x", "--tb=no", "--disable-plugin-autoload", "-p", "no:cacheprovider"]
        files = [f"{REPOSITORY}/tests/engine/test_{name}.py" for name in TESTS]
        os._exit(pytest.main([*options, *files]))
    finally:
        os._exit(1)


def _import_instead(mutant: Mutant) -> None:
    assert f"eb_daemon.engine.state.{mutant.path.stem}" not in sys.modules
    get_code = SourceFileLoader.get_code

    def mutated(loader: SourceFileLoader, name: str) -> CodeType | None:
        if name == f"eb_daemon.engine.state.{mutant.path.stem}":
            return compile(mutant.tree, mutant.path, "exec")
        return get_code(loader, name)

    setattr(SourceFileLoader, "get_code", mutated)  # noqa: B010


def report(modules: tuple[str, ...] = MODULES) -> float:
    """Prints the mutants that survive. Returns the share that was caught."""
    if not passes(None):
        sys.exit("The unit tests fail with nothing broken, so their failures would show nothing.")
    caught = total = 0
    for module in modules:
        results = [(str(mutant), passes(mutant)) for mutant in mutants(module)]
        survivors = [name for name, survived in results if survived]
        print(f"{module}.py: {len(results) - len(survivors)} of {len(results)} caught")
        print("".join(f"  {name}\n" for name in survivors), end="", flush=True)
        caught, total = caught + len(results) - len(survivors), total + len(results)
    print(f"The unit tests alone catch {caught} of {total} mutations.")
    return caught / total
