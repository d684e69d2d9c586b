"""Claude Code's `--output-format stream-json`: a run ends with its `result` event."""

from collections.abc import Iterable, Sequence

from eb_daemon.agent_runs.formats.base import Fields, TranscriptFormat, mapping, text
from eb_daemon.agent_runs.formats.endings import ending_of
from eb_daemon.agent_runs.formats.messages import check_prompt, read_reply
from eb_daemon.agent_runs.formats.pending import PendingRuns, cut_short
from eb_daemon.agent_runs.formats.usage import duration, nested, tokens_in, total
from eb_daemon.agent_runs.record import AgentRun, LogEntry, read_cost, read_time

# `stream_event` has the pieces of a message that then comes whole.
_INERT = {
    *("system", "stream_event", "tool_progress", "tool_use_summary", "auth_status", "active_goal"),
    *("rate_limit_event", "prompt_suggestion", "conversation_reset", "keep_alive"),
    *("control_request", "control_response", "control_cancel_request"),
}
_ORDERLY_ENDS = (None, "completed", "tool_deferred", "background_requested")


class ClaudeCode(TranscriptFormat):
    def __init__(self) -> None:
        self._sessions = PendingRuns()
        self._spent: dict[str, float] = {}
        """Each session's latest total, since a result gives the cost of all its turns so far."""
        self._tokens: dict[str, int] = {}
        """The same for tokens."""
        self._seen = False

    def read(self, value: Fields, line: int) -> Sequence[LogEntry] | None:
        kind, session = value.get("type"), value.get("session_id")
        if type(kind) is not str:
            return None
        if type(session) is not str:
            return () if self._seen and kind in _INERT and "sessionId" not in value else None
        starts = kind == "system" and value.get("subtype") == "init"
        if not (starts or kind in ("assistant", "user", "result") or kind in _INERT):
            return None
        self._seen = True
        if kind == "result":
            return [self._finish(session, value, line)]
        if kind in _INERT and not starts:
            if kind == "conversation_reset":
                self._spent.pop(session, None)
                self._tokens.pop(session, None)
            return ()
        entry, abandoned = self._sessions.take(session), []
        if (
            entry
            and starts
            and (entry.run.tool_calls or entry.run.output or entry.run.not_understood)
        ):
            abandoned, entry = [cut_short(entry)], None  # The session is resumed in a new turn.
        entry = entry or LogEntry(
            AgentRun("", id=session or None, status="running", timed=False), line, is_turn=True
        )
        self._sessions.put(session, entry)
        run = entry.run
        if "timestamp" in value and (time := read_time(value, "timestamp", run)):
            run.started_at, run.finished_at = run.started_at or time, time
        if kind == "assistant":
            said = read_reply(mapping(value, "message"), run)
            if said and not value.get("parent_tool_use_id"):
                run.output = said
        elif type(message := value.get("message")) is dict:
            check_prompt(message, run)
        return abandoned

    def miss_calls(self, what: str) -> bool:
        return self._sessions.miss_calls(what)

    def overtaken(self, by: AgentRun) -> Iterable[LogEntry]:
        return self._sessions.overtaken()

    def unfinished(self) -> Iterable[LogEntry]:
        return self._sessions.unfinished()

    def _finish(self, session: str, result: Fields, line: int) -> LogEntry:
        started = self._sessions.take(session)
        # `--output-format json` prints the result alone, which says nothing about tools.
        run = (
            started.run if started else AgentRun("", id=session or None, tool_calls_recorded=False)
        )
        if result.get("structured_output") is not None:
            run.output = result["structured_output"]
        elif result.get("result") is not None:
            run.output = text(result, "result")
        run.status = "error" if _failed(result) else "success"
        run.cost_usd = spent = read_cost(result, "total_cost_usd", run)
        if spent:  # A crash reports 0, and a total that a reply has not raised was started afresh.
            before, self._spent[session] = self._spent.get(session, 0), spent
            if 0 < before < spent or (before == spent and result.get("num_turns") == 0):
                run.cost_usd, run.session_cost_usd = round(spent - before, 12), spent
        run.tokens = self._turns_tokens(session, result)
        if run.tokens is not None and run.tokens != self._tokens[session]:
            run.session_tokens = self._tokens[session]
        run.seconds = duration(result, "duration_ms")
        return LogEntry(run, line, started.key if started else 0, is_turn=True)

    def _turns_tokens(self, session: str, result: Fields) -> int | None:
        """`usage` is the turn's own but leaves subagents out, so it is only a lower bound."""
        so_far = total(map(tokens_in, nested(result, "modelUsage").values()))
        if so_far is None:
            return None
        added, self._tokens[session] = so_far - self._tokens.get(session, 0), so_far
        least = 0 if result.get("num_turns") == 0 else tokens_in(result.get("usage")) or 1
        return added if added >= least else so_far  # The count was started afresh.


def _failed(result: Fields) -> bool:
    return (
        bool(result.get("is_error"))
        or result.get("subtype") not in (None, "success")
        or result.get("terminal_reason") not in _ORDERLY_ENDS
        or ending_of(result.get("stop_reason")) == "failed"
    )
