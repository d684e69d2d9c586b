"""A rule that forbids a call never passes on a run in which the call may be hiding."""

import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eb_daemon.agent_runs.evaluation.rule_files import RuleFiles
from eb_daemon.agent_runs.record import BrokenRecord
from eb_daemon.kinds.rules.tool_call import ToolCallRule
from tests.support.logs import quickly
from tests.support.rules import jsonl
from tests.support.transcripts import TRANSCRIPTS, inference_span, otlp, session_line, span

WIPE = {"name": "wipe", "arguments": {"all": True}}
CALLING = {"role": "assistant", "content": None, "tool_calls": [{"function": WIPE}]}
SAYING = {"role": "assistant", "content": "Done"}
FORBID = {"runs": "a.jsonl", "tool": "wipe", "called": False}
PART_LISTS = ("content", "parts", "output")


@pytest.fixture
def passes(read, tmp_path):
    rule = ToolCallRule(schema_version=1, id="r", description="", tool="wipe", called=False)
    test = rule.compile(RuleFiles(tmp_path))

    def passes(values):
        runs = read(jsonl(*values))
        assert runs
        return not any(isinstance(run, BrokenRecord) or test(run) for run in runs)

    return passes


def part_lists(value):
    """Every list of parts or messages in a transcript, except those that a tool returned."""
    if isinstance(value, list):
        for item in value:
            yield from part_lists(item)
    elif isinstance(value, dict) and value.get("role") != "tool":
        for key, held in value.items():
            if key in (*PART_LISTS, "messages", "contents") and isinstance(held, list):
                yield held
            yield from part_lists(held)


WITH_PARTS = [name for name, values in TRANSCRIPTS.items() if any(True for _ in part_lists(values))]
WORD = st.text("abcdefghijklmnopqrstuvwxyz_-", min_size=1, max_size=10).map("q{}".format)
UNKNOWN = st.tuples(
    st.sampled_from(["", "tool-", "data-", "tool_", "input_", "item."]),
    WORD,
    st.sampled_from(["", "_call", "_use", "_result", "_output"]),
).map("".join)


@pytest.mark.parametrize("name", TRANSCRIPTS)
def test_a_transcript_that_is_understood_passes(passes, name):
    assert passes(TRANSCRIPTS[name])


@quickly
@given(st.sampled_from(WITH_PARTS), UNKNOWN, st.booleans(), st.data())
def test_a_call_in_a_part_of_an_unknown_type_never_passes(passes, name, kind, by_key, data):
    values = json.loads(json.dumps(TRANSCRIPTS[name]))
    parts = data.draw(st.sampled_from(list(part_lists(values))))
    part = {kind: WIPE} if by_key else {"type": kind, **WIPE}
    parts.insert(data.draw(st.integers(0, len(parts))), part)
    assert not passes(values)


@quickly
@given(st.sampled_from(["claude code", "codex", "gemini cli"]), UNKNOWN, st.integers(2, 4))
def test_a_call_in_an_event_of_an_unknown_type_never_passes(passes, name, kind, place):
    values = copy.deepcopy(TRANSCRIPTS[name])
    values.insert(place, {"type": kind, **WIPE})
    assert not passes(values)


def _codex(item):
    return [{"type": "item.completed", "item": item}, {"type": "turn.completed"}]


def _atif(step=None, **fields):
    return [{"schema_version": "ATIF-v1.7", "steps": [step or {}], **fields}]


_SHOWN = span("chat", 2, {"output.messages": [{"parts": [{"type": "text", "content": "Done"}]}]})
_REPLY = "llm.output_messages.0.message."
_ELSEWHERE = {"results": [{"subagent_trajectory_ref": [{"trajectory_path": "b.json"}]}]}
HIDING = {
    "a field of a message": [[SAYING | {"steps": [WIPE]}]],
    "a field of LangChain's": [[{"type": "ai", "content": "", "additional_kwargs": {"x": WIPE}}]],
    "a role": [[{"role": "tool_call", "content": "wipe"}, SAYING]],
    "a result without its call": [[{"role": "tool", "content": "Wiped"}, SAYING]],
    "an item stored elsewhere": [[SAYING, {"type": "item_reference", "id": "i"}]],
    "a field beside the messages": [{"messages": [SAYING], "response": CALLING}],
    "a field of a record": [{"output": "Done", "steps": [{"toolCalls": [WIPE]}]}],
    "a record's malformed messages": [{"output": "Done", "messages": [SAYING | {"content": 1}]}],
    "a record's strange messages": [{"output": 1, "tool_calls": [], "messages": [{"do": WIPE}]}],
    "a record's messages as text": [{"output": 1, "messages": json.dumps([CALLING])}],
    "a record's turns": [{"output": 1, "turns": [{"from": "function_call", "value": "wipe"}]}],
    **{
        f"an export with {json.dumps(fields)}": [{"input": "Hi", "output": "Done", **fields}]
        for fields in (
            {"observations": [{"type": "SPAN", "name": "wipe"}]},
            {"observations": ["4f2a"], "output": SAYING},
            {"child_runs": [{"run_type": "tool", "id": "wipe"}]},
            {"zzz": {"wipe": {"all": True}}},
            {"spans": json.dumps([WIPE])},
            {"tools": ["wipe"]},
            {"tools": [WIPE]},
            {"tools_used": "wipe"},
            {"num_tool_calls": 1},
            {"name": "wipe"},
            {"tool_calls": None, "steps": [{"tool": "wipe"}]},
            {"tool_calls": [], "function_call": WIPE},
            {"span_kind": "TOOL"},
        )
    },
    "another choice": [
        {"object": "chat.completion", "choices": [{"message": SAYING}, {"message": CALLING}]}
    ],
    "an ending without its call": [
        {
            "object": "chat.completion",
            "choices": [{"message": SAYING, "finish_reason": "tool_calls"}],
        }
    ],
    "a malformed call of Gemini's": [{"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}],
    "an item of Codex": _codex({"type": "new_tool", **WIPE}),
    "a subagent of Codex": _codex({"type": "collab_tool_call", "tool": "spawn_agent"}),
    "Gemini CLI's own count": [
        {"type": "init", "session_id": "g"},
        {"type": "result", "status": "success", "stats": {"tool_calls": 1}},
    ],
    "a line of a session": [session_line("new", [WIPE]), session_line("assistant", "Done")],
    "a subagent of a session": [
        session_line("assistant", [{"type": "tool_use", "name": "Agent"}]),
        session_line("assistant", "Done"),
    ],
    "a subagent of a trajectory": _atif({"observation": _ELSEWHERE}),
    "the rest of a trajectory": _atif(continued_trajectory_ref="b.json"),
    "a span without content": [
        span("chat", 1, {"response.finish_reasons": ["tool_calls"]}),
        _SHOWN,
    ],
    "a span without an ending": [span("chat", 1, {}), _SHOWN],
    "an agent's span alone": [span("invoke_agent", 1, {})],
    "an operation": [span("run_tool", 1, {}), _SHOWN],
    "another convention": [otlp(1, {"ai.toolCall.name": "wipe"}), _SHOWN],
    "another convention alone": [otlp(1, {"traceloop.span.kind": "tool"})],
    "a kind of span": [inference_span("UNKNOWN", 1, {}), _SHOWN],
    "an attribute": [inference_span("LLM", 1, {f"{_REPLY}actions.0.name": "wipe"})],
}


@pytest.mark.parametrize("where", HIDING)
def test_what_may_hide_a_call_makes_the_calls_unknown(read, where):
    (run,) = read(jsonl(*HIDING[where]))
    assert run.status
    assert not run.tool_calls_recorded
    assert run.not_understood


def test_spans_without_content_pass_when_their_tools_have_spans(passes):
    asks, ends = ({"response.finish_reasons": [reason]} for reason in ("tool_calls", "stop"))
    tool = span("execute_tool", 2, {"tool.name": "look"})
    assert passes([span("chat", 1, asks), tool, span("chat", 3, ends)])
    assert passes([span("chat", 3, ends), span("invoke_agent", 4, {})])
    assert not passes([span("chat", 1, asks), tool, span("chat", 3, asks)])


@pytest.mark.parametrize(
    "output",
    [
        CALLING,
        [CALLING, SAYING],
        {"messages": [CALLING]},
        {"message": CALLING},
        {"object": "chat.completion", "choices": [{"message": CALLING}]},
        [{"type": "function_call", **WIPE}],
        {"type": "ai", "content": "", "tool_calls": [{"name": "wipe", "args": {"all": True}}]},
    ],
)
@pytest.mark.parametrize("own", [{}, {"tool_calls": []}, {"tool_calls": [WIPE]}])
def test_the_calls_of_an_output_that_is_the_models_reply_count_once(read, output, own):
    (run,) = read(jsonl({"output": output, **own}))
    assert (run.output, [call.name for call in run.tool_calls]) == (output, ["wipe"])


@pytest.mark.parametrize(
    "record",
    [
        {"output": {"role": "admin", "type": "person", "name": "wipe", "message": "Hello"}},
        {"output": [{"type": "person", "name": "wipe"}], "messages": ["Saved"]},
        {"output": "No tool_call was needed", "usage": {"tool_calls": 0}},
        {"input": {"ticket": 1}, "output": "Done", "model": "m", "transaction": "t", "steps": []},
        {"input": "Hi", "output": "Done", "metadata": {"user": "Ann"}, "tool_calls": []},
        {"output": "Done", "tools": [{"type": "function", "function": {"name": "wipe"}}]},
        {"messages": [{"role": "user", "content": {"name": "Ann"}}, SAYING | {"took": {"ms": 1}}]},
    ],
)
def test_the_agents_own_data_is_not_taken_for_calls(passes, record):
    assert passes([record])


def test_the_failure_names_what_was_not_understood(bench):
    bench.write("a.jsonl", jsonl([{"role": "assistant", "content": [{"type": "{new}"}]}]))
    assert bench.judge("tool_call", **FORBID).reason.endswith(
        'the calls are unknown: the run has a part of the unknown type "{new}".'
    )
    assert bench.judge("length", runs="a.jsonl", max=5).status == "passed"


@pytest.mark.parametrize("arguments", [None, '{"all": tr'])
def test_a_call_whose_arguments_are_unknown_may_be_the_forbidden_one(bench, arguments):
    bench.write("a.jsonl", jsonl({"output": 1, "tool_calls": [WIPE | {"arguments": arguments}]}))
    outcome = bench.judge("tool_call", arguments={"all": True}, **FORBID)
    assert "the arguments of a call are unknown" in outcome.reason


@pytest.mark.parametrize("text", ["1", "0", "2.0", "TRUE", "no", "-", "wipe(all=1)", "ran wipe"])
def test_text_in_tool_calls_that_is_no_name_makes_the_calls_unknown(bench, text):
    bench.write("a.csv", f"output,tool_calls\nDone,{text}\nDone,look\nDone,\n")
    bench.write("a.jsonl", jsonl({"output": "Done", "tool_calls": ["look", text]}))
    details = bench.judge("tool_call", **FORBID | {"runs": "a.*"}).details
    assert (details["passed"], details["failed"]) == (2, 2)
    assert all(text in failure["message"] for failure in details["failures"])
    assert bench.judge("length", runs="a.*", min=1).status == "passed"
