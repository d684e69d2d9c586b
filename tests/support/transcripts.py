"""One run in every format: it calls `track_parcel`, is offered `refund`, and gives an answer."""

import json

ARGUMENTS = {"parcel": "P-9"}
ANSWER = '{"team": "shipping"}'
_ARGUMENTS = json.dumps(ARGUMENTS)

_CHAT_CALL = {
    "role": "assistant",
    "content": None,
    "tool_calls": [{"function": {"name": "track_parcel", "arguments": _ARGUMENTS}}],
}
_CHAT_ANSWER = {"role": "assistant", "content": [{"type": "text", "text": ANSWER}]}
_USE = [
    {"type": "text", "text": "Let me look."},
    {"type": "tool_use", "name": "track_parcel", "input": ARGUMENTS},
]
_SAY = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": ANSWER}]
_ASK = {"role": "user", "content": "Where is my parcel?"}
_OFFERED = {"tools": [{"type": "function", "name": "refund"}]}


def _gemini(call_key):
    return [
        {"role": "model", "parts": [{call_key: {"name": "track_parcel", "args": ARGUMENTS}}]},
        {"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"text": ANSWER}]},
    ]


def _said(text, **fields):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "role": "assistant", "content": content, **fields}


def _any_value(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(_any_value, value))}}
    if isinstance(value, dict):
        return {"kvlistValue": {"values": _attributes(value)}}
    return {"stringValue": value}


def _attributes(fields):
    return [{"key": key, "value": _any_value(value)} for key, value in fields.items()]


def span(operation, end, attributes, trace="t1", **fields):
    """An OTLP export of one span."""
    named = {f"gen_ai.{key}": value for key, value in attributes.items()}
    body = {
        "traceId": trace,
        "startTimeUnixNano": "1772359200000000000",
        "endTimeUnixNano": str((1772359200 + end) * 10**9),
        "attributes": _attributes({"gen_ai.operation.name": operation, **named}),
    }
    return {"resourceSpans": [{"scopeSpans": [{"spans": [body | fields]}]}]}


def _output(part):
    return [{"role": "assistant", "parts": [part]}]


_OTEL_ANSWER = _output({"type": "text", "content": ANSWER})
_OTEL_CALL = {"type": "tool_call", "id": "c", "name": "track_parcel", "arguments": ARGUMENTS}
_CODEX_CALL = {"id": "i", "type": "mcp_tool_call", "server": "post", "tool": "track_parcel"}

TRANSCRIPTS = {
    "chat messages": [{"messages": [_ASK, _CHAT_CALL, {"role": "tool"}, _CHAT_ANSWER], **_OFFERED}],
    "bare message list": [[_ASK, _CHAT_CALL, _CHAT_ANSWER]],
    "chat completions": [
        {
            "object": "chat.completion",
            "id": f"c{n}",
            "created": n,
            "choices": [{"message": message}],
        }
        for n, message in enumerate((_CHAT_CALL, _CHAT_ANSWER), 1772359200)
    ],
    "responses": [
        {
            "object": "response",
            "id": "r1",
            "status": "completed",
            "output": [{"type": "function_call", "name": "track_parcel", "arguments": _ARGUMENTS}],
            **_OFFERED,
        },
        {
            "object": "response",
            "id": "r2",
            "previous_response_id": "r1",
            "output": [{"type": "reasoning"}, _said("Found.", phase="commentary"), _said(ANSWER)],
        },
    ],
    "anthropic messages": [
        {"messages": [_ASK, *({"role": "assistant", "content": part} for part in (_USE, _SAY))]}
    ],
    "anthropic responses": [
        {"type": "message", "role": "assistant", "content": _USE, "stop_reason": "tool_use"},
        {"type": "message", "role": "assistant", "content": _SAY, "stop_reason": "end_turn"},
    ],
    "gemini contents": [{"contents": _gemini("functionCall")}],
    "gemini responses from the Python SDK": [
        {"candidates": [{"content": content, "finish_reason": "STOP"}], "prompt_feedback": None}
        for content in _gemini("function_call")
    ],
    "claude code": [
        {"type": "system", "subtype": "hook_response", "session_id": "s", "output": "hello"},
        {"type": "system", "subtype": "init", "session_id": "s", "tools": ["refund"]},
        {"type": "assistant", "session_id": "s", "message": {"content": _USE}},
        {"type": "something_new"},
        {"type": "result", "session_id": "s", "result": ANSWER, "total_cost_usd": 0.25},
    ],
    "codex": [
        {"type": "thread.started", "thread_id": "t"},
        {"type": "turn.started"},
        {"type": "error", "message": "Reconnecting"},
        {"type": "item.started", "item": _CODEX_CALL | {"arguments": ARGUMENTS}},
        {"type": "item.completed", "item": _CODEX_CALL | {"arguments": ARGUMENTS}},
        {"type": "item.completed", "item": {"id": "j", "type": "agent_message", "text": ANSWER}},
        {"type": "turn.completed"},
    ],
    "otel, the agent's span first": [
        span("invoke_agent", 9, {"output.messages": json.dumps(_OTEL_ANSWER)}),
        span("chat", 1, {"output.messages": _output(_OTEL_CALL)}),
        span("execute_tool", 2, {"tool.name": "track_parcel", "tool.call.id": "c"}),
    ],
    "otel without an agent's span": [
        span("execute_tool", 2, {"tool.name": "track_parcel", "tool.call.arguments": _ARGUMENTS}),
        span("chat", 3, {"output.messages": _OTEL_ANSWER}),
    ],
    "atif": [
        {
            "schema_version": "ATIF-v1.6",
            "agent": {"name": "desk"},
            "steps": [{"source": "agent", "message": ANSWER}, {"source": "user", "message": "Ta."}],
            "subagent_trajectories": [
                {
                    "steps": [
                        {"tool_calls": [{"function_name": "track_parcel", "arguments": ARGUMENTS}]}
                    ]
                }
            ],
        }
    ],
}
