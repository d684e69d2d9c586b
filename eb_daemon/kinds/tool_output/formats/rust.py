"""The diagnostics of rustc and Clippy, and the panics of `cargo test`."""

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

_PLACE = rf"(?P<name>\S[^:]*):(?P<line>{NUMBER}):(?P<column>{NUMBER})"
_HEADLINE = re.compile(r"(error|warning)(?:\[([\w-]+)\])?: (.+)")
_ARROW = re.compile(rf" *--> {_PLACE}$")
_EXCERPT = re.compile(r" |\d+ +[|+~-]|\.\.\.|(help|note): ")
_PANIC = re.compile(rf"thread '(?P<thread>.*?)' (?:\(\d+\) )?panicked at {_PLACE}:$")
_TEST = re.compile(r"---- (.+) stdout ----$")
_NO_PANIC = re.compile(rf"(?:note: )?(?P<message>test did not panic as expected)(?: at {_PLACE})?$")
_BACKTRACE = re.compile(r"stack backtrace:|note: (run with|Some details)")
_SUMMARY = re.compile(
    r"error: (aborting due to|could not compile|test failed, to rerun|\d+ targets? failed)"
    r"|warning: (`.+ generated \d+ warning|\d+ warnings? emitted|build failed)"
    r"|For more information about (this|an) error|Some errors have detailed|test result: "
    r"| +(Compiling|Checking|Finished|Running|Doc-tests) "
)


def _read(lines: Sequence[str]) -> Iterator[Passage]:
    test, index = None, 0
    while index < len(lines):
        line, end = lines[index], index + 1
        headline = _HEADLINE.match(line)
        if headline and end < len(lines) and (arrow := _ARROW.match(lines[end])):
            severity, code, text = headline.groups()
            message = f"{code}: {text}" if code else text
            end = end_of(lines, end, _EXCERPT.match)
            yield Passage(index, end, ToolFinding(message, [Place.of(arrow)], severity != "error"))
        elif heading := _TEST.match(line):
            test = heading[1]
            last = end_of(lines, end, lambda text: text != "failures:" and not _TEST.match(text))
            if not any(map(_PANIC.match, lines[end:last])) and (
                finding := _returned(lines[end:last])
            ):
                yield Passage(index, end := last, finding.named(test))
        elif line == "failures:":
            test = None
        elif panic := _PANIC.match(line):
            end = end_of(lines, end, lambda text: text and not _BACKTRACE.match(text))
            # With `--nocapture` there is no heading, but a test's thread has its name.
            name = test or (None if panic["thread"] in ("main", "<unnamed>") else panic["thread"])
            finding = ToolFinding(joined(lines[index + 1 : end]), [Place.of(panic)]).named(name)
            end = end_of(lines, end, lambda text: is_indented(text) or _BACKTRACE.match(text))
            yield Passage(index, end, finding)
        index = end


def _returned(output: Sequence[str]) -> ToolFinding | None:
    """Of a test that failed by returning: with an `Err`, or where it should have panicked."""
    for line in reversed(output):
        if found := _NO_PANIC.match(line):
            return ToolFinding(found["message"], [Place.of(found)] if found["name"] else [])
        if line.startswith("Error: "):
            return ToolFinding(line)
    return None


FORMAT = OutputFormat(_read, _SUMMARY, ("cargo", "rustc"))
