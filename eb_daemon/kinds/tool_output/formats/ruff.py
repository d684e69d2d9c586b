"""Ruff's full and concise formats. flake8 and pylint print the concise one too."""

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

_CODE = r"(?:[A-Z]{1,5}\d{3,4}:?|invalid-syntax:|[a-z]+(?:-[a-z]+)+:|unformatted:)"
_PLACE = rf"(?P<name>\S[^:]*)(?::cell (?P<cell>{NUMBER}))?:(?P<line>{NUMBER}):(?P<column>{NUMBER})"
_CONCISE = re.compile(rf"{_PLACE}: (?P<message>{_CODE} .+)")
_HEADLINE = re.compile(rf"{_CODE} .")
_ARROW = re.compile(rf" *--> {_PLACE}$")
_EXCERPT = re.compile(r" |\d+ +[|+-]|help: |note: |info: |-{80}$")
_UNPARSED = re.compile(rf"error: Failed to parse {_PLACE}: (?P<message>.+)")
_UNFORMATTED = re.compile(r"Would reformat: (.+)")
_SUMMARY = re.compile(
    r"Found \d+ errors?( \(\d+ fixed.*\))?\.$|\[\*\] \d+ fixable|No fixes available"
    r"|All checks passed!$|\d+ files? (would be reformatted|already formatted)"
    r"|Your code has been rated"
)


def _read(lines: Sequence[str]) -> Iterator[Passage]:
    for index, line in enumerate(lines):
        if place := _UNPARSED.match(line) or _CONCISE.match(line):
            start, message = index, place["message"]
        elif index and (place := _ARROW.match(line)) and _HEADLINE.match(lines[index - 1]):
            start, message = index - 1, lines[index - 1]
        else:
            if file := _UNFORMATTED.match(line):
                yield Passage(index, index + 1, ToolFinding(line, [Place(file[1])]))
            continue
        cell = f" (cell {place['cell']})" if place["cell"] else ""
        finding = ToolFinding(message.replace(" [*] ", " ", 1) + cell, [Place.of(place)])
        yield Passage(start, end_of(lines, index + 1, _continues), finding)


def _continues(line: str) -> bool:
    return bool(_EXCERPT.match(line)) and not (_ARROW.match(line) or _CONCISE.match(line))


FORMAT = OutputFormat(_read, _SUMMARY, ("ruff", "flake8", "pylint"))
