"""Jest's default report."""

import re
from collections.abc import Iterator, Sequence

from eb_daemon.kinds.tool_output.formats.base import (
    NUMBER,
    OutputFormat,
    Passage,
    Place,
    ToolFinding,
    end_of,
    joined,
)

_FAILURE = re.compile(r"  ● (?!Console$)(.+)")
_CONSOLE = re.compile(r"  (console\.\w+|● Console)$")
_FRAME = re.compile(
    rf" +at (?:[^(]* \()?(?:file://)?(?P<name>[^()]+):(?P<line>{NUMBER}):(?P<column>{NUMBER})\)?$"
)
_EXCERPT = re.compile(r" +(> )? *\d+ \|")
_SUMMARY = re.compile(r"(Test Suites|Tests|Snapshots|Time): +\d|Ran all test suites")
_REPEATS = "Summary of all failing tests"


def _read(lines: Sequence[str]) -> Iterator[Passage]:
    repeating = False
    for index, line in enumerate(lines):
        repeating = line == _REPEATS or (repeating and not _SUMMARY.match(line))
        if (failure := _FAILURE.match(line)) or _CONSOLE.match(line):
            end = end_of(lines, index + 1, lambda text: not text or text.startswith("    "))
            finding = _finding(failure[1], lines[index + 1 : end]) if failure else None
            yield Passage(index, end, None if repeating else finding)


def _finding(title: str, body: Sequence[str]) -> ToolFinding:
    end = end_of(body, 0, lambda line: not (_EXCERPT.match(line) or _FRAME.match(line)))
    places = [Place.of(frame) for frame in map(_FRAME.match, body) if frame]
    message = joined(body[:end])
    is_test = message and title != "Test suite failed to run"
    return ToolFinding(message or title, places).named(title if is_test else None)


FORMAT = OutputFormat(_read, _SUMMARY, ("jest",))
