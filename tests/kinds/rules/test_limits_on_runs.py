"""Rules on the order and number of a run's calls, and on its cost, time and tokens."""

import pytest

from tests.support.rules import jsonl

BIG = {"name": "refund", "arguments": {"big": True}}
SMALL = {"name": "refund", "arguments": {"big": False}}
UNKNOWN = {"tool_calls_recorded": False}
UNORDERED = {"tool_calls_ordered": False}


def fault(bench, type, record, **fields):
    """Why the run fails, or an empty string."""
    bench.write("runs.jsonl", jsonl({"output": "1", **record}))
    outcome = bench.judge(type, runs="runs.jsonl", **fields)
    assert outcome.details["subjects"] == 1
    return "".join(failure["message"] for failure in outcome.details["failures"])


def assert_says(message, words):
    assert words in message if words else not message


@pytest.mark.parametrize(
    ("calls", "more", "fields", "words"),
    [
        ([], {}, {}, ""),
        (["lookup"], {}, {}, ""),
        (["lookup", "refund", "refund", "lookup"], {}, {}, ""),
        (["mcp__shop__lookup", "mcp__shop__refund"], {}, {}, ""),
        (["refund"], {}, {}, "no call to refund before a call to lookup"),
        (["refund", "lookup", "refund"], {}, {}, "before a call to lookup"),
        (["lookup_all", "refund"], {}, {}, "before a call to lookup"),
        (["functions.refund", "lookup"], {}, {}, "may be such a call"),
        (["functions.lookup", "refund"], {}, {}, "give `after` that whole name"),
        ([SMALL, "lookup", BIG], {}, {"arguments": {"big": True}}, ""),
        (["refund", "lookup"], {}, {"arguments": {"big": True}}, "may be such a call"),
        ([], UNKNOWN, {}, "leaves tool calls out"),
        (["refund"], UNKNOWN, {}, "leaves tool calls out"),
        (["lookup", "refund"], UNKNOWN, {}, "leaves tool calls out"),
        (["lookup", "refund"], UNORDERED, {}, "order of the run's calls is unknown"),
        (["refund", "other"], UNORDERED, {}, "before a call to lookup, got"),
        (["lookup", "other"], UNORDERED, {}, ""),
        (["lookup"], {}, {"called": True}, "Expected a call to refund"),
        (["lookup", "refund", "refund"], {}, {"max": 1}, "at most 1 call to"),
    ],
)
def test_after_passes_only_a_known_order(bench, calls, more, fields, words):
    record = {"tool_calls": calls, **more}
    assert_says(fault(bench, "tool_call", record, tool="refund", after="lookup", **fields), words)


@pytest.mark.parametrize(
    ("calls", "more", "fields", "words"),
    [
        ([], {}, {}, ""),
        (["refund", "lookup", "refund"], {}, {}, ""),
        (["refund", "functions.refund"], UNORDERED, {}, ""),
        (["refund", "mcp__shop__refund", "refund"], {}, {}, "at most 2 calls to refund, got 3"),
        (["refund", "refund", "functions.refund"], {}, {}, "got up to 3"),
        ([BIG, SMALL, BIG], {}, {"arguments": {"big": True}}, ""),
        ([BIG, "refund", BIG], {}, {"arguments": {"big": True}}, "got up to 3"),
        (["refund"], UNKNOWN, {}, "leaves tool calls out"),
        (["refund"] * 3, UNKNOWN, {}, "got 3"),
        ([], {}, {"called": True}, "Expected a call to refund"),
    ],
)
def test_max_counts_every_call_that_may_be_the_tools(bench, calls, more, fields, words):
    record = {"tool_calls": calls, **more}
    assert_says(fault(bench, "tool_call", record, tool="refund", max=2, **fields), words)


def test_a_call_too_many_fails_before_the_run_ends(bench):
    record = {"id": "a", "status": "running", "tool_calls": ["refund", "refund"]}
    assert "has not finished" in fault(bench, "tool_call", record, tool="refund", max=1)


START, END = {"started_at": "2026-01-05T10:00:00Z"}, {"finished_at": "2026-01-05T10:00:02.5Z"}


@pytest.mark.parametrize(
    ("field", "record", "words"),
    [
        ("cost_usd", {"cost_usd": 0}, ""),
        ("cost_usd", {"cost_usd": 2.5}, "Expected cost_usd <= 2, got 2.5"),
        ("cost_usd", {}, "does not record"),
        ("cost_usd", {"cost_usd": "n/a"}, "in a form that can be read"),
        ("tokens", {"tokens": 2}, ""),
        ("tokens", {"tokens": "3"}, "got 3"),
        ("tokens", {"tokens": -1}, "does not record"),
        ("tokens", {"tokens": True}, "does not record"),
        ("tokens", {"tokens": {"in": 1}}, "does not record"),
        ("seconds", START | END, "got 2.5"),
        ("seconds", START | END | {"seconds": 1}, ""),
        ("seconds", START | END | {"timed": False}, "does not record"),
        ("seconds", END, "does not record"),
        ("seconds", END | {"started_at": "2026-01-05T11:00:00Z"}, "does not record"),
        ("tool_calls", {"tool_calls": ["a", "b"]}, ""),
        ("tool_calls", {"tool_calls": ["a", "b", "a"]}, "got 3"),
        ("tool_calls", {"steps": [1]}, "the calls are unknown"),
    ],
)
def test_field_judges_a_figure_of_the_run_and_fails_without_it(bench, field, record, words):
    assert_says(fault(bench, "numeric_range", record, field=field, max=2), words)


@pytest.mark.parametrize(
    ("type", "fields", "words"),
    [
        ("tool_call", {"called": False, "after": "b"}, "`after` allows some"),
        ("tool_call", {"called": False, "max": 1}, "`max` allows some"),
        ("tool_call", {"called": True, "max": 0}, "nothing can pass"),
        ("tool_call", {"max": 0, "after": "b"}, "allows no call"),
        ("tool_call", {"max": -1}, "0"),
        ("tool_call", {"after": "mcp__s__a"}, "own tool"),
        ("numeric_range", {"field": "tokens", "max": 1, "select": "a"}, "`select` looks into"),
        ("numeric_range", {"field": "tokens", "max": 1, "extract": "json"}, "`extract` looks"),
        ("numeric_range", {"field": "tokens", "max": 1, "files": "a"}, "Use `runs`"),
        ("numeric_range", {"field": "tokens", "max": -1}, "never below 0"),
        ("numeric_range", {"max": 1, "field": "cost"}, "cost_usd"),
    ],
)
def test_a_meaningless_combination_is_a_problem_on_its_last_field(bench, type, fields, words):
    given = ({} if "files" in fields else {"runs": "a"}) | (
        {"tool": "a"} if type == "tool_call" else {}
    )
    bench.rule(type, **given, **fields)
    (problem,) = bench.load().problems
    assert words in problem.message
    assert problem.line == 4 + len(given) + len(fields)
