"""What pre-commit's own `check-json`, `check-toml` and `check-yaml` say of a file."""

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
)

_AT = rf"line (?P<line>{NUMBER}),? column (?P<column>{NUMBER})"
_JSON = re.compile(
    rf"(?P<name>[^:]+): Failed to json decode \((?P<message>.+): {_AT} \(char \d+\)\)$"
)
_TOML = re.compile(rf"(?P<name>[^:]+): (?P<message>.+) \(at (?:{_AT}|end of document)\)$")
_YAML_MARK = re.compile(rf'  in "(?P<name>.+)", {_AT}$')
_YAML_PROBLEM = re.compile(r"[a-z]+ ")
"""In a traceback, the exception's name comes first."""
_YAML_ADVICE = "To suppress this check see:"


def _read(lines: Sequence[str]) -> Iterator[Passage]:
    for index, line in enumerate(lines):
        if match := _JSON.match(line) or _TOML.match(line):
            place = Place.of(match) if match["line"] else Place(match["name"])
            if match.re is _JSON or place.name.endswith((".toml", ".lock", "Pipfile")):
                yield Passage(index, index + 1, ToolFinding(match["message"], [place]))
        elif line == _YAML_ADVICE:
            yield Passage(index, end_of(lines, index + 1, is_indented))
        elif _YAML_PROBLEM.match(line) and not _goes_on(lines, index):
            yield from _yaml_error(lines, index)


def _goes_on(lines: Sequence[str], index: int) -> bool:
    """Whether the line begins the second pair of an error."""
    before = lines[max(index - 2, 0) : index]
    return len(before) == 2 and "while " in before[0] and bool(_YAML_MARK.match(before[1]))


def _yaml_error(lines: Sequence[str], start: int) -> Iterator[Passage]:
    """One or two pairs of lines: what the parser was reading, and then what it found."""
    marks = [_YAML_MARK.match(line) for line in lines[start + 1 : start + 4 : 2]]
    if marks and (mark := marks[0]):
        end = start + 2
        if marks[1:] and (second := marks[1]) and lines[start].startswith("while "):
            mark, end = second, end + 2
        yield Passage(start, end, ToolFinding(lines[end - 2], [Place.of(mark)]))


FORMAT = OutputFormat(_read)
