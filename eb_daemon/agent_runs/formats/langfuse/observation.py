"""What one observation says about its run."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from eb_daemon.agent_runs.formats.base import Fields, text
from eb_daemon.agent_runs.formats.endings import UNSHOWN_CALL, ending_of
from eb_daemon.agent_runs.formats.messages import is_from_model, read_messages, read_reply
from eb_daemon.agent_runs.formats.parts import is_call
from eb_daemon.agent_runs.formats.responses import reader_for
from eb_daemon.agent_runs.formats.signs import holds_calls
from eb_daemon.agent_runs.jsontext import ReadError, parse, quoted
from eb_daemon.agent_runs.record import (
    AgentRun,
    ToolCall,
    read_cost,
    read_count,
    read_name,
    read_time,
)

TYPES = {
    *("SPAN", "EVENT", "GENERATION", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR"),
    *("EMBEDDING", "GUARDRAIL"),
}
_TOOL_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
"""Attributes of OpenTelemetry, where the observation's own name is such as `execute_tool x`."""


class Observation(msgspec.Struct, gc=False):
    id: str
    parent: str | None
    """`None` for a root."""
    type: str
    run: AgentRun
    """Its share of the run. Only a root and a generation keep their output."""
    shows_calls: bool = False
    """It has a model's whole reply, and not just the text."""
    tool: str = ""
    """The tool that its attributes name. Some libraries have several spans for one call."""


def snake_case(fields: Fields) -> Fields:
    """The API writes `traceId`. The Python SDK and exports to blob storage write `trace_id`."""
    return {_snake_key(key): value for key, value in fields.items()}


@lru_cache(maxsize=256)
def _snake_key(key: str) -> str:
    return re.sub("(?<=[a-z])[A-Z]", lambda capital: f"_{capital[0].lower()}", key)


def decoded(value: Any) -> Any:
    """Several exports keep JSON inside strings."""
    if type(value) is str and value.lstrip().startswith(("{", "[", '"')):
        with suppress(ReadError):
            return parse(value)
    return value


def read_observation(fields: Fields) -> Observation:
    """`fields` are in snake case."""
    name, kind = read_name(fields, "id"), text(fields, "type")
    if not name:
        raise ReadError("has an observation without an `id`")
    is_root = fields.get("is_root_observation") is True
    parent = None if is_root else read_name(fields, "parent_observation_id")
    run = AgentRun(None if parent else fields.get("output"))
    observation = Observation(name, parent, kind, run)
    attributes = _object(_object(fields.get("metadata")).get("attributes"))
    observation.tool = next(filter(None, (text(attributes, key) for key in _TOOL_NAMES)), "")
    if kind == "GENERATION":
        _read_generation(fields, observation)
    elif kind == "TOOL":
        if tool := observation.tool or text(fields, "name"):
            run.tool_calls = (ToolCall(tool, _arguments(decoded(fields.get("input")))),)
        else:
            run.miss_calls(f"a tool's observation without a name, {quoted(name)}")
    elif kind not in TYPES:
        run.miss_calls(f"an observation of the unknown type {quoted(kind)}")
    if fields.get("level") == "ERROR":
        run.status = "error"
    _read_figures(fields, run)
    return observation


def _arguments(given: Any) -> Any:
    """Python's `@observe` records `args` without their names, so those match no rule."""
    if type(given) is dict and given.keys() == {"args", "kwargs"}:
        return None if given["args"] else given["kwargs"]
    return given


def _read_generation(fields: Fields, observation: Observation) -> None:
    run, output = observation.run, fields.get("output")
    try:
        reply = _reply(decoded(output))
    except ReadError as error:
        reply = AgentRun(output)
        reply.miss_calls(f"a generation that {error.message}")
    if reply:
        run.output, run.status = reply.output, reply.status
        run.tool_calls, observation.shows_calls = reply.tool_calls, True
        if reply.not_understood:
            run.miss_calls(reply.not_understood)
    else:
        run.output = output
    # Langfuse lists the calls that it finds itself, also in shapes that are not read here.
    names, details = (_list(fields.get(key)) for key in ("tool_call_names", "tool_calls"))
    shown = {made.name for made in run.tool_calls}
    for index, name in enumerate(names):
        if type(name) is str and name not in shown:
            given = _object(details[index]).get("arguments") if index < len(details) else None
            run.tool_calls += (ToolCall(name, given),)
    if not reply and not names and holds_calls(decoded(output)):
        run.miss_calls(f"calls in an unknown shape in the generation {quoted(observation.id)}")


def _reply(output: Any) -> AgentRun | None:
    """`None` for text, and for data that is no model's message."""
    if type(output) is dict:
        if reader := reader_for(output):
            return reader(output).run
        inner = (output, output.get("message"), output.get("content"))
        output = [next(filter(is_from_model, inner), output)]
    if type(output) is not list or not all(type(item) is dict for item in output):
        return None
    run = AgentRun("")
    if any(map(is_from_model, output)):
        read_messages(output, run)
        reasons = (message.get("finish_reason") for message in output)
        if not run.tool_calls and "calls" in map(ending_of, reasons):
            run.miss_calls(UNSHOWN_CALL)
    elif any(map(is_call, output)):
        run.output = read_reply({"content": output}, run)
    elif output and all("toolName" in item for item in output):
        read_reply({"toolCalls": output}, run)
    elif len(output) == 1 and output[0].get("tool_calls"):
        run.output = read_reply(output[0], run)
    else:
        return None
    return run


def _read_figures(fields: Fields, run: AgentRun) -> None:
    run.started_at = read_time(fields, "start_time", run)
    run.finished_at = read_time(fields, "end_time", run)
    usage = _object(fields.get("usage"))  # It has the total where older releases lack the details.
    run.tokens = read_count(_object(fields.get("usage_details")), "total") or (
        read_count(usage, "total") if usage.get("unit") in (None, "TOKENS") else None
    )
    run.cost_usd = read_cost(_object(fields.get("cost_details")), "total", run)
    if run.cost_usd is None:  # These are zero for a model without a price.
        costs = (read_cost(fields, key, run) for key in ("total_cost", "calculated_total_cost"))
        run.cost_usd = next(filter(None, costs), None)


def _object(value: Any) -> Fields:
    value = decoded(value)
    return value if type(value) is dict else {}


def _list(value: Any) -> list[Any]:
    value = decoded(value)
    return value if type(value) is list else []
