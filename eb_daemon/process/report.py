"""Reads the report that a traced script leaves (see `guest/journal.py`)."""

import marshal
import os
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
            case "access" if _can_exist(values[1]):
                trace.accesses.append(Access(*values))
            case "write" if _can_exist(values[0]):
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


def _can_exist(path: str) -> bool:
    """The script is noted trying, before Python refuses the name."""
    try:
        return b"\0" not in os.fsencode(path)
    except UnicodeError:
        return False


def _entries(report: Path) -> Iterator[tuple[Any, ...]]:
    # The file is missing or cut short when the script was killed, and ends in EOFError otherwise.
    with suppress(OSError, EOFError, ValueError, TypeError), report.open("rb") as file:
        while True:
            yield from marshal.load(file)
