"""A Python file as pieces that change apart: its top level, and the body of each function. No I/O.

A piece's digest is that of its syntax tree without positions, so comments and layout change none.
Datasets' stored answers hold these digests, so they must stay the same, in every Python.

| Name | The piece |
| --- | --- |
| `<module>` | All outside functions' bodies: signatures, decorators, docstrings, class attributes |
| `Parser.feed` | That function's body, likewise without the bodies of the functions in it |
| `@Parser.feed`, `@<module>` | Its very text, and the line on which it starts |
| `<3.9>` | Whether that Python, older than ours, can read the file |
| `*` | The top level and all the functions |
"""

import ast
import sys
import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from eb_daemon.execution.tracing.clock import clock_among, imported_names, may_name_a_clock
from eb_daemon.execution.tracing.own_code import variables_named_in
from eb_daemon.fs.read import digest

TOP, ALL = "<module>", "*"
_Function = ast.FunctionDef | ast.AsyncFunctionDef
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
_UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


class _Span(NamedTuple):
    first: int
    """As its code object has it: the line of the first decorator."""
    body: int
    last: int


class Source:
    def __init__(self, text: bytes) -> None:
        self._text = text
        self.clocks: dict[str, str] = {}
        """By piece, a call in it that reads the clock."""
        self._digests: dict[str, str] = {}
        self._spans: dict[str, _Span] = {}
        self._by_word: dict[str, tuple[str, ...]] = {}
        try:
            self._read()
        except _UNREADABLE:  # The project's Python may be newer than ours. Then any edit counts.
            self._digests, self._spans = {TOP: digest(text)}, {}
        self._digests[ALL] = digest(repr(self._digests).encode())
        self._by_word = {str(span.first): (name,) for name, span in self._spans.items()}

    def pieces(self, words: Iterable[str]) -> set[str]:
        """For words of `guest/functions.py`. Whatever is used of a file, its top level is too."""
        found = {TOP}
        for word in words:
            if (names := self._by_word.get(word)) is None:
                names = self._by_word[word] = tuple(map(sys.intern, self._meaning(word)))
            found.update(names)
        return found

    def has(self, piece: str) -> bool:
        return piece.startswith("<") or piece.removeprefix("@") in self._digests

    def fingerprint(self, pieces: Iterable[str]) -> str:
        known = self._digests.get
        return digest(" ".join([known(each) or self._work_out(each) for each in pieces]).encode())

    def _meaning(self, word: str) -> list[str]:
        if word == ALL:
            return [ALL]
        if word.startswith("v"):
            return [f"<3.{word[1:]}>"] if int(word[1:]) < sys.version_info.minor else []
        line, spans = int(word.lstrip("~@")), self._spans.items()
        if word.startswith("~"):  # One in a signature belongs to what holds the function.
            return [name for name, span in spans if span.body <= line <= span.last]
        around = [name for name, span in spans if span.first <= line <= span.last]
        return [f"@{around[-1] if around else TOP}"] if word.startswith("@") else around

    def _work_out(self, piece: str) -> str:
        if piece.startswith("<"):
            found = "readable" if _parses(self._text, int(piece[3:-1])) else "unreadable"
        elif span := self._spans.get(piece[1:]) if piece.startswith("@") else None:
            found = f"{span.first} {digest(b''.join(self._lines[span.first - 1 : span.last]))}"
        elif piece == f"@{TOP}":
            found = digest(self._text)
        else:
            return "gone"
        self._digests[piece] = found
        return found

    @cached_property
    def variables(self) -> frozenset[str]:
        """What it names that may be environment variables."""
        return variables_named_in(self._text)

    @cached_property
    def _lines(self) -> list[bytes]:
        return self._text.splitlines(keepends=True)

    def _read(self) -> None:
        # Some faults in a function that never runs are found only by the compiler, on import.
        with warnings.catch_warnings(record=True, action="always") as complaints:
            tree = ast.parse(self._text)
            compile(tree, "<source>", "exec", dont_inherit=True)
        imports: list[ast.AST] = []
        functions: dict[str, _Function] = {}
        for name, node in _definitions(tree, "", imports):
            while name in functions:  # As a property's setter is.
                name += "'"
            functions[sys.intern(name)] = node
            assert node.end_lineno is not None
            first = min(each.lineno for each in (node, *node.decorator_list))
            self._spans[sys.intern(name)] = _Span(first, node.body[0].lineno, node.end_lineno)
        imported = imported_names(imports)
        for name, node in reversed(functions.items()):  # The inner ones first.
            has_docstring = ast.get_docstring(node, clean=False) is not None
            shape = self._take(name, node.body[has_docstring:], imported)
            # Calling a generator runs none of it.
            is_generator = "\0Yield" in shape
            node.body[has_docstring:] = [ast.Pass()] if is_generator else []
        said = sorted(str(each.message) for each in complaints if each.category in _OF_THE_COMPILER)
        self._take(TOP, [tree.body, said], imported)

    def _take(self, name: str, nodes: list[Any], imported: dict[str, str]) -> str:
        """Flat, since `ast.dump` takes three times as long."""
        words = [str(len(nodes))]
        for node in nodes:
            if (kind := type(node)) is list:
                words.append(str(len(node)))
                nodes += node
            elif (fields := _FIELDS.get(kind)) is None:
                words.append(repr(node))
            else:
                words.append(kind.__name__)
                nodes += map(node.__dict__.get, fields)
                if kind in _GENERIC and (parameters := getattr(node, "type_params", None)):
                    nodes.append(parameters)
        shape = "\0".join(words)
        self._digests[name] = digest(shape.encode("utf-8", "backslashreplace"))
        if may_name_a_clock(shape, imported) and (clock := clock_among(nodes, imported)):
            self.clocks[name] = clock
        return shape


_OF_THE_COMPILER = (SyntaxWarning, DeprecationWarning)
_GENERIC = {ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef}
_FIELDS = {
    kind: tuple(
        name
        for name in kind._fields
        if name not in ("type_comment", "kind", "ctx")
        and not (name == "type_params" and kind in _GENERIC)
    )
    for kind in vars(ast).values()
    if isinstance(kind, type) and issubclass(kind, ast.AST)
}


def _definitions(
    node: ast.AST, prefix: str, imports: list[ast.AST]
) -> Iterator[tuple[str, _Function]]:
    """Each function before those in it."""
    for child in (child for block in _BLOCKS for child in getattr(node, block, ())):
        if isinstance(child, _Function):
            yield prefix + child.name, child
        elif isinstance(child, ast.Import | ast.ImportFrom):
            imports.append(child)
        is_named = isinstance(child, _Function | ast.ClassDef)
        inner = f"{prefix}{child.name}." if is_named else prefix
        yield from _definitions(child, inner, imports)


def _parses(text: bytes, minor: int) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text, feature_version=(3, minor))
    except _UNREADABLE:
        return False
    return True
