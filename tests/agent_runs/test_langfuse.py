"""Langfuse's traces and observations, in the shapes that it gives them out."""

import json

import pytest

from eb_daemon.agent_runs.formats.langfuse.observation import snake_case
from eb_daemon.agent_runs.record import duration_of
from tests.support.damage import variants
from tests.support.rules import jsonl


def observation(kind, second, parent="o0", **fields):
    times = dict.fromkeys(("startTime", "endTime"), f"2026-01-05T10:00:{second:02}.000Z")
    place = {"id": f"o{second}", "traceId": "t1", "parentObservationId": parent}
    return {"type": kind, "level": "DEFAULT", "output": None, **place, **times, **fields}


def generation(second, output, **fields):
    figures = {"usageDetails": {"total": 10}, "costDetails": {"total": 0.25}}
    return observation("GENERATION", second, output=output, **figures | fields)


def asks(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"role": "assistant", "content": None, "tool_calls": [{"function": function}]}


def tool(second, name, given=None, **fields):
    return observation("TOOL", second, name=name, input=given, **fields)


def trace(*observations, **fields):
    own = {"id": "t1", "timestamp": "2026-01-05T10:00:00.000Z", "htmlPath": "/t1"}
    return {**own, "output": "Done.", "observations": list(observations), **fields}


ROOT = observation("SPAN", 0, None, output="Done.", endTime="2026-01-05T10:00:09.000Z")
ANSWER = generation(8, {"role": "assistant", "content": "Sent."})
ASKED = generation(1, asks("lookup", id=7))
ROWS = [ANSWER, tool(3, "refund", {"sum": 5}), tool(2, "lookup", {"id": 7}), ASKED, ROOT]
IN_STRINGS = [
    row | {key: json.dumps(row[key]) for key in ("input", "output") if type(row.get(key)) is dict}
    for row in ROWS
]
OF_PAGE = {"id": "t1", "timestamp": "2026-01-05T10:00:00.000Z", "bookmarked": False}
OF_PAGE["public"] = False
EXPORTS = {
    "a trace of the API": [trace(*ROWS)],
    "a trace of the Python SDK": [snake_case(trace(*map(snake_case, ROWS)))],
    "a list of traces": [[trace(*ROWS)]],
    "an older download": [{"trace": OF_PAGE | {"output": '"Done."'}, "observations": IN_STRINGS}],
    "a download": [{"observations": IN_STRINGS, "scores": []}],
    "pages of observations": [{"data": ROWS[:2], "meta": {}}, {"data": ROWS[2:], "meta": {}}],
    "a list of observations": [ROWS],
    "observations, some twice": ROWS + ROWS[:2],
    "observations in blob storage": list(map(snake_case, IN_STRINGS)),
}


def calls(run):
    return [(made.name, made.parsed_arguments) for made in run.tool_calls]


@pytest.mark.parametrize("shape", EXPORTS)
@pytest.mark.parametrize(("name", "indent"), [("a.jsonl", None), ("a.json", 2)])
def test_every_export_of_a_trace_gives_the_same_run(read, shape, name, indent):
    (run,) = read("".join(json.dumps(each, indent=indent) + "\n" for each in EXPORTS[shape]), name)
    assert (run.id, run.status, run.output) == ("t1", "success", "Done.")
    assert calls(run) == [("lookup", {"id": 7}), ("refund", {"sum": 5})]
    assert run.tool_calls_recorded and run.tool_calls_ordered
    assert (run.tokens, run.cost_usd, duration_of(run)) == (20, 0.5, 9)


@pytest.mark.parametrize(
    "export",
    [
        trace(),
        trace("o1", "o2"),
        {"data": [trace("o1")], "meta": {"page": 1}},
        OF_PAGE | {"name": "", "tags": [], "output": "Done."},
        {"id": "t1", "timestamp": "2026-01-05", "html_path": "/t1", "output": "Done."},
    ],
)
def test_a_trace_without_observations_has_an_output_and_unknown_calls(bench, export):
    bench.write("a.jsonl", jsonl(export))
    assert bench.judge("regex", runs="a.jsonl", pattern="^Done").status == "passed"
    outcome = bench.judge("tool_call", runs="a.jsonl", tool="refund", called=False)
    assert "has no observations" in outcome.details["failures"][0]["message"]


def test_a_trace_with_calls_added_to_it_is_a_record(read):
    (run,) = read(jsonl(trace(tool_calls=["refund"])))
    assert (calls(run), run.tool_calls_recorded) == ([("refund", None)], True)


@pytest.mark.parametrize(
    "fields",
    [
        {"output": {"object": "chat.completion", "choices": [{"message": asks("a", x=1)}]}},
        {"output": {"index": 0, "message": asks("a", x=1)}},
        {"output": [asks("a", x=1)]},
        {"output": {"tool_calls": asks("a", x=1)["tool_calls"]}},
        {"output": {"type": "function_call", "name": "a", "arguments": '{"x": 1}'}},
        {"output": [{"type": "tool_use", "name": "a", "input": {"x": 1}}]},
        {"output": [{"toolCallId": "c", "toolName": "a", "input": '{"x": 1}'}]},
        {"toolCallNames": ["a"], "toolCalls": [json.dumps({"arguments": '{"x": 1}'})]},
        {"output": asks("a", x=1), "toolCallNames": ["a"]},
    ],
)
def test_a_call_is_found_in_a_generation(read, fields):
    (run,) = read(jsonl(trace(ROOT, generation(1, None) | fields)))
    assert calls(run) == [("a", {"x": 1})]


NAMED = {"metadata": {"attributes": {"gen_ai.tool.name": "lookup"}}}


@pytest.mark.parametrize(
    ("added", "expected"),
    [
        (tool(2, "lookup"), [{"id": 7}]),
        (tool(2, "lookup", {"input": {"id": 7}}), [{"id": 7}]),
        (tool(2, "lookup", {"args": [7], "kwargs": {}}), [{"id": 7}]),
        (tool(2, "lookup", {"args": [], "kwargs": {"id": 7, "n": 1}}), [{"id": 7, "n": 1}]),
        (tool(2, "execute_tool lookup", {"id": 7}, **NAMED), [{"id": 7}]),
        (generation(2, ASKED["output"], parent="o1"), [{"id": 7}]),
        (generation(2, ASKED["output"]), [{"id": 7}, {"id": 7}]),
        (tool(2, "lookup", {"id": 8}), [{"id": 7}, {"id": 8}]),
    ],
)
def test_a_call_that_is_recorded_twice_counts_once(read, added, expected):
    (run,) = read(jsonl(trace(ROOT, ASKED, added)))
    assert calls(run) == [("lookup", arguments) for arguments in expected]


def test_calls_that_start_together_have_no_order(read):
    (run,) = read(jsonl(trace(ROOT, tool(2, "a"), tool(2, "b", id="other"))))
    assert not run.tool_calls_ordered


@pytest.mark.parametrize(
    ("export", "cause"),
    [
        (trace(ROOT, ANSWER), None),
        (trace(ROOT, generation(1, "Text.")), None),
        (trace(ROOT), "no observation of a model or a tool"),
        (trace(ROOT, generation(1, None)), "without the model's reply"),
        (trace(ROOT, generation(1, "Text."), observation("SPAN", 2)), 'may be a tool\'s, "o2"'),
        (trace(ROOT, ANSWER, observation("SPAN", 2, **NAMED)), 'names the tool "lookup"'),
        (trace(ROOT, ANSWER, observation("ROBOT", 2)), 'unknown type "ROBOT"'),
        (trace(ROOT, generation(1, {"x": {"toolUse": [1]}})), "calls in an unknown shape"),
        (trace(ANSWER, output=None), 'parent, "o0", is not in the file'),
        ([ANSWER], 'parent, "o0", is not in the file'),
        ([ANSWER | {"isRootObservation": True}], None),
        ([ROOT, ASKED], "may lack what followed"),
    ],
)
def test_calls_are_known_only_if_the_observations_would_show_them(read, export, cause):
    (run,) = read(jsonl(export))
    assert run.tool_calls_recorded == (cause is None)
    assert cause is None or cause in run.not_understood


@pytest.mark.parametrize(
    ("rows", "status", "output"),
    [
        ([ROOT | {"level": "ERROR"}, ANSWER], "error", "Done."),
        ([ROOT, tool(2, "a", level="ERROR"), ANSWER], "success", "Done."),
        ([ROOT | {"output": None}, ANSWER], "success", "Sent."),
        ([ROOT | {"output": None}, generation(1, None, level="ERROR")], "error", None),
    ],
)
def test_a_run_ends_as_its_root_does_or_else_its_last_reply(read, rows, status, output):
    assert [(run.status, run.output) for run in read(jsonl(*rows))] == [(status, output)]


def test_a_sum_that_lacks_a_part_is_unknown(read):
    (unpriced,) = read(jsonl(ROOT, ASKED | {"costDetails": {}, "totalCost": 0}, ANSWER))
    (partial,) = read(jsonl(ANSWER))
    assert (unpriced.tokens, unpriced.cost_usd) == (20, None)
    assert (partial.tokens, partial.cost_usd, duration_of(partial)) == (None, None, None)


def test_an_observation_without_a_trace_is_a_failing_subject(read):
    (run,) = read(jsonl(ANSWER | {"traceId": None}))
    assert "without a `traceId`" in run.output


def test_observations_join_their_traces_as_the_file_grows(bench):
    bench.write(
        "a.jsonl", jsonl(ROOT, ROOT | {"traceId": "t2"}, ANSWER | {"traceId": "t2"}, ANSWER)
    )
    assert bench.judge("tool_call", runs="a.jsonl", tool="x", called=False).details["passed"] == 2
    bench.append("a.jsonl", jsonl(tool(2, "x")))
    details = bench.outcome().details
    assert (details["subjects"], [each["subject"] for each in details["failures"]]) == (2, ["t1"])


@pytest.mark.parametrize("shape", ["a trace of the API", "an older download", "a download"])
def test_no_field_of_the_wrong_type_stops_the_reader(read, shape):
    for variant in variants(EXPORTS[shape]):
        read(jsonl(*variant))
