"""The shapes in which Langfuse gives out traces and observations: each trace is a run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from eb_daemon.agent_runs.formats.base import Fields, TranscriptFormat, mappings
from eb_daemon.agent_runs.formats.langfuse.observation import (
    TYPES,
    Observation,
    decoded,
    read_observation,
    snake_case,
)
from eb_daemon.agent_runs.formats.langfuse.trace import trace_run
from eb_daemon.agent_runs.jsontext import ReadError
from eb_daemon.agent_runs.record import (
    AgentRun,
    LogEntry,
    provisional_key,
    read_amount,
    read_cost,
    read_name,
    read_time,
)

_TRACE_KEYS = ({"htmlPath"}, {"html_path"}, {"bookmarked", "public"})
_OBSERVATION_KEYS = ({"traceId", "startTime"}, {"trace_id", "start_time"})


def is_trace(value: Any) -> bool:
    """One to which someone has added `tool_calls` is a record."""
    if type(value) is not dict or "id" not in value or "tool_calls" in value:
        return False
    if "timestamp" in value and any(value.keys() >= keys for keys in _TRACE_KEYS):
        return not is_observation(value)
    return is_observation(_first(value, "observations"))


def is_observation(value: Any) -> bool:
    if type(value) is not dict or type(kind := value.get("type")) is not str or "id" not in value:
        return False
    if not any(value.keys() >= keys for keys in _OBSERVATION_KEYS):
        return False
    has_parent = "parentObservationId" in value or "parent_observation_id" in value
    return has_parent or kind in TYPES


def _first(value: Fields, key: str) -> Any:
    items = value.get(key)
    return items[0] if type(items) is list and items else None


class LangfuseTraces(TranscriptFormat):
    """A trace as the API gives it, a page of them, or a download from a trace's own page."""

    stateless = True

    def read(self, value: Fields, line: int) -> Sequence[LogEntry] | None:
        if is_trace(value):
            runs = [_trace(value)]
        elif is_trace(_first(value, "data")):
            runs = list(map(_trace, mappings(value, "data")))
        elif "observations" in value and is_trace(trace := value.get("trace")):
            assert trace is not None
            output = decoded(trace.get("output"))  # The download encodes it once more.
            runs = [_trace({**trace, "output": output, "observations": value["observations"]})]
        elif is_observation(_first(value, "observations")):
            traces: dict[str, _Trace] = {}
            _gather(mappings(value, "observations"), traces, line)
            runs = [trace_run(n, t.observations.values(), None, True) for n, t in traces.items()]
        else:
            return None
        return [LogEntry(run, line) for run in runs]


@dataclass(slots=True)
class _Trace:
    line: int
    key: int = field(default_factory=provisional_key)
    observations: dict[str, Observation] = field(default_factory=dict)


class LangfuseObservations(TranscriptFormat):
    """Observations one by one, or in pages. Those of a trace may be anywhere in the file."""

    def __init__(self) -> None:
        self._traces: dict[str, _Trace] = {}
        self._changed: dict[str, None] = {}

    def read(self, value: Fields, line: int) -> Sequence[LogEntry] | None:
        if is_observation(value):
            rows = [value]
        elif is_observation(_first(value, "data")):
            rows = mappings(value, "data")
        else:
            return None
        self._changed |= dict.fromkeys(_gather(rows, self._traces, line))
        return ()

    def gathered(self) -> Iterable[LogEntry]:
        changed, self._changed = self._changed, {}
        for name in changed:
            trace = self._traces[name]
            run = trace_run(name, trace.observations.values(), None, is_whole=False)
            yield LogEntry(run, trace.line, trace.key)

    def unfinished(self) -> Iterable[LogEntry]:
        return self.gathered()


def _gather(rows: list[Fields], traces: dict[str, _Trace], line: int) -> list[str]:
    """The traces that the rows were added to. An observation that comes again is an update."""
    read = [(read_name(row, "trace_id"), read_observation(row)) for row in map(snake_case, rows)]
    if not all(name for name, _ in read):
        raise ReadError("has an observation without a `traceId`, so its run is unknown")
    for name, observation in read:
        traces.setdefault(str(name), _Trace(line)).observations[observation.id] = observation
    return [str(name) for name, _ in read]


def _trace(value: Fields) -> AgentRun:
    fields = snake_case(value)
    listed = fields.get("observations")
    only_ids = type(listed) is list and all(type(item) is str for item in listed)
    rows = [] if only_ids else mappings(fields, "observations")
    observations = {each.id: each for each in map(read_observation, map(snake_case, rows))}
    run = trace_run(read_name(fields, "id"), observations.values(), fields.get("output"), True)
    run.agent = read_name(fields, "agent")
    if not rows:
        run.started_at = read_time(fields, "timestamp", run)
        run.seconds = read_amount(fields, "latency") or None
        cost = read_cost(fields, "total_cost", run)
        run.cost_usd = cost if cost and cost > 0 else None  # It is -1 if it was not asked for.
    return run
