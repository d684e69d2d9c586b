"""The findings in what a failing script printed, whether or not they have a location. Pure."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from eb_daemon.baselines.stable_text import key_of, stable
from eb_daemon.kinds.tool_output.stream import OutputStream

_CUT = re.compile(r"(?m)^.*\n\[\.\.\. \d+ bytes left out \.\.\.\]\n.*")
"""With the lines on either side, which are cut at another character in each run."""
_COMPLAINT = re.compile(r"(?i)\bnot?\b|n't|fail|error|wrong|missing|invalid|\bbut\b")
_NO_WORDS = re.compile(r"[\W_]*|[.FEsxX]+(?: +\[ *\d+%\])?")
"""A ruler, or a row of progress."""
_GOOD_NEWS = re.compile(
    r"""
      \W*(?:[✓✔✅]|(?i:ok|pass|passed)\b) | .*(?:[:.\t-]\ *(?i:ok|pass|passed)|\ OK|[✓✔✅])$
    | (?i:(?:check|scann|load|process|collect)(?:ed|ing)|running|ran|read)\ \d+\ [a-z]+s\b
    """,
    re.VERBOSE,
)
"""What says that something is fine, or how much was looked at, grows with any good change."""
_LOGGED = re.compile(
    r"""
      (?<=\w)(?::\d+){1,2}(?![\w/])                                    # A location's line.
    | \b1[6-9]\d{8}(?:\d{3}){0,3}(?:\.\d+)?\b | \b20\d{6}[T_-]\d{6}    # A time.
    | \b(?i:took|elapsed|duration|latency|(?:run)?time|in(?=\ \d+\.\d))(?:_[a-z]+)?
      ["']?[\ :=]+\d+(?:\.\d+)?(?:e-\d+)?
    | \b\d+(?:\.\d+)?\ ?[A-Za-z]+/s(?:ec)?\b                           # A rate.
    | \b(?i:process|port|thread|seed)["']?[\ :=\#-]+\d+
    | \b\d+\ (?:passed|skipped|ok)\b
    """,
    re.VERBOSE,
)
"""Left out of a line of a log. In a location's message or a reason, these may be the point."""
_RANDOM_ID = re.compile(r"\b[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b")
_TALLY = re.compile(
    r"""(?ix) \W*(?:found\ |total:?\ )?(\d{1,9})\ (?:of\ \d+\ )?
    (?: (?:error|problem|issue|failure|violation|finding|warning)s?\b
      | [a-z]+\ (?:is|are)\ (?:wrong|invalid|missing) | [a-z]+s\ failed )
    """
)
_NUMBER_AND_PLURAL = re.compile(r"\d+|\b(?:is|are)\b|s\b")


class PrintedLine(NamedTuple):
    key: str
    tally: int
    """For a line such as `Found 3 errors`, its number, which is no part of its key."""
    text: str


@lru_cache(maxsize=256)  # Most failures are the same ones in turn after turn.
def printed_lines(stdout: str, stderr: str, root: str) -> tuple[PrintedLine, ...]:
    texts = (*_texts(stderr, is_stderr=True), *_texts(stdout, is_stderr=False))
    return tuple(_line(text, root) for text in texts)


def _line(text: str, root: str) -> PrintedLine:
    rest = _LOGGED.sub("", stable(text, root))
    if not _COMPLAINT.search(rest):  # In a complaint, an id names the culprit.
        rest = _RANDOM_ID.sub("", rest)
    if tally := _TALLY.match(rest):
        rest = _NUMBER_AND_PLURAL.sub("", rest)
    return PrintedLine(key_of("", rest, root), int(tally[1]) if tally else 0, text)


def _texts(output: str, *, is_stderr: bool) -> Iterator[str]:
    """Of a known tool's report only its findings, since the rest quotes code and counts passes."""
    stream = OutputStream(_CUT.sub("", output), is_stderr)
    for _, finding in stream.findings:
        if not finding.minor:
            yield "".join(f"{place.name}: " for place in finding.places[:1]) + finding.message
    for line in map(str.strip, stream.unread):
        if not _NO_WORDS.fullmatch(line) and (
            _COMPLAINT.search(line) or not _GOOD_NEWS.match(line)
        ):
            yield line
