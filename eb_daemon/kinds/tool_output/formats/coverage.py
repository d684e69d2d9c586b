"""A missed coverage threshold, as coverage.py, pytest-cov, Vitest and Jest word it."""

import re
from collections.abc import Iterator, Sequence

from eb_daemon.kinds.tool_output.formats.base import OutputFormat, Passage, Place, ToolFinding

_PYTEST_COV = re.compile(r"FAIL (?P<message>Required test coverage of .+ not reached\..*)")
_COVERAGE_PY = re.compile(r"(?:ERROR: )?(?P<message>Coverage failure: total of .+)")
_VITEST = re.compile(
    r"ERROR: (?P<message>(?:Coverage for|Uncovered) [a-z]+ \([\d.%]+\) (?:does not meet|exceed) "
    r".+? \([\d.%]+\)(?: for (?P<name>.+))?)$"
)
_JEST = re.compile(
    r"Jest: (?P<message>(?:Coverage|Uncovered count) for [a-z]+ \([\d.%]+\) "
    r'(?:does not meet|exceeds) "?(?P<name>.+?)"? threshold .*'
    r'|"[^"]+" coverage threshold for .+)'
)
_TABLE = re.compile(
    r"-+(\|-+){5}$|File +\| % Stmts \||[^|]+(\| +[\d.]+ ){4}\|| % Coverage report from "
)


def _read(lines: Sequence[str]) -> Iterator[Passage]:
    says_it_twice = any(map(_PYTEST_COV.match, lines))
    for index, line in enumerate(lines):
        if says_it_twice and _COVERAGE_PY.match(line):
            yield Passage(index, index + 1)
        elif found := _PYTEST_COV.match(line) or _COVERAGE_PY.match(line):
            yield Passage(index, index + 1, ToolFinding(found["message"]))
        elif found := _VITEST.match(line) or _JEST.match(line):
            places = [Place(found["name"])] if found["name"] not in (None, "global") else []
            yield Passage(index, index + 1, ToolFinding(found["message"], places))


FORMAT = OutputFormat(_read, _TABLE, ("vitest", "jest"))
