"""A formatter's unified diff, and rustfmt's. Each hunk is a finding at its first changed line."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from os.path import basename

from eb_daemon.kinds.tool_output.formats.base import (
    NUMBER,
    OutputFormat,
    Passage,
    Place,
    ToolFinding,
    end_of,
)
from eb_daemon.text import shorten

_NAME = r"(?P<name>[^\t]+?)(?:\.orig|:before|:after|:cell (?P<cell>\d{1,9}))?(?:\t.*)?$"
_OLD = re.compile(rf"--- {_NAME}")
_NEW = re.compile(rf"\+\+\+ {_NAME}")
_PREAMBLE = re.compile(r"diff \S+ \S|index \w+\.\.\w+")
_HUNK = re.compile(rf"@@ -({NUMBER})(?:,({NUMBER}))? \+{NUMBER}(?:,({NUMBER}))? @@")
_RUSTFMT = re.compile(rf"Diff in (?P<name>.+?)(?::| at line )(?P<line>{NUMBER}):$")
_ROW = re.compile(r"[ +\\-]|$")
_LONGEST_QUOTE = 80


def _read(lines: Sequence[str]) -> Iterator[Passage]:
    index = 0
    while index < len(lines):
        end = index + 1
        if rustfmt := _RUSTFMT.match(lines[index]):
            end = end_of(lines, end, _ROW.match)
            yield Passage(index, end, _finding(Place.of(rustfmt), lines[index + 1 : end]))
        elif file := _file(lines, index):
            before = takewhile(_PREAMBLE.match, reversed(lines[max(index - 2, 0) : index]))
            yield Passage(index - len(list(before)), end := index + 2)
            while end < len(lines) and (hunk := _HUNK.match(lines[end])):
                start, end = end, _end_of_hunk(lines, end + 1, int(hunk[2] or 1), int(hunk[3] or 1))
                place = file._replace(line=max(int(hunk[1]), 1))
                yield Passage(start, end, _finding(place, lines[start + 1 : end]))
        index = end


def _file(lines: Sequence[str], index: int) -> Place | None:
    """Only if both sides are one file: `expected` against `actual` is a script's own report."""
    old = _OLD.match(lines[index])
    if not (old and index + 1 < len(lines) and (new := _NEW.match(lines[index + 1]))):
        return None
    name: str = new["name"]
    if name.startswith("b/") and old["name"] == f"a/{name[2:]}":
        return Place(name[2:])
    return Place(name, cell=int(new["cell"] or 0) or None) if name == old["name"] else None


def _end_of_hunk(lines: Sequence[str], index: int, old: int, new: int) -> int:
    while index < len(lines) and _ROW.match(row := lines[index]):
        if not row.startswith("\\"):  # The remark on a missing newline is no row of the file.
            if old <= 0 and new <= 0:
                break
            old, new = old - (row[:1] != "+"), new - (row[:1] != "-")
        index += 1
    return index


def _finding(start: Place, rows: Sequence[str]) -> ToolFinding | None:
    first = end_of(rows, 0, lambda row: row[:1] not in ("+", "-"))
    if first == len(rows):
        return None
    line: int | None = (start.line or 1) + first
    if first and all(row.startswith("+") for row in rows[first:]):
        line = (start.line or 1) + first - 1  # What is added at the end has no line yet.
    if start.name.endswith(".ipynb") and not start.cell:
        line = None  # black counts from the start of a cell.
    cell = f" (cell {start.cell})" if start.cell else ""
    message = f"Diff in {basename(start.name)}{cell}: {_change(rows[first:])}"
    return ToolFinding(message, [start._replace(line=line)])


def _change(rows: Sequence[str]) -> str:
    changed = rows[: end_of(rows, 0, lambda row: row[:1] in ("+", "-", "\\"))]
    old, new = (
        next((row[1:].strip() for row in changed if row[0] == sign and row[1:]), "")
        for sign in "-+"
    )
    if old == new:
        return "white space changes"
    before, after = (f"`{shorten(text, _LONGEST_QUOTE)}`" for text in (old, new))
    return (
        f"{before} becomes {after}"
        if old and new
        else f"adds {after}"
        if new
        else f"removes {before}"
    )


FORMAT = OutputFormat(_read, None, ("black", "ruff", "isort", "gofmt", "rustfmt"))
