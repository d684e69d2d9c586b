"""One subject, as a rubric's grader or a predicate's function is given it."""

import json
from typing import Any, Literal

import msgspec

from eb_daemon.agent_runs.evaluation.definition import SubjectsDefinition
from eb_daemon.agent_runs.record import TIMES, AgentRun, BrokenRecord, duration_of
from eb_daemon.agent_runs.selection import NotSelected, as_one, selected, start_of
from eb_daemon.fs.read import digest

View = Literal["graded", "record"]
"""Its input, output and calls, or all that is known of it."""


class Subject(msgspec.Struct, frozen=True, array_like=True, gc=False):
    id: str
    path: str
    line: int
    digest: str
    """Of its content, or of its fault."""
    output: str | None = None
    """The start of it."""
    output_digest: str = ""
    content: bytes = b""
    """As JSON, if it was asked for."""
    fault: str | None = None
    """Why it fails, or is an error, without being judged."""
    is_error: bool = False


def faulty(name: str, path: str, line: int, why: str, *, is_error: bool = False) -> Subject:
    return Subject(name, path, line, digest(why.encode()), fault=why, is_error=is_error)


def subject_of(
    run: AgentRun,
    name: str,
    path: str,
    line: int,
    definition: SubjectsDefinition,
    view: View,
    **more: Any,
) -> Subject:
    if isinstance(run, BrokenRecord):
        return faulty(name, path, line, run.output)
    try:
        output = as_one(selected(run, definition.extract, definition.select))
    except NotSelected as fault:
        return faulty(name, path, line, str(fault))
    if view == "graded" and output is None:
        return faulty(name, path, line, "There is no output to grade.")
    fields = _graded(run, output) if view == "graded" else _record(run, output) | more
    # Stored grades go by its digest, so this form must stay.
    content = json.dumps(fields, ensure_ascii=False, separators=(",", ":")).encode()
    return Subject(name, path, line, digest(content), start_of(output), digest_of(output), content)


def digest_of(output: Any) -> str:
    """The same for an output and for a copy of it in a table's cell."""
    if type(output) is str:
        text = output.replace("\r\n", "\n").strip()
        try:
            output = json.loads(text)
        except (ValueError, RecursionError):
            return digest(text.encode())[:16]
    return digest(json.dumps(output, sort_keys=True).encode())[:16]


def _graded(run: AgentRun, output: Any) -> dict[str, Any]:
    fields = {} if run.input is None else {"input": run.input}
    if run.tool_calls or run.tool_calls_recorded:
        fields["tool_calls" if run.tool_calls_recorded else "some_tool_calls"] = _calls(run)
    return fields | {"output": output}


def _record(run: AgentRun, output: Any) -> dict[str, Any]:
    """Without `tool_calls` where they are unknown, so that no predicate passes for want of one."""
    names = "id", "agent", "status", "input", "tool_calls_recorded", "cost_usd", "tokens", *TIMES
    fields = {name: getattr(run, name) for name in names}
    fields |= {"tool_calls": _calls(run)} if run.tool_calls_recorded else {}
    return fields | {"output": output, "seconds": duration_of(run)}


def _calls(run: AgentRun) -> list[dict[str, Any]]:
    return [{"name": call.name, "arguments": call.parsed_arguments} for call in run.tool_calls]
