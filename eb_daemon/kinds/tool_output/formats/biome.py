"""The diagnostics of `biome check`, `lint`, `format` and `ci`."""

import re
from collections.abc import Iterator, Sequence

from eb_daemon.kinds.tool_output.formats.base import (
    NUMBER,
    OutputFormat,
    Passage,
    Place,
    ToolFinding,
    end_of,
    joined,
)

_HEADING = re.compile(
    rf"(?:(?P<name>\S.*?)(?::(?P<line>{NUMBER}):(?P<column>{NUMBER}))? )?"
    r"(?P<category>[a-z][\w/]*+)$"
)
_MESSAGE = re.compile(r"  (?P<severity>[×✖!⚠iℹ]) (?P<text>.+)")
_DIFF_ROW = re.compile(rf" ++(?P<line>{NUMBER})(?P<both> ++\d++)? ++│")
_CLOSING = re.compile(r"Some (errors|warnings) were emitted while ")
_SUMMARY = re.compile(
    r"Checked \d+ files? in \d|Found \d+ (warning|info)s?\.$|Skipped \d+ (suggested fix|file)"
    r"|The number of diagnostics exceeds the |Diagnostics not shown: \d"
    r"|If you wish to apply the suggested \(unsafe\) fixes"
)


def starts_at(lines: Sequence[str], index: int) -> re.Match[str] | None:
    """The message, if this line is a diagnostic's heading, which looks like a progress bar."""
    is_ruled = lines[index].endswith("━" * 10) and index + 2 < len(lines)
    return _MESSAGE.match(lines[index + 2]) if is_ruled else None


def _read(lines: Sequence[str]) -> Iterator[Passage]:
    index = 0
    while index < len(lines):
        end = index + 1
        if message := starts_at(lines, index):
            end = end_of(lines, end, lambda line: not line or line.startswith("  "))
            heading = _HEADING.match(lines[index].rstrip("━ ").partition("  ")[0])
            if heading and not _CLOSING.match(message["text"]):
                yield Passage(index, end, _finding(heading, message, lines[index + 3 : end]))
            elif heading:
                yield Passage(index, end)
        index = end


def _finding(heading: re.Match[str], message: re.Match[str], body: Sequence[str]) -> ToolFinding:
    text = joined([message["text"], *body[: end_of(body, 0, bool)]])
    text = text.replace("printed the following content:", "printed other content")
    if "/" in heading["category"]:
        text += f" ({heading['category']})"
    places = []
    if heading["line"]:
        places = [Place.of(heading)]
    elif heading["name"]:
        places = [Place(heading["name"], _first_change(body))]
    return ToolFinding(text, places, message["severity"] not in "×✖")


def _first_change(body: Sequence[str]) -> int | None:
    """An unchanged row has two numbers, the old and the new."""
    rows = (row for row in map(_DIFF_ROW.match, body) if row and not row["both"])
    return next((max(int(row["line"]), 1) for row in rows), None)


FORMAT = OutputFormat(_read, _SUMMARY, ("biome",))
