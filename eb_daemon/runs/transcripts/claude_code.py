"""Claude Code's `--output-format stream-json`: a run ends with its `result` event."""

from collections.abc import Iterable

from eb_daemon.runs.record import Entry, Run, read_cost, read_time
from eb_daemon.runs.transcripts.messages import message_calls, message_text
from eb_daemon.runs.transcripts.parts import Fields, Format, mapping, text

_KNOWN = ("system", "assistant", "user", "result")


class ClaudeCode(Format):
    def __init__(self) -> None:
        self._sessions: dict[str, Entry] = {}

    def read(self, value: Fields, line: int) -> Iterable[Entry] | None:
        kind, session = value.get("type"), value.get("session_id")
        if not isinstance(session, str) or not (kind in _KNOWN or (kind and "uuid" in value)):
            return None
        if kind == "result":
            return [Entry(self._finish(session, value), line)]
        if kind in ("assistant", "user") or value.get("subtype") == "init":
            fresh = Entry(Run("", id=session or None, status="running"), line)
            run = self._sessions.setdefault(session, fresh).run
            if time := read_time(value, "timestamp"):
                run.started_at, run.finished_at = run.started_at or time, time
            if kind == "assistant":
                message = mapping(value, "message")
                run.tool_calls += tuple(message_calls(message))
                if not value.get("parent_tool_use_id"):
                    run.output = message_text(message) or run.output
        return ()

    def unfinished(self) -> Iterable[Entry]:
        return self._sessions.values()

    def _finish(self, session: str, result: Fields) -> Run:
        started = self._sessions.pop(session, None)
        # `--output-format json` prints the result alone, which says nothing about tools.
        run = started.run if started else Run("", id=session or None, tool_calls_recorded=False)
        if result.get("structured_output") is not None:
            run.output = result["structured_output"]
        elif result.get("result") is not None:
            run.output = text(result, "result")
        run.status = "error" if result.get("is_error") else "success"
        run.cost_usd = read_cost(result, "total_cost_usd")
        return run
