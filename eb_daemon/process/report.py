"""Reads the report that a traced script leaves (see `guest/journal.py`)."""

import marshal
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from eb_daemon.model.trace import Access, Trace


def read_report(report: Path) -> Trace:
    trace = Trace()
    complete = False
    for tag, *values in _entries(report):
        match tag:
            case "access":
                trace.accesses.append(Access(*values))
            case "write":
                trace.writes.add(values[0])
            case "variable":
                trace.variables.add(values[0])
            case "inexact":
                trace.inexact_because.append(values[0].encode("utf-8", "replace").decode())
                trace.needs_system_tracer |= values[1]
            case "end":
                complete = True
    if not complete:
        trace.inexact_because.append("it ended before it could report what it read")
    return trace


def _entries(report: Path) -> Iterator[tuple[Any, ...]]:
    # The file is missing or cut short when the script was killed, and ends in EOFError otherwise.
    with suppress(OSError, EOFError, ValueError, TypeError), report.open("rb") as file:
        while True:
            yield from marshal.load(file)
