"""pytest's report, in every style of `--tb`."""

import re
from collections.abc import Iterator, Sequence

from eb_daemon.kinds.tool_output.formats import traceback
from eb_daemon.kinds.tool_output.formats.base import (
    NUMBER,
    OutputFormat,
    Passage,
    Place,
    ToolFinding,
    end_of,
    joined,
)

_BANNER = re.compile(
    r"=+ (test session starts|FAILURES|ERRORS|PASSES|XFAILURES|XPASSES|warnings summary"
    r"|tests coverage|short test summary info)\b.* =+$"
)
_TOTALS = re.compile(r"(=+ )?(\d+ [a-z]+(, \d+ [a-z ]+)*|no tests ran) in \d[\d.]*s\b")
_TEST = re.compile(r"_+ (?!_ ).+ _+$")
_CAPTURED = re.compile(r"-+ Captured .+ -+$")
_FRAME = re.compile(rf"(?P<name>[^\s>][^:]*):(?P<line>{NUMBER}):(?: (?P<rest>.*))?$")
_MISSING_FIXTURE = re.compile(rf"file (?P<name>.+), line (?P<line>{NUMBER})$")
_SHORT = re.compile(
    r"(?:FAILED|ERROR) (?P<name>[^:]+?\.py)(?:::(?P<test>.+?))?(?: - (?P<message>.+))?$"
)


def _read(lines: Sequence[str]) -> Iterator[Passage]:
    start = 0
    while (start := end_of(lines, start, lambda line: not _BANNER.match(line))) < len(lines):
        end = end_of(lines, start, lambda line: not _TOTALS.match(line))
        if end == len(lines):  # `-qq` leaves the totals out.
            tests = (index + 1 for index in range(start, end) if _SHORT.match(lines[index]))
            end = max(tests, default=end)
        yield Passage(start, end)
        sections = _sections(lines[start:end])
        listed = [*filter(None, map(_SHORT.match, sections.get("short test summary info", [])))]
        failures = [
            finding
            for name in ("ERRORS", "FAILURES")
            for finding in _failures(sections.get(name, []), listed)
        ]
        for finding in failures or map(_from_summary, listed):
            yield Passage(start, start, finding)
        start = end


def _sections(report: Sequence[str]) -> dict[str, list[str]]:
    sections: dict[str, list[str]] = {}
    for line in report:
        if banner := _BANNER.match(line):
            section = sections.setdefault(banner[1], [])
        else:
            section.append(line)
    return sections


def _failures(section: list[str], listed: list[re.Match[str]]) -> Iterator[ToolFinding]:
    starts = [index for index, line in enumerate(section) if _TEST.match(line)]
    if not starts:
        # Only the summary names these tests, in the same order.
        findings = list(_one_line_each(section))
        names = [_name(test) for test in listed if test[0].startswith("FAILED")]
        yield from (
            map(ToolFinding.named, findings, names) if len(names) == len(findings) else findings
        )
    for start, end in zip(starts, [*starts[1:], len(section)], strict=False):
        test = section[start:end]
        title = test[0].strip("_").strip()
        finding = _failure(test[: end_of(test, 0, lambda line: not _CAPTURED.match(line))])
        yield finding.named(
            None if title.startswith("ERROR collecting ") and finding.places else title
        )


def _failure(test: list[str]) -> ToolFinding:
    """Of chained exceptions, the last."""
    places: list[Place] = []
    message: list[str] = []
    for index, line in enumerate(test):
        if line.startswith("E "):
            message = [*message[:3], line[1:]] if test[index - 1][:2] in ("E ", "E") else [line[1:]]
        elif frame := _FRAME.match(line) or _MISSING_FIXTURE.match(line):
            places.append(Place.of(frame))
    if not message:
        native = [passage.finding for passage in traceback.FORMAT.read(test) if passage.finding]
        if native:
            return ToolFinding(_plain(native[-1].message), native[-1].places)
        # As from `pytest.fail(pytrace=False)`.
        return ToolFinding(joined(test[1:4]) or "failed", places[::-1])
    explained = not message[0].strip().endswith(":")  # What follows is then pytest's own diff.
    return ToolFinding(_plain(joined(message[:1] if explained else message)), places[::-1])


def _one_line_each(section: list[str]) -> Iterator[ToolFinding]:
    """`--tb=line`, whose paths are absolute, unlike most that tests print."""
    for line in section:
        if (frame := _FRAME.match(line)) and line.startswith("/") and frame["rest"]:
            yield ToolFinding(_plain(frame["rest"]), [Place.of(frame)])


def _from_summary(test: re.Match[str]) -> ToolFinding:
    finding = ToolFinding(_plain(test["message"] or test[0]), [Place(test["name"])])
    return finding.named(_name(test) if test["message"] else None)


def _name(test: re.Match[str]) -> str:
    """As the heading of a failure has it."""
    path, bracket, parameters = (test["test"] or "").partition("[")
    return path.replace("::", ".") + bracket + parameters


def _plain(message: str) -> str:
    return message.removeprefix("AssertionError: ")


FORMAT = OutputFormat(_read, _TOTALS, ("pytest", "py.test"))
