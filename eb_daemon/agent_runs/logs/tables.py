"""Reads a CSV or TSV file as records: the header names the fields, and each row is a run."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from eb_daemon.agent_runs.jsontext import MAX_BYTES, ReadError, parse, quoted
from eb_daemon.agent_runs.logs.documents import DocumentValue
from eb_daemon.agent_runs.logs.summary_rows import SummaryRows
from eb_daemon.agent_runs.record import TIMES, seconds

SUFFIXES = (".csv", ".tsv")
_DELIMITERS = ",;\t"
_HEADER_WITHIN = 20
_FIELDS = {"output", "messages", "id", "agent", "status", "tool_calls", "cost_usd", *TIMES}
_FIELDS |= {"tool_calls_recorded", "tokens", "seconds", "input"}
# Not `1,234`, in which the comma may also separate thousands.
_DECIMAL_COMMA = re.compile(r"0,[0-9]+|[0-9]+,(?![0-9]{3}$)[0-9]+").fullmatch
_TOOL_NAMES = re.compile(r"[\w.-]+(?:\s*[,;|\n]\s*[\w.-]+)*").fullmatch


def table_values(text: str) -> Iterator[DocumentValue]:
    """A record for each row. What stands above the header, such as a title, is skipped."""
    if not text.strip():
        return
    csv.field_size_limit(MAX_BYTES)
    try:
        delimiter, above, header = _header(text)
    except ReadError as error:
        yield DocumentValue(error, error.line)
        return
    names = list(map(_name, header))
    # A space after the delimiter is part of an output, unless the header is typed that way too.
    spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    stream = io.StringIO(text, newline="")
    rows = csv.reader(stream, delimiter=delimiter, skipinitialspace=spaced, strict=True)
    line, summaries = 1, SummaryRows()
    is_ended = text.endswith(("\n", "\r"))
    width = max(index for index, name in enumerate(names, 1) if name)
    try:
        for index, cells in enumerate(rows):
            # In a table of one column, a quoted empty cell is an empty output.
            is_filled = any(map(str.strip, cells)) or (len(names) == 1 and cells == [""])
            if index > above and is_filled and not _repeats(names, cells):
                try:
                    if len(cells) < width and not is_ended and stream.tell() == len(text):
                        raise ReadError(f"is cut short, after {len(cells)} of {width} cells")
                    yield DocumentValue(_record(names, width, cells, summaries), line)
                except ReadError as error:
                    yield DocumentValue(error, line)
            line = rows.line_num + 1
    except csv.Error as error:
        cause = f"is not CSV ({error}), so the rest of the file is not read. Check its quotes"
        yield DocumentValue(ReadError(cause), line)


def _header(text: str) -> tuple[str, int, list[str]]:
    """The delimiter, how many rows are above the header, and its cells."""
    start, found, seen = text[:MAX_BYTES], [], [""]
    for delimiter in _DELIMITERS:
        rows = csv.reader(io.StringIO(start, newline=""), delimiter=delimiter)
        for above, cells in enumerate(islice(rows, _HEADER_WITHIN)):
            names = list(map(_name, cells))
            if "output" in names or "messages" in names:
                found.append((above, rows.line_num, delimiter, cells))
                break
            seen = max(seen, cells, key=len)
    if not found:
        raise ReadError(
            f"is in a table without an `output` column (its columns are {quoted(seen, 200)}). "
            "Give that name to the column with the outputs"
        )
    above, line, delimiter, header = min(found, key=lambda each: (each[0], -len(each[3])))
    for name, count in Counter(map(_name, header)).items():
        if count > 1 and name in _FIELDS:
            raise ReadError(f"is in a table with {count} columns named `{name}`. Keep one", line)
    return delimiter, above, header


def _name(cell: str) -> str:
    return "_".join(cell.lstrip("\ufeff").strip(' "').lower().split())


def _repeats(names: list[str], cells: list[str]) -> bool:
    """Tables that were joined end to end each bring their header."""
    return len(names) > 1 and _name(cells[0]) == names[0] and list(map(_name, cells)) == names


def _record(
    names: list[str], width: int, cells: list[str], summaries: SummaryRows
) -> dict[str, Any]:
    """`width` is the number of columns up to the last that has a name."""
    missing = _FIELDS.intersection(names[len(cells) :]) & {"output", "messages"}
    if missing or any(map(str.strip, cells[width:])):
        raise ReadError(
            f"has {len(cells)} cells, which do not fit the header's {len(names)}. "
            "Put quotes around a cell that holds the delimiter or a line break"
        )
    row = {name: cell for name, cell in zip(names, cells, strict=False) if name in _FIELDS}
    record: dict[str, Any] = {name: cell.strip() for name, cell in row.items() if cell.strip()}
    if "output" in row:
        record["output"] = row["output"]
    if "status" in record:
        record["status"] = record["status"].lower()
    if _DECIMAL_COMMA(record.get("cost_usd", "")):
        record["cost_usd"] = record["cost_usd"].replace(",", ".")
    summaries.refuse(row, cells, record.get("cost_usd"))
    if "messages" in record:
        record["messages"] = _json("messages", record["messages"])
    for name in TIMES:
        if name in record:
            record[name] = _time(record[name])
    _read_calls(record, has_column="tool_calls" in row)
    return record


def _read_calls(record: dict[str, Any], has_column: bool) -> None:
    """Calls are a JSON list, or names. A cell in any other form still leaves the output sound."""
    calls, unknown = record.pop("tool_calls", ""), None
    if _TOOL_NAMES(calls):
        record["tool_calls"] = re.findall(r"[\w.-]+", calls)
    elif calls:
        try:
            listed = parse(calls)
            record["tool_calls"] = listed if type(listed) is list else [listed]
        except ReadError:
            unknown = f"a `tool_calls` cell that is neither JSON nor names: {quoted(calls)}"
    elif not has_column and "messages" not in record:
        unknown = "no `tool_calls` cell"
    denied = record.pop("tool_calls_recorded", "true").lower() not in ("true", "yes", "1")
    if unknown or denied:
        record |= {"tool_calls_recorded": False, "not_understood": unknown}


def _json(name: str, cell: str) -> Any:
    try:
        return parse(cell)
    except ReadError as error:
        raise ReadError(f"has a `{name}` cell that {error.message}") from None


def _time(cell: str) -> str | float:
    """A spreadsheet's own form of date is ambiguous, so it becomes what no reader takes."""
    if re.fullmatch(r"[0-9]{9,19}(\.[0-9]+)?", cell):
        return float(cell)
    return cell if seconds(cell) else -1
