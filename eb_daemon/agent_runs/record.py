"""A run, and the record that describes it."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from itertools import count
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta

from eb_daemon.agent_runs.jsontext import ReadError, parse, quoted
from eb_daemon.model.outcome import timestamp

Name = Annotated[str, Meta(min_length=1)]
MAX_COST = 1e15
MAX_AMOUNT = 10**15
TIMES = ("started_at", "finished_at", "submitted_at")
_LAST_SECOND = 253_402_214_400
_KEY_BITS = (1 << 63) - 1
_SERIALS = count()
_TOOL_NAME = re.compile(r"(?=[\d_]*+[^\W\d_])[\w.:/-]+").fullmatch
_NO_TOOLS = {"true", "false", "yes", "no", "y", "n", "x", "none", "null", "nan", "na", "n/a"}
"""What people and programs write to say whether there were calls, or that they do not know."""


class ToolCall(msgspec.Struct, gc=False):
    name: str
    arguments: Any
    """As recorded, which may be JSON inside a string."""

    @property
    def parsed_arguments(self) -> Any:
        if type(self.arguments) is str:
            with suppress(ReadError):
                return parse(self.arguments)
        return self.arguments


class AgentRun(msgspec.Struct, gc=False, omit_defaults=True):
    output: Any
    id: Name | None = None
    agent: Name | None = None
    status: Name = "success"
    tool_calls: tuple[ToolCall, ...] = ()
    tool_calls_recorded: bool = True
    """False when the source leaves tool calls out, so that having none proves nothing."""
    not_understood: str | None = None
    """What may hold the missing calls. It completes "The run has ..."."""
    tool_calls_ordered: bool = True
    """False when the source does not say in which order the calls were made."""
    cost_usd: Annotated[float, Meta(ge=-MAX_COST, le=MAX_COST)] | None = None
    session_cost_usd: Any = None
    """The running total that a turn's `cost_usd` was worked out from, where they differ."""
    tokens: Annotated[int, Meta(ge=0, le=MAX_AMOUNT)] | None = None
    """All that its models read and wrote, from a cache or not."""
    session_tokens: Any = None
    """As `session_cost_usd`, for `tokens`."""
    seconds: Annotated[float, Meta(ge=0, le=MAX_AMOUNT)] | None = None
    """How long it took, where the source says so. `duration_of` also goes by the times."""
    timed: bool = True
    """False when the times are moments within the run, and not its two ends."""
    started_at: str | None = None
    finished_at: str | None = None
    submitted_at: str | None = None
    unread_fields: tuple[str, ...] = ()
    """Costs and times that the source has, in a form that cannot be read."""
    input: Any = None
    """What the agent was asked."""

    def miss_calls(self, what: str) -> None:
        """Note that `what` may hold tool calls which are not in `tool_calls`."""
        self.tool_calls_recorded, self.not_understood = False, self.not_understood or what


class ParsedOutput(AgentRun, gc=False):
    """A JSON file or line under `files`: its output is never parsed a second time."""


class BrokenRecord(AgentRun, gc=False):
    """What stands where a subject could not be read. `output` says why."""

    status: str = ""


class LogEntry(NamedTuple):
    """A run with its place in a file."""

    run: AgentRun
    line: int
    key: int = 0
    """A later entry with the same key replaces this one. Zero is no key.

    A record's key is positive, and that of a transcript as it stands so far is negative.
    """
    record: dict[str, Any] | None = None
    """All the fields of the record. A transcript has none."""
    is_turn: bool = False
    """The id is that of a session, which its other turns have too."""
    unfinished: bool = False
    """The transcript breaks off before the run's end."""


def broken(message: str, line: int) -> LogEntry:
    return LogEntry(BrokenRecord(message), line)


def key_of(run: AgentRun) -> int:
    return hash((run.agent, run.id)) & _KEY_BITS if run.id else 0


def provisional_key() -> int:
    """A new key, under which a run can be given out again when more of it has been read."""
    return ~(hash(str(next(_SERIALS))) & _KEY_BITS)  # Hashed, to spread over a table's slots.


def time_of(run: AgentRun) -> str | None:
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


def duration_of(run: AgentRun) -> float | None:
    if run.seconds is not None or not run.timed:
        return run.seconds
    start, end = seconds(run.started_at), seconds(run.finished_at)
    return round(end - start, 6) if 0 < start <= end else None


def is_record(value: dict[str, Any]) -> bool:
    """A run that has not succeeded may have no output to give."""
    unsuccessful = value.get("status") not in (None, "", "success")
    return "output" in value or (unsuccessful and ("id" in value or "agent" in value))


def read_record(record: dict[str, Any]) -> AgentRun:
    calls = record.get("tool_calls")
    if not isinstance(calls, list | tuple | None):
        raise wrong_type("tool_calls", calls, "a list")
    run = AgentRun(
        record.get("output"),
        id=read_name(record, "id"),
        agent=read_name(record, "agent"),
        status=read_name(record, "status") or "success",
        tool_calls=tuple(map(read_call, calls or ())),
        tool_calls_recorded=record.get("tool_calls_recorded") is not False,
        tool_calls_ordered=record.get("tool_calls_ordered") is not False,
        tokens=read_count(record, "tokens"),
        seconds=read_amount(record, "seconds"),
        timed=record.get("timed") is not False,
        input=record.get("input"),
    )
    if isinstance(what := record.get("not_understood"), str) and not run.tool_calls_recorded:
        run.not_understood = what
    for call in calls or ():
        if isinstance(call, str) and (not _TOOL_NAME(call) or call.lower() in _NO_TOOLS):
            run.miss_calls(f"{quoted(call)} in `tool_calls`, which is no tool's name")
    run.cost_usd = read_cost(record, "cost_usd", run)
    run.started_at = read_time(record, "started_at", run)
    run.finished_at = read_time(record, "finished_at", run)
    run.submitted_at = read_time(record, "submitted_at", run)
    return run


def read_call(call: Any) -> ToolCall:
    """Also in the shapes that agents' code copies from its model's reply."""
    if isinstance(call, str):
        return ToolCall(call, None)
    if isinstance(call, dict):
        nested = not isinstance(call.get("name"), str) and isinstance(call.get("function"), dict)
        fields = call["function"] if nested else call
        if isinstance(fields.get("name"), str):
            key = "arguments" if "arguments" in fields else "input" if "input" in fields else "args"
            return ToolCall(fields["name"], fields.get(key))
    raise ReadError(f"has a tool call without a `name`: {quoted(call)}")


def read_name(fields: dict[str, Any], key: str) -> str | None:
    value = fields.get(key)
    if value is None or type(value) in (str, int):
        return None if value in (None, "") else str(value)
    raise wrong_type(key, value, "text")


def read_cost(fields: dict[str, Any], key: str, run: AgentRun) -> float | None:
    """What is no number of dollars is unknown, and `run` notes that."""
    value = fields.get(key)
    if value is None or value == "":
        return None
    try:
        cost = float(value) if type(value) in (int, float, str) else math.inf
    except (ValueError, OverflowError):
        cost = math.inf
    if not abs(cost) <= MAX_COST:  # Which NaN is not.
        note_unread(run, key)
        return None
    return cost


def read_amount(fields: dict[str, Any], key: str) -> float | None:
    """Anything but a number from zero up is unknown. Tables, and some exports, hold it as text."""
    value: Any = fields.get(key)
    try:
        amount = float(value) if type(value) in (int, float, str) else math.nan
    except (ValueError, OverflowError):
        return None
    return amount if 0 <= amount <= MAX_AMOUNT else None


def read_count(fields: dict[str, Any], key: str) -> int | None:
    amount = read_amount(fields, key)
    return int(amount) if amount is not None and amount.is_integer() else None


def read_time(fields: dict[str, Any], key: str, run: AgentRun) -> str | None:
    """Text as it is; Unix time, in seconds down to nanoseconds, as ISO 8601."""
    value = fields.get(key)
    if value is None or isinstance(value, str):
        return value
    if type(value) is int and 0 <= value < 10**11:
        return iso_time(value * 1000)
    if type(value) in (int, float):
        for per_second in (1, 10**3, 10**6, 10**9):
            if 0 <= value < 10**11 * per_second:
                return iso_time(round(value * 10**6 / per_second) // 1000)
    note_unread(run, key)
    return None


def iso_time(milliseconds: int) -> str:
    """As `timestamp` writes it, and quicker, since the runs of a log share their minutes."""
    minute, rest = divmod(milliseconds, 60_000)
    digits = str(100_000 + rest)
    return f"{_minute(minute)}{digits[1:3]}.{digits[3:]}Z"


@lru_cache(maxsize=64)
def _minute(since_epoch: int) -> str:
    return timestamp(since_epoch * 60).removesuffix("00.000Z")


def note_unread(run: AgentRun, key: str) -> None:
    if key not in run.unread_fields:
        run.unread_fields += (key,)


def wrong_type(key: str, value: Any, wanted: str) -> ReadError:
    return ReadError(f"has {quoted(value)} as `{key}`, which must be {wanted}")
