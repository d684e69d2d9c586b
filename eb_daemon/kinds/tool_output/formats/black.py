"""What `black --check` says of each file. Its `--diff` is a format of its own."""

import re
from collections.abc import Iterator, Sequence
from os.path import basename

from eb_daemon.kinds.tool_output.formats.base import (
    NUMBER,
    OutputFormat,
    Passage,
    Place,
    ToolFinding,
    end_of,
    is_indented,
)

_WOULD_REFORMAT = re.compile(r"would reformat (?P<name>.+)")
_CANNOT_PARSE = re.compile(
    rf"error: (?P<message>cannot parse[^:]*): (?P<name>[^:]+):(?P<line>{NUMBER}):{NUMBER}$"
)
_CANNOT_FORMAT = re.compile(r"error: cannot format (?P<name>[^:]+): (?P<message>.+)")
_POSITION = re.compile(rf"(?i:cannot parse)[^:]*: ({NUMBER}):\d")
_CAUSE = re.compile(r"\w+Error: ")
_SUMMARY = re.compile(
    r"Oh no! 💥|All done! ✨|\d+ files? (would (be left unchanged|fail to reformat)"
    r"|reformatted|left unchanged|failed to reformat)[,.]"
)


def _read(lines: Sequence[str]) -> Iterator[Passage]:
    for index, line in enumerate(lines):
        if found := _WOULD_REFORMAT.match(line):
            message = f"would reformat {basename(found['name'])}"
            yield Passage(index, index + 1, ToolFinding(message, [Place(found["name"])]))
        elif found := _CANNOT_PARSE.match(line):
            end = end_of(lines, index + 1, is_indented)
            message = f"{found['message']} {basename(found['name'])}"
            if end < len(lines) and _CAUSE.match(lines[end]):
                message, end = f"{message}: {lines[end]}", end + 1
            yield Passage(index, end, ToolFinding(message, [_place(found["name"], found["line"])]))
        elif found := _CANNOT_FORMAT.match(line):
            position = _POSITION.match(found["message"])
            message = f"cannot format {basename(found['name'])}: {found['message']}"
            place = _place(found["name"], position[1] if position else None)
            yield Passage(index, index + 1, ToolFinding(message, [place]))


def _place(name: str, line: str | None) -> Place:
    """In a notebook, black counts from the start of a cell that it does not name."""
    return Place(name, max(int(line), 1) if line and not name.endswith(".ipynb") else None)


FORMAT = OutputFormat(_read, _SUMMARY, ("black",))
