"""What each rule type passes and fails, and what a failure says."""

import math

import pytest

from tests.support.rules import jsonl

CONTRACT = {
    "type": "object",
    "required": ["team", "urgency"],
    "properties": {
        "team": {"enum": ["refunds", "shipping"]},
        "urgency": {"type": "integer", "minimum": 1, "maximum": 5},
    },
}


def gist(failure):
    return failure["at"], failure["expected"], failure["got"]


def test_a_schema_failure_says_where_what_was_expected_and_what_it_got(bench):
    outputs = [
        {"team": "refunds", "urgency": 2},
        {"team": "refunds", "urgency": 7},
        {"team": "sales", "urgency": 1},
        {"team": "refunds"},
        {"team": "refunds", "urgency": "2"},
        "Sorry, I cannot help.",
    ]
    good, *bad = bench.judge_outputs("json_schema", outputs, schema=CONTRACT)
    assert good is None
    assert list(map(gist, bad)) == [
        ("$.urgency", "1-5", 7),
        ("$.team", 'one of ["refunds","shipping"]', "sales"),
        ("$.urgency", "present", "missing"),
        ("$.urgency", "integer", "2"),
        ("$", "JSON", "Sorry, I cannot help."),
    ]
    assert bad[0]["message"] == "$.urgency: expected 1-5, got 7."


def test_a_subject_with_several_faults_is_one_failure_that_names_the_others(bench):
    outputs = [{"team": "x", "urgency": 9}, {"urgency": 9, "team": "x"}]
    for failure in bench.judge_outputs("json_schema", outputs, schema=CONTRACT):
        assert failure["at"] == "$.team"
        assert failure["message"].endswith("; also $.urgency (maximum).")


@pytest.mark.parametrize(
    "text",
    [
        '{"team": "refunds", "urgency": 2}',
        '```json\n{"team": "refunds", "urgency": 2}\n```',
        '\ufeff\r\n```JSON\r\n{"team": "refunds",\r\n"urgency": 2}\r\n```\r\n',
        '```\n{"team": "refunds", "urgency": 2, "note": "``` \u2028"}\n```',
        '```json {"team": "refunds", "urgency": 2}```',
        '~~~~\n{"team": "refunds", "urgency": 2}\n~~~~',
    ],
)
def test_text_is_parsed_also_inside_one_code_fence(bench, text):
    assert bench.passes("json_schema", [text], schema=CONTRACT) == [True]


def test_a_fence_among_prose_or_other_fences_is_not_json(bench):
    outputs = ["Here:\n```json\n{}\n```", "```\n{}\n```\n```\n{}\n```", "```json\n{}", ""]
    assert not any(bench.passes("json_schema", outputs, schema=True))


def test_a_schema_passes_no_number_that_is_not_finite(bench):
    outputs = [{"n": math.nan}, {"n": math.inf}, '{"n": 1e999}', {"n": None}]
    failures = bench.judge_outputs(
        "json_schema", outputs, schema={"properties": {"n": {"maximum": 3}}}
    )
    assert [failure and failure["got"] for failure in failures] == [
        "NaN",
        "Infinity",
        "Infinity",
        None,
    ]


def test_the_draft_is_the_one_that_the_schema_names(bench):
    schema = {
        "$schema": "http://json-schema.org/draft-04/schema#",
        "maximum": 3,
        "exclusiveMaximum": True,
    }
    assert bench.passes("json_schema", [2, 3], schema=schema) == [True, False]


def test_referenced_schemas_are_inputs_and_their_edits_count(bench):
    top = '{"$id": "https://example.invalid/s/top.json", "items": {"$ref": "parts/a%20b.yaml"}}'
    bench.write("schemas/top.json", top)
    part = bench.write("schemas/parts/a b.yaml", "minimum: 1\nmaximum: 5\n")
    (failure,) = bench.judge_outputs("json_schema", [[1, 6]], schema_path="../schemas/top.json")
    assert gist(failure) == ("$[1]", "1-5", 6)
    assert {access.path for access in bench.trace.accesses} == {
        str(bench.root / "schemas/top.json"),
        str(part),
    }
    part.write_text("minimum: 1\nmaximum: 6\n")
    assert bench.outcome().status == "passed"


def test_regex_requires_or_forbids(bench):
    outputs = ["Order AB-12 shipped", "order ab-12", {"id": "AB-7"}]
    assert bench.passes("regex", outputs, pattern=r"AB-\d+") == [True, False, True]
    assert all(bench.passes("regex", outputs, pattern=r"AB-\d+", ignore_case=True))
    failures = bench.judge_outputs("regex", outputs, pattern=r"AB-\d+", must_match=False)
    assert [failure and failure["got"] for failure in failures] == ["AB-12", None, "AB-7"]


def test_json_as_text_is_compact_with_its_characters_as_they_are(bench):
    assert bench.passes("regex", [{"a": ["é", 1]}], pattern=r'^\{"a":\["é",1\]\}$') == [True]


def test_length_counts_code_points_within_inclusive_bounds(bench):
    failures = bench.judge_outputs("length", ["a", "🙂é", "abc", "abcd", "\ud83dx"], min=2, max=3)
    assert [failure and gist(failure) for failure in failures] == [
        ("$", "2-3", 1),
        None,
        None,
        ("$", "2-3", 4),
        None,
    ]


def test_length_counts_tokens(bench):
    outputs = ["hello world", "hello world hello"]
    short, long = bench.judge_outputs("length", outputs, max=2, unit="tokens")
    assert short is None
    assert long["message"] == "Expected <= 2 tokens, got 3."


def test_required_fields_may_be_null_zero_or_false(bench):
    outputs = [
        {"a": None, "b": {"c": 0}, "d": [{"e": False}]},
        {"a": 1, "b.c": 1, "d": {"0": {"e": 1}}},
        {"a": 1, "b": "c", "d": []},
        7,
    ]
    failures = bench.judge_outputs("required_fields", outputs, fields=["a", "b.c", "d.0.e"])
    assert [failure and failure["at"] for failure in failures] == [None, None, "$.b.c", "$"]
    assert failures[2]["got"] == ["a"]
    assert "$.d[0].e is missing" in failures[2]["message"]


@pytest.mark.parametrize(
    ("output", "passes"),
    [
        *[(good, True) for good in (0, 1, 0.5, "0.5", " 1\n", "+.5", "1e-1", "```\n0.5\n```")],
        *[(bad, False) for bad in (-1, 1.01, True, False, None, [0], "", "1 of 1", "0_1", "٠")],
        *[(odd, False) for odd in (math.nan, "NaN", "nan", "true", '"1"')],
    ],
)
def test_numeric_range_takes_only_numbers(bench, output, passes):
    assert bench.passes("numeric_range", [output], min=0, max=1) == [passes]


def test_an_infinity_is_inside_no_open_range(bench):
    bench.write("n.jsonl", '1e999\n"1e999"\nInfinity\n1e308\n')
    assert bench.judge("numeric_range", files="n.jsonl", min=0).details["passed"] == 1


@pytest.mark.parametrize("limit", [2**53, 10**30])
def test_integers_compare_exactly(bench, limit):
    outputs = [limit, limit + 1, str(limit + 1)]
    assert bench.passes("numeric_range", outputs, max=limit) == [True, False, False]
    assert bench.passes("json_schema", outputs, schema={"maximum": limit}) == [True, False, False]


def test_every_match_of_select_must_pass_and_no_match_fails(bench):
    outputs = [
        {"l": [{"q": 1}, {"q": 2}]},
        {"l": [{"q": 1}, {"q": 0}]},
        {"l": []},
        '{"l":[{"q":3}]}',
    ]
    failures = bench.judge_outputs("numeric_range", outputs, select="l[*].q", min=1)
    assert [failure and failure["at"] for failure in failures] == [
        None,
        "$.l[1].q",
        "$.l[*].q",
        None,
    ]


@pytest.mark.parametrize("select", ["a[1]", "$.a[1]", "a[-1]", "$..[?@ == 'yes']", "['a'][1]"])
def test_select_reaches_into_lists_but_not_into_text(bench, select):
    outputs = [{"a": ["no", "yes"]}, {"a": "xy"}, {"a": {"1": "y"}}]
    assert bench.passes("regex", outputs, select=select, pattern="^y") == [True, False, False]


def calls(bench, runs, **fields):
    bench.write("runs.jsonl", jsonl(*({"output": "", "tool_calls": made} for made in runs)))
    failures = bench.judge("tool_call", runs="runs.jsonl", **fields).details["failures"]
    return [line not in [f["line"] for f in failures] for line in range(1, len(runs) + 1)]


def test_tool_names_match_whole(bench):
    names = ["refund", "mcp__shop__refund", "refund_all", "mcp__shop__no__refund", "x__refund"]
    runs = [[{"name": name, "arguments": {}}] for name in names] + [[], None]
    made = [True, True, False, False, False, False, False]
    assert calls(bench, runs, tool="refund") == made
    ruled_out = [False, False, True, False, False, True, True]
    assert calls(bench, runs, tool="refund", called=False) == ruled_out


def test_arguments_are_a_subset_in_whichever_shape_they_were_recorded(bench):
    full = {"order": {"id": 1, "lines": [2]}, "why": "late"}
    runs = [
        [{"name": "refund", "arguments": full}],
        [{"function": {"name": "refund", "arguments": '{"order": {"id": 1.0, "lines": [2]}}'}}],
        [{"name": "refund", "arguments": {}}, {"name": "refund", "input": full}],
        [{"name": "refund", "arguments": {"order": {"id": True, "lines": [2]}}}],
        [{"name": "refund", "arguments": {"order": {"id": 1, "lines": [2, 3]}}}],
        [{"name": "refund", "arguments": '{"order": '}],
        ["refund"],
    ]
    wanted = {"order": {"id": 1, "lines": [2]}}
    assert calls(bench, runs, tool="refund", arguments=wanted) == [True] * 3 + [False] * 4


@pytest.mark.parametrize(
    ("type", "fields", "line", "words"),
    [
        ("regex", {"files": "a", "pattern": "(a"}, 6, "not a regular expression"),
        ("regex", {"pattern": "a"}, 1, "nothing to look at"),
        ("regex", {"files": "a", "agent": "x", "pattern": "a"}, 6, "Keep one"),
        ("regex", {"files": [" "], "pattern": "a"}, 5, "must not be empty"),
        ("regex", {"files": "a", "select": "a[", "pattern": "a"}, 6, "not a JSONPath"),
        ("regex", {"files": "a", "last": 0, "pattern": "a"}, 6, "at least 1"),
        ("regex", {"files": "a", "allow_empty": "maybe", "pattern": "a"}, 6, "`true` or `false`"),
        ("json_schema", {"files": "a", "schema": {}, "check_formats": 2}, 7, "`true` or `false`"),
        ("length", {"files": "a"}, 1, "no bound"),
        ("length", {"files": "a", "min": 3, "max": 2}, 6, "is above `max`"),
        ("numeric_range", {"files": "a", "min": True}, 6, "a number"),
        ("required_fields", {"files": "a", "fields": []}, 6, "one or more"),
        ("tool_call", {"files": "a", "tool": "t"}, 5, "Use `runs`"),
        ("tool_call", {"runs": "a", "select": "a", "tool": "t"}, 6, "`select`"),
        ("json_schema", {"files": "a"}, 1, "no schema"),
        ("json_schema", {"files": "a", "schema": {}, "schema_path": "s"}, 7, "Keep one"),
        ("json_schema", {"files": "a", "schema": {"type": "text"}}, 6, "not valid at $.type"),
        ("json_schema", {"files": "a", "schema": {"$ref": "#/no"}}, 6, "does not exist"),
        ("json_schema", {"files": "a", "schema": {"$ref": "gone.json"}}, 6, "gone.json cannot be"),
        ("json_schema", {"files": "a", "schema": {"$ref": "urn:x:y"}}, 6, "nothing is fetched"),
        ("json_schema", {"files": "a", "schema": {"$schema": "urn:x:y"}}, 6, "draft 4, 6"),
        ("json_schema", {"files": "a", "schema_path": "."}, 6, "not a regular file"),
    ],
)
def test_a_wrong_rule_is_a_problem_on_its_line(bench, type, fields, line, words):
    bench.rule(type, **fields)
    project = bench.load()
    (problem,) = project.problems
    assert not project.checks
    assert (problem.severity, problem.path, problem.line) == (
        "error",
        "eval_checks/rule.yaml",
        line,
    )
    assert words in problem.message


@pytest.mark.parametrize("field", ["arguments: {amount: [.nan]}", "min_pass_rate: .nan"])
def test_a_number_that_is_not_finite_is_a_problem_on_its_line(bench, field):
    bench.rule("tool_call", runs="a", tool="refund", called=False)
    bench.append("eval_checks/rule.yaml", field)
    (problem,) = bench.load().problems
    assert (problem.severity, problem.line) == ("error", 8)
