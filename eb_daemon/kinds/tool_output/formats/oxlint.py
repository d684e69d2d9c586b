"""Oxlint's default format, `--format unix`, and the one that it gives coding agents."""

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

_PLACE = rf"(?P<name>\S[^:]*):(?P<line>{NUMBER}):(?P<column>{NUMBER})"
_HEADLINE = re.compile(r"  (?P<severity>[x×!⚠]) (?P<message>.+)")
_FRAME = re.compile(rf" +(?:,-|╭─)\[{_PLACE}\]$")
_EXCERPT = re.compile(r" (?! [x×!⚠] )|\d+ [|│]")
_AGENT = re.compile(
    rf"{_PLACE}: (?P<severity>error|warning) (?P<message>[\w@/-]+\([\w/-]+\): .+?)(?: help: .*)?$"
)
_UNIX = re.compile(
    rf"{_PLACE}: (?P<message>.+) \[(?P<severity>Error|Warning)(?:/(?P<rule>\S+))?\]$"
)
_SUMMARY = re.compile(
    r"Found \d+ warnings? and \d+ errors?\.$|Finished in \S+ on \d+ files? "
    r"|Exceeded maximum number of warnings"
)
_UNIX_TOTAL = re.compile(r"\d+ problems?$")


def _read(lines: Sequence[str]) -> Iterator[Passage]:
    for index, line in enumerate(lines):
        if found := _AGENT.match(line):
            yield Passage(index, index + 1, _finding(found, found["message"], found))
        elif found := _UNIX.match(line):
            message = f"{found['rule']}: {found['message']}" if found["rule"] else found["message"]
            has_total = index + 2 < len(lines) and _UNIX_TOTAL.match(lines[index + 2])
            end = index + (3 if has_total and not lines[index + 1] else 1)
            yield Passage(index, end, _finding(found, message, found))
        elif (
            index and (frame := _FRAME.match(line)) and (found := _HEADLINE.match(lines[index - 1]))
        ):
            end = end_of(lines, index, _EXCERPT.match)
            yield Passage(index - 1, end, _finding(found, found["message"], frame))


def _finding(found: re.Match[str], message: str, place: re.Match[str]) -> ToolFinding:
    return ToolFinding(
        message, [Place.of(place)], found["severity"].lower() in ("!", "⚠", "warning")
    )


FORMAT = OutputFormat(_read, _SUMMARY, ("oxlint",))
