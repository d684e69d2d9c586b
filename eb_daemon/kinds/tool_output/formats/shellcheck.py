"""ShellCheck's default format, and `--format gcc`."""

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

_HEADING = re.compile(rf"In (?P<name>.+) line (?P<line>{NUMBER}):$")
_MARK = re.compile(r"( *)\^-*\^? (SC\d+)(?: \(\w+\))?: (.+)")
_GCC = re.compile(
    rf"(?P<name>\S[^:]*):(?P<line>{NUMBER}):(?P<column>{NUMBER}): (?:error|warning|note): "
    r"(?P<message>.+) \[(?P<code>SC\d+)\]$"
)
_LINK = re.compile(r"  https://www\.shellcheck\.net/")


def _read(lines: Sequence[str]) -> Iterator[Passage]:
    """Nothing is minor, since even a remark on style makes ShellCheck fail."""
    index = 0
    while index < len(lines):
        line, end = lines[index], index + 1
        if found := _GCC.match(line):
            message = f"{found['code']}: {found['message']}"
            yield Passage(index, end, ToolFinding(message, [Place.of(found)]))
        elif heading := _HEADING.match(line):
            while end + 1 < len(lines) and (mark := _MARK.match(lines[end + 1])):
                # The mark is drawn as if tabs were spaces.
                column = None if "\t" in lines[index + 1] else len(mark[1]) + 1
                place = Place.of(heading)._replace(column=column)
                end += 1
                finding = ToolFinding(f"{mark[2]}: {mark[3]}", [place])
                yield Passage(index if end == index + 2 else end, end + 1, finding)
            if end > index + 1 and list(lines[end + 1 : end + 3]) == ["", "Did you mean:"]:
                yield Passage(end + 1, end := end_of(lines, end + 3, bool))
        elif (
            line == "For more information:" and (end := end_of(lines, end, _LINK.match)) > index + 1
        ):
            yield Passage(index, end)
        index = end


FORMAT = OutputFormat(_read, None, ("shellcheck",))
