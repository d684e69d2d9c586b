"""Signs of a tool call in JSON that no reader understands."""

import re
from collections.abc import Container, Iterator
from typing import Any

from eb_daemon.agent_runs.formats.base import Fields
from eb_daemon.agent_runs.jsontext import quoted
from eb_daemon.agent_runs.record import AgentRun

_CALL = r"(?:ools?|unction)[-_]?(?:[cC]all|[uU]se|[iI]nvocation)|intermediate_steps"
_KINDS = ("type", "role", "from", "part_kind")
_CALL_WORD = re.compile(_CALL).search
_LOOSE_WORD = re.compile(r"^name$|tool|call|function|action|command", re.IGNORECASE).search
_CALL_KEY = re.compile(r"(?i:^name$|tool|call|function|command|(?<![a-z])action)|Action").search
_SPAN_KEY = re.compile(r"type|kind", re.IGNORECASE).search
_WITHOUT_CALLS = {"input", "inputs", "prompt", "messages", "tool_choice", "usage"}
"""What a run was given and what it used up. `messages` that may be more have their own test."""

mentions_calls = re.compile(_CALL.encode()).search
"""A quick test of JSON text, which finds everything that `holds_calls` does."""


def holds_calls(value: Any) -> bool:
    """Whether some maker's word for a call is a key or a kind. For data that may be anything."""
    return any(
        _CALL_WORD(item) if key in _KINDS and type(item) is str else _is_call_field(key, item)
        for key, item in _members(value)
    )


def may_hold_calls(value: Any) -> bool:
    """Whether anything is named as the fields of a call might be. For what is inside a message."""
    return holds_calls(value) or any(
        item and type(item) in (str, list, dict) and _LOOSE_WORD(key)
        for key, item in _members(value)
    )


def check_other_fields(fields: Fields, read: Container[str], run: AgentRun) -> None:
    """Make the run's calls unknown if one of the fields that were not `read` holds some."""
    for key, value in fields.items():
        if type(value) in (dict, list) and key not in read and holds_calls({key: value}):
            run.miss_calls(f"tool calls in the field {quoted(key)}, which is not read")
            return


def check_unread_fields(record: Fields, read: Container[str], run: AgentRun) -> None:
    """For a record that does not state its calls: it has none only if nothing else may hold them.

    Every tracing service has its own words for a call, so no list of words can rule one out.
    """
    for key, value in record.items():
        if value and key not in read and key not in _WITHOUT_CALLS and _may_be_calls(key, value):
            run.miss_calls(
                f"no `tool_calls`, and a field {quoted(key)} that may hold calls. "
                "List them in `tool_calls`, or write `[]` there for none"
            )
            return


def _may_be_calls(key: str, value: Any) -> bool:
    if key == "tools" and type(value) is list:
        return not all(map(_is_definition, value))
    if type(value) in (dict, list) or _CALL_KEY(key):
        return True
    return type(value) is str and bool(
        value.lstrip().startswith(("{", "[")) or (_SPAN_KEY(key) and _CALL_KEY(value))
    )


def _is_definition(tool: Any) -> bool:
    """Whether it is a tool that the model was offered, and not one that it used."""
    if type(tool) is not dict:
        return False
    if type(function := tool.get("function")) is dict:
        return "arguments" not in function
    return "description" in tool or "input_schema" in tool


def _is_call_field(key: str, value: Any) -> bool:
    return type(value) in (dict, list) and bool(value and _CALL_WORD(key))


def _members(value: Any) -> Iterator[tuple[str, Any]]:
    """The keys and values of every object in `value`, at any depth."""
    waiting = [value]
    while waiting:
        if type(value := waiting.pop()) is dict:
            yield from value.items()
            waiting += value.values()
        elif type(value) is list:
            waiting += value
