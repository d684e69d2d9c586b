"""The files that `oxfmt --check` lists. Its syntax errors look like Oxlint's."""

import re
from collections.abc import Iterator, Sequence
from os.path import basename

from eb_daemon.kinds.tool_output.formats.base import OutputFormat, Passage, Place, ToolFinding

_FILE = re.compile(r"(\S.*) \(\d+ms\)$")
_TOTAL = re.compile(r"Format issues found in above \d+ files?\. ")
_SUMMARY = re.compile(
    rf"{_TOTAL.pattern}|Finished in [\d.]+m?s on \d+ files? using |No config found, using defaults"
)


def _read(lines: Sequence[str]) -> Iterator[Passage]:
    if not any(map(_TOTAL.match, lines)):  # Many tools print a name and a time.
        return
    for index, line in enumerate(lines):
        if file := _FILE.match(line):
            finding = ToolFinding(f"Format issues found in {basename(file[1])}", [Place(file[1])])
            yield Passage(index, index + 1, finding)


FORMAT = OutputFormat(_read, _SUMMARY, ("oxfmt",))
