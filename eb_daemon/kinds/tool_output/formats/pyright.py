"""The diagnostics of pyright and basedpyright."""

import re
from collections.abc import Iterator, Sequence

from eb_daemon.kinds.tool_output.formats.base import (
    NUMBER,
    OutputFormat,
    Passage,
    Place,
    ToolFinding,
    end_of,
    is_indented,
)

_DIAGNOSTIC = re.compile(
    rf"  (?P<name>\S[^:]*)(?::(?P<line>{NUMBER}):(?P<column>{NUMBER}) -|:) "
    r"(?P<severity>error|warning|information): (?P<message>.+)"
)
_DETAIL = re.compile(r"\s{4}")
_RULE = re.compile(r" \(report\w+\)$")
_SUMMARY = re.compile(r"\d+ errors?, \d+ warnings?, \d+ (information|note)s?$")


def _read(lines: Sequence[str]) -> Iterator[Passage]:
    path = None
    for index, line in enumerate(lines):
        found = _DIAGNOSTIC.match(line)
        if found and (found["line"] or found["name"] == path):
            end = end_of(lines, index + 1, _DETAIL.match)
            # Details go on to any length, and the last of them names the rule.
            rule = _RULE.search(lines[end - 1]) if end > index + 1 else None
            message = found["message"] + (rule[0] if rule else "")
            place = Place.of(found) if found["line"] else Place(found["name"])
            start = index - 1 if index and lines[index - 1] == found["name"] else index
            yield Passage(start, end, ToolFinding(message, [place], found["severity"] != "error"))
        elif not is_indented(line):
            path = line


FORMAT = OutputFormat(_read, _SUMMARY, ("pyright", "basedpyright"))
