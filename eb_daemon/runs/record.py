"""A run, and the record that describes it."""

import math
from datetime import UTC, datetime
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta

from eb_daemon.model.outcome import timestamp
from eb_daemon.runs.jsontext import Unreadable, quoted

Name = Annotated[str, Meta(min_length=1)]
MAX_COST = 1e15
_LAST_SECOND = 253_402_214_400


class ToolCall(msgspec.Struct, gc=False):
    name: str
    arguments: Any
    """As recorded, which may be JSON inside a string."""


class Run(msgspec.Struct, gc=False, omit_defaults=True):
    """A record in the usual form decodes straight into this; `read_record` takes the others."""

    output: Any
    id: Name | None = None
    agent: Name | None = None
    status: Name = "success"
    tool_calls: tuple[ToolCall, ...] = ()
    tool_calls_recorded: bool = True
    """False when the source leaves tool calls out, so that having none proves nothing."""
    cost_usd: Annotated[float, Meta(ge=-MAX_COST, le=MAX_COST)] | None = None
    started_at: str | None = None
    finished_at: str | None = None
    submitted_at: str | None = None
    object: None = None
    type: None = None
    """Responses and agents' events can have an `output` too. These two keep them from decoding."""


class Parsed(Run, gc=False):
    """A JSON file or line under `files`: its output is never parsed a second time."""


class Broken(Run, gc=False):
    """What stands where a subject could not be read. `output` says why."""

    status: str = ""


class Entry(NamedTuple):
    """A run with its place in a file."""

    run: Run
    line: int
    key: int = 0
    """A later entry with the same key replaces this one. Zero is no key."""
    record: dict[str, Any] | None = None
    """All the fields of the record. A transcript has none."""
    is_turn: bool = False
    """The id is that of a session, which its other turns have too."""
    unfinished: bool = False
    """The transcript breaks off before the run's end."""


def broken(message: str, line: int) -> Entry:
    return Entry(Broken(message), line)


def key_of(run: Run) -> int:
    return hash((run.agent, run.id)) if run.id else 0


def time_of(run: Run) -> str | None:
    return run.finished_at or run.started_at or run.submitted_at


def seconds(time: str | None) -> float:
    """Seconds since the epoch, or 0 for what is no ISO 8601 time. No zone means UTC."""
    if not time:
        return 0.0
    try:
        moment = datetime.fromisoformat(time)
    except ValueError:
        return 0.0
    since = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return since if 0 < since < _LAST_SECOND else 0.0


def is_record(value: dict[str, Any]) -> bool:
    """A run that has not succeeded may have no output to give."""
    unsuccessful = value.get("status") not in (None, "", "success")
    return "output" in value or (unsuccessful and ("id" in value or "agent" in value))


def read_record(record: dict[str, Any]) -> Run:
    calls = record.get("tool_calls")
    if not isinstance(calls, list | tuple | None):
        raise _misfit("tool_calls", calls, "a list")
    return Run(
        record.get("output"),
        id=read_name(record, "id"),
        agent=read_name(record, "agent"),
        status=read_name(record, "status") or "success",
        tool_calls=tuple(map(read_call, calls or ())),
        tool_calls_recorded=record.get("tool_calls_recorded") is not False,
        cost_usd=read_cost(record, "cost_usd"),
        started_at=read_time(record, "started_at"),
        finished_at=read_time(record, "finished_at"),
        submitted_at=read_time(record, "submitted_at"),
    )


def read_call(call: Any) -> ToolCall:
    """Also in the shapes that agents' code copies from its model's reply."""
    if isinstance(call, str):
        return ToolCall(call, None)
    if isinstance(call, dict):
        nested = not isinstance(call.get("name"), str) and isinstance(call.get("function"), dict)
        fields = call["function"] if nested else call
        if isinstance(fields.get("name"), str):
            given = (fields[key] for key in ("arguments", "input", "args") if key in fields)
            return ToolCall(fields["name"], next(given, None))
    raise Unreadable(f"has a tool call without a `name`: {quoted(call)}")


def read_name(fields: dict[str, Any], key: str) -> str | None:
    value = fields.get(key)
    if value is None or type(value) in (str, int):
        return None if value in (None, "") else str(value)
    raise _misfit(key, value, "text")


def read_cost(fields: dict[str, Any], key: str) -> float | None:
    value = fields.get(key)
    if value is None:
        return None
    try:
        cost = float(value) if type(value) in (int, float, str) else math.inf
    except (ValueError, OverflowError):
        cost = math.inf
    if abs(cost) > MAX_COST:
        raise _misfit(key, value, "a number of dollars")
    return None if math.isnan(cost) else cost  # Data frames write NaN for "unknown".


def read_time(fields: dict[str, Any], key: str) -> str | None:
    """Text as it is; Unix time, in seconds down to nanoseconds, as ISO 8601."""
    value = fields.get(key)
    if value is None or isinstance(value, str):
        return value
    if type(value) in (int, float):
        for per_second in (1, 10**3, 10**6, 10**9):
            if 0 <= value < 10**11 * per_second:
                return timestamp(value / per_second)
    raise _misfit(key, value, "a time")


def _misfit(key: str, value: Any, wanted: str) -> Unreadable:
    return Unreadable(f"has {quoted(value)} as `{key}`, which must be {wanted}")
