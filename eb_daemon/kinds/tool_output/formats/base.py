"""The interface of a reader of one tool's output."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

NUMBER = r"\d{1,9}"


class Place(NamedTuple):
    name: str
    """The path as the tool printed it."""
    line: int | None = None
    column: int | None = None
    cell: int | None = None
    """Of a notebook, from 1. The line then counts from the start of that cell."""
    package: str = ""
    """The name or folder of the package whose script printed the path, if the output shows it."""

    @classmethod
    def of(cls, match: re.Match[str]) -> "Place":
        """From the groups `name`, `line` and, if the pattern has them, `column` and `cell`."""
        groups = match.groupdict()
        column, cell = (int(groups.get(key) or 0) or None for key in ("column", "cell"))
        return cls(match["name"], max(int(match["line"]), 1), column, cell)


class ToolFinding(NamedTuple):
    message: str
    places: Sequence[Place] = ()
    """The first that is in the project is its location. A stack has the innermost first."""
    minor: bool = False
    """Such as a warning: it counts only if nothing else was found."""

    def named(self, name: str | None) -> "ToolFinding":
        """With the name of what failed, which tells apart two tests that fail in the same way."""
        return self._replace(message=f"{name}: {self.message}") if name else self


class Passage(NamedTuple):
    """The lines from `start` up to `end`, which a tool printed. No other reader sees them."""

    start: int
    end: int
    finding: ToolFinding | None = None


class OutputFormat(NamedTuple):
    read: Callable[[Sequence[str]], Iterable[Passage]]
    """Takes one stream's lines, without colours. It must look at each only a few times."""
    summary: re.Pattern[str] | None = None
    """Matches the start of the tool's banners and totals, which are never the script's own."""
    programs: tuple[str, ...] = ()
    """The names of the executables that print this format."""


def end_of(lines: Sequence[str], start: int, continues: Callable[[str], object]) -> int:
    """The index of the first line from `start` on that does not continue a passage."""
    while start < len(lines) and continues(lines[start]):
        start += 1
    return start


def is_indented(line: str) -> bool:
    return line.startswith((" ", "\t"))


def joined(lines: Iterable[str]) -> str:
    """A message of several lines as one."""
    text = ""
    for line in filter(None, map(str.strip, lines)):
        text += line if not text else f" {line}" if text.endswith((":", ",", ".")) else f"; {line}"
        if len(text) > 2000:
            break
    return text
