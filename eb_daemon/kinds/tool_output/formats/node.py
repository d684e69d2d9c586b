"""An error with its stack, as Node.js prints it."""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

from eb_daemon.kinds.tool_output.formats.base import (
    NUMBER,
    OutputFormat,
    Passage,
    Place,
    ToolFinding,
    end_of,
    is_indented,
    joined,
)

_SOURCE = re.compile(rf"(?P<name>\S.*):(?P<line>{NUMBER})$")
_CARET = re.compile(r"\s*\^+$")
_ERROR = re.compile(r"[\w$]*(?:Error|Exception)(?: \[\w+\])?(?:: |:?$)")
_FRAME = re.compile(
    r"    at (?:async )?(?:[^(]* \()?"
    rf"(?P<name>[^()]+):(?P<line>{NUMBER}):(?P<column>{NUMBER})\)?(?: \{{)?$"
)
_STACK = re.compile(r"    (at |\.\.\. \d+ lines matching cause)")
_VERSION = re.compile(r"Node\.js v\d+\.\d+\.\d+$")
_IMPORTER = re.compile(r" imported from (/.+)")
_LONGEST_MESSAGE = 200


def _read(lines: Sequence[str]) -> Iterator[Passage]:
    """An uncaught error comes after the line that threw it, and a caret under that."""
    source: re.Match[str] | None = None
    start = head = None
    index = 0
    while index < len(lines):
        line, end = lines[index], index + 1
        if head is not None and index - head > _LONGEST_MESSAGE:
            source = start = head = None
        if index + 3 < len(lines) and _CARET.match(lines[index + 2]) and _SOURCE.match(line):
            source, start = _SOURCE.match(line), index
            end = head = index + 3
        elif not source and _ERROR.match(line):
            start = head = index
        elif (
            start is not None
            and head is not None
            and (_STACK.match(line) or (source and _VERSION.match(line)))
        ):
            frames = lines[index : (end := end_of(lines, index, _STACK.match))]
            if frames and frames[-1].endswith(" {"):
                end = end_of(lines, end, is_indented)
                end += end < len(lines) and lines[end] == "}"
            after = end_of(lines, end, lambda text: not text)
            if is_fatal := after < len(lines) and bool(_VERSION.match(lines[after])):
                end = after + 1
            # One that was caught and logged may have nothing to do with the failure.
            finding = _finding(lines[head:index], frames, source)
            yield Passage(start, end, finding._replace(minor=not (source or is_fatal)))
            source = start = head = None
        index = end


def _finding(
    text: Sequence[str], frames: Sequence[str], source: re.Match[str] | None
) -> ToolFinding:
    message = joined(text[: end_of(text, 0, lambda line: line != "Require stack:")])
    places = [Place.of(frame) for frame in map(_FRAME.match, frames) if frame]
    if source:
        # The stack of a syntax error has only the files that imported the faulty one.
        places.insert(0 if message.startswith("SyntaxError") else len(places), Place.of(source))
    if importer := _IMPORTER.search(message):
        message, places = message[: importer.start()], [Place(importer[1]), *places]
    return ToolFinding(
        message.removeprefix("AssertionError [ERR_ASSERTION]: ") or "Uncaught exception",
        [place._replace(name=_path(place.name)) for place in places if place.name[:5] != "node:"],
    )


def _path(name: str) -> str:
    return unquote(name[7:].partition("?")[0]) if name.startswith("file://") else name


FORMAT = OutputFormat(_read, _VERSION, ("node",))
