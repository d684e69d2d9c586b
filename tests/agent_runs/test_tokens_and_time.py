"""A run's tokens, duration and order of calls are exact, or else unknown."""

import json
from itertools import permutations

import pytest

from eb_daemon.agent_runs.record import duration_of
from tests.support.rules import jsonl
from tests.support.transcripts import TRANSCRIPTS, inference_span, session_line, span

START, LATER = "2026-03-01T10:00:00Z", "2026-03-01T10:00:07Z"
SAID = {"role": "assistant", "content": "Done."}
USE = [{"type": "tool_use", "name": "look", "input": {}}]

# Each of these comes to 120 tokens.
CHAT = {
    "prompt_tokens": 100,
    "completion_tokens": 20,
    "prompt_tokens_details": {"cached_tokens": 60},
}
OPENAI = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
ANTHROPIC = {"input_tokens": 10, "output_tokens": 20}
ANTHROPIC |= {"cache_read_input_tokens": 60, "cache_creation_input_tokens": 30}
CAMEL = {"inputTokens": 10, "outputTokens": 20, "cacheReadInputTokens": 60}
BEDROCK = CAMEL | {"cacheWriteInputTokens": 30, "totalTokens": 120}
MODEL = CAMEL | {"cacheCreationInputTokens": 30, "thinkingTokens": 5}
GEMINI = {"promptTokenCount": 100, "candidatesTokenCount": 5, "totalTokenCount": 120}
CODEX = {"input_tokens": 100, "cached_input_tokens": 60, "output_tokens": 20}
GENAI = {"usage.input_tokens": "100", "usage.output_tokens": "20"}


def chat(usage, name="c", calls=False):
    message = SAID | ({"tool_calls": [{"name": "look"}]} if calls else {})
    fields = {"id": name, "created": 1772359200 + (not calls), "choices": [{"message": message}]}
    return {"object": "chat.completion", "usage": usage, **fields}


def response(usage, name="r", calls=False, **fields):
    output = [{"type": "function_call", "name": "look"}] if calls else []
    return {"object": "response", "id": name, "output": output, "usage": usage, **fields}


def anthropic(usage):
    return {"type": "message", **SAID, "stop_reason": "end_turn", "usage": usage}


def bedrock(usage, reason="end_turn"):
    fields = {"stopReason": reason, "usage": usage, "metrics": {"latencyMs": 1500}}
    return {"output": {"message": SAID}, **fields}


def gemini(usage, **fields):
    return {"candidates": [{"content": SAID}], "usageMetadata": usage, **fields}


def result(*models, **fields):
    return {"type": "result", "session_id": "s", "modelUsage": dict(enumerate(models)), **fields}


def reply(name, usage, ending="end_turn", content="Done.", model="m", **fields):
    line = session_line("assistant", content, ending, **fields)
    line["message"] |= {"id": name, "usage": usage, "model": model}
    return line


def codex(usage, *items, end="turn.completed"):
    return [
        *({"type": "thread.started", "thread_id": "t"}, {"type": "turn.started"}),
        *({"type": "item.completed", "item": item} for item in items),
        {"type": end, "usage": usage},
    ]


def gemini_cli(stats):
    return [{"type": "init", "session_id": "g"}, {"type": "result", "stats": stats}]


def summary(models=None, **tools):
    return {"stats": {"models": models, "tools": {"byName": tools}}}


def atif(*metrics, tool=None, **fields):
    step = {"source": "agent", "tool_calls": [{"function_name": tool}] if tool else []}
    steps = [step | {"metrics": each, "timestamp": START} for each in metrics]
    return {"schema_version": "ATIF-v1.7", "steps": steps, **fields}


def tool_span(name, start):
    time = str((1772359200 + start) * 10**9)
    return span("execute_tool", 9, {"tool.name": name}, startTimeUnixNano=time)


def asking(end, *names):
    parts = [{"type": "tool_call", "id": name, "name": name} for name in names]
    return span("chat", end, {"output.messages": [{"role": "assistant", "parts": parts}]})


PROMPT = session_line("user", "Go.", timestamp=START)
ASSISTANT = {"type": "assistant", "session_id": "s", "message": SAID}
TWICE = {"input_tokens": 200, "output_tokens": 40}
TOTALS = {"total_prompt_tokens": 400, "total_completion_tokens": 50, "total_cached_tokens": 9}

ONE_REPLY = {
    "chat completions": (lambda usage: [chat(usage)], CHAT),
    "responses": (lambda usage: [response(usage)], OPENAI),
    "anthropic": (lambda usage: [anthropic(usage)], ANTHROPIC),
    "bedrock": (lambda usage: [bedrock(usage)], BEDROCK),
    "gemini": (lambda usage: [gemini(usage)], GEMINI),
    "gemini's SDK": (
        lambda usage: [gemini(None, usage_metadata=usage)],
        {"total_token_count": 120},
    ),
    "batch": (lambda usage: [{"custom_id": "b", "response": {"body": chat(usage)}}], CHAT),
    "messages": (lambda usage: [{"messages": [SAID | {"usage": usage}]}], ANTHROPIC),
    "langchain": (
        lambda usage: [[{"type": "ai", "data": {"content": "", "usage_metadata": usage}}]],
        OPENAI | {"input_token_details": {"cache_read": 60}},
    ),
    "older langchain": (
        lambda usage: [
            [{"type": "ai", "content": "", "response_metadata": {"token_usage": usage}}]
        ],
        CHAT,
    ),
    "claude code": (lambda usage: [result(usage)], MODEL),
    "claude session": (lambda usage: [PROMPT, reply("a", usage)], ANTHROPIC),
    "codex": (codex, CODEX | {"reasoning_output_tokens": 5}),
    "gemini cli": (gemini_cli, {"total_tokens": 120, "input_tokens": 100, "output_tokens": 5}),
    "gemini cli's json": (lambda usage: [summary({"m": {"tokens": usage}})], {"total": 120}),
    "atif": (lambda usage: [atif(usage)], CHAT | {"cached_tokens": 60}),
}

TOKENS = {
    "a total with reasoning that its parts lack": ([chat(CHAT | {"total_tokens": 150})], [150]),
    "a chain": ([chat(CHAT, "a", calls=True), chat(CHAT), chat(CHAT, "d")], [240, 120]),
    "a chain with a gap": ([chat(None, "a", calls=True), chat(CHAT)], [None]),
    "a response logged twice": ([*[chat(CHAT, "a", calls=True)] * 2, chat(CHAT)], [240]),
    "two responses with one id": ([chat(CHAT, calls=True), chat(CHAT)], [None]),
    "chains side by side": (
        [
            *(response(OPENAI, "a", calls=True), response(TWICE, "b", calls=True)),
            *(response(OPENAI, name * 2, previous_response_id=name) for name in "ab"),
        ],
        [240, 360],
    ),
    "compaction": ([anthropic(ANTHROPIC | {"iterations": [TWICE, ANTHROPIC]})], [360]),
    "gemini's automatic calls": ([gemini(GEMINI, automaticFunctionCallingHistory=[SAID])], [None]),
    "a repeated message": ([[SAID | {"id": name, "usage": CHAT} for name in "aab"]], [240]),
    "a message without usage": ([[SAID, SAID | {"usage": CHAT}]], [None]),
    "a conversation's own count": ([{"messages": [SAID], "tokens": 7}], [7]),
    "claude code's running total": (
        [result(MODEL), result(MODEL, MODEL, MODEL), result(MODEL, MODEL, MODEL, num_turns=0)],
        [120, 240, 0],
    ),
    "claude code counts afresh": ([result(MODEL), result(MODEL, MODEL, usage=TWICE)], [120, 240]),
    "claude code's main loop alone": ([result(usage=ANTHROPIC)], [None]),
    "a reply in several lines": (
        [
            *(PROMPT, reply("a", {"input_tokens": 10, "output_tokens": 1}, None)),
            *(reply("a", ANTHROPIC, "tool_use", USE), reply("b", TWICE), reply("b", TWICE)),
            *(PROMPT, reply("c", ANTHROPIC)),
        ],
        [360, 120],
    ),
    "a reply saved before its end": ([PROMPT, reply("a", ANTHROPIC, None)], [None]),
    "claude code's own message": (
        [PROMPT, reply("a", ANTHROPIC), reply("b", None, model="<synthetic>")],
        [120],
    ),
    "a subagent's lines": ([PROMPT, reply("a", TWICE), reply("b", TWICE, isSidechain=True)], [480]),
    "a subagent's file": ([PROMPT, reply("a", TWICE, content=[USE[0] | {"name": "Task"}])], [None]),
    "a compacted turn": (
        [
            *(PROMPT, reply("a", TWICE, "tool_use", USE)),
            *(session_line("user", "So far", isCompactSummary=True), reply("b", TWICE)),
        ],
        [None],
    ),
    "codex's running total": ([*codex(CODEX), *codex(TWICE)], [120, 120]),
    "codex after a failed turn": ([*codex(None, end="turn.failed"), *codex(TWICE)], [None, None]),
    "codex's subagent": (codex(CODEX, {"type": "collab_tool_call", "tool": "spawn"}), [None]),
    "atif's totals": ([atif(CHAT, None, final_metrics=TOTALS)], [450]),
    "atif with a gap": ([atif(CHAT, None)], [None]),
    "atif's subagent": (
        [atif(CHAT, final_metrics=TOTALS, subagent_trajectories=[atif(CHAT)])],
        [240],
    ),
    "atif goes on": ([atif(CHAT, continued_trajectory_ref="b.json")], [None]),
    "an agent's span and its models'": (
        [span("invoke_agent", 3, GENAI), span("chat", 1, GENAI), span("chat", 2, GENAI)],
        [240],
    ),
    "an agent's span alone": ([span("invoke_agent", 3, GENAI)], [120]),
    "a span without usage": ([span("chat", 1, GENAI), span("chat", 2, {})], [None]),
    "a span with bad usage": ([span("chat", 1, GENAI | {"usage.input_tokens": "many"})], [None]),
    "a failed request": ([span("chat", 1, {}, status={"code": 2}), span("chat", 2, GENAI)], [120]),
    "a span sent twice": ([span("chat", 1, GENAI, spanId="a")] * 2, [120]),
    "one response in two spans": ([span("chat", 1, GENAI | {"response.id": "r"})] * 2, [120]),
    "nested spans": (
        [span("chat", 1, GENAI, parentSpanId="a"), span("chat", 2, GENAI, spanId="a")],
        [120],
    ),
    "openinference": (
        [
            inference_span("LLM", 1, {"llm.token_count.total": "120"}),
            inference_span(
                "LLM", 2, {f"llm.token_count.{key}": "5" for key in ("prompt", "completion")}
            ),
        ],
        [130],
    ),
}

SECONDS = {
    "chat completions": ([chat(CHAT, "a", calls=True), chat(CHAT)], None),
    "gemini": ([gemini(GEMINI, createTime=START)], None),
    "responses": (
        [
            response(OPENAI, "a", calls=True, created_at=100, completed_at=101),
            response(OPENAI, created_at=105, completed_at=109),
        ],
        9,
    ),
    "bedrock": ([bedrock(BEDROCK)], 1.5),
    "bedrock with a tool": ([bedrock(BEDROCK, "tool_use"), bedrock(BEDROCK)], None),
    "a conversation": ([{"messages": [SAID], "seconds": 2.5}], 2.5),
    "claude code": ([ASSISTANT | {"timestamp": START}, result(duration_ms=2500)], 2.5),
    "claude code's moments": ([ASSISTANT | {"timestamp": START}, result(duration_ms="x")], None),
    "claude session": ([PROMPT, reply("a", None, timestamp=LATER)], 7),
    "claude session without its prompt": ([reply("a", None, timestamp=LATER)], None),
    "an interrupted turn": (
        [PROMPT, reply("a", None, "tool_use", USE, timestamp=LATER), PROMPT],
        None,
    ),
    "gemini cli": (gemini_cli({"duration_ms": 2500}), 2.5),
    "gemini cli did not measure": (gemini_cli({"duration_ms": 0}), None),
    "atif": ([atif(CHAT, CHAT)], None),
    "spans": ([span("chat", 1, {}), span("invoke_agent", 4, {})], 4),
}

CALLS = [SAID | {"tool_calls": [{"name": name}]} for name in "ab"]
GEMINI_CALL = {"role": "model", "parts": [{"functionCall": {"name": "a"}}]}
GROUNDED = {"content": GEMINI_CALL, "groundingMetadata": {"webSearchQueries": ["q"]}}
ORDERS = {
    "gemini cli's json": ([summary(a={"count": 1}, b={"count": 1})], False),
    "gemini's grounding": ([{"candidates": [GROUNDED]}, gemini(None)], False),
    "atif's subagent": (
        [atif(CHAT, tool="a", subagent_trajectories=[atif(CHAT, tool="b")])],
        False,
    ),
    "spans that start together": (
        [tool_span("a", 1), tool_span("b", 1), span("invoke_agent", 9, {})],
        False,
    ),
    "a record with later calls": ([{"output": 1, "tool_calls": ["b"], "messages": CALLS}], False),
    "a record with earlier calls": ([{"output": 1, "tool_calls": ["a"], "messages": CALLS}], True),
    "a record's conversation": ([{"output": 1, "messages": CALLS}], True),
}


@pytest.mark.parametrize("name", ONE_REPLY)
def test_cached_and_reasoning_tokens_count_once(read, name):
    transcript, usage = ONE_REPLY[name]
    assert [run.tokens for run in read(jsonl(*transcript(usage)))] == [120]


@pytest.mark.parametrize("name", ONE_REPLY)
@pytest.mark.parametrize("bad", [None, "many", [1], True, -1, 0, 1.5, 10**30])
def test_malformed_usage_is_unknown_and_leaves_the_run_readable(read, name, bad):
    transcript, usage = ONE_REPLY[name]
    (sound,) = read(jsonl(*transcript(usage)))
    for damaged in (bad, dict.fromkeys(usage, bad)):
        (run,) = read(jsonl(*transcript(damaged)))
        assert (run.tokens, run.status, run.output) == (None, sound.status, sound.output)


@pytest.mark.parametrize("name", TOKENS)
def test_tokens_are_those_of_all_the_runs_replies(read, name):
    values, tokens = TOKENS[name]
    runs = read(jsonl(*values))
    assert all(run.status for run in runs)
    assert [run.tokens for run in runs] == tokens


@pytest.mark.parametrize("name", TRANSCRIPTS)
def test_a_transcript_without_usage_has_no_tokens_and_keeps_its_order(read, name):
    (run,) = read(jsonl(*TRANSCRIPTS[name]))
    assert (run.tokens, run.tool_calls_ordered) == (None, True)


@pytest.mark.parametrize("name", SECONDS)
def test_a_duration_is_stated_or_lies_between_the_runs_two_ends(read, name):
    values, seconds = SECONDS[name]
    (run,) = read(jsonl(*values))
    assert run.status
    assert duration_of(run) == seconds


@pytest.mark.parametrize(
    ("usages", "cost"),
    [
        ([{"cost": 0.1}, {"cost": 0.2}], 0.3),
        ([{"cost": 0}, {"cost": 0}], 0),
        ([{}, {"cost": 0.2}], None),
        ([{"cost": 0.1}, {"cost": {"total_cost": 1}}], None),
        ([{"cost": 1}, {"cost": 1, "cost_details": {"upstream_inference_cost": 5}}], 2),
        (
            [
                {"cost": 1},
                {"cost": 1, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}},
            ],
            7,
        ),
        ([{"cost": 1}, {"cost": 1, "is_byok": True}], None),
    ],
)
def test_openrouters_costs_add_up(read, usages, cost):
    (run,) = read(jsonl(chat(usages[0], "a", calls=True), chat(usages[1])))
    assert run.cost_usd == cost


@pytest.mark.parametrize("name", ORDERS)
def test_calls_are_ordered_only_if_the_source_orders_them(read, name):
    values, ordered = ORDERS[name]
    (run,) = read(jsonl(*values))
    assert (len(run.tool_calls), run.tool_calls_ordered) == (2, ordered)


@pytest.mark.parametrize(
    "spans", list(permutations([asking(1, "a", "b"), tool_span("c", 2), asking(3, "d")]))
)
def test_calls_in_spans_are_in_order_of_time(read, spans):
    (run,) = read(jsonl(*spans, span("invoke_agent", 9, {})))
    assert ([call.name for call in run.tool_calls], run.tool_calls_ordered) == ([*"abcd"], True)


@pytest.mark.parametrize(("count", "calls", "known"), [(3, 3, True), (10**9, 1, False)])
def test_gemini_clis_summary_has_as_many_calls_as_it_counts(read, count, calls, known):
    (run,) = read(json.dumps(summary(refund={"count": count})), "a.json")
    assert (len(run.tool_calls), run.tool_calls_recorded) == (calls, known)
