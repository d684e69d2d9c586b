"""What `go test`, `go build` and `go vet` print."""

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

_PLACE = rf"(?P<name>[^\s:][^:]*\.go):(?P<line>{NUMBER})"
_COMPILER = re.compile(rf"(?:vet: )?{_PLACE}:(?P<column>{NUMBER}): (?P<message>.+)")
_LOGGED = re.compile(rf"(?P<indent> +){_PLACE}:(?P<message>.*)")
_TEST = re.compile(r" *(?:=== (?:RUN|CONT|NAME)|--- (FAIL|PASS|SKIP):) +(\S+)")
_FRAME = re.compile(rf"\t{_PLACE}( \+0x\w+)?$")
_GOROUTINE = re.compile(r"goroutine \d+ |\t|\S+\(.*\)$|created by |\[signal |$")
_SUMMARY = re.compile(r"(FAIL|PASS)$|(FAIL|ok +|\? +)\t|exit status \d+$")
_DEEPEST_PACKAGE = 8


def _read(lines: Sequence[str]) -> Iterator[Passage]:
    # With -v, a test's lines come before the word on whether it failed.
    failed = {test[2] for test in map(_TEST.match, lines) if test and test[1] == "FAIL"}
    explained: set[str] = set()
    endings: dict[str, int] = {}
    current, index, package_at = None, 0, 0
    while index < len(lines):
        line, end = lines[index], index + 1
        if test := _TEST.match(line):
            current = test[2]
            if test[1] == "FAIL":
                endings[current] = index
                explained.add(current.rpartition("/")[0])
            yield Passage(index, end)
        elif current and (logged := _LOGGED.match(line)):
            end = _end_of_indent(lines, end, logged["indent"] + "    ")
            message = joined([logged["message"], *lines[index + 1 : end]])
            # The file has no folder, but its package is named further down.
            package_at = end_of(lines, max(package_at, end), lambda text: text[:5] != "FAIL\t")
            finding = ToolFinding(message, _in_package(Place.of(logged), lines, package_at))
            yield Passage(index, end, finding.named(current) if current in failed else None)
            explained.add(current)
        elif error := _COMPILER.match(line):
            end = _end_of_indent(lines, end, "\t")
            yield Passage(index, end, ToolFinding(error["message"], [Place.of(error)]))
        elif line.startswith("panic: "):
            end = end_of(lines, end, _GOROUTINE.match)
            if stack := [Place.of(frame) for frame in map(_FRAME.match, lines[index:end]) if frame]:
                finding = ToolFinding(line.partition(" [recovered")[0], stack)
                yield Passage(index, end, finding.named(current if current in failed else None))
                explained.add(current or "")
        index = end
    for name, index in endings.items():
        if name not in explained:
            yield Passage(index, index, ToolFinding("failed").named(name))


def _in_package(place: Place, lines: Sequence[str], package_at: int) -> list[Place]:
    """In each folder that the package's import path ends with, the longest first."""
    package = lines[package_at].split("\t")[1] if package_at < len(lines) else ""
    folders = package.partition(" ")[0].split("/")[-_DEEPEST_PACKAGE:] if package else []
    names = ("/".join([*folders[start:], place.name]) for start in range(len(folders) + 1))
    return [place._replace(name=name) for name in names]


def _end_of_indent(lines: Sequence[str], start: int, indent: str) -> int:
    return end_of(lines, start, lambda line: line.startswith(indent))


FORMAT = OutputFormat(_read, _SUMMARY, ("go",))
