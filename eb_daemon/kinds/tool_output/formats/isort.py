"""What `isort --check-only` says of each file."""

import re
from collections.abc import Iterator, Sequence

from eb_daemon.kinds.tool_output.formats.base import OutputFormat, Passage, Place, ToolFinding

_UNSORTED = re.compile(r"ERROR: (.+) (Imports are incorrectly sorted and/or formatted\.)$")


def _read(lines: Sequence[str]) -> Iterator[Passage]:
    for index, line in enumerate(lines):
        if found := _UNSORTED.match(line):
            yield Passage(index, index + 1, ToolFinding(found[2], [Place(found[1])]))


FORMAT = OutputFormat(_read, re.compile(r"Skipped \d+ files$"), ("isort",))
