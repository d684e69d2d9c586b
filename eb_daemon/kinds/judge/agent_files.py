"""The project's files that an agent's command names, such as its script. It blocks."""

import ast
import os
import shlex
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress

from eb_daemon.fs.read import read_bytes


def named_files(words: Sequence[str], root: str) -> list[str]:
    """Absolute, with the links that lie in the project left in. The agent starts in `root`."""
    paths = (os.path.join(root, name) for name in _names(words) if "\0" not in name)
    own = (path for path in paths if _is_own_file(path, root))
    return list(dict.fromkeys(p if p.startswith(f"{root}/") else os.path.realpath(p) for p in own))


def with_imports(files: Sequence[str], root: str) -> list[str]:
    """Also the project's modules that those in Python import, directly or not."""
    found = list(files)
    tops = {root, *(os.path.dirname(os.path.realpath(path)) for path in files)}
    for path in found:
        for module in _imported(os.path.realpath(path), sorted(tops)):
            if module not in found and _is_own_file(module, root):
                found.append(module)
    return found


def _names(words: Sequence[str]) -> Iterator[str]:
    """A word may be a shell's whole command line, `--flag=path`, `@path` or a module."""
    parts: list[str] = []
    for word in words:
        lexer = shlex.shlex(word, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        with suppress(ValueError):  # An apostrophe in plain text.
            parts += lexer
    for before, part in zip(["", *parts], parts, strict=False):
        yield from (part, part.partition("=")[2], part.removeprefix("@"))
        if before == "-m":
            yield from _module_files("", f"{part}.__main__")
    yield from words


def _is_own_file(path: str, root: str) -> bool:
    """A program that is installed in the project is no more its own than one on `PATH`."""
    if not os.path.isfile(path) or not (real := os.path.realpath(path)).startswith(f"{root}/"):
        return False
    folder = real
    while (folder := os.path.dirname(folder)) != root:
        if folder.endswith("/node_modules") or os.path.exists(f"{folder}/pyvenv.cfg"):
            return False
    return True


def _imported(path: str, tops: Sequence[str]) -> Iterator[str]:
    try:
        source = read_bytes(path)
        if not (path.endswith(".py") or b"python" in source.partition(b"\n")[0]):
            return
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package, level = getattr(node, "module", None) or "", getattr(node, "level", 0)
            for top in [os.path.normpath(path + "/.." * level)] if level else tops:
                for alias in node.names:
                    yield from _module_files(top, f"{package}.{alias.name}")


def _module_files(folder: str, module: str) -> Iterator[str]:
    """Where it and the packages above it could be."""
    for name in filter(None, module.split(".")):
        folder = os.path.join(folder, name)
        yield from (f"{folder}.py", f"{folder}/__init__.py")
