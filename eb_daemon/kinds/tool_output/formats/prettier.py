"""The files that `prettier --check` lists, and its syntax errors."""

import re
from collections.abc import Iterator, Sequence
from os.path import basename

from eb_daemon.kinds.tool_output.formats.base import (
    NUMBER,
    OutputFormat,
    Passage,
    Place,
    ToolFinding,
    end_of,
)

_LOGGED = re.compile(r"\[(warn|error)\]( |$)")
_FILE = re.compile(r"\[warn\] (\S+|[^:{]+\.\w+)$")
_SYNTAX = re.compile(
    r"\[error\] (?P<name>[^:]+): (?P<message>\w*Error: .*?)"
    rf"(?: \((?P<line>{NUMBER}):(?P<column>{NUMBER})\))?$"
)
_TOTAL = re.compile(r"\[warn\] Code style issues found in ")
_SUMMARY = re.compile(
    r"Checking formatting\.\.\.$|All matched files use Prettier code style"
    r"|Error occurred when checking code style in "
)


def _read(lines: Sequence[str]) -> Iterator[Passage]:
    start = 0
    while (start := end_of(lines, start, lambda line: not _LOGGED.match(line))) < len(lines):
        end = end_of(lines, start, _LOGGED.match)
        # Any logger may write `[warn]`, so it takes one of Prettier's own sentences.
        errors = (_SYNTAX.match(line) for line in lines[start:end])
        if _TOTAL.match(lines[end - 1]) or any(error and error["line"] for error in errors):
            yield Passage(start, end)
            for finding in filter(None, map(_finding, lines[start:end])):
                yield Passage(start, start, finding)
        start = end


def _finding(line: str) -> ToolFinding | None:
    if error := _SYNTAX.match(line):
        place = Place.of(error) if error["line"] else Place(error["name"])
        return ToolFinding(error["message"], [place])
    if file := _FILE.match(line):
        return ToolFinding(f"Code style issues found in {basename(file[1])}", [Place(file[1])])
    return None


FORMAT = OutputFormat(_read, _SUMMARY, ("prettier",))
