"""Lines that say nothing about a failure: warnings, progress bars, and build tools' last words."""

import re
from collections.abc import Iterator, Sequence

from eb_daemon.kinds.tool_output.formats import biome
from eb_daemon.kinds.tool_output.formats.base import OutputFormat, Passage

_PYTHON_WARNING = re.compile(r"\S.*:\d+: \w*Warning: ")
_OTHER = re.compile(
    r".*\d%\|[^|]*+\| *+[\w./?]++ \[|.* \[\d++:[\d:]++, ++[\w.?]++/\w"  # tqdm
    r"|.*━{10}"  # rich and pip
    r"|\(node:\d+\) .*Warning: |\(Use `node --trace-"
    r"|(Resolved|Prepared|Installed|Uninstalled|Audited) \d+ packages? in \d"  # uv
    r"|Check the log at .*pre-commit\.log$"
    r"|g?make(\[\d+\])?: (\*\*\* \[|Leaving directory)"
)


def _read(lines: Sequence[str]) -> Iterator[Passage]:
    for index, line in enumerate(lines):
        if _PYTHON_WARNING.match(line):
            has_source = index + 1 < len(lines) and lines[index + 1].startswith("  ")
            yield Passage(index, index + 1 + has_source)
        elif _OTHER.match(line) and not biome.starts_at(lines, index):
            yield Passage(index, index + 1)


FORMAT = OutputFormat(_read)
