"""The misspellings that codespell finds."""

import re
from collections.abc import Iterator, Sequence

from eb_daemon.kinds.tool_output.formats.base import (
    NUMBER,
    OutputFormat,
    Passage,
    Place,
    ToolFinding,
)

_MISSPELLING = re.compile(rf"(?P<name>\S[^:]*):(?P<line>{NUMBER}): (?P<message>\S+ ==> .+)")
_SUMMARY = re.compile(r"Used config files:$|    \d+: \S*(\.toml|\.cfg|\.codespellrc)$")


def _read(lines: Sequence[str]) -> Iterator[Passage]:
    for index, line in enumerate(lines):
        if found := _MISSPELLING.match(line):
            yield Passage(index, index + 1, ToolFinding(found["message"], [Place.of(found)]))


FORMAT = OutputFormat(_read, _SUMMARY, ("codespell",))
