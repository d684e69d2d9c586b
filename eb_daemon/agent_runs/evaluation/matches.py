"""Finds a forbidden pattern's match in the forms of an output that clients show."""

import json
import re
from collections.abc import Iterator
from typing import Any

from eb_daemon.agent_runs.evaluation.violation import Violation
from eb_daemon.agent_runs.jsontext import BOM, Steps, parse_at, plain_text
from eb_daemon.protocol.run_responses import OutputMatch

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_ESCAPE = re.compile(r"\\(?:u....|.)")
_LINE_END = re.compile("\r\n")

_Span = tuple[int, int]


def matches_of(violation: Violation, output: Any, output_json: str | None) -> list[OutputMatch]:
    """`output_json` is compact, as `as_text` writes it."""
    found = []
    if type(output) is str and not violation.steps and (span := _in_text(violation, output)):
        found.append(OutputMatch("output", *span))
    if output_json and (span := next(_in_json(violation, output_json), None)):
        found.append(OutputMatch("output_json", *span))
    return found


def _search(violation: Violation, text: str) -> _Span | None:
    """A match of other text would not be the one that the failure quotes."""
    match = violation.pattern.search(text) if violation.pattern else None
    return match.span() if match and match[0] == violation.got else None


def _in_text(violation: Violation, text: str) -> _Span | None:
    bare = text.lstrip(BOM)
    span = _search(violation, plain_text(text))
    return span and _widened(span, _LINE_END, bare, len(text) - len(bare))


def _in_json(violation: Violation, text: str) -> Iterator[_Span]:
    if (start := _offset_of(text, violation.steps)) is None:
        return
    value = text[start : parse_at(text, start)[1]]
    if not value.startswith('"') and (span := _search(violation, value)):
        yield start + span[0], start + span[1]
    for string in _STRING.finditer(value):
        if span := _in_text(violation, json.loads(string[0])):
            yield _widened(span, _ESCAPE, string[0][1:], start + string.start() + 1)


def _widened(span: _Span, unit: re.Pattern[str], written: str, shift: int) -> _Span:
    """From offsets in which each `unit` is one character to those in `written`."""

    def widen(offset: int) -> int:
        for each in unit.finditer(written):
            if each.start() >= offset:
                break
            offset += len(each[0]) - 1
        return offset + shift

    return widen(span[0]), widen(span[1])


def _offset_of(text: str, steps: Steps) -> int | None:
    position = 0
    for step in steps:
        if not text.startswith("{" if isinstance(step, str) else "[", position):
            return None
        index = 0
        while True:
            name: Any = index
            if text[position] in "}]" or text[position + 1] in "}]":
                return None
            if isinstance(step, str):
                name, position = parse_at(text, position + 1)
            position, index = position + 1, index + 1
            if name == step:
                break
            position = parse_at(text, position)[1]
    return position
