"""Finds an agent's final message when its output is a stream of JSON events.

Tools' arguments and results are in the stream too, and a file that the agent read can say anything.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from eb_daemon.kinds.judge.answer import last_answer, parse_json

_EVENT_TYPES = {
    *("system", "assistant", "user", "result"),  # claude
    *("thread.started", "turn.started", "turn.failed", "item.started", "item.completed"),  # codex
    *("init", "message", "tool_use", "tool_result"),  # gemini
    *("step_start", "step_finish", "text", "error"),  # opencode
    *(
        "session",
        "message_start",
        "message_end",
        "tool_execution_start",
        "tool_execution_end",
    ),  # pi
}

Event = dict[str, Any]
_CUT_OFF: Event = {"type": "cut off"}


class Reply(NamedTuple):
    text: str
    failure: str | None = None
    """The error that the stream ended on. Some agents exit with 0 all the same."""


def final_reply(output: str) -> Reply:
    """The last message of a stream, or all of an output that is not one."""
    whole = parse_json(output)
    if isinstance(whole, dict) and "score" not in whole and _text(whole, "response"):
        return Reply(whole["response"])  # gemini's `--output-format json`
    events = [item for item in (whole if isinstance(whole, list) else [whole]) if _is_event(item)]
    prose: list[str] = []
    if not events and '"type"' in output:
        for line in output.split("\n"):
            if not (line.lstrip().startswith("{") and '"type"' in line):
                prose.append(line)
            elif _is_event(item := parse_json(line)):
                events.append(item)
                prose.clear()
            elif item is None:
                events.append(_CUT_OFF)
            else:
                prose.append(line)
    # A verdict after the last event shows that the events were only quoted.
    is_stream = any(event["type"] in _EVENT_TYPES for event in events)
    return _reply(events) if is_stream and not last_answer("\n".join(prose)) else Reply(output)


def _is_event(item: object) -> bool:
    return isinstance(item, dict) and isinstance(item.get("type"), str) and "score" not in item


def _reply(events: Iterable[Event]) -> Reply:
    parts: list[str] = []
    failure = None
    for event in events:
        if event is _CUT_OFF:
            parts = []  # It may have been the final message, so what came before is not.
        match event:
            case {"type": "result", "status": "error"} | {"type": "turn.failed" | "error"}:
                failure = _complaint(event) or failure or "an error"
            case {"type": "result", "status": "success"} | {"type": "turn.completed"}:
                failure = None
            case {"type": "result"}:
                failed = event.get("is_error") or event.get("subtype", "success") != "success"
                parts = [_text(event, "result")]
                failure = (parts[0] or _text(event, "subtype") or "an error") if failed else None
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                parts, failure = [text], None
            case {"type": "text", "part": {"text": str(text)}}:
                parts, failure = [text], None
            case {"type": "message", "role": "assistant", "content": str(text)}:
                parts.append(text)
                failure = None
            case {"type": "tool_use", "tool_name": _}:
                parts = []  # What gemini said before it called a tool was not its final message.
            case {"type": "message_end", "message": {"role": "assistant"} as message}:
                parts, failure = _pi_message(message)
    return Reply("".join(parts), failure)


def _pi_message(message: Event) -> tuple[list[str], str | None]:
    if message.get("stopReason") in ("error", "aborted"):
        return [], _text(message, "errorMessage") or message["stopReason"]
    content = message.get("content")
    if not isinstance(content, list):
        return [_text(message, "content")], None
    return [_text(block, "text") for block in content if _text(block, "type") == "text"], None


def _complaint(event: Event) -> str:
    places = (("error", "data", "message"), ("error", "message"), ("message",), ("error",))
    return next(filter(None, (_text(event, *place) for place in places)), "")


def _text(value: object, *keys: str) -> str:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else ""
