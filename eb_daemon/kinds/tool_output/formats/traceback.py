"""Python's tracebacks, alone or in unittest's report."""

import re
from collections.abc import Iterator, Sequence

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

_FRAME = re.compile(rf' +(?:\| +)?File "(?P<name>.+)", line (?P<line>{NUMBER})')
_HEADING = re.compile(r"( +\+ Exception Group )?Traceback \(most recent call last\):")
_CHAINED = re.compile(r"The above exception was the direct|During handling of the above")
_RULER = re.compile(r"={70}$|-{70}$")
_UNITTEST = re.compile(
    rf"{_RULER.pattern}|Ran \d+ tests? in |FAILED \([a-z ]+=\d|(FAIL|ERROR): \w+ \(\w[\w.]*\)"
)
_TEST = re.compile(r"(?:FAIL|ERROR): (\w+) \((\w[\w.]*)\)(.*)")
_GROUP_LINE = re.compile(r" +[|+]")
_GROUP_MEMBER = re.compile(r" +\| (\w.*)")
_PYDANTIC = re.compile(r"[\w.]*ValidationError: (\d+ validation errors? for .*)")
_PYDANTIC_DETAIL = re.compile(r" \[type=.*")
_RELAY = re.compile(r"subprocess\.CalledProcessError: |AssertionError(: [.FEsx]+)?$")
"""All that these say is that something else failed."""
_OPEN_MESSAGE = re.compile(r"""\s*(assert|raise)\b(.*\\n|.*[^"')]\)?$|.*\(\)+$)""")
"""A statement whose message may have several lines: it is not just a literal without a newline."""


def _read(lines: Sequence[str]) -> Iterator[Passage]:
    test, end = None, 0
    for start, head in _stacks(lines):
        test = _test_named(lines[end:start]) or test
        frames = [Place.of(frame) for frame in map(_FRAME.match, lines[start:head]) if frame]
        end = head
        if _GROUP_LINE.match(lines[head - 1]):
            members = (_GROUP_MEMBER.match(line) for line in lines[start:head])
            message = joined(member[1] for member in members if member)
        elif head < len(lines) and lines[head]:
            end = _end_of_message(lines, start, head)
            message = _message(lines[head:end])
        else:
            yield Passage(start, head)  # Its message was a tool's output, which has been read.
            continue
        following = end_of(lines, end, lambda line: not line)
        is_cause = following < len(lines) and bool(_CHAINED.match(lines[following]))
        minor = is_cause or bool(_RELAY.match(message))
        # A failed test is a finding even if all it says is that something else failed.
        finding = ToolFinding(message, frames[::-1], is_cause if test else minor)
        yield Passage(start, end, finding.named(test))
        test = test if is_cause else None


def _test_named(before: Sequence[str]) -> str | None:
    """From unittest's heading, which a docstring's first line and a ruler may follow."""
    for heading in filter(None, map(_TEST.match, before[-4:])):
        method, path, parameters = heading.groups()
        return f"{path.removesuffix('.' + method).rpartition('.')[2]}.{method}{parameters}"
    return None


def last_message(lines: Sequence[str]) -> Passage | None:
    """The lines of the message of the last exception that reached the top of a script."""
    for start, head in reversed(list(_stacks(lines))):
        if head < len(lines) and any(line.endswith("<module>") for line in lines[start:head]):
            return Passage(head, _end_of_message(lines, start, head))
    return None


def _stacks(lines: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Where each traceback starts, and where its frames end. A syntax error has no heading."""
    end = 0
    while (first := end_of(lines, end, lambda line: not _FRAME.match(line))) < len(lines):
        end = end_of(lines, first, is_indented)
        yield first - bool(first and _HEADING.match(lines[first - 1])), end


def _end_of_message(lines: Sequence[str], start: int, head: int) -> int:
    """Nothing marks it, and a script may print a traceback and then a message of its own."""
    statement = next((line for line in lines[start:head][::-1] if line.strip(" ^~")), "")
    following = lines[head + 1] if head + 1 < len(lines) else ""
    if not (
        lines[head].endswith(":")
        or is_indented(following)
        or _PYDANTIC.match(lines[head])
        or (": " in lines[head] and _OPEN_MESSAGE.match(statement))
    ):
        return head + 1
    ends = (_HEADING, _FRAME, _CHAINED, _RULER)
    return end_of(lines, head + 1, lambda line: not any(end.match(line) for end in ends))


def _message(lines: Sequence[str]) -> str:
    if invalid := _PYDANTIC.match(lines[0]):
        details = (
            _PYDANTIC_DETAIL.sub("", line) if is_indented(line) else f"{line}:"
            for line in lines[1:]
            if line and "For further information visit" not in line
        )
        return f"{invalid[1]}: {joined(details)}"
    if not any(lines[1:]):
        return lines[0].removesuffix(":")
    return joined(lines).removeprefix("AssertionError: ")


FORMAT = OutputFormat(_read, _UNITTEST)
