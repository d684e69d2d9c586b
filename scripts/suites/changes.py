"""Seeded changes to a project: edits and comments that keep its behaviour, and mutants."""

import ast
import copy
import random
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_SHARES = {
    "function": 55,
    "constant": 9,
    "default": 9,
    "class attribute": 9,
    "decorator": 6,
    "docstring": 2,
    "data": 10,
}
_PAIRS: list[tuple[type, type]] = [
    (ast.Eq, ast.NotEq),
    (ast.Lt, ast.GtE),
    (ast.Gt, ast.LtE),
    (ast.Is, ast.IsNot),
    (ast.In, ast.NotIn),
    (ast.And, ast.Or),
    (ast.Add, ast.Sub),
]
_OPPOSITES = {**dict(_PAIRS), **{second: first for first, second in _PAIRS}}


class Change(NamedTuple):
    path: str
    content: bytes | None
    """`None` deletes the file."""
    description: str


class _Site(NamedTuple):
    kind: str
    node: ast.expr | ast.stmt
    replacement: str


def edit(files: Mapping[str, bytes], package: str, number: int, chance: random.Random) -> Change:
    """Gives one of the package's functions a first statement that does nothing."""
    path, function = chance.choice(_functions(files, package))
    source, statement = files[path], f'"edit {number}".strip()'.encode()
    first = function.body[0]
    start, end = _span(source, first)
    line = _line_start(source, _first_line(first))
    indent = source[line : line + first.col_offset]
    separator = b"; " if indent.strip() else b"\n" + indent
    if ast.get_docstring(function) is not None:
        content = source[:end] + separator + statement + source[end:]
    else:
        start = line + len(indent)  # Before its decorators, if it has any.
        content = source[:start] + statement + separator + source[start:]
    return Change(path, content, f"{path}:{function.lineno} {function.name}")


def comment(files: Mapping[str, bytes], package: str, number: int, chance: random.Random) -> Change:
    """Adds a line above one of the package's functions, which moves all that is below."""
    path, function = chance.choice(_functions(files, package))
    source, line = files[path], _first_line(function)
    start, text = _line_start(source, line), f"{' ' * function.col_offset}# Comment {number}.\n"
    return Change(path, source[:start] + text.encode() + source[start:], f"{path}:{line}")


def mutant(files: Mapping[str, bytes], package: str, chance: random.Random) -> Change:
    """Breaks a function, a top level, or a file among the tests that is not code."""
    data = [p for p in sorted(files) if p.startswith("tests/") and not p.endswith((".py", ".ini"))]
    while True:
        [kind] = chance.choices(list(_SHARES), list(_SHARES.values()))
        if kind == "data" and data:
            return _mutant_of_data(path := chance.choice(data), files[path], chance)
        sites = {
            path: found
            for path in _modules(files, package)
            if (found := [site for site in _sites(files[path]) if site.kind == kind])
        }
        if sites:
            break
    # The cap keeps a table of thousands of constants from taking every mutant.
    weights = [len(found) if kind == "function" else min(len(found), 8) for found in sites.values()]
    [path] = chance.choices(list(sites), weights)
    site, source = chance.choice(sites[path]), files[path]
    start, end = _span(source, site.node)
    content = source[:start] + site.replacement.encode() + source[end:]
    old, new = (" ".join(t.split())[:60] for t in (source[start:end].decode(), site.replacement))
    return Change(path, content, f"{kind}, {path}:{site.node.lineno}: {old} → {new}")


def _mutant_of_data(path: str, content: bytes, chance: random.Random) -> Change:
    ways = {
        "deleted": None,
        "with a new first line": b"mutant\n" + content,
        "with a new last line": content + b"\nmutant",
        "cut in half": content[: len(content) // 2] if content else None,
    }
    way = chance.choice(list(ways))
    return Change(path, ways[way], f"data, {path}: {way}")


def _modules(files: Mapping[str, bytes], package: str) -> list[str]:
    return [p for p in sorted(files) if p.startswith(f"{package}/") and p.endswith(".py")]


def _functions(files: Mapping[str, bytes], package: str) -> list[tuple[str, _Function]]:
    return [(path, node) for path in _modules(files, package) for node in _defined(files[path])]


@lru_cache(256)
def _defined(source: bytes) -> list[_Function]:
    return [node for node in ast.walk(ast.parse(source)) if isinstance(node, _Function)]


@lru_cache(256)
def _sites(source: bytes) -> list[_Site]:
    return list(_sites_in(ast.parse(source), "constant"))


def _sites_in(node: ast.AST, kind: str) -> Iterator[_Site]:
    match node:
        # Places in an f-string depend on Python's version, and tests run no demonstration.
        case ast.JoinedStr() | ast.If(test=ast.Compare(left=ast.Name(id="__name__"))):
            return
        case ast.Expr(value=ast.Constant(value=value) as constant):
            if isinstance(value, str) and kind != "function":
                yield _Site("docstring", constant, '"A mutant."' if value != "A mutant." else '""')
            return
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            for decorator in node.decorator_list:
                if not ast.unparse(decorator).endswith(("overload", "lambda same: same")):
                    yield _Site("decorator", decorator, "(lambda same: same)")
            if isinstance(node, ast.ClassDef):
                kind = kind if kind == "function" else "class attribute"
            else:
                for default in filter(None, (*node.args.defaults, *node.args.kw_defaults)):
                    yield from _sites_in(default, "default")
                kind = "function"
            children: list[ast.AST] = [*node.body]
        case ast.AnnAssign():
            children = [node.value] if node.value else []
        case _:
            children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.If | ast.IfExp) and kind == "function":
        yield _Site(kind, node.test, f"(not ({ast.unparse(node.test)}))")
    if isinstance(node, ast.expr | ast.stmt) and (replacement := _broken(node, kind)):
        yield _Site(kind, node, replacement)
    for child in children:
        yield from _sites_in(child, kind)


def _broken(node: ast.expr | ast.stmt, kind: str) -> str | None:
    match node:
        case ast.Constant(value=bool() as value):
            return repr(not value)
        case ast.Constant(value=int() | float() as value):
            return repr(value + 1)
        case ast.Constant(value=str() as value):
            return ascii(f"{value}x")
        case ast.Constant(value=None) if kind != "function":
            return "1"
        case ast.Compare(ops=[operator]) if type(operator) in _OPPOSITES:
            swapped = ast.Compare(node.left, [_OPPOSITES[type(operator)]()], node.comparators)
            return f"({ast.unparse(swapped)})"
        case ast.BoolOp() | ast.BinOp() if type(node.op) in _OPPOSITES:
            other = copy.copy(node)
            other.op = _OPPOSITES[type(node.op)]()
            return f"({ast.unparse(other)})"
        case ast.Return(value=ast.Call() | ast.Name() | ast.Attribute()):
            return "return None"
        case ast.Expr(value=ast.Call()) | ast.AugAssign() | ast.Raise():
            return "pass"
    return None


def _first_line(node: ast.stmt) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def _line_start(source: bytes, line: int) -> int:
    return sum(map(len, source.splitlines(keepends=True)[: line - 1]))


def _span(source: bytes, node: ast.expr | ast.stmt) -> tuple[int, int]:
    assert node.end_lineno and node.end_col_offset is not None
    start = _line_start(source, node.lineno) + node.col_offset
    return start, _line_start(source, node.end_lineno) + node.end_col_offset
