"""Gemini CLI's `--output-format stream-json` and `json`: a run ends with its `result` event."""

from collections.abc import Iterable, Sequence

from eb_daemon.agent_runs.formats.base import Fields, TranscriptFormat, call, mapping, text
from eb_daemon.agent_runs.formats.pending import PendingRuns, cut_short
from eb_daemon.agent_runs.formats.usage import duration, nested, sum_of, total
from eb_daemon.agent_runs.record import (
    AgentRun,
    LogEntry,
    ToolCall,
    read_count,
    read_name,
    read_time,
)

_MAX_CALLS = 10_000
"""A count in a summary takes a few bytes, and must not fill the memory."""


class GeminiCli(TranscriptFormat):
    def __init__(self) -> None:
        self._turn = PendingRuns()
        """At most one, since only `init` names the session."""
        self._pieces: list[str] = []
        """What the model has said since its last call."""
        self._under_way = False

    def read(self, value: Fields, line: int) -> Sequence[LogEntry] | None:
        kind = value.get("type")
        if kind is None:
            return [_summary(value, line)] if _is_summary(value) else None
        if kind == "init" and "session_id" in value:
            abandoned = [cut_short(entry) for entry in self._close()]
            self._note(self._begin(read_name(value, "session_id"), line), value)
            return abandoned
        if not self._under_way:
            if kind not in ("tool_use", "tool_result") or "tool_id" not in value:
                return None
            self._begin(None, line).run.miss_calls("no beginning")
        if kind == "result" and "session_id" not in value:
            (turn,) = self._close()
            return [_finish(turn._replace(line=line), value)]
        if kind == "message" and type(value.get("content")) is str:
            if value.get("role") != "user":
                earlier = self._pieces if value.get("delta") else []
                earlier.append(value["content"])
                self._pieces = earlier
            return ()
        if kind == "tool_use":
            made, self._pieces = call(value, "tool_name", "parameters"), []
            turn = self._turn.take_latest() or self._begin(None, line)
            turn.run.tool_calls += (made,)
            self._note(turn, value)
            return ()
        return () if kind in ("tool_result", "error") else None

    def miss_calls(self, what: str) -> bool:
        return self._turn.miss_calls(what)

    def overtaken(self, by: AgentRun) -> Iterable[LogEntry]:
        return self._turn.overtaken()

    def unfinished(self) -> Iterable[LogEntry]:
        turns = self._turn.unfinished()
        for turn in turns:
            turn.run.output = "".join(self._pieces)
        return turns

    def _begin(self, session: str | None, line: int) -> LogEntry:
        self._under_way, self._pieces = True, []
        run = AgentRun("", id=session, status="running", timed=False)
        turn = LogEntry(run, line, is_turn=True)
        self._turn.put(None, turn)
        return turn

    def _note(self, turn: LogEntry, event: Fields) -> None:
        self._turn.put(None, turn)
        _stamp(turn.run, event)

    def _close(self) -> list[LogEntry]:
        self._under_way = False
        if turn := self._turn.take_latest():
            turn.run.output = "".join(self._pieces)
        return [turn] if turn else []


def _stamp(run: AgentRun, event: Fields) -> None:
    if time := read_time(event, "timestamp", run):
        run.started_at, run.finished_at = run.started_at or time, time


def _finish(turn: LogEntry, result: Fields) -> LogEntry:
    run = turn.run
    _stamp(run, result)
    run.status = "success" if result.get("status") == "success" else "error"
    stats = nested(result, "stats")
    run.tokens, run.seconds = sum_of(stats, "total_tokens"), duration(stats, "duration_ms")
    counted = stats.get("tool_calls")
    if type(counted) is int and counted > len(run.tool_calls):
        run.miss_calls(f"{counted} calls by its own count, and shows {len(run.tool_calls)}")
    return turn


def _is_summary(value: Fields) -> bool:
    stats = value.get("stats")
    if type(stats) is dict and "models" in stats and "tools" in stats:
        return True
    return value.keys() == {"session_id", "error"}


def _summary(value: Fields, line: int) -> LogEntry:
    """`json` names the tools that were called and how often, without their arguments or order."""
    names = mapping(mapping(value, "stats"), "tools").get("byName")
    models = nested(value, "stats", "models")
    run = AgentRun(
        text(value, "response"),
        id=read_name(value, "session_id"),
        status="error" if value.get("error") else "success",
        tool_calls_recorded=type(names) is dict,
        tool_calls_ordered=False,
        tokens=total(read_count(nested(model, "tokens"), "total") for model in models.values()),
    )
    calls: list[ToolCall] = []
    for name in nested(names):
        count = read_count(nested(names, name), "count") or 1
        if len(calls) + count > _MAX_CALLS:
            run.miss_calls(f"more than {_MAX_CALLS} calls by its own count")
            count = 1
        calls += [ToolCall(name, None)] * count
    run.tool_calls = tuple(calls)
    return LogEntry(run, line, is_turn=True)
