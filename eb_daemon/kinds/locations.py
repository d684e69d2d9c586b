"""Finds the reason for a failure, and the places that it names, in a program's output."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from eb_daemon.locate import display_path
from eb_daemon.model.outcome import Location

MAX_LOCATIONS = 100
MAX_REASON = 500
_MAX_LINE = 2000
_MAX_LOOKUPS = 2000

_COLOUR = re.compile(r"\x1b\[[0-9;]{0,40}[mK]")
_PLACE = re.compile(r":(\d{1,9})(?::(\d{1,9}))?(?![\w/])")
_WORD = re.compile(r"""[^\s"'`(\[<,=]*$""")
_FRAME = re.compile(r'\s*File "(.+)", line (\d{1,9})')
_NOT_OURS = re.compile(r"/(?:site-packages|node_modules)/")


def last_line(*outputs: str) -> str | None:
    """The last line with anything on it, of the first output that has one."""
    for output in outputs:
        for line in reversed(output.splitlines()):
            if text := _COLOUR.sub("", line).strip():
                return text if len(text) <= MAX_REASON else text[: MAX_REASON - 1] + "…"
    return None


def find_locations(text: str, root: Path) -> tuple[Location, ...]:
    """The project's files named as `path:line[:column]`, or as a traceback's innermost frame."""
    found: dict[Location, None] = {}
    files = _ProjectFiles(str(root))
    frame: tuple[str, int] | None = None
    for raw in text.splitlines():
        line = _COLOUR.sub("", raw[:_MAX_LINE])
        if match := _FRAME.match(line):
            if path := files.named(match[1]):
                frame = path, max(int(match[2]), 1)
        elif frame and line[:1].strip():
            found[Location(*frame, message=line.strip()[:MAX_REASON])] = None
            frame = None
        elif not frame:
            found.update(dict.fromkeys(_places(line, files)))
        if len(found) >= MAX_LOCATIONS or files.exhausted:
            break
    return tuple(found)[:MAX_LOCATIONS]


def _places(line: str, files: "_ProjectFiles") -> Iterator[Location]:
    for match in _PLACE.finditer(line):
        before = line[: match.start()]
        # At the start of a line a path may hold spaces; elsewhere it is the last word.
        path, message = files.named(before.strip()), line[match.end() :].strip(": \t")
        if path is None and (word := _WORD.search(before[-300:])):
            path, message = files.named(word[0]), line.strip()
        if path is not None:
            column = int(match[2]) or None if match[2] else None
            yield Location(path, max(int(match[1]), 1), column, message[:MAX_REASON])
        if files.exhausted:
            return


class _ProjectFiles:
    def __init__(self, root: str) -> None:
        self._root = root
        self._known: dict[str, str | None] = {}
        self._lookups = 0

    @property
    def exhausted(self) -> bool:
        """Output full of times or ratios must not turn into a million `stat` calls."""
        return self._lookups > _MAX_LOOKUPS

    def named(self, name: str) -> str | None:
        self._lookups += 1
        if name not in self._known:
            path = os.path.normpath(os.path.join(self._root, name))
            ours = path.startswith(self._root + "/") and not _NOT_OURS.search(path)
            exists = ours and os.path.isfile(path)
            self._known[name] = display_path(path, self._root) if exists else None
        return self._known[name]
