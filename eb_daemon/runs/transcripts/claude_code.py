"""Claude Code's `--output-format stream-json`: a run ends with its `result` event."""

from collections.abc import Iterable

from eb_daemon.runs.record import Entry, Run, read_cost, read_time
from eb_daemon.runs.transcripts.messages import message_calls, message_text
from eb_daemon.runs.transcripts.parts import Fields, Format, mapping, text
from eb_daemon.runs.transcripts.waiting import Waiting, cut_short

_KNOWN = ("system", "assistant", "user", "result")


class ClaudeCode(Format):
    def __init__(self) -> None:
        self._sessions = Waiting()

    def read(self, value: Fields, line: int) -> Iterable[Entry] | None:
        kind, session = value.get("type"), value.get("session_id")
        if not isinstance(session, str) or not (kind in _KNOWN or (kind and "uuid" in value)):
            return None
        if kind == "result":
            return [self._finish(session, value, line)]
        if kind not in ("assistant", "user") and value.get("subtype") != "init":
            return ()
        entry, abandoned = self._sessions.take(session), []
        if entry and kind == "system" and (entry.run.tool_calls or entry.run.output):
            abandoned, entry = [cut_short(entry)], None  # The session is resumed in a new turn.
        entry = entry or Entry(Run("", id=session or None, status="running"), line, is_turn=True)
        self._sessions.put(session, entry)
        run = entry.run
        if time := read_time(value, "timestamp"):
            run.started_at, run.finished_at = run.started_at or time, time
        if kind == "assistant":
            message = mapping(value, "message")
            run.tool_calls += tuple(message_calls(message))
            if not value.get("parent_tool_use_id"):
                run.output = message_text(message) or run.output
        return abandoned

    def overtaken(self, by: Run) -> Iterable[Entry]:
        return self._sessions.overtaken()

    def unfinished(self) -> Iterable[Entry]:
        return self._sessions.unfinished()

    def _finish(self, session: str, result: Fields, line: int) -> Entry:
        started = self._sessions.take(session)
        # `--output-format json` prints the result alone, which says nothing about tools.
        run = started.run if started else Run("", id=session or None, tool_calls_recorded=False)
        if result.get("structured_output") is not None:
            run.output = result["structured_output"]
        elif result.get("result") is not None:
            run.output = text(result, "result")
        run.status = "error" if result.get("is_error") else "success"
        run.cost_usd = read_cost(result, "total_cost_usd")
        return Entry(run, line, started.key if started else 0, is_turn=True)
