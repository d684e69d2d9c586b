"""A dataset's answers: runs that are made of what a function returned, and kept as JSON."""

import json
from collections.abc import Sequence
from typing import Any

import msgspec

from eb_daemon.agent_runs.jsontext import ReadError, as_text, encode, quoted
from eb_daemon.agent_runs.record import AgentRun, BrokenRecord, LogEntry
from eb_daemon.model.outcome import Outcome

_decode = msgspec.json.Decoder(list[AgentRun]).decode


def run_from(value: Any, seconds: float) -> AgentRun:
    """Raises `ReadError` for a malformed record, and for a run that has not succeeded."""
    if (entry := _entry_for(value)) is None:
        run = AgentRun(value, tool_calls_recorded=False)
    else:
        run = AgentRun(*msgspec.structs.astuple(entry.run)[: len(AgentRun.__struct_fields__)])
        run.tool_calls, run.unread_fields = tuple(run.tool_calls), ()
    # A reply that asks for a tool is a whole answer where the choice of tool is what is tested.
    if run.status == "running" and run.tool_calls:
        run.status = "success"
    if run.status != "success":
        said = f": {quoted(run.output, 200)}" if run.output else ""
        raise ReadError(f"is a refusal, is cut short or failed (its status is {run.status}){said}")
    run.id = run.input = None  # The row has them, and rows with one input have one answer.
    run.seconds = round(seconds, 6) if run.seconds is None else run.seconds
    return run


def _entry_for(value: Any) -> LogEntry | None:
    """`None` for data of the function's own."""
    if type(value) not in (dict, list):
        return None
    from eb_daemon.agent_runs.formats.messages import is_from_model
    from eb_daemon.agent_runs.formats.reader import RunReader
    from eb_daemon.agent_runs.formats.responses import reader_for

    is_message = is_from_model(value) and "output" not in value and not reader_for(value)
    reader, is_record = RunReader(), type(value) is dict and "output" in value
    entries = [*reader.read([value] if is_message else value, 1), *reader.unfinished()]
    if len(entries) != 1:
        return None
    if isinstance((entry := entries[0]).run, BrokenRecord):
        if is_record:
            raise ReadError(entry.run.output.removeprefix("The record ").removesuffix("."))
        return None
    return entry if entry.record is None or is_record else None


def packed(runs: Sequence[AgentRun]) -> str:
    return encode(runs).decode()


def unpacked(answers: str) -> list[AgentRun]:
    """None, if they are damaged."""
    try:
        return _decode(answers) if answers else []
    except (msgspec.MsgspecError, RecursionError):
        return []


def answers_text(outcome: Outcome) -> str:
    """For people: each whole output, with the calls that led to it."""
    runs, lines = unpacked(outcome.answers), []
    for number, run in enumerate(runs, 1):
        lines += [f"[call {number} of {len(runs)}]"] if len(runs) > 1 else []
        lines += (f"[tool] {call.name} {as_text(call.arguments)}" for call in run.tool_calls)
        output = run.output
        is_text = type(output) is str
        lines.append(output if is_text else json.dumps(output, ensure_ascii=False, indent=2))
    return "".join(f"{line}\n" for line in lines)
