"""Finds the lines of tests in their file's text, since an edit that moves them collects nothing."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from eb_daemon.fs.read import read_bytes

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def lines_of(path: str, node_ids: Iterable[str]) -> dict[str, int]:
    """A test that is inherited or generated gets the line of its class, if it has one. Blocks."""
    try:
        defined = _defined(read_bytes(path))
    except OSError:
        return {}
    found = {node_id: _line_of(node_id, defined) for node_id in node_ids}
    return {node_id: line for node_id, line in found.items() if line}


def _line_of(node_id: str, defined: Mapping[tuple[str, ...], int]) -> int | None:
    names = tuple(node_id.partition("::")[2].partition("[")[0].split("::"))
    while names and names not in defined:
        names = names[:-1]
    return defined.get(names)


@lru_cache(maxsize=8)
def _defined(source: bytes) -> Mapping[tuple[str, ...], int]:
    """Where a name is defined twice, the last counts, as it does for Python."""
    try:
        return dict(_definitions(ast.parse(source), ()))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {}


def _definitions(node: ast.AST, outer: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], int]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, _Definition):
            yield (*outer, child.name), child.lineno
            if isinstance(child, ast.ClassDef):
                yield from _definitions(child, (*outer, child.name))
        elif not isinstance(child, ast.expr):
            yield from _definitions(child, outer)
