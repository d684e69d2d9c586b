"""Reads the rows of a CSV or TSV file, as people type one and as spreadsheets save it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from typing import NamedTuple

from eb_daemon.agent_runs.jsontext import BOM, MAX_BYTES, ReadError, quoted
from eb_daemon.agent_runs.logs.summary_rows import SummaryRows
from eb_daemon.project.source import Unreadable

_DELIMITERS = ",;\t"
_HEADER_WITHIN = 20
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*').fullmatch
_LINES = re.compile(r".*\n|.+").finditer  # A `StringIO` would take four bytes for each character.


class _Header(NamedTuple):
    lacks_known_name: bool
    is_narrow: bool
    above: int
    """How many rows are, such as a title."""
    minus_width: int
    delimiter: str
    cells: list[str]


def table_rows(text: str, known: Collection[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """With their lines. The `known` columns may be spelt in any case. Raises `Unreadable`."""
    csv.field_size_limit(MAX_BYTES)
    text, line, summaries = text.replace("\r\n", "\n").replace("\r", "\n"), 1, SummaryRows()
    try:
        header = _header(text, known)
        names = [_name(cell, known) for cell in header.cells]
        lines, unended = (match[0] for match in _LINES(text)), text.count("\n") + 1
        rows = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
        for index, cells in enumerate(rows):
            is_heading = len(names) > 1 and [_name(cell, known) for cell in cells] == names
            if index == header.above:
                _verify_names(names, line)
            elif index > header.above and any(map(str.strip, cells)) and not is_heading:
                row = _row(names, cells, rows.line_num == unended, line)
                said = row.get("input") or row.get("expected") or row.get("pass", "")
                summaries.refuse({"id": row.get("id", ""), "output": said}, cells, None)
                yield line, row
            line = rows.line_num + 1
    except csv.Error as error:
        raise Unreadable(f"The row is not CSV ({error}). Check its quotes.", line) from None
    except ReadError as error:
        said = error.message.replace("not a run", "not an example")
        raise Unreadable(f"The row {said}.", line) from None


def _header(text: str, known: Collection[str]) -> _Header:
    """The first row with a known name, or else the first with several names."""
    start, found = text[: 1 << 20], [_Header(True, True, _HEADER_WITHIN, 0, ",", [])]
    stated = _SEPARATOR_LINE(start.partition("\n")[0])
    for delimiter in stated[1] if stated else _DELIMITERS:
        rows = csv.reader(io.StringIO(start), delimiter=delimiter, skipinitialspace=True)
        top = [(n, cells) for n, cells in enumerate(islice(rows, _HEADER_WITHIN)) if any(cells)]
        top = top[1:] if stated else top
        # Text in a table's only column has commas too, but not in every row.
        is_split = all(len(cells) > 1 for _, cells in top[-3:]) and len(top) > 2
        for above, cells in top:
            names = [name for cell in cells if (name := _name(cell, known))]
            is_narrow = len(names) < 2 or not (is_split or above == top[0][0])
            is_unknown = not any(name in known for name in names)
            found.append(
                _Header(is_unknown, is_narrow and is_unknown, above, -len(names), delimiter, cells)
            )
    return min(found, key=lambda header: header[:4])


def _name(cell: str, known: Collection[str]) -> str:
    name = cell.lstrip(BOM).strip().strip('"')
    return name.lower() if name.lower() in known else name


def _verify_names(names: list[str], line: int) -> None:
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise Unreadable(f"{count} columns are named {quoted(name)}. Keep one.", line)


def _row(names: list[str], cells: list[str], is_last: bool, line: int) -> dict[str, str]:
    width = max(index for index, name in enumerate(names, 1) if name)
    if any(map(str.strip, cells[width:])):
        raise Unreadable(
            f"The row has {len(cells)} cells, and the header names {width}. "
            "Put quotes around a cell that holds the delimiter or a line break.",
            line,
        )
    if len(cells) < width:
        why = "is cut short, and lacks" if is_last else "lacks"
        raise Unreadable(f"The row {why} a cell for {quoted(names[width - 1])}.", line)
    # A column without a name is where pandas and R write the number of each row.
    return {name: cell.strip() for name, cell in zip(names, cells, strict=False) if name}
