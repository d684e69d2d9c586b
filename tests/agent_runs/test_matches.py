"""Where a forbidden pattern's match is said to be, in an output and in its JSON."""

import re

import pytest

from eb_daemon.agent_runs.evaluation.matches import matches_of
from eb_daemon.agent_runs.evaluation.violation import Violation
from eb_daemon.agent_runs.jsontext import as_text


def marked(pattern, got, output, steps=()):
    text = output if isinstance(output, str) else as_text(output)
    violation = Violation("forbidden match", "", got, steps=steps, pattern=re.compile(pattern))
    found = matches_of(violation, output, None if text is output else text)
    return [f"{text[: m.start]}<{text[m.start : m.end]}>{text[m.end :]}" for m in found]


@pytest.mark.parametrize(
    ("pattern", "got", "output", "steps", "expected"),
    [
        ("b\nc", "b\nc", "\ufeffa\r\nb\r\nc\r\n", (), "\ufeffa\r\n<b\r\nc>\r\n"),
        ("(?m)^b", "b", ["ab", '\x01"\r\nb'], (), '["ab","\\u0001\\"\\r\\n<b>"]'),
        ("^k", "k", {"a": 1, "key": 2}, (), '{"a":1,"<k>ey":2}'),
        ('a":1', 'a":1', {"a": 1}, (), '{"<a":1>}'),
        ("x", "x", {"a": ["x", {}], "b": [[], "x"]}, ("b", 1), '{"a":["x",{}],"b":[[],"<x>"]}'),
        ("2", "2", {"a": float("nan"), "b": 123}, ("b",), '{"a":NaN,"b":1<2>3}'),
        ("^.", "y", ["x", "y"], (), '["x","<y>"]'),
    ],
)
def test_the_offsets_are_those_of_the_text_as_written(pattern, got, output, steps, expected):
    assert marked(pattern, got, output, steps) == [expected]


@pytest.mark.parametrize("steps", [("c",), ("a", 1), ("b", 0), ("b", "c"), (0,), ("a", 0, "c")])
def test_a_place_that_the_json_lacks_has_no_match(steps):
    assert marked("x", "x", {"a": ["x"], "b": {}}, steps) == []
