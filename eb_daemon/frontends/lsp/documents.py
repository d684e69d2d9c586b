"""Translates the daemon's paths and columns into the editor's URIs and ranges."""

import os
from collections.abc import Callable, Iterable
from urllib.parse import quote, unquote_to_bytes

from lsprotocol import types


def path_of(uri: str) -> str | None:
    """Not `urlparse`: some editors leave `#`, `?` and `;` in a file's name unescaped."""
    if not uri.startswith("file:"):
        return None
    path = uri.removeprefix("file:")
    if path.startswith("//"):
        path = "/" + path[2:].partition("/")[2]
    return os.fsdecode(unquote_to_bytes(path))


class Uris:
    """The daemon resolves links, but an editor knows a file only by the name it was opened by."""

    def __init__(self, start: str, root: str) -> None:
        self._root = self._editors_root = root
        folder = os.path.abspath(start)
        while os.path.realpath(folder) != root and folder != "/":
            folder = os.path.dirname(folder)
        if os.path.realpath(folder) == root:
            self._editors_root = folder
        self._open: dict[str, str] = {}

    def opened(self, uri: str) -> None:
        if path := path_of(uri):
            self._open[uri] = os.path.realpath(path)

    def closed(self, uri: str) -> None:
        self._open.pop(uri, None)

    def of(self, path: str) -> Iterable[str]:
        """Every name under which the file is open, else the one it would be opened by."""
        real = os.path.realpath(path)
        if known := [uri for uri, each in self._open.items() if each == real]:
            return known
        if path.startswith(self._root + "/"):
            path = self._editors_root + path.removeprefix(self._root)
        return ["file://" + quote(os.fsencode(path))]


def range_at(
    lines: list[str], line: int | None, column: int | None, units: Callable[[str], int]
) -> types.Range:
    """From the column, or the indent, to the end of the line.

    The daemon counts code points from 1. `units` measures a text as agreed with the editor.
    """
    index = max((line or 1) - 1, 0)
    text = lines[index].rstrip() if index < len(lines) else ""
    start = max(column - 1, 0) if column else len(text) - len(text.lstrip())
    return types.Range(
        start=types.Position(line=index, character=units(text[:start])),
        end=types.Position(line=index, character=units(text)),
    )
