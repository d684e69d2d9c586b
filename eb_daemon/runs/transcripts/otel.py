"""OpenTelemetry GenAI spans as OTLP JSON: each trace is a run.

Nothing marks the end of a trace, and its spans come in any order. So each line gives the runs of
the traces that it touches as they now stand, under keys that replace what earlier lines gave.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from eb_daemon.runs.jsontext import Unreadable, parse
from eb_daemon.runs.record import Entry, Run, ToolCall, read_time
from eb_daemon.runs.transcripts.parts import Fields, Format, call, mapping, mappings, text

_MODEL_CALLS = ("chat", "generate_content", "text_completion")


@dataclass(slots=True)
class _Trace:
    calls: dict[str | int, ToolCall] = field(default_factory=dict)
    output: str | None = None
    output_rank: tuple[bool, int] = (False, -1)
    """An agent's output beats a model's, and a later one an earlier: subagents end first."""
    agent: str | None = None
    status_rank: tuple[bool, int] = (False, -1)
    status: str = "running"
    start: int = 0
    end: int = 0


class Otel(Format):
    def __init__(self) -> None:
        self._traces: dict[str, _Trace] = {}
        self._salt = os.urandom(8)  # Part of a trace in another file must not replace this part.

    def read(self, value: Fields, line: int) -> Iterable[Entry] | None:
        if not value.keys() & {"resourceSpans", "resource_spans"}:
            return None
        touched = {}
        for span in _spans(value):
            attributes = _pairs(mappings(span, "attributes"))
            if text(attributes, "gen_ai.operation.name"):
                name = text(span, "traceId", "trace_id")
                touched[name] = self._traces.setdefault(name, _Trace())
                _add(touched[name], span, attributes)
        return [
            Entry(_run(name, trace), line, hash((self._salt, name)))
            for name, trace in touched.items()
        ]


def _spans(value: Fields) -> Iterator[Fields]:
    for resource in mappings(value, "resourceSpans", "resource_spans"):
        for scope in mappings(resource, "scopeSpans", "scope_spans"):
            yield from mappings(scope, "spans")


def _add(trace: _Trace, span: Fields, attributes: Fields) -> None:
    operation = attributes["gen_ai.operation.name"]
    start, end = _nanoseconds(span, "startTimeUnixNano"), _nanoseconds(span, "endTimeUnixNano")
    trace.start, trace.end = min(trace.start or start, start or trace.start), max(trace.end, end)
    if operation == "execute_tool":
        named = {"gen_ai.tool.name": text(span, "name").partition(" ")[2], **attributes}
        made = call(named, "gen_ai.tool.name", "gen_ai.tool.call.arguments")
        _note(trace, text(attributes, "gen_ai.tool.call.id"), made)
    elif operation == "invoke_agent" or operation in _MODEL_CALLS:
        messages = _messages(attributes)
        for part in (part for message in messages for part in mappings(message, "parts")):
            if part.get("type") == "tool_call":
                _note(trace, text(part, "id"), call(part, "name", "arguments"))
        # An agent lists its turns, where a model lists alternatives.
        by_agent = operation == "invoke_agent"
        parts = mappings(messages[-1 if by_agent else 0], "parts") if messages else []
        rank = (by_agent, end)
        if messages and rank >= trace.output_rank:
            trace.output_rank = rank
            trace.output = "".join(text(p, "content") for p in parts if p.get("type") == "text")
        if rank >= trace.status_rank:
            trace.status_rank = rank
            trace.agent = text(attributes, "gen_ai.agent.name") or None
            inside = not by_agent and text(span, "parentSpanId", "parent_span_id")
            waits = bool(inside) and any(part.get("type") == "tool_call" for part in parts)
            code = mapping(span, "status").get("code")
            failed = code in (2, "STATUS_CODE_ERROR") or "error.type" in attributes
            trace.status = "error" if failed else "running" if waits else "success"


def _note(trace: _Trace, call_id: str, made: ToolCall) -> None:
    """A call shows in the model's message and as a span; either may lack the arguments."""
    key = call_id or len(trace.calls)
    if key not in trace.calls or made.arguments is not None:
        trace.calls[key] = made


def _run(name: str, trace: _Trace) -> Run:
    times = {"start": trace.start or None, "end": trace.end or None}
    return Run(
        trace.output,
        id=name or None,
        agent=trace.agent,
        status=trace.status,
        tool_calls=tuple(trace.calls.values()),
        started_at=read_time(times, "start"),
        finished_at=read_time(times, "end"),
    )


def _messages(attributes: Fields) -> list[Fields]:
    key = "gen_ai.output.messages"
    if not isinstance(attributes.get(key), str):
        return mappings(attributes, key)
    try:
        messages = parse(attributes[key])
    except Unreadable as fault:
        raise Unreadable(f"has a `{key}` that {fault.message}") from None
    return mappings({key: messages}, key)


def _nanoseconds(span: Fields, key: str) -> int:
    time = _integer(span.get(key) or 0)
    if not isinstance(time, int) or not 0 <= time < 1 << 64:
        raise Unreadable(f"has a span whose `{key}` is not a time")
    return time


def _pairs(pairs: list[Fields]) -> Fields:
    return {text(pair, "key"): _plain(mapping(pair, "value")) for pair in pairs}


def _plain(value: Fields) -> Any:
    if "arrayValue" in value:
        return [_plain(item) for item in mappings(mapping(value, "arrayValue"), "values")]
    if "kvlistValue" in value:
        return _pairs(mappings(mapping(value, "kvlistValue"), "values"))
    return _integer(value["intValue"]) if "intValue" in value else next(iter(value.values()), None)


def _integer(value: Any) -> Any:
    """OTLP writes 64-bit integers as text."""
    try:
        return int(value) if isinstance(value, str) else value
    except ValueError:
        return value
