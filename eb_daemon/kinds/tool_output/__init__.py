"""Finds the reason for a failure, and the places that it names, in what a script printed."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from eb_daemon.kinds.tool_output.files import ProjectFiles
from eb_daemon.kinds.tool_output.formats import diff, traceback
from eb_daemon.kinds.tool_output.formats.base import OutputFormat, Place, ToolFinding
from eb_daemon.kinds.tool_output.lines import MAX_REASON, last_line, plain_lines, shortened
from eb_daemon.kinds.tool_output.mentions import mentioned
from eb_daemon.kinds.tool_output.stream import OutputStream
from eb_daemon.model.outcome import Location
from eb_daemon.model.trace import Program

__all__ = ["MAX_LOCATIONS", "FailureReport", "find_locations", "last_line", "read_failure"]

MAX_LOCATIONS = 100


class FailureReport(NamedTuple):
    reason: str | None
    locations: tuple[Location, ...]


def read_failure(
    stdout: str, stderr: str, root: Path, programs: Sequence[Program] = (), is_script: bool = True
) -> FailureReport:
    """`programs` are those that the script started, whose folders their paths start from.

    A script's own last words come before a tool's findings. A command has none.
    """
    streams = OutputStream(stderr, is_stderr=True), OutputStream(stdout, is_stderr=False)
    found = list(chain.from_iterable(stream.findings for stream in streams))
    found = _with_diffs([each for each in found if not each[1].minor] or found)
    # A tool may warn of its settings on one stream, and report on the other.
    said = [
        None if found and (each.ends_with_warning or not is_script) else each.own_message
        for each in streams
    ]
    # Nothing shows which stream was written last, and standard error is where scripts complain.
    reason = said[0] or (None if streams[0].complains else said[1])
    if found and not reason:
        rest = f" (and {len(found) - 1} more)" if len(found) > 1 else ""
        reason = shortened(found[0][1].message, MAX_REASON - len(rest)) + rest
    files = ProjectFiles(str(root), programs)
    endings = [each.ending for each in streams] + [each.last_resort for each in streams]
    unread = chain.from_iterable(stream.unread_by_package() for stream in streams)
    return FailureReport(
        shortened(reason or "") or last_line(*endings), _locations(found, unread, files)
    )


def find_locations(text: str, root: Path) -> tuple[Location, ...]:
    """The project's files that prose, such as a judge's reason, names as `path:line`."""
    return _locations((), [("", plain_lines(text))], ProjectFiles(str(root)))


def _with_diffs(
    found: list[tuple[OutputFormat, ToolFinding]],
) -> list[tuple[OutputFormat, ToolFinding]]:
    """A formatter may name a file on one stream, and show on the other which lines it means."""
    hunks: dict[Place, list[ToolFinding]] = {}
    for tool, finding in found:
        if tool is diff.FORMAT:
            hunks.setdefault(
                Place(finding.places[0].name, package=finding.places[0].package), []
            ).append(finding)
    merged: list[tuple[OutputFormat, ToolFinding]] = []
    shown: set[int] = set()
    for tool, finding in found:
        if (
            tool is not diff.FORMAT
            and len(finding.places) == 1
            and (of_file := hunks.pop(finding.places[0], None))
        ):
            merged += [(tool, finding._replace(places=hunk.places)) for hunk in of_file]
            shown.update(map(id, of_file))
        else:
            merged.append((tool, finding))
    return [each for each in merged if id(each[1]) not in shown]


def _locations(
    found: Sequence[tuple[OutputFormat, ToolFinding]],
    unread: Iterable[tuple[str, list[str]]],
    files: ProjectFiles,
) -> tuple[Location, ...]:
    # An exception's message may name the place that is really at fault.
    messages = [finding.message for tool, finding in found if tool is traceback.FORMAT]
    locations: dict[Location, None] = {}
    texts = chain([("", messages)], unread)
    mentions = chain.from_iterable(mentioned(lines, files, package) for package, lines in texts)
    for location in chain(_located(found, files), mentions):
        locations[location] = None
        if len(locations) == MAX_LOCATIONS:
            break
    return tuple(locations)


def _located(
    found: Iterable[tuple[OutputFormat, ToolFinding]], files: ProjectFiles
) -> Iterator[Location]:
    for tool, finding in found:
        for name, line, column, cell, package in finding.places:
            if files.exhausted:
                return
            if path := files.printed_by(tool.programs, name, package):
                if cell and line:
                    line, column = files.line_in_notebook(path, cell, line), None
                yield Location(path, line, column, shortened(finding.message))
                break
