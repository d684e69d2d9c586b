"""Finds `path:line[:column]` in text that has no known format."""

import re
from collections.abc import Iterable, Iterator

from eb_daemon.kinds.tool_output.files import ProjectFiles
from eb_daemon.kinds.tool_output.lines import shortened
from eb_daemon.model.outcome import Location

_PLACE = re.compile(r":(\d{1,9})(?::(\d{1,9}))?(?![\w/])")
_LAST_WORD_BACKWARDS = re.compile(r"""[^\s"'`(\[<,=]*""")


def mentioned(lines: Iterable[str], files: ProjectFiles, package: str = "") -> Iterator[Location]:
    for line in lines:
        for match in _PLACE.finditer(line):
            if files.exhausted:
                return
            before = line[: match.start()]
            # At the start of a line a path may hold spaces; elsewhere it is the last word.
            path, message = (
                files.printed_by_anyone(before.strip(), package),
                line[match.end() :].strip(": \t"),
            )
            if path is None and (word := _LAST_WORD_BACKWARDS.match(before[::-1])):
                path, message = files.printed_by_anyone(word[0][::-1], package), line
            if path is not None:
                column = int(match[2] or 0) or None
                yield Location(path, max(int(match[1]), 1), column, shortened(message))
