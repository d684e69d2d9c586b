"""A program's output as the lines that a terminal would show."""

import re
from itertools import pairwise

from eb_daemon.text import shorten

MAX_REASON = 500
_MAX_LINE = 2000

# Control sequences, operating system commands such as links, and the choice of a character set.
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[ -/]*+[0-~])")


def plain_lines(output: str) -> list[str]:
    """Several blank lines in a row become one, except a diff's, which are one space and count."""
    printed = _ESCAPE.sub("", output).splitlines()
    lines = [line if line == " " else line[:_MAX_LINE].rstrip() for line in printed]
    return [line.rstrip() for before, line in pairwise(["", *lines]) if line or before]


def shortened(text: str, limit: int = MAX_REASON) -> str:
    return shorten(text.strip(), limit)


def last_line(*outputs: str) -> str | None:
    """The last line with anything on it, of the first output that has one."""
    lines = (line for output in outputs for line in reversed(plain_lines(output)))
    return next(map(shortened, filter(None, lines)), None)
