"""Vitest's default report."""

import re
from collections.abc import Iterator, Sequence

from eb_daemon.kinds.tool_output.formats.base import (
    NUMBER,
    OutputFormat,
    Passage,
    Place,
    ToolFinding,
    end_of,
)

_SECTION = re.compile(r"⎯+ (Failed (Tests|Suites) \d+|Unhandled Errors) ⎯+$")
_DIVIDER = re.compile(r"⎯{3}")
_TEST = re.compile(r" FAIL  (?:\|[^|]*\| | \S+  )?(?P<file>.+?)(?: > (?P<test>.+)| \[ .+ \])?$")
_FRAME = re.compile(
    rf" ❯ (?:\S+ )??(?P<name>\S+):(?P<line>{NUMBER}):(?P<column>{NUMBER})$",
)
_SUMMARY = re.compile(r" +(Test Files|Tests|Errors|Start at|Duration)  \d")
_LOOKED_IN = re.compile(r"$|(?:filter|projects|include|exclude): ")
_DEEPEST_STACK = 50


def _read(lines: Sequence[str]) -> Iterator[Passage]:
    for index, line in enumerate(lines):
        if line.startswith("No test files found"):
            end = end_of(lines, index + 1, _LOOKED_IN.match)
            yield Passage(index, end, ToolFinding(line.partition(",")[0]))
    start = 0
    while (start := end_of(lines, start, lambda line: not _SECTION.match(line))) < len(lines):
        # Each failure ends with a divider. What follows the last of them is not Vitest's.
        while (end := end_of(lines, start + 1, lambda line: not _DIVIDER.match(line))) < len(lines):
            yield Passage(start, end + 1)
            for finding in _findings(lines[start + 1 : end]):
                yield Passage(start, start, finding)
            start = end
        start = end


def _findings(body: Sequence[str]) -> Iterator[ToolFinding]:
    """Tests that failed in the same way are listed above one error."""
    message = next((line for line in body if line and not _TEST.match(line)), None)
    places = [Place.of(frame) for frame in map(_FRAME.match, body) if frame]
    if message is None:
        return
    message = message.removeprefix("AssertionError: ")
    tests = [test for test in map(_TEST.match, body) if test]
    for test in tests:
        yield ToolFinding(message, [*places[:_DEEPEST_STACK], Place(test["file"])]).named(
            test["test"]
        )
    if places and not tests:
        yield ToolFinding(message, places)


FORMAT = OutputFormat(_read, _SUMMARY, ("vitest",))
