"""Standard output or error, of which each format in turn takes the lines that it knows."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby

from eb_daemon.kinds.tool_output.formats import (
    TEST_RUNNERS,
    TOOLS,
    noise,
    package_scripts,
    traceback,
)
from eb_daemon.kinds.tool_output.formats.base import OutputFormat, Passage, ToolFinding, is_indented
from eb_daemon.kinds.tool_output.lines import plain_lines
from eb_daemon.kinds.tool_output.tasks import SPLITTERS
from eb_daemon.kinds.tool_output.tasks.base import Splitter, Task

_SUMMARY = re.compile(
    "|".join(f"(?:{each.summary.pattern})" for each in (*TOOLS, traceback.FORMAT) if each.summary)
)
# Printed before a tool starts, these still come after its output unless the script flushes them.
_ANNOUNCEMENT = re.compile(r"(?i:running|checking|linting) |[$+>] |.*(\.\.\.|…)$")
_WARNING = re.compile(r"(?i)\W?warn(ing)?\b")
_RUNNER = OutputFormat(lambda lines: ())
"""Stands for the tool of a task that failed without a finding in any format."""


class OutputStream:
    def __init__(
        self, output: str | list[str], is_stderr: bool, splitters: Sequence[Splitter] = SPLITTERS
    ) -> None:
        self._lines = lines = plain_lines(output) if isinstance(output, str) else list(output)
        self._passages: list[tuple[OutputFormat, Passage]] = []
        self._unread_of_tasks: list[tuple[str, list[str]]] = []
        self._last_of_tasks: tuple[int, str | None] = -1, None
        quoted = traceback.last_message(lines) if is_stderr else None
        self._take_tasks(_unquoted(lines, quoted), splitters)
        self._banners = [
            (index, package)
            for index in range(len(lines))
            if (package := package_scripts.package_at(lines, index)) is not None
        ]
        self._take(package_scripts.FORMAT, lines)
        self.last_resort = next(filter(None, reversed(lines)), "")
        """The last line that is not a runner's."""
        self._take(noise.FORMAT, lines)
        last = max((index for index, line in enumerate(lines) if line), default=-1)
        self.ending = "" if last < 0 else lines[last]
        """The last line that is not noise."""
        heading = next((line for line in reversed(lines) if line and not is_indented(line)), "")
        self.ends_with_warning = bool(_WARNING.match(heading))

        if not (quoted and self._has_passage_in(quoted)):
            quoted = traceback.last_message(lines) if is_stderr else None
        self._take_tools(quoted)
        exceptions = self._take(traceback.FORMAT, lines)
        self._passages.sort(key=lambda pair: pair[1].start)
        self.findings = [
            (tool, _in_package(each.finding, self._package_of(each.start)))
            for tool, each in self._passages
            if each.finding
        ]

        final = exceptions[-1] if exceptions and exceptions[-1].end > last else None
        self.complains = bool(final) or any(not finding.minor for _, finding in self.findings)
        self.own_message: str | None = None
        """What the script ended with, unless that is the end of a tool's report."""
        if self._last_of_tasks[0] > last:
            self.own_message = self._last_of_tasks[1]
        elif final and final.finding and not final.finding.minor:
            self.own_message = final.finding.message
        elif last >= 0 and not (
            _SUMMARY.match(self.ending)
            or _ANNOUNCEMENT.match(self.ending)
            or self._earlier_script_failed(last)
        ):
            self.own_message = lines[last]

    @property
    def unread(self) -> Iterator[str]:
        return (line for _, lines in self.unread_by_package() for line in lines)

    def unread_by_package(self) -> Iterator[tuple[str, list[str]]]:
        yield from self._unread_of_tasks
        rest = (pair for pair in enumerate(self._lines) if pair[1] and not _SUMMARY.match(pair[1]))
        for package, pairs in groupby(rest, lambda pair: self._package_of(pair[0])):
            yield package, [line for _, line in pairs]

    def _package_of(self, index: int) -> str:
        count = bisect_right(self._banners, index, key=lambda banner: banner[0])
        return self._banners[count - 1][1] if count else ""

    def _earlier_script_failed(self, last: int) -> bool:
        """`npm run --workspaces` goes on after a failure, and may end with one that passes."""
        starts = [index for index, _ in self._banners if index < last]
        return len(starts) > 1 and any(
            starts[0] < each.start < starts[-1] and each.finding and not each.finding.minor
            for _, each in self._passages
        )

    def _take_tasks(self, lines: list[str], splitters: Sequence[Splitter]) -> None:
        for split in splitters:
            tasks = list(split(lines))
            in_reports = _in_test_reports(lines) if tasks else set()
            others = [each for each in splitters if each is not split]
            for task in tasks:
                if task.indexes[0] not in in_reports and self._take_task(task, others):
                    for index in task.indexes:
                        lines[index] = self._lines[index] = ""

    def _take_task(self, task: Task, splitters: Sequence[Splitter]) -> bool:
        """Whether its lines are a task's. Nothing that a task which passed has printed counts."""
        start = task.indexes[0]
        if task.failed is not False:
            output = OutputStream(task.lines, True, splitters)
            if task.failed is None and not output.findings:
                return False
            for tool, finding in _why_it_failed(task, output) if task.failed else output.findings:
                passage = Passage(start, start, _in_package(finding, task.package))
                self._passages.append((tool, passage))
            for package, lines in output.unread_by_package():
                self._unread_of_tasks.append((package or task.package, lines))
            own_message = None if task.failed or output.ends_with_warning else output.own_message
            if task.indexes[-1] > self._last_of_tasks[0]:
                self._last_of_tasks = task.indexes[-1], own_message
        return True

    def _take_tools(self, message: Passage | None) -> None:
        lines = _unquoted(self._lines, message)
        for tool in TOOLS:
            self._take(tool, lines)
        if message and self._has_passage_in(message):
            _blank(self._lines, message)

    def _has_passage_in(self, message: Passage) -> bool:
        return any(
            message.start <= each.start < message.end
            for tool, each in self._passages
            if tool not in (noise.FORMAT, package_scripts.FORMAT)
        )

    def _take(self, tool: OutputFormat, lines: list[str]) -> list[Passage]:
        passages = list(tool.read(lines))
        for passage in passages:
            _blank(lines, passage)
            _blank(self._lines, passage)
            self._passages.append((tool, passage))
        return passages


def _unquoted(lines: list[str], message: Passage | None) -> list[str]:
    """An exception's `message` may be a tool's output, as in `assert ok, process.stdout`."""
    lines = list(lines)
    if message:
        lines[message.start] = lines[message.start].partition(": ")[2]
    return lines


def _in_test_reports(lines: Sequence[str]) -> set[int]:
    """What a test printed is no task, whatever it looks like."""
    passages = (passage for tool in TEST_RUNNERS for passage in tool.read(lines))
    return {index for passage in passages for index in range(passage.start, passage.end)}


def _why_it_failed(task: Task, output: OutputStream) -> list[tuple[OutputFormat, ToolFinding]]:
    if errors := [each for each in output.findings if not each[1].minor]:
        return errors
    if output.findings and not (task.remarks or output.own_message):
        return [(tool, finding._replace(minor=False)) for tool, finding in output.findings]
    remarks = task.remarks or [ToolFinding(output.ending.strip() or "failed")]
    return [(_RUNNER, remark.named(task.name)) for remark in remarks]


def _in_package(finding: ToolFinding, package: str) -> ToolFinding:
    if not package:
        return finding
    places = [place._replace(package=place.package or package) for place in finding.places]
    return finding._replace(places=places)


def _blank(lines: list[str], passage: Passage) -> None:
    lines[passage.start : passage.end] = [""] * (passage.end - passage.start)
