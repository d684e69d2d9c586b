"""Run records: the quick way to read the usual ones, and the calls that others hold besides."""

from collections.abc import Sequence
from typing import Any

import msgspec

from eb_daemon.agent_runs.formats.base import Fields, add_new_calls, identity, mappings
from eb_daemon.agent_runs.formats.messages import is_from_model, read_messages, read_reply
from eb_daemon.agent_runs.formats.parts import is_call
from eb_daemon.agent_runs.formats.responses import reader_for
from eb_daemon.agent_runs.formats.signs import (
    check_other_fields,
    check_unread_fields,
    may_hold_calls,
    mentions_calls,
)
from eb_daemon.agent_runs.jsontext import ReadError
from eb_daemon.agent_runs.record import AgentRun, LogEntry, ToolCall, key_of, read_record

_CONVERSATIONS = ("messages", "contents")
_OWN_FIELDS = {*AgentRun.__struct_fields__, "store_format", "unfinished"} - {"input"}
_REPLY_KEYS = {
    "role",
    "type",
    "message",
    "choices",
    "candidates",
    "object",
    "stopReason",
    *_CONVERSATIONS,
}


class _Unstated(tuple[ToolCall, ...]):
    """No calls, in a record that has no `tool_calls` at all."""


class _PlainRecord(AgentRun, gc=False):
    """A record in the usual form decodes straight into this."""

    tool_calls: tuple[ToolCall, ...] = _Unstated()
    # Any value for one of these keeps it from decoding: it is more than a record, or is none.
    unread_fields: tuple[()] = ()
    object: None = None
    type: None = None
    messages: None = None
    contents: None = None
    function_call: None = None
    observations: None = None
    bookmarked: None = None
    html_path: None = None
    html_path_in_camel_case: None = msgspec.field(default=None, name="htmlPath")
    stop_reason: None = msgspec.field(default=None, name="stopReason")


_DECODE = msgspec.json.Decoder(_PlainRecord).decode
_DECODE_FIELDS = msgspec.json.Decoder().decode


def plain_records(lines: Sequence[bytes]) -> list[AgentRun] | None:
    """The lines' runs, if each is strict JSON, in the usual form, and holds no model's reply."""
    try:
        return _plain_records(lines)
    except (msgspec.MsgspecError, UnicodeDecodeError):
        return None


def _plain_records(lines: Sequence[bytes]) -> list[AgentRun] | None:
    runs: list[AgentRun] = list(map(_DECODE, lines))
    for run, line in zip(runs, lines, strict=True):
        if type(output := run.output) is dict:
            if not _REPLY_KEYS.isdisjoint(output) and _is_reply(output):
                return None
        elif type(output) is list and _is_reply(output):
            return None
        if type(run.tool_calls) is _Unstated:
            run.tool_calls = ()
            record = _DECODE_FIELDS(line)
            if mentions_calls(line):
                _check_for_calls(record, [], run)
            elif not _OWN_FIELDS.issuperset(record):
                check_unread_fields(record, _OWN_FIELDS, run)
    return runs


def record_entry(record: Fields, line: int) -> LogEntry:
    run = read_record(record)
    read = [key for key in _CONVERSATIONS if _is_conversation(record.get(key))]
    if _is_reply(run.output):
        read.append("output")
    for key in read:
        _add_calls(record[key], key, run)
    if "messages" not in read and _may_be_a_conversation(record.get("messages")):
        run.miss_calls("`messages` in a shape that is not known")
    if record.get("tool_calls") is None:
        _check_for_calls(record, read, run)
    elif record.get("function_call"):  # What OpenAI had before `tool_calls`, and still sends.
        check_other_fields({"function_call": record["function_call"]}, (), run)
    return LogEntry(run, line, key_of(run), record)


def _check_for_calls(record: Fields, read: list[str], run: AgentRun) -> None:
    """`read` names the fields whose calls the run has. A reply alone is not the whole run."""
    check_other_fields(record, (*read, "tools"), run)
    if not any(key in read for key in _CONVERSATIONS):
        check_unread_fields(record, _OWN_FIELDS, run)


def _is_conversation(value: Any) -> bool:
    return type(value) is list and any(is_from_model(item) or is_call(item) for item in value)


def _may_be_a_conversation(messages: Any) -> bool:
    """A record may also use that name for lines of its own log."""
    if type(messages) is str:
        return bool(mentions_calls(messages.encode()))
    return may_hold_calls(messages)


def _is_reply(value: Any) -> bool:
    """Whether an output is what a model's API returned, and not data of the agent's own."""
    if type(value) is not dict:
        return _is_conversation(value)
    return (
        is_from_model(value)
        or is_from_model(value.get("message"))
        or any(_is_conversation(value.get(key)) for key in _CONVERSATIONS)
        or reader_for(value) is not None
    )


def _add_calls(reply: Any, key: str, run: AgentRun) -> None:
    """The record's output stays as it is, and a reply that is malformed leaves that sound."""
    try:
        found = _run_in(reply)
    except ReadError as error:
        run.miss_calls(f"a field `{key}` that {error.message}")
        return
    known = len(run.tool_calls)
    add_new_calls(run, found.tool_calls)
    if len(run.tool_calls) > known:  # Only an account of all the calls gives their order.
        agrees = not known or [*map(identity, run.tool_calls)] == [*map(identity, found.tool_calls)]
        run.tool_calls_ordered &= agrees and found.tool_calls_ordered
    if found.not_understood:
        run.miss_calls(found.not_understood)


def _run_in(reply: Any) -> AgentRun:
    run = AgentRun(None)
    if type(reply) is list:
        if any(is_from_model(item) for item in reply):
            read_messages(mappings({"messages": reply}, "messages"), run)
        else:
            read_reply({"content": reply}, run)
    elif reader := reader_for(reply):
        return reader(reply).run
    elif is_from_model(reply) or is_from_model(reply.get("message")):
        read_messages([reply if is_from_model(reply) else reply["message"]], run)
    else:
        return _run_in(next(reply[k] for k in _CONVERSATIONS if _is_conversation(reply.get(k))))
    return run
